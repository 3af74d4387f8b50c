import { ITEM, Outline } from "../../middleware/shorten/outline.ts";
import type { Tool } from "../../protocol/catalog.ts";
import type { JsonObject } from "../../system/json.ts";
import { oneLine } from "../../system/printable.ts";

/** Root keywords that the parameter lines say already, or that tell a caller nothing. */
const TOLD = new Set(["$schema", "type", "properties", "required", "additionalProperties", "title", "description"]);

function parameterLine(outline: Outline, name: string, schema: JsonObject): string {
  const { type: _type, title: _title, description, enum: values, default: fallback, ...rest } = schema;
  const itemTypes = outline.typesAt([name, ITEM]).join(" or ");
  const types = outline.typesAt([name]).map((type) => (type === "array" && itemTypes ? `array of ${itemTypes}` : type));
  if (JSON.stringify(rest.items) === `{"type":"${itemTypes}"}`) delete rest.items;
  const facts = [
    Array.isArray(values) ? values.map((value) => JSON.stringify(value)).join(" | ") : types.join(" or ") || "any",
    ...(outline.isRequired(name) ? ["required"] : []),
    ...(fallback === undefined ? [] : [`default ${JSON.stringify(fallback)}`]),
  ];
  const details = [
    ...(typeof description === "string" && description ? [description] : []),
    ...(Object.keys(rest).length > 0 ? [JSON.stringify(rest)] : []),
  ];
  return `  ${oneLine(`${name} (${facts.join(", ")})${details.length > 0 ? ": " : ""}${details.join(" ")}`)}`;
}

/** A line for each parameter. What a line cannot put in words follows as JSON Schema, so nothing is left out. */
export function parameterLines({ inputSchema }: Tool): string[] {
  const outline = new Outline(inputSchema);
  const lines = [...outline.parameters()].map(([name, schema]) => parameterLine(outline, name, schema));
  const rest = Object.entries(inputSchema).filter(([keyword]) => !TOLD.has(keyword));
  return [
    lines.length > 0 ? "Parameters:" : "Parameters: none",
    ...lines,
    ...(rest.length > 0 ? [`Also in its schema: ${oneLine(JSON.stringify(Object.fromEntries(rest)))}`] : []),
  ];
}
