import { randomBytes } from "node:crypto";
import { mkdir, readdir, readlink, realpath, rm, rmdir, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { Readable } from "node:stream";
import { writeFile } from "atomically";
import { lock } from "proper-lockfile";
import { delay } from "./clock.ts";
import { errnoOf, explain, ProxyError } from "./error.ts";

const LOCK_STALE_MS = 5000;
const LOCK_RENEWAL_MS = 1000;
const TEMPORARY = /^\.mcp-proxy-(\d+)-[\da-f]+\.tmp$/;
/** No write takes this long, so its process id is another program's by now. */
const ABANDONED_MS = 10 * 60_000;

// Node ignores the signal that comes with a write past `ulimit -f`, but both libraries would turn it into our death.
if (process.platform !== "win32") process.on("SIGXFSZ", () => {});

/** The file that a write to `path` changes, even through a link whose target does not exist yet. */
async function targetOf(path: string): Promise<string> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  try {
    return await realpath(path);
  } catch (error) {
    if (errnoOf(error) !== "ENOENT") throw error;
    const folder = await realpath(dirname(path));
    const link = await readlink(path).catch(() => undefined);
    return link === undefined ? join(folder, basename(path)) : targetOf(resolve(folder, link));
  }
}

function cannotWrite(path: string, cause: unknown): ProxyError {
  return new ProxyError("config", `Cannot write ${path}: ${explain(cause)}`, { cause });
}

/** False when it is not there. A time in the future counts too, since a clock can be set back. */
async function isOlder(path: string, ms: number): Promise<boolean> {
  const stats = await stat(path).catch(() => undefined);
  return stats !== undefined && Math.abs(Date.now() - stats.mtimeMs) > ms;
}

function isGone(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return errnoOf(error) === "ESRCH";
  }
}

/** Removes what writers that were killed have left in the folder. */
async function sweep(folder: string): Promise<void> {
  for (const name of await readdir(folder)) {
    const pid = TEMPORARY.exec(name)?.[1];
    const path = join(folder, name);
    if (pid && (isGone(Number(pid)) || (await isOlder(path, ABANDONED_MS)))) await rm(path, { force: true });
  }
}

/** Replaces a file whole or not at all, through symlinks. It keeps its mode, and a new one is private. */
export async function writeAtomically(path: string, content: string | Buffer, durable = true): Promise<void> {
  let temporary: string | undefined;
  try {
    const target = await targetOf(path);
    await sweep(dirname(target)).catch(() => {});
    const existing = await stat(target).catch(() => undefined);
    temporary = join(dirname(target), `.mcp-proxy-${process.pid}-${randomBytes(4).toString("hex")}.tmp`);
    // Given text, `atomically` writes once and takes a short write for a whole one: a disk that fills would cut the file.
    await writeFile(target, Readable.from([content]), {
      mode: existing ? existing.mode & 0o777 : 0o600,
      fsync: durable,
      timeout: 1000,
      tmpCreate: () => temporary as string,
      // It would do so at a signal too, and spoil a write that an orderly stop is waiting for.
      tmpPurge: false,
    });
  } catch (cause) {
    if (temporary) await rm(temporary, { force: true }).catch(() => {});
    throw cannotWrite(path, cause);
  }
}

type Release = () => Promise<void>;

/** Undefined while another process holds the lock and has renewed it within `stale` ms. */
function tryLock(target: string, stale: number): Promise<Release | undefined> {
  return lock(target, { realpath: false, stale, update: LOCK_RENEWAL_MS, onCompromised: () => {} }).catch((error) => {
    if (errnoOf(error) === "ELOCKED") return undefined;
    throw error;
  });
}

/** This takes a lock of its own: of two who both found it stale, the slower would remove the one that the faster made. */
async function breakIfStale(target: string): Promise<void> {
  const held = `${target}.lock`;
  if (!(await isOlder(held, LOCK_STALE_MS))) return;
  const release = await tryLock(held, LOCK_STALE_MS);
  try {
    if (release && (await isOlder(held, LOCK_STALE_MS))) await rmdir(held);
  } finally {
    await release?.();
  }
}

async function acquire(target: string, deadline: number): Promise<Release> {
  while (Date.now() < deadline) {
    const release = await tryLock(target, Number.MAX_SAFE_INTEGER);
    if (release) return release;
    await breakIfStale(target);
    await delay(10 + Math.random() * 40);
  }
  throw new Error(`another process is writing it, and holds ${target}.lock`);
}

/** Runs `work` while no other process of ours holds the lock for `path`. A killed holder's lock lapses. */
export async function withLock<T>(path: string, work: () => Promise<T>, waitMs = 15_000): Promise<T> {
  const release = await targetOf(path)
    .then((target) => acquire(target, Date.now() + waitMs))
    .catch((cause) => Promise.reject(cannotWrite(path, cause)));
  try {
    return await work();
  } finally {
    await release().catch(() => {});
  }
}
