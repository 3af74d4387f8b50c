import type { Caller } from "../protocol/call.ts";
import { TOPICS, type Topic } from "../protocol/catalog.ts";
import { META } from "../protocol/eras.ts";
import { localCaller } from "../protocol/local-call.ts";
import type { Id, Notification } from "../protocol/message.ts";
import { dropMeta } from "../protocol/meta.ts";
import { type Outcome, success } from "../protocol/outcome.ts";
import { encodeMembers, type Members } from "../protocol/raw.ts";
import { asObject, type JsonObject } from "../system/json.ts";
import type { Connection } from "./connection.ts";

const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 60_000;

export interface ChangeEvents {
  /** The resources that someone is subscribed to now. */
  uris(): string[];
  listChanged(topic: Topic): void;
  updated(params: Members): void;
}

interface Listen {
  id: Id | undefined;
  caller: Caller;
  answered: ((outcome: Outcome) => void)[];
}

/** Hears of one running backend's changes: by subscribing in the legacy era, by holding a listen open in the modern. */
export class Changes {
  private current: Listen | undefined;
  /** Takes over from `current` once acknowledged, so that no change falls between the two or is heard twice. */
  private next: Listen | undefined;
  private retryMs = FIRST_RETRY_MS;
  private retry: NodeJS.Timeout | undefined;
  private isStopped = false;

  constructor(
    private readonly connection: Connection,
    private readonly capabilities: JsonObject,
    private readonly events: ChangeEvents,
  ) {}

  /** Asks for everything that is wanted, of a new process or session. */
  renew(): void {
    if (this.connection.era === "modern") void this.listen();
    else for (const uri of this.events.uris()) void this.set(uri, true);
  }

  /** Call after `uris` has changed. */
  set(uri: string, isWanted: boolean): Promise<Outcome> {
    if (this.connection.era === "modern") return this.listen();
    return this.connection.ask(isWanted ? "resources/subscribe" : "resources/unsubscribe", { uri });
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.retry);
  }

  /** False when the notification is not about changes. */
  hear({ method, params }: Notification): boolean {
    const topic = TOPICS.find((name) => method === `notifications/${name}/list_changed`);
    if (topic) this.events.listChanged(topic);
    else if (method === "notifications/resources/updated") {
      const listen = dropMeta(params, META.subscriptionId);
      if (listen === undefined || listen === this.current?.id) this.events.updated(params);
    } else if (method === "notifications/subscriptions/acknowledged") {
      if (this.next && dropMeta(params, META.subscriptionId) === this.next.id) this.takeOver(this.next);
    } else return false;
    return true;
  }

  private takeOver(listen: Listen): void {
    this.current?.caller.abort?.();
    this.current = listen;
    this.next = undefined;
    for (const answer of listen.answered.splice(0)) answer(success({}));
  }

  private listen(): Promise<Outcome> {
    const uris = this.events.uris();
    const topics = TOPICS.filter((topic) => asObject(this.capabilities[topic]).listChanged);
    const notifications: JsonObject = Object.fromEntries(topics.map((topic) => [`${topic}ListChanged`, true]));
    if (uris.length > 0) notifications.resourceSubscriptions = uris;
    const listen: Listen = {
      id: undefined,
      caller: localCaller(this.connection.capabilities),
      answered: this.next?.answered ?? [],
    };
    const answer = new Promise<Outcome>((resolve) => listen.answered.push(resolve));
    this.next?.caller.abort?.();
    this.next = listen;
    clearTimeout(this.retry);
    if (topics.length + uris.length === 0) this.takeOver(listen);
    else {
      const call = { method: "subscriptions/listen", params: encodeMembers({ notifications }), caller: listen.caller };
      listen.id = this.connection.send(call, (outcome) => this.ended(listen, outcome), Infinity);
    }
    return answer;
  }

  private ended(listen: Listen, outcome: Outcome): void {
    for (const answer of listen.answered.splice(0)) answer(outcome);
    if (this.next === listen) this.next = undefined;
    // The backend's own error means that it will not listen; anything else is a stream that was dropped.
    if (this.isStopped || this.next || (outcome.kind === "error" && !outcome.fault)) return;
    this.retry = setTimeout(async () => {
      if ((await this.listen()).kind !== "result") return;
      for (const topic of TOPICS) this.events.listChanged(topic);
    }, this.retryMs).unref();
    this.retryMs = Math.min(this.retryMs * 2, LAST_RETRY_MS);
  }
}
