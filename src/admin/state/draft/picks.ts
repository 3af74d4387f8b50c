import type { Edit } from "../../../config/edits.ts";
import { addTools, prefixName, removeTools, type ToolRef } from "../../../config/group-edits.ts";
import type { JsonPath } from "../../../config/jsonc.ts";
import { matchesPattern } from "../../../config/patterns.ts";
import type { Topic } from "../../../protocol/catalog.ts";
import { asObject, type JsonObject } from "../../../system/json.ts";
import type { EntryRef } from "./draft.ts";
import {
  covers,
  createEntry,
  findOverridden,
  findWrittenEntry,
  type GroupPlan,
  hasOverrides,
  idOf,
  listOf,
  listPatternsIn,
  listRefsIn,
  removeEntry,
} from "./entries.ts";

function toToolRef({ server, key }: EntryRef): ToolRef {
  return { serverName: server, originalName: key };
}

/** How `excludeTools` names a tool, or with the key `*` all of a server's. */
function exclusionOf(ref: EntryRef): string {
  return prefixName(toToolRef(ref));
}

function exclude(groupPath: JsonPath, name: string): Edit {
  return { op: "append", path: [...groupPath, "excludeTools"], value: name };
}

/** Picks tools, each under its `name` if it has one. What a pattern brings in only has its exclusion lifted. */
export function pickTools(picks: (EntryRef & { name?: string })[]): GroupPlan {
  return ({ root, name, group }) => {
    const patterns = listPatternsIn(group);
    const names = new Map(picks.map((pick) => [idOf(pick), pick.name]));
    return addTools(root, name, picks.map(toToolRef)).edits.flatMap((edit): Edit[] => {
      if (edit.op !== "append" || !("value" in edit)) return [edit];
      const entry = asObject(edit.value);
      const ref = { server: String(entry.serverName), key: String(entry.originalName) };
      if (patterns.some((pattern) => covers(pattern, ref))) return [];
      return [{ ...edit, value: { ...entry, name: names.get(idOf(ref)) } }];
    });
  };
}

/** An entry with overrides stays in the file and is excluded, so that picking it again brings them back. */
export function unpickTools(refs: EntryRef[]): GroupPlan {
  return ({ root, name, group, path }) => {
    const overridden = findOverridden(group, "tools");
    const exclusions = refs.filter((ref) => overridden.has(idOf(ref))).map((ref) => exclude(path, exclusionOf(ref)));
    const plain = refs.filter((ref) => !overridden.has(idOf(ref)));
    return [...removeTools(root, name, plain.map(toToolRef)).edits, ...exclusions];
  };
}

/** Removes `excludeTools` itself once it is empty. */
export const dropEmptyExclusions: GroupPlan = ({ group, path }) =>
  Array.isArray(group.excludeTools) && group.excludeTools.length === 0
    ? [{ op: "remove", path: [...path, "excludeTools"] }]
    : [];

/** A saved script is unpicked by excluding its name, so that its code stays in the file. */
export function setScriptPicked(name: string, isPicked: boolean): GroupPlan {
  return ({ group, path }) => {
    if (!isPicked) return [exclude(path, name)];
    const index = listOf(group, "excludeTools").indexOf(name);
    if (index < 0) throw new Error(`${name} is kept out by readOnly or by a pattern in excludeTools.`);
    return [{ op: "remove", path: [...path, "excludeTools", index] }];
  };
}

function findWholeExclusion(group: JsonObject, server: string): number {
  return listOf(group, "excludeTools").indexOf(exclusionOf({ server, key: "*" }));
}

/** Whether a pattern takes all that a backend has, now and later. */
export function takesWhole(group: JsonObject, topic: Topic, server: string): boolean {
  const isCovered = listRefsIn(group, topic).some((ref) => ref.key === "*" && matchesPattern(ref.server, server));
  return isCovered && (topic !== "tools" || findWholeExclusion(group, server) < 0);
}

export function takeWhole(topic: Topic, server: string): GroupPlan {
  return ({ group, path }) => {
    const excluded = topic === "tools" ? findWholeExclusion(group, server) : -1;
    const edits: Edit[] = excluded < 0 ? [] : [{ op: "remove", path: [...path, "excludeTools", excluded] }];
    if (takesWhole({ ...group, excludeTools: [] }, topic, server)) return edits;
    return [...edits, { op: "append", path: [...path, topic], value: createEntry(topic, { server, key: "*" }) }];
  };
}

/** Removes a server's `*` entry. Where that would lose overrides, or another pattern takes the tools too, it excludes them. */
export function dropWholeTools(server: string): GroupPlan {
  return (written) => {
    const { group, path } = written;
    const whole = { server, key: "*" };
    const entry = findWrittenEntry(group, "tools", whole);
    const others = { ...group, tools: listOf(group, "tools").filter((each) => each !== entry) };
    const canRemove = entry && !hasOverrides(entry) && !takesWhole(others, "tools", server);
    return canRemove ? removeEntry("tools", whole)(written) : [exclude(path, exclusionOf(whole))];
  };
}

/**
 * Takes out resources or prompts; the key `*` takes out a backend's `*` entry. There is no excluding them, so a `*`
 * entry that brings one in is replaced by entries for the rest. `listed` has every backend's keys.
 */
export function unpickOffers(topic: Topic, refs: EntryRef[], listed: Map<string, Set<string>>): GroupPlan {
  return ({ group, path }) => {
    const written = listRefsIn(group, topic);
    const going = new Set(refs.map(idOf));
    const touched = new Set(
      refs.filter(({ server, key }) => key === "*" || listed.get(server)?.has(key)).map((ref) => ref.server),
    );
    const present = new Set(written.map(idOf));
    const restOf = (server: string): EntryRef[] => {
      if (!touched.has(server)) return [{ server, key: "*" }];
      if (going.has(idOf({ server, key: "*" }))) return [];
      const all = Array.from(listed.get(server) ?? [], (key) => ({ server, key }));
      return all.filter((ref) => !going.has(idOf(ref)) && !present.has(idOf(ref)));
    };
    const list = [...path, topic];
    let { length } = written;
    return [...written.entries()].reverse().flatMap(([at, ref]): Edit[] => {
      const servers = ref.key === "*" ? [...listed.keys()].filter((name) => matchesPattern(ref.server, name)) : [];
      if (!going.has(idOf(ref)) && !servers.some((server) => touched.has(server))) return [];
      length--;
      const replacements = servers.flatMap(restOf).flatMap((rest, i): Edit[] => [
        { op: "append", path: list, value: createEntry(topic, rest) },
        { op: "move", path: [...list, length++], to: at + i },
      ]);
      return [{ op: "remove", path: [...list, at] }, ...replacements];
    });
  };
}
