import type { Pool } from "../../backend/pool.ts";
import { LATEST_LEGACY_VERSION, RPC } from "../../protocol/eras.ts";
import { failure, success } from "../../protocol/outcome.ts";
import type { Members } from "../../protocol/raw.ts";
import { isObject, type Json, type JsonObject } from "../../system/json.ts";
import { type Leg, reply } from "./exchange.ts";
import { listen } from "./listen.ts";
import { answerList, listNameOf, listText } from "./lists.ts";
import { methodNotFound, ROUTED_METHODS, SERVER_CAPABILITIES } from "./methods.ts";
import { heldCalls, ModernExchange } from "./modern-exchange.ts";
import { SUPPORTED_VERSIONS, takeClientMeta } from "./modern-meta.ts";

/** The capabilities that each pool was last shown. */
const shown = new WeakMap<Pool, JsonObject>();

function union(known: Json | undefined, added: Json | undefined): Json | undefined {
  if (!isObject(known) || !isObject(added)) return added;
  const merged = Object.entries(added).map(([key, value]) => [key, union(known[key], value)]);
  return { ...known, ...Object.fromEntries(merged) };
}

/** A request declares only what it needs, and a legacy backend is told once, so it is told all that has been declared. */
function introduce(pool: Pool, declared: JsonObject): void {
  const last = shown.get(pool);
  if (last === declared) return;
  shown.set(pool, declared);
  const capabilities = union(last && pool.introduction.capabilities, declared) as JsonObject;
  pool.introduce({ era: "modern", legacyVersion: LATEST_LEGACY_VERSION, capabilities });
}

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
  if (!pool.isShared && !pool.audience) introduce(pool, client.capabilities);

  const held = heldCalls.take(owner, method, params);
  if (held === "mismatch")
    return reply(outlet, id, failure(RPC.invalidParams, "This requestState belongs to another request."));
  if (held) return held.resume(client, leg, params);

  const exchange = new ModernExchange(client, leg, method, params, meta?.size ? meta : undefined);
  if (ROUTED_METHODS.has(method)) return exchange.run(surface.handle);
  exchange.run((_call, settle) => {
    const list = listNameOf(method);
    if (list) {
      const answer = (): void =>
        settle({
          kind: "result",
          result: new Map([[list, listText(surface.lists(owner)[list], surface.exactNumbers)]]),
          cache: new Map([["ttlMs", String(surface.ttlMs(list))]]),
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
