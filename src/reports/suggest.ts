import { detachTool } from "../config/detach-tool.ts";
import type { Edit } from "../config/edits.ts";
import { isExact } from "../config/entries.ts";
import { WRITTEN_ALL } from "../config/group-edits.ts";
import { parseJsonc, withoutBom } from "../config/jsonc.ts";
import type { GroupConfig, MappingRule, ToolEntry } from "../config/model.ts";
import { shapeTool } from "../groups/compile/shape-tool.ts";
import type { CompiledGroup, ToolRoute } from "../groups/group.ts";
import { listParameters, listRootSchemas } from "../groups/mapping/parameters.ts";
import { listAllowRules } from "../groups/rules.ts";
import { countToolTokens } from "../groups/tokens.ts";
import type { UsageReport } from "../server/usage/report.ts";
import { asObject } from "../system/json.ts";

/** Fewer calls than this are too little evidence that a tool is unused. */
export const MIN_CALLS = 20;

export interface KeptTool {
  route: ToolRoute;
  calls: number;
  /** Optional parameters that have no rule and were never given. */
  omitted: string[];
  tokens: number;
}

export interface Suggestion {
  group: GroupConfig;
  kept: KeptTool[];
  /** The names of the tools that were never called, and that no saved script needs. */
  dropped: string[];
  /** Entries that stay as they are, because their tool was called but cannot be listed now. */
  untouched: ToolEntry[];
  tokensBefore: number;
  tokensAfter: number;
}

function findUnusedParameters(route: ToolRoute, used: string[]): string[] {
  const { entry, original } = route;
  const { argumentMapping: mapping } = entry;
  // An `inputSchema` or a JSONata mapping already decides every parameter, so none is omitted.
  if (entry.inputSchema || mapping?.type === "jsonata") return [];
  const required = new Set([...listRootSchemas(original.inputSchema)].flatMap((schema) => schema.required ?? []));
  for (const { parameter } of listAllowRules(route)) required.add(parameter);
  return Object.keys(asObject(original.inputSchema.properties)).filter(
    (name) => !required.has(name) && !used.includes(name) && !mapping?.rules.has(name),
  );
}

function countTokensWithout({ entry, ruleEntries, original, name }: ToolRoute, omitted: string[]): number {
  const own = entry.argumentMapping?.type === "template" ? entry.argumentMapping.rules : [];
  const rules = new Map<string, MappingRule>([
    ...own,
    ...omitted.map((parameter) => [parameter, { type: "omit" }] as const),
  ]);
  const lean: ToolEntry = omitted.length > 0 ? { ...entry, argumentMapping: { type: "template", rules } } : entry;
  return countToolTokens(shapeTool(lean, original, name, ruleEntries).definition);
}

/** The smallest form of a group that covers its recorded calls, or undefined when there are too few of them. */
export function suggest(compiled: CompiledGroup, report: UsageReport): Suggestion | undefined {
  const [group] = compiled.groups;
  const usage = new Map(report.tools.map((tool) => [tool.name, tool]));
  const ownScripts = group?.scripts.filter((script) => (script.group ?? group.name) === group.name) ?? [];
  const kept = [...compiled.tools.values()].flatMap((route) => {
    const { calls = 0, parameters = [] } = usage.get(route.name) ?? {};
    // A saved script is the user's own work, and is not ours to drop or trim. Nor are the tools that it names.
    if (route.script || ownScripts.some(({ code }) => code.includes(route.name)))
      return { route, calls, omitted: [], tokens: countToolTokens(route.definition) };
    const omitted = calls > 0 ? findUnusedParameters(route, parameters) : [];
    return calls > 0 ? [{ route, calls, omitted, tokens: countTokensWithout(route, omitted) }] : [];
  });
  if (!group || kept.reduce((sum, tool) => sum + tool.calls, 0) < MIN_CALLS) return undefined;
  const keptNames = new Set(kept.map(({ route }) => route.name));
  const unlisted = new Set(report.unlisted.map((tool) => `${tool.server}\0${tool.originalName}`));
  return {
    group,
    kept,
    dropped: report.tools.map(({ name }) => name).filter((name) => !keptNames.has(name)),
    untouched: group.tools.filter((entry) => unlisted.has(`${entry.serverName}\0${entry.originalName}`)),
    tokensBefore: report.tokens,
    tokensAfter: kept.reduce((sum, tool) => sum + tool.tokens, 0),
  };
}

/**
 * The edits of groups.json that carry a suggestion out, in the group itself or in a copy named `target`. `text` is the
 * file that the group was read from, so that its rules keep their variables, comments and exact numbers.
 */
export function planSuggestionEdits(
  { group, kept, untouched }: Suggestion,
  text: string,
  target: string = group.name,
): Edit[] {
  const at = ["groups", target];
  const edits: Edit[] = [];
  if (group.builtIn) {
    edits.push({ op: "set", path: at, value: { ...WRITTEN_ALL, tools: [] } });
  } else if (target !== group.name) {
    edits.push({ op: "copy", path: ["groups", group.name], to: target }, { op: "remove", path: [...at, "name"] });
  }

  const written = group.builtIn ? [] : group.tools;
  const positions = new Map(written.map((entry, index) => [entry, index]));
  const root = asObject(parseJsonc(withoutBom(text)).value);
  const keptEntries = new Set(untouched);
  let length = written.length;
  for (const { route, omitted } of kept.filter((tool) => !tool.route.script)) {
    const { entry, server, original, name } = route;
    const path = [...at, "tools", isExact(entry) ? (positions.get(entry) as number) : length++];
    if (isExact(entry)) keptEntries.add(entry);
    else {
      const tool = { serverName: server, originalName: original.name };
      const findParameters = (): Map<string, unknown> => listParameters(original.inputSchema);
      const { json } = detachTool(text, root, group.name, tool, findParameters, positions.get(entry));
      edits.push({ op: "append", path: [...at, "tools"], json });
      // The exposed name is kept, so that clients' permission rules still match.
      if (name !== original.name) edits.push({ op: "set", path: [...path, "name"], value: name });
    }
    if (omitted.length > 0) edits.push({ op: "set", path: [...path, "argumentMapping", "type"], value: "template" });
    for (const parameter of omitted)
      edits.push({ op: "set", path: [...path, "argumentMapping", "mappings", parameter], value: { type: "omit" } });
  }
  for (const [entry, index] of [...positions].reverse())
    if (!keptEntries.has(entry)) edits.push({ op: "remove", path: [...at, "tools", index] });
  return edits;
}
