import { addTo } from "./multimap.ts";

/** The shortest text that can be indexed. */
export const MIN_INDEXED_LENGTH = 8;
const GRAM = 4;
/** Any `MIN_INDEXED_LENGTH` characters in a row hold a whole 4-gram that starts at a multiple of this. */
const STRIDE = MIN_INDEXED_LENGTH - GRAM + 1;
const FILTER_BITS = 16;
const ELLIPSIS = "…";

/** A part of a text, and what to show in its place if that is not the usual mask. */
export type Span = [start: number, end: number, mask?: string];

function hashGram(text: string, at: number): number {
  const packed =
    text.charCodeAt(at) ^
    (text.charCodeAt(at + 1) << 7) ^
    (text.charCodeAt(at + 2) << 14) ^
    (text.charCodeAt(at + 3) << 21);
  return Math.imul(packed, 0x9e3779b1) >>> (32 - FILTER_BITS);
}

/**
 * Finds any of many texts in one pass. Unlike a regular expression, it is not rebuilt when a text is added or removed,
 * and it takes about as long with a thousand texts as with one.
 */
export class SubstringIndex {
  /** How many times each text was added and not yet removed. */
  private readonly counts = new Map<string, number>();
  /** The texts by the hash of the 4-gram at each of their first `STRIDE` offsets. */
  private readonly buckets = new Map<number, { needle: string; offset: number }[]>();
  /** Says which buckets exist, much faster than the map does. */
  private readonly filter = new Uint8Array(1 << FILTER_BITS);

  values(): Iterable<string> {
    return this.counts.keys();
  }

  add(needle: string): void {
    const count = this.counts.get(needle) ?? 0;
    this.counts.set(needle, count + 1);
    for (let offset = 0; count === 0 && offset < STRIDE; offset++) {
      const hash = hashGram(needle, offset);
      addTo(this.buckets, hash, { needle, offset });
      this.filter[hash] = 1;
    }
  }

  /** Undoes one `add`. */
  remove(needle: string): void {
    const count = this.counts.get(needle) ?? 0;
    if (count > 1) this.counts.set(needle, count - 1);
    else this.counts.delete(needle);
    for (let offset = 0; count === 1 && offset < STRIDE; offset++) {
      const hash = hashGram(needle, offset);
      const rest = this.buckets.get(hash)?.filter((entry) => entry.needle !== needle) ?? [];
      if (rest.length > 0) this.buckets.set(hash, rest);
      else this.buckets.delete(hash);
      this.filter[hash] = rest.length > 0 ? 1 : 0;
    }
  }

  /** Every occurrence, in no order. The start of a text that was shortened with "…" counts as one. */
  find(text: string): Span[] {
    const spans: Span[] = [];
    if (this.counts.size === 0) return spans;
    let cut = 0;
    for (let at = 0; at + GRAM <= text.length; at += STRIDE) {
      const hash = hashGram(text, at);
      if (this.filter[hash] === 0) continue;
      if (cut >= 0 && cut <= at) cut = text.indexOf(ELLIPSIS, at);
      for (const { needle, offset } of this.buckets.get(hash) ?? []) {
        const start = at - offset;
        if (text.charCodeAt(start) !== needle.charCodeAt(0)) continue;
        const kept = cut - start;
        if (text.startsWith(needle, start)) spans.push([start, start + needle.length]);
        else if (kept >= MIN_INDEXED_LENGTH && kept < needle.length && needle.startsWith(text.slice(start, cut)))
          spans.push([start, cut]);
      }
    }
    return spans;
  }
}
