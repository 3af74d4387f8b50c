import type { Backend } from "../backend/backend.ts";
import type { Subscriber } from "../backend/subscribers.ts";
import type { Caller } from "../protocol/call.ts";
import type { Outcome } from "../protocol/outcome.ts";
import { resourceNotFound, serversForUri } from "./route-call.ts";
import type { Subscription } from "./surface.ts";
import type { View } from "./view.ts";

/** Subscribes at the first backend of the resource's chain that accepts, and moves when a reload changes the chain. */
export function subscribeThrough(view: View, uri: string, caller: Caller, subscriber: Subscriber): Subscription {
  const { hub } = view;
  let chain: Backend[] = [];
  let held: Backend | undefined;
  /** Goes up whenever the attempt under way is overtaken. */
  let turn = 0;

  const currentChain = (): Backend[] =>
    serversForUri(view, caller.owner, uri).flatMap((name) => hub.backends.get(name) ?? []);

  const release = (): number => {
    held?.unsubscribe(uri, subscriber);
    held = undefined;
    return ++turn;
  };

  const attach = async (): Promise<Outcome> => {
    let mine = release();
    let outcome = resourceNotFound(uri);
    chain = currentChain();
    for (const [position, common] of chain.entries()) {
      const backend = hub.pool.serving(common, caller);
      if (backend.isDown && chain.slice(position + 1).some((later) => !later.isDown)) continue;
      held = backend;
      outcome = await backend.subscribe(uri, subscriber);
      if (outcome.kind === "result" || mine !== turn) break;
      mine = release();
    }
    return outcome;
  };

  let { config } = hub;
  const review = (): void => {
    if (config === hub.config) return;
    config = hub.config;
    const now = currentChain();
    if (now.length !== chain.length || now.some((backend, i) => backend !== chain[i])) void attach();
  };

  const begin = async (): Promise<Outcome> => {
    if (currentChain().length === 0) await view.whenListed("resources");
    if (turn > 0) return resourceNotFound(uri);
    view.watchers.add(review);
    return attach();
  };

  return {
    answer: begin(),
    end: () => {
      view.watchers.delete(review);
      release();
    },
  };
}
