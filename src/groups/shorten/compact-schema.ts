import { findReachedSchemas, listReachedDefinitions, type ReachedSchemas } from "../../protocol/schema-refs.ts";
import { DEFINITIONS, HOLDS_NAMED, HOLDS_SCHEMAS } from "../../protocol/subschemas.ts";
import { isObject, type Json, type JsonObject } from "../../system/json.ts";
import { needsDialect } from "./dialects.ts";
import { extractWarnings, shortenParameterProse } from "./prose.ts";

/** Keywords that decide what is accepted, or tell a caller what to send. Any other is noise to a model. */
const MEANINGFUL = new Set([
  ...["type", "nullable", "enum", "const", "required", "dependentRequired", "minProperties", "maxProperties"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
  ...["minLength", "maxLength", "pattern", "format", "contentEncoding", "contentMediaType"],
  ...["minItems", "maxItems", "uniqueItems", "minContains", "maxContains"],
  ...["$ref", "$dynamicRef", "$recursiveRef", "$schema", "$vocabulary"],
  ...["default", "deprecated", "readOnly", "x-mcp-header"],
]);

/** Keywords that matter only to references. */
const IDENTIFIERS = new Set(["$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor"]);

/** Values, as JSON text, with which a keyword says nothing. */
const NO_OP_VALUES = new Map([
  ["required", ["[]"]],
  ["minLength", ["0"]],
  ["minItems", ["0"]],
  ["minProperties", ["0"]],
  ["uniqueItems", ["false"]],
  ["nullable", ["false"]],
  ["deprecated", ["false"]],
  ["readOnly", ["false"]],
  ["default", ["null"]],
  ["propertyNames", ["true", "{}", '{"type":"string"}']],
]);

const MAX_EXAMPLE = 40;

interface CompactionPlan extends ReachedSchemas {
  root: JsonObject;
  keepProse: ReadonlySet<string>;
  hasReferences: boolean;
  /** Beside `unevaluated*`, even `additionalProperties: true` or `items: {}` has an effect. */
  tracksEvaluation: boolean;
}

/** The parameter or definition that a schema describes, or is a part of. */
interface SchemaSubject {
  name: string;
  isOptional: boolean;
}

/**
 * A copy of a tool's input schema that accepts exactly the same values in fewer tokens.
 * `keepProse` names the top-level parameters whose description stays as written.
 */
export function compactSchema(schema: JsonObject, keepProse: ReadonlySet<string> = new Set()): JsonObject {
  const reach = findReachedSchemas(schema);
  const used = [...reach.schemas];
  const compact = compactNode(
    schema,
    { name: "", isOptional: false },
    {
      schemas: reach.schemas,
      pointedAt: reach.pointedAt,
      root: schema,
      keepProse,
      hasReferences: used.some((each) => "$ref" in each || "$dynamicRef" in each || "$recursiveRef" in each),
      tracksEvaluation: used.some((each) => "unevaluatedProperties" in each || "unevaluatedItems" in each),
    },
  );
  if (!needsDialect(schema, used)) delete compact.$schema;
  return compact;
}

function compactNode(schema: JsonObject, subject: SchemaSubject, plan: CompactionPlan, keepsProse = false): JsonObject {
  let compact: JsonObject = {};
  const pointedAt = plan.pointedAt.get(schema);
  for (const keyword in schema) {
    const value = schema[keyword];
    if (value === undefined || (!pointedAt?.has(keyword) && isNoise(keyword, value, plan))) continue;
    const member = compactMember(schema, keyword, subject, plan);
    // A reference can point at any key, and assigning to `__proto__` would not add one.
    if (keyword === "__proto__") compact = { ...compact, [keyword]: member };
    else if (!DEFINITIONS.has(keyword) || !isEmptyObject(member)) compact[keyword] = member;
  }
  // Model APIs refuse an array that has no `items`.
  const isList = Array.isArray(schema.type) ? schema.type.includes("array") : schema.type === "array";
  if (isList && !plan.tracksEvaluation) compact.items ??= {};
  if (schema === plan.root) {
    // The root's own prose repeats the tool's, so only a warning in it stays.
    const warnings = extractWarnings(schema.description);
    return warnings ? { ...compact, description: warnings } : compact;
  }
  const description = keepsProse ? schema.description : shortenParameterProse(schema, subject.name, subject.isOptional);
  if (description) compact.description = description;
  const example = Array.isArray(schema.examples) ? schema.examples[0] : schema.example;
  const isShownOtherwise = description || schema.enum || schema.format || schema.default;
  if (typeof example === "string" && example.length <= MAX_EXAMPLE && !isShownOtherwise) compact.examples = [example];
  return compact;
}

function isNoise(keyword: string, value: Json, plan: CompactionPlan): boolean {
  if (keyword === "additionalProperties") return !plan.tracksEvaluation && (value === true || isEmptyObject(value));
  if (IDENTIFIERS.has(keyword)) return !plan.hasReferences;
  if (NO_OP_VALUES.get(keyword)?.includes(JSON.stringify(value))) return true;
  return !MEANINGFUL.has(keyword) && !HOLDS_SCHEMAS.has(keyword) && !HOLDS_NAMED.has(keyword);
}

function compactMember(schema: JsonObject, keyword: string, subject: SchemaSubject, plan: CompactionPlan): Json {
  const value = schema[keyword] as Json;
  const compact = (child: Json, about = subject, keepsProse = false): Json =>
    isObject(child) ? compactNode(child, about, plan, keepsProse) : child;
  if (HOLDS_SCHEMAS.has(keyword)) return Array.isArray(value) ? value.map((child) => compact(child)) : compact(value);
  if (!HOLDS_NAMED.has(keyword) || !isObject(value)) return value;

  const required = new Set(Array.isArray(schema.required) ? schema.required : []);
  const members: [string, Json][] = [];
  for (const [name, child] of DEFINITIONS.has(keyword) ? listReachedDefinitions(value, plan) : Object.entries(value)) {
    if (child === undefined) continue;
    const isOptional = keyword === "properties" && !required.has(name);
    members.push([
      name,
      compact(child, { name, isOptional }, value === plan.root.properties && plan.keepProse.has(name)),
    ]);
  }
  return Object.fromEntries(members);
}

function isEmptyObject(value: Json): boolean {
  return isObject(value) && Object.keys(value).length === 0;
}
