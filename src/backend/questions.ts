import type { ClientChannel, RequestContext, Settle } from "../protocol/call.ts";
import { META, RPC, SEVERITIES } from "../protocol/eras.ts";
import { isLocal } from "../protocol/local-call.ts";
import {
  formatErrorResponse,
  formatNotification,
  formatResultResponse,
  type Id,
  type Notification,
  type Request,
} from "../protocol/message.ts";
import { dropMeta, setMeta } from "../protocol/meta.ts";
import { failure, type Outcome, success } from "../protocol/outcome.ts";
import {
  findMissingCapability,
  isUndeliverable,
  QUESTION_METHODS,
  type Question,
  urlElicitationsOf,
} from "../protocol/question.ts";
import { decode, decodeString, type Members, type Raw } from "../protocol/raw.ts";
import { membersOf } from "../protocol/split.ts";
import { elapsedMs } from "../system/clock.ts";
import { PRODUCT } from "../system/product.ts";
import { isAboutChanges } from "./changes.ts";
import type { Connection } from "./connection.ts";

/** How long a cancelled call is still counted as one that the backend's messages may be about. */
const AFTER_CANCEL_MS = 10_000;
const MAX_URL_ELICITATIONS = 1000;
const MAX_OPEN = 2000;
/**
 * Over HTTP a message travels on one call's stream. A client that is itself this proxy may carry several people's
 * calls, so this key of `_meta` tells it when that call was only a guess.
 */
const GUESSED_KEY = "mcp-proxy/guessed";

/** Distinguishes clients. Unlike a `RequestContext`, it does not keep a request in memory. */
type ClientIdentity = Pick<RequestContext, "connection" | "session" | "clientInfo">;

export interface QuestionTargets {
  /** The requests that wait for the backend to start. A question that it asks while starting goes to their client. */
  waitingContexts(): Iterable<RequestContext>;
  /** The one client that this backend serves, if it takes questions and notifications outside a call. */
  readonly dedicatedChannel: ClientChannel | undefined;
  /** True for a process that any number of clients use. */
  readonly isShared: boolean;
  /** Called with the roots that the backend is about to be given. */
  noteRoots(roots: unknown): void;
}

/** A call that waits for its client's answer seldom sends anything, so it counts only when every call does. */
function preferWorking(contexts: RequestContext[]): RequestContext[] {
  const working = contexts.filter((context) => !context.isAsked);
  return working.length > 0 ? working : contexts;
}

/** Routes a backend's questions and logs to their client. A question whose client is unclear is refused. */
export class Questions {
  /** True once the backend has asked for roots when no client was there to give them. */
  missedRoots = false;
  /** Settles when the latest question about roots has been answered. */
  rootsAnswered: Promise<void> | undefined;
  private readonly open = new Map<Id, () => void>();
  private readonly cancelled = new Map<object, ClientIdentity & { at: number }>();
  private readonly asked = new WeakSet<ClientChannel>();
  private readonly urlElicitations = new Map<string | undefined, ClientChannel>();

  constructor(
    private readonly connection: Connection,
    private readonly targets: QuestionTargets,
  ) {}

  noteCancellation(context: RequestContext): void {
    if (isLocal(context)) return;
    this.forgetOldCancellations();
    const { connection, session, clientInfo } = context;
    this.cancelled.delete(connection);
    this.cancelled.set(connection, { connection, session, clientInfo, at: elapsedMs() });
  }

