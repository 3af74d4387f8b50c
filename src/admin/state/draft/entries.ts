import type { Edit } from "../../../config/edits.ts";
import { addTools, findWrittenGroup } from "../../../config/group-edits.ts";
import type { JsonPath } from "../../../config/jsonc.ts";
import type { GroupConfig } from "../../../config/model.ts";
import { isPattern, matchesPattern } from "../../../config/patterns.ts";
import { locateGroupsFile } from "../../../config/sources.ts";
import type { Topic } from "../../../protocol/catalog.ts";
import { asObject, type Json, type JsonObject } from "../../../system/json.ts";
import type { DraftStage, EntryRef } from "./draft.ts";

/** A group as the draft's file has it. */
export interface WrittenGroup {
  name: string;
  path: JsonPath;
  group: JsonObject;
  root: JsonObject;
  text: string;
}

export type GroupPlan = (written: WrittenGroup) => Edit[];

const KEY_FIELDS = { tools: "originalName", resources: "uri", prompts: "name" } as const;

/** The stages that carry out plans on a group, in the file that defines it. The built-in group is written out first. */
export function groupStages(
  { name, dir, builtIn }: Pick<GroupConfig, "name" | "dir" | "builtIn">,
  plans: GroupPlan[],
): DraftStage[] {
  const writeOut: GroupPlan[] = builtIn ? [({ root }) => addTools(root, name, []).edits] : [];
  return [...writeOut, ...plans].map((plan) => ({
    file: locateGroupsFile(dir),
    group: name,
    plan: (root, text) => plan({ name, path: ["groups", name], group: findWrittenGroup(root, name) ?? {}, root, text }),
  }));
}

export function listOf(group: JsonObject, key: string): Json[] {
  return Array.isArray(group[key]) ? group[key] : [];
}

export function idOf({ server, key }: EntryRef): string {
  return `${server}\0${key}`;
}

export function createEntry(topic: Topic, { server, key }: EntryRef): JsonObject {
  return { serverName: server, [KEY_FIELDS[topic]]: key };
}

const knownRefs = new WeakMap<Json[], readonly EntryRef[]>();

/** What each of a group's entries names. Every frame asks, so the answer is kept with the list. */
export function listRefsIn(group: JsonObject, topic: Topic): readonly EntryRef[] {
  const entries = listOf(group, topic);
  const refs =
    knownRefs.get(entries) ??
    entries.map(asObject).map((entry) => ({
      server: String(entry.serverName),
      key: String(entry[KEY_FIELDS[topic]] ?? entry.originalUri),
    }));
  knownRefs.set(entries, refs);
  return refs;
}

export function listPatternsIn(group: JsonObject): EntryRef[] {
  return listRefsIn(group, "tools").filter(({ server, key }) => isPattern(server) || isPattern(key));
}

export function indexIn(group: JsonObject, topic: Topic, ref: EntryRef): number {
  return listRefsIn(group, topic).findIndex(({ server, key }) => server === ref.server && key === ref.key);
}

export function findWrittenEntry(group: JsonObject, topic: Topic, ref: EntryRef): JsonObject | undefined {
  const entry = listOf(group, topic)[indexIn(group, topic, ref)];
  return entry === undefined ? undefined : asObject(entry);
}

export function covers(pattern: EntryRef, ref: EntryRef): boolean {
  return matchesPattern(pattern.server, ref.server) && matchesPattern(pattern.key, ref.key);
}

/** Whether an entry does more than name its backend and its tool, resource or prompt. */
export function hasOverrides(entry: Json | undefined): boolean {
  return Object.keys(asObject(entry)).length > 2;
}

/** The entries that have overrides, by id. */
export function findOverridden(group: JsonObject, topic: Topic): Map<string, Json> {
  const entries = listOf(group, topic);
  return new Map(
    listRefsIn(group, topic).flatMap((ref, i) => (hasOverrides(entries[i]) ? [[idOf(ref), entries[i] as Json]] : [])),
  );
}

/** Sets a value, or with none removes it. */
export function assign(path: JsonPath, value: Json | undefined): Edit {
  return value === undefined ? { op: "remove", path } : { op: "set", path, value };
}

export function setGroupKey(key: string, value: Json | undefined): GroupPlan {
  return ({ path }) => [assign([...path, key], value)];
}

/** Adds entries that the group lacks. `kept` has entries to use in place of bare ones, by id. */
export function addEntries(topic: Topic, refs: EntryRef[], kept?: Map<string, Json>): GroupPlan {
  return ({ group, path }) => {
    const present = new Set(listRefsIn(group, topic).map(idOf));
    return refs
      .filter((ref) => !present.has(idOf(ref)))
      .map((ref) => ({ op: "append", path: [...path, topic], value: kept?.get(idOf(ref)) ?? createEntry(topic, ref) }));
  };
}

export function removeEntry(topic: Topic, ref: EntryRef): GroupPlan {
  return ({ group, path }) => {
    const index = indexIn(group, topic, ref);
    return index < 0 ? [] : [{ op: "remove", path: [...path, topic, index] }];
  };
}

/** Sets one key of an entry. Throws if the entry is gone, as it may be after a prompt has been open. */
export function setEntryKey(topic: Topic, ref: EntryRef, key: string, value: Json | undefined): GroupPlan {
  return ({ name, group, path }) => {
    const index = indexIn(group, topic, ref);
    if (index < 0) throw new Error(`${name} no longer has an entry for ${ref.server}/${ref.key}. Pick it again first.`);
    return [assign([...path, topic, index, key], value)];
  };
}

/** Moves an entry past the nearest one in that direction that `isRival`, or else past its neighbour. */
export function moveEntry(
  topic: Topic,
  ref: EntryRef,
  direction: 1 | -1,
  isRival: (other: EntryRef) => boolean,
): GroupPlan {
  return ({ group, path }) => {
    const refs = listRefsIn(group, topic);
    const from = indexIn(group, topic, ref);
    const isAhead = (other: EntryRef, i: number): boolean => (i - from) * direction > 0 && isRival(other);
    const rival = direction > 0 ? refs.findIndex(isAhead) : refs.findLastIndex(isAhead);
    const to = rival < 0 ? from + direction : rival;
    return from >= 0 && refs[to] ? [{ op: "move", path: [...path, topic, from], to }] : [];
  };
}
