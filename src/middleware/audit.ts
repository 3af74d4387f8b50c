import type { AuditSettings } from "../config/model.ts";
import type { Handler, Settle } from "../protocol/call.ts";
import { RPC } from "../protocol/eras.ts";
import { internalFailure, invalidRequest, type Outcome, refusal } from "../protocol/outcome.ts";
import { explain } from "../system/error.ts";
import { AuditEntry } from "./audit/entry.ts";
import { openAuditWriter } from "./audit/writer.ts";
import type { GroupCall, Middleware, RequestMiddleware, RuleScope } from "./rule.ts";

/** Of the helpers only `run_script` is logged. The calls that they make are logged under their own names. */
function isLogged(helper: string | undefined): boolean {
  return helper === undefined || helper === "run_script";
}

/** Starts a call's entry. Returns a function that ends the entry and then settles the call. */
function openEntry(call: GroupCall, { config, plan }: RuleScope, settings: AuditSettings, settle: Settle): Settle {
  const writer = openAuditWriter(config, settings);
  const { groups } = plan.compiled;
  const served = groups.length === 1 ? (groups[0]?.name as string) : groups.map(({ name }) => name).join();
  const entry = new AuditEntry(call, served, settings.arguments);
  const cancel = (reason?: string): void => {
    entry.end("cancelled", reason);
    writer.write(entry);
  };
  call.writeAudit = (done) => writer.write(entry, done);
  // The entry is written now, so that a call which is killed while it waits for a backend or a person is still logged.
  writer.write(entry);
  if (call.cancel.isCancelled) cancel();
  else call.cancel.onCancel(cancel);
  return (outcome) => {
    entry.settle(outcome);
    writer.write(entry);
    settle(outcome);
  };
}

/** `audit`: gives each call, read and prompt one entry in the log, with the outcome that its caller got. */
export const auditCall: RequestMiddleware = (scope) => (next) => (call, settle) => {
  if (call.method === "completion/complete") return next(call, settle);
  const { auditLog } = scope.config;
  const isDirect = call.method === "tools/call" && call.via === undefined;
  if (auditLog && isLogged(isDirect ? scope.plan.routes.get(call.name)?.helper : undefined))
    return next(call, openEntry(call, scope, auditLog, settle));
  // While the call waits, an edit may switch the log on, or a backend may list a tool that takes the helper's name.
  let finish = settle;
  call.writeAudit = (done) => {
    const settings = scope.config.auditLog;
    if (!settings) return done();
    finish = openEntry(call, scope, settings, settle);
    call.writeAudit?.(done);
  };
  next(call, (outcome) => finish(outcome));
};

function refuse({ method }: GroupCall, error: unknown): Outcome {
  const text = `The "audit" rule lets nothing run that is not logged, and the log cannot be written: ${explain(error)}`;
  return method === "tools/call" ? refusal(text) : invalidRequest(text, RPC.internal);
}

/** Holds a call until the log has it, with the arguments that are about to be sent. */
export function awaitAudit<Request extends GroupCall>(next: Handler<Request>): Handler<Request> {
  return (call, settle) => {
    if (!call.writeAudit) return next(call, settle);
    call.writeAudit((error) => {
      if (call.cancel.isCancelled) return;
      // Other calls wait for the same write, and a fault here must not strand them.
      try {
        if (error === undefined) next(call, settle);
        else settle(refuse(call, error));
      } catch (fault) {
        settle(internalFailure(fault));
      }
    });
  };
}

export const auditBeforeSending: Middleware = ({ helper }) => (isLogged(helper) ? awaitAudit : undefined);