  request({ id, method, params }: Request, during: Id | undefined): void {
    const reply = (outcome: Outcome): void => {
      this.open.delete(id);
      this.connection.write(
        outcome.kind === "error" ? formatErrorResponse(id, outcome.error) : formatResultResponse(id, outcome.result),
      );
    };
    // A repeated id withdraws the earlier question, since an id can get only one answer.
    this.withdraw(id);
    if (method === "ping") return reply(success({}));
    const isRoots = method === "roots/list";
    if (!QUESTION_METHODS.has(method) || (isRoots && !this.connection.capabilities.roots)) {
      return reply(failure(RPC.methodNotFound, `The client does not support ${method}.`));
    }
    if (this.open.size >= MAX_OPEN)
      return reply(failure(RPC.internal, "Too many questions are waiting for an answer."));
    const question = { method, params, progress: this.createProgressRelay(params) };
    const contexts = this.takeTaskContext(params) ?? this.findContexts(params, during);
    const askers = contexts.filter(
      ({ subject, capabilities }) => subject && !findMissingCapability(question, capabilities),
    );
    const channel = this.findLikeliestAsker(askers) ?? preferWorking(contexts)[0] ?? this.targets.dedicatedChannel;
    if (!channel) {
      this.missedRoots ||= isRoots;
      return reply(failure(RPC.internal, `mcp-proxy cannot tell which client this ${method} is for.`));
    }
    if (isRoots && this.wouldSpreadRoots(channel))
      return reply(failure(RPC.methodNotFound, "Clients share this process, so it starts with nobody's roots."));
    const missing = findMissingCapability(question, channel.capabilities);
    if (missing) {
      // Missing roots are not blamed for a later failure, because servers ask for them at every start and work without
      // them.
      if (!isRoots) channel.reportMissing?.(missing);
      return reply(failure(RPC.methodNotFound, `The client does not support this ${method}.`));
    }
    if (params.has("elicitationId")) this.expectCompletion(params.get("elicitationId"), channel);
    const answered = new Promise<void>((done) => {
      this.deliver(id, question, channel, askers, (outcome) => {
        if (isRoots && outcome.kind === "result") this.targets.noteRoots(decode(outcome.result.get("roots")));
        reply(outcome);
        done();
      });
    });
    if (isRoots) this.rootsAnswered = answered;
  }

  /** An error can ask for URL elicitations too. */
  noteError(error: Raw, context: RequestContext): void {
    for (const { params } of urlElicitationsOf(error)) this.expectCompletion(params.get("elicitationId"), context);
  }

  notification({ method, params }: Notification, during: Id | undefined): void {
    if (method === "notifications/cancelled") this.withdraw(String(params.get("requestId")));
    else if (method === "notifications/message") {
      const wants = ({ logLevel }: RequestContext): number =>
        logLevel ? SEVERITIES.indexOf(logLevel) : SEVERITIES.length;
      const [mostVerbose] = preferWorking(this.takeTaskContext(params) ?? this.findContexts(params, during)).sort(
        (a, b) => wants(a) - wants(b),
      );
      (mostVerbose ?? this.targets.dedicatedChannel)?.log(params);
    } else if (method === "notifications/elicitation/complete") {
      const id = decodeString(params.get("elicitationId"));
      this.urlElicitations.get(id)?.sendNotification(method, params);
      this.urlElicitations.delete(id);
    } else if (!isAboutChanges(method)) {
      const [newest] = preferWorking(this.findContexts(params, during));
      (newest ?? this.targets.dedicatedChannel)?.sendNotification(method, params);
    }
  }

  withdrawAll(): void {
    for (const withdraw of this.open.values()) withdraw();
    this.open.clear();
  }

  /**
   * Asks through `channel`. A modern client's question ends with the request that carries it, which may not be the one
   * that asked. The question then moves to the likeliest of the other `askers` that still run.
   */
  private deliver(id: Id, question: Question, channel: ClientChannel, askers: RequestContext[], answer: Settle): void {
    const move = (refusal: Outcome): void => {
      const running = new Set(this.listContexts());
      const others = askers.filter((context) => context !== channel && running.has(context));
      const next = this.findLikeliestAsker(others);
      if (next) this.deliver(id, question, next, others, answer);
      else answer(refusal);
    };
    this.asked.add(channel);
    let isOpen = true;
    const withdraw = channel.ask(question, (outcome) => {
      isOpen = false;
      if (!isUndeliverable(outcome)) return answer(outcome);
      // Calls often end together, as when their client leaves, and the question should not visit each in turn.
      const moving = setImmediate(move, outcome);
      this.open.set(id, () => clearImmediate(moving));
    });
    if (isOpen) this.open.set(id, withdraw);
  }

