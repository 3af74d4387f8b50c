import { dirname } from "node:path";
import { asObject, asString, type JsonObject } from "../system/json.ts";
import { type ConfigDocument, Scope } from "./document.ts";
import { type EntryContext, readPromptEntry, readResourceEntry, readToolEntry, skimToolEntry } from "./entries.ts";
import type { Claim, Config, Diagnostic, GroupConfig, Place } from "./model.ts";
import { omitKeys, parseObject, pickKeys, type WrittenKeys, withDefaults } from "./parse.ts";
import { checkGroupRules, writesRules } from "./rules.ts";
import { auditSchema, groupRuleKeys, groupSchema, type groupsFileSchema } from "./schema.ts";
import { readSavedScript, type ScriptsContext } from "./scripts.ts";
import { recordNames } from "./variables.ts";

export const ALL = "all";

/** What every group of a config is read with. */
export interface GroupContext extends EntryContext, ScriptsContext {
  /** The group keys at the root of each file. Later ones override earlier ones. */
  roots: (WrittenKeys<typeof groupSchema> & { dir?: string })[];
  rootFaults: Diagnostic[];
  userDir: string;
  /** The groups that are served, and those that saved scripts call. Absent when any group may be used. */
  usedGroups?: ReadonlySet<string>;
}

const NOT_SERVED: Diagnostic = { severity: "error", message: "This process was started for other groups." };

/** Merges a group's keys with those of the roots. A group's key wins, but lists of patterns and rules add up. */
function resolveGroupSettings(
  group: WrittenKeys<typeof groupSchema>,
  roots: GroupContext["roots"],
): Omit<
  GroupConfig,
  "name" | "tools" | "scripts" | "resources" | "prompts" | "claims" | "variables" | "faults" | "builtIn" | "dir"
> {
  const levels = [...roots, group];
  return {
    ...omitKeys(withDefaults(groupSchema, ...levels), groupRuleKeys),
    rules: pickKeys(group, groupRuleKeys),
    rootRules: roots.flatMap((root) => {
      const rules = pickKeys(root, groupRuleKeys);
      return Object.keys(rules).length > 0 ? { ...rules, dir: root.dir } : [];
    }),
    redact: [...new Set(levels.flatMap((level) => level.redact ?? []))],
    excludeTools: levels.flatMap((level) => level.excludeTools ?? []),
    noCompressTools: levels.flatMap((level) => level.noCompressTools ?? []),
  };
}

/** The settings of the proxy as a whole, from the root of each groups.json, the user's first. */
export function resolveRootSettings(
  roots: WrittenKeys<typeof groupsFileSchema>[],
): Pick<Config, "recordUsage" | "auditLog"> {
  // A project can switch the audit log on, but cannot change or end one that the user keeps.
  const audit = roots.find((root) => root.audit)?.audit || undefined;
  return {
    recordUsage: roots.every((root) => root.recordUsage !== false),
    auditLog: audit === true ? withDefaults(auditSchema) : audit,
  };
}

/** The group of everything from every backend. */
export function createBuiltInGroup(
  dir: string,
  roots: GroupContext["roots"],
  faults: Diagnostic[],
  prefix?: string,
): GroupConfig {
  const file = `the built-in group "${ALL}"`;
  const place: Place = { file, path: [], locate: () => file };
  return {
    name: ALL,
    ...resolveGroupSettings({ description: "Everything from every enabled backend" }, roots),
    tools: [{ serverName: "*", originalName: "*", prefix, place }],
    scripts: [],
    resources: [{ serverName: "*", uri: "*", overrides: {}, place }],
    prompts: [{ serverName: "*", name: "*", overrides: {}, place }],
    claims: [],
    variables: [],
    faults,
    builtIn: true,
    dir,
  };
}

function readClaim(topic: Claim["topic"], { serverName, uri, originalUri, name }: JsonObject): Claim {
  return { topic, serverName: asString(serverName), key: asString(topic === "prompts" ? name : (uri ?? originalUri)) };
}

/** The start of a message about a tool's entry or a saved script, as far as it names one. */
function labelEntry(key: string, entry: unknown): string {
  const { serverName, originalName, name } = asObject(entry);
  if (key === "scripts") return typeof name === "string" ? `script "${name}": ` : "";
  return typeof serverName === "string" && typeof originalName === "string" ? `${serverName}/${originalName}: ` : "";
}

export function readGroup(document: ConfigDocument, name: string, value: unknown, context: GroupContext): GroupConfig {
  const label = `Group "${name}": `;
  const scope = new Scope(document, ["groups", name], label);
  const group = parseObject(scope, groupSchema, value);
  checkGroupRules(scope, group);
  if (group.name !== undefined && group.name !== name)
    scope.warn(["name"], `"name" differs from the group's key. It is served as "${name}".`);
  for (const path of document.duplicatesIn(scope.path)) if (typeof path[3] !== "number") scope.failDuplicate(path);

  const isUsed = context.usedGroups?.has(name) ?? true;
  const claims: Claim[] = [];
  const variableNames = new Set<string>();
  const entryContext = { ...context, variables: recordNames(context.variables, variableNames) };
  function readEntries<T>(
    key: "tools" | "scripts" | "resources" | "prompts",
    read: (scope: Scope, value: unknown, context: GroupContext) => T | undefined,
  ): T[] {
    return (group[key] ?? []).flatMap((entry, i) => {
      const entryScope = new Scope(document, ["groups", name, key, i], label + labelEntry(key, entry));
      for (const path of document.duplicatesIn(entryScope.path)) entryScope.failDuplicate(path);
      const valid = read(entryScope, entry, entryContext);
      if (!valid && key !== "tools" && key !== "scripts") claims.push(readClaim(key, asObject(entry)));
      return valid ?? [];
    });
  }

  return {
    ...resolveGroupSettings(group, context.roots),
    name,
    tools: readEntries("tools", isUsed ? readToolEntry : skimToolEntry),
    scripts: readEntries("scripts", readSavedScript),
    resources: readEntries("resources", readResourceEntry),
    prompts: readEntries("prompts", readPromptEntry),
    claims,
    variables: [...variableNames],
    faults: [...context.rootFaults, ...scope.faults, ...(isUsed ? [] : [NOT_SERVED])],
    builtIn: false,
    hasRules: writesRules(value),
    isFromProject: dirname(document.file) !== context.userDir,
    dir: dirname(document.file),
  };
}
