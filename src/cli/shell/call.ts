import type { ToolRoute } from "../../groups/group.ts";
import { listParameters } from "../../groups/mapping/parameters.ts";
import { formatSignature } from "../../groups/shorten/signature.ts";
import { createToolCall } from "../../middleware/rule.ts";
import type { Call } from "../../protocol/call.ts";
import { RPC } from "../../protocol/eras.ts";
import { isFailure, type Outcome, readError, refusal } from "../../protocol/outcome.ts";
import { joinMembers, type Raw, toText } from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";
import { explain, ProxyError } from "../../system/error.ts";
import { didYouMean } from "../../system/nearest.ts";
import { readArguments } from "./arguments.ts";
import { createShellCall, explainMissingTool, findTool } from "./find-tool.ts";
import { formatParameters } from "./parameters.ts";
import type { ShellJob, ShellReply } from "./reply.ts";
import { formatResult } from "./result-text.ts";

/** Servers report wrong arguments as tool errors, in words of their own. */
const BLAMES_ARGUMENTS = /argument|parameter|validation|required/i;

function formatToolUsage({ groupServer }: ShellJob, { definition }: ToolRoute): string {
  return [`Usage: ${formatSignature(definition)}`, ...formatParameters(definition, groupServer.compiled)].join("\n");
}

/** Warns of undeclared parameters, because a server ignores a misspelt optional one without a word. */
function warnOfUndeclared({ definition }: ToolRoute, args: Raw): string[] {
  const { inputSchema } = definition;
  const declared = listParameters(inputSchema);
  if (declared.size === 0 || inputSchema.additionalProperties || inputSchema.patternProperties) return [];
  const keys = [...(membersOf(args)?.keys() ?? [])].filter((key) => !declared.has(key)).slice(0, 5);
  return keys.map((key) => `This tool declares no parameter "${key}".${didYouMean(key, declared.keys())}`);
}

async function buildReply(job: ShellJob, route: ToolRoute, outcome: Outcome): Promise<ShellReply> {
  const limit = route.group.maxResultChars;
  const { json } = job.options;
  if (outcome.kind === "error") {
    const { code, message, data } = readError(outcome.error);
    return {
      json: json ? `{"error":${toText(outcome.error)}}` : undefined,
      failure: `${message} (code ${code})${data === undefined ? "" : `\n${JSON.stringify(data)}`}`,
      advice: code === RPC.invalidParams ? formatToolUsage(job, route) : undefined,
      limit,
    };
  }
  const whole = json ? toText(joinMembers(outcome.result)) : undefined;
  if (!isFailure(outcome))
    return json ? { json: whole } : { text: await formatResult(outcome.result, job.warnings), limit };
  const failure = (await formatResult(outcome.result, job.warnings)) || "The tool failed, and did not say why.";
  return {
    json: whole,
    failure,
    advice: BLAMES_ARGUMENTS.test(failure) ? formatToolUsage(job, route) : undefined,
    limit,
  };
}

/** Resolves with undefined if the caller leaves, which cancels the call. */
function dispatch({ groupServer }: ShellJob, base: Call, route: ToolRoute, args: Raw): Promise<Outcome | undefined> {
  return new Promise((resolve) => {
    if (base.cancel.isCancelled) return resolve(undefined);
    base.cancel.onCancel(() => resolve(undefined));
    groupServer.router.dispatch(createToolCall(base, route.name, args), resolve);
  });
}

/** Leaving out `-g` would otherwise reach every tool through `all`, without any group's rules. */
function requireNamedGroup({ namesGroup, groupServer }: ShellJob): void {
  const ruled = namesGroup ? undefined : [...groupServer.config.groups.values()].find((group) => group.hasRules);
  if (ruled)
    throw new ProxyError(
      "usage",
      `Group "${ruled.name}" has rules, so a call must name its group. Give -g <group>, or set MCP_PROXY_GROUP.`,
    );
}

async function callTool(job: ShellJob): Promise<ShellReply> {
  requireNamedGroup(job);
  const { groupServer, words, input } = job;
  const lookUp = createShellCall(job);
  const route = await findTool(job, lookUp);
  if (!route) {
    groupServer.router.record(lookUp);
    return {};
  }
  if ("kind" in route) {
    groupServer.router.record(lookUp, route);
    throw explainMissingTool(job, lookUp, route);
  }
  let args: Raw;
  try {
    args = readArguments(words.slice(1), input, route.definition.inputSchema);
  } catch (error) {
    groupServer.router.record(lookUp, refusal(explain(error)));
    throw new ProxyError("usage", explain(error), { hint: formatToolUsage(job, route) });
  }
  job.warnings.push(...warnOfUndeclared(route, args));
  const backend = groupServer.runtime.backends.get(route.server);
  if (backend && backend.state.kind !== "ready") job.progress(`Waiting for ${route.server}`);
  const outcome = await dispatch(job, lookUp, route, args);
  return outcome ? buildReply(job, route, outcome) : {};
}

export function runCall(job: ShellJob): Promise<ShellReply> {
  // A `stats` or `usage` that comes next must find this call, and another runtime or process may serve it.
  return callTool(job).finally(() => void job.groupServer.runtime.recorder.flush());
}
