import { stripVTControlCharacters } from "node:util";
import { redact } from "./secrets.ts";

/** Text from a user or a backend, safe for a terminal: no secrets, and no controls but tab and newline. */
export function printable(text: string): string {
  // Direction overrides go too: they make a line read differently from what it holds.
  return redact(stripVTControlCharacters(text).replace(/[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu, ""));
}

export function oneLine(text: string): string {
  return printable(text).replace(/\s+/g, " ").trim();
}

/** 12,345, without the 10 ms that loading `Intl` takes. */
export function withCommas(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function plural(count: number, noun: string): string {
  return `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** JSON text with the same value that is safe for a terminal. */
export function printableJson(json: string): string {
  // JSON leaves these bare, and a terminal obeys them.
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return json.replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escaped);
}
