import type { ListName, Lists } from "../protocol/catalog.ts";
import type { Era } from "../protocol/eras.ts";
import { findHeaderProblem } from "../protocol/header-params.ts";
import { isObject, isTooDeep, type Json, type JsonObject, MAX_DEPTH } from "../system/json.ts";
import { isCompilable } from "./output-schema.ts";

export interface ListOrigin {
  era: Era;
  isRemote: boolean;
}

type DefinitionCheck = (value: Json) => boolean;
const isString: DefinitionCheck = (value) => typeof value === "string";
const isBoolean: DefinitionCheck = (value) => typeof value === "boolean";
const isIconList: DefinitionCheck = (value) =>
  Array.isArray(value) && value.every((i) => isObject(i) && typeof i.src === "string");

const COMMON = { title: isString, description: isString, annotations: isObject, _meta: isObject, icons: isIconList };
const HINTS = {
  title: isString,
  readOnlyHint: isBoolean,
  destructiveHint: isBoolean,
  idempotentHint: isBoolean,
  openWorldHint: isBoolean,
};
const ICON: Record<string, DefinitionCheck> = {
  mimeType: isString,
  sizes: (value) => Array.isArray(value) && value.every(isString),
  theme: (value) => value === "light" || value === "dark",
};
const RESOURCE_HINTS: Record<string, DefinitionCheck> = {
  audience: (value) => Array.isArray(value) && value.every((role) => role === "user" || role === "assistant"),
  priority: (value) => typeof value === "number" && value >= 0 && value <= 1,
  lastModified: (value) =>
    typeof value === "string" && /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/.test(value),
};

/** Clients refuse a whole list over one optional field of the wrong type, most often a `null`. */
function dropMistyped(item: JsonObject, checks: Record<string, DefinitionCheck>): void {
  for (const [key, check] of Object.entries(checks)) {
    const value = item[key];
    if (value !== undefined && !check(value)) delete item[key];
  }
}

function repairMembers(schema: JsonObject): void {
  dropMistyped(schema, { properties: isObject, required: Array.isArray, $schema: isString });
  if (Array.isArray(schema.required)) schema.required = schema.required.filter(isString);
  if (!isObject(schema.properties)) return;
  for (const [name, property] of Object.entries(schema.properties)) {
    if (!isObject(property)) schema.properties[name] = property === false ? { not: {} } : {};
  }
}

function repairTool(tool: JsonObject, origin: ListOrigin): string | undefined {
  dropMistyped(tool, { outputSchema: isObject, execution: isObject });
  if (isObject(tool.annotations)) dropMistyped(tool.annotations, HINTS);
  // The proxy starts a task only for a tool that requires one.
  if (isObject(tool.execution) && tool.execution.taskSupport !== "required") {
    delete tool.execution.taskSupport;
    if (Object.keys(tool.execution).length === 0) delete tool.execution;
  }
  const input = tool.inputSchema ?? {};
  if (!isObject(input) || ![input.type ?? "object"].flat().includes("object"))
    return "its inputSchema is not for an object";
  input.type = "object";
  repairMembers(input);
  input.properties ??= {};
  tool.inputSchema = input;
  if (isObject(tool.outputSchema)) {
    repairMembers(tool.outputSchema);
    if (origin.era === "legacy") tool.outputSchema.type ??= "object";
    if (!isCompilable(tool.outputSchema)) delete tool.outputSchema;
  }
  return origin.isRemote ? findHeaderProblem(input) : undefined;
}

function repairResource(resource: JsonObject): undefined {
  dropMistyped(resource, { name: isString, mimeType: isString, size: (value) => typeof value === "number" });
  if (isObject(resource.annotations)) dropMistyped(resource.annotations, RESOURCE_HINTS);
  resource.name ??= resource.uri ?? resource.uriTemplate;
}

function repairPrompt(prompt: JsonObject): undefined {
  dropMistyped(prompt, { arguments: Array.isArray });
  if (!Array.isArray(prompt.arguments)) return;
  const named = prompt.arguments.filter(isObject).filter((argument) => typeof argument.name === "string");
  for (const argument of named) dropMistyped(argument, { title: isString, description: isString, required: isBoolean });
  prompt.arguments = named;
}

const KINDS: Record<ListName, { key: string; repair(item: JsonObject, origin: ListOrigin): string | undefined }> = {
  tools: { key: "name", repair: repairTool },
  resources: { key: "uri", repair: repairResource },
  resourceTemplates: { key: "uriTemplate", repair: repairResource },
  prompts: { key: "name", repair: repairPrompt },
};

/** Repairs, in place, definitions that would make a client drop the whole list, and leaves out those beyond repair. */
export function repairList<Name extends ListName>(
  name: Name,
  items: Json[],
  origin: ListOrigin,
): { kept: Lists[Name]; problems: string[] } {
  const { key, repair } = KINDS[name];
  const kept = new Map<string, JsonObject>();
  const problems: string[] = [];
  for (const item of items) {
    const id = isObject(item) ? item[key] : undefined;
    if (!isObject(item) || typeof id !== "string" || id === "") {
      problems.push(`One of its ${name} is left out: it has no ${key}.`);
      continue;
    }
    dropMistyped(item, COMMON);
    for (const icon of (item.icons ?? []) as JsonObject[]) dropMistyped(icon, ICON);
    let problem: string | undefined;
    if (kept.has(id)) problem = "it is listed twice, and the first is used";
    else if (Object.values(item).some((field) => isTooDeep(field)))
      problem = `it nests deeper than ${MAX_DEPTH} levels`;
    else problem = repair(item, origin);
    if (problem) problems.push(`"${id}" is left out: ${problem}.`);
    else kept.set(id, item);
  }
  return { kept: [...kept.values()] as Lists[Name], problems };
}
