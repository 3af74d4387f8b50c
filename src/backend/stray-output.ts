import { LIST_NAMES, LISTS } from "../protocol/catalog.ts";
import { LineReader, MESSAGE_OPENING, type StrayLineSink } from "../protocol/line-reader.ts";
import { type Id, MAX_MESSAGE_BYTES, type Message } from "../protocol/message.ts";
import { QUESTION_METHODS } from "../protocol/question.ts";
import type { Members } from "../protocol/raw.ts";
import { toPlainText } from "../system/printable.ts";
import type { OutputLog } from "./output-log.ts";

const KEPT_BYTES = 2000;
const LOGGED_CHARACTERS = 500;
/** Longer than any `MESSAGE_OPENING`, so that one which spans two chunks is found. */
const OVERLAP_BYTES = 32;
const LENGTH_HEADER = /^content-length: *\d+$/i;
/** A reader that has a sink for stray lines does not take JSON logs for messages. */
const DISCARD: StrayLineSink = { push() {}, endLine() {} };

/** The member that each method's result must have. */
const RESULT_KEYS = new Map<string, string>([
  ["initialize", "protocolVersion"],
  ["tools/call", "content"],
  ["resources/read", "contents"],
  ["prompts/get", "messages"],
  ["completion/complete", "completion"],
  ...LIST_NAMES.map((name): [string, string] => [LISTS[name].method, name]),
]);

/** False for a request or notification of ours, which a server that logs its input quotes. */
export function isBackendsOwn(message: Message): boolean {
  if (message.kind === "request") return QUESTION_METHODS.has(message.method);
  return message.kind === "notification" && !/^notifications\/(initialized|cancelled|roots\/)/.test(message.method);
}

/** False for a logged result of another service, or a client's answer to a question, whose id only happens to match. */
export function couldAnswer(method: string, result: Members): boolean {
  if (result.has("action") || result.has("role")) return false;
  const key = RESULT_KEYS.get(method);
  return key === undefined || [key, "resultType", "task"].some((each) => result.has(each));
}

/** The start of a line for the log, with its secrets masked. */
export function quoteLine(line: string): string {
  // The line may have been cut inside a secret, which is recognised before an ellipsis.
  return toPlainText(`${line}…`).replace(/…$/, "").slice(0, LOGGED_CHARACTERS);
}

/** The id of a message that is shaped like the answer to some request of ours. */
function findAnsweredId(message: Message): Id | undefined {
  if (message.kind === "error") return message.id;
  if (message.kind !== "result") return undefined;
  return [...RESULT_KEYS.keys()].some((method) => couldAnswer(method, message.result)) ? message.id : undefined;
}

interface StrayEvents {
  /** A message followed other text on its line, as it does when that text was printed without a newline. */
  salvaged(message: Message): void;
  /** What seems to be the answer to this request was spread over several lines. */
  spread(id: Id): void;
  /** A `Content-Length` header was printed. */
  header(): void;
}

/** Logs what a backend prints on stdout besides messages, and searches it for messages that are framed wrongly. */
export class StrayOutput implements StrayLineSink {
  private readonly reader: LineReader;
  /** The line's text before any message, one byte in each character. */
  private head = "";
  private overlap = "";
  private isInMessage = false;
  /** Reads the lines from a lone `{` to a lone `}` as one. */
  private block: LineReader | undefined;

  constructor(
    private readonly output: OutputLog,
    private readonly events: StrayEvents,
  ) {
    this.reader = new LineReader(events.salvaged);
  }

  push(part: Buffer): void {
    this.block?.push(part);
    if (this.isInMessage) return this.reader.push(part);
    const text = this.overlap + part.toString("latin1");
    const opening = text.search(MESSAGE_OPENING);
    this.isInMessage = opening >= 0;
    const end = Math.min(this.isInMessage ? opening : text.length, this.overlap.length + KEPT_BYTES - this.head.length);
    this.head += text.slice(this.overlap.length, end);
    this.overlap = text.slice(-OVERLAP_BYTES);
    if (this.isInMessage) this.reader.push(Buffer.from(text.slice(opening), "latin1"));
  }

  endLine(): void {
    const line = Buffer.from(this.head, "latin1").toString().trimEnd();
    this.log(line);
    if (line === "{") this.openBlock();
    else if (line === "}") this.closeBlock();
    else if (LENGTH_HEADER.test(line)) this.events.header();
    this.head = this.overlap = "";
    this.isInMessage = false;
    this.reader.end();
  }

  log(line: string): void {
    if (line.trim() !== "") this.output.writeLine(`[stdout] ${quoteLine(line)}`);
  }

  private openBlock(): void {
    const report = (message: Message): void => {
      const id = findAnsweredId(message);
      if (id !== undefined) this.events.spread(id);
    };
    this.block = new LineReader(report, MAX_MESSAGE_BYTES, DISCARD);
    this.block.push(Buffer.from("{"));
  }

  private closeBlock(): void {
    this.block?.end();
    this.block = undefined;
  }
}
