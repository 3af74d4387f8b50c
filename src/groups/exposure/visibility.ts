import { didYouMean } from "../../system/nearest.ts";
import { isVisibleTo } from "../apps.ts";
import type { CompiledGroup, ToolIdentity, ToolRoute, UnavailableTool } from "../group.ts";

const known = new WeakMap<CompiledGroup, ToolRoute[]>();

/** True for a tool that only an MCP App's page may call. A client hides it from the model, and so must our helpers. */
export function isAppOnly({ definition }: ToolRoute): boolean {
  return !isVisibleTo("model", definition);
}

/** The tools that a model may find and call, in list order. */
export function listModelRoutes(compiled: CompiledGroup): ToolRoute[] {
  const routes = known.get(compiled) ?? [...compiled.tools.values()].filter((route) => !isAppOnly(route));
  known.set(compiled, routes);
  return routes;
}

/** `<server>/<originalName>`, which finds a tool whatever it is exposed as. */
export function qualifyName({ server, originalName }: ToolIdentity): string {
  return `${server}/${originalName}`;
}

/** Why a name cannot be called: its entry's fault if it has one, or else the nearest of `routes`. */
export function explainUnknownTool(routes: ToolRoute[], name: string, unavailable?: UnavailableTool): string {
  const spell = (route: ToolRoute): string => (name.includes("/") ? qualifyName(route) : route.name);
  const why = unavailable ? ` ${unavailable.message}` : didYouMean(name, new Set(routes.map(spell)), 3);
  return `Unknown tool: ${name.slice(0, 200)}.${why}`;
}
