import type { BackendConfig } from "../config/model.ts";
import type { Call, RequestContext } from "../protocol/call.ts";
import type { Era } from "../protocol/eras.ts";
import { RPC } from "../protocol/eras.ts";
import { InFlight } from "../protocol/in-flight.ts";
import { createLocalCall, createLocalContext } from "../protocol/local-call.ts";
import {
  formatNotification,
  formatRequest,
  type Id,
  type Invalid,
  type Message,
  type Notification,
  type Request,
} from "../protocol/message.ts";
import { failure, faultOutcome, type Outcome, type RoundOutcome, readError } from "../protocol/outcome.ts";
import {
  byteLength,
  decode,
  decodeString,
  encodeMembers,
  joinMembers,
  type Members,
  type Raw,
} from "../protocol/raw.ts";
import { elapsedMs } from "../system/clock.ts";
import { type ErrorCode, ProxyError } from "../system/error.ts";
import type { JsonObject } from "../system/json.ts";
import { ModernBackend } from "./modern.ts";
import { couldAnswer, isBackendsOwn, quoteLine } from "./stray-output.ts";
import { normalizeId, type Transport, type TransportEvents } from "./transport.ts";
import { UnmatchedErrors } from "./unmatched-errors.ts";

const SWEEP_MS = 100;
/** How long an answer that follows stray text is held. A clean answer meanwhile shows that it was a log line. */
const CLEAN_ANSWER_MS = 300;
/** A backend that has stopped reading gets no more than this queued for it. */
const MAX_BACKLOG_BYTES = 192 << 20;

const ANSWER_PROBLEMS: Record<Invalid["problem"], string> = {
  size: "is over the limit of 128 MiB",
  syntax: "is not valid JSON-RPC: its JSON is malformed",
  shape: 'is not valid JSON-RPC: it has no object under "result" or "error"',
};

export interface ConnectionEvents {
  request(request: Request, during: Id | undefined): void;
  notification(notification: Notification, during: Id | undefined): void;
  /** The backend has answered a request that is no longer in flight, such as a cancelled one. */
  answeredLate(id: Id): void;
  /** We stopped waiting for this caller's request, but the backend may still be working on it. */
  gaveUp(context: RequestContext): void;
  /** True while a question is open that this call may have asked, though another call carries it. */
  mayBeAsking(context: RequestContext): boolean;
  /** Writes to the backend's log. */
  note(event: string): void;
  renewed(): void;
  closed(error: ProxyError): void;
}

/** A call that the backend answered with a task. It is in flight until the task ends. */
export interface RunningTask {
  readonly call: Call;
  readonly progressToken: Id | undefined;
  update(state: Members): void;
  progress(params: Members): void;
  end(outcome: Outcome): void;
}

interface SentRequest {
  call: Call;
  settle(outcome: RoundOutcome): void;
  seconds: number;
  /** Set by the next sweep after the request or its latest progress, so that sending a call need not read the clock. */
  deadline: number | undefined;
}

/** The requests in flight to one running backend: ids, progress, deadlines and cancellation. */
export class Connection implements TransportEvents {
  era: Era = "legacy";
  /** False until the handshake is over: nothing but the handshake may be sent before that. */
  isOpen = false;
  /** By task id. */
  readonly tasks = new Map<string, RunningTask>();
  private transport: Transport | undefined;
  private readonly modern: ModernBackend;
  private readonly pending = new InFlight<SentRequest>();
  private readonly unmatched = new UnmatchedErrors();
  private nextId = 1;
  private lastAnswered: Id = "0";
  private sweeper: NodeJS.Timeout | undefined;
  private ended: ProxyError | undefined;

  constructor(
    private readonly config: () => BackendConfig,
    /** The client capabilities that we declare to the backend. */
    readonly capabilities: JsonObject,
    private readonly events: ConnectionEvents,
  ) {
    this.modern = new ModernBackend(config().name, config().forwardRoots);
  }

  get pid(): number | undefined {
    return this.transport?.pid;
  }

  attach(transport: Transport): void {
    this.transport = transport;
    if (this.ended) void transport.close();
  }

  setFlowing(flowing: boolean): void {
    this.transport?.setFlowing?.(flowing);
  }

  logUnfinishedLine(): void {
    this.transport?.logUnfinishedLine?.();
  }

  *contexts(): Iterable<RequestContext> {
    for (const { call } of this.pending.values()) yield call.context;
    for (const { call } of this.tasks.values()) yield call.context;
  }

