import type { Backend } from "../backend/backend.ts";
import type { Pool } from "../backend/pool.ts";
import { describeDiagnostic } from "../config/document.ts";
import { resolveConfig } from "../config/load.ts";
import type { Config, ConfigLocation } from "../config/model.ts";
import { readSourceFile, type SourceFile } from "../config/source-file.ts";
import { layersOf, locateGroupsFile, readSources, type Sources } from "../config/sources.ts";
import { lockFile, lockFolders } from "../groups/lock/lock-file.ts";
import { type LoadedLocks, readLockPolicy } from "../groups/lock/policy.ts";
import { verifyConfig } from "../groups/verify-config.ts";
import type { CallObserver } from "../middleware/rule.ts";
import type { Catalog } from "../protocol/catalog.ts";
import { explain } from "../system/error.ts";
import { log } from "../system/log.ts";
import { watchFiles } from "../system/watch-files.ts";
import { Recorder } from "./usage/recorder.ts";

const LOGIN_POLL_MS = 1000;

interface RuntimeOptions {
  /** Applies each saved edit of the config and the locks. */
  follow?: boolean;
  /** Texts to start from in place of the files. */
  sources?: Sources;
}

function isBlank({ text, fault }: SourceFile): boolean {
  return !fault && !text?.trim();
}

/** One config, its locks and its live backends. Any number of group servers run on it. */
export class Runtime {
  backends = new Map<string, Backend>();
  lockPolicy: LoadedLocks | undefined;
  /** Why the files on disk are not the config in use, while they are not. */
  reloadFault: string | undefined;
  /** True while a project's backends on disk are not those in use, which `reload` does not read again. */
  hasUnreadProjectEdit = false;
  readonly recorder: Recorder;
  /** Called when the config, the locks, or any backend's state or catalog changes. */
  readonly watchers = new Set<() => void>();
  readonly observers: Set<CallObserver>;
  /** Each throws if a new config would take away something that is being served. */
  readonly requirements = new Set<(config: Config) => void>();
  readonly onClose = new Set<() => void>();
  /** The texts that `config` was made from. */
  sourcesInUse: Sources | undefined;
  private lastRead: Sources | undefined;
  /** The files that the last edit names, even if it was broken, so that a fix to its `envFile` is noticed. */
  private watchedFiles: string[];
  private reloading: Promise<void> = Promise.resolve();
  private loginTimer: NodeJS.Timeout | undefined;
  private isClosed = false;

  /** `config` has been through `verifyConfig`. Runtimes on one pool share equal backends. With `parent`, its calls count as the parent's. */
  constructor(
    public config: Config,
    readonly pool: Pool,
    parent?: Runtime,
  ) {
    // `wrap` reads no file that could turn the usage record off, so it writes none.
    this.recorder = parent?.recorder ?? new Recorder(config.files.length > 0 ? config.location.dir : undefined);
    const recordUsage: CallObserver = (tool, args, outcome, ms) => {
      if (this.config.recordUsage) this.recorder.count(tool, args, outcome, ms);
    };
    this.observers = parent?.observers ?? new Set([recordUsage]);
    this.lockPolicy = parent?.lockPolicy;
    this.watchedFiles = config.files;
    this.apply(config);
  }

  /** Loads the config and the locks at `location`. */
  static async open(location: ConfigLocation, pool: Pool, options: RuntimeOptions = {}): Promise<Runtime> {
    const { follow, sources = readSources(location) } = options;
    const runtime = new Runtime(await verifyConfig(resolveConfig(location, sources)), pool);
    runtime.sourcesInUse = runtime.lastRead = sources;
    if (follow) {
      runtime.followConfig();
      runtime.followLocks();
    } else runtime.loadLocks();
    return runtime;
  }

  /** Backends whose entry did not change keep running. The others finish their calls and stop. */
  apply(config: Config): void {
    for (const check of this.requirements) check(config);
    const before = this.backends;
    for (const backend of before.values()) backend.watchers.delete(this.announce);
    const acquired = [...config.backends.values()].map((entry) => this.pool.acquire(entry, config.location.dir));
    this.config = config;
    this.backends = new Map(acquired.map((backend) => [backend.config.name, backend]));
    for (const backend of acquired) backend.watchers.add(this.announce);
    for (const backend of before.values()) this.pool.release(backend);
    this.announce();
  }