  /**
   * A server keeps the roots that it asks for as it starts, and may put them in place of its configured folders. The
   * daemon shares a process only between clients with equal roots, but over HTTP the first caller's would apply to all.
   */
  private wouldSpreadRoots(channel: ClientChannel): boolean {
    const { targets } = this;
    const starter = [...targets.waitingContexts()].find((context) => context === channel);
    return targets.isShared && starter?.session.caller.door === "http";
  }

  private withdraw(id: Id): void {
    this.open.get(id)?.();
    this.open.delete(id);
  }

  /** Notes which client to notify when a URL elicitation ends, which can be long after its call. */
  private expectCompletion(elicitationId: Raw | undefined, channel: ClientChannel): void {
    const { urlElicitations } = this;
    urlElicitations.set(decodeString(elicitationId), channel);
    if (urlElicitations.size > MAX_URL_ELICITATIONS) urlElicitations.delete(urlElicitations.keys().next().value);
  }

  private forgetOldCancellations(): void {
    for (const [key, { at }] of this.cancelled) {
      if (elapsedMs() - at < AFTER_CANCEL_MS) break;
      this.cancelled.delete(key);
    }
  }

  private createProgressRelay(question: Members): Question["progress"] {
    const token = membersOf(question.get("_meta"))?.get("progressToken");
    if (token === undefined) return undefined;
    const method = "notifications/progress";
    return (params) => this.connection.write(formatNotification(method, params.set("progressToken", token)), method);
  }

  /**
   * Which of one client's calls a question most likely comes from: the oldest one not yet asked, among the calls to the
   * most recently called tool.
   */
  private findLikeliestAsker(askers: RequestContext[]): RequestContext | undefined {
    const working = preferWorking(askers);
    const alike = working.filter(({ subject }) => subject === working[0]?.subject);
    return alike.findLast((context) => !this.asked.has(context)) ?? alike.at(-1);
  }

  /** For a message that names its task: that task's call, if it still runs. Clients know no tasks, so the name is removed. */
  private takeTaskContext(params: Members): RequestContext[] | undefined {
    const taskId = decodeString(membersOf(dropMeta(params, META.relatedTask))?.get("taskId"));
    if (taskId === undefined) return undefined;
    const task = this.connection.tasks.get(taskId);
    return task ? [task.call.context] : [];
  }

  /**
   * The calls that a message may belong to, the newest first. All are one client's, or there are none. It also removes
   * and sets `GUESSED_KEY` in the message's `params`.
   */
  private findContexts(params: Members, stream: Id | undefined): RequestContext[] {
    const isGuessed = dropMeta(params, GUESSED_KEY) !== undefined;
    const during = isGuessed ? undefined : stream;
    const named = during === undefined ? undefined : this.connection.contextOf(during);
    if (during !== undefined && !(named && isLocal(named))) return named ? [named] : [];
    const contexts = this.listContexts().reverse();
    const candidates = preferWorking(contexts);
    const [first] = candidates;
    if (!first) return [];
    this.forgetOldCancellations();
    const quiet: ClientIdentity[] = [...contexts, ...this.cancelled.values()];
    // Modern clients that share a token have one session, but may still give different names.
    const isOneClient =
      candidates.every((context) => context.connection === first.connection) &&
      quiet.every(
        ({ connection, session, clientInfo }) =>
          connection === first.connection || (session === first.session && clientInfo?.name === first.clientInfo?.name),
      );
    const isForProxy = first.era === "legacy" && first.clientInfo?.name === PRODUCT.name;
    if (isForProxy && (isGuessed || quiet.length > 1)) setMeta(params, GUESSED_KEY, "true");
    return isOneClient ? contexts.filter(({ connection }) => connection === first.connection) : [];
  }

  /** The clients' calls that are in flight or wait for the start, the oldest first. */
  private listContexts(): RequestContext[] {
    return [...this.connection.contexts(), ...this.targets.waitingContexts()].filter((context) => !isLocal(context));
  }
}
