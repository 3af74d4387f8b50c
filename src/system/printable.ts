import { stripVTControlCharacters } from "node:util";
import { escapeUnicode, redact, redactSettings } from "./secrets.ts";

/** A name or a definition, safe for a terminal: no secrets, and no controls but tab and newline. */
export function toPlainText(text: string): string {
  // Most names are plain ASCII, and compiling the expressions below would slow every start.
  if (!/[^ -~]/.test(text)) return redact(text);
  // Direction overrides go too: they make a line read differently from what it holds.
  return redact(stripVTControlCharacters(text).replace(/[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu, ""));
}

/** `toPlainText` for a log, where configured values that are not credentials are masked too. */
export function printable(text: string): string {
  return redactSettings(toPlainText(text));
}

export function toOneLine(text: string): string {
  return toPlainText(text).replace(/\s+/g, " ").trim();
}

/** 12,345, without the 10 ms that loading `Intl` takes. */
export function withCommas(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function plural(count: number, noun: string): string {
  return `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** The first few names, and a count of the rest. */
export function listSome(names: string[], limit = 5): string {
  const more = names.length - limit;
  return names.slice(0, limit).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

/** JSON text with the same value that is safe for a terminal. */
export function toPrintableJson(json: string): string {
  // `JSON.stringify` does not escape these control characters, and a terminal obeys them.
  return json.replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escapeUnicode);
}
