import type { Id, Message, Notification } from "../../protocol/message.ts";
import type { Raw } from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";
import { toTimerMs } from "../../system/clock.ts";
import { ProxyError } from "../../system/error.ts";
import { type Envelope, normalizeId } from "../transport.ts";
import { isRepeatable, type RemoteExchange, type RemoteSession } from "./session.ts";

/** How long a stream may stay open after its answer. Aborting it would close a reusable connection. */
const LINGER_MS = 1000;
const CANCELLED = "notifications/cancelled";

/** Receives the answer to a request, or its failure. */
export interface ExchangeListener {
  answered(message: Message, during?: Id): void;
  failed(id: Id, error: ProxyError): void;
}

export interface OpenExchange extends RemoteExchange {
  readonly listener: ExchangeListener;
  /** Set once it has been handed to a session, so that the backend may know of it. */
  session?: RemoteSession;
  /** True when only the answer is still to come, on a shared stream. */
  isPosted: boolean;
  linger?: NodeJS.Timeout;
}

/** The messages of one transport that are under way. */
export class Exchanges {
  private readonly unanswered = new Map<Id, OpenExchange>();
  private readonly posting = new Set<OpenExchange>();

  /** Whether a call's own HTTP request is still open. A `subscriptions/listen` always is, and does not count. */
  get hasOpenCall(): boolean {
    return [...this.unanswered.values()].some(({ isPosted, envelope }) => !isPosted && !isRepeatable(envelope));
  }

  begin(message: Raw, envelope: Envelope, listener: ExchangeListener): OpenExchange {
    const controller = new AbortController();
    const exchange = { message, envelope, listener, controller, isAnswered: false, isPosted: false };
    if (envelope.id !== undefined) this.unanswered.set(envelope.id, exchange);
    this.posting.add(exchange);
    return exchange;
  }

  /** Sends a message of the transport's own. Resolves with a request's answer, or once a notification is accepted. */
  ask(
    session: RemoteSession,
    { message, envelope }: Pick<RemoteExchange, "message" | "envelope">,
    seconds: number,
  ): Promise<Message | undefined> {
    let timer: NodeJS.Timeout | undefined;
    return new Promise<Message | undefined>((resolve, reject) => {
      const exchange = this.begin(message, envelope, { answered: resolve, failed: (_id, error) => reject(error) });
      const giveUp = (error: unknown): void => {
        if (exchange.isAnswered) return;
        reject(error);
        this.drop(envelope.id);
        exchange.controller.abort();
      };
      timer = setTimeout(
        giveUp,
        toTimerMs(seconds),
        new ProxyError("timeout", `No answer within ${seconds} s.`),
      ).unref();
      exchange.session = session;
      session
        .post(exchange)
        .then(() => envelope.id === undefined && resolve(undefined), giveUp)
        .finally(() => this.markPosted(exchange));
    }).finally(() => clearTimeout(timer));
  }

  /** Notes that the exchange's HTTP request has ended. */
  markPosted(exchange: OpenExchange): void {
    exchange.isPosted = true;
    this.posting.delete(exchange);
    clearTimeout(exchange.linger);
  }

  /** Notes that a request has its answer, and returns it. */
  markAnswered(id: Id | undefined): OpenExchange | undefined {
    const exchange = this.take(id);
    if (!exchange) return undefined;
    exchange.isAnswered = true;
    if (!exchange.isPosted) exchange.linger = setTimeout(() => exchange.controller.abort(), LINGER_MS);
    return exchange;
  }

  /** Forgets a request and closes its stream. */
  drop(id: Id | undefined): OpenExchange | undefined {
    const exchange = this.take(id);
    exchange?.controller.abort();
    return exchange;
  }

  fail(exchange: OpenExchange, error: ProxyError): void {
    const { id, method } = exchange.envelope;
    if (id === undefined || this.unanswered.get(id) !== exchange) return;
    this.drop(id);
    const isInDoubt = error.code === "lost" && method === "tools/call";
    const hint = `The call may have run, so it was not sent again. ${error.hint ?? ""}`.trim();
    exchange.listener.failed(id, isInDoubt ? new ProxyError("lost", error.message, { hint, cause: error }) : error);
  }

  /** The requests whose answers could only come on this session's shared stream. */
  waitingOn(session: RemoteSession): OpenExchange[] {
    return [...this.unanswered.values()].filter((exchange) => exchange.session === session && exchange.isPosted);
  }

  dropAll(): void {
    this.unanswered.clear();
    for (const exchange of this.posting) exchange.controller.abort();
  }

  private take(id: Id | undefined): OpenExchange | undefined {
    const key = normalizeId(id);
    const exchange = this.unanswered.get(key);
    this.unanswered.delete(key);
    return exchange;
  }
}

/** Which session asked each of a backend's open questions. Every session counts its ids afresh. */
export class OpenQuestions {
  private readonly askers = new Map<Id, RemoteSession>();

  add(id: Id, session: RemoteSession): void {
    this.askers.set(id, session);
  }

  forgetIfCancelled({ method, params }: Notification): void {
    if (method === CANCELLED) this.askers.delete(String(params.get("requestId")));
  }

  /** The session that waits for this answer, if one still does. */
  takeAsker(answer: Raw): RemoteSession | undefined {
    const id = String(membersOf(answer)?.get("id"));
    const session = this.askers.get(id);
    this.askers.delete(id);
    return session;
  }

  /** Forgets a lost session's questions, and returns a cancellation for each. */
  withdraw(session: RemoteSession): Notification[] {
    const ids = [...this.askers].flatMap(([id, asker]) => (asker === session ? [id] : []));
    for (const id of ids) this.askers.delete(id);
    return ids.map((id) => ({ kind: "notification", method: CANCELLED, params: new Map([["requestId", id]]) }));
  }
}
