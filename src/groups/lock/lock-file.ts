import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { ConfigDocument, describeDiagnostic } from "../../config/document.ts";
import type { ConfigLocation } from "../../config/model.ts";
import { findSizeFault, readSourceFile } from "../../config/source-file.ts";
import { ProxyError } from "../../system/error.ts";
import { isObject, type Json, type JsonObject, MAX_DEPTH, toCanonicalJson } from "../../system/json.ts";
import { isMaskedFormOf, redactMember } from "../../system/secrets.ts";
import { checkVersion } from "../../system/versioned-file.ts";
import { escapeInvisible } from "./invisible.ts";

const FORMAT_VERSION = 1;
const MAX_LOCK_BYTES = 128 << 20;
/** How deep a definition's fields lie in the file. Each field may then be as deep as any schema. */
const OWN_LEVELS = 6;

/** One backend's instructions and tools, as the user accepted them. */
export interface LockedBackend {
  instructions?: string;
  tools: Map<string, Json>;
}

/** By backend. */
export type LockedGroup = Map<string, LockedBackend>;
/** By group. */
export type Lock = Map<string, LockedGroup>;

/** A group's lock lies beside the groups.json that defines it, so a team's travels with the team's folder. */
export function lockFile(dir: string): string {
  return join(dir, "groups.lock.json");
}

export function lockFolders({ dir, projectDir }: ConfigLocation): string[] {
  return projectDir === undefined ? [dir] : [dir, projectDir];
}

/** A definition as it is stored and compared: with credentials masked and keys sorted. */
export function toLockedText(value: Json | undefined): string {
  return toCanonicalJson(JSON.parse(JSON.stringify(value ?? null, redactMember)));
}

/** Compares member by member, where a mask in a locked string or key may stand for a configured value. */
function fitsLocked(locked: Json | undefined, current: Json | undefined): boolean {
  if (typeof locked === "string" && typeof current === "string") return isMaskedFormOf(locked, current);
  if (Array.isArray(locked) && Array.isArray(current))
    return locked.length === current.length && locked.every((item, i) => fitsLocked(item, current[i]));
  if (!isObject(locked) || !isObject(current)) return locked === current;
  const lockedKeys = Object.keys(locked);
  const matches = Object.keys(current).map((key) =>
    (Object.hasOwn(locked, key) ? [key] : lockedKeys).find(
      (lockedKey) => isMaskedFormOf(lockedKey, key) && fitsLocked(locked[lockedKey], current[key]),
    ),
  );
  return !matches.includes(undefined) && new Set(matches).size === lockedKeys.length;
}

/** Most definitions hold no secret, so the quick comparison comes first. */
export function matchesLock(locked: Json | undefined, current: Json | undefined): boolean {
  return (
    isDeepStrictEqual(locked, current) || fitsLocked(locked, current) || toLockedText(locked) === toLockedText(current)
  );
}

/** The name under which a tool is locked, which is masked if the tool's own holds a configured value. */
export function findLockedName(backend: LockedBackend | undefined, name: string): string | undefined {
  if (!backend || backend.tools.has(name)) return backend && name;
  return [...backend.tools.keys()].find((lockedName) => isMaskedFormOf(lockedName, name));
}

/** Throws when the file is there but cannot be used: taking it for empty would unlock every group. */
export function readLock(dir: string): Lock {
  const source = readSourceFile(lockFile(dir), MAX_LOCK_BYTES);
  if (source.text === undefined && !source.fault) return new Map();
  const hint = 'Restore it from version control, or delete it and run "mcp-proxy lock".';
  const { root, fault } = new ConfigDocument(source, MAX_DEPTH + OWN_LEVELS);
  if (fault) throw new ProxyError("config", describeDiagnostic(fault), { hint });
  const isOurs = checkVersion(source.path, root, FORMAT_VERSION);
  const object = (value: Json | undefined): JsonObject => {
    if (isObject(value) && isOurs) return value;
    throw new ProxyError("config", `${source.path} is not a lock file.`, { hint });
  };
  const mapOf = <Value>(value: Json | undefined, read: (member: JsonObject) => Value): Map<string, Value> =>
    new Map(Object.entries(object(value)).map(([key, member]) => [key, read(object(member))]));
  const readBackend = ({ instructions, tools }: JsonObject): LockedBackend => ({
    instructions: typeof instructions === "string" ? instructions : undefined,
    tools: mapOf<Json>(tools, (tool) => tool),
  });
  return mapOf(root.groups, (group) => mapOf(group, readBackend));
}

/** Sorted and free of times, so that the same definitions give the same bytes on any machine. */
function formatLock(lock: Lock): string {
  const objectOf = <Value>(map: Map<string, Value>, write: (value: Value) => Json): JsonObject =>
    Object.fromEntries([...map].map(([key, value]) => [key, write(value)]));
  const writeBackend = ({ instructions, tools }: LockedBackend): Json =>
    JSON.parse(toLockedText({ instructions, tools: Object.fromEntries(tools) }));
  const groups = objectOf(lock, (group) => objectOf(group, writeBackend));
  return `${escapeInvisible(toCanonicalJson({ version: FORMAT_VERSION, groups }, 2))}\n`;
}

/** Changes the lock in `dir` while no other process of ours can. */
export async function updateLock(dir: string, change: (lock: Lock) => void): Promise<void> {
  const { withLock, writeAtomically } = await import("../../system/write-file.ts");
  await withLock(lockFile(dir), async () => {
    const lock = readLock(dir);
    change(lock);
    const text = formatLock(lock);
    const fault = findSizeFault(Buffer.byteLength(text), MAX_LOCK_BYTES);
    if (fault) throw new ProxyError("limit", `${lockFile(dir)}: ${fault}`, { hint: "Nothing was locked." });
    await writeAtomically(lockFile(dir), text);
  });
}
