import { listSubschemas } from "../protocol/subschemas.ts";
import { asObject, type JsonObject } from "../system/json.ts";

/** What Anthropic's API takes as the name of a parameter. */
const PARAMETER_NAME = /^[\w.-]{1,64}$/;

/** Clients and model APIs may refuse a tool name with any other character. */
export function isPlainName(name: string): boolean {
  return /^[\w-]+$/.test(name);
}

function* listRisksWithin(schema: JsonObject): Generator<string> {
  for (const keyword of ["exclusiveMinimum", "exclusiveMaximum", "required"])
    if (typeof schema[keyword] === "boolean") yield `the old form "${keyword}": ${schema[keyword]}`;
  if (Array.isArray(schema.items)) yield 'the old form of "items" as a list';
  for (const [keyword, value] of Object.entries(schema))
    for (const child of listSubschemas(keyword, value)) yield* listRisksWithin(child);
}

/** What in an input schema makes some model API refuse the whole request, a phrase each. */
export function findSchemaRisks(schema: JsonObject = {}): string[] {
  const unions = ["anyOf", "oneOf", "allOf"].filter((keyword) => schema[keyword]);
  const names = Object.keys(asObject(schema.properties)).filter((name) => !PARAMETER_NAME.test(name));
  return [
    ...unions.map((keyword) => `${keyword} at the top of a schema`),
    ...names.map((name) => `the parameter name "${name}"`),
    ...new Set(listRisksWithin(schema)),
  ];
}
