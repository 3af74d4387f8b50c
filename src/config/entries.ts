import { asObject, asString, isEmpty, isObject, type JsonObject } from "../system/json.ts";
import { findNearest } from "../system/nearest.ts";
import { readAllowRules } from "./allow.ts";
import type { Scope } from "./document.ts";
import { readArgumentMapping } from "./mappings.ts";
import type { PromptEntry, ResourceEntry, ToolEntry } from "./model.ts";
import { parseObject, parseValue, withDefaults } from "./parse.ts";
import { isPattern } from "./patterns.ts";
import { annotationsSchema, promptSchema, resourceSchema, resultMappingSchema, toolSchema } from "./schema.ts";
import type { Variables } from "./variables.ts";

export interface EntryContext {
  variables: Variables;
  /** Undefined when a backend has this name. Otherwise `meant` is the nearest backend's name, if one is near. */
  missingBackend(name: string): { meant?: string } | undefined;
}

/** Whether an entry names one tool of one backend. */
export function isExact({ serverName, originalName }: Pick<ToolEntry, "serverName" | "originalName">): boolean {
  return !isPattern(serverName) && !isPattern(originalName);
}

/** Reports an unknown backend, and returns the one that was most likely meant. */
function checkBackend(scope: Scope, serverName: string | undefined, context: EntryContext): string | undefined {
  const missing = serverName === undefined || isPattern(serverName) ? undefined : context.missingBackend(serverName);
  if (!missing) return undefined;
  scope.fail(
    ["serverName"],
    `There is no backend "${serverName}".${missing.meant ? ` Did you mean "${missing.meant}"?` : ""}`,
  );
  return missing.meant;
}

/** An empty object is no override. */
function unlessEmpty(value: Record<string, unknown> | undefined): JsonObject | undefined {
  return isEmpty(value) ? undefined : (value as JsonObject);
}

/** The tools that a faulty entry was meant for. They stay hidden, or a pattern would expose them without its rules. */
function guessMeantTools(
  written: JsonObject,
  meantBackend: string | undefined,
): Pick<ToolEntry, "serverName" | "originalName"> {
  const keys = Object.keys(written);
  const meantKeys = keys.map((key) =>
    Object.hasOwn(toolSchema.shape, key) ? key : findNearest(key, Object.keys(toolSchema.shape), 1)[0],
  );
  const hasRules = meantKeys.some((key) => key !== "serverName" && key !== "originalName");
  const nameIn = (wanted: string): string => {
    const name = written[wanted] ?? written[keys[meantKeys.indexOf(wanted)] ?? wanted];
    return typeof name === "string" && name ? name : hasRules ? "*" : "";
  };
  return { serverName: (hasRules && meantBackend) || nameIn("serverName"), originalName: nameIn("originalName") };
}

/** Reports the faults in the `inputSchema` and `annotations` of a tool entry or a saved script. */
export function checkToolDefinition(scope: Scope, inputSchema?: JsonObject, annotations?: JsonObject): void {
  if ((inputSchema?.type ?? "object") !== "object")
    scope.fail(["inputSchema", "type"], 'The "type" of an "inputSchema" must be "object".');
  if (annotations) parseObject(scope, annotationsSchema, annotations, ["annotations"]);
}

export function readToolEntry(scope: Scope, value: unknown, context: EntryContext): ToolEntry {
  const written = parseObject(scope, toolSchema, value);
  const { serverName = "", originalName = "", name, prefix } = written;
  const meantBackend = checkBackend(scope, written.serverName, context);
  const matchesMany = !isExact({ serverName, originalName });
  if (matchesMany && name !== undefined)
    scope.fail(["name"], 'A pattern cannot have a "name", since it may match many tools. Use "prefix".', "key");
  if (!matchesMany && prefix !== undefined)
    scope.warn(["prefix"], '"prefix" applies only to a pattern. Use "name" to rename one tool.', "key");

  const inputSchema = unlessEmpty(written.inputSchema);
  const annotations = unlessEmpty(written.annotations);
  checkToolDefinition(scope, inputSchema, annotations);
  const argumentMapping =
    unlessEmpty(written.argumentMapping) && readArgumentMapping(scope, written.argumentMapping, context.variables);
  const resultMapping =
    unlessEmpty(written.resultMapping) &&
    parseValue(scope, resultMappingSchema, written.resultMapping, ["resultMapping"]);
  const allow = unlessEmpty(written.allow) && readAllowRules(scope, written.allow as JsonObject, context.variables);

  const place = scope.document.place(scope.path);
  const fault = scope.summary;
  const naming = matchesMany ? { prefix, name: undefined } : { name, prefix: undefined };
  if (fault) return { ...guessMeantTools(asObject(value), meantBackend), ...naming, fault, place };
  // Spreading these into a new object is slow, and a group may have thousands of entries.
  return Object.assign(withDefaults(toolSchema, written), naming, {
    inputSchema,
    annotations,
    argumentMapping,
    resultMapping,
    allow,
    exactNumbers: (inputSchema ?? argumentMapping ?? allow) && Object.fromEntries(scope.findLongNumbers(value)),
    place,
  });
}

/**
 * Reads an entry of a group that is not served for its names alone, which still tell whose lock is whose. One that uses
 * a variable is read in full, so that the variable's value is masked in every group.
 */
export function skimToolEntry(scope: Scope, value: unknown, context: EntryContext): ToolEntry {
  const { serverName, originalName, argumentMapping, allow } = asObject(value);
  if (JSON.stringify([argumentMapping, allow]).includes("${")) return readToolEntry(scope, value, context);
  return {
    serverName: asString(serverName),
    originalName: asString(originalName),
    fault: "The entry was not read.",
    place: scope.document.place(scope.path),
  };
}

function warnOfOverrides(scope: Scope, overrides: object): void {
  for (const key of Object.keys(overrides))
    scope.warn([key], `"${key}" is ignored beside "*". Give the one that it is meant for an entry of its own.`, "key");
}

export function readResourceEntry(scope: Scope, value: unknown, context: EntryContext): ResourceEntry | undefined {
  const { serverName, originalUri, uri = originalUri, ...overrides } = parseObject(scope, resourceSchema, value);
  if (isObject(value) && value.uri === undefined && value.originalUri === undefined)
    scope.fail([], '"uri" is missing.');
  checkBackend(scope, serverName, context);
  if (originalUri && uri !== originalUri)
    scope.fail(["originalUri"], '"originalUri" is another name for "uri". Keep one.', "key");
  if (uri === "*") warnOfOverrides(scope, overrides);
  if (scope.summary || !serverName || !uri) return undefined;
  return { serverName, uri, overrides, place: scope.document.place(scope.path) };
}

export function readPromptEntry(scope: Scope, value: unknown, context: EntryContext): PromptEntry | undefined {
  const { serverName, name, ...overrides } = parseObject(scope, promptSchema, value);
  checkBackend(scope, serverName, context);
  if (name === "*") warnOfOverrides(scope, overrides);
  if (scope.summary || !serverName || !name) return undefined;
  return { serverName, name, overrides, place: scope.document.place(scope.path) };
}
