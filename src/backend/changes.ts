import type { Call } from "../protocol/call.ts";
import { TOPICS, type Topic } from "../protocol/catalog.ts";
import { META, RPC } from "../protocol/eras.ts";
import { localCall, localContext } from "../protocol/local-call.ts";
import type { Id, Notification } from "../protocol/message.ts";
import { dropMeta } from "../protocol/meta.ts";
import { failure, faultOutcome, type Outcome, type RoundOutcome, success } from "../protocol/outcome.ts";
import { decode, type Members } from "../protocol/raw.ts";
import { elapsedMs } from "../system/clock.ts";
import { ProxyError } from "../system/error.ts";
import { asObject, isObject, type Json, type JsonObject } from "../system/json.ts";
import type { Connection } from "./connection.ts";

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 60_000;
/** A `subscriptions/listen` that stayed open this long resets the back-off. */
const STEADY_MS = 5000;
/** A backend that has neither acknowledged nor refused a listen by then is taken to be listening. */
const ACKNOWLEDGE_MS = 5000;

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
  answered: ((outcome: Listen | Outcome) => void)[];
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
  /** The `subscriptions/listen` that is about to be sent. Subscriptions made in one tick share it. */
  private due: Promise<Listen | Outcome> | undefined;
  private retryMs = FIRST_RETRY_MS;
  private retry: NodeJS.Timeout | undefined;
  private isStopped = false;

  constructor(
    private readonly connection: Connection,
    private readonly capabilities: JsonObject,
    private readonly events: ChangeEvents,
  ) {}

  /** Subscribes a new process or session to everything that is wanted. */
  renew(): void {
    if (this.connection.era === "modern") void this.listen();
    else for (const uri of this.events.uris()) void this.set(uri, true);
  }

  /** Call after `uris` has changed. */
  async set(uri: string, isWanted: boolean): Promise<Outcome> {
    if (this.connection.era === "legacy")
      return this.connection.ask(isWanted ? "resources/subscribe" : "resources/unsubscribe", { uri });
    this.due ??= Promise.resolve().then(() => {
      this.due = undefined;
      return this.listen();
    });
    const listen = await this.due;
    if ("kind" in listen) return listen;
    const isRefused = isWanted && listen.accepted?.has(uri) === false;
    return isRefused
      ? failure(RPC.methodNotFound, "The backend does not report updates of this resource.")
      : success({});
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
    for (const answer of listen.answered.splice(0)) answer(listen);
  }

  private listen(): Promise<Listen | Outcome> {
    const uris = this.events.uris();
    const topics = TOPICS.filter((topic) => asObject(this.capabilities[topic]).listChanged);
    const notifications: JsonObject = Object.fromEntries(topics.map((topic) => [`${topic}ListChanged`, true]));
    if (uris.length > 0) notifications.resourceSubscriptions = uris;
    const listen: Listen = {
      id: undefined,
      call: localCall("subscriptions/listen", { notifications }, localContext(this.connection.capabilities)),
      since: elapsedMs(),
      answered: this.next?.answered ?? [],
    };
    const answer = new Promise<Listen | Outcome>((resolve) => listen.answered.push(resolve));
    this.next?.call.cancel.cancel();
    this.next = listen;
    clearTimeout(this.retry);
    if (topics.length + uris.length === 0) this.takeOver(listen);
    else {
      const ended = (outcome: RoundOutcome): void =>
        this.ended(listen, outcome.kind === "input" ? success({}) : outcome);
      listen.id = this.connection.send(listen.call, ended, Infinity);
      setTimeout(() => this.next === listen && this.takeOver(listen), ACKNOWLEDGE_MS).unref();
    }
    return answer;
  }

  private ended(listen: Listen, outcome: Outcome): void {
    for (const answer of listen.answered.splice(0)) answer(outcome);
    if (this.next === listen) this.next = undefined;
    // The backend's own error means that it will not listen; anything else is a stream that was dropped.
    if (this.isStopped || this.next || (outcome.kind === "error" && !outcome.fault)) return;
    if (elapsedMs() - listen.since > STEADY_MS) this.retryMs = FIRST_RETRY_MS;
    clearTimeout(this.retry);
    this.retry = setTimeout(async () => {
      if ("kind" in (await this.listen())) return;
      for (const topic of TOPICS) this.events.listChanged(topic);
    }, this.retryMs).unref();
    this.retryMs = Math.min(this.retryMs * 2, LONGEST_RETRY_MS);
  }
}
