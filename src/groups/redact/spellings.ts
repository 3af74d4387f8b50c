import type { Span } from "../../system/substring-index.ts";

/** Gives the parts of a text that must be hidden, in any order. */
export type SpanFinder = (text: string) => Span[];

const ESCAPE = /\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g;
const CONTROLS: Record<string, string> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };
/** How many layers of JSON inside a text are looked through. */
const MAX_LAYERS = 4;

function readEscape(spelt: string): string {
  const letter = spelt.charAt(1);
  return letter === "u" ? String.fromCharCode(Number.parseInt(spelt.slice(2), 16)) : (CONTROLS[letter] ?? letter);
}

/** For each character of the unescaped text, and for its end: the offset in `text`. */
function mapOffsets(text: string, unescapedLength: number): Uint32Array {
  const offsets = new Uint32Array(unescapedLength + 1);
  let count = 0;
  let at = 0;
  for (const { index, 0: spelt } of text.matchAll(ESCAPE)) {
    while (at <= index) offsets[count++] = at++;
    at = index + spelt.length;
  }
  while (at <= text.length) offsets[count++] = at++;
  return offsets;
}

/** The first of the sorted `offsets` that is not before `offset`. */
function roundUp(offsets: Uint32Array, offset: number): number {
  let low = 0;
  for (let high = offsets.length - 1; low < high; ) {
    const middle = (low + high) >>> 1;
    if ((offsets[middle] as number) < offset) low = middle + 1;
    else high = middle;
  }
  return offsets[low] as number;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * Runs `find` on the text and on its unescaped forms. Tools often return JSON as text, whose escapes could hide a
 * match.
 */
export function findSpellings(text: string, find: SpanFinder, layers = MAX_LAYERS): Span[] {
  const spans = find(text);
  if (layers === 0 || !text.includes("\\")) return spans;
  const unescaped = text.replace(ESCAPE, readEscape);
  const inner = unescaped.length < text.length ? findSpellings(unescaped, find, layers - 1) : undefined;
  if (!inner || spans.length + inner.length === 0) return spans;
  const offsets = mapOffsets(text, unescaped.length);
  const move = (all: Span[], to: (at: number) => number): Span[] =>
    all.map(([start, end, mask]) => (mask ? [to(start), to(end), mask] : [to(start), to(end)]));
  // In JSON, the "n" of `\nann@example.com` is no part of the address, and masking it would break the JSON.
  const outer = spans.length > 0 && isJson(text) ? move(spans, (at) => roundUp(offsets, at)) : spans;
  return [...outer, ...move(inner, (at) => offsets[at] as number)];
}

/** Finds the matches of `/expression/flags` items. They can run for ever, so this is for the worker thread only. */
export function compileExpressions(items: string[]): SpanFinder {
  const expressions = items.map((item) => {
    const end = item.lastIndexOf("/");
    return new RegExp(item.slice(1, end), `${item.slice(end + 1).replace("g", "")}g`);
  });
  return (text) => {
    const spans: Span[] = [];
    for (const expression of expressions) {
      // `matchAll` copies its expression, which costs more than searching a short text.
      if (text.search(expression) < 0) continue;
      for (const { index, 0: match } of text.matchAll(expression)) if (match) spans.push([index, index + match.length]);
    }
    return spans;
  };
}
