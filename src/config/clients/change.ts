import { readdir, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { diffLines } from "diff";
import { digest } from "../../system/digest.ts";
import { ProxyError } from "../../system/error.ts";
import { platformFolders } from "../../system/folders.ts";
import { asObject, isObject, type Json } from "../../system/json.ts";
import { MASK } from "../../system/secrets.ts";
import { writeAtomically } from "../../system/write-file.ts";
import { displayOf, isSecretName } from "../credentials.ts";
import type { ClientFile } from "./files.ts";
import { PLAIN_VARIABLES } from "./own-entry.ts";
import { isToml, readText, type ServerFile, spell } from "./server-file.ts";

const BACKUPS_KEPT = 5;
const HOLDS_VALUES = /^(?:env|environment|headers|http_headers)$/;
const ONLY_A_REFERENCE = /^(?:\w+ )?\$?\{[\w:-]+\}$/;

export interface NamedEntry {
  path: string[];
  written: Json | undefined;
}

/** The entries that change, in the file's language and with secrets masked. The rest of the file is not shown. */
export interface Preview {
  before: string;
  after: string;
  /** Each line starts with `+`, `-` or a space. */
  diff: string[];
}

/** A word's secrets depend on the flag before it. */
function maskWord(word: string, previous: Json | undefined): string {
  const flag = typeof previous === "string" && /^-[\w-]+$/.test(previous) ? previous : "_";
  const shown = displayOf([flag, word]).slice(flag.length + 1);
  if (!shown.includes(MASK)) return word;
  return shown.startsWith('"') ? JSON.parse(shown) : shown;
}

function masked(value: Json | undefined, key = "", parent = ""): Json | undefined {
  if (Array.isArray(value))
    return value.map((item, i) => (typeof item === "string" ? maskWord(item, value[i - 1]) : (masked(item) ?? null)));
  if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, masked(v, k, key)]));
  const isPrivate = HOLDS_VALUES.test(parent) ? !PLAIN_VARIABLES.includes(key) : isSecretName(key);
  if (isPrivate && value !== null && !ONLY_A_REFERENCE.test(String(value))) return MASK;
  return typeof value === "string" ? maskWord(value, undefined) : value;
}

/** Each entry's text, by its path. */
function render(file: string, entries: NamedEntry[]): Map<string, string> {
  return new Map(
    entries.map(({ path, written }) => {
      const text = spell(file, { path, value: asObject(masked(written)) });
      return [JSON.stringify(path), isToml(file) ? text : `${JSON.stringify(path.at(-1))}: ${text}\n`];
    }),
  );
}

export function previewOf(file: string, from: NamedEntry[], to: NamedEntry[]): Preview {
  const [before, after] = [render(file, from), render(file, to)];
  // Entry by entry, or the braces of one that goes would be matched with those of one that comes.
  const changes = [...new Set([...before.keys(), ...after.keys()])].flatMap((key) =>
    diffLines(before.get(key) ?? "", after.get(key) ?? ""),
  );
  const diff = changes.flatMap(({ added, removed, value }) => {
    const lines = value.trimEnd().split("\n");
    return lines.map((line) => `${added ? "+" : removed ? "-" : " "} ${line}`);
  });
  return { before: [...before.values()].join(""), after: [...after.values()].join(""), diff };
}

/** Saves a private copy and returns its path: beside a user's file, but never in a project, where it could be committed. */
export async function backUp({ path, scope }: ClientFile, text: string): Promise<string> {
  const folder = scope === "user" ? dirname(path) : join(platformFolders().data, "backups", digest(path, 12));
  const prefix = `${basename(path)}.mcp-proxy-`;
  const backup = join(folder, `${prefix}${new Date().toISOString().replace(/[-:.]/g, "")}.bak`);
  await writeAtomically(backup, text);
  const all = (await readdir(folder)).filter((name) => name.startsWith(prefix) && name.endsWith(".bak")).sort();
  // The first one stays too: it is the file from before any install.
  for (const name of all.slice(1, 1 - BACKUPS_KEPT)) await rm(join(folder, name), { force: true });
  return backup;
}

/** A running client takes no lock of ours, and what it has just saved must not be lost. */
export function overwrite({ path, text: read }: ServerFile, text: string): Promise<void> {
  if (readText(path) === read) return writeAtomically(path, text);
  throw new ProxyError("config", `${path} changed while it was being edited.`, {
    hint: "Nothing was lost. Try again.",
  });
}