  contextOf(id: Id): RequestContext | undefined {
    return this.pending.get(id)?.call.context;
  }

  /** Sends a request, and never sends it again. `seconds` is how long it may go without progress. */
  send(call: Call, settle: SentRequest["settle"], seconds: number = this.config().callTimeout): Id | undefined {
    const { transport, era } = this;
    const { method, params, context, tool } = call;
    if (this.ended || !transport) return void settle(this.fault("unavailable", "is not running."));
    const id = String(this.nextId++);
    const wantsProgress = context.wantsProgress || (this.config().asksProgress && tool !== undefined);
    if (context.meta || wantsProgress || era === "modern") {
      const meta: Members = new Map(context.meta);
      if (wantsProgress) meta.set("progressToken", id);
      if (era === "modern") this.modern.addRequestMeta(meta, call);
      params.set("_meta", joinMembers(meta));
    }
    const text = formatRequest(id, method, params);
    params.delete("_meta");
    if (transport.backlog + byteLength(text) > MAX_BACKLOG_BYTES) {
      return void settle(this.fault("unavailable", "is not reading its input, so the request was not sent."));
    }
    this.pending.set(id, { call, settle, seconds, deadline: undefined });
    this.sweeper ??= setInterval(() => this.sweep(), SWEEP_MS);
    call.cancel.abort = (reason) => this.cancel(id, reason);
    transport.send(text, { era, method, id, params, tool });
    return id;
  }

  /** A request of the proxy's own. */
  ask(method: string, params: JsonObject = {}, seconds: number = this.config().timeout): Promise<Outcome> {
    const call = createLocalCall(method, params, createLocalContext(this.capabilities));
    const unanswerable = (): Outcome => failure(RPC.internal, `It asked for input during ${method}, which has none.`);
    return new Promise((resolve) =>
      this.send(call, (outcome) => resolve(outcome.kind === "input" ? unanswerable() : outcome), seconds),
    );
  }

  notify(method: string, params?: JsonObject): void {
    this.write(formatNotification(method, params && encodeMembers(params)), method);
  }

  write(message: Raw, method?: string): void {
    if (method) this.unmatched.noteNotification(this.nextId);
    if (!this.ended) this.transport?.send(message, { era: this.era, method });
  }

  /** Fails what is in flight and closes the transport. */
  async close(why: ProxyError): Promise<void> {
    this.ended ??= why;
    clearInterval(this.sweeper);
    for (const task of this.tasks.values()) task.end(faultOutcome(why));
    for (const [id] of this.pending.entries()) this.take(id)?.settle(faultOutcome(why));
    await this.transport?.close();
  }

  message(message: Message, during?: Id): void {
    if (message.kind === "result") {
      const { result } = message;
      this.lastAnswered = message.id;
      const pending = this.take(message.id);
      if (!pending) return this.events.answeredLate(message.id);
      pending.settle(this.era === "modern" ? this.modern.readResult(result, pending.call) : { kind: "result", result });
    } else if (message.kind === "error") {
      // A server that cannot make sense of our opening request may answer without an id.
      const id = message.id ?? during ?? (this.isOpen ? undefined : String(this.nextId - 1));
      if (id !== undefined) this.settleError(id, message.error);
      else if (this.pending.size > 0) this.unmatched.add(message.error, this.nextId, this.lastAnswered);
    } else if (message.kind === "request") this.events.request(message, during);
    else if (message.kind === "batch") for (const item of message.messages) this.message(item, during);
    else if (message.kind === "invalid") this.refuse(message, during);
    else if (message.method === "notifications/progress") this.progress(message.params);
    else if (message.method.startsWith("notifications/tasks"))
      this.tasks.get(decodeString(message.params.get("taskId")) ?? "")?.update(message.params);
    else this.events.notification(message, during);
  }

  salvaged(message: Message): void {
    if (message.kind !== "result" && message.kind !== "error") {
      if (isBackendsOwn(message)) this.message(message);
      return;
    }
    const call = message.id === undefined ? undefined : this.pending.get(this.keyOf(message.id))?.call;
    if (call && (message.kind === "error" || couldAnswer(call.method, message.result)))
      setTimeout(() => this.message(message), CLEAN_ANSWER_MS).unref();
  }

  failed(id: Id, { code, message, hint }: ProxyError): void {
    const text = this.isOpen ? `Backend "${this.config().name}": ${message}` : message;
    this.take(id)?.settle(faultOutcome(new ProxyError(code, text, { hint })));
  }

