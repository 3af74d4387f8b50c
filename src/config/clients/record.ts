import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ProxyError } from "../../system/error.ts";
import { listPlatformFolders } from "../../system/folders.ts";
import { asObject, type Json, type JsonObject, toCanonicalJson } from "../../system/json.ts";
import { formatVersioned, parseVersioned } from "../../system/versioned-file.ts";
import { withLock, writeAtomically } from "../../system/write-file.ts";
import { readSourceFile } from "../source-file.ts";
import type { ServerSection } from "./listing.ts";
import { type EntryText, MAX_CLIENT_BYTES } from "./server-file.ts";

/** Version 1 lacks `project`, `client`, `rules` and an entry's `backend`, and is otherwise the same. */
const FORMAT_VERSION = 2;

/** The items that were added to a list of rules in a client's settings, or the members added to an object of them. */
export interface AddedRules {
  file: string;
  path: string[];
  added: Json[] | JsonObject;
}

/** A backend's tool, and its name in one of our entries. */
export interface NamedTool {
  backend: string;
  tool: string;
  name: string;
}

/** What one `install` did to one section of a file. */
export interface Installation {
  file: string;
  /** For the local scope, the project's key in that file. */
  project?: string;
  client?: string;
  groups: string[];
  /** The entries that it wrote, each with a digest of its URL if it has one, and the tools whose rules were checked. */
  entries: { name: string; url?: string; backend?: string; tools?: NamedTool[] }[];
  /** The entries that it took out, which may hold secrets. */
  replaced: (EntryText & { backend?: string })[];
  rules?: AddedRules[];
  /** While the file's digest is `after`, an uninstall restores the backup, whose digest is `before`. */
  undo?: { backup: string; before: string; after: string };
}

/** All config folders share one record, since they all write to the same clients. */
function locateInstallRecord(): string {
  return join(listPlatformFolders().data, "installs.json");
}

function isInstallation(value: Json): boolean {
  const { groups, entries, replaced, rules = [] } = asObject(value);
  return [groups, entries, replaced, rules].every(Array.isArray);
}

export function readInstallations(): Installation[] {
  const source = readSourceFile(locateInstallRecord(), MAX_CLIENT_BYTES);
  if (!source.text?.trim() && !source.fault) return [];
  const installs = parseVersioned(source.path, source.text ?? "", FORMAT_VERSION)?.installs;
  if (Array.isArray(installs) && installs.every(isInstallation)) return installs as unknown as Installation[];
  throw new ProxyError("config", `${source.path} is damaged. ${source.fault ?? ""}`.trim(), {
    hint: "It holds the entries that install took out, as do the backups of the clients' files. Move it away to go on.",
  });
}

function isSame(a: Installation, b: Pick<Installation, "file" | "project" | "groups">): boolean {
  return a.file === b.file && a.project === b.project && isDeepStrictEqual(a.groups, b.groups);
}

export function findInstallation(
  installations: Installation[],
  { file, project }: ServerSection,
  groups: string[],
): Installation | undefined {
  return installations.find((installation) => isSame(installation, { file: file.path, project, groups }));
}

/** An entry's tools as of its install. A record of version 1 has none. */
export function findRecordedTools(installation: Installation | undefined, name: string): NamedTool[] | undefined {
  return installation?.entries.find((entry) => entry.name === name)?.tools;
}

/** The items or members of `after` that `before` does not have. */
export function findAdded(before: Json | undefined, after: Json): AddedRules["added"] {
  if (Array.isArray(after)) {
    const known = new Set([before].flat().map((item) => toCanonicalJson(item)));
    return after.filter((item) => !known.has(toCanonicalJson(item)));
  }
  const isNew = ([key, value]: [string, unknown]): boolean =>
    toCanonicalJson(asObject(before)[key]) !== toCanonicalJson(value);
  return Object.fromEntries(Object.entries(asObject(after)).filter(isNew));
}

/** Stores an installation in place of the earlier one. One with nothing left to undo is dropped. */
export function saveInstallation(installation: Installation): Promise<void> {
  return withLock(locateInstallRecord(), () => {
    const installs = readInstallations().filter((other) => !isSame(other, installation));
    if (installation.entries.length + installation.replaced.length > 0) installs.push(installation);
    return writeAtomically(locateInstallRecord(), formatVersioned(FORMAT_VERSION, { installs }));
  });
}
