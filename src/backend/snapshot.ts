import { existsSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs";
import { basename, join, sep } from "node:path";
import type { BackendConfig } from "../config/model.ts";
import { digest } from "../system/digest.ts";
import { explain } from "../system/error.ts";
import { listPlatformFolders } from "../system/folders.ts";
import { log } from "../system/log.ts";
import { findProgramFolder, identifyLaunch, listScripts, readModifiedTime } from "./launch-identity.ts";
import { formatSnapshot, insertPlaceholders, parseSnapshot, restoreSecrets, type Snapshot } from "./snapshot-format.ts";
import type { FailedStart } from "./state.ts";

const DAY_MS = 24 * 3_600_000;
const KEEP_DAYS = 90;
const MAX_FILES = 2000;

/** What lists are assumed to depend on, until they have been the same under two values. Values are digests. */
const CIRCUMSTANCES = ["folder", "session", "roots"] as const;
type Circumstance = (typeof CIRCUMSTANCES)[number];

/** A launch's latest snapshot, and up to two values of each circumstance that gave the same lists. */
interface LatestLists extends Record<Circumstance, string[]> {
  file: string;
  listsHash: string;
}

export interface StoredSnapshot extends Snapshot {
  takenAt: number;
  /** True when it was taken in other circumstances, so that it still has to be checked in these. */
  isBorrowed: boolean;
}

let prunedAt = 0;

export function locateSnapshots(): string {
  return join(listPlatformFolders().cache, "snapshots");
}

/** One launch's lists on disk. A file's modification time says when they were last confirmed. */
export class SnapshotFile {
  private readonly owner: string;
  private readonly here: { folder: string; session: string };
  private readonly scripts: string[];
  private readonly latestPath: string;
  private readonly failedPath: string;
  private readonly stem: string;
  private writing: Promise<void> = Promise.resolve();
  /** What the file should hold and does not, because its write is in progress or has failed. */
  private unsaved: Snapshot | undefined;
  private lastFailure: string | undefined;

  constructor(private readonly config: BackendConfig) {
    const { launch } = config;
    const { owner, folder, session } = identifyLaunch(config);
    const isStdio = launch.type === "stdio";
    this.owner = owner;
    this.here = { folder: digest(folder, 12), session: digest(session, 12) };
    this.scripts = isStdio ? listScripts(launch) : [];
    // One command line is another program where PATH or a relative path leads to other files.
    const program = [isStdio && findProgramFolder(launch), this.scripts.filter((script) => existsSync(script))];
    const ownerPath = locateSnapshots() + sep + digest(owner + JSON.stringify(program));
    this.latestPath = `${ownerPath}.json`;
    this.stem = `${ownerPath}-${this.here.folder}${this.here.session}`;
    this.failedPath = `${this.stem}.failed`;
  }

  get lastStartFailed(): boolean {
    return existsSync(this.failedPath);
  }

  /** Once `settled`, why the last lists are not on disk. */
  get failure(): string | undefined {
    return this.unsaved && this.lastFailure;
  }

  /** True when the latest lists serve a launch in any folder and session. */
  get isPortable(): boolean {
    const latest = this.readLatest();
    return latest?.folder.length === (this.hasFixedFolder ? 1 : 2) && latest.session.length === 2;
  }

  isSameProgram(other: SnapshotFile): boolean {
    return this.latestPath === other.latestPath;
  }

  /** The modification times of the scripts that the backend names. */
  stamp(): string {
    return this.scripts.flatMap((script) => readModifiedTime(script) ?? []).join();
  }

  /**
   * The lists that may serve this launch. `roots` is undefined while the client's are not known. Lists that were taken
   * without roots hold nobody's, so they serve any client.
   */
  read(roots?: string): StoredSnapshot | undefined {
    const own = (roots ? this.load(this.pathFor(roots)) : undefined) ?? this.load(this.pathFor(""));
    if (own) return { ...own, isBorrowed: false };
    const latest = this.readLatest();
    if (!latest) return undefined;
    const now = { ...this.here, roots };
    const isCovered = (name: Circumstance): boolean =>
      latest[name].length > 1 || latest[name][0] === now[name] || latest[name][0] === "";
    const borrowed = CIRCUMSTANCES.every(isCovered) ? this.load(join(locateSnapshots(), latest.file)) : undefined;
    return borrowed?.listsHash === latest.listsHash ? { ...borrowed, isBorrowed: true } : undefined;
  }

  /** Saves lists that were taken with these roots. A write that is still queued when the next comes is skipped. */
  write(snapshot: Snapshot, roots: string): void {
    // After a login or logout, the lists may be either account's.
    if (identifyLaunch(this.config).owner !== this.owner) return;
    this.unsaved = snapshot;
    this.queue(async () => {
      if (this.unsaved !== snapshot) return;
      const { text, listsHash } = formatSnapshot(snapshot);
      await this.save(this.pathFor(roots), insertPlaceholders(text));
      await this.recordLatest(listsHash, roots);
      if (this.unsaved === snapshot) this.unsaved = undefined;
      await pruneDaily();
    });
  }

  /** Undefined when the last start worked, or its record is damaged. */
  readFailedStart(): FailedStart | undefined {
    // Every start asks this of every backend, and a read that throws is slow.
    if (!this.lastStartFailed) return undefined;
    try {
      const failure: FailedStart = JSON.parse(readFileSync(this.failedPath, "utf8"));
      const isWhole =
        typeof failure.at === "number" && [failure.reason, failure.error].every((t) => typeof t === "string");
      return isWhole ? failure : undefined;
    } catch {
      return undefined;
    }
  }

  recordStart(failure?: FailedStart): void {
    this.queue(async () => {
      if (failure) await this.save(this.failedPath, JSON.stringify(failure));
      else rmSync(this.failedPath, { force: true });
    });
  }

  /** Marks the stored lists as confirmed now. False when they are not the last ones written, or no longer there. */
  touch(roots: string): boolean {
    if (this.unsaved || this.readLatest()?.file !== this.nameFor(roots)) return false;
    try {
      for (const path of [this.pathFor(roots), this.latestPath]) utimesSync(path, new Date(), new Date());
      return true;
    } catch {
      return false;
    }
  }

  /** Resolves once all that was asked for is on disk. */
  settled(): Promise<void> {
    return this.writing;
  }

  private get hasFixedFolder(): boolean {
    const { launch } = this.config;
    return launch.type !== "stdio" || launch.hasOwnCwd;
  }

  private pathFor(roots: string): string {
    return `${this.stem}${roots}.jsonl`;
  }

  private nameFor(roots: string): string {
    return basename(this.pathFor(roots));
  }

  /** Undefined for a file that is missing, damaged, of another format or older than a script. */
  private load(path: string): (Snapshot & { takenAt: number; listsHash: string }) | undefined {
    try {
      const snapshot = parseSnapshot(restoreSecrets(readFileSync(path, "utf8")) ?? "");
      return snapshot?.stamp === this.stamp() ? { ...snapshot, takenAt: statSync(path).mtimeMs } : undefined;
    } catch {
      return undefined;
    }
  }

  private readLatest(): LatestLists | undefined {
    try {
      const latest: LatestLists = JSON.parse(readFileSync(this.latestPath, "utf8"));
      return latest.file.length > 0 && CIRCUMSTANCES.every((name) => Array.isArray(latest[name])) ? latest : undefined;
    } catch {
      return undefined;
    }
  }

  /** Notes the circumstances of these lists. If the lists have changed, the earlier circumstances are dropped. */
  private async recordLatest(listsHash: string, roots: string): Promise<void> {
    const before = this.readLatest();
    const now = { ...this.here, roots };
    const seen = CIRCUMSTANCES.map((name) => {
      const earlier = before?.listsHash === listsHash ? before[name] : [];
      return [name, [...new Set([...earlier, now[name]])].slice(0, 2)];
    });
    await this.save(
      this.latestPath,
      JSON.stringify({ file: this.nameFor(roots), listsHash, ...Object.fromEntries(seen) }),
    );
  }

  private async save(path: string, text: string): Promise<void> {
    const { writeAtomically } = await import("../system/write-file.ts");
    await writeAtomically(path, text, false);
  }

  private queue(work: () => Promise<void>): void {
    // The service stores nothing of a caller who brings their own key.
    if (this.config.perCaller) return;
    this.writing = this.writing.then(work).catch((error) => {
      this.lastFailure = `The snapshot of "${this.config.name}" was not saved. ${explain(error)}`;
      log.warn(this.lastFailure);
    });
  }
}

/** Removes the files that have not been confirmed for long, and the oldest of too many. */
async function pruneDaily(): Promise<void> {
  if (Date.now() - prunedAt < DAY_MS) return;
  prunedAt = Date.now();
  const { removeOldFiles } = await import("../system/old-files.ts");
  await removeOldFiles(locateSnapshots(), KEEP_DAYS * DAY_MS, MAX_FILES);
}
