import { toOneLine } from "../../system/printable.ts";
import type { CompiledGroup, ToolRoute } from "../group.ts";
import { createIndex, rankDocuments, type SearchIndex } from "../search/rank.ts";
import { formatSignature } from "../shorten/signature.ts";
import { getShortDescription } from "./short-tool.ts";
import type { Summaries } from "./summaries.ts";
import { listModelRoutes } from "./visibility.ts";

const DEFAULT_MATCHES = 8;

const indexes = new WeakMap<CompiledGroup, SearchIndex>();

/** `name(required, optional?): summary`. */
export function formatToolLine(route: ToolRoute, summaries: Summaries, name: string = route.name): string {
  const summary = getShortDescription(route, "stub", summaries);
  return toOneLine(formatSignature({ ...route.definition, name }) + (summary ? `: ${summary}` : ""));
}

/** The tools that best match `query`, the best first. */
export function searchTools(
  compiled: CompiledGroup,
  query: string,
  { server, limit = DEFAULT_MATCHES }: { server?: string; limit?: number } = {},
): ToolRoute[] {
  const routes = listModelRoutes(compiled);
  const index =
    indexes.get(compiled) ?? createIndex(routes.map((route) => ({ tool: route.definition, server: route.server })));
  indexes.set(compiled, index);
  const accept = server === undefined ? undefined : (position: number): boolean => routes[position]?.server === server;
  return rankDocuments(index, query, { limit, accept }).map((position) => routes[position] as ToolRoute);
}
