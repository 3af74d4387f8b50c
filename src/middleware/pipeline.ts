import type { ToolRoute } from "../groups/group.ts";
import type { Handler } from "../protocol/call.ts";
import { refusal } from "../protocol/outcome.ts";
import { explain } from "../system/error.ts";
import { allow, allowAgain } from "./allow.ts";
import { auditBeforeSending, auditCall, awaitAudit } from "./audit.ts";
import { checkArguments } from "./check-arguments.ts";
import { confirm } from "./confirm.ts";
import { countCall } from "./count-call.ts";
import { dropClientArguments } from "./drop-client-arguments.ts";
import { enforceSchema } from "./enforce-schema.ts";
import { limitResult } from "./limit-result.ts";
import { mapArguments } from "./map-arguments.ts";
import { mapResult } from "./map-result.ts";
import { reserveRate, spendRate } from "./rate-limit.ts";
import { redactMapped, redactRequest, redactResult } from "./redact.ts";
import { restrictInvoke } from "./restrict-invoke.ts";
import type { GroupCall, Middleware, RequestMiddleware, Rule, RuleScope, ToolCall } from "./rule.ts";
import { showFaults } from "./show-faults.ts";

// Every rule, in order. A call goes down these lists, and its outcome comes back up them.

/** For every tool call, read and prompt. These run before the router, so they see its refusals too. */
const REQUEST_RULES: RequestMiddleware[] = [showFaults, countCall, auditCall, redactRequest];

/** These only check or rewrite arguments. They have no effects, so the admin can run them for a preview. */
const ARGUMENT_RULES: Middleware[] = [dropClientArguments, enforceSchema, checkArguments, mapArguments, allow];

const TOOL_RULES: Middleware[] = [
  limitResult, // Outermost, so that it measures the result that the caller would get.
  redactMapped,
  mapResult,
  redactResult, // Inside the limit and the mapping, so that neither sees what it hides.
  restrictInvoke,
  ...ARGUMENT_RULES,
  reserveRate,
  confirm, // After every rule that can refuse, so that nobody is asked in vain.
  allowAgain,
  spendRate,
  auditBeforeSending, // Last, so that the log has exactly what is sent.
];

/** For a read, a prompt or a completion, once its backends are known. */
const READ_RULES: Rule<GroupCall>[] = [awaitAudit];

export function composeReadChain(send: Handler<GroupCall>): Handler<GroupCall> {
  return READ_RULES.reduceRight((next, rule) => rule(next), send);
}

export function composeRequestChain(scope: RuleScope, route: Handler<GroupCall>): Handler<GroupCall> {
  return REQUEST_RULES.reduceRight((next, middleware) => middleware(scope)(next), route);
}

function compose(rules: Middleware[], route: ToolRoute, scope: RuleScope, last: Handler<ToolCall>): Handler<ToolCall> {
  try {
    return rules.reduceRight((next, middleware) => middleware(route, scope)?.(next) ?? next, last);
  } catch (error) {
    return (_call, settle) => settle(refusal(`A rule of this tool cannot be applied. ${explain(error)}`));
  }
}

/** A tool's chain has only the rules that the tool is configured with, so it pays for no others. */
export function composeToolChain(route: ToolRoute, scope: RuleScope, send: Handler<ToolCall>): Handler<ToolCall> {
  return compose(TOOL_RULES, route, scope, send);
}

export function composeArgumentChain(route: ToolRoute, scope: RuleScope, show: Handler<ToolCall>): Handler<ToolCall> {
  return compose(ARGUMENT_RULES, route, scope, show);
}
