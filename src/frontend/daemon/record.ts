import { chmodSync, lstatSync, readdirSync, readFileSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { ProxyError } from "../../system/error.ts";
import { listPlatformFolders } from "../../system/folders.ts";
import { PRODUCT } from "../../system/product.ts";

export const RECORD_FORMAT = 1;

/** How a running daemon is found. Each config folder has one for each build of the product that is in use. */
export interface DaemonRecord {
  format: number;
  configDir: string;
  version: string;
  build: string;
  /** Random, and on the daemon's command line, which is how `pid` is checked before any signal. */
  id: string;
  pid: number;
  socket: string;
  /**
   * The handshake's tokens: the caller sends the first and the daemon the second, so each proves that it can read this
   * file. Other builds read them to stop this daemon, so their names cannot change.
   */
  knock: string;
  answer: string;
}

/** `mcp-proxy` itself, which is in the same folder as every part of the bundle. */
export const DAEMON_SCRIPT = fileURLToPath(new URL("cli.js", import.meta.url));

/** FNV-1a. Loading `node:crypto` for a real digest would be a quarter of what a command adds to Node's start. */
function hashShort(text: string): string {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}

/** Differs even between builds of one version, because the script names the bundle by a hash of its content. */
export function identifyBuild(): string {
  return hashShort(PRODUCT.version + readFileSync(DAEMON_SCRIPT, "latin1"));
}

export function locateDaemonFolder(configDir: string): string {
  return join(listPlatformFolders().data, "daemons", hashShort(configDir));
}

export function locateDaemonRecord(configDir: string, build: string): string {
  return join(locateDaemonFolder(configDir), `${build}.json`);
}

/** False when there is no such folder. Throws if it is another user's, and closes it to others if it was open. */
export function claimFolder(folder: string): boolean {
  const stats = lstatSync(folder, { throwIfNoEntry: false });
  if (!stats || !process.getuid) return stats !== undefined;
  if (!stats.isDirectory() || stats.uid !== process.getuid()) {
    throw new ProxyError("config", `${folder} is not a folder of your own, so it cannot hold the daemon's socket.`, {
      hint: "Remove it, and it will be made again.",
    });
  }
  if (stats.mode & 0o077) chmodSync(folder, 0o700);
  return true;
}

/** Undefined also for a record that is damaged, or was copied from another config folder. */
export function readRecord(configDir: string, build: string): DaemonRecord | undefined {
  if (!claimFolder(locateDaemonFolder(configDir))) return undefined;
  try {
    const record: DaemonRecord = JSON.parse(readFileSync(locateDaemonRecord(configDir, build), "utf8"));
    const isOurs = record.format === RECORD_FORMAT && record.configDir === configDir && record.build === build;
    const isWhole = /^\w{8,}$/.test(record.id) && record.socket.includes(record.id) && record.pid > 1;
    return isOurs && isWhole ? record : undefined;
  } catch {
    return undefined;
  }
}

/** The records of every build. */
export function readRecords(configDir: string): DaemonRecord[] {
  const folder = locateDaemonFolder(configDir);
  const files = claimFolder(folder) ? readdirSync(folder).filter((file) => file.endsWith(".json")) : [];
  return files.flatMap((file) => readRecord(configDir, file.slice(0, -".json".length)) ?? []);
}

export function isCurrent(record: DaemonRecord): boolean {
  return readRecord(record.configDir, record.build)?.id === record.id;
}

/** Removes what a daemon leaves on disk, but not the record of one that has taken its place. */
export function removeRecord(record: DaemonRecord): void {
  if (isCurrent(record)) rmSync(locateDaemonRecord(record.configDir, record.build), { force: true });
  if (process.platform === "win32") return;
  const folder = dirname(record.socket);
  try {
    rmSync(record.socket, { force: true });
    if (folder !== locateDaemonFolder(record.configDir)) rmdirSync(folder);
  } catch {
    // The system empties its temp folder by itself.
  }
}
