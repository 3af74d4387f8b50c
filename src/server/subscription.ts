import type { Backend } from "../backend/backend.ts";
import type { Subscriber } from "../backend/subscribers.ts";
import type { ClientSession, RequestContext } from "../protocol/call.ts";
import type { Outcome } from "../protocol/outcome.ts";
import { decodeString } from "../protocol/raw.ts";
import type { LiveGroups } from "./list-waiter.ts";
import { resourceNotFound } from "./read-router.ts";
import type { Router } from "./router.ts";

export interface Subscription {
  /** The backend's answer to the subscription. */
  readonly answer: Promise<Outcome>;
  end(): void;
}

/** Filters are reused, because a backend recognises a subscriber to two URIs by its function's identity. */
const filters = new WeakMap<Subscriber, WeakMap<Backend, Subscriber>>();

/** An update can name a resource below the one subscribed to, which a person must not hear of unless they may read it. */
function filterUpdates(notify: Subscriber, backend: Backend, router: Router, session: ClientSession): Subscriber {
  if (!session.caller.personSession) return notify;
  const byBackend = filters.get(notify) ?? new WeakMap<Backend, Subscriber>();
  const filter: Subscriber = (params) => {
    const servers = router.reads.findServersForUri(session, decodeString(params.get("uri")) ?? "");
    if (servers.includes(backend.config.name)) notify(params);
  };
  if (!byBackend.has(backend)) filters.set(notify, byBackend.set(backend, filter));
  return byBackend.get(backend) as Subscriber;
}

/** Subscribes at the first backend of the resource's chain that accepts, and moves when a reload changes the chain. */
export function subscribeThrough(
  groups: LiveGroups,
  router: Router,
  uri: string,
  context: RequestContext,
  notify: Subscriber,
): Subscription {
  const { runtime } = groups;
  let chain: Backend[] = [];
  let held: Backend | undefined;
  /** Counts the releases, so that an attempt can tell that a later one has replaced it. */
  let turn = 0;

  const subscriberAt = (backend: Backend): Subscriber => filterUpdates(notify, backend, router, context.session);
  const currentChain = (): Backend[] =>
    router.reads.findServersForUri(context.session, uri).flatMap((name) => runtime.backends.get(name) ?? []);

  const release = (): number => {
    held?.unsubscribe(uri, subscriberAt(held));
    held = undefined;
    return ++turn;
  };

  const attach = async (): Promise<Outcome> => {
    let mine = release();
    let outcome = resourceNotFound(uri);
    chain = currentChain();
    for (const [position, common] of chain.entries()) {
      const backend = runtime.pool.chooseProcess(common, context);
      if (backend.isDown && chain.slice(position + 1).some((later) => !later.isDown)) continue;
      held = backend;
      outcome = await backend.subscribe(uri, context, subscriberAt(backend));
      if (outcome.kind === "result" || mine !== turn) break;
      mine = release();
    }
    return outcome;
  };

  let { config } = runtime;
  const review = (): void => {
    if (config === runtime.config) return;
    config = runtime.config;
    const now = currentChain();
    if (now.length !== chain.length || now.some((backend, i) => backend !== chain[i])) void attach();
  };

  const begin = async (): Promise<Outcome> => {
    if (currentChain().length === 0) await router.lists.whenListed("resources");
    if (turn > 0) return resourceNotFound(uri);
    groups.watchers.add(review);
    return attach();
  };

  return {
    answer: begin(),
    end: () => {
      groups.watchers.delete(review);
      release();
    },
  };
}
