import type { Call } from "../protocol/call.ts";
import { TOPICS, type Topic } from "../protocol/catalog.ts";
import { META, RPC } from "../protocol/eras.ts";
import { createLocalCall, createLocalContext } from "../protocol/local-call.ts";
import type { Id, Notification } from "../protocol/message.ts";
import { dropMeta } from "../protocol/meta.ts";
import { failure, faultOutcome, type Outcome, type RoundOutcome, success } from "../protocol/outcome.ts";
import { decode, type Members } from "../protocol/raw.ts";
import { elapsedMs, waitAtMost } from "../system/clock.ts";
import { ProxyError } from "../system/error.ts";
import { asObject, isObject, type Json, type JsonObject } from "../system/json.ts";
import type { Connection } from "./connection.ts";

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 60_000;
/** A `subscriptions/listen` that stayed open this long resets the back-off. */
const STEADY_MS = 5000;
/** A backend that has neither acknowledged nor refused a listen by then is taken to be listening. */
const ACKNOWLEDGE_MS = 5000;
/** How long to wait for the answer to a cancelled listen: the first time, and once the backend is known to send one. */
const FIRST_END_MS = 200;
const KNOWN_END_MS = 5000;

export interface ChangeEvents {
  /** The resources that someone is subscribed to now. */
  uris(): string[];
  listChanged(topic: Topic): void;
  updated(params: Members): void;
}

interface Listen {
  id: Id | undefined;
  call: Call;
  since: number;
  /** The resources that the backend agreed to watch, if it said. */
  accepted?: Set<Json>;
  answer(outcome: Listen | Outcome): void;
}

/** These notifications are never forwarded: a client is notified only about its own lists and subscriptions. */
export function isAboutChanges(method: string): boolean {
  return /^notifications\/(\w+\/list_changed|resources\/updated|subscriptions\/acknowledged)$/.test(method);
}

/** Follows one running backend's changes: by subscribing in the legacy era, by holding a listen open in the modern. */
export class ChangeListener {
  private current: Listen | undefined;
  /** Replaces `current` once the backend acknowledges it, so that no change is lost or delivered twice. */
  private next: Listen | undefined;
  /** The `subscriptions/listen` that is about to be sent. Subscriptions made until then share it. */
  private due: Promise<Listen | Outcome> | undefined;
  /** Resolves when the latest listen has been acknowledged or has ended. */
  private latest: Promise<unknown> = Promise.resolve();
  /** The listen that was last cancelled before its replacement was sent. */
  private ending: { id: Id; wake(): void } | undefined;
  /** How long a replacement waits for the old listen to end. With 0, the two overlap. */
  private endWaitMs: number;
  private mayHaveMissedChanges = false;
  private retryMs = FIRST_RETRY_MS;
  private retry: NodeJS.Timeout | undefined;
  private isStopped = false;

  constructor(
    private readonly connection: Connection,
    private readonly capabilities: JsonObject,
    isStdio: boolean,
    private readonly events: ChangeEvents,
  ) {
    this.endWaitMs = isStdio ? FIRST_END_MS : 0;
  }

  /** Subscribes a new process or session to everything that is wanted. */
  renew(): void {
    if (this.connection.era === "legacy") for (const uri of this.events.uris()) void this.set(uri, true);
    // The first listen is sent at once, ahead of the first lists, so that no change falls between them.
    else this.latest = this.current || this.next ? this.replace() : this.listen();
  }

  /** Call after `uris` has changed. */
  async set(uri: string, isWanted: boolean): Promise<Outcome> {
    if (this.connection.era === "legacy")
      return this.connection.ask(isWanted ? "resources/subscribe" : "resources/unsubscribe", { uri });
    const listen = await this.replace();
    if ("kind" in listen) return listen;
    const isRefused = isWanted && listen.accepted?.has(uri) === false;
    return isRefused
      ? failure(RPC.methodNotFound, "The backend does not report updates of this resource.")
      : success({});
  }