  renewed(): void {
    this.events.renewed();
  }

  closed(error: ProxyError): void {
    if (!this.ended) this.events.closed(error);
  }

  private keyOf(id: Id): Id {
    return this.pending.has(id) ? id : normalizeId(id);
  }

  private take(id: Id | undefined): SentRequest | undefined {
    if (id === undefined) return undefined;
    const key = this.keyOf(id);
    const pending = this.pending.get(key);
    if (pending && this.pending.delete(key)) pending.call.cancel.abort = undefined;
    return pending;
  }

  private progress(params: Members): void {
    const token = String(decode(params.get("progressToken")));
    const pending = this.pending.get(token);
    if (!pending) return [...this.tasks.values()].find((task) => task.progressToken === token)?.progress(params);
    pending.deadline = undefined;
    const { call } = pending;
    const reached = Number(params.get("progress"));
    // A modern backend restarts its progress in each round, but the progress of a client's request must only increase.
    if (!call.context.wantsProgress || (call.rounds && reached <= (call.progress ?? -1))) return;
    call.progress = reached;
    call.context.progress(params);
  }

  private refuse({ id, isRequest, problem, excerpt }: Invalid, during: Id | undefined): void {
    const pending = isRequest ? undefined : this.take(id ?? during);
    if (!pending) return;
    // The text goes only to the log, since it may hold what a mapping would have kept from the agent.
    if (excerpt) this.events.note(`could not read this answer: ${quoteLine(excerpt)}`);
    const where = excerpt ? ` "mcp-proxy logs ${this.config().name}" shows how it starts.` : "";
    pending.settle(this.fault("lost", `sent an answer that ${ANSWER_PROBLEMS[problem]}.${where}`));
  }

  private cancel(id: Id, reason: string | undefined): SentRequest | undefined {
    const pending = this.take(id);
    if (!pending) return undefined;
    this.unmatched.noteCancellation(id);
    this.events.gaveUp(pending.call.context);
    if (!this.transport?.abandon(id) && this.isOpen)
      this.notify("notifications/cancelled", { requestId: Number(id), reason });
    return pending;
  }

  private settleError(id: Id, error: Raw): void {
    const pending = this.take(id);
    if (!pending) return this.events.answeredLate(id);
    pending.settle(
      this.era === "modern" ? this.modern.readError(pending.call.method, error, this.isOpen) : { kind: "error", error },
    );
  }

  private settleUnmatched(): void {
    // `subscriptions/listen` is never answered, so elimination would always blame it.
    const unanswered = [...this.pending.entries()].filter(([, { call }]) => call.method !== "subscriptions/listen");
    const { ids, errors } = this.unmatched.takeMatched(
      unanswered.map(([id]) => id).sort((a, b) => Number(a) - Number(b)),
    );
    const messages = new Set(errors.map((error) => readError(error).message));
    // One client must not be shown an error that may quote another's arguments.
    const isOneClient = new Set(ids.map((id) => this.contextOf(id)?.connection)).size === 1;
    const detail = isOneClient ? `: ${[...messages].join("; ")}` : ".";
    for (const id of ids) {
      this.transport?.abandon(id);
      if (messages.size === 1) this.settleError(id, errors[0] as Raw);
      else this.take(id)?.settle(this.fault("lost", `failed several requests with errors that have no id${detail}`));
    }
  }

  private sweep(): void {
    if (!this.unmatched.isEmpty) this.settleUnmatched();
    if (this.pending.size === 0) {
      clearInterval(this.sweeper);
      this.sweeper = undefined;
    }
    const now = elapsedMs();
    for (const [id, pending] of this.pending.entries()) {
      // The timeout is paused while a person answers a question.
      const { context } = pending.call;
      if (pending.deadline === undefined || context.isAsked || this.events.mayBeAsking(context))
        pending.deadline = now + pending.seconds * 1000;
      if (pending.deadline > now) continue;
      const silence = `gave no answer to ${pending.call.method} and no progress for ${pending.seconds} s`;
      this.cancel(id, "timed out")?.settle(this.fault("timeout", `${silence}, so the request timed out.`));
    }
  }

  private fault(code: ErrorCode, predicate: string): Outcome {
    return faultOutcome(new ProxyError(code, `Backend "${this.config().name}" ${predicate}`));
  }
}
