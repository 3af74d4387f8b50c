import { detachTool } from "../../../config/detach-tool.ts";
import { applyEdits, type Edit } from "../../../config/edits.ts";
import type { JsonPath } from "../../../config/jsonc.ts";
import { listParameters } from "../../../groups/mapping/parameters.ts";
import type { Tool } from "../../../protocol/catalog.ts";
import { asObject, type JsonObject } from "../../../system/json.ts";
import type { EntryRef } from "./draft.ts";
import { assign, type GroupPlan, indexIn, listOf } from "./entries.ts";

/** Edits of one tool's entry, given the entry as written and its path. */
export type EntryPlan = (entry: JsonObject, path: JsonPath) => Edit[];

/** A change to one parameter. `json` is text, so that numbers keep their digits. */
export type RuleChange =
  | { kind: "hide" | "reset" }
  | { kind: "default" | "constant" | "restore"; json: string }
  | { kind: "name" | "description"; text: string | undefined };

export function onEntry(ref: EntryRef, plan: EntryPlan): GroupPlan {
  return ({ group, path }) => {
    const index = indexIn(group, "tools", ref);
    return plan(asObject(listOf(group, "tools")[index]), [...path, "tools", index]);
  };
}

/** Gives a tool that a pattern brings in an entry of its own, with that pattern's rules and the name that it has now. */
export function detach(ref: EntryRef, name = ref.key, original?: Tool): GroupPlan {
  return ({ root, name: groupName, group, path, text }) => {
    if (indexIn(group, "tools", ref) >= 0) return [];
    const tool = { serverName: ref.server, originalName: ref.key };
    const detached = detachTool(text, root, groupName, tool, () => original && listParameters(original.inputSchema));
    const json = applyEdits(detached.json, [assign(["name"], name === ref.key ? undefined : name)]);
    return [{ op: "append", path: [...path, "tools"], json }];
  };
}

/** Removes one member of an entry's `key`, and with its last member the key too. */
export function removeMember(key: string, member: string): EntryPlan {
  return (entry, path) => {
    const isLast = Object.keys(asObject(entry[key])).every((each) => each === member);
    return [assign(isLast ? [...path, key] : [...path, key, member], undefined)];
  };
}

export function readWrittenRules(entry: JsonObject | undefined): Map<string, JsonObject> {
  const rules = Object.entries(asObject(asObject(entry?.argumentMapping).mappings));
  return new Map(rules.map(([parameter, rule]) => [parameter, asObject(rule)]));
}

export function changeRule(parameter: string, change: RuleChange): EntryPlan {
  return (entry, entryPath) => {
    const mapping = [...entryPath, "argumentMapping"];
    const path = [...mapping, "mappings", parameter];
    const rules = readWrittenRules(entry);
    const rule = rules.get(parameter) ?? {};
    const shown = { source: rule.source, name: rule.name, description: rule.description };
    const reset: Edit[] = rules.has(parameter) ? [{ op: "remove", path: rules.size > 1 ? path : mapping }] : [];
    const write = (...edits: Edit[]): Edit[] => [assign([...mapping, "type"], "template"), ...edits];
    switch (change.kind) {
      case "reset":
        return reset;
      case "hide":
        return write(assign(path, { type: "omit" }));
      case "restore":
        return write({ op: "set", path, json: change.json });
      case "constant":
        return write(assign(path, { type: "constant", undeclared: rule.undeclared }), {
          op: "set",
          path: [...path, "value"],
          json: change.json,
        });
      case "default":
        return write(assign(path, { type: "default", ...shown }), {
          op: "set",
          path: [...path, "default"],
          json: change.json,
        });
      default: {
        // `source` also renames the parameter, so left in place it would keep a name that the user has removed.
        const next = { ...shown, ...(change.kind === "name" && { source: undefined }), [change.kind]: change.text };
        if (rule.type === "default") return write(assign(path, { ...rule, ...next }));
        if (Object.values(next).every((value) => value === undefined)) return reset;
        return write(assign(path, { type: (next.name ?? next.source) ? "rename" : "passthrough", ...next }));
      }
    }
  };
}
