import { isUtf8 } from "node:buffer";
import { assembleMessage, type Invalid, MAX_MESSAGE_BYTES, type Message, parseMessage, readId } from "./message.ts";
import { Scanner } from "./scanner.ts";
import { type Cut, cutChunks, cutText, SMALL_VALUE } from "./split.ts";

const NEWLINE = 0x0a;
const RETURN = 0x0d;
const EXCERPT_BYTES = 2000;
/** The official SDK writes the id after the result, so a refused message's id is often in its last bytes. */
const TRAILING_ID = /"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$/;
const TAIL_BYTES = 200;

/** How a JSON-RPC message begins, whichever member its sender writes first. */
export const MESSAGE_OPENING = /\{\s{0,8}"(?:jsonrpc|id|result|error|method|params)"/;
const OPENS_AS_MESSAGE = new RegExp(`^[\\s[]*${MESSAGE_OPENING.source}`);

/** Takes the lines that are not meant as messages, in pieces as they arrive. */
export interface StrayLineSink {
  push(part: Buffer): void;
  endLine(): void;
}

function isContinuation(byte: number | undefined): boolean {
  return byte !== undefined && (byte & 0xc0) === 0x80;
}

/** `isUtf8` of the joined chunks. Only the characters that span two chunks are copied. */
function isUtf8Across(chunks: Buffer[]): boolean {
  let seam: Buffer = Buffer.alloc(0);
  for (const chunk of chunks) {
    let first = 0;
    while (isContinuation(chunk[first])) first++;
    if (first > 0) seam = Buffer.concat([seam, chunk.subarray(0, first)]);
    if (seam.length > 4) return false;
    if (first === chunk.length) continue;
    let last = chunk.length - 1;
    while (isContinuation(chunk[last])) last--;
    if (!isUtf8(seam) || !isUtf8(chunk.subarray(first, last))) return false;
    seam = chunk.subarray(last);
  }
  return isUtf8(seam);
}

/** Turns a stream of newline-delimited JSON-RPC into messages, scanning each chunk as it arrives. */
export class LineReader {
  private readonly scanner = new Scanner(2);
  private chunks: Buffer[] = [];
  private tail = "";
  /** Set once a line is known to be unusable: the rest of it is dropped as it comes. */
  private refused: Invalid | undefined;
  /** Set while the rest of the line goes to `stray`. */
  private isStray = false;

  constructor(
    private readonly deliver: (message: Message) => void,
    private readonly maxBytes: number = MAX_MESSAGE_BYTES,
    private readonly stray?: StrayLineSink,
  ) {}

  push(chunk: Buffer): void {
    let text: string | undefined;
    let isText = false;
    let start = 0;
    while (start < chunk.length) {
      // One conversion serves all the short lines of a chunk, and the chunks in the middle of a long line need none.
      const isLineStart = this.chunks.length === 0 && !this.refused && !this.isStray;
      if (isLineStart && text === undefined) {
        text = chunk.toString("latin1");
        isText = isUtf8(chunk);
      }
      const newline = text === undefined ? chunk.indexOf(NEWLINE, start) : text.indexOf("\n", start);
      const end = newline < 0 ? chunk.length : newline;
      const isPlainLine = isLineStart && newline >= 0 && (isText || isUtf8(chunk.subarray(start, end)));
      if (!isPlainLine || !this.takeShortLine(chunk, text as string, start, end)) {
        this.takePart(chunk.subarray(start, end));
        if (newline >= 0) this.end();
      }
      start = end + 1;
    }
  }

  /** Ends the current line: at a newline, or when the stream ends without one. */
  end(): void {
    const { scanner, chunks } = this;
    let message: Message | undefined = this.refused;
    if (!message && chunks.length > 0) message = this.assemble(cutChunks(chunks, scanner.length));
    if (message?.kind === "invalid") this.divertIfStray();
    else if (message && !isUtf8Across(chunks)) message = parseMessage(Buffer.concat(chunks));
    if (this.isStray) {
      message = undefined;
      this.stray?.endLine();
    } else if (message?.kind === "invalid") {
      message.excerpt ??= this.excerpt();
      if (message.problem !== "shape") message.id ??= readId(TRAILING_ID.exec(this.tail)?.[1]);
      if (message.excerpt.trim() === "") message = undefined;
    }
    scanner.reset();
    this.chunks = [];
    this.tail = "";
    this.refused = undefined;
    this.isStray = false;
    if (message) this.deliver(message);
  }

  private assemble(cut: Cut): Message {
    return assembleMessage(this.scanner, cut, this.stray !== undefined);
  }

  /** The fast path. Returns false for a long or invalid line, which `takePart` then handles. */
  private takeShortLine(chunk: Buffer, text: string, start: number, end: number): boolean {
    const { scanner } = this;
    const last = text.charCodeAt(end - 1) === RETURN ? end - 1 : end;
    if (end - start > Math.min(SMALL_VALUE, this.maxBytes)) return false;
    scanner.feed(chunk, start, last);
    // `text` was made before the scanner replaced any line break in the chunk.
    const message = scanner.isComplete && !scanner.hasRewritten ? this.assemble(cutText(text, start)) : undefined;
    scanner.reset();
    if (!message || message.kind === "invalid") return false;
    this.deliver(message);
    return true;
  }

  private takePart(part: Buffer): void {
    if (part.length === 0) return;
    if (this.isStray) return this.stray?.push(part);
    this.tail = (this.tail + part.toString("latin1", Math.max(0, part.length - TAIL_BYTES))).slice(-TAIL_BYTES);
    if (this.refused) return;
    const { scanner } = this;
    // .NET programs often open their output with a byte-order mark.
    const hasMark = scanner.length === 0 && part[0] === 0xef && part[1] === 0xbb && part[2] === 0xbf;
    const bytes = hasMark ? part.subarray(3) : part;
    this.chunks.push(bytes);
    scanner.feed(bytes, 0, bytes.length);
    const tooLong = scanner.length > this.maxBytes;
    if (scanner.isBad) this.divertIfStray();
    if (this.isStray) return;
    if (!tooLong && !(scanner.isBad && scanner.length > EXCERPT_BYTES)) return;
    const seen = this.assemble(cutChunks(this.chunks, scanner.length));
    const id = "id" in seen ? seen.id : undefined;
    const isRequest = seen.kind === "invalid" ? seen.isRequest : "method" in seen;
    this.refused = { kind: "invalid", problem: tooLong ? "size" : "syntax", id, isRequest, excerpt: this.excerpt() };
    this.chunks = [];
  }

  private divertIfStray(): void {
    if (!this.stray || this.refused || OPENS_AS_MESSAGE.test(this.excerpt())) return;
    this.isStray = true;
    for (const chunk of this.chunks.splice(0)) this.stray.push(chunk);
  }

  private excerpt(): string {
    return Buffer.concat(this.chunks, Math.min(this.scanner.length, EXCERPT_BYTES)).toString();
  }
}
