import type { AuditSettings } from "../config/model.ts";
import type { Handler } from "../protocol/call.ts";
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

function openEntry(call: GroupCall, { config, plan }: RuleScope, settings: AuditSettings): void {
  const writer = openAuditWriter(config, settings);
  const { groups } = plan.compiled;
  const served = groups.length === 1 ? (groups[0]?.name as string) : groups.map(({ name }) => name).join();
  const entry = new AuditEntry(call, served, settings.arguments);
  const cancel = (reason?: string): void => {
    entry.end("cancelled", reason);
    writer.write(entry);
  };
  call.audit = {
    write: (done) => writer.write(entry, done),
    end(outcome) {
      entry.settle(outcome);
      writer.write(entry);
    },
  };
  // The entry is written now, so that a call which is killed while it waits for a backend or a person is still logged.
  writer.write(entry);
  if (call.cancel.isCancelled) cancel();
  else call.cancel.onCancel(cancel);
}

/** `audit`: gives each call, read and prompt one entry in the log, with the outcome that its caller got. */
export const auditCall: RequestMiddleware = (scope) => (next) => (call, settle) => {
  if (call.method === "completion/complete") return next(call, settle);
  const { auditLog } = scope.config;
  const isDirect = call.method === "tools/call" && call.via === undefined;
  if (auditLog && isLogged(isDirect ? scope.plan.routes.get(call.name)?.helper : undefined))
    openEntry(call, scope, auditLog);
  next(call, (outcome) => {
    call.audit?.end(outcome);
    settle(outcome);
  });
};

function refuse({ method }: GroupCall, error: unknown): Outcome {
  const text = `The "audit" rule lets nothing run that is not logged, and the log cannot be written: ${explain(error)}`;
  return method === "tools/call" ? refusal(text) : invalidRequest(text, RPC.internal);
}

/** Holds a call until the log has it, with the arguments that are about to be sent. */
export function awaitAudit<Request extends GroupCall>(next: Handler<Request>): Handler<Request> {
  return (call, settle) => {
    if (!call.audit) return next(call, settle);
    call.audit.write((error) => {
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

export const auditBeforeSending: Middleware = ({ helper }, scope) => {
  if (!isLogged(helper)) return undefined;
  return (next) => {
    const sendOnceLogged = awaitAudit(next);
    return (call, settle) => {
      // While the call waited, an edit may have switched the log on, or a backend's tool may have taken a helper's name.
      const { auditLog } = scope.config;
      if (auditLog && !call.audit) openEntry(call, scope, auditLog);
      sendOnceLogged(call, settle);
    };
  };
};
