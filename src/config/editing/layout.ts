import { isObject, type Json } from "../../system/json.ts";

export const LINE_WIDTH = 100;

/** How a file is laid out, so that what is added looks like the rest. */
export interface LayoutStyle {
  eol: string;
  /** One level of indentation. */
  unit: string;
}

export function styleOf(text: string): LayoutStyle {
  return { eol: /\r\n|\n|\r/.exec(text)?.[0] ?? "\n", unit: /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  " };
}

/** The indentation of a text's last line, or nothing when it has only one. */
export function findLastIndent(text: string): string | undefined {
  const lineStart = Math.max(text.lastIndexOf("\n"), text.lastIndexOf("\r")) + 1;
  return lineStart > 0 ? /^[ \t]*/.exec(text.slice(lineStart))?.[0] : undefined;
}

/** A value's text for a line that starts with `indent`. With no `indent`, it all goes on one line. */
export function formatValue(value: Json | undefined, style: LayoutStyle, indent: string | undefined): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  const members = Object.entries(value).filter(([, member]) => member !== undefined || !isObject(value));
  const inner = indent === undefined ? undefined : indent + style.unit;
  const parts = members.map(
    ([key, member]) => (isObject(value) ? `${JSON.stringify(key)}: ` : "") + formatValue(member, style, inner),
  );
  const [open, close, pad] = isObject(value) ? "{} " : ["[", "]", ""];
  if (parts.length === 0) return `${open}${close}`;
  const line = `${open}${pad}${parts.join(", ")}${pad}${close}`;
  const isFlat = members.every(([, member]) => typeof member !== "object" || member === null);
  if (indent === undefined || (isFlat && indent.length + line.length <= LINE_WIDTH)) return line;
  return `${open}${parts.map((part) => style.eol + inner + part).join(",")}${style.eol}${indent}${close}`;
}

/** Shifts text that was written elsewhere, so that its last line starts with `indent`. */
export function reindent(text: string, style: LayoutStyle, indent: string): string {
  const old = findLastIndent(text) ?? "";
  const [first, ...rest] = text.split(/\r\n|\n|\r/);
  return [first, ...rest.map((line) => line && indent + line.slice(line.startsWith(old) ? old.length : 0))].join(
    style.eol,
  );
}