  noteLateAnswer(id: Id): void {
    if (id !== this.ending?.id) return;
    const wasOvertaken = this.endWaitMs === 0;
    this.endWaitMs = KNOWN_END_MS;
    this.ending.wake();
    if (wasOvertaken) void this.replace();
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.retry);
  }

  /** False when the notification is not about changes. */
  handle({ method, params }: Notification): boolean {
    const topic = TOPICS.find((name) => method === `notifications/${name}/list_changed`);
    if (topic) this.events.listChanged(topic);
    else if (method === "notifications/resources/updated") {
      const listen = dropMeta(params, META.subscriptionId);
      if (listen === undefined || listen === this.current?.id) this.events.updated(params);
    } else if (method === "notifications/subscriptions/acknowledged") this.acknowledged(params);
    else return method === "notifications/cancelled" && this.cancelled(String(params.get("requestId")));
    return true;
  }

  private acknowledged(params: Members): void {
    const { next } = this;
    if (!next || dropMeta(params, META.subscriptionId) !== next.id) return;
    const agreed = decode(params.get("notifications"));
    if (isObject(agreed)) next.accepted = new Set([agreed.resourceSubscriptions ?? []].flat());
    this.takeOver(next);
  }

  /** On stdio, this is how a backend ends a listen. */
  private cancelled(id: Id): boolean {
    const listen = [this.current, this.next].find((each) => each?.id === id);
    if (!listen) return false;
    listen.call.cancel.cancel();
    this.ended(listen, faultOutcome(new ProxyError("lost", "The backend ended the subscription.")));
    return true;
  }

  private takeOver(listen: Listen): void {
    this.current?.call.cancel.cancel();
    this.current = listen;
    this.next = undefined;
    listen.answer(listen);
  }

  /** Replaces the listen with one for what is wanted by then. Replacements run in turn. */
  private replace(): Promise<Listen | Outcome> {
    this.due ??= this.latest.then(async () => {
      await this.endBeforeReplacing();
      this.due = undefined;
      const listen = await this.listen();
      if (this.mayHaveMissedChanges && !("kind" in listen)) {
        this.mayHaveMissedChanges = false;
        for (const topic of TOPICS) this.events.listChanged(topic);
      }
      return listen;
    });
    this.latest = this.due;
    return this.due;
  }

  /**
   * When a listen ends, the Go SDK drops the whole connection's subscriptions, a newer listen's too, and then answers
   * the cancelled request. So on stdio the old listen ends first, unless the backend has shown that it sends no answer.
   */
  private async endBeforeReplacing(): Promise<void> {
    const { current, endWaitMs } = this;
    if (current?.id === undefined || endWaitMs === 0) return;
    const { id } = current;
    const answered = new Promise<void>((wake) => {
      this.ending = { id, wake };
    });
    this.mayHaveMissedChanges = true;
    current.call.cancel.cancel();
    await waitAtMost(endWaitMs, answered);
    this.current = undefined;
    if (this.endWaitMs === FIRST_END_MS) this.endWaitMs = 0;
  }

  private listen(): Promise<Listen | Outcome> {
    const uris = this.events.uris();
    const topics = TOPICS.filter((topic) => asObject(this.capabilities[topic]).listChanged);
    const notifications: JsonObject = Object.fromEntries(topics.map((topic) => [`${topic}ListChanged`, true]));
    if (uris.length > 0) notifications.resourceSubscriptions = uris;
    const call = createLocalCall(
      "subscriptions/listen",
      { notifications },
      createLocalContext(this.connection.capabilities),
    );
    clearTimeout(this.retry);
    return new Promise((answer) => {
      const listen: Listen = { id: undefined, call, since: elapsedMs(), answer };
      this.next = listen;
      if (topics.length + uris.length === 0) return this.takeOver(listen);
      const ended = (outcome: RoundOutcome): void =>
        this.ended(listen, outcome.kind === "input" ? success({}) : outcome);
      listen.id = this.connection.send(call, ended, Infinity);
      setTimeout(() => this.next === listen && this.takeOver(listen), ACKNOWLEDGE_MS).unref();
    });
  }

  private ended(listen: Listen, outcome: Outcome): void {
    listen.answer(outcome);
    if (this.next === listen) this.next = undefined;
    if (this.current === listen) this.current = undefined;
    // The backend's own error means that it will not listen; anything else is a stream that was dropped.
    if (this.isStopped || this.next || (outcome.kind === "error" && !outcome.fault)) return;
    if (elapsedMs() - listen.since > STEADY_MS) this.retryMs = FIRST_RETRY_MS;
    this.mayHaveMissedChanges = true;
    clearTimeout(this.retry);
    this.retry = setTimeout(() => this.replace(), this.retryMs).unref();
    this.retryMs = Math.min(this.retryMs * 2, LONGEST_RETRY_MS);
  }
}
