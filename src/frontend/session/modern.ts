import { LATEST_LEGACY_VERSION, RPC } from "../../protocol/eras.ts";
import { failure, success } from "../../protocol/outcome.ts";
import type { Members } from "../../protocol/raw.ts";
import { type Leg, reply } from "./exchange.ts";
import { listen } from "./listen.ts";
import { answerList, listNameOf, listText } from "./lists.ts";
import { methodNotFound, ROUTED_METHODS, SERVER_CAPABILITIES } from "./methods.ts";
import { heldCalls, ModernExchange } from "./modern-exchange.ts";
import { SUPPORTED_VERSIONS, takeClientMeta } from "./modern-meta.ts";

/** Serves one request of 2026-07-28. `listens` gathers the means to end those that stay open. */
export function serveModern(
  leg: Leg,
  method: string,
  params: Members,
  meta: Members | undefined,
  listens: Set<() => void>,
): void {
  const { peer, id, outlet } = leg;
  const { surface, pool, owner } = peer;
  const client = takeClientMeta(meta);
  if ("kind" in client) return reply(outlet, id, client);
  if (!pool.isShared && !pool.audience && pool.introduction.capabilities !== client.capabilities) {
    pool.introduce({ era: "modern", legacyVersion: LATEST_LEGACY_VERSION, capabilities: client.capabilities });
  }

  const held = heldCalls.take(owner, method, params);
  if (held === "mismatch")
    return reply(outlet, id, failure(RPC.invalidParams, "This requestState belongs to another request."));
  if (held) return held.resume(leg, params);

  const exchange = new ModernExchange(client, leg, method, params, meta?.size ? meta : undefined);
  if (ROUTED_METHODS.has(method)) return exchange.run(surface.handle);
  exchange.run((_call, settle) => {
    const list = listNameOf(method);
    if (list) {
      const answer = (): void =>
        settle({
          kind: "result",
          result: new Map([[list, listText(surface.lists(owner)[list], surface.exactNumbers)]]),
        });
      answerList(surface, list, params, answer, settle);
    } else if (method === "server/discover") {
      // Backends with no snapshot start now, while the client makes up its mind.
      void surface.whenListed("tools");
      settle(
        success({
          supportedVersions: SUPPORTED_VERSIONS,
          capabilities: SERVER_CAPABILITIES,
          instructions: surface.instructions,
        }),
      );
    } else if (method === "subscriptions/listen") listen(peer, exchange, id, params, settle, listens);
    else settle(methodNotFound(method));
  });
}
