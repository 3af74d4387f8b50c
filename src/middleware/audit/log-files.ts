import {
  closeSync,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  rmSync,
  statSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { errnoOf } from "../../system/error.ts";
import { locateDataFolder } from "../../system/folders.ts";

// The audit log is a folder of numbered files, to which every process appends. No lock is needed: the system keeps each
// append whole, and processes that find a file full all go on to the same next number.
// docs/reference/limits.md gives the format of the lines.

export const AUDIT_FORMAT = 1;
/** The log is kept in about this many files, and makes room by removing the oldest. */
const FILE_COUNT = 16;

export function auditFolder(configDir: string): string {
  return join(locateDataFolder(configDir), "calls");
}

export function auditFile(folder: string, number: number): string {
  return join(folder, `${String(number).padStart(8, "0")}.jsonl`);
}

/** The numbers of the log's files, the oldest first. */
export function listAuditFiles(folder: string): number[] {
  try {
    const numbers = readdirSync(folder).flatMap((name) => /^(\d{8,})\.jsonl$/.exec(name)?.[1] ?? []);
    return numbers.map(Number).sort((a, b) => a - b);
  } catch (error) {
    if (errnoOf(error) === "ENOENT") return [];
    throw error;
  }
}

/** Appends to the log for one process, and rotates its files. */
export class AuditFiles {
  private current: { fd: number; nextPath: string; maxBytes: number } | undefined;

  constructor(
    private readonly folder: string,
    public maxBytes: number,
  ) {}

  /** The most that one file holds, unless a single append is larger. */
  get fileBytes(): number {
    return this.maxBytes / FILE_COUNT;
  }

  /** Appends these bytes in one system call. Gives how many were written, which on a full disk can be fewer than all. */
  append(latin1: string): number {
    return writeSync(this.openWithRoom(latin1.length), latin1, null, "latin1");
  }

  private hasRoom(size: number, added: number): boolean {
    return size === 0 || size + added <= this.fileBytes;
  }

  private openWithRoom(added: number): number {
    const { current, folder, maxBytes } = this;
    if (current) {
      const { size, nlink } = fstatSync(current.fd);
      // Another process may have gone on to the next file, and a person may have removed this one.
      const isNewest = nlink > 0 && !existsSync(current.nextPath);
      if (isNewest && current.maxBytes === maxBytes && this.hasRoom(size, added)) return current.fd;
      this.current = undefined;
      closeSync(current.fd);
    }
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const numbers = listAuditFiles(folder);
    const newest = numbers.at(-1) ?? 1;
    const number = this.hasRoom(this.sizeOf(newest), added) ? newest : newest + 1;
    let total = Math.max(this.fileBytes, added);
    for (const older of numbers.filter((each) => each < number).reverse()) {
      total += this.sizeOf(older);
      if (total > maxBytes) rmSync(auditFile(folder, older), { force: true });
    }
    const fd = openSync(auditFile(folder, number), "a", 0o600);
    this.current = { fd, nextPath: auditFile(folder, number + 1), maxBytes };
    return fd;
  }

  private sizeOf(number: number): number {
    return statSync(auditFile(this.folder, number), { throwIfNoEntry: false })?.size ?? 0;
  }
}
