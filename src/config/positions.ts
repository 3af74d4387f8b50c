import { type JsonPath, loadJsoncParser } from "./jsonc.ts";

export const LONG_NUMBER = /[\d.]{16}/;

/** Every value of a text, in order, as flat lists: a tree of two million nodes would not fit a small heap. */
interface ValueIndex {
  offsets: number[];
  /** For an object's member, where its key starts. For any other value, the same as its offset. */
  keyOffsets: number[];
  /** The index of the first value after each value and all that it holds. */
  ends: number[];
}

function indexValues(text: string): ValueIndex {
  const index: ValueIndex = { offsets: [], keyOffsets: [], ends: [] };
  const open: number[] = [];
  let keyOffset: number | undefined;
  const add = (offset: number): number => {
    index.offsets.push(offset);
    index.keyOffsets.push(keyOffset ?? offset);
    keyOffset = undefined;
    return index.ends.push(index.offsets.length) - 1;
  };
  const begin = (offset: number): void => void open.push(add(offset));
  const end = (): void => {
    index.ends[open.pop() ?? 0] = index.offsets.length;
  };
  loadJsoncParser().visit(
    text,
    {
      onObjectBegin: begin,
      onArrayBegin: begin,
      onObjectEnd: end,
      onArrayEnd: end,
      onObjectProperty: (_key, offset) => {
        keyOffset = offset;
      },
      onLiteralValue: (_value, offset) => void add(offset),
    },
    { allowTrailingComma: true },
  );
  return index;
}

/** Finds positions in a JSONC text. Its indexes are built on first use, since a config without faults needs none. */
export class Positions {
  readonly #text: string;
  /** For each object or list that a path has led through, the index of each value in it, by key or position. */
  readonly #children = new Map<number, Map<string, number>>();
  #hasOddNumbers: boolean | undefined;
  #hasLongNumbers: boolean | undefined;
  #index: ValueIndex | undefined;
  #lineStarts: number[] | undefined;

  constructor(text: string) {
    this.#text = text;
  }

  /** Where the value at `path` or its key starts, or the nearest parent that exists. The text must parse. */
  offsetOf(path: JsonPath, part: "value" | "key" = "value"): number {
    this.#index ??= indexValues(this.#text);
    const { offsets, keyOffsets } = this.#index;
    let value = 0;
    for (const step of path) {
      const child = this.#childrenOf(value, this.#index).get(String(step));
      if (child === undefined) return offsets[value] ?? 0;
      value = child;
    }
    return (part === "key" ? keyOffsets : offsets)[value] ?? 0;
  }

  /** The number at `path` as it was written, which a double may not hold. */
  numberText(path: JsonPath, value: number): string {
    this.#hasOddNumbers ??= /[:,[/\s](?:-0|-?\d+[.eE]|-?\d{16})/.test(this.#text);
    if (!this.#hasOddNumbers) return String(value);
    const number = /[\d.eE+-]+/y;
    number.lastIndex = this.offsetOf(path);
    return number.exec(this.#text)?.[0] ?? String(value);
  }

  /** False when no number in the text is long enough for a double to round it. */
  get hasLongNumbers(): boolean {
    this.#hasLongNumbers ??= LONG_NUMBER.test(this.#text);
    return this.#hasLongNumbers;
  }

  /** `line:column`, both from 1. */
  lineAndColumn(offset: number): string {
    if (!this.#lineStarts) {
      this.#lineStarts = [0];
      for (const end of this.#text.matchAll(/\r\n?|\n/g)) this.#lineStarts.push(end.index + end[0].length);
    }
    let line = 0;
    let after = this.#lineStarts.length;
    while (after - line > 1) {
      const middle = (line + after) >> 1;
      if ((this.#lineStarts[middle] ?? 0) <= offset) line = middle;
      else after = middle;
    }
    return `${line + 1}:${offset - (this.#lineStarts[line] ?? 0) + 1}`;
  }

  #childrenOf(parent: number, { offsets, keyOffsets, ends }: ValueIndex): Map<string, number> {
    let children = this.#children.get(parent);
    if (children) return children;
    children = new Map();
    const isList = this.#text[offsets[parent] ?? 0] === "[";
    const scanner = loadJsoncParser().createScanner(this.#text);
    for (let child = parent + 1; child < (ends[parent] ?? 0); child = ends[child] ?? Infinity) {
      scanner.setPosition(keyOffsets[child] ?? 0);
      scanner.scan();
      children.set(isList ? String(children.size) : scanner.getTokenValue(), child);
    }
    this.#children.set(parent, children);
    return children;
  }
}
