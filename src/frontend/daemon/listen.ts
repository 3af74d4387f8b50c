import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, mkdtempSync } from "node:fs";
import type { Server } from "node:net";
import { tmpdir } from "node:os";
import { isAbsolute, join } from "node:path";
import { PRODUCT } from "../../system/product.ts";
import { writeAtomically } from "../../system/write-file.ts";
import {
  claimFolder,
  type DaemonRecord,
  identifyBuild,
  locateDaemonFolder,
  locateDaemonRecord,
  RECORD_FORMAT,
  removeRecord,
} from "./record.ts";

/** What macOS allows, and a little less than Linux. Node cuts a longer path short without a word. */
const MAX_SOCKET_BYTES = 103;

function chooseSocketPath(folder: string, id: string): string {
  // Pipes share one namespace for all users, and nobody can take a name first that they cannot guess.
  if (process.platform === "win32") return `\\\\.\\pipe\\${PRODUCT.name}-${id}-${randomUUID()}`;
  const name = `${id}.sock`;
  const fits = (parent: string): boolean => Buffer.byteLength(join(parent, name)) <= MAX_SOCKET_BYTES;
  if (fits(folder)) return join(folder, name);
  const prefix = `${PRODUCT.name}-`;
  const temp = tmpdir();
  const isUsable = isAbsolute(temp) && existsSync(temp) && fits(join(temp, `${prefix}XXXXXX`));
  return join(mkdtempSync(join(isUsable ? temp : "/tmp", prefix)), name);
}

export function createRecord(configDir: string, id: string): DaemonRecord {
  const folder = locateDaemonFolder(configDir);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  claimFolder(folder);
  return {
    format: RECORD_FORMAT,
    configDir,
    version: PRODUCT.version,
    build: identifyBuild(),
    id,
    pid: process.pid,
    socket: chooseSocketPath(folder, id),
    knock: randomUUID(),
    answer: randomUUID(),
  };
}

/** Listens where only this user can connect, and then writes the record that callers look for. */
export async function listenPrivately(server: Server, record: DaemonRecord): Promise<void> {
  await once(server.listen(record.socket), "listening");
  if (process.platform !== "win32") chmodSync(record.socket, 0o600);
  try {
    await writeAtomically(locateDaemonRecord(record.configDir, record.build), JSON.stringify(record), false);
  } catch (error) {
    // Sockets are found through their records, so nothing would ever remove one that has none.
    removeRecord(record);
    throw error;
  }
}
