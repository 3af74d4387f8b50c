import type { Backend } from "../../backend/backend.ts";
import { findStateFor } from "../../backend/overall-state.ts";
import type { BackendState } from "../../backend/state.ts";
import { locateSummaries } from "../../groups/exposure/summaries.ts";
import { listModelRoutes } from "../../groups/exposure/visibility.ts";
import type { CompiledGroup } from "../../groups/group.ts";
import type { JsonObject } from "../../system/json.ts";
import { plural } from "../../system/printable.ts";
import type { Runtime } from "../runtime.ts";
import { awaitRoute, formatFullDefinition, type HelperFunction, selectServers } from "./helper.ts";

/** The most tools that `list_tools` gives with no query and no limit. More would undo what `search` saves. */
const MAX_LISTED = 500;

/** Names the backends that have not listed, so that the agent does not conclude that their tools do not exist. */
function noteUnlistedServers(runtime: Runtime, compiled: CompiledGroup, server: string | undefined): string[] {
  const absent = selectServers(compiled, server).filter(
    (name) => compiled.serversByTopic.tools.has(name) && !runtime.catalogOf(name),
  );
  return absent.length > 0 ? [`No tools are known yet of ${absent.join(", ")}; get_server_info says why.`] : [];
}

export const listTools: HelperFunction<{ query?: string; server?: string; limit?: number }> = async (host, args) => {
  const { searchTools, formatToolLine } = await import("../../groups/exposure/tool-lines.ts");
  const { compiled } = host.plan;
  const { query = "", limit } = args;
  const server = args.server || undefined;
  const notes = noteUnlistedServers(host.runtime, compiled, server);
  const isSearch = !/^[\s*]*$/.test(query);
  const found = isSearch
    ? searchTools(compiled, query, { server, limit })
    : listModelRoutes(compiled).filter((route) => server === undefined || route.server === server);
  const shown = found.slice(0, limit ?? MAX_LISTED);
  if (found.length === 0) notes.unshift(isSearch ? "No tool matches. Try other words, or no query." : "No tools.");
  else if (limit === undefined && shown.length < found.length)
    notes.unshift(`${plural(found.length - shown.length, "more tool")}: give a query, a server or a limit.`);
  const summaries = locateSummaries().read();
  return [...shown.map((route) => formatToolLine(route, summaries)), ...notes].join("\n");
};

export const getToolSchema: HelperFunction<{ tool_name: string }> = async (host, { tool_name: name }, call) => {
  const listed = host.plan.routes.get(name);
  if (listed?.helper && !host.plan.compiled.tools.has(name)) return JSON.stringify(listed.definition);
  const route = await awaitRoute(host, call, name);
  return formatFullDefinition(host.plan, route);
};

function describeState(state: BackendState): JsonObject {
  if (state.kind === "failed") return { state: state.kind, error: state.error };
  return { state: state.kind === "stopped" ? "stopped (starts when called)" : state.kind };
}

export const getServerInfo: HelperFunction<{ server?: string }> = ({ runtime, plan: { compiled } }, args, call) => {
  const counts = new Map<string, number>();
  for (const { server } of listModelRoutes(compiled)) counts.set(server, (counts.get(server) ?? 0) + 1);
  const lines = selectServers(compiled, args.server).map((name) => {
    const state = findStateFor(runtime.pool, runtime.backends.get(name) as Backend, call.context.session);
    const instructions = compiled.instructions.find(({ server }) => server === name)?.text;
    return JSON.stringify({ name, ...describeState(state), tools: counts.get(name) ?? 0, instructions });
  });
  return `[${lines.join(",\n")}]`;
};
