import { appendFileSync, mkdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { digest } from "../system/digest.ts";
import { explain } from "../system/error.ts";
import { dataFolder } from "../system/folders.ts";
import { log } from "../system/log.ts";
import { printable } from "../system/printable.ts";

/** At this size the file takes the place of its one predecessor. */
const MAX_FILE_BYTES = 256 << 10;
const MAX_UNWRITTEN = 64 << 10;
/** A secret that is cut in two is not recognised, so this much next to a cut within a line is dropped. */
const CUT_MARGIN = 4 << 10;
const FLUSH_MS = 100;
const TAIL_CHARACTERS = 1500;

export function outputLogFile(configDir: string, backend: string): string {
  return join(
    dataFolder(configDir),
    "logs",
    `${backend.replace(/[^\w-]/g, "_").slice(0, 40)}-${digest(backend, 8)}.log`,
  );
}

/** The last lines that a backend printed, in any process of ours, with our notes on why it stopped. */
export function readOutputLog(configDir: string, backend: string, lines: number): string[] {
  const file = outputLogFile(configDir, backend);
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
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly configDir: string,
    private readonly backend: string,
  ) {}

  write(text: string): void {
    this.unwritten += text;
    this.isInLine = !text.endsWith("\n");
    if (this.unwritten.length > 2 * MAX_UNWRITTEN) {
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

  /** The end of what the current process printed. */
  tail(): string {
    this.flush(this.unwritten.length);
    return this.recent.trim();
  }

  /** Adds a line of ours, which also closes the record of one process. */
  note(event: string): void {
    this.flush(this.unwritten.length);
    this.recent = "";
    this.append(`[mcp-proxy ${new Date().toISOString()}] ${printable(event)}\n`);
  }

  private flush(end: number): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (end === 0) return;
    let text = printable(this.unwritten.slice(0, end)).replace(/\n?$/, "\n");
    // Only once it is masked, or this cut could fall inside a secret too.
    if (this.isCut) text = `[output skipped]\n${text.slice(Math.min(text.indexOf("\n") + 1, CUT_MARGIN))}`;
    this.isCut = false;
    this.unwritten = this.unwritten.slice(end);
    this.recent = (this.recent + text).slice(-TAIL_CHARACTERS);
    this.append(text);
  }

  private append(text: string): void {
    try {
      const file = outputLogFile(this.configDir, this.backend);
      const size = statSync(file, { throwIfNoEntry: false })?.size;
      if (size === undefined) mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      else if (size > MAX_FILE_BYTES) renameSync(file, `${file}.1`);
      appendFileSync(file, text, { mode: 0o600 });
    } catch (error) {
      log.debug(`The log of "${this.backend}" was not written: ${explain(error)}`);
    }
  }
}
