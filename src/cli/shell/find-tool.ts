import { isAppOnly, listModelRoutes, qualifyName } from "../../groups/exposure/visibility.ts";
import type { ToolRoute } from "../../groups/group.ts";
import { createToolCall, type GroupCall } from "../../middleware/rule.ts";
import { createLocalCall, createLocalContext, createLocalSession } from "../../protocol/local-call.ts";
import { messageOf, type Outcome } from "../../protocol/outcome.ts";
import { decode, type Members } from "../../protocol/raw.ts";
import type { ToolFinder } from "../../server/router.ts";
import { ProxyError } from "../../system/error.ts";
import type { ShellJob } from "./reply.ts";

/** Every command is the same client, so a backend with `isolate` keeps its state from one to the next. */
export const SHELL = createLocalSession({ name: "mcp-cli", door: "shell" });

function describeProgress(params: Members): string {
  const [progress, total, message] = ["progress", "total", "message"].map((key) => decode(params.get(key)));
  const share = typeof total === "number" && total > 0 ? Math.round((100 * Number(progress)) / total) : undefined;
  return `${share === undefined ? progress : `${share}%`} ${message ?? ""}`;
}

/** A call, as yet without arguments, to the tool that a command names. It is cancelled if the caller leaves. */
export function createShellCall({ words: [name = ""], signal, progress, showsProgress }: ShellJob): GroupCall {
  const call = createLocalCall(
    "tools/call",
    {},
    {
      ...createLocalContext({}, SHELL),
      wantsProgress: showsProgress,
      progress: (params) => progress(`${name}: ${describeProgress(params)}`),
    },
  );
  signal.addEventListener("abort", () => call.cancel.cancel("The client has gone."));
  return createToolCall(call, name, "{}");
}

/** Either half of `<server>/<originalName>` can hold a slash, so the whole is compared and never split. */
const findByEitherName: ToolFinder = ({ routes, compiled }, { name }) => {
  const exposed = routes.get(name);
  if (exposed) return isAppOnly(exposed) ? undefined : exposed;
  if (compiled.unavailable.has(name)) return compiled.unavailable.get(name);
  const tools = [...listModelRoutes(compiled), ...compiled.unavailable.values()].filter(
    (tool) => name.startsWith(tool.server) && qualifyName(tool) === name,
  );
  const [first] = tools;
  if (!first || tools.every(({ server }) => server === first.server)) return first;
  const message = `That name fits tools of several backends. Use one of: ${tools.map((tool) => tool.name).join(", ")}`;
  return { ...first, cause: "faulty", message };
};

/** The tool's route, by its exposed or qualified name, or else the router's answer. Undefined if the caller left. */
export async function findTool({ groupServer }: ShellJob, call: GroupCall): Promise<ToolRoute | Outcome | undefined> {
  // "x/y/z" can mean a tool of backend "x" or of "x/y", which only both lists can tell.
  const candidates = groupServer.compiled.servers.filter((server) => call.name.startsWith(`${server}/`));
  if (candidates.length > 1) await groupServer.whenListed("tools");
  return new Promise((resolve) => {
    if (call.cancel.isCancelled) return resolve(undefined);
    call.cancel.onCancel(() => resolve(undefined));
    groupServer.router.findTool(call, resolve, resolve, findByEitherName);
  });
}

export function explainMissingTool(
  { groupServer }: ShellJob,
  { name, route }: GroupCall,
  outcome: Outcome,
): ProxyError {
  const disabled = [...groupServer.config.backends.values()].find(
    (each) => !each.enabled && name.startsWith(`${each.name}/`),
  );
  if (disabled) return new ProxyError("refused", `Backend "${disabled.name}" is disabled.`);
  const isUnknown = !route && outcome.isRefusal;
  const hint = `Find the tools of group ${groupServer.groupNames.join(", ")} with "mcp-cli search <words>".`;
  return new ProxyError("refused", messageOf(outcome), { hint: isUnknown ? hint : undefined });
}
