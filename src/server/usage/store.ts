import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { join } from "node:path";
import { delay } from "../../system/clock.ts";
import { errnoOf } from "../../system/error.ts";
import { locateDataFolder } from "../../system/folders.ts";
import { isObject } from "../../system/json.ts";
import { createTally, mergeTallies, type Tally } from "./tally.ts";

// Processes append lines of tallies to one file, which needs no lock. When it has grown, it is sealed under a name of
// its own and folded into the totals. The totals name the files they hold, so a kill at any step counts nothing twice.

/** In the folder's name, so that a release with another format leaves this one's files alone. */
const FORMAT_VERSION = 1;
const CURRENT = "current.jsonl";
const TOTALS = "totals.jsonl";
const SEALED = /^sealed-.*\.jsonl$/;
const SEAL_AT_BYTES = 256 << 10;
/** The record keeps this many tools, and drops those that were called longest ago. */
const MAX_TALLIES = 10_000;
/** A process may have opened the file just before it was sealed. */
const LATE_APPEND_MS = 200;

function folderOf(configDir: string): string {
  return join(locateDataFolder(configDir), `usage-v${FORMAT_VERSION}`);
}

function isTally(line: unknown): line is Tally {
  const { project: _, ...model } = createTally();
  return (
    isObject(line) &&
    Object.entries(model).every(([key, value]) => line[key] !== null && typeof line[key] === typeof value)
  );
}

/** A line that a kill or a full disk cut short is passed over. */
function readLines(file: string): unknown[] {
  let text = "";
  try {
    text = readFileSync(file, "utf8");
  } catch (error) {
    if (errnoOf(error) !== "ENOENT") throw error;
  }
  return text.split("\n").flatMap((line) => {
    try {
      return line ? [JSON.parse(line)] : [];
    } catch {
      return [];
    }
  });
}

function listSealedFiles(folder: string): string[] {
  return statSync(folder, { throwIfNoEntry: false }) ? readdirSync(folder).filter((name) => SEALED.test(name)) : [];
}

function readFolded(folder: string, sealed: string[]): Tally[] {
  const totals = readLines(join(folder, TOTALS));
  const folded = totals.find(Array.isArray) ?? [];
  const waiting = sealed.filter((name) => !folded.includes(name)).flatMap((name) => readLines(join(folder, name)));
  return [...totals, ...waiting].filter(isTally);
}

export function readTallies(configDir: string): Tally[] {
  const folder = folderOf(configDir);
  const state = (): string =>
    String([listSealedFiles(folder), statSync(join(folder, TOTALS), { throwIfNoEntry: false })?.mtimeMs]);
  for (;;) {
    const before = state();
    const tallies = [
      ...readFolded(folder, listSealedFiles(folder)),
      ...readLines(join(folder, CURRENT)).filter(isTally),
    ];
    if (state() === before) return mergeTallies(tallies);
  }
}

/** Returns true when the record is due to be folded. */
export function appendTallies(configDir: string, tallies: Tally[]): boolean {
  const folder = folderOf(configDir);
  const file = join(folder, CURRENT);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // The leading newline keeps these lines apart from one that was cut short.
  appendFileSync(file, `\n${tallies.map((tally) => JSON.stringify(tally)).join("\n")}\n`, { mode: 0o600 });
  return isDue(file);
}

function isDue(file: string): boolean {
  return (statSync(file, { throwIfNoEntry: false })?.size ?? 0) > SEAL_AT_BYTES;
}

/** Seals the current file and folds it into the totals, changing each tally on the way. The caller holds the lock. */
async function fold(folder: string, change: (tally: Tally) => Tally = (tally) => tally): Promise<void> {
  const { writeAtomically } = await import("../../system/write-file.ts");
  if (existsSync(join(folder, CURRENT))) {
    renameSync(join(folder, CURRENT), join(folder, `sealed-${Date.now()}-${process.pid}.jsonl`));
    await delay(LATE_APPEND_MS);
  }
  const sealed = listSealedFiles(folder);
  const kept = mergeTallies(readFolded(folder, sealed).map(change))
    .sort((a, b) => b.last - a.last)
    .slice(0, MAX_TALLIES);
  await writeAtomically(join(folder, TOTALS), [sealed, ...kept].map((line) => `${JSON.stringify(line)}\n`).join(""));
  for (const name of sealed) rmSync(join(folder, name), { force: true });
}

export async function foldTallies(configDir: string): Promise<void> {
  const { withLock } = await import("../../system/write-file.ts");
  const folder = folderOf(configDir);
  await withLock(join(folder, TOTALS), async () => {
    if (isDue(join(folder, CURRENT))) await fold(folder);
  });
}

/** Moves a group's record to another name, and resolves with the number of calls in it. */
export async function renameTallies(configDir: string, project: string, from: string, to: string): Promise<number> {
  const isMoved = (tally: Tally): boolean => tally.group === from && (tally.project ?? project) === project;
  const calls = readTallies(configDir).reduce((sum, tally) => sum + (isMoved(tally) ? tally.calls : 0), 0);
  if (calls === 0) return 0;
  const { withLock } = await import("../../system/write-file.ts");
  const folder = folderOf(configDir);
  const move = (tally: Tally): Tally => (isMoved(tally) ? { ...tally, group: to, project } : tally);
  await withLock(join(folder, TOTALS), () => fold(folder, move));
  return calls;
}
