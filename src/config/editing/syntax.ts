import { findStringEnd } from "../../system/json.ts";

/** Holds a value as its text, which is split into items only when an edit reaches inside it. */
export type JsonSyntax = string | Container;

export interface JsonSlot {
  value: JsonSyntax;
}

/** An object's member or an array's element, with the blanks and comments that move with it. */
export interface Item extends JsonSlot {
  /** Comments left behind by items that were removed just before this one. */
  orphans: string;
  /** From the end of the line before, up to the key or value. */
  lead: string;
  key?: string;
  /** The key as written, and everything from there to the value. Both are empty in an array. */
  keyText: string;
  colon: string;
  beforeComma: string;
  /** The rest of its last line. */
  trail: string;
}

export interface Container {
  isArray: boolean;
  /** The rest of the opening bracket's line. */
  head: string;
  items: Item[];
  /** The item that counts for each key: the last. */
  byKey: Map<string, Item>;
  hasTrailingComma: boolean;
  orphans: string;
  /** What comes before the closing bracket. */
  tail: string;
}

const COMMENT = /\/\/[^\r\n]*|\/\*[\s\S]*?\*\//g;
const BLANKS_OR_COMMENT = new RegExp(`\\s+|${COMMENT.source}`, "y");
const OTHER_TOKEN = /[,:]|[\w.+-]+/y;

export function listCommentsIn(gap: string): string[] {
  return gap.match(COMMENT) ?? [];
}

export function hasLineBreak(text: string): boolean {
  return /[\r\n]/.test(text);
}

/** Cuts blanks and comments at the first line break that is not inside a comment. With none, all is the second part. */
function cutAtLineEnd(gap: string): [string, string] {
  for (const { 0: found, index } of gap.matchAll(/\/\/[^\r\n]*|\/\*[\s\S]*?\*\/|[\r\n]/g))
    if (found.length === 1) return [gap.slice(0, index), gap.slice(index)];
  return ["", gap];
}

function matchEnd(sticky: RegExp, text: string, start: number): number {
  sticky.lastIndex = start;
  return sticky.test(text) ? sticky.lastIndex : start;
}

/** Scanning is done here because jsonc-parser decodes every string, which is slow on a client's file of chat history. */
function findContainerEnd(text: string, start: number): number {
  let at = start;
  let depth = 0;
  do {
    const first = text[at];
    if (first === '"') at = findStringEnd(text, at);
    else if (first === "/") at = matchEnd(BLANKS_OR_COMMENT, text, at);
    else {
      if (first === "{" || first === "[") depth += 1;
      else if (first === "}" || first === "]") depth -= 1;
      at += 1;
    }
  } while (depth > 0);
  return at;
}

/** Steps through valid JSONC a whole value, comma or colon at a time. At the end, `text` is empty. */
function createTokenReader(text: string): { next(): { gap: string; text: string } } {
  let at = 0;
  return {
    next() {
      const gapStart = at;
      let start: number;
      do {
        start = at;
        at = matchEnd(BLANKS_OR_COMMENT, text, start);
      } while (at > start);
      const first = text[start];
      if (first === '"') at = findStringEnd(text, start);
      else at = first === "{" || first === "[" ? findContainerEnd(text, start) : matchEnd(OTHER_TOKEN, text, start);
      return { gap: text.slice(gapStart, start), text: text.slice(start, at) };
    },
  };
}

/** Splits a valid text into its value, which is empty when there is none, and what stands around it. */
export function splitDocument(text: string): { before: string; value: string; after: string } {
  const { gap, text: value } = createTokenReader(text).next();
  return { before: gap, value, after: text.slice(gap.length + value.length) };
}

/** Takes apart the top level of a valid object or array. */
export function openContainer(text: string): Container {
  const container: Container = {
    isArray: text.startsWith("["),
    head: "",
    items: [],
    byKey: new Map(),
    hasTrailingComma: false,
    orphans: "",
    tail: "",
  };
  const { next } = createTokenReader(text.slice(1, -1));
  let token = next();
  let lead: string;
  [container.head, lead] = cutAtLineEnd(token.gap);
  while (token.text !== "") {
    const item: Item = { orphans: "", lead, keyText: "", colon: "", value: token.text, beforeComma: "", trail: "" };
    if (!container.isArray) {
      const [colon, value] = [next(), next()];
      const key: string = JSON.parse(token.text);
      Object.assign(item, { key, keyText: token.text, colon: `${colon.gap}:${value.gap}`, value: value.text });
      container.byKey.set(key, item);
    }
    token = next();
    container.hasTrailingComma = token.text === ",";
    if (container.hasTrailingComma) {
      item.beforeComma = token.gap;
      token = next();
    }
    [item.trail, lead] = cutAtLineEnd(token.gap);
    container.items.push(item);
  }
  container.tail = lead;
  return container;
}

/** Writes a value back as text. Whatever was not edited comes out as it was read. */
export function render(syntax: JsonSyntax, eol: string): string {
  if (typeof syntax === "string") return syntax;
  const { isArray, items } = syntax;
  // After items have moved, code may follow a line comment on its line, so a line break is added.
  const join = (gap: string, next: string): string =>
    gap.includes("//") && !/^[\r\n]/.test(next) && `${gap}\0`.replace(COMMENT, "").at(-1) !== "\0"
      ? gap + eol + next
      : gap + next;
  let text = isArray ? "[" : "{";
  let gap = syntax.head;
  for (const [i, item] of items.entries()) {
    const comma = i < items.length - 1 || syntax.hasTrailingComma ? "," : "";
    text += join(gap + item.orphans, item.lead + item.keyText + item.colon + render(item.value, eol));
    text += item.beforeComma + comma;
    gap = item.trail;
  }
  return text + join(gap + syntax.orphans, syntax.tail + (isArray ? "]" : "}"));
}
