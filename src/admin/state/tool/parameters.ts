import type { AllowRule, MappingRule } from "../../../config/model.ts";
import { Outline } from "../../../groups/shorten/outline.ts";
import { findInexactNumbers, restoreNumbers } from "../../../protocol/exact.ts";
import { asObject, type Json, type JsonObject, typeOf } from "../../../system/json.ts";
import { readWrittenRules } from "../draft/rules.ts";

export interface ToolParameter {
  name: string;
  schema: JsonObject;
  /** Empty when the schema allows any. */
  types: string[];
  isRequired: boolean;
}

export function parametersOf(inputSchema: JsonObject): ToolParameter[] {
  const outline = new Outline(inputSchema);
  return Array.from(outline.parameters(), ([name, schema]) => ({
    name,
    schema,
    types: outline.typesAt([name]),
    isRequired: outline.isRequired(name),
  }));
}

export function formatType({ types }: ToolParameter): string {
  return types.filter((type) => type !== "null" || types.length === 1).join("|") || "any";
}

/** JSON text in which each number that parsing rounded has its digits back; see `Catalog.exactNumbers`. */
export function formatExact(value: unknown, exactNumbers: Record<string, string> = {}, indent?: number): string {
  return restoreNumbers(JSON.stringify(value, null, indent), exactNumbers);
}

/** A rule's value as JSON text. One with a variable or an escape in it shows as it was written, never as it expands. */
export function formatRuleValue(rule: MappingRule, entry: JsonObject | undefined, parameter: string): string {
  if (!("json" in rule)) return "";
  const written = readWrittenRules(entry).get(parameter);
  const text = JSON.stringify(
    rule.type === "constant" ? rule.written : (written?.default ?? (rule.shown === undefined ? "${…}" : rule.shown)),
  );
  return /\$\{|"~/.test(text) ? formatExact(JSON.parse(text), findInexactNumbers(rule.json)) : rule.json;
}

/** What a rule of `allow` lets through, in a few words. */
export function summarizeAllowRule({ schema, exactNumbers }: AllowRule): string {
  const { under, enum: values } = Object.keys(schema).length === 1 ? schema : ({} as JsonObject);
  if (Array.isArray(under)) return `under ${under.join(" or ")}`;
  const format = (value: Json): string => formatExact(value, exactNumbers);
  return Array.isArray(values) ? `only ${values.map(format).join(", ")}` : format(schema);
}

/** Reads a typed value as JSON text. Where a string will do, it needs no quotes. */
export function readValue(text: string, parameter: ToolParameter): string {
  const { name, types } = parameter;
  const typed = text.trim();
  if (!typed) throw new Error('Type a value. "" is the empty text.');
  const takesText = types.length === 0 || types.includes("string");
  let value: Json;
  try {
    value = JSON.parse(typed);
  } catch {
    if (takesText) return JSON.stringify(text);
    throw new Error(`${name} takes ${formatType(parameter)}, and this is not valid JSON yet.`);
  }
  return findMisfit(value, parameter) && takesText ? JSON.stringify(text) : typed;
}

/** A value of another type than the schema's is only warned of: servers often take more than they declare. */
export function findMisfit(value: Json, parameter: ToolParameter): string | undefined {
  const { name, types } = parameter;
  const fits =
    types.length === 0 || types.includes(typeOf(value)) || (types.includes("integer") && Number.isInteger(value));
  return fits ? undefined : `But the backend declares ${name} as ${formatType(parameter)}, not ${typeOf(value)}.`;
}

const FORMATS = new Map<unknown, string>([
  ["uri", "https://example.com/"],
  ["date", "2026-01-31"],
  ["date-time", "2026-01-31T12:00:00Z"],
  ["email", "name@example.com"],
  ["uuid", "00000000-0000-4000-8000-000000000000"],
]);
const MAX_SAMPLE_DEPTH = 4;

function sampleValue({ name, schema, types }: ToolParameter, depth: number): Json {
  const given = [schema.const, schema.default, [schema.examples].flat()[0], [schema.enum].flat()[0]];
  const found = given.find((value) => value !== undefined);
  if (found !== undefined) return found;
  const [type = "string"] = types;
  if (type === "number" || type === "integer")
    return typeof schema.minimum === "number" ? Math.max(1, schema.minimum) : 1;
  if (type === "boolean") return false;
  if (type === "object") return depth < MAX_SAMPLE_DEPTH ? sampleArguments(schema, depth + 1) : {};
  if (type !== "array") return type === "null" ? null : (FORMATS.get(schema.format) ?? name);
  const items = asObject(schema.items);
  const item = { name, schema: items, types: [items.type ?? []].flat().map(String), isRequired: true };
  return schema.minItems && depth < MAX_SAMPLE_DEPTH ? [sampleValue(item, depth + 1)] : [];
}

/** Arguments that give every required parameter a plausible value. */
export function sampleArguments(inputSchema: JsonObject, depth = 0): JsonObject {
  const required = parametersOf(inputSchema).filter(({ isRequired }) => isRequired);
  return Object.fromEntries(required.map((parameter) => [parameter.name, sampleValue(parameter, depth)]));
}
