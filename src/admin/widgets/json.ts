import { stringifyExact } from "../../protocol/exact.ts";
import type { Json } from "../../system/json.ts";
import { type Line, span, wrap } from "./text.ts";

/** Indented JSON in which whatever fits on one line stays on one. */
function layOut(value: Json, width: number, indent: string, lead: string): string[] {
  const flat = stringifyExact(value, 1).replace(/\n */g, " ");
  if (typeof value !== "object" || value === null || indent.length + lead.length + flat.length < width)
    return [indent + lead + flat];
  const isList = Array.isArray(value);
  const members = Object.entries(value).filter((member): member is [string, Json] => member[1] !== undefined);
  const inner = members.flatMap(([key, member], i) => {
    const lines = layOut(member, width, `${indent}  `, isList ? "" : `${JSON.stringify(key)}: `);
    return i < members.length - 1 ? lines.with(-1, `${lines.at(-1)},`) : lines;
  });
  return [indent + lead + (isList ? "[" : "{"), ...inner, indent + (isList ? "]" : "}")];
}

export function jsonLines(value: Json, width: number): Line[] {
  return wrap(layOut(value, width, "", "").join("\n"), width).map((line) => {
    const text = typeof line[0] === "object" ? line[0].text : "";
    const key = /^\s*"[^"]*"(?=:)/.exec(text)?.[0];
    return key ? [span(key, "accent"), text.slice(key.length)] : line;
  });
}
