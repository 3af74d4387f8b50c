import type { Readable, Writable } from "node:stream";
import { LineReader } from "../../protocol/line-reader.ts";
import { MAX_SENT_BYTES, type Message } from "../../protocol/message.ts";

const NEWLINE = Buffer.from("\n");

/**
 * Delivers each whole message with the bytes of its line, so that half a message is never passed on. Returns a function
 * that delivers a last line which has no newline.
 */
export function readLines(source: Readable, deliver: (message: Message, line: Buffer[]) => void): () => void {
  let line: Buffer[] = [];
  let size = 0;
  const reader = new LineReader((message) => deliver(message, line), MAX_SENT_BYTES);
  const take = (chunk: Buffer): void => {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf(0x0a, start) + 1;
      const piece = chunk.subarray(start, end || chunk.length);
      // A line that is too long loses its middle. What is left is still refused, and has the id at one of its ends.
      if (size > MAX_SENT_BYTES) size -= line.splice(-2, 1)[0]?.length ?? 0;
      size += piece.length;
      line.push(piece);
      reader.push(piece);
      if (end === 0) return;
      line = [];
      size = 0;
      start = end;
    }
  };
  source.on("data", take).resume();
  return () => take(NEWLINE);
}

/** Writes a line, joined with the others of this tick, and holds `source` back while `sink` is full. */
export function passOn(line: readonly (Buffer | string)[], source: Readable, sink: Writable): void {
  if (!sink.writable) return;
  if (!sink.writableCorked) {
    sink.cork();
    process.nextTick(() => sink.uncork());
  }
  for (const piece of line) sink.write(piece, "latin1");
  if (sink.writableLength < 1 << 20 || source.isPaused()) return;
  source.pause();
  const resume = (): void => {
    sink.off("drain", resume).off("close", resume);
    source.resume();
  };
  sink.on("drain", resume).on("close", resume);
}
