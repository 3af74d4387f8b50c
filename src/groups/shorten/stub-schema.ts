import { DEFINITIONS, listSubschemas } from "../../protocol/subschemas.ts";
import { asObject, isObject, type Json, type JsonObject } from "../../system/json.ts";
import { ITEM, Outline, type PathStep } from "./outline.ts";
import { extractWarnings, joinSentences } from "./prose.ts";

const HEADER = "x-mcp-header";

/** Limits the depth of nested arrays, since a schema can refer to itself. */
const MAX_PATH = 4;

/** The longest enum that a stub shows, as characters of JSON. */
const MAX_ENUM = 160;

/**
 * A tool's top-level parameters: their names, types and warnings, which are required, and the short enums of those.
 * It accepts every call that the full schema does.
 * `keepProse` names the parameters whose description stays as written.
 */
export function toStubSchema(schema: JsonObject, keepProse: ReadonlySet<string> = new Set()): JsonObject {
  const outline = new Outline(schema);
  const read = new Set([schema]);
  const required: string[] = [];
  const properties = [...outline.parameters()].map(([name, declared]) => {
    const stub = describeType(outline, [name]);
    if (outline.isRequired(name)) {
      required.push(name);
      Object.assign(stub, describeChoices(outline, name, stub));
    }
    const own = keepProse.has(name) ? declared.description : undefined;
    const description = gatherWarnings(outline, declared, read, typeof own === "string" ? own : undefined);
    if (description) stub.description = description;
    return [name, Object.assign(stub, describeHeaders(outline, [name], declared))];
  });
  const stub: JsonObject = { type: "object", properties: Object.fromEntries(properties) };
  if (required.length > 0) stub.required = required;
  const warnings = gatherWarnings(outline, schema, read);
  if (warnings) stub.description = warnings;
  return stub;
}

/** Gemini refuses a list of types, so several become `anyOf`. */
function describeType(outline: Outline, path: PathStep[]): JsonObject {
  const types = path.length > MAX_PATH ? [] : outline.typesAt(path);
  // Model APIs refuse an array that has no `items`.
  const forms = types.map(
    (type): JsonObject => (type === "array" ? { type, items: describeType(outline, [...path, ITEM]) } : { type }),
  );
  return forms.length > 1 ? { anyOf: forms } : (forms[0] ?? {});
}

/** Gemini refuses an enum that mixes types, or holds an empty string. */
function describeChoices(outline: Outline, name: string, { type }: JsonObject): JsonObject | undefined {
  const kind = type === "integer" ? "number" : type;
  if (kind !== "string" && kind !== "number") return undefined;
  const choices = outline.choicesOf(name);
  if (!choices?.length || choices.length > MAX_ENUM || JSON.stringify(choices).length > MAX_ENUM) return undefined;
  return choices.every((choice) => typeof choice === kind && choice !== "") ? { enum: choices } : undefined;
}

/**
 * The warnings in a schema and in all that it holds or refers to. A field's warning follows the field's name, or it
 * would read as one about the whole. `ownProse` replaces the schema's own description. The schemas in `read` are
 * skipped, because their warnings are already shown elsewhere in this tool.
 */
function gatherWarnings(outline: Outline, start: JsonObject, read: Set<JsonObject>, ownProse?: string): string {
  const fieldsByWarning = new Map<string, Set<string | undefined>>();
  const queue: [schema: JsonObject, field?: string][] = [[start]];
  const visit = (child: Json | undefined, field: string | undefined): void => {
    if (!isObject(child) || read.has(child)) return;
    read.add(child);
    queue.push([child, field]);
  };
  read.add(start);
  for (const [schema, field] of queue) {
    const text = schema === start && ownProse !== undefined ? ownProse : extractWarnings(schema.description);
    if (text) fieldsByWarning.set(text, (fieldsByWarning.get(text) ?? new Set()).add(field));
    visit(outline.follow(schema), field);
    for (const [name, child] of Object.entries(asObject(schema.properties))) visit(child, name);
    for (const keyword in schema) {
      if (!DEFINITIONS.has(keyword)) for (const child of listSubschemas(keyword, schema[keyword])) visit(child, field);
    }
  }
  return joinSentences(
    [...fieldsByWarning].map(([text, fields]) => (fields.has(undefined) ? text : `${[...fields].join(", ")}: ${text}`)),
  );
}

/** A client copies these parameters into HTTP headers, and a call that lacks the headers is refused. */
function describeHeaders(outline: Outline, path: string[], declared: JsonObject): JsonObject | undefined {
  if (declared[HEADER] !== undefined) return { [HEADER]: declared[HEADER] };
  if (declared.properties === undefined) return undefined;
  const nested = Object.entries(asObject(declared.properties)).flatMap(([name, child]) => {
    const inner = describeHeaders(outline, [...path, name], asObject(child));
    return inner ? [[name, { ...describeType(outline, [...path, name]), ...inner }]] : [];
  });
  return nested.length > 0 ? { properties: Object.fromEntries(nested) } : undefined;
}
