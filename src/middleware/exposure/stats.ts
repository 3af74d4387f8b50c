import type { JsonObject } from "../../system/json.ts";
import type { ToolRoute } from "../group.ts";
import { listTokens, toolTokens } from "../tokens.ts";
import { type Figures, usageReport } from "../usage/report.ts";
import { costByMode, countInTurns } from "./cost.ts";
import { type Answer, serversNamed } from "./request.ts";
import { instructionsOf, listedTools } from "./shown.ts";
import { storedSummary, summaryFile } from "./summaries.ts";
import { modelRoutes } from "./visibility.ts";

function callFigures(figures: Figures | undefined): JsonObject {
  if (!figures?.calls) return { calls: 0 };
  const { calls, failures, medianMs, meanBytes } = figures;
  return { calls, failures, medianMs, meanBytes };
}

/** What the groups cost this client, and how much they are used. */
export const stats: Answer<{ serverName?: string; detailLevel?: string }> = async (stage, args, { owner }) => {
  await countInTurns(stage.showing.compiled);
  const { showing, view, expansions } = stage;
  const { compiled } = showing;
  const names = serversNamed(compiled, args.serverName);
  const summaries = summaryFile().read();
  const expanded = expansions.of(owner) ?? [];
  const listed = listedTools(showing, summaries, owner.audience ? expanded : []);
  const helpers = new Set(showing.helpers.values());
  const shown = new Map(listed.filter((tool) => !helpers.has(tool)).map((tool) => [tool.name, toolTokens(tool)]));
  const usage = usageReport(view.hub, compiled);
  const usageByTool = new Map(usage.tools.map((tool) => [tool.name, tool]));

  const costsOf = (routes: ToolRoute[]): JsonObject => ({
    summaries: routes.filter((route) => storedSummary(route, summaries)).length,
    fullTokens: listTokens(routes.map((route) => route.definition)),
    shownTokens: routes.reduce((sum, route) => sum + (shown.get(route.name) ?? 0), 0),
  });
  const servers = names.map((name) => {
    const routes = modelRoutes(compiled).filter((route) => route.server === name);
    const byTool = (args.detailLevel === "full" ? routes : undefined)?.map((route) => ({
      name: route.name,
      ...costsOf([route]),
      ...callFigures(usageByTool.get(route.name)),
    }));
    const calls = callFigures(usage.servers.find(({ server }) => server === name));
    return {
      name,
      state: view.hub.backends.get(name)?.state.kind,
      tools: routes.length,
      ...costsOf(routes),
      ...calls,
      byTool,
    };
  });
  return JSON.stringify({
    exposure: showing.mode,
    tools: modelRoutes(compiled).length,
    shownTokens: listTokens(listed, instructionsOf(showing)),
    tokensByMode: costByMode(compiled),
    ...callFigures(usage),
    session: expansions.sessionOf(owner),
    sessions: expansions.sessions(),
    expanded,
    servers,
  });
};
