import type { entryRuleKeys, groupRuleKeys } from "../config/schema.ts";
import { describeSchema } from "../groups/allow/shown.ts";
import type { ToolRoute } from "../groups/group.ts";
import { findShownName } from "../groups/mapping/parameters.ts";
import { listAllowRules, listRateLimits, needsConfirmation } from "../groups/rules.ts";
import { plural } from "../system/printable.ts";

/** A tool's rules on calls, in words. Every key that the config has for such a rule must be here. */
type CallRules = Record<keyof typeof entryRuleKeys | keyof typeof groupRuleKeys, string[]>;

/** How an entry reshapes its tool, in words and with no values. */
export function describeReshaping({ entry }: ToolRoute): string[] {
  const { argumentMapping: mapping, inputSchema, resultMapping } = entry;
  const rules = [...(mapping?.type === "template" ? mapping.rules : [])].flatMap(([parameter, rule]) => {
    const shown = findShownName(rule);
    if (shown === undefined) return `${parameter} ${rule.type === "omit" ? "hidden" : "fixed"}`;
    const fallback =
      rule.type === "default" ? `${shown} defaults to ${rule.shown === undefined ? "a variable" : rule.json}` : [];
    return [shown === parameter ? [] : `${parameter} as ${shown}`, fallback].flat();
  });
  const whole = {
    "arguments by JSONata": mapping?.type === "jsonata",
    "own schema": inputSchema,
    "result by JSONata": resultMapping,
  };
  return [...rules, ...Object.entries(whole).flatMap(([rule, isSet]) => (isSet ? rule : []))];
}

/** The rules that a call must pass, one line each. */
export function describeCallRules(route: ToolRoute): string[] {
  const rules: CallRules = {
    allow: listAllowRules(route).map((rule) =>
      `${rule.parameter} must be given. ${describeSchema(rule.schema, rule)}`.trim(),
    ),
    confirm: needsConfirmation(route) ? ["a person approves each call"] : [],
    rateLimit: listRateLimits(route).map(
      ({ calls, seconds, subject }) => `${plural(calls, "call")} in ${seconds} s, for ${subject}`,
    ),
    redact: route.group.redact.length > 0 ? [route.group.redact.join(", ")] : [],
  };
  return Object.entries(rules).flatMap(([key, lines]) => lines.map((line) => `${key}: ${line}`));
}
