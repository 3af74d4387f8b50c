import { appendFileSync, mkdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { elapsedMs } from "../system/clock.ts";
import { digest } from "../system/digest.ts";
import { explain } from "../system/error.ts";
import { locateDataFolder } from "../system/folders.ts";
import { log } from "../system/log.ts";
import { printable } from "../system/printable.ts";
import { findAdvice, OUTPUT_HEADING } from "./advice.ts";

/** At this size the file is rotated. One older file is kept. */
const MAX_FILE_BYTES = 256 << 10;
const MAX_UNWRITTEN = 64 << 10;
/** A secret that is cut in two is not recognised, so this much next to a cut within a line is dropped. */
const CUT_MARGIN = 4 << 10;
const FLUSH_MS = 100;
const TAIL_CHARACTERS = 1500;
/** The line of a crash dump that says what went wrong, in Node, Python, Java, .NET, Go and Rust. */
const CAUSE =
  /(?:Error|Exception)(?: \[\w+\])?(?::|$)|^Exception in thread|^panic:|panicked at|\b(?:error|fatal):|\bFATAL\b/;
const STACK_FRAME = /^\s+(?:at |File ")/;
const CAUSE_CHARACTERS = 400;
/** The first line names the failure, and the last ones its root cause. */
const MAX_CAUSES = 4;
/** Output after a pause this long belongs to another event than the errors before it. */
const BURST_GAP_MS = 2000;
/** Frames of Node's own code fill most of a trace, and tell the user nothing. */
const NODE_FRAME = /^ {4}at (?:[^(\n]*\()?node:.*\n/gm;
/** The log of a backend that was removed or renamed is deleted this long after its last line. */
const KEEP_MS = 30 * 24 * 3_600_000;
const MAX_FILES = 1000;
const PRUNE_DELAY_MS = 1000;

const prunedFolders = new Set<string>();

/** Once in each process, and not while the first backends start. */
function pruneLater(folder: string): void {
  if (prunedFolders.has(folder)) return;
  prunedFolders.add(folder);
  const prune = async (): Promise<void> =>
    (await import("../system/old-files.ts")).removeOldFiles(folder, KEEP_MS, MAX_FILES);
  setTimeout(() => prune().catch(() => {}), PRUNE_DELAY_MS).unref();
}

export function locateOutputLog(configDir: string, backend: string): string {
  return join(
    locateDataFolder(configDir),
    "logs",
    `${backend.replace(/[^\w-]/g, "_").slice(0, 40)}-${digest(backend, 8)}.log`,
  );
}

/** The last lines that a backend printed, in any process of ours, with our notes on why it stopped. */
export function readOutputLog(configDir: string, backend: string, lines: number): string[] {
  const file = locateOutputLog(configDir, backend);
  const parts = [`${file}.1`, file].filter((path) => statSync(path, { throwIfNoEntry: false }));
  const text = parts.map((path) => readFileSync(path, "utf8")).join("");
  return text === "" ? [] : printable(text).trimEnd().split("\n").slice(-lines);
}

/** What one backend prints, redacted, in a bounded file. A flood costs a bounded write every tenth of a second. */
export class OutputLog {
  private unwritten = "";
  private isCut = false;
  private isInLine = false;
  private recent = "";
  /** The error lines of the latest burst of output. A long stack trace pushes them out of `recent`. */
  private causes: string[] = [];
  private causesSeenAt = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly configDir: string,
    private readonly backend: string,
  ) {}

  write(text: string): void {
    this.unwritten += text;
    this.isInLine = !text.endsWith("\n");
    if (this.unwritten.length > 2 * MAX_UNWRITTEN) {
      if (!this.isCut) this.collectCauses(printable(this.unwritten.slice(0, this.unwritten.lastIndexOf("\n") + 1)));
      this.unwritten = this.unwritten.slice(-MAX_UNWRITTEN);
      this.isCut = true;
    }
    this.timer ??= setTimeout(() => this.flush(this.unwritten.lastIndexOf("\n") + 1), FLUSH_MS).unref();
  }

  /** Adds a line from another stream ahead of any unfinished one, which may hold the first half of a secret. */
  writeLine(line: string): void {
    const unfinished = this.isInLine ? this.unwritten.slice(this.unwritten.lastIndexOf("\n") + 1) : "";
    if (unfinished) this.unwritten = this.unwritten.slice(0, -unfinished.length);
    this.write(`${line}\n${unfinished}`);
  }

  /** The hint for a failure of the current process: the end of its output, its error lines, and what to do. */
  explain(isTimeout: boolean, fallbackAdvice?: string): string | undefined {
    this.flush(this.unwritten.length);
    const isCut = this.recent.length === TAIL_CHARACTERS;
    const tail = (isCut ? this.recent.replace(/^.*\n(?=.)/, "") : this.recent).trim();
    const earlier = this.causes.filter((line) => !tail.includes(line.trim()));
    const excerpt = isCut ? [...earlier, "…", tail].join("\n") : tail;
    const advice = findAdvice(excerpt, isTimeout) ?? fallbackAdvice;
    const more = isCut && `"mcp-proxy logs ${this.backend}" shows more.`;
    return [advice, tail && OUTPUT_HEADING + excerpt, tail && more].filter(Boolean).join("\n") || undefined;
  }

  /** Logs an event of ours, such as a start or a stop. Output before it is no longer quoted by `explain`. */
  note(event: string): void {
    this.flush(this.unwritten.length);
    this.recent = "";
    this.causes = [];
    this.append(`[mcp-proxy ${new Date().toISOString()}] ${printable(event)}\n`);
  }

  private flush(end: number): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (end === 0) return;
    let text = printable(this.unwritten.slice(0, end)).replace(/\n?$/, "\n");
    // The text is cut after masking, because a cut inside a secret would hide it from the mask.
    if (this.isCut) text = `[output skipped]\n${text.slice(Math.min(text.indexOf("\n") + 1, CUT_MARGIN))}`;
    this.isCut = false;
    this.unwritten = this.unwritten.slice(end);
    this.collectCauses(text);
    this.recent = (this.recent + text.replace(NODE_FRAME, "")).slice(-TAIL_CHARACTERS);
    this.append(text);
  }

  private collectCauses(text: string): void {
    if (elapsedMs() - this.causesSeenAt > BURST_GAP_MS) this.causes = [];
    this.causesSeenAt = elapsedMs();
    for (const line of text.split("\n")) {
      const start = line.slice(0, CAUSE_CHARACTERS);
      if (!CAUSE.test(start) || STACK_FRAME.test(start) || this.causes.includes(start)) continue;
      if (this.causes.push(start) > MAX_CAUSES) this.causes.splice(1, 1);
    }
  }

  private append(text: string): void {
    try {
      const file = locateOutputLog(this.configDir, this.backend);
      const size = statSync(file, { throwIfNoEntry: false })?.size;
      if (size === undefined) mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      else if (size > MAX_FILE_BYTES) renameSync(file, `${file}.1`);
      appendFileSync(file, text, { mode: 0o600 });
      pruneLater(dirname(file));
    } catch (error) {
      log.debug(`The log of "${this.backend}" was not written: ${explain(error)}`);
    }
  }
}
