import type { ClientChannel, RequestContext, Settle } from "../protocol/call.ts";
import { RPC, SEVERITIES } from "../protocol/eras.ts";
import {
  formatErrorResponse,
  formatNotification,
  formatResultResponse,
  type Id,
  type Notification,
  type Request,
} from "../protocol/message.ts";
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
import { Attribution, preferWorking } from "./attribution.ts";
import type { CatalogCache } from "./catalog-cache.ts";
import { isAboutChanges } from "./changes.ts";
import type { Connection } from "./connection.ts";

const MAX_URL_ELICITATIONS = 1000;
const MAX_OPEN = 2000;

export interface QuestionTargets {
  /** The requests that wait for the backend to start. A question that it asks while starting goes to their client. */
  waitingContexts(): RequestContext[];
  /** The one client that this backend serves, if it takes questions and notifications outside a call. */
  readonly dedicatedChannel: ClientChannel | undefined;
  /** True for a process that any number of clients use. */
  readonly isShared: boolean;
  readonly cache: CatalogCache;
}

/** Lower for a call that wants more logs. */
function rankLogLevel({ logLevel }: RequestContext): number {
  return logLevel ? SEVERITIES.indexOf(logLevel) : SEVERITIES.length;
}

/** Routes a backend's questions and logs to their client. A question whose client is unclear is refused. */
export class Questions {
  /** True once the backend has asked for roots when no client was there to give them. */
  missedRoots = false;
  /** Settles when the latest question about roots has been answered. */
  rootsAnswered: Promise<void> | undefined;
  readonly attribution: Attribution;
  /** The open questions by the backend's id, each with the calls that may have asked it. */
  private readonly open = new Map<Id, { askers: Set<RequestContext>; withdraw(): void }>();
  /** The calls that have carried a question. */
  private readonly asked = new WeakSet<ClientChannel>();
  private readonly urlElicitations = new Map<string | undefined, ClientChannel>();

  constructor(
    private readonly connection: Connection,
    private readonly targets: QuestionTargets,
  ) {
    this.attribution = new Attribution(connection, () => targets.waitingContexts());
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
    const contexts = this.attribution.findContexts(params, during);
    const askers = contexts.filter(
      ({ subject, capabilities }) => subject && !findMissingCapability(question, capabilities),
    );
    const channel = this.findLikeliestAsker(askers) ?? preferWorking(contexts)[0] ?? this.targets.dedicatedChannel;
    if (!channel) {
      this.missedRoots ||= isRoots;
      // Servers ask for roots at every start and log the refusal, which must not read like the cause of a later failure.
      const why = isRoots
        ? "mcp-proxy has no single client to ask for roots. That is harmless unless a tool needs them."
        : `mcp-proxy cannot tell which client this ${method} is for.`;
      return reply(failure(RPC.internal, why));
    }
    if (isRoots && this.wouldSpreadRoots(channel))
      return reply(failure(RPC.methodNotFound, "Clients share this process, so it starts with nobody's roots."));
    const missing = findMissingCapability(question, channel.capabilities);
    if (missing) {
      // Missing roots are not blamed for a later failure, because many servers ask at every start and work without them.
      if (!isRoots) channel.reportMissing?.(missing);
      return reply(failure(RPC.methodNotFound, `The client does not support this ${method}.`));
    }
    if (params.has("elicitationId")) this.expectCompletion(params.get("elicitationId"), channel);
    const answered = new Promise<void>((done) => {
      this.deliver(id, question, channel, askers, (outcome) => {
        if (isRoots && outcome.kind === "result") this.targets.cache.noteRoots(decode(outcome.result.get("roots")));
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
      const contexts = preferWorking(this.attribution.findContexts(params, during));
      const [mostVerbose] = contexts.sort((a, b) => rankLogLevel(a) - rankLogLevel(b));
      (mostVerbose ?? this.targets.dedicatedChannel)?.log(params);
    } else if (method === "notifications/elicitation/complete") {
      const id = decodeString(params.get("elicitationId"));
      this.urlElicitations.get(id)?.sendNotification(method, params);
      this.urlElicitations.delete(id);
    } else if (!isAboutChanges(method)) {
      const [newest] = preferWorking(this.attribution.findContexts(params, during));
      (newest ?? this.targets.dedicatedChannel)?.sendNotification(method, params);
    }
  }

  mayBeAsking(context: RequestContext): boolean {
    for (const { askers } of this.open.values()) if (askers.has(context)) return true;
    return false;
  }

  withdrawAll(): void {
    for (const { withdraw } of this.open.values()) withdraw();
    this.open.clear();
  }

  /**
   * Asks through `channel`. A modern client's question ends with the request that carries it, which may not be the one
   * that asked. The question then moves to the likeliest of the other `askers` that still run.
   */
  private deliver(id: Id, question: Question, channel: ClientChannel, askers: RequestContext[], answer: Settle): void {
    const move = (refusal: Outcome): void => {
      const running = new Set(this.attribution.listRunning());
      const others = askers.filter((context) => context !== channel && running.has(context));
      const next = this.findLikeliestAsker(others);
      if (next) this.deliver(id, question, next, others, answer);
      else answer(refusal);
    };
    const keepOpen = (withdraw: () => void): unknown => this.open.set(id, { askers: new Set(askers), withdraw });
    this.asked.add(channel);
    let isOpen = true;
    const withdraw = channel.ask(question, (outcome) => {
      isOpen = false;
      if (!isUndeliverable(outcome)) return answer(outcome);
      // Calls often end together, as when their client leaves, and the question should not visit each in turn.
      const moving = setImmediate(move, outcome);
      keepOpen(() => clearImmediate(moving));
    });
    if (isOpen) keepOpen(withdraw);
  }

  /**
   * A server keeps the roots that it asks for as it starts, and may put them in place of its configured folders. The
   * daemon shares a process only between clients with equal roots, but over HTTP the first caller's would apply to all.
   */
  private wouldSpreadRoots(channel: ClientChannel): boolean {
    const { targets } = this;
    const starter = targets.waitingContexts().find((context) => context === channel);
    return targets.isShared && starter?.session.caller.door === "http";
  }

  private withdraw(id: Id): void {
    this.open.get(id)?.withdraw();
    this.open.delete(id);
  }

  /** Notes which client to notify when a URL elicitation ends, which can be long after its call. */
  private expectCompletion(elicitationId: Raw | undefined, channel: ClientChannel): void {
    const { urlElicitations } = this;
    urlElicitations.set(decodeString(elicitationId), channel);
    if (urlElicitations.size > MAX_URL_ELICITATIONS) urlElicitations.delete(urlElicitations.keys().next().value);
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
}
