import type * as z from "zod/mini";
import { isObject, type Json } from "../system/json.ts";
import type { Scope } from "./document.ts";
import type { JsonPath } from "./jsonc.ts";
import type { MappingRule, ToolEntry } from "./model.ts";
import { parseValue } from "./parse.ts";
import { argumentMappingSchema, type mappingRuleSchema } from "./schema.ts";
import { describeUnset, expand, type Variables } from "./variables.ts";

/** A constant or a default as JSON text, with its variables filled in and its numbers as they were written. */
function readValue(
  scope: Scope,
  at: JsonPath,
  written: Json,
  variables: Variables,
): { json: string; isExpanded: boolean } {
  let isExpanded = false;
  const write = (value: Json | undefined, path: JsonPath): string => {
    if (typeof value === "number") return scope.numberText(path, value);
    if (Array.isArray(value)) return `[${value.map((item, i) => write(item, [...path, i]))}]`;
    if (isObject(value))
      return `{${Object.entries(value).map(([key, member]) => `${JSON.stringify(key)}:${write(member, [...path, key])}`)}}`;
    if (typeof value !== "string") return String(value);
    const expansion = expand(value, variables);
    isExpanded ||= expansion.isExpanded;
    for (const name of new Set(expansion.unset))
      scope.fail(path, describeUnset(name, at.slice(1).join("."), variables));
    return JSON.stringify(expansion.text);
  };
  const json = write(written, at);
  return { json, isExpanded };
}

function readRule(
  scope: Scope,
  parameter: string,
  rule: z.output<typeof mappingRuleSchema>,
  variables: Variables,
): MappingRule {
  const at = ["argumentMapping", "mappings", parameter];
  if (rule.type === "omit") return rule;
  if (rule.type === "constant") {
    const written = rule.value as Json;
    const { json } = readValue(scope, [...at, "value"], written, variables);
    return { type: "constant", json, written, undeclared: rule.undeclared };
  }
  const shownAs = { source: rule.source ?? parameter, name: rule.name, description: rule.description };
  if (rule.type !== "default") return { type: "passthrough", ...shownAs };
  const { json, isExpanded } = readValue(scope, [...at, "default"], rule.default as Json, variables);
  return { type: "default", ...shownAs, json, shown: isExpanded ? undefined : JSON.parse(json) };
}

export function readArgumentMapping(scope: Scope, value: unknown, variables: Variables): ToolEntry["argumentMapping"] {
  const mapping = parseValue(scope, argumentMappingSchema, value, ["argumentMapping"]);
  if (mapping?.type !== "template") return mapping;

  const rules = new Map<string, MappingRule>();
  const shownBy = new Map<string, string>();
  for (const [parameter, written] of Object.entries(mapping.mappings)) {
    const rule = readRule(scope, parameter, written, variables);
    rules.set(parameter, rule);
    if (!("source" in rule)) continue;
    const name = rule.name ?? rule.source;
    const other = shownBy.get(name);
    if (other === undefined) shownBy.set(name, parameter);
    else {
      const message = `The rules for "${other}" and "${parameter}" both show a parameter named "${name}".`;
      scope.fail(["argumentMapping", "mappings", parameter], message);
    }
  }
  return rules.size > 0 ? { type: "template", rules } : undefined;
}
