import type { GroupConfig, SavedScript, ScriptLimits } from "../../config/model.ts";
import { DEFAULT_SCRIPT_LIMITS } from "../../config/scripts.ts";
import { listParameters } from "../../groups/mapping/parameters.ts";
import type { ToolCall } from "../../middleware/rule.ts";
import type { Outcome } from "../../protocol/outcome.ts";
import { encode, joinMembers, type Members, type Raw } from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";
import { asObject } from "../../system/json.ts";
import { type HelperHost, readHelperArguments, refused } from "../helpers/helper.ts";
import { MAX_CODE_CHARS, MAX_SCRIPT_DEPTH } from "./limits.ts";
import { findCallingScript, type ScriptJob, ScriptRun } from "./script-run.ts";
import { Slots } from "./slots.ts";
import { acquireThread, type ScriptThread } from "./thread.ts";

const EVICTED = "Its question had no answer yet, and it was stopped to make room for a newer script.";

const slots = new Slots();

function limitsOf({ runScript }: GroupConfig): ScriptLimits {
  return typeof runScript === "object" ? runScript : DEFAULT_SCRIPT_LIMITS;
}

/** The agent is shown the schema's defaults and leaves those arguments out, so the script must get them. */
function addDefaults({ args, route }: ToolCall): Raw {
  const members = membersOf(args) as Members;
  for (const [name, schema] of listParameters(route.definition.inputSchema)) {
    const { default: value } = asObject(schema);
    if (value !== undefined && !members.has(name)) members.set(name, encode(value));
  }
  return joinMembers(members);
}

/** A script that another one calls runs on that one's thread, so it shares its limits and never waits behind it. */
async function runOnThread(task: Omit<ScriptJob, "limits" | "depth">): Promise<Outcome | undefined> {
  const { cancel, route, context } = task.call;
  const outer = findCallingScript(task.call);
  if (task.code.length > MAX_CODE_CHARS) throw refused("The script is longer than the limit of 1 MiB.");
  if (cancel.isCancelled) return undefined;
  if (outer) {
    const { limits, depth } = outer.job;
    if (depth >= MAX_SCRIPT_DEPTH) throw refused(`Scripts can be nested only ${MAX_SCRIPT_DEPTH} deep.`);
    return new ScriptRun({ ...task, limits, depth: depth + 1 }, outer.thread).run();
  }
  const limits = limitsOf(route.group);
  const slot = await slots.claim(context.session.caller, cancel);
  if (!slot) return undefined;
  let thread: ScriptThread | undefined;
  let isFinished = true;
  try {
    thread = await acquireThread();
    if (cancel.isCancelled) return undefined;
    thread.limitTo(limits.seconds);
    slot.evict = () => thread?.failAll({ message: EVICTED });
    const onAsked = context.era === "modern" ? (isAsked: boolean) => slots.park(slot, isAsked) : undefined;
    const outcome = await new ScriptRun({ ...task, limits, depth: 1, onAsked }, thread).run();
    isFinished = outcome !== undefined;
    return outcome;
  } finally {
    thread?.release(isFinished);
    slots.release(slot);
  }
}

/** Its group is served apart, so that the names in the script mean the same whatever that group is merged with. */
async function runSaved(outer: HelperHost, call: ToolCall, script: SavedScript): Promise<Outcome | undefined> {
  const { group } = call.route;
  const host = outer.serveToScripts(group.name, script.group ?? group.name, call.context.session);
  await host.router.lists.whenListed("tools");
  return runOnThread({ call, host, code: script.code, input: addDefaults(call), isOffered: () => true });
}

/** Carries out a call of `run_script` or of a saved script. Resolves with undefined if it is cancelled. */
export async function runScript(host: HelperHost, call: ToolCall): Promise<Outcome | undefined> {
  const { route } = call;
  if (route.script) return runSaved(host, call, route.script);
  const code = readHelperArguments(route.definition, call.args).code as string;
  return runOnThread({ call, host, code, isOffered: ({ group }) => group.runScript !== false });
}
