import { dropOutput, findCause } from "../../backend/advice.ts";
import { createUnknownNameError } from "../../config/select-groups.ts";
import { toExactJson } from "../../groups/exposure/plan.ts";
import { locateSummaries } from "../../groups/exposure/summaries.ts";
import { formatToolLine, searchTools } from "../../groups/exposure/tool-lines.ts";
import { listModelRoutes, qualifyName } from "../../groups/exposure/visibility.ts";
import type { ToolRoute } from "../../groups/group.ts";
import type { Tool } from "../../protocol/catalog.ts";
import { toOneLine, toPlainText } from "../../system/printable.ts";
import { redactMember } from "../../system/secrets.ts";
import { createShellCall, explainMissingTool, findTool } from "./find-tool.ts";
import { formatParameters } from "./parameters.ts";
import type { ShellJob, ShellReply } from "./reply.ts";

const MAX_CAUSE_CHARACTERS = 400;

const HINTS = { readOnlyHint: "read-only", destructiveHint: "destructive" };

function describeTool({ groupServer }: ShellJob, route: ToolRoute): Tool {
  const tool = groupServer.tool(route.name) ?? route.definition;
  return route.helper ? tool : { ...tool, server: route.server, originalName: route.original.name };
}

function replyWithJson({ groupServer }: ShellJob, value: object): ShellReply {
  return { json: toExactJson(JSON.parse(JSON.stringify(value, redactMember)), groupServer.compiled) };
}

/** A backend's failure and its advice on one line, since an agent reads this beside every list. */
function describeFailure(server: string, { reason, error }: { reason: string; error: string }): string {
  const causes = [...new Set([reason, findCause(reason, error)])].map((text) => text.replace(/\.$/, ""));
  const [, advice = ""] = dropOutput(error).split("\n");
  return `Backend "${server}" is down: ${causes.join(": ").slice(0, MAX_CAUSE_CHARACTERS)}. ${advice}`.trim();
}

/** Waits for the backends' lists as a client would, and warns of those whose tools are missing. */
async function whenListed({ groupServer, options, warnings, progress }: ShellJob): Promise<void> {
  const listed = groupServer.whenListed("tools");
  if (listed) progress("Waiting for backends to list their tools");
  await listed;
  const servers = groupServer.compiled.serversByTopic.tools;
  if (options.server !== undefined && !servers.has(options.server))
    throw createUnknownNameError("backend", options.server, servers);
  for (const server of options.server === undefined ? servers : [options.server]) {
    const { state, catalog } = groupServer.runtime.backends.get(server) ?? {};
    if (state?.kind === "failed") warnings.push(describeFailure(server, state));
    else if (!catalog) warnings.push(`Backend "${server}" is still starting, so its tools are missing.`);
  }
}

function replyWithTools(job: ShellJob, routes: ToolRoute[], whyNone: string): ShellReply {
  if (job.options.json)
    return replyWithJson(
      job,
      routes.map((route) => describeTool(job, route)),
    );
  if (routes.length === 0) job.warnings.push(whyNone);
  const summaries = locateSummaries().read();
  return { text: routes.map((route) => formatToolLine(route, summaries)).join("\n") };
}

export async function runTools(job: ShellJob): Promise<ShellReply> {
  const { groupServer, options } = job;
  await whenListed(job);
  const served = [...listModelRoutes(groupServer.compiled), ...groupServer.plan.helpers.values()];
  const routes = served.filter(({ server }) => server === (options.server ?? server));
  const advice =
    groupServer.runtime.backends.size > 0 ? 'Try "mcp-proxy validate --live".' : 'Add servers with "mcp-proxy admin".';
  return replyWithTools(job, routes, `There are no tools in group ${groupServer.groupNames.join(", ")}. ${advice}`);
}

export async function runSearch(job: ShellJob): Promise<ShellReply> {
  const { server, limit } = job.options;
  await whenListed(job);
  const routes = searchTools(job.groupServer.compiled, job.words.join(" "), {
    server,
    limit: Number(limit) || undefined,
  });
  return replyWithTools(job, routes, 'No tool matches. Try other words, or list them all with "mcp-cli tools".');
}

export async function runInfo(job: ShellJob): Promise<ShellReply> {
  const call = createShellCall(job);
  const route = await findTool(job, call);
  if (!route) return {};
  if ("kind" in route) throw explainMissingTool(job, call, route);
  const tool = describeTool(job, route);
  if (job.options.json) return replyWithJson(job, tool);
  const hints = Object.entries(HINTS).flatMap(([key, hint]) => (tool.annotations?.[key] === true ? [hint] : []));
  const origin = route.helper ? "added by the proxy" : qualifyName(route);
  const lines = [
    toOneLine(`${route.name} (${[origin, ...hints].join(", ")})`),
    ...(tool.description ? [toPlainText(tool.description).trim()] : []),
    ...formatParameters(tool, job.groupServer.compiled),
  ];
  return { text: lines.join("\n") };
}

export async function runStats(job: ShellJob): Promise<ShellReply> {
  const { groupServer } = job;
  // These load the tokenizer.
  const [{ buildUsageReport }, { formatUsage }, { countInTurns }] = await Promise.all([
    import("../../server/usage/report.ts"),
    import("../../reports/usage.ts"),
    import("../../groups/exposure/cost.ts"),
    whenListed(job),
  ]);
  await countInTurns(groupServer.compiled, ["full"]);
  const report = buildUsageReport(groupServer.runtime, groupServer.compiled);
  return job.options.json ? replyWithJson(job, report) : { text: formatUsage(report).join("\n") };
}
