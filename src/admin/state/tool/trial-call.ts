import type { GroupConfig, ToolEntry } from "../../../config/model.ts";
import { planExposure } from "../../../groups/exposure/plan.ts";
import type { CompiledGroup, ToolRoute } from "../../../groups/group.ts";
import { composeArgumentChain } from "../../../middleware/pipeline.ts";
import { createToolCall, type GroupCall, type ToolCall } from "../../../middleware/rule.ts";
import { createLocalCall, createLocalContext, createLocalSession } from "../../../protocol/local-call.ts";
import { messageOf, type Outcome, type Success } from "../../../protocol/outcome.ts";
import type { Raw } from "../../../protocol/raw.ts";
import { GroupServer } from "../../../server/group-server.ts";
import type { Runtime } from "../../../server/runtime.ts";
import { ProxyError } from "../../../system/error.ts";

const session = createLocalSession({ name: "admin", door: "admin" });

function createCall(name: string, args: Raw): GroupCall {
  return createToolCall(createLocalCall("tools/call", {}, createLocalContext({}, session)), name, args);
}

export interface TrialResult {
  /** What the agent would get. */
  outcome: Outcome;
  /** The result before its `resultMapping`, if it has one and the call got that far. */
  unmapped: Success | undefined;
}

/**
 * Calls a tool for real, through the whole pipeline. With `entry`, the call is made as if the group had only that entry,
 * so that a tool can be tried before it is picked. Aborting `signal` cancels the call and rejects.
 */
export function callForTrial(
  runtime: Runtime,
  tool: { group: string; name: string; entry?: ToolEntry },
  args: Raw,
  signal: AbortSignal,
): Promise<TrialResult> {
  const { entry } = tool;
  const adjust = (group: GroupConfig): GroupConfig =>
    entry ? { ...group, tools: [entry], excludeTools: [], readOnly: false } : group;
  const server = new GroupServer(runtime, [tool.group], { adjust });
  // The person who started the trial has agreed to it, so `confirm` does not ask again.
  const call: GroupCall = { ...createCall(tool.name, args), isApproved: true };
  return new Promise<TrialResult>((resolve, reject) => {
    signal.addEventListener("abort", () => {
      call.cancel.cancel();
      reject(signal.reason);
    });
    server.router.dispatch(call, (outcome) => resolve({ outcome, unmapped: call.unmapped }));
  }).finally(() => server.close());
}

/** The arguments that the backend would get, by the rules that serve. Nothing is called. Rejects with any refusal. */
export function previewArguments(runtime: Runtime, compiled: CompiledGroup, route: ToolRoute, args: Raw): Promise<Raw> {
  const plan = planExposure(compiled, { exposure: "full", hasNoHelpers: true });
  const call: ToolCall = { ...createCall(route.name, args), route };
  return new Promise((resolve, reject) => {
    const chain = composeArgumentChain(route, { config: runtime.config, plan, observers: new Set() }, () =>
      resolve(call.args),
    );
    chain(call, (refusal) => reject(new ProxyError("refused", messageOf(refusal))));
  });
}
