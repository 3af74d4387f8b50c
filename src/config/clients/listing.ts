import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { asObject, isObject, type Json, type JsonObject, valueAt } from "../../system/json.ts";
import { withoutBom } from "../jsonc.ts";
import { Positions } from "../positions.ts";
import { type ClientFile, findExistingFiles, type Machine } from "./files.ts";
import { cannotRead, type EntryValue, isToml, readServerFile, type ServerFile } from "./server-file.ts";
import type { ClientApp } from "./table.ts";

/** A server entry in another program's file. */
export interface ListedServer extends EntryValue {
  name: string;
  /** The project's folder, when it belongs to one. */
  root?: string;
}

/** The object in a client's file that holds the servers of one scope. */
export interface ServerSection {
  target: ClientFile;
  file: ServerFile;
  path: string[];
  /** For the local scope, the project's key in the user's file. */
  project?: string;
  /** The project's folder, unless the scope is the user's. */
  root?: string;
  servers: ListedServer[];
}

/** The members of an entry whose values reach the server as text. */
const TEXT_MEMBERS = ["command", "args", "env", "environment", "headers", "transport"];

const positionsByFile = new WeakMap<ServerFile, Positions>();

export function looksLikeServer(value: Json | undefined): boolean {
  return ["transport", "command", "url"].some((key) => typeof asObject(value)[key] === "string");
}

/** Turns numbers in arguments and variables into their source text, since parsing rounds `1.10` and long ids. */
export function keepDigits(file: ServerFile, path: (string | number)[], written: Json | undefined): Json | undefined {
  if (!isObject(written) || isToml(file.path)) return written;
  const positions = positionsByFile.get(file) ?? new Positions(withoutBom(file.text ?? ""));
  positionsByFile.set(file, positions);
  const toText = (value: Json | undefined, at: (string | number)[]): Json | undefined => {
    if (typeof value === "number") return positions.numberText(at, value);
    if (at.length > path.length + 3) return value;
    if (Array.isArray(value)) return value.map((item, i) => toText(item, [...at, i]) ?? null);
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, toText(member, [...at, key])]));
  };
  const keys = TEXT_MEMBERS.filter((key) => Object.hasOwn(written, key));
  return { ...written, ...Object.fromEntries(keys.map((key) => [key, toText(written[key], [...path, key])])) };
}

export function listSection(file: ServerFile, section: string[], root?: string): ListedServer[] {
  const servers = valueAt(file.root, section) ?? {};
  if (!isObject(servers)) throw cannotRead(`${file.path}: "${section.join(".")}" must hold servers by name.`);
  return Object.entries(servers).map(([name, written]) => {
    const path = [...section, name];
    return { name, path, written: keepDigits(file, path, written), root };
  });
}

function findServersPath({ client: { key }, path }: ClientFile, root: JsonObject): string[] {
  // A plugin's .mcp.json has its servers at the top.
  if (path.endsWith(".mcp.json") && !root[key] && Object.values(root).some(looksLikeServer)) return [];
  // opencode 2 and VS Code's settings.json have them a level further down.
  const nested = valueAt(root, ["mcp", "servers"]);
  const isNested = isObject(nested) && Object.values(nested).every(isObject);
  return isNested && (key === "mcp" || (key === "servers" && !root.servers)) ? ["mcp", "servers"] : [key];
}

/** The folders above `cwd` as far as the root of its Git repository, or none if it is in no repository. */
export function listEnclosingFolders(cwd: string): string[] {
  const folders: string[] = [];
  for (let folder = cwd; !existsSync(join(folder, ".git")); folder = dirname(folder)) {
    if (dirname(folder) === folder) return [];
    folders.push(dirname(folder));
  }
  return folders;
}

/** Claude Code writes a Windows folder with either slash, and its drive in either case. */
function normalizeFolder(path: string): string {
  return path.replaceAll("\\", "/").replace(/^[a-z]:/, (drive) => drive.toUpperCase());
}

/** The keys of `projects` that apply in `cwd`. Claude Code files a folder under its Git repository, if it is in one. */
export function findProjectKeys(file: ServerFile, cwd: string): string[] {
  const folders = [cwd, listEnclosingFolders(cwd).at(-1) ?? cwd].map(normalizeFolder);
  const keys = Object.keys(asObject(file.root.projects)).filter((key) => folders.includes(normalizeFolder(key)));
  return keys.length > 0 ? keys : folders.slice(1);
}

export function readLocalSection(target: ClientFile, file: ServerFile, project: string): ServerSection {
  const path = ["projects", project, target.client.key];
  const servers = listSection(file, path, project);
  return { target: { ...target, scope: "local" }, file, path, project, root: project, servers };
}

/** The sections of a file that apply when the client runs in `cwd`, whether or not they exist yet. */
export function listSections(target: ClientFile, file: ServerFile, cwd: string): ServerSection[] {
  const path = findServersPath(target, file.root);
  if (target.scope === "project") return [{ target, file, path, root: cwd, servers: listSection(file, path, cwd) }];
  const projects = target.client.hasLocalScope ? findProjectKeys(file, cwd) : [];
  return [
    { target: { ...target, scope: "user" }, file, path, servers: listSection(file, path) },
    ...projects.map((project) => readLocalSection(target, file, project)),
  ];
}

/** The sections of all of a client's files. One that does not parse is skipped, as the client gets nothing from it. */
export function readSections(client: ClientApp, machine: Machine, read = readServerFile): ServerSection[] {
  return findExistingFiles(client, machine).flatMap((target) => {
    try {
      return listSections(target, read(target.path), machine.cwd);
    } catch {
      return [];
    }
  });
}
