import type { ManagementHelper } from "../../groups/exposure/helpers.ts";
import { takesSummary } from "../../groups/exposure/short-tool.ts";
import {
  clearSummaries,
  findStoredSummary,
  locateSummaries,
  MAX_SUMMARY_LENGTH,
  saveSummaries,
} from "../../groups/exposure/summaries.ts";
import { listModelRoutes } from "../../groups/exposure/visibility.ts";
import type { ToolRoute } from "../../groups/group.ts";
import type { RequestContext } from "../../protocol/call.ts";
import { explain } from "../../system/error.ts";
import { plural, toOneLine } from "../../system/printable.ts";
import {
  awaitRoute,
  formatFullDefinition,
  type HelperFunction,
  type HelperHost,
  refused,
  requireRoute,
} from "./helper.ts";
import { sampleSummaries } from "./sampling.ts";

const DEFAULT_BATCH = 25;
const DEFAULT_SAMPLED = 200;

function listUnsummarised({ plan }: HelperHost): ToolRoute[] {
  const summaries = locateSummaries().read();
  return listModelRoutes(plan.compiled).filter(
    (route) => route.original.description?.trim() && takesSummary(route) && !findStoredSummary(route, summaries),
  );
}

function describeStored(host: HelperHost, count: number): string {
  const unseen = host.plan.mode === "full" ? " They show in the compact, stub and search modes." : "";
  return `Stored the summaries of ${plural(count, "tool")}; ${listUnsummarised(host).length} still without.${unseen}`;
}

const getUncompressed: HelperFunction<{ limit?: number }> = (host, { limit = DEFAULT_BATCH }) => {
  const routes = listUnsummarised(host);
  const tools = routes
    .slice(0, limit)
    .map(({ name, definition }) => ({ tool_name: name, description: definition.description }));
  const next = tools.length > 0 ? "Write one line for each, and pass them to cache_compressed_tools." : undefined;
  return JSON.stringify({ tools, remaining: routes.length - tools.length, next });
};

type WrittenSummaries = { descriptions: { tool_name: string; description: string }[] };

/** Stores the valid summaries even if some are not, so that the agent need not write them all again. */
const cacheCompressed: HelperFunction<WrittenSummaries> = async (host, { descriptions }) => {
  const accepted = new Map<ToolRoute, string>();
  const problems: string[] = [];
  for (const { tool_name: name, description } of descriptions) {
    if (problems.length >= 100) throw refused(`Nothing was stored.\n${problems.slice(0, 5).join("\n")}`);
    try {
      const route = requireRoute(host.plan, name);
      if (!takesSummary(route)) throw refused(`${name} always shows its description as written.`);
      if (description.length > MAX_SUMMARY_LENGTH || !toOneLine(description))
        throw refused(`The summary of ${name} must have 1 to ${MAX_SUMMARY_LENGTH} characters.`);
      accepted.set(route, description);
    } catch (error) {
      problems.push(explain(error));
    }
  }
  if (accepted.size > 0) await saveSummaries(accepted);
  host.announce();
  const report = [describeStored(host, accepted.size), ...problems].join("\n");
  if (accepted.size === 0 && problems.length > 0) throw refused(report);
  return report;
};

const compressViaSampling: HelperFunction<{ limit?: number }> = async (host, { limit = DEFAULT_SAMPLED }, call) => {
  let count = 0;
  try {
    for await (const written of sampleSummaries(listUnsummarised(host).slice(0, limit), call)) {
      await saveSummaries(written);
      count += written.size;
      host.announce();
    }
  } catch (error) {
    const manual = "Write them yourself instead: call get_uncompressed_tools, then cache_compressed_tools.";
    throw refused([explain(error), ...(count > 0 ? [describeStored(host, count)] : []), manual].join("\n"));
  }
  return describeStored(host, count);
};

const clearCache: HelperFunction<unknown> = async (host) => {
  const count = await clearSummaries([...host.plan.compiled.tools.values()]);
  host.announce();
  return `Dropped the summaries of ${plural(count, "tool")}.`;
};

function describeFixedList({ session }: RequestContext): string {
  return session.channel ? "" : " This client's protocol version keeps the tool list the same.";
}

const expandTool: HelperFunction<{ tool_name: string }> = async (host, { tool_name: name }, call) => {
  const route = await awaitRoute(host, call, name);
  await host.expansions.set(call.context.session, name, true);
  return formatFullDefinition(host.plan, route);
};

const collapseTool: HelperFunction<{ tool_name: string }> = async (
  { plan, expansions },
  { tool_name: name },
  { context },
) => {
  // An expanded tool can be collapsed even after it has left the group.
  if (!expansions.of(context.session)?.includes(name)) requireRoute(plan, name);
  await expansions.set(context.session, name, false);
  return `${name} is collapsed.${describeFixedList(context)}`;
};

function describeSession({ expansions }: HelperHost, name: string, context: RequestContext): string {
  return `Now in session "${name}". Expanded: ${expansions.of(context.session)?.join(", ") || "none"}.${describeFixedList(context)}`;
}

const createSession: HelperFunction<{ name?: string }> = async (
  host,
  { name = crypto.randomUUID().slice(0, 8) },
  { context },
) => {
  await host.expansions.create(context.session, name);
  return describeSession(host, name, context);
};

const setSession: HelperFunction<{ name: string }> = (host, { name }, { context }) => {
  host.expansions.enter(context.session, name);
  return describeSession(host, name, context);
};

const deleteSession: HelperFunction<{ name: string }> = async ({ expansions }, { name }) => {
  await expansions.delete(name);
  return `Deleted the session "${name}".`;
};

export const MANAGEMENT: Record<ManagementHelper, HelperFunction<never>> = {
  get_uncompressed_tools: getUncompressed,
  cache_compressed_tools: cacheCompressed,
  compress_via_sampling: compressViaSampling,
  clear_compressed_tools_cache: clearCache,
  expand_tool: expandTool,
  collapse_tool: collapseTool,
  create_session: createSession,
  set_session: setSession,
  delete_session: deleteSession,
  // `stats` needs the tokenizer, which is slow to load.
  stats: async (host, args, call) => (await import("./stats.ts")).stats(host, args, call),
};
