import type { GroupConfig } from "../config/model.ts";
import { findGroupsUsing } from "../groups/compile/chains.ts";
import type { CompiledGroup } from "../groups/group.ts";
import { internalFailure, type Outcome, toolError } from "../protocol/outcome.ts";
import { explain } from "../system/error.ts";
import { isExpression, listRedactions, maskOutcome } from "./redact/mask-message.ts";
import { Redactor } from "./redact/redactor.ts";
import {
  afterCall,
  type GroupCall,
  loadRule,
  type Middleware,
  type RequestMiddleware,
  type Rule,
  type RuleScope,
} from "./rule.ts";

/** These helpers answer with the results of other calls, each of which has passed its own group's rule. */
const RELAYING_HELPERS = new Set(["invoke_tool", "invoke_readonly_tool", "run_script", "read_result"]);

/** The groups whose rules cover a call's outcome. Any other helper or refusal can quote any backend. */
function findOutcomeGroups({ groups }: CompiledGroup, { route, offer }: GroupCall): GroupConfig[] {
  if (!route) return offer?.groups ?? groups;
  if (!("helper" in route && route.helper)) return [route.group];
  return RELAYING_HELPERS.has(route.helper) ? [] : groups;
}

/** A log or a question does not say which call it is for, so the rules of every group that uses its backend apply. */
function findMessageGroups(compiled: CompiledGroup, call: GroupCall): GroupConfig[] {
  const server = (call.route ?? call.offer)?.server;
  const { reachedGroups } = compiled;
  if (server === undefined || reachedGroups.length === 1) return reachedGroups;
  return [...findOutcomeGroups(compiled, call), ...findGroupsUsing(reachedGroups, server)];
}

function createCallRedactor(scope: RuleScope, call: GroupCall): Redactor {
  return new Redactor(() => listRedactions(findMessageGroups(scope.plan.compiled, call)));
}

function withhold({ method, isSent }: GroupCall, { isRefusal }: Outcome, error: unknown): Outcome {
  const text = `${isSent ? "The tool ran, but its" : "The"} answer is withheld. ${explain(error)}`;
  return { ...(method === "tools/call" ? toolError(text) : internalFailure(text)), isRefusal };
}

/** For what belongs to no call, and so to no one group: the rules of all the groups that the client can reach apply. */
export function createGroupRedactor(served: { readonly compiled: CompiledGroup }): Redactor {
  return new Redactor(() => listRedactions(served.compiled.reachedGroups));
}

/** `redact`, for all that a request brings back: progress, logs and questions, and then its outcome. */
export const redactRequest: RequestMiddleware = (scope) => (next) => (call, settle) => {
  if (scope.plan.compiled.reachedGroups.every(({ redact }) => redact.length === 0)) return next(call, settle);
  const redactor = createCallRedactor(scope, call);
  const finish = (outcome: Outcome): unknown => call.cancel.isCancelled || settle(outcome);
  call.backendContext = redactor.wrap(call.context);
  next(call, (outcome) => {
    const items = call.isRedacted ? [] : listRedactions(findOutcomeGroups(scope.plan.compiled, call));
    redactor.enqueue(
      () => maskOutcome(outcome, items),
      finish,
      (error) => finish(withhold(call, outcome, error)),
    );
  });
};

/** Masks a tool's outcome early, before a `resultMapping` or `read_result` gets it. */
export const redactResult: Middleware = ({ helper, group: { redact: items } }, scope) => {
  if (helper || items.length === 0) return undefined;
  const mask = afterCall((outcome, call) => {
    call.isRedacted = true;
    const masked = maskOutcome(outcome, items);
    return masked instanceof Promise ? masked.catch((error) => withhold(call, outcome, error)) : masked;
  });
  const rule: Rule = (next) =>
    mask((call, settle) => {
      // A call that arrived before a reload brought the rule has no such context yet.
      call.backendContext ??= createCallRedactor(scope, call).wrap(call.context);
      next(call, settle);
    });
  if (!items.some(isExpression)) return rule;
  return loadRule(async () => {
    await (await import("../groups/worker/pool.ts")).startWorker();
    return rule;
  });
};

/** Masks what a `resultMapping` gives too, since it can decode or join text in which nothing matched before. */
export const redactMapped: Middleware = (route, scope) => route.entry.resultMapping && redactResult(route, scope);
