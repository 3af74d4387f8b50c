import { unknownName } from "../../config/select-groups.ts";
import { exactJson } from "../../middleware/exposure/exact-json.ts";
import { searchTools, toolLine } from "../../middleware/exposure/listing.ts";
import { summaryFile } from "../../middleware/exposure/summaries.ts";
import { modelRoutes, qualifiedName } from "../../middleware/exposure/visibility.ts";
import type { ToolRoute } from "../../middleware/group.ts";
import type { Tool } from "../../protocol/catalog.ts";
import { oneLine, plainText } from "../../system/printable.ts";
import { redactMember } from "../../system/secrets.ts";
import { findTool } from "./find-tool.ts";
import { parameterLines } from "./parameters.ts";
import type { Job, Reply } from "./reply.ts";

const HINTS = { readOnlyHint: "read-only", destructiveHint: "destructive" };

function definitionOf({ view }: Job, route: ToolRoute): Tool {
  return { ...(view.tool(route.name) ?? route.definition), server: route.server, originalName: route.original.name };
}

function asJson({ view }: Job, value: object): Reply {
  return { json: exactJson(JSON.parse(JSON.stringify(value, redactMember)), view.compiled) };
}

/** Waits for the backends' lists as a client would, and warns of those whose tools are missing. */
async function whenListed({ view, options, warnings, progress }: Job): Promise<void> {
  const listed = view.whenListed("tools");
  if (listed) progress("Waiting for backends to list their tools");
  await listed;
  const servers = view.compiled.serversByTopic.tools;
  if (options.server !== undefined && !servers.has(options.server))
    throw unknownName("backend", options.server, servers);
  for (const server of options.server === undefined ? servers : [options.server]) {
    const { state, catalog } = view.hub.backends.get(server) ?? {};
    if (state?.kind === "failed") warnings.push(`Backend "${server}" is down: ${state.reason}`);
    else if (!catalog) warnings.push(`Backend "${server}" is still starting, so its tools are missing.`);
  }
}

function listing(job: Job, routes: ToolRoute[], whyNone: string): Reply {
  if (job.options.json)
    return asJson(
      job,
      routes.map((route) => definitionOf(job, route)),
    );
  if (routes.length === 0) job.warnings.push(whyNone);
  const summaries = summaryFile().read();
  return { text: routes.map((route) => toolLine(route, summaries)).join("\n") };
}

export async function tools(job: Job): Promise<Reply> {
  const { view, options } = job;
  await whenListed(job);
  const routes = modelRoutes(view.compiled).filter(({ server }) => server === (options.server ?? server));
  const advice =
    view.hub.backends.size > 0 ? 'Try "mcp-proxy validate --live".' : 'Add servers with "mcp-proxy admin".';
  return listing(job, routes, `There are no tools in group ${view.groupNames.join(", ")}. ${advice}`);
}

export async function search(job: Job): Promise<Reply> {
  const { server, limit } = job.options;
  await whenListed(job);
  const routes = searchTools(job.view.compiled, job.words.join(" "), { server, limit: Number(limit) || undefined });
  return listing(job, routes, 'No tool matches. Try other words, or list them all with "mcp-cli tools".');
}

export async function info(job: Job): Promise<Reply> {
  const route = await findTool(job.view, job.words[0] as string);
  const tool = definitionOf(job, route);
  if (job.options.json) return asJson(job, tool);
  const hints = Object.entries(HINTS).flatMap(([key, hint]) => (tool.annotations?.[key] === true ? [hint] : []));
  const lines = [
    oneLine(`${route.name} (${[qualifiedName(route), ...hints].join(", ")})`),
    ...(tool.description ? [plainText(tool.description).trim()] : []),
    ...parameterLines(tool, job.view.compiled),
  ];
  return { text: lines.join("\n") };
}

export async function stats(job: Job): Promise<Reply> {
  const { view } = job;
  // These load the tokenizer.
  const [{ usageReport }, { usageLines }, { countInTurns }] = await Promise.all([
    import("../../middleware/usage/report.ts"),
    import("../../middleware/usage/text.ts"),
    import("../../middleware/exposure/cost.ts"),
    whenListed(job),
  ]);
  await countInTurns(view.compiled, ["full"]);
  const report = usageReport(view.hub, view.compiled);
  return job.options.json ? asJson(job, report) : { text: usageLines(report).join("\n") };
}
