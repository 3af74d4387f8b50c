import { diffLines } from "diff";
import { asObject, isObject, type Json } from "../../system/json.ts";
import { MASK } from "../../system/secrets.ts";
import { holdsCredential, isSecretName, maskWords } from "../credentials.ts";
import type { AddedRules } from "./record.ts";
import { type EntryValue, formatEntry, isToml } from "./server-file.ts";

const HOLDS_VALUES = /^(?:env|environment|headers|http_headers)$/;
const ONLY_A_REFERENCE = /^(?:\w+ )?\$?\{[\w:-]+\}$/;

/** The entries that change, in the file's language and with secrets masked. The rest of the file is not shown. */
export interface ChangePreview {
  /** Each line starts with `+`, `-` or a space, or with `#` if it names another file. */
  diff: string[];
}

function maskEntry(value: Json | undefined, key = "", parent = ""): Json | undefined {
  if (Array.isArray(value)) {
    const words = maskWords(value.map(String));
    return value.map((item, i) => (typeof item === "string" ? words[i] : maskEntry(item)) ?? null);
  }
  if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, maskEntry(v, k, key)]));
  const isSecret = (HOLDS_VALUES.test(parent) || isSecretName(key)) && holdsCredential(key, String(value));
  if (isSecret && value !== null && !ONLY_A_REFERENCE.test(String(value))) return MASK;
  return typeof value === "string" ? maskWords([value])[0] : value;
}

/** Each entry's text, by its path. */
function formatEntries(file: string, entries: EntryValue[]): Map<string, string> {
  return new Map(
    entries.map(({ path, written }) => {
      const text = formatEntry(file, { path, written: asObject(maskEntry(written)) });
      return [JSON.stringify(path), isToml(file) ? text : `${JSON.stringify(path.at(-1))}: ${text}\n`];
    }),
  );
}

function diffEntries(before: Map<string, string>, after: Map<string, string>): string[] {
  // Entry by entry, or the braces of a removed entry would be matched with those of an added one.
  const changes = [...new Set([...before.keys(), ...after.keys()])].flatMap((key) =>
    diffLines(before.get(key) ?? "", after.get(key) ?? ""),
  );
  return changes.flatMap(({ added, removed, value }) => {
    const lines = value.trimEnd().split("\n");
    return lines.map((line) => `${added ? "+" : removed ? "-" : " "} ${line}`);
  });
}

/** The changes to the file `first` come first. Any other file's follow under a line with its path. */
export function previewEntries(
  first: string,
  changes: { file: string; from: EntryValue[]; to: EntryValue[] }[],
): string[] {
  return changes
    .toSorted((a, b) => Number(b.file === first) - Number(a.file === first))
    .flatMap(({ file, from, to }) => [
      ...(file === first ? [] : [`# ${file}`]),
      ...diffEntries(formatEntries(file, from), formatEntries(file, to)),
    ]);
}

export function previewRules(rules: AddedRules[], sign: "+" | "-"): string[] {
  return rules.flatMap(({ file, path, added }) => [
    `# "${path.join(".")}" in ${file}`,
    ...Object.entries(added).map(
      ([key, value]) => `${sign}   ${Array.isArray(added) ? "" : `${JSON.stringify(key)}: `}${JSON.stringify(value)}`,
    ),
  ]);
}
