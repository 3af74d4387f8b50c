import type { Node } from "jsonc-parser/lib/esm/main.js";
import { type JsonPath, jsoncLibrary } from "./jsonc.ts";

/** Finds places in a text. Nothing is worked out until it is asked for, and then only once. */
export class Positions {
  readonly #text: string;
  readonly #properties = new Map<Node, Map<string, Node>>();
  #hasOddNumbers: boolean | undefined;
  #tree: Node | undefined;
  #lineStarts: number[] | undefined;

  constructor(text: string) {
    this.#text = text;
  }

  /** Where the value at `path` or its key starts, or the nearest parent that exists. The text must parse. */
  offsetOf(path: JsonPath, part: "value" | "key" = "value"): number {
    this.#tree ??= jsoncLibrary().parseTree(this.#text, [], { allowTrailingComma: true });
    let node = this.#tree;
    for (const step of path) {
      const child = node && this.#child(node, step);
      if (!child) return node?.offset ?? 0;
      node = child;
    }
    return (part === "key" && node?.parent?.type === "property" ? node.parent : node)?.offset ?? 0;
  }

  /** The number at `path` as it was written, which a double may not hold. */
  numberText(path: JsonPath, value: number): string {
    this.#hasOddNumbers ??= /[:,[/\s](?:-0|-?\d+[.eE]|-?\d{16})/.test(this.#text);
    if (!this.#hasOddNumbers) return String(value);
    const number = /[\d.eE+-]+/y;
    number.lastIndex = this.offsetOf(path);
    return number.exec(this.#text)?.[0] ?? String(value);
  }

  /** `line:column`, both from 1. */
  lineAndColumn(offset: number): string {
    this.#lineStarts ??= [0, ...Array.from(this.#text.matchAll(/\r\n?|\n/g), (end) => end.index + end[0].length)];
    let line = 0;
    let after = this.#lineStarts.length;
    while (after - line > 1) {
      const middle = (line + after) >> 1;
      if ((this.#lineStarts[middle] ?? 0) <= offset) line = middle;
      else after = middle;
    }
    return `${line + 1}:${offset - (this.#lineStarts[line] ?? 0) + 1}`;
  }

  #child(node: Node, step: string | number): Node | undefined {
    if (node.type === "array") return node.children?.[Number(step)];
    let properties = this.#properties.get(node);
    if (!properties) {
      properties = new Map(node.children?.map((property) => [property.children?.[0]?.value, property]));
      this.#properties.set(node, properties);
    }
    return properties.get(String(step))?.children?.[1];
  }
}
