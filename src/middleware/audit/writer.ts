import type { AuditSettings, Config } from "../../config/model.ts";
import { explain } from "../../system/error.ts";
import { log } from "../../system/log.ts";
import type { AuditEntry } from "./entry.ts";
import { type AuditFile, AuditFiles, auditFolder } from "./log-files.ts";

const MAX_BATCH_BYTES = 1 << 20;

/** Called after the write, with the error if it failed. */
type OnWritten = (error?: unknown) => void;

/** Gives a test for whether a file is still in the log, which asks the disk once for each file. */
function createKeptTest(): (file: AuditFile) => boolean {
  const known = new Map<AuditFile, boolean>();
  return (file) => {
    if (!known.has(file)) known.set(file, file.measure() !== undefined);
    return known.get(file) === true;
  };
}

/** Writes the entries that changed in one tick together, since a write costs more than all else in a small call. */
export class AuditWriter {
  private queue = new Map<AuditEntry, OnWritten | undefined>();
  private isFailing = false;

  constructor(readonly files: AuditFiles) {
    process.once("exit", this.flush);
  }

  write(entry: AuditEntry, done?: OnWritten): void {
    if (this.queue.size === 0) process.nextTick(this.flush);
    if (done || !this.queue.has(entry)) this.queue.set(entry, done);
  }

  private readonly flush = (): void => {
    const { queue } = this;
    this.queue = new Map();
    const errors = new Map<AuditEntry, unknown>();
    const limit = Math.min(MAX_BATCH_BYTES, this.files.fileBytes);
    const isKept = createKeptTest();
    let batch: [AuditEntry, string][] = [];
    let bytes = 0;
    for (const entry of queue.keys()) {
      try {
        const line = entry.formatLine(isKept);
        if (line === "") continue;
        if (bytes + line.length >= limit) {
          this.append(batch, errors);
          [batch, bytes] = [[], 0];
        }
        batch.push([entry, line]);
        bytes += line.length;
      } catch (error) {
        errors.set(entry, error);
      }
    }
    this.append(batch, errors);
    const [error] = errors.values();
    if (error && !this.isFailing) log.error(`The audit log cannot be written, so calls are refused: ${explain(error)}`);
    this.isFailing = error !== undefined;
    for (const [entry, done] of queue) done?.(errors.get(entry));
  };

  private append(batch: [AuditEntry, string][], errors: Map<AuditEntry, unknown>): void {
    if (batch.length === 0) return;
    // The leading line break keeps our first line apart from any that a full disk or a kill cut short.
    let text = "\n";
    for (const [, line] of batch) text += line;
    try {
      let { file, written } = this.files.append(text);
      for (const [entry, line] of batch) {
        written -= line.length;
        if (written >= 0) entry.markWritten(file);
        else errors.set(entry, new Error("There is no room left for it on the disk."));
      }
    } catch (error) {
      for (const [entry] of batch) errors.set(entry, error);
    }
  }
}

const byFolder = new Map<string, AuditWriter>();
const bySettings = new WeakMap<AuditSettings, AuditWriter>();

/** The process has one writer for each config folder, whatever reloads there are. */
export function openAuditWriter({ location }: Config, settings: AuditSettings): AuditWriter {
  const known = bySettings.get(settings);
  if (known) return known;
  const maxBytes = settings.maxMb * 2 ** 20;
  const writer = byFolder.get(location.dir) ?? new AuditWriter(new AuditFiles(auditFolder(location.dir), maxBytes));
  writer.files.maxBytes = maxBytes;
  byFolder.set(location.dir, writer);
  bySettings.set(settings, writer);
  return writer;
}
