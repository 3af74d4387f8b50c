import { isResolvable } from "../protocol/schema-refs.ts";
import { forEachSchema } from "../protocol/subschemas.ts";
import { isObject, type Json, type JsonObject, SCHEMA_TYPES } from "../system/json.ts";

type KeywordCheck = (value: Json) => boolean;

const isSchema: KeywordCheck = (value) => isObject(value) || typeof value === "boolean";

const FORMS: [keywords: string, check: KeywordCheck][] = [
  ["type", (value) => [value].flat().every((name) => SCHEMA_TYPES.includes(name))],
  ["enum", (value) => Array.isArray(value) && value.length > 0],
  ["required allOf anyOf oneOf", Array.isArray],
  ["properties patternProperties dependencies", isObject],
  ["items", (value) => isSchema(value) || Array.isArray(value)],
  ["additionalProperties propertyNames contains not if then else", isSchema],
  ["format pattern $ref", (value) => typeof value === "string"],
  ["uniqueItems nullable", (value) => typeof value === "boolean"],
  ["minimum maximum exclusiveMinimum exclusiveMaximum multipleOf", (value) => typeof value === "number"],
  ["minLength maxLength minItems maxItems minProperties maxProperties", (value) => typeof value === "number"],
  // Draft 4's spelling of `$id`, which Ajv refuses.
  ["id", () => false],
];
const CHECKS = new Map(FORMS.flatMap(([keywords, check]) => keywords.split(" ").map((name) => [name, check] as const)));

/** The official client compiles every output schema with Ajv as it lists, and fails the list if one does not compile. */
export function isCompilable(root: JsonObject): boolean {
  let isSound = true;
  forEachSchema(root, (schema) => {
    if (schema.nullable !== undefined && schema.type === undefined) isSound = false;
    for (const keyword in schema) isSound &&= CHECKS.get(keyword)?.(schema[keyword] as Json) ?? true;
  });
  return isSound && isResolvable(root);
}
