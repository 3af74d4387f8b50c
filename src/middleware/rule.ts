import type { Config, GroupConfig } from "../config/model.ts";
import type { ExposurePlan } from "../groups/exposure/plan.ts";
import type { ToolRoute, UnavailableTool } from "../groups/group.ts";
import type { Call, Handler, RequestContext, Settle } from "../protocol/call.ts";
import type { Tool } from "../protocol/catalog.ts";
import { internalFailure, type Outcome, refusal, type Success, toolError } from "../protocol/outcome.ts";
import { encode, type Members, type Raw } from "../protocol/raw.ts";
import { explain } from "../system/error.ts";

/** A tool call, a read or a prompt. One object goes through the whole pipeline, and rules change it in place. */
export interface GroupCall extends Call {
  /** The tool, prompt or URI that the caller named. */
  readonly name: string;
  /** The arguments as the caller gave them. */
  readonly givenArgs: Raw;
  /** The arguments as the rules so far have left them. The backend gets these. */
  args: Raw;
  /** The helper tool that makes this call for the agent, if one does. */
  readonly via: string | undefined;
  /** The saved script that makes this call, if one does, and the group in which the agent called the outermost one. */
  savedScript?: { name: string; group: string };
  /** The tool that `name` means, once the router has found it. */
  route: ToolRoute | UnavailableTool | undefined;
  /** For a read, a prompt or a completion that the router has placed: its backend, and the groups that offer it. */
  offer?: { server: string; groups: GroupConfig[] };
  /** The call's entry in the audit log. `write` brings it up to date, then calls `done` with any cause of failure. */
  audit?: { write(done: (error?: unknown) => void): void; end(outcome: Outcome): void };
  /** Given to the backend in place of `context`, when a rule must see the backend's progress, logs and questions. */
  backendContext?: RequestContext;
  /** True once the outcome has passed the `redact` of the tool's group. */
  isRedacted?: boolean;
  /** True once the call has left the pipeline for its backend or helper. */
  isSent: boolean;
  /** Set when the tool or its rules changed while the call waited in them. The router then starts the call over. */
  isOutdated?: boolean;
  /** For a script's call: whether the script has this tool. A reload can change that while the call waits. */
  isOffered?(route: ToolRoute): boolean;
  /** What a person has approved for this call, which need not be asked again if the call starts over. */
  approval?: Pick<ToolCall, "route" | "args">;
  /** Set by a door at which a person has already agreed to this very call, as in the admin's trial. */
  isApproved?: boolean;
  /** The result as a `resultMapping` received it, which the admin shows beside the mapped one. */
  unmapped?: Success;
}

export interface ToolCall extends GroupCall {
  route: ToolRoute;
}

/** `name` and `args` are those in `call.params`. */
export function createGroupCall(call: Call, name: string, args: Raw, via?: string): GroupCall {
  const { method, params, context, cancel } = call;
  return { method, params, context, cancel, name, givenArgs: args, args, via, route: undefined, isSent: false };
}

/** Makes a tool call for a helper, a script or the shell. It keeps the other members of `base.params`. */
export function createToolCall(base: Call, name: string, args: Raw, via?: string): GroupCall {
  const params = new Map(base.params).set("name", encode(name)).set("arguments", args);
  return createGroupCall({ method: "tools/call", params, context: base.context, cancel: base.cancel }, name, args, via);
}

/** The call as the backend layer gets it, with the context that `redact` may have wrapped. */
export function toBackendCall(call: GroupCall, params: Members = call.params, tool?: Tool): Call {
  return { method: call.method, params, context: call.backendContext ?? call.context, cancel: call.cancel, tool };
}

/** Called as each call to a backend's tool ends. A cancelled call has no outcome. */
export type CallObserver = (
  tool: ToolRoute | UnavailableTool,
  args: Raw,
  outcome: Outcome | undefined,
  ms: number,
) => void;

/** What a rule can read of the server that it runs in. */
export interface RuleScope {
  readonly config: Config;
  readonly plan: ExposurePlan;
  readonly observers: ReadonlySet<CallObserver>;
}

/** One step of a chain. It settles the call itself, or calls `next` once. */
export type Rule<Request = ToolCall> = (next: Handler<Request>) => Handler<Request>;

/** Gives a tool's rule, or undefined when the tool is not configured to have it. */
export type Middleware = (route: ToolRoute, scope: RuleScope) => Rule | undefined;

/** Gives a rule for every call that reaches a group server, whether or not it names a tool that exists. */
export type RequestMiddleware = (scope: RuleScope) => Rule<GroupCall>;

/** Goes on once `work` is done, unless the call was cancelled meanwhile. */
function whenDone<T>(
  call: Call,
  settle: Settle,
  work: Promise<T>,
  proceed: (value: T) => void,
  fail: (error: unknown) => Outcome,
): void {
  work
    .then(
      (value) => call.cancel.isCancelled || proceed(value),
      (error) => call.cancel.isCancelled || settle(fail(error)),
    )
    .catch((error) => settle(internalFailure(error)));
}

const refuse = (error: unknown): Outcome => refusal(explain(error));

/** A rule that checks a call or changes its `args`. If `check` throws or rejects, the call is refused with that message. */
export function beforeCall(check: (call: ToolCall) => unknown): Rule {
  return (next) => (call, settle) => {
    let checked: unknown;
    try {
      checked = check(call);
    } catch (error) {
      return settle(refuse(error));
    }
    if (checked instanceof Promise) whenDone(call, settle, checked, () => next(call, settle), refuse);
    else next(call, settle);
  };
}

/** A rule that changes a call's outcome. If `change` throws or rejects, the caller gets that message and no result. */
export function afterCall(change: (outcome: Outcome, call: ToolCall) => Outcome | Promise<Outcome>): Rule {
  const withhold = (error: unknown): Outcome => toolError(explain(error));
  return (next) => (call, settle) =>
    next(call, (outcome) => {
      let changed: Outcome | Promise<Outcome>;
      try {
        changed = change(outcome, call);
      } catch (error) {
        changed = withhold(error);
      }
      if (changed instanceof Promise) whenDone(call, settle, changed, settle, withhold);
      else settle(changed);
    });
}

/** A rule whose code stays out of the start-up bundle. It loads before the tool's first call, or that call is refused. */
export function loadRule(load: () => Promise<Rule>): Rule {
  return (next) => {
    let handler: Handler<ToolCall> | undefined;
    let loading: Promise<Handler<ToolCall>> | undefined;
    const allowRetry = (error: unknown): Outcome => {
      loading = undefined;
      return refusal(`A rule of this tool could not be loaded, so nothing ran. ${explain(error)}`);
    };
    return (call, settle) => {
      if (handler) return handler(call, settle);
      loading ??= load().then((rule) => (handler = rule(next)));
      whenDone(call, settle, loading, (loaded) => loaded(call, settle), allowRetry);
    };
  };
}
