import { type Json, type JsonObject, MAX_DEPTH } from "../system/json.ts";

type Library = typeof import("jsonc-parser/lib/esm/main.js");

/** A parsed value takes up to 30 times the room of its text, so size alone does not bound the memory. */
const MAX_VALUES = 2_000_000;
const MAX_DUPLICATES = 10_000;
const STRINGS = /"[^"\\]*(?:\\.[^"\\]*)*"/g;

export const BOM = "\uFEFF";

export type JsonPath = (string | number)[];

export interface ParsedJsonc {
  /** Absent when the text holds only blanks and comments. */
  value?: Json;
  /** Keys that their object already had. The last value wins. */
  duplicates: JsonPath[];
}

export class JsoncError extends Error {
  readonly offset: number;

  constructor(message: string, offset: number) {
    super(message);
    this.offset = offset;
  }
}

const SYNTAX_FAULTS: Partial<Record<ReturnType<Library["printParseErrorCode"]>, string>> = {
  InvalidNumberFormat: "this is not a JSON number",
  UnexpectedEndOfNumber: "this is not a JSON number",
  PropertyNameExpected: "a key in double quotes was expected",
  ValueExpected: "a value was expected",
  ColonExpected: "a colon was expected",
  CommaExpected: "a comma is missing before this",
  CloseBraceExpected: "a closing } was expected",
  CloseBracketExpected: "a closing ] was expected",
  EndOfFileExpected: "there is more after the last closing bracket",
  UnexpectedEndOfComment: "this comment is never closed",
  UnexpectedEndOfString: "this string has no closing quote on its line",
  InvalidUnicode: "this string has a \\u without four hex digits; write a backslash as \\\\",
  InvalidEscapeCharacter: "this string has a bad escape; write a backslash as \\\\",
  InvalidCharacter: "this string holds a tab or another control character; write a tab as \\t",
};

/** Loads jsonc-parser on first use. Plain JSON does not need it, and it is slow to load on a cold start. */
export function loadJsoncParser(): Library {
  return require("jsonc-parser/lib/esm/main.js");
}

/** The token is described, never quoted: it may be a secret that lost its quotes. */
function describeSyntaxFault(code: number, token: string): string {
  const known = SYNTAX_FAULTS[loadJsoncParser().printParseErrorCode(code)];
  if (known) return known;
  if (/^[“”„‘’']/.test(token)) return 'strings need straight double quotes ("), not curly or single ones';
  if (/^[\s\u200b]/.test(token)) return "there is a no-break or invisible space here; use a plain one";
  if (token.startsWith("```")) return "remove the ``` lines that were pasted with it";
  if (token.startsWith("#")) return "comments start with //, not #";
  return "text must be in double quotes, and true, false and null in lower case";
}

export function withoutBom(text: string): string {
  return text.startsWith(BOM) ? text.slice(1) : text;
}

function countKeys(value: Json | undefined, levels: number): number {
  if (typeof value !== "object" || value === null) return 0;
  if (levels === 0) return Number.NaN;
  const members = Object.values(value);
  let count = Array.isArray(value) ? 0 : members.length;
  for (const member of members) count += countKeys(member, levels - 1);
  return count;
}

/** Large files, such as locks, may hold more values in proportion to their length. */
function findValueLimit(text: string): number {
  return Math.max(MAX_VALUES, Math.floor(text.length / 10));
}

/** Whether a text without its strings is within the limits. `JSON.parse` has none of its own. */
function isWithinLimits(skeleton: string, maxDepth: number, maxValues: number): boolean {
  let depth = 0;
  let values = 0;
  for (let at = 0; at < skeleton.length && depth <= maxDepth; at++) {
    const character = skeleton[at];
    if (character === "]" || character === "}") depth -= 1;
    else if (character === "[" || character === "{") depth += 1;
    if (character === "," || character === "[" || character === "{") values += 1;
  }
  return depth <= maxDepth && values < maxValues;
}

/** The fast path. Undefined unless the text is plain JSON, is within the limits and repeats no key. */
function parsePlain(text: string, maxDepth: number): ParsedJsonc | undefined {
  try {
    const skeleton = text.replace(STRINGS, "");
    if (skeleton.length > MAX_VALUES && !isWithinLimits(skeleton, maxDepth, findValueLimit(text))) return undefined;
    const value: Json = JSON.parse(text);
    const keysWritten = skeleton.split(":").length - 1;
    return countKeys(value, maxDepth) === keysWritten ? { value, duplicates: [] } : undefined;
  } catch {
    return undefined;
  }
}

/** Parses JSON with comments and trailing commas. Throws a `JsoncError` at the first fault. */
export function parseJsonc(text: string, maxDepth = MAX_DEPTH): ParsedJsonc {
  return text === "" ? { duplicates: [] } : (parsePlain(text, maxDepth) ?? parseInFull(text, maxDepth));
}

function parseInFull(text: string, maxDepth: number): ParsedJsonc {
  const parsed: ParsedJsonc = { duplicates: [] };
  const open: (JsonObject | Json[])[] = [];
  const maxValues = findValueLimit(text);
  let values = 0;
  let key = "";

  const add = (value: Json, offset: number): void => {
    if (++values > maxValues)
      throw new JsoncError(`The file holds more than the limit of ${maxValues.toLocaleString("en")} values.`, offset);
    const parent = open.at(-1);
    if (!parent) parsed.value = value;
    else if (Array.isArray(parent)) parent.push(value);
    else if (key !== "__proto__") parent[key] = value;
    else Object.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true });
  };
  const begin = (container: JsonObject | Json[], offset: number): void => {
    if (open.length === maxDepth) throw new JsoncError(`The file is nested more than ${maxDepth} levels deep.`, offset);
    add(container, offset);
    open.push(container);
  };

  loadJsoncParser().visit(
    text,
    {
      onObjectBegin: (offset) => begin({}, offset),
      onArrayBegin: (offset) => begin([], offset),
      onObjectEnd: () => open.pop(),
      onArrayEnd: () => open.pop(),
      onObjectProperty(name, offset, _length, _line, _column, path) {
        key = name;
        if (Object.hasOwn(open.at(-1) ?? {}, name)) parsed.duplicates.push([...path(), name]);
        if (parsed.duplicates.length > MAX_DUPLICATES)
          throw new JsoncError("The file repeats more than 10,000 keys.", offset);
      },
      onLiteralValue: add,
      onError(code, offset, length) {
        throw new JsoncError(
          `Not valid JSON: ${describeSyntaxFault(code, text.slice(offset, offset + length))}.`,
          offset,
        );
      },
    },
    { allowTrailingComma: true, allowEmptyContent: true },
  );
  return parsed;
}
