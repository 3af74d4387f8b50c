import type { Settle } from "../../protocol/call.ts";
import { TOPICS } from "../../protocol/catalog.ts";
import { META, RPC } from "../../protocol/eras.ts";
import type { Id } from "../../protocol/message.ts";
import { setMeta } from "../../protocol/meta.ts";
import { failure } from "../../protocol/outcome.ts";
import { decode, encodeMembers, type Members } from "../../protocol/raw.ts";
import type { Subscription } from "../../server/subscription.ts";
import { waitAtMost } from "../../system/clock.ts";
import { isObject, type JsonObject } from "../../system/json.ts";
import type { Exchange } from "./exchange.ts";
import { ListWatch } from "./lists.ts";
import { MAX_SUBSCRIPTIONS } from "./methods.ts";
import type { Peer } from "./peer.ts";

/** A backend that answers a subscription more slowly counts as accepting it, so that it does not delay the others. */
const ACKNOWLEDGE_MS = 3000;

/**
 * Serves `subscriptions/listen`: acknowledges what can be honoured, then sends only that, tagged. While it lasts,
 * `listens` holds a function that ends it gracefully.
 * https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/subscriptions
 */
export function serveListen(
  { endpoint, session }: Peer,
  exchange: Exchange,
  id: Id,
  params: Members,
  settle: Settle,
  listens: Set<() => void>,
): void {
  const filter = decode(params.get("notifications"));
  const wanted = isObject(filter) ? (filter.resourceSubscriptions ?? []) : undefined;
  if (!isObject(filter) || !Array.isArray(wanted) || wanted.length > MAX_SUBSCRIPTIONS) {
    return settle(
      failure(RPC.invalidParams, `"notifications" must be a filter of at most ${MAX_SUBSCRIPTIONS} resources.`),
    );
  }
  const tagged = (members: Members): Members => setMeta(members, META.subscriptionId, id);
  /** Notifications are queued until the acknowledgement has been sent, without duplicates. */
  let early: Map<string, [string, Members]> | undefined = new Map();
  const send = (method: string, members: Members = new Map()): void => {
    if (early) early.set(method + members.get("uri"), [method, members]);
    else exchange.notify(method, tagged(members));
  };

  const topics = TOPICS.filter((topic) => filter[`${topic}ListChanged`] === true);
  session.hasListened ||= topics.length + wanted.length > 0;
  const watch = new ListWatch(endpoint, session, topics, (topic) => send(`notifications/${topic}/list_changed`));
  const subscriptions = new Map<string, Subscription>();
  const updated = (update: Members): void => send("notifications/resources/updated", update);
  for (const uri of new Set(wanted.filter((each) => typeof each === "string")))
    subscriptions.set(uri, endpoint.subscribe(uri, exchange, updated));

  const stop = (): void => {
    listens.delete(end);
    watch.close();
    for (const subscription of subscriptions.values()) subscription.end();
  };
  const end = (): void => {
    stop();
    settle({ kind: "result", result: tagged(new Map()) });
  };
  exchange.cancellation.abort = stop;
  listens.add(end);

  const accepted = new Set(subscriptions.keys());
  const answers = [...subscriptions].map(async ([uri, subscription]) => {
    if ((await subscription.answer).kind === "result") return;
    accepted.delete(uri);
    subscription.end();
  });
  void waitAtMost(ACKNOWLEDGE_MS, Promise.all(answers)).then(() => {
    const notifications: JsonObject = Object.fromEntries(topics.map((topic) => [`${topic}ListChanged`, true]));
    if (accepted.size > 0) notifications.resourceSubscriptions = [...accepted];
    const held = [...(early?.values() ?? [])];
    early = undefined;
    send("notifications/subscriptions/acknowledged", encodeMembers({ notifications }));
    for (const [method, members] of held) send(method, members);
  });
}
