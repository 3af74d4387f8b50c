import type { Backend } from "../../backend/backend.ts";
import { findStateFor } from "../../backend/overall-state.ts";
import { countInTurns, measureCostByMode } from "../../groups/exposure/cost.ts";
import { instructionsOf, listExposedTools } from "../../groups/exposure/plan.ts";
import { findStoredSummary, locateSummaries } from "../../groups/exposure/summaries.ts";
import { listModelRoutes } from "../../groups/exposure/visibility.ts";
import type { ToolRoute } from "../../groups/group.ts";
import { countToolTokens, listTokens } from "../../groups/tokens.ts";
import type { JsonObject } from "../../system/json.ts";
import type { Figures } from "../usage/figures.ts";
import { buildUsageReport } from "../usage/report.ts";
import { type HelperFunction, selectServers } from "./helper.ts";

function pickCallFigures(figures: Figures | undefined): JsonObject {
  if (!figures?.calls) return { calls: 0 };
  const { calls, failures, medianMs, meanBytes } = figures;
  return { calls, failures, medianMs, meanBytes };
}

/** What the groups cost this client, and how much they are used. */
export const stats: HelperFunction<{ serverName?: string; detailLevel?: string }> = async (
  host,
  args,
  { context: { session } },
) => {
  await countInTurns(host.plan.compiled);
  const { plan, runtime, expansions } = host;
  const { compiled } = plan;
  const names = selectServers(compiled, args.serverName);
  const summaries = locateSummaries().read();
  const expanded = expansions.of(session) ?? [];
  const listed = listExposedTools(plan, summaries, session.channel ? expanded : []);
  const helpers = new Set(Array.from(plan.helpers.values(), (route) => route.definition));
  const shown = new Map(listed.filter((tool) => !helpers.has(tool)).map((tool) => [tool.name, countToolTokens(tool)]));
  const usage = buildUsageReport(runtime, compiled);
  const usageByTool = new Map(usage.tools.map((tool) => [tool.name, tool]));

  const costsOf = (routes: ToolRoute[]): JsonObject => ({
    summaries: routes.filter((route) => findStoredSummary(route, summaries)).length,
    fullTokens: listTokens(routes.map((route) => route.definition)),
    shownTokens: routes.reduce((sum, route) => sum + (shown.get(route.name) ?? 0), 0),
  });
  const servers = names.map((name) => {
    const routes = listModelRoutes(compiled).filter((route) => route.server === name);
    const byTool = (args.detailLevel === "full" ? routes : undefined)?.map((route) => ({
      name: route.name,
      ...costsOf([route]),
      ...pickCallFigures(usageByTool.get(route.name)),
    }));
    const calls = pickCallFigures(usage.servers.find(({ server }) => server === name));
    return {
      name,
      state: findStateFor(runtime.pool, runtime.backends.get(name) as Backend, session).kind,
      tools: routes.length,
      ...costsOf(routes),
      ...calls,
      byTool,
    };
  });
  return JSON.stringify({
    exposure: plan.mode,
    tools: listModelRoutes(compiled).length,
    shownTokens: listTokens(listed, instructionsOf(plan)),
    tokensByMode: measureCostByMode(compiled),
    ...pickCallFigures(usage),
    session: expansions.sessionOf(session),
    sessions: expansions.sessions(),
    expanded,
    servers,
  });
};
