import type { Exposure, ToolEntry } from "../../config/model.ts";
import type { Tool } from "../../protocol/catalog.ts";
import { asObject, type JsonObject } from "../../system/json.ts";
import { isNamedBy } from "../compile/patterns.ts";
import type { ToolRoute } from "../group.ts";
import { findShownName, listParameters } from "../mapping/parameters.ts";
import { compactSchema } from "../shorten/compact-schema.ts";
import { extractWarnings, joinSentences, shortenDescription } from "../shorten/prose.ts";
import { toStubSchema } from "../shorten/stub-schema.ts";
import { findStoredSummary, type Summaries } from "./summaries.ts";

interface ShortDescription {
  /** What was shortened, which is the backend's description with its secrets masked and any `allow` rule added. */
  full: string;
  short: string;
}

// Cached by the backend's objects, which stay the same when another backend changes and the group is compiled again.
const descriptions = { compact: new WeakMap<Tool, ShortDescription>(), stub: new WeakMap<Tool, ShortDescription>() };
const schemas = { compact: new WeakMap<JsonObject, JsonObject>(), stub: new WeakMap<JsonObject, JsonObject>() };

function isExempt({ group, name, server, original }: ToolRoute): boolean {
  return isNamedBy(group.noCompressTools, name, server, original.name);
}

/** False when the description always shows as it was written. */
export function takesSummary(route: ToolRoute): boolean {
  return route.entry.description === undefined && !isExempt(route);
}

export function getShortDescription(
  route: ToolRoute,
  mode: "compact" | "stub",
  summaries: Summaries,
): string | undefined {
  const { definition, original, group } = route;
  if (!takesSummary(route)) return definition.description;
  const stored = findStoredSummary(route, summaries);
  if (stored !== undefined) return addWarnings(stored, definition);
  if (group.compressionFallbackBehavior === "original") return definition.description;
  if (group.compressionFallbackBehavior === "blank") return "";
  const full = definition.description ?? "";
  const known = descriptions[mode].get(original);
  const short = known?.full === full ? known.short : shortenDescription(full, mode);
  descriptions[mode].set(original, { full, short });
  return short || undefined;
}

/** An agent wrote the summary, and may have left the server's warnings out. */
function addWarnings(summary: string, { description }: Tool): string {
  const warnings = extractWarnings(description);
  return summary.includes(warnings) ? summary : joinSentences([summary, warnings]);
}

/** The parameters that the user described. */
function listDescribedParameters({ inputSchema, argumentMapping }: ToolEntry): Set<string> {
  if (inputSchema) {
    const described = [...listParameters(inputSchema)].filter(([, schema]) => asObject(schema).description);
    return new Set(described.map(([name]) => name));
  }
  const rules = argumentMapping?.type === "template" ? [...argumentMapping.rules.values()] : [];
  return new Set(rules.flatMap((rule) => ("source" in rule && rule.description ? (findShownName(rule) ?? []) : [])));
}

function getShortSchema({ definition: { inputSchema }, entry }: ToolRoute, mode: "compact" | "stub"): JsonObject {
  // All the prose in an override is the user's, however deep it lies.
  if (mode === "compact" && entry.inputSchema) return inputSchema;
  const shorten = mode === "compact" ? compactSchema : toStubSchema;
  const schema = schemas[mode].get(inputSchema) ?? shorten(inputSchema, listDescribedParameters(entry));
  schemas[mode].set(inputSchema, schema);
  return schema;
}

/** One tool as a mode lists it. `search` lists only pinned tools, which are whole; it gives the others as stubs. */
export function shortenTool(route: ToolRoute, mode: Exposure, summaries: Summaries): Tool {
  if (mode === "full" || (mode === "search" && route.entry.pinned) || isExempt(route)) return route.definition;
  const form = mode === "compact" ? mode : "stub";
  return {
    ...route.definition,
    description: getShortDescription(route, form, summaries),
    inputSchema: getShortSchema(route, form),
  };
}
