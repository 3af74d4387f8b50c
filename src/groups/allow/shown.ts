// How the agent is shown an `allow` rule: in the parameter's schema where it fits, and otherwise in words.

import type { AllowRule, ToolEntry } from "../../config/model.ts";
import type { Tool } from "../../protocol/catalog.ts";
import { replaceNumbers } from "../../protocol/exact.ts";
import { forEachSchema } from "../../protocol/subschemas.ts";
import { asObject, isObject, type Json, type JsonObject, toCanonicalJson } from "../../system/json.ts";
import { findShownName } from "../mapping/parameters.ts";

const NOTES = new Set(["title", "description", "examples", "$comment"]);
/** Keywords whose meaning depends on the others of their set that stand in the same schema. */
const LINKED_KEYWORDS = [
  ["properties", "patternProperties", "additionalProperties", "unevaluatedProperties"],
  ["prefixItems", "items", "unevaluatedItems"],
  ["contains", "minContains", "maxContains"],
  ["if", "then", "else"],
];

export function hasUnder(schema: Json | undefined): boolean {
  let isFound = false;
  forEachSchema(schema, ({ under }) => (isFound ||= under !== undefined));
  return isFound;
}

/** Describes a rule's schema, or a part of it, for the agent. */
export function describeSchema({ under, ...rest }: JsonObject, { exactNumbers }: AllowRule): string {
  const keywords = Object.fromEntries(Object.entries(rest).filter(([keyword]) => !NOTES.has(keyword)));
  const json = replaceNumbers(JSON.stringify(keywords), (number) => exactNumbers[String(Number(number))]);
  const sentences = [
    Array.isArray(under) && `Each path must be absolute, with no "..", and inside ${under.join(" or ")}.`,
    json !== "{}" && `It must match ${json}.`,
    hasUnder(keywords) && '"under" lists the folders that an absolute path must be inside.',
  ];
  return sentences.filter(Boolean).join(" ");
}

/** A value of `keyword` that enforces both the backend's value and the rule's, or undefined when there is none. */
function combine(keyword: string, own: Json | undefined, ruled: Json): Json | undefined {
  if (own === undefined || toCanonicalJson(own) === toCanonicalJson(ruled)) return ruled;
  if (keyword === "enum" && Array.isArray(own)) {
    const offered = new Set(own.map((value) => toCanonicalJson(value)));
    const common = (ruled as Json[]).filter((value) => offered.has(toCanonicalJson(value)));
    return common.length > 0 ? common : undefined;
  }
  if (typeof own !== "number" || typeof ruled !== "number") return undefined;
  if (/^(?:min|exclusiveMin)/.test(keyword)) return Math.max(own, ruled);
  return /^(?:max|exclusiveMax)/.test(keyword) ? Math.min(own, ruled) : undefined;
}

function appendText(text: Json | undefined, ...added: (Json | undefined)[]): string | undefined {
  const parts = [text, ...added].filter((part) => typeof part === "string" && part.trim() !== "") as string[];
  // Shortening keeps whole sentences, so the rule must start one of its own.
  const closed = parts.map((part, i) => (i < parts.length - 1 && /\w$/.test(part) ? `${part}.` : part));
  return closed.join(" ") || undefined;
}

/** The rule's linked keywords that would mean something else beside the backend's, or apart from each other. */
function listEntangled(own: JsonObject, ruled: JsonObject): string[] {
  return LINKED_KEYWORDS.flatMap((keywords) => {
    const used = keywords.filter((keyword) => keyword in ruled);
    return used.length > 1 && keywords.some((keyword) => keyword in own) ? used : [];
  });
}

function showInProperty(property: Json | undefined, schema: JsonObject, rule: AllowRule): JsonObject {
  const shown = { ...asObject(property) };
  const unsaid: JsonObject = {};
  const entangled = listEntangled(shown, schema);
  for (const [keyword, value = null] of Object.entries(schema)) {
    if (NOTES.has(keyword)) continue;
    const needsWords = entangled.includes(keyword) || hasUnder({ [keyword]: value });
    if (keyword === "items" && !needsWords && isObject(value) && isObject(shown.items)) {
      shown.items = showInProperty(shown.items, value, rule);
      continue;
    }
    const combined = needsWords ? undefined : combine(keyword, shown[keyword], value);
    if (combined === undefined) unsaid[keyword] = value;
    else shown[keyword] = combined;
  }
  const description = appendText(shown.description, schema.description, describeSchema(unsaid, rule));
  return description === undefined ? shown : { ...shown, description };
}

/** The name under which the agent gives a backend's parameter. Undefined when it is hidden, or an expression makes it. */
export function findAgentName({ argumentMapping: mapping }: ToolEntry, parameter: string): string | undefined {
  if (mapping?.type === "jsonata") return undefined;
  const rule = mapping?.rules.get(parameter);
  return rule ? findShownName(rule) : parameter;
}

/** The tool as the agent sees it, with the rule added. */
export function showAllowRule(tool: Tool, entry: ToolEntry, rule: AllowRule): Tool {
  const { argumentMapping: mapping } = entry;
  const mappingType = mapping?.type === "template" ? mapping.rules.get(rule.parameter)?.type : undefined;
  if (mappingType === "constant") return tool;
  const name = findAgentName(entry, rule.parameter);
  const properties = asObject(tool.inputSchema.properties);
  if (name === undefined || !Object.hasOwn(properties, name)) {
    const needed = `The server must get "${name ?? rule.parameter}".`;
    return { ...tool, description: appendText(tool.description, needed, describeSchema(rule.schema, rule)) };
  }
  const property = showInProperty(properties[name], rule.schema, rule);
  const inputSchema: JsonObject = { ...tool.inputSchema, properties: { ...properties, [name]: property } };
  if (mappingType !== "default") {
    // The backend's default would tell the agent that it may leave the parameter out.
    delete property.default;
    inputSchema.required = [...new Set([...[inputSchema.required ?? []].flat(), name])];
  }
  return { ...tool, inputSchema };
}
