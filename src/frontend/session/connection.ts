import type { Pool } from "../../backend/pool.ts";
import type { Caller, ClientChannel, ClientSession } from "../../protocol/call.ts";
import { type Era, LEGACY_VERSIONS, META, RPC } from "../../protocol/eras.ts";
import { InFlight } from "../../protocol/in-flight.ts";
import { type Invalid, type Message, type Notification, type Request, readId } from "../../protocol/message.ts";
import { failure, type Outcome } from "../../protocol/outcome.ts";
import { decodeString, joinItems, type Members, type Raw } from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";
import type { ServerEndpoint } from "../../server/group-server.ts";
import { reply } from "./exchange.ts";
import { LegacyAdapter } from "./legacy.ts";
import { LegacyClient } from "./legacy-client.ts";
import { serveModern } from "./modern.ts";
import { heldCalls } from "./modern-exchange.ts";
import type { OpenRequest, Peer, ResponseSink } from "./peer.ts";

const MAX_IN_FLIGHT = 20_000;

export interface ConnectionOptions {
  caller: Caller;
  /** Takes the messages that belong to no request, which only a legacy client is sent. */
  send?: (message: Raw) => void;
  /** For a connection that is one modern HTTP request: the session of its token, which outlives it. */
  session?: ClientSession;
  /** When the transport has already decided. Otherwise each request's `_meta` does. */
  era?: Era;
}

function explainInvalid({ problem }: Invalid): Outcome {
  if (problem === "syntax") return failure(RPC.parse, "Parse error: the message is not valid JSON.");
  return failure(
    RPC.invalidRequest,
    problem === "size" ? "The message is over the limit of 128 MiB." : "Not a valid JSON-RPC message.",
  );
}

/** One client's connection to an endpoint, on any transport and in either era. */
export class ClientConnection implements Peer, ClientSession {
  readonly session: ClientSession;
  readonly inFlight: Peer["inFlight"] = new InFlight();
  readonly onClose = new Set<() => void>();
  private readonly listens = new Set<() => void>();
  private client: LegacyClient | undefined;
  private guarded: ClientChannel | undefined;
  private adapter: LegacyAdapter | undefined;
  private hasSentModern = false;

  constructor(
    readonly endpoint: ServerEndpoint,
    readonly pool: Pool,
    private readonly options: ConnectionOptions,
  ) {
    this.session = options.session ?? this;
  }

  get caller(): Caller {
    return this.options.caller;
  }

  get channel(): ClientChannel | undefined {
    if (this.client?.version === undefined) return undefined;
    this.guarded ??= this.endpoint.guardChannel?.(this.client) ?? this.client;
    return this.guarded;
  }

  /** The revision agreed by `initialize`. */
  get legacyVersion(): string | undefined {
    return this.client?.version;
  }

  receive(message: Message, sink: ResponseSink): void {
    if (message.kind === "request") return this.request(message, sink);
    if (message.kind === "batch") return this.batch(message.messages, sink);
    if (message.kind === "notification") this.notification(message);
    else if (message.kind !== "invalid") this.client?.answered(message.id, message);
    else {
      // A broken answer to a question of ours carries our id, which must not be taken for one of the client's.
      const wasAnswer = !message.isRequest && this.client?.answered(message.id, explainInvalid(message));
      if (!wasAnswer) return reply(sink, message.id, explainInvalid(message));
    }
    sink.finish();
  }

  /** Ends open `subscriptions/listen` requests with a result, as a server that is going away should. */
  endListens(): void {
    for (const end of [...this.listens]) end();
  }

  /** Fails requests in flight with `reason`, and cancels their calls. */
  abort(reason: string, isMeant: (request: OpenRequest) => boolean = () => true): void {
    for (const request of this.inFlight.values()) if (isMeant(request)) request.abort(reason);
  }

  /** Cancels the requests in flight, and releases the client's subscriptions, held calls and processes. */
  close(): void {
    for (const exchange of this.inFlight.values()) exchange.cancel("The client has gone.");
    this.adapter?.close();
    if (this.session === this) heldCalls.dropAll(this);
    for (const step of this.onClose) step();
    this.onClose.clear();
  }

  private request({ id, method, params }: Request, sink: ResponseSink): void {
    if (this.inFlight.has(id))
      return reply(sink, id, failure(RPC.invalidRequest, "A request with this id is still in flight."));
    if (this.inFlight.size >= MAX_IN_FLIGHT)
      return reply(sink, id, failure(RPC.internal, "Too many requests are in flight."));
    const meta = membersOf(params.get("_meta"));
    const pending = { peer: this, id, sink, progressToken: readId(meta?.get("progressToken")) };
    params.delete("_meta");
    meta?.delete("progressToken");
    if (this.detectEra(method, meta) === "modern") {
      this.hasSentModern = true;
      return serveModern(pending, method, params, meta, this.listens);
    }
    this.client ??= new LegacyClient(this.options.send ?? (() => {}));
    this.adapter ??= new LegacyAdapter(this, this.client);
    this.adapter.request(pending, method, params, meta?.size ? meta : undefined);
  }

  private detectEra(method: string, meta: Members | undefined): Era {
    if (this.options.era) return this.options.era;
    if (method === "initialize") return "legacy";
    const isLegacySession = this.legacyVersion !== undefined;
    const version = meta?.get(META.version);
    if (version !== undefined)
      return isLegacySession && LEGACY_VERSIONS.includes(decodeString(version) ?? "") ? "legacy" : "modern";
    const looksModern = this.hasSentModern || method === "server/discover" || meta?.has(META.capabilities);
    return looksModern && !isLegacySession ? "modern" : "legacy";
  }

  private notification({ method, params }: Notification): void {
    if (method !== "notifications/cancelled") return this.adapter?.notification(method, params);
    const id = String(params.get("requestId"));
    const reason = decodeString(params.get("reason"));
    const request = this.inFlight.get(id);
    if (request) request.cancel(reason);
    else heldCalls.cancel(this, id, reason);
  }

  /** 2025-03-26 alone has batches. Their answers go back together. */
  private batch(messages: Message[], sink: ResponseSink): void {
    const answers: Raw[] = [];
    let open = messages.length;
    const gatherer: ResponseSink = {
      send: (message) => sink.send(message),
      finish: (answer) => {
        if (answer !== undefined) answers.push(answer);
        if (--open === 0) sink.finish(answers.length > 0 ? joinItems(answers) : undefined);
      },
    };
    for (const message of messages) this.receive(message, gatherer);
  }
}
