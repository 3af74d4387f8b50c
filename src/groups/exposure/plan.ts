import type { Exposure } from "../../config/model.ts";
import type { Tool } from "../../protocol/catalog.ts";
import { restoreNumbers } from "../../protocol/exact.ts";
import { asObject, type JsonObject } from "../../system/json.ts";
import type { CompiledGroup, ToolRoute } from "../group.ts";
import { ALWAYS_LOAD, type Helper, type Helpers, routeHelpers } from "./helpers.ts";
import { isOverlong, writeInstructions, writeSearchInstructions } from "./instructions.ts";
import { shortenTool } from "./short-tool.ts";
import type { Summaries } from "./summaries.ts";

export interface ExposureOptions {
  /** In place of the first group's own. */
  exposure?: Exposure;
  /** With no helper tools no result is cut, and `search` lists stubs, since nothing could be searched for. */
  hasNoHelpers?: boolean;
  /** Leaves out every helper tool but this one. */
  onlyHelper?: Helper;
  /** By default arguments are checked in `stub` and `search`, which do not show whole schemas. */
  checksArguments?: boolean;
}

/** How compiled groups are shown to a client, and what it can call. */
export interface ExposurePlan {
  compiled: CompiledGroup;
  mode: Exposure;
  helpers: Helpers;
  /** The route table: the groups' tools and the helper tools, by the names that a client calls. */
  routes: ReadonlyMap<string, ToolRoute>;
  /** True when tools are found by searching, and not listed. */
  isSearched: boolean;
  checksArguments: boolean;
}

function hidesSchemas(mode: Exposure): boolean {
  return mode === "stub" || mode === "search";
}

export function planExposure(compiled: CompiledGroup, options: ExposureOptions = {}): ExposurePlan {
  const { exposure: mode = compiled.groups[0]?.exposure ?? "full", hasNoHelpers, onlyHelper } = options;
  const offered = hasNoHelpers ? [] : routeHelpers(compiled, mode, isOverlong(compiled) ? ["get_server_info"] : []);
  const helpers: Helpers = new Map([...offered].filter(([id]) => !onlyHelper || id === onlyHelper));
  const helperRows = Array.from(helpers.values(), (route) => [route.name, route] as const);
  return {
    compiled,
    mode,
    helpers,
    routes: helpers.size > 0 ? new Map([...compiled.tools, ...helperRows]) : compiled.tools,
    isSearched: mode === "search" && !hasNoHelpers,
    checksArguments: options.checksArguments ?? hidesSchemas(mode),
  };
}

/** A result is cut only where the rest can be read. */
export function findResultLimit({ helpers }: ExposurePlan, route: ToolRoute): number | undefined {
  const canBeLong = !route.helper || route.helper === "run_script";
  return helpers.has("read_result") && canBeLong ? route.group.maxResultChars : undefined;
}

/** A client checks results against `outputSchema`, so a tool whose results we may change has none. */
export function withResultRules(plan: ExposurePlan, route: ToolRoute, tool: Tool = route.definition): Tool {
  const mayChange =
    route.entry.resultMapping || route.group.redact.length > 0 || findResultLimit(plan, route) !== undefined;
  if (!tool.outputSchema || !mayChange) return tool;
  const { outputSchema: _, ...rest } = tool;
  return rest;
}

/** A definition or a part of one as JSON text, with its numbers as the backend wrote them. */
export function toExactJson(definition: JsonObject, { exactNumbers }: CompiledGroup): string {
  return restoreNumbers(JSON.stringify(definition), exactNumbers);
}

/** The refusal of arguments that do not fit. An agent that was not shown the whole schema is given it here. */
export function explainInvalidArguments(
  { mode, compiled }: ExposurePlan,
  { definition }: ToolRoute,
  problems: string[],
): string {
  const schema = hidesSchemas(mode) ? [`The schema: ${toExactJson(definition.inputSchema, compiled)}`] : [];
  return ["The arguments do not fit the tool's schema, so it was not called.", ...problems, ...schema].join("\n");
}

/** What `tools/list` holds. The tools named in `expanded` are whole. */
export function listExposedTools(plan: ExposurePlan, summaries: Summaries, expanded: readonly string[] = []): Tool[] {
  const { compiled, mode, isSearched } = plan;
  // Outside `search`, `supplementTools` lists this helper, and only for a client that cuts instructions.
  const helpers = [...plan.helpers].flatMap(([id, route]) =>
    id === "get_server_info" && !isSearched ? [] : route.definition,
  );
  const whole = new Set(expanded.filter((name) => !plan.routes.get(name)?.helper));
  const routes = [...compiled.tools.values()].filter(
    ({ name, entry }) => !isSearched || entry.pinned || whole.has(name),
  );
  const tools = routes.map((route) => {
    const tool = withResultRules(plan, route, shortenTool(route, whole.has(route.name) ? "full" : mode, summaries));
    return isSearched && route.entry.pinned ? { ...tool, _meta: { ...asObject(tool._meta), ...ALWAYS_LOAD } } : tool;
  });
  return isSearched ? [...helpers, ...tools] : [...tools, ...helpers];
}

export function instructionsOf(
  { compiled, helpers, isSearched }: ExposurePlan,
  clientInfo?: JsonObject,
): string | undefined {
  if (isSearched) return writeSearchInstructions(compiled, helpers);
  return writeInstructions(compiled, helpers, clientInfo) || undefined;
}

/** All that an agent is shown of compiled groups in a mode, helper tools included. */
export function describeExposure(
  compiled: CompiledGroup,
  exposure: Exposure,
  summaries: Summaries,
): { tools: Tool[]; instructions: string | undefined } {
  const plan = planExposure(compiled, { exposure });
  return { tools: listExposedTools(plan, summaries), instructions: instructionsOf(plan) };
}