  /** Replaces each backend whose login has changed, as an edit would. It checks now, and then every second. */
  followLogins(): void {
    const remote = [...this.backends.values()].filter(({ config }) => "url" in config.launch);
    if (remote.length === 0) return;
    this.loginTimer ??= setInterval(() => this.followLogins(), LOGIN_POLL_MS).unref();
    if (remote.some((backend) => this.pool.isOutdated(backend))) this.apply({ ...this.config });
  }

  loadLocks(): void {
    // A lock that went away with its groups.json holds for as long as those groups are served.
    const isLost = (dir: string): boolean => this.hasLost(readSourceFile(locateGroupsFile(dir)));
    const kept = [...(this.lockPolicy?.locks ?? [])].filter(([dir]) => isLost(dir));
    const lockPolicy = readLockPolicy(this, new Map(kept));
    if (lockPolicy === this.lockPolicy) return;
    this.lockPolicy = lockPolicy;
    this.announce();
  }

  /** Loads the locks now, and again whenever they are written. */
  followLocks(): void {
    const files = lockFolders(this.config.location).map(lockFile);
    this.onClose.add(
      watchFiles(
        () => files,
        () => this.loadLocks(),
        { isUnread: true },
      ),
    );
    this.loadLocks();
  }

  logFaults(): void {
    for (const diagnostic of this.config.diagnostics) log.warn(describeDiagnostic(diagnostic));
    for (const warning of this.lockPolicy?.listWarnings() ?? []) log.warn(warning);
  }

  /** Releases the backends. To wait for their processes to end, close the pool too. */
  async close(): Promise<void> {
    this.isClosed = true;
    clearInterval(this.loginTimer);
    this.watchers.clear();
    for (const backend of this.backends.values()) {
      backend.watchers.delete(this.announce);
      this.pool.release(backend);
    }
    this.backends = new Map();
    for (const step of this.onClose) step();
    await this.recorder.flush();
  }

  /** Undefined for a backend that has not given its lists. */
  readonly catalogOf = (server: string): Catalog | undefined => this.backends.get(server)?.catalog;

  readonly announce = (): void => {
    for (const watcher of this.watchers) watcher();
  };

  /**
   * Applies the files as they are now. An edit that is broken, or takes away a served group or a whole groups.json, leaves
   * the last good config in use. A project's backends are read again only with `asNewStart`, so that a `git pull` starts
   * no command.
   */
  reload({ asNewStart = false } = {}): Promise<void> {
    this.reloading = this.reloading
      .then(() => this.applySources(readSources(this.config.location, asNewStart ? undefined : this.lastRead)))
      .catch((error) => {
        this.reloadFault = `The edited config is not used, and the last good one stays.\n${explain(error)}`;
        log.error(this.reloadFault);
      });
    return this.reloading;
  }

  private async applySources(sources: Sources): Promise<void> {
    const { location } = this.config;
    this.hasUnreadProjectEdit =
      location.projectDir !== undefined &&
      layersOf(sources).at(-1)?.backends.text !== layersOf(readSources(location)).at(-1)?.backends.text;
    if (JSON.stringify(sources) === JSON.stringify(this.lastRead)) return;
    this.lastRead = sources;
    const config = await verifyConfig(resolveConfig(location, sources));
    if (this.isClosed) return;
    this.watchedFiles = config.files;
    if (config.faults.length > 0) throw new Error(config.faults.map(describeDiagnostic).join("\n"));
    const lost = layersOf(sources).find(({ groups }) => this.hasLost(groups))?.groups.path;
    if (lost) {
      // The daemon learns from its requirement that a group is gone, and then refuses that group to new callers.
      for (const check of this.requirements) check(config);
      throw new Error(`${lost} was removed or emptied. To go on without its rules, write {} in it or restart.`);
    }
    this.apply(config);
    this.sourcesInUse = sources;
    if (this.reloadFault) this.loadLocks();
    this.reloadFault = undefined;
    log.info("The config was reloaded.");
    this.logFaults();
  }

  /** Whether a groups.json in use is now gone or empty. A `git checkout` or a failed save does that, and must lift no rule. */
  private hasLost(now: SourceFile): boolean {
    const inUse = this.sourcesInUse ? layersOf(this.sourcesInUse) : [];
    return isBlank(now) && inUse.some(({ groups }) => groups.path === now.path && !isBlank(groups));
  }

  private followConfig(): void {
    this.onClose.add(
      watchFiles(
        () => this.watchedFiles,
        () => void this.reload(),
      ),
    );
  }
}
