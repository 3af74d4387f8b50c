import { isObject, type Json, type JsonObject } from "../system/json.ts";

// Schemas are walked by position, never by key alone: a parameter may well be named `title`, `type` or `$ref`.

export const DEFINITIONS = new Set(["$defs", "definitions"]);

/** Keywords whose value maps names to schemas. */
export const HOLDS_NAMED = new Set([
  ...DEFINITIONS,
  ...["properties", "patternProperties", "dependentSchemas", "dependencies"],
]);

/** Keywords whose value is a schema or a list of them. */
export const HOLDS_SCHEMAS = new Set([
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else"],
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"],
]);

/** The schemas, other than `true` and `false`, that one keyword of a schema holds. */
export function listSubschemas(keyword: string, value: Json | undefined): JsonObject[] {
  if (HOLDS_NAMED.has(keyword)) return isObject(value) ? Object.values(value).filter(isObject) : [];
  if (!HOLDS_SCHEMAS.has(keyword)) return [];
  return (Array.isArray(value) ? value : [value]).filter(isObject);
}

/** Visits a schema and every schema inside it. */
export function forEachSchema(schema: Json | undefined, visit: (schema: JsonObject) => void): void {
  if (!isObject(schema)) return;
  visit(schema);
  for (const keyword in schema)
    for (const child of listSubschemas(keyword, schema[keyword])) forEachSchema(child, visit);
}
