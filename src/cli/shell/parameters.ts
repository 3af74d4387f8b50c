import { toExactJson } from "../../groups/exposure/plan.ts";
import type { CompiledGroup } from "../../groups/group.ts";
import { ITEM, Outline, type PathStep } from "../../groups/shorten/outline.ts";
import type { Tool } from "../../protocol/catalog.ts";
import { asObject, isObject, type Json, type JsonObject } from "../../system/json.ts";
import { toOneLine } from "../../system/printable.ts";

/** Keywords that are described in words, or that are of no use to a caller. */
const DESCRIBED_KEYWORDS = ["$schema", "type", "title", "description", "properties", "required"];

function omitKeywords(schema: JsonObject, keywords: string[]): JsonObject {
  const isKept = ([keyword, value]: [string, unknown]): boolean =>
    !keywords.includes(keyword) && !(keyword === "additionalProperties" && typeof value === "boolean");
  return Object.fromEntries(Object.entries(schema).filter(isKept));
}

/** A line for each parameter, with its members below it. Any other keywords follow as JSON Schema. */
export function formatParameters({ inputSchema }: Tool, compiled: CompiledGroup): string[] {
  const outline = new Outline(inputSchema);
  const json = (value: Json): string => toExactJson(value as JsonObject, compiled);
  const rest = (schema: JsonObject): string[] => (Object.keys(schema).length > 0 ? [json(schema)] : []);

  const describe = (path: PathStep[], schema: JsonObject, isRequired: boolean, indent: string): string[] => {
    const items = isObject(schema.items) && !schema.properties ? schema.items : undefined;
    const itemTypes = outline.typesAt([...path, ITEM]).join(" or ");
    const types = outline.typesAt(path).map((type) => (type === "array" && itemTypes ? `array of ${itemTypes}` : type));
    const facts = [
      Array.isArray(schema.enum) ? schema.enum.map(json).join(" | ") : types.join(" or ") || "any",
      ...(isRequired ? ["required"] : []),
      ...(schema.default === undefined ? [] : [`default ${json(schema.default)}`]),
    ];
    const undescribed = omitKeywords(schema, [...DESCRIBED_KEYWORDS, "enum", "default", ...(items ? ["items"] : [])]);
    if (items && Object.keys(omitKeywords(items, DESCRIBED_KEYWORDS)).length > 0)
      undescribed.items = omitKeywords(items, DESCRIBED_KEYWORDS);
    const prose = [schema.description, items?.description].filter((text) => typeof text === "string" && text !== "");
    const details = [...prose, ...rest(undescribed)].join(" ");
    const { properties, required } = items ?? schema;
    const members = Object.entries(asObject(properties)).flatMap(([name, member]) => {
      const isNeeded = Array.isArray(required) && required.includes(name);
      return describe(items ? [...path, ITEM, name] : [...path, name], asObject(member), isNeeded, `${indent}  `);
    });
    return [indent + toOneLine(`${String(path.at(-1))} (${facts.join(", ")})${details && `: ${details}`}`), ...members];
  };

  const lines = [...outline.parameters()].flatMap(([name, schema]) =>
    describe([name], schema, outline.isRequired(name), "  "),
  );
  return [
    lines.length > 0 ? "Parameters:" : "Parameters: none",
    ...lines,
    ...rest(omitKeywords(inputSchema, DESCRIBED_KEYWORDS)).map((text) => `Also in its schema: ${toOneLine(text)}`),
  ];
}
