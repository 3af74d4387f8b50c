import { byteLength, type Raw } from "../../protocol/raw.ts";

const MAX_BYTES = 256 << 10;

/** The latest messages, kept for a client that is not there to take them. The newest is kept whatever its size. */
export class Backlog {
  /** How many messages have been added, which is the number of the newest. */
  count = 0;
  bytes = 0;
  private readonly messages: Raw[] = [];

  add(message: Raw): void {
    this.count++;
    this.messages.push(message);
    this.bytes += byteLength(message);
    while (this.bytes > MAX_BYTES && this.messages.length > 1) this.bytes -= byteLength(this.messages.shift() as Raw);
  }

  /** Those still kept whose number is above `seen`, each with its number. */
  after(seen: number): [Raw, number][] {
    const first = this.count - this.messages.length + 1;
    return this.messages.map((message, i): [Raw, number] => [message, first + i]).filter(([, number]) => number > seen);
  }
}
