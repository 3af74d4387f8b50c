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

/** One of the log's files as this process opened it. Once it is removed, a new file can take its name. */
export class AuditFile {
  private readonly inode: number;
  private isRemoved = false;

  constructor(
    private readonly path: string,
    readonly fd: number,
  ) {
    this.inode = fstatSync(fd).ino;
  }

  /** Its size, or undefined once it has been removed or moved away. */
  measure(): number | undefined {
    const stats = statSync(this.path, { throwIfNoEntry: false });
    // A later file can get the same inode too, so a removal is remembered.
    this.isRemoved ||= stats?.ino !== this.inode;
    return this.isRemoved ? undefined : stats?.size;
  }
}

/** Appends to the log for one process, and rotates its files. */
export class AuditFiles {
  private current: { file: AuditFile; nextPath: string; maxBytes: number } | undefined;

  constructor(
    private readonly folder: string,
    public maxBytes: number,
  ) {}

  /** The most that one file holds, unless a single append is larger. */
  get fileBytes(): number {
    return this.maxBytes / FILE_COUNT;
  }

  /** Appends these bytes in one system call. On a full disk, fewer than all can be written. */
  append(latin1: string): { file: AuditFile; written: number } {
    const file = this.openWithRoom(latin1.length);
    return { file, written: writeSync(file.fd, latin1, null, "latin1") };
  }

  private hasRoom(size: number, added: number): boolean {
    return size === 0 || size + added <= this.fileBytes;
  }

  private openWithRoom(added: number): AuditFile {
    const { current, folder, maxBytes } = this;
    if (current) {
      const size = current.file.measure();
      // Another process may have gone on to the next file, and a person may have removed this one.
      const isNewest = size !== undefined && !existsSync(current.nextPath);
      if (isNewest && current.maxBytes === maxBytes && this.hasRoom(size, added)) return current.file;
      this.current = undefined;
      closeSync(current.file.fd);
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
    const path = auditFile(folder, number);
    const file = new AuditFile(path, openSync(path, "a", 0o600));
    this.current = { file, nextPath: auditFile(folder, number + 1), maxBytes };
    return file;
  }

  private sizeOf(number: number): number {
    return statSync(auditFile(this.folder, number), { throwIfNoEntry: false })?.size ?? 0;
  }
}
