// Which of the configured rules apply to one tool. The pipeline enforces these, and the reports show them.

import { isExact } from "../config/entries.ts";
import type { AllowRule, GroupRules, RateLimit, ToolEntry } from "../config/model.ts";
import { hasRuleKey } from "../config/rules.ts";
import type { Tool } from "../protocol/catalog.ts";
import type { ToolRoute } from "./group.ts";
import { listParameters } from "./mapping/parameters.ts";

/** A rate limit that applies to a tool, with the counter that it uses. */
export interface AppliedLimit extends RateLimit {
  /** Tools with the same key are counted together. It stays the same across reloads. */
  key: string;
  /** What is counted, for messages. */
  subject: string;
}

export const UNDER_ON_URL = '"under" cannot apply to a backend with a "url", since the proxy cannot see its files.';

type RuledTool = Pick<ToolRoute, "entry" | "ruleEntries">;

function listEntries({ entry, ruleEntries }: RuledTool): ToolEntry[] {
  return ruleEntries ?? [entry];
}

/** Whether the tool's group or entries have rules. The root's do not count, since every group has those. */
export function hasOwnRules(route: ToolRoute): boolean {
  return [route.group.rules, ...listEntries(route)].some(hasRuleKey);
}

/** An exact entry's rules all apply, and a pattern's apply to the parameters that the tool has. */
export function listAllowRules(tool: RuledTool & { original: Tool }): AllowRule[] {
  const rules = listEntries(tool).flatMap((entry) => entry.allow ?? []);
  if (rules.length === 0 || isExact(tool.entry)) return rules;
  const declared = listParameters(tool.original.inputSchema);
  return rules.filter(({ parameter }) => declared.has(parameter));
}

/** Why a pattern's `allow` leaves a tool out, if it does: a tool with none of the parameters would be unrestricted. */
export function explainUncovered(route: ToolRoute): string | undefined {
  const rules = route.entry.allow ?? listEntries(route).flatMap((entry) => entry.allow ?? []);
  if (rules.length === 0 || isExact(route.entry)) return undefined;
  const declared = listParameters(route.original.inputSchema);
  if (rules.some(({ parameter }) => declared.has(parameter))) return undefined;
  const names = [...new Set(rules.map(({ parameter }) => parameter))].join(", ");
  return `It has none of the parameters in its pattern's "allow" (${names}).`;
}

function isCovered(level: GroupRules["confirm"], { annotations }: Tool): boolean {
  if (level === undefined || level === "all") return level === "all";
  return annotations?.readOnlyHint !== true && (level === "writes" || annotations?.destructiveHint !== false);
}

export function needsConfirmation(route: ToolRoute): boolean {
  const { group, definition, original } = route;
  // A project could otherwise get round the user's rules by annotating a tool as harmless.
  const views = group.isFromProject ? [definition, original] : [definition];
  const inherited = [...group.rootRules, ...(group.outerGroups ?? []).map(({ rules }) => rules)];
  if (inherited.some(({ confirm }) => views.some((tool) => isCovered(confirm, tool)))) return true;
  const overrides = listEntries(route).flatMap((entry) => entry.confirm ?? []);
  return overrides.length > 0 ? overrides.includes(true) : isCovered(group.rules.confirm, definition);
}

export function listRateLimits(route: ToolRoute): AppliedLimit[] {
  const { group, server, originalName } = route;
  const apply = (limit: RateLimit | undefined, subject: string, ...key: (string | number)[]): AppliedLimit[] =>
    limit ? [{ ...limit, subject, key: JSON.stringify(key) }] : [];
  const ofEntries = listEntries(route).flatMap((entry) => entry.rateLimit ?? []);
  // Saved scripts can lead back to a group, which must still count the call once.
  const groups = new Map([group, ...(group.outerGroups ?? [])].map((each) => [each.name, each]));
  return [
    ...ofEntries.flatMap((limit, i) =>
      apply(limit, "this tool", group.dir, group.name, server, originalName, route.entry.name ?? "", i),
    ),
    ...[...groups.values()].flatMap(({ rules, name, dir }) => apply(rules.rateLimit, `group "${name}"`, dir, name)),
    ...group.rootRules.flatMap(({ rateLimit, dir = "" }) => apply(rateLimit, "all groups", dir)),
  ];
}
