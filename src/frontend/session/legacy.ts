import type { Call, Settle } from "../../protocol/call.ts";
import { type ListName, TOPICS } from "../../protocol/catalog.ts";
import { LATEST_LEGACY_VERSION, LEGACY_VERSIONS, RPC } from "../../protocol/eras.ts";
import { failure, type Outcome, success } from "../../protocol/outcome.ts";
import { decode, decodeString, type Members } from "../../protocol/raw.ts";
import type { Subscription } from "../../server/subscription.ts";
import { asObject, isTooDeep } from "../../system/json.ts";
import { PRODUCT } from "../../system/product.ts";
import type { PendingRequest } from "./exchange.ts";
import type { LegacyClient } from "./legacy-client.ts";
import { LegacyExchange } from "./legacy-exchange.ts";
import { toLegacyTools } from "./legacy-results.ts";
import { answerAfter, answerList, encodeList, ListWatch, listNameOf } from "./lists.ts";
import {
  isLogLevel,
  limitCapabilities,
  MAX_SUBSCRIPTIONS,
  methodNotFound,
  ROUTED_METHODS,
  SERVER_CAPABILITIES,
  tooDeep,
  unknownLogLevel,
} from "./methods.ts";
import type { Peer } from "./peer.ts";

/** Serves a client of 2024-11-05 to 2025-11-25. */
export class LegacyAdapter {
  private watch: ListWatch | undefined;
  private readonly subscriptions = new Map<string, Subscription>();
  /** Answers an `initialize` that is waiting for backends' instructions. */
  private finishHandshake: (() => void) | undefined;

  constructor(
    private readonly peer: Peer,
    private readonly client: LegacyClient,
  ) {}

  request(pending: PendingRequest, method: string, params: Members, meta: Members | undefined): void {
    // A client that sends more without waiting must still get the handshake's answer first.
    this.finishHandshake?.();
    if (method !== "initialize" && method !== "ping") this.client.ready();
    // We advertise no tasks, so `task` is dropped. Passed on, it would get the client a task that it cannot poll.
    params.delete("task");
    const exchange = new LegacyExchange(this.client, pending, method, params, meta);
    exchange.run(ROUTED_METHODS.has(method) ? this.peer.endpoint.handle : this.answerLocally);
  }

  notification(method: string, params: Members): void {
    this.finishHandshake?.();
    if (method === "notifications/initialized") this.client.ready();
    else if (method === "notifications/progress") this.client.progressed(params);
    else if (method === "notifications/roots/list_changed") {
      this.peer.pool.forOwnInstances(this.peer.session, ({ connection }) => {
        if (connection.era === "legacy" && connection.capabilities.roots) connection.notify(method);
      });
    }
  }

  close(): void {
    this.watch?.close();
    for (const subscription of this.subscriptions.values()) subscription.end();
    this.client.close();
  }

  private readonly answerLocally = (call: Call, settle: Settle): void => {
    const { method, params } = call;
    const list = listNameOf(method);
    if (list) this.list(list, params, settle);
    else if (method === "initialize") this.initialize(params, settle);
    else if (method === "ping") settle(success({}));
    else if (method === "logging/setLevel") settle(this.setLevel(decodeString(params.get("level"))));
    else if (method === "resources/subscribe" || method === "resources/unsubscribe") this.subscribe(call, settle);
    else settle(methodNotFound(method));
  };

  private initialize(params: Members, settle: Settle): void {
    const { client, peer } = this;
    const { endpoint, pool, session } = peer;
    const capabilities = limitCapabilities(asObject(decode(params.get("capabilities"))), session);
    const info = asObject(decode(params.get("clientInfo")));
    if (isTooDeep(capabilities) || isTooDeep(info)) return settle(tooDeep());
    const asked = decodeString(params.get("protocolVersion")) ?? "";
    const protocolVersion = LEGACY_VERSIONS.includes(asked) ? asked : LATEST_LEGACY_VERSION;
    client.version = protocolVersion;
    client.capabilities = capabilities;
    client.clientInfo = typeof info.name === "string" && typeof info.version === "string" ? info : undefined;
    pool.setProfile({ era: "legacy", legacyVersion: protocolVersion, capabilities }, session.channel);
    this.watch ??= new ListWatch(endpoint, session, TOPICS, (topic) =>
      client.sendNotification(`notifications/${topic}/list_changed`),
    );
    const serverInfo = { name: endpoint.name, version: PRODUCT.version };
    const answer = (): void => {
      if (this.finishHandshake !== answer) return;
      this.finishHandshake = undefined;
      const instructions = endpoint.instructions(client);
      settle(success({ protocolVersion, capabilities: SERVER_CAPABILITIES, serverInfo, instructions }));
    };
    this.finishHandshake = answer;
    answerAfter(endpoint.whenInstructed?.(), answer, settle);
  }

  private list(name: ListName, params: Members, settle: Settle): void {
    const { endpoint, session } = this.peer;
    const answer = (): void => {
      const lists = endpoint.lists(session);
      this.watch?.markSeen(name);
      const text = encodeList(name === "tools" ? toLegacyTools(lists.tools) : lists[name], endpoint.exactNumbers);
      settle({ kind: "result", result: new Map([[name, text]]) });
    };
    answerList(endpoint, name, params, answer, settle);
  }

  private setLevel(level: string | undefined): Outcome {
    if (!isLogLevel(level)) return unknownLogLevel();
    this.client.logLevel = level;
    // With no handshake before it, this may be a modern client's level that is being replayed to a new daemon.
    if (this.client.version === undefined) this.peer.defaultLogLevel = level;
    this.peer.pool.forOwnInstances(this.peer.session, (instance) => instance.wantLogs(level));
    return success({});
  }

  private readonly updated = (update: Members): void =>
    this.client.sendNotification("notifications/resources/updated", update);

  private subscribe({ method, params, context }: Call, settle: Settle): void {
    const { subscriptions } = this;
    const uri = decodeString(params.get("uri"));
    if (uri === undefined) return settle(failure(RPC.invalidParams, `${method} needs a "uri" that is a string.`));
    const end = (): void => {
      subscriptions.get(uri)?.end();
      subscriptions.delete(uri);
    };
    if (method === "resources/unsubscribe") {
      end();
      return settle(success({}));
    }
    if (subscriptions.size >= MAX_SUBSCRIPTIONS && !subscriptions.has(uri))
      return settle(failure(RPC.invalidParams, "There are too many subscriptions."));
    const subscription = subscriptions.get(uri) ?? this.peer.endpoint.subscribe(uri, context, this.updated);
    subscriptions.set(uri, subscription);
    void subscription.answer.then((outcome) => {
      if (outcome.kind === "error" && subscriptions.get(uri) === subscription) end();
      settle(outcome.kind === "error" ? outcome : success({}));
    });
  }
}
