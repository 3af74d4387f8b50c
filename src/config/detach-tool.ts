// An exact entry overrides every pattern that matches its tool. So a new exact entry for such a tool is built here,
// with the rules of those patterns copied into it.

import { asObject, type JsonObject } from "../system/json.ts";
import { applyEdits, type Edit, readTextAt } from "./edits.ts";
import { isExact } from "./entries.ts";
import {
  coversTool,
  type DetachedTool,
  findWrittenGroup,
  formatRef,
  listWrittenTools,
  type ToolRef,
} from "./group-edits.ts";
import { parseJsonc } from "./jsonc.ts";
import { type entryRuleKeys, rateLimitSchema, toolSchema } from "./schema.ts";

const NAMING_KEYS = ["serverName", "originalName", "prefix", "name"];

function parse(json: string): JsonObject {
  return asObject(parseJsonc(json).value);
}

/** For each rule, how to write one value that is at least as strict as two. Values are text, to keep numbers exact. */
const MERGERS: Record<keyof typeof entryRuleKeys, (kept: string, added: string) => string> = {
  allow: (kept, added) =>
    applyEdits(
      kept,
      Object.keys(parse(added)).map((parameter): Edit => {
        const [own, other] = [readTextAt(kept, [parameter]), readTextAt(added, [parameter]) as string];
        return { op: "set", path: [parameter], json: own && own !== other ? `{ "allOf": [${own}, ${other}] }` : other };
      }),
    ),
  confirm: (kept, added) => (kept === "false" ? added : kept),
  rateLimit: (kept, added) => {
    const [a, b] = [kept, added].map((json) => rateLimitSchema.safeParse(parse(json)).data);
    // A faulty limit is kept as it is, so that the entry stays faulty.
    if (!a || !b) return a ? added : kept;
    return `{ "calls": ${Math.min(a.calls, b.calls)}, "seconds": ${Math.max(a.seconds, b.seconds)} }`;
  },
};

/** Adds another pattern's rules to an entry. An unknown key may be a misspelt rule, so it is added too. */
function mergeRules(entry: string, pattern: string): string {
  const keys = Object.keys(parse(pattern)).filter((key) => Object.hasOwn(MERGERS, key) || !(key in toolSchema.shape));
  return applyEdits(
    entry,
    keys.map((key): Edit => {
      const [kept, added] = [readTextAt(entry, [key]), readTextAt(pattern, [key]) as string];
      const merge = MERGERS[key as keyof typeof MERGERS];
      return { op: "set", path: [key], json: kept && merge ? merge(kept, added) : added };
    }),
  );
}

/**
 * Builds an exact entry with the keys of the pattern at `position` (or else of the first that matches) and the rules of
 * every matching pattern. `text` and `root` are groups.json. `findParameters` returns the tool's parameters if known.
 */
export function detachTool(
  text: string,
  root: JsonObject,
  groupName: string,
  tool: ToolRef,
  findParameters: () => ReadonlyMap<string, unknown> | undefined,
  position?: number,
): DetachedTool {
  const entries = listWrittenTools(findWrittenGroup(root, groupName) ?? {});
  const matching = entries.flatMap((entry, i) => (!isExact(entry) && coversTool(entry, tool) ? i : []));
  const [first = "{}", ...others] = [...new Set([position ?? [], matching].flat())].flatMap(
    (i) => readTextAt(text, ["groups", groupName, "tools", i]) ?? [],
  );
  const merged = others.reduce(mergeRules, first);
  const entry = parse(merged);

  // A pattern's `allow` may name parameters that the tool lacks, and an exact entry's may not.
  const ruled = Object.keys(asObject(entry.allow));
  const parameters = ruled.length > 0 ? findParameters() : undefined;
  const lacked = ruled.filter((parameter) => parameters?.has(parameter) === false);
  const isUncovered = lacked.length > 0 && lacked.length === ruled.length;
  const json = applyEdits(merged, [
    { op: "set", path: ["serverName"], value: tool.serverName },
    { op: "set", path: ["originalName"], value: tool.originalName },
    { op: "remove", path: ["prefix"] },
    ...(isUncovered ? [] : lacked).map((parameter): Edit => ({ op: "remove", path: ["allow", parameter] })),
  ]);
  const warning = isUncovered
    ? `${formatRef(tool)} has none of the parameters in "allow", so it is not served until you change that in its entry.`
    : !parameters && ruled.length > 1
      ? `If ${formatRef(tool)} lacks a parameter in "allow", take that one out of its entry. "validate --live" shows which.`
      : undefined;
  return { json, copied: Object.keys(entry).filter((key) => !NAMING_KEYS.includes(key)), warning };
}
