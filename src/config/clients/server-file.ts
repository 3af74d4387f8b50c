import { isDeepStrictEqual } from "node:util";
import { parse as parseToml, TomlError } from "smol-toml";
import { isScalar, parseDocument, visit } from "yaml";
import { ProxyError } from "../../system/error.ts";
import { asObject, isObject, type Json, type JsonObject, valueAt } from "../../system/json.ts";
import { ConfigDocument, describeDiagnostic } from "../document.ts";
import { applyEditsToValid, type Edit, listTextsAt } from "../edits.ts";
import { BOM, withoutBom } from "../jsonc.ts";
import { readSourceFile } from "../source-file.ts";
import { appendTomlTable, formatTomlTable, readTomlTableTexts, removeTomlTables } from "./toml-edit.ts";

/** Claude Code keeps its history beside its servers, so the limit on our own files is too low. */
export const MAX_CLIENT_BYTES = 256 << 20;

/** Another program's file, in JSON with comments, TOML or YAML. A missing one is empty. */
export interface ServerFile {
  path: string;
  text: string | undefined;
  root: JsonObject;
}

/** An entry's source text, comments included. */
export interface EntryText {
  path: string[];
  text: string;
}

/** An entry, and the keys that lead to it. */
export interface EntryValue {
  path: string[];
  written: Json | undefined;
}

export function isToml(path: string): boolean {
  return /\.toml$/i.test(path);
}

export function cannotRead(message: string): ProxyError {
  return new ProxyError("config", message, { hint: "The file was left as it is." });
}

export function readText(path: string): string | undefined {
  const { text, fault } = readSourceFile(path, MAX_CLIENT_BYTES);
  if (fault) throw cannotRead(`${path}: ${fault}`);
  return text;
}

/** What pasting does to a text. The TOML and YAML parsers report only its effects, and often on a later line. */
const PASTE_FAULTS: [RegExp, string][] = [
  [/^```/m, "Remove the ``` lines that were pasted with it."],
  [/[\u00a0\u200b]/, "The file holds a no-break or invisible space; use a plain one."],
  [/\r(?!\n)/, "Its lines end in CR alone; save it with LF or CRLF."],
];

function cannotParse(at: string, message: string, text: string): ProxyError {
  const help = PASTE_FAULTS.flatMap(([sign, sentence]) => (sign.test(text) ? sentence : []));
  return cannotRead([`${at}: ${message}.`, ...help].join(" "));
}

export function parseRoot(path: string, text: string): JsonObject {
  try {
    // Most files are plain JSON, and `JSON.parse` is much faster on a large one than the JSONC parser is.
    const root = isToml(path) ? parseToml(text, { integersAsBigInt: "asNeeded" }) : JSON.parse(text);
    if (isObject(root)) return root;
  } catch (error) {
    // Only the message's first line is kept: the rest quotes the lines around the fault, which may hold a secret.
    if (error instanceof TomlError)
      throw cannotParse(`${path}:${error.line}:${error.column}`, error.message.replace(/\n.*/s, ""), text);
  }
  const { root, fault } = new ConfigDocument({ path, text });
  if (fault) throw cannotRead(describeDiagnostic(fault));
  return root;
}

/** Returns `earlier`, without parsing again, if the text has not changed. */
export function readServerFile(path: string, earlier?: ServerFile): ServerFile {
  const text = readText(path);
  if (earlier && earlier.text === text) return earlier;
  return { path, text, root: parseRoot(path, withoutBom(text ?? "")) };
}

/** Every value stays the text that was typed, so an argument such as 1.10 or 007 is not turned into a number. */
export function readYamlFile(path: string): ServerFile {
  const text = withoutBom(readText(path) ?? "");
  const document = parseDocument(text, { schema: "failsafe", merge: true });
  const isNull = (value: unknown): boolean =>
    isScalar(value) && value.type === "PLAIN" && /^(?:null|~)$/i.test(String(value.value));
  visit(document, { Pair: (_key, { value }) => (isNull(value) ? visit.REMOVE : undefined) });
  const [error] = document.errors;
  if (!error) return { path, text, root: asObject(document.toJS()) };
  const { line, col } = error.linePos?.[0] ?? { line: 1, col: 1 };
  throw cannotParse(`${path}:${line}:${col}`, `Not valid YAML: ${error.message.replace(/ at line \d.*/s, "")}`, text);
}

/**
 * An agent's definition is Markdown, with its settings as YAML between two `---` lines. Clients put up with faults there,
 * such as a colon in a description, so whatever can be read is used.
 */
export function readFrontMatter(path: string): ServerFile {
  const text = withoutBom(readText(path) ?? "").replace(/\r\n?/g, "\n");
  const yaml = /^---[ \t]*\n(.*?)\n---/s.exec(text)?.[1] ?? "";
  return { path, text, root: asObject(parseDocument(yaml).toJS()) };
}

/** Formats an entry as JSON or TOML, to suit the file. */
export function formatEntry(file: string, { path, written }: EntryValue): string {
  return isToml(file) ? formatTomlTable(path, asObject(written)) : JSON.stringify(written, null, 2);
}

export function readEntryTexts(file: ServerFile, entries: EntryValue[]): EntryText[] {
  if (entries.length === 0) return [];
  const paths = entries.map(({ path }) => path);
  const texts = (isToml(file.path) ? readTomlTableTexts : listTextsAt)(withoutBom(file.text ?? ""), paths);
  return entries.map((entry, i) => ({ path: entry.path, text: texts[i] || formatEntry(file.path, entry) }));
}

function editToml(path: string, text: string, removed: string[][], added: (EntryText | EntryValue)[]): string {
  const cleared = removeTomlTables(text, [...removed, ...added.map((entry) => entry.path)]);
  const edited = added
    .map((entry) => ("text" in entry ? entry.text : formatEntry(path, entry)))
    .reduce(appendTomlTable, cleared);
  try {
    const root = parseRoot(path, edited);
    if (removed.every((entry) => valueAt(root, entry) === undefined)) return edited;
  } catch {
    // Adding to an inline table makes the file invalid. The error below reports that.
  }
  throw cannotRead(`${path} has its servers in one inline table. Give each a [mcp_servers.<name>] table of its own.`);
}

/** The file's text with some entries taken out and others written. All the rest stays as it is. */
export function editEntries(
  { path, text = "" }: ServerFile,
  removed: EntryValue[],
  added: (EntryText | EntryValue)[],
): string {
  const gone = removed
    .map((entry) => entry.path)
    .filter((old) => !added.some((entry) => isDeepStrictEqual(entry.path, old)));
  if (isToml(path)) return (text.startsWith(BOM) ? BOM : "") + editToml(path, withoutBom(text), gone, added);
  const sets = added.map(
    (entry): Edit => ({
      op: "set",
      path: entry.path,
      ...("text" in entry ? { json: entry.text } : { value: entry.written ?? null }),
    }),
  );
  return applyEditsToValid(text, [...sets, ...gone.map((entry): Edit => ({ op: "remove", path: entry }))]);
}

export function parseEntry(file: string, { path, text }: EntryText): Json | undefined {
  return isToml(file) ? valueAt(parseRoot(file, text), path) : parseRoot(file, text);
}
