import type { ToolRoute } from "../groups/group.ts";
import { showInvisible } from "../groups/lock/invisible.ts";
import { needsConfirmation } from "../groups/rules.ts";
import { messageOf, type Outcome } from "../protocol/outcome.ts";
import { findMissingCapability, type Question } from "../protocol/question.ts";
import { decodeString, encodeMembers, joinMembers, toLatin1, toText } from "../protocol/raw.ts";
import { membersOf } from "../protocol/split.ts";
import { ProxyError } from "../system/error.ts";
import { asObject } from "../system/json.ts";
import { beforeCall, type Middleware, type ToolCall } from "./rule.ts";
import { showArguments } from "./show-arguments.ts";

const ANSWER_MS = 10 * 60_000;
const FORM = {
  type: "object",
  properties: { approve: { type: "boolean", title: "Run this call", default: false } },
  required: ["approve"],
};

/** True when the server wants each call approved. A client does that itself, but not for a helper's calls. */
function wantsPerson({ definition }: ToolRoute): boolean {
  return Boolean(asObject(definition._meta)["anthropic/requiresUserInteraction"]);
}

/** Whether any call to this tool can be held for a person's answer. */
export function mayAsk(route: ToolRoute): boolean {
  return !route.helper && (needsConfirmation(route) || wantsPerson(route));
}

function refuse({ route }: ToolCall, why: string): never {
  throw new ProxyError("refused", `The "confirm" rule lets ${route.name} run only when a person approves, and ${why}`);
}

function formatQuestion(call: ToolCall): string {
  const { name, server, originalName } = call.route;
  // An escape such as \u0044 for "D" could disguise a word.
  const args = toText(showArguments(call)).replace(/\\(?:u[\da-fA-F]{4}|[^u])/g, (spelt) =>
    JSON.stringify(JSON.parse(`"${spelt}"`)).slice(1, -1),
  );
  const tool = `${name} (${server}/${originalName})`.replaceAll("\n", " ");
  return showInvisible(`Run ${tool} with these arguments?\n\n${args}`);
}

/** Resolves with the client's answer, or with undefined when time runs out or the call is cancelled. */
function askClient({ context, cancel }: ToolCall, question: Question): Promise<Outcome | undefined> {
  return new Promise((resolve) => {
    let withdraw: (() => void) | undefined;
    const finish = (answer?: Outcome): void => {
      clearTimeout(timer);
      if (!answer) withdraw?.();
      withdraw = undefined;
      resolve(answer);
    };
    const timer = setTimeout(finish, ANSWER_MS).unref();
    cancel.onCancel(() => finish());
    withdraw = context.ask(question, finish);
  });
}

function hasApproval({ approval, route, args }: ToolCall): boolean {
  if (approval?.route.server !== route.server || approval.route.originalName !== route.originalName) return false;
  return toLatin1(approval.args) === toLatin1(args);
}

async function requireApproval(call: ToolCall): Promise<void> {
  // Of two equal keys the person sees the last, so the backend must get only that one.
  call.args = joinMembers(membersOf(call.args) ?? new Map());
  if (hasApproval(call)) return;
  const params = encodeMembers({ message: formatQuestion(call), requestedSchema: FORM });
  const question = { method: "elicitation/create", params };
  if (findMissingCapability(question, call.context.capabilities))
    refuse(call, "this client cannot ask one. Use a client that supports elicitation, or leave the call to the user.");
  if (call.cancel.isCancelled) return;
  const answer = await askClient(call, question);
  if (!answer) refuse(call, "nobody answered in ten minutes.");
  if (answer.kind === "error") refuse(call, `the client failed to ask one: ${messageOf(answer).slice(0, 300)}`);
  const isAccepted = decodeString(answer.result.get("action")) === "accept";
  if (!isAccepted || membersOf(answer.result.get("content"))?.get("approve") !== "true")
    refuse(call, "they did not. Ask the user before trying again.");
  call.approval = { route: call.route, args: call.args };
}

/** `confirm`: a person approves each call, through the client's elicitation form. */
export const confirm: Middleware = (route) => {
  if (!mayAsk(route)) return undefined;
  const isAlways = needsConfirmation(route);
  return beforeCall((call) => {
    // A client never sees the calls that a helper or a script makes.
    const isUnseen = call.via !== undefined;
    return !call.isApproved && (isAlways || isUnseen) ? requireApproval(call) : undefined;
  });
};
