import { mkdir, readlink, realpath, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { writeFile } from "atomically";
import { lock } from "proper-lockfile";
import { delay } from "./clock.ts";
import { errnoOf, explain, ProxyError } from "./error.ts";

const LOCK_STALE_MS = 5000;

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

/** Replaces a file whole or not at all, through symlinks. It keeps its mode, and a new one is private. */
export async function writeAtomically(path: string, content: string | Buffer, durable = true): Promise<void> {
  try {
    const target = await targetOf(path);
    const existing = await stat(target).catch(() => undefined);
    await writeFile(target, content, { mode: existing ? existing.mode & 0o777 : 0o600, fsync: durable, timeout: 1000 });
  } catch (cause) {
    throw cannotWrite(path, cause);
  }
}

/** Runs `work` while no other process of ours holds the lock for `path`. A killed holder's lock lapses. */
export async function withLock<T>(path: string, work: () => Promise<T>, waitMs = 15_000): Promise<T> {
  const deadline = Date.now() + waitMs;
  let release: (() => Promise<void>) | undefined;
  while (!release) {
    try {
      release = await lock(await targetOf(path), { realpath: false, stale: LOCK_STALE_MS, onCompromised: () => {} });
    } catch (cause) {
      if (errnoOf(cause) !== "ELOCKED" || Date.now() > deadline) throw cannotWrite(path, cause);
      await delay(10 + Math.random() * 40);
    }
  }
  try {
    return await work();
  } finally {
    await release().catch(() => {});
  }
}
