import { diffWordsWithSpace } from "diff";
import type { GroupConfig } from "../config/model.ts";
import { compileGroup } from "../groups/compile/compile.ts";
import type { CompileInput, LockPolicy } from "../groups/compile/context.ts";
import { showInvisible } from "../groups/lock/invisible.ts";
import {
  findLockedName,
  type LockedBackend,
  type LockedGroup,
  matchesLock,
  readLock,
  toLockedText,
  updateLock,
} from "../groups/lock/lock-file.ts";
import { isObject, type Json, valueAt } from "../system/json.ts";
import { redact } from "../system/secrets.ts";

/** A word diff takes time in the square of its edits, so a text with more than this is shown as replaced whole. */
const MAX_WORD_EDITS = 2000;

/** A piece of a word diff, with invisible characters made visible and secrets masked. */
export interface WordSpan {
  kind: "same" | "removed" | "added";
  text: string;
}

export interface FieldChange {
  /** Such as `inputSchema.properties.path.description`. */
  path: string;
  words: WordSpan[];
}

export interface LockChange {
  server: string;
  /** Absent when it is the backend's instructions that changed. */
  tool?: string;
  kind: "changed" | "added" | "removed";
  fields: FieldChange[];
}

/** The config, and what its backends list now. A runtime is one. */
export type ListedConfig = Pick<CompileInput, "config" | "catalogOf">;

function ensureBackend(group: LockedGroup, server: string): LockedBackend {
  const backend = group.get(server) ?? { tools: new Map() };
  group.set(server, backend);
  return backend;
}

/** What a lock taken now would hold: exactly the definitions that the compiler checks against a lock. */
function captureLock(listings: ListedConfig, group: GroupConfig, locked?: LockedGroup): LockedGroup {
  const current: LockedGroup = new Map();
  const keyOf = (server: string, name: string): string => findLockedName(locked?.get(server), name) ?? redact(name);
  const lockPolicy: LockPolicy = {
    withholds: (_group, server, tool) => void ensureBackend(current, server).tools.set(keyOf(server, tool.name), tool),
    instructions: (_group, server, text) => {
      if (text !== undefined) ensureBackend(current, server).instructions = text;
      return text;
    },
  };
  compileGroup({ config: listings.config, catalogOf: listings.catalogOf, groups: [group], lockPolicy });
  return current;
}

function diffWords(before: Json | undefined, after: Json | undefined): WordSpan[] {
  const [old = "", now = ""] = [before, after].map((value) =>
    typeof value === "string" && typeof (before ?? value) === typeof (after ?? value) ? value : JSON.stringify(value),
  );
  const parts = diffWordsWithSpace(old, now, { maxEditLength: MAX_WORD_EDITS });
  const words: WordSpan[] = parts?.map(({ added, removed, value }) => ({
    kind: added ? "added" : removed ? "removed" : "same",
    text: value,
  })) ?? [
    { kind: "removed", text: old },
    { kind: "added", text: now },
  ];
  return words.map(({ kind, text }) => ({ kind, text: showInvisible(text) }));
}

function diffFields(before: Json | undefined, after: Json | undefined, path: string[]): FieldChange[] {
  if (JSON.stringify(before) === JSON.stringify(after)) return [];
  const [old, now] = [before ?? {}, after ?? {}];
  const keys = isObject(old) && isObject(now) ? [...new Set([...Object.keys(old), ...Object.keys(now)])] : [];
  if (keys.length === 0) return [{ path: showInvisible(path.join(".")), words: diffWords(before, after) }];
  return keys.flatMap((key) => diffFields(valueAt(old, [key]), valueAt(now, [key]), [...path, key]));
}

function diffDefinition(
  server: string,
  tool: string | undefined,
  before: Json | undefined,
  after: Json | undefined,
): LockChange[] {
  if (matchesLock(before, after)) return [];
  const [old, now] = [before, after].map((value) =>
    value === undefined ? undefined : JSON.parse(toLockedText(value)),
  );
  const fields = diffFields(old, now, tool === undefined ? ["instructions"] : []);
  if (fields.length === 0) return [];
  if (after === undefined) return [{ server, tool, kind: "removed", fields: [] }];
  return [
    {
      server,
      tool,
      kind: before === undefined ? "added" : "changed",
      fields: fields.filter(({ path }) => path !== "name"),
    },
  ];
}

function isComparable({ config, catalogOf }: ListedConfig, server: string): boolean {
  const backend = config.backends.get(server);
  return !backend || (backend.enabled && catalogOf(server) !== undefined);
}

/** How a group's backends differ from its lock, or undefined when it has none. Unlisted backends are passed over. */
export function reviewLock(listings: ListedConfig, group: GroupConfig): LockChange[] | undefined {
  const locked = readLock(group.dir).get(group.name);
  if (!locked) return undefined;
  const current = captureLock(listings, group, locked);
  const servers = [...new Set([...locked.keys(), ...current.keys()])].filter((server) =>
    isComparable(listings, server),
  );
  return servers.flatMap((server) => {
    const [before, after] = [ensureBackend(locked, server), ensureBackend(current, server)];
    const tools = [...new Set([...before.tools.keys(), ...after.tools.keys()])];
    return [
      ...diffDefinition(server, undefined, before.instructions, after.instructions),
      ...tools.flatMap((tool) => diffDefinition(server, tool, before.tools.get(tool), after.tools.get(tool))),
    ];
  });
}

/**
 * Locks a group to what its backends list now: all of it, or `only` these changes. What was locked of a backend that is
 * disabled or unlisted stays. Resolves with the number of tools locked.
 */
export async function acceptLock(listings: ListedConfig, group: GroupConfig, only?: LockChange[]): Promise<number> {
  let count = 0;
  await updateLock(group.dir, (lock) => {
    const before: LockedGroup = lock.get(group.name) ?? new Map();
    // A full lock ignores the old one's tool names, so that names stored with a masked secret are replaced too.
    const current = captureLock(listings, group, only && before);
    const after = only
      ? before
      : new Map([...current, ...[...before].filter(([server]) => !isComparable(listings, server))]);
    for (const { server, tool } of only ?? []) {
      const [accepted, now] = [ensureBackend(after, server), ensureBackend(current, server)];
      const definition = tool === undefined ? undefined : now.tools.get(tool);
      if (tool === undefined) accepted.instructions = now.instructions;
      else if (definition === undefined) accepted.tools.delete(tool);
      else accepted.tools.set(tool, definition);
    }
    lock.set(group.name, after);
    count = [...after.values()].reduce((sum, backend) => sum + backend.tools.size, 0);
  });
  return count;
}

/** Gives a new group the part of another's lock that it uses, if there is one. It accepts no change of a backend. */
export async function copyLock(listings: ListedConfig, from: GroupConfig, to: GroupConfig): Promise<void> {
  const locked = readLock(from.dir).get(from.name);
  if (!locked) return;
  const used = captureLock(listings, to, locked);
  for (const [server, { tools }] of [...locked].filter(([server]) => isComparable(listings, server))) {
    for (const name of tools.keys()) if (!used.get(server)?.tools.has(name)) tools.delete(name);
    if (!used.has(server)) locked.delete(server);
  }
  await updateLock(to.dir, (lock) => lock.set(to.name, locked));
}
