import type { Json } from "../system/json.ts";
import { type Raw, toText } from "./raw.ts";

/** A string that starts with these private-use characters holds the digits of a number. */
const MARK = "\uf8f0\uf8f1";
const MAY_BE_INEXACT = /\d[\d.]{15}|\d[eE][+-]?\d{3}/;
const TOKENS = /\\.|"|-?\d[\d.eE+-]*/g;
const MARKED = new RegExp(`\\\\.|"${MARK}(-?\\d+(?:\\.\\d+)?(?:[eE][+-]?\\d+)?)"|${MARK}`, "g");

function isInexact(number: string): boolean {
  if (!MAY_BE_INEXACT.test(number)) return false;
  const value = Number(number);
  if (/^-?\d+$/.test(number)) return !Number.isSafeInteger(value);
  // A printed double has up to 17 digits. Those stay numbers, so that rules can compute with them.
  const digits = number.replace(/[eE].*|\D/g, "").replace(/^0+|0+$/g, "");
  return digits.length > 17 || !Number.isFinite(value) || (value === 0 && digits !== "");
}

/** Replaces each number in a JSON text, unless `replace` returns undefined for it. */
export function replaceNumbers(json: string, replace: (number: string) => string | undefined): string {
  if (!MAY_BE_INEXACT.test(json)) return json;
  let inString = false;
  return json.replace(TOKENS, (token) => {
    if (token === '"') inString = !inString;
    else if (!inString) return replace(token) ?? token;
    return token;
  });
}

/** The numbers of a JSON text that parsing would round, by what they are rounded to. */
export function findInexactNumbers(json: string): Record<string, string> {
  const found: Record<string, string> = {};
  replaceNumbers(json, (number) => {
    if (isInexact(number)) found[String(Number(number))] = number;
    return undefined;
  });
  return found;
}

/** Gives the numbers of a JSON text back the digits that `findInexactNumbers` found. */
export function restoreNumbers(json: string, exactNumbers: Record<string, string> = {}): string {
  return Object.keys(exactNumbers).length > 0 ? replaceNumbers(json, (number) => exactNumbers[number]) : json;
}

/** Parses JSON text, keeping each number that a double cannot hold as a marked string of its digits. */
export function parseExact(json: string): Json {
  return JSON.parse(replaceNumbers(json, (number) => (isInexact(number) ? `"${MARK}${number}"` : undefined)));
}

/** Turns marked strings back into numbers. One that was joined into a longer string leaves its digits there. */
export function unmarkNumbers(json: string): string {
  if (!json.includes(MARK)) return json;
  return json.replace(MARKED, (token, number?: string) => number ?? (token === MARK ? "" : token));
}

/** Undoes `parseExact`. */
export function stringifyExact(value: Json, indent?: number): string {
  return unmarkNumbers(JSON.stringify(value, undefined, indent));
}

export function decodeExact(raw: Raw): Json {
  return parseExact(toText(raw));
}
