import type { Pool } from "../../backend/pool.ts";
import { refuseRequestState } from "../../backend/rounds.ts";
import { LATEST_LEGACY_VERSION, RPC } from "../../protocol/eras.ts";
import { failure, type Outcome, success } from "../../protocol/outcome.ts";
import { decodeString, type Members } from "../../protocol/raw.ts";
import { hasOwnState, readBackendState } from "../../protocol/request-state.ts";
import { isObject, type Json, type JsonObject } from "../../system/json.ts";
import { type PendingRequest, reply } from "./exchange.ts";
import { serveListen } from "./listen.ts";
import { answerAfter, answerList, encodeList, listNameOf } from "./lists.ts";
import {
  isLogLevel,
  limitCapabilities,
  methodNotFound,
  ROUTED_METHODS,
  SERVER_CAPABILITIES,
  unknownLogLevel,
} from "./methods.ts";
import { heldCalls, ModernExchange } from "./modern-exchange.ts";
import { isLegacyLeftover, SUPPORTED_VERSIONS, takeClientMeta } from "./modern-meta.ts";
import type { Peer } from "./peer.ts";

/** The capabilities that each pool's client declared last. */
const lastDeclared = new WeakMap<Pool, JsonObject>();

function union(known: Json | undefined, added: Json | undefined): Json | undefined {
  if (!isObject(known) || !isObject(added)) return added;
  const merged = Object.entries(added).map(([key, value]) => [key, union(known[key], value)]);
  return { ...known, ...Object.fromEntries(merged) };
}

/** A modern request may declare only what it needs. A legacy backend has one handshake, so it gets the union so far. */
function updateProfile(pool: Pool, declared: JsonObject): void {
  const last = lastDeclared.get(pool);
  if (last === declared) return;
  lastDeclared.set(pool, declared);
  const capabilities = union(last && pool.profile.capabilities, declared) as JsonObject;
  pool.setProfile({ era: "modern", legacyVersion: LATEST_LEGACY_VERSION, capabilities });
}

function answerLeftover(peer: Peer, method: string, params: Members): Outcome {
  if (method === "logging/setLevel") {
    const level = decodeString(params.get("level"));
    if (!isLogLevel(level)) return unknownLogLevel();
    peer.defaultLogLevel = level;
  }
  return success({ resultType: "complete" });
}

/** Serves one request of 2026-07-28. Each open `subscriptions/listen` adds a function to `listens` that ends it. */
export function serveModern(
  pending: PendingRequest,
  method: string,
  params: Members,
  meta: Members | undefined,
  listens: Set<() => void>,
): void {
  const { peer, id, sink } = pending;
  const { endpoint, pool, session } = peer;
  if (isLegacyLeftover(method, meta)) return reply(sink, id, answerLeftover(peer, method, params));
  const client = takeClientMeta(meta);
  if ("kind" in client) return reply(sink, id, client);
  client.logLevel ??= peer.defaultLogLevel;
  client.capabilities = limitCapabilities(client.capabilities, session);
  if (!pool.isShared && !pool.channel) updateProfile(pool, client.capabilities);

  const held = heldCalls.take(session, method, params);
  if (held === "mismatch")
    return reply(sink, id, failure(RPC.invalidParams, "This requestState belongs to another request."));
  const otherMeta = meta?.size ? meta : undefined;
  if (held) return held.resume(client, pending, params, otherMeta);
  if (hasOwnState(params) && !readBackendState(params)) return reply(sink, id, refuseRequestState());

  const exchange = new ModernExchange(client, pending, method, params, otherMeta);
  if (ROUTED_METHODS.has(method)) return exchange.run(endpoint.handle);
  exchange.run((_call, settle) => {
    const list = listNameOf(method);
    if (list) {
      const answer = (): void =>
        settle({
          kind: "result",
          result: new Map([[list, encodeList(endpoint.lists(session, client)[list], endpoint.exactNumbers)]]),
          cache: new Map([["ttlMs", String(endpoint.ttlMs(list))]]),
        });
      answerList(endpoint, list, params, answer, settle);
    } else if (method === "server/discover") {
      const answer = (): void =>
        settle(
          success({
            supportedVersions: SUPPORTED_VERSIONS,
            capabilities: SERVER_CAPABILITIES,
            instructions: endpoint.instructions(client),
          }),
        );
      answerAfter(endpoint.whenInstructed?.(), answer, settle);
    } else if (method === "subscriptions/listen") serveListen(peer, exchange, id, params, settle, listens);
    else settle(methodNotFound(method));
  });
}
