import { MODERN_VERSION } from "../../protocol/eras.ts";
import { requestHeaders } from "../../protocol/http-headers.ts";
import type { Id, Message } from "../../protocol/message.ts";
import { waitAtMost } from "../../system/clock.ts";
import { explain, ProxyError } from "../../system/error.ts";
import { log } from "../../system/log.ts";
import { discard, isEventStream, readMediaType } from "../http/body.ts";
import { type HeaderMap, type HttpResponse, POST_HEADERS, STREAM_HEADERS } from "../http/http-client.ts";
import { ReplyBody } from "./body-reader.ts";
import type { EndpointRequest } from "./endpoint.ts";
import { EventStream, type StreamPosition } from "./event-stream.ts";
import { HttpStatusError, isUnreachable, quoteBody } from "./http-error.ts";
import {
  backOff,
  isRepeatable,
  type RemoteExchange,
  type RemoteSession,
  type SessionHost,
  STEADY_MS,
  TOLERATED_FAILURES,
} from "./session.ts";

/** With the growing waits between them, these span about six seconds. */
const RESUME_TRIES = 5;
/** How long a request that was only accepted waits for the shared stream to open. */
const SHARED_STREAM_WAIT_MS = 3000;

/** Streamable HTTP in both eras. https://modelcontextprotocol.io/specification/2025-11-25/basic/transports */
export class StreamableSession implements RemoteSession {
  version: string | undefined;
  private issuedId: EndpointRequest["session"];
  private readonly listening = new AbortController();
  private hasSharedStream = false;
  /** Settles when the first try at the shared stream has ended, either way. */
  private firstListen: Promise<void> = Promise.resolve();

  constructor(private readonly host: SessionHost) {}

  get isStateful(): boolean {
    return this.issuedId !== undefined;
  }

  async post(exchange: RemoteExchange): Promise<void> {
    const { message, envelope, controller } = exchange;
    const { era, id, method, params, tool } = envelope;
    const mirrored = era === "modern" && method !== undefined ? requestHeaders(method, params, tool) : undefined;
    const reply = await this.host.endpoint.request({
      method: "POST",
      headers: { ...POST_HEADERS, ...this.buildVersionHeader(era === "modern"), ...mirrored },
      session: this.issuedId,
      body: message,
      signal: controller.signal,
      isRepeatable: isRepeatable(envelope) || method === "notifications/initialized",
    });
    const issued = reply.response.headers["mcp-session-id"];
    // The official SDK takes a session id from any reply, and some servers issue theirs late or change it.
    if (era === "legacy" && issued) this.issuedId = { id: String(issued), origin: reply.url.origin };
    if (id === undefined) return discard(reply);

    const position: StreamPosition = {};
    const deliver = (each: Message): void => this.host.deliver(this, this.correctId(each, id), id);
    const body = new ReplyBody(deliver, position);
    await this.host.bodyReader.read(reply, body, "single");
    if (exchange.isAnswered) return;
    if (era === "legacy" && position.lastEventId !== undefined) return this.resume(exchange, position, deliver, reply);
    if (reply.status === 202) {
      // Some servers only accept a request, and answer it on the shared stream.
      await waitAtMost(SHARED_STREAM_WAIT_MS, this.firstListen);
      if (this.hasSharedStream) return;
    }
    throw explainMissingAnswer(reply, body.start);
  }

  listen(): void {
    this.firstListen = new Promise((onTried) => void this.keepListening(this.listening.signal, onTried));
  }

  closeStream(): void {
    this.listening.abort();
  }

  async end(signal: AbortSignal): Promise<void> {
    if (!this.issuedId) return;
    const request = { headers: this.buildVersionHeader(), session: this.issuedId, signal, isRepeatable: true };
    discard(await this.host.endpoint.request({ method: "DELETE", ...request }));
  }

  private buildVersionHeader(isModern = false): HeaderMap {
    const version = isModern ? MODERN_VERSION : this.version;
    return version === undefined ? {} : { "mcp-protocol-version": version };
  }

  /** An answer in the reply to request `id` is that request's, even when its own id is null or one that we never sent. */
  private correctId(message: Message, id: Id): Message {
    if (message.kind === "batch")
      return { ...message, messages: message.messages.map((each) => this.correctId(each, id)) };
    if (message.kind === "request" || message.kind === "notification" || this.host.hasSent(message.id)) return message;
    if (message.kind !== "invalid") return { ...message, id };
    // Servers keep streams alive with all sorts of text, which is no answer.
    const isAnswer =
      !message.isRequest && /"jsonrpc"/.test(message.excerpt ?? "") && /"(result|error)"/.test(message.excerpt ?? "");
    return isAnswer ? { ...message, id } : message;
  }

  /** Reopens a request's stream from its last event, until the answer comes or the server has no more to give. */
  private async resume(
    exchange: RemoteExchange,
    position: StreamPosition,
    deliver: (message: Message) => void,
    { url }: HttpResponse,
  ): Promise<void> {
    const { signal } = exchange.controller;
    let reason = "";
    for (let failures = 0; failures < RESUME_TRIES && position.lastEventId !== undefined; ) {
      if (!(await backOff(failures, signal, position.retryMs)) || exchange.isAnswered) return;
      const [resumedFrom, openedAt] = [position.lastEventId, Date.now()];
      const reply = await this.openStream(position, signal).catch((error) => {
        reason = ` ${explain(error)}`;
        failures = isTemporary(error) ? failures + 1 : RESUME_TRIES;
      });
      if (!reply) continue;
      await this.host.bodyReader.read(reply, new EventStream(deliver, position), "single");
      if (exchange.isAnswered) return;
      // A server that sets `retry` asks to be polled. From any other, streams that end empty would go on for ever.
      const isWorking =
        position.retryMs !== undefined || position.lastEventId !== resumedFrom || Date.now() - openedAt > STEADY_MS;
      failures = isWorking ? 0 : failures + 1;
    }
    throw new ProxyError("lost", `${url.host} ended the stream unanswered.${reason}`);
  }

  private async openStream({ lastEventId }: StreamPosition, signal: AbortSignal): Promise<HttpResponse> {
    const headers: HeaderMap = { ...STREAM_HEADERS, ...this.buildVersionHeader() };
    if (lastEventId !== undefined) headers["last-event-id"] = lastEventId;
    const request = { headers, session: this.issuedId, signal, isRepeatable: true };
    const reply = await this.host.endpoint.request({ method: "GET", ...request });
    if (isEventStream(reply)) return reply;
    discard(reply);
    throw new ProxyError("rejected", `${reply.url.host} offers no event stream.`);
  }

  private async keepListening(signal: AbortSignal, onTried: () => void): Promise<void> {
    const { host } = this;
    const position: StreamPosition = {};
    let failures = 0;
    let hadOutage = false;
    const deliver = (message: Message): void => {
      failures = 0;
      host.deliver(this, message);
    };
    do {
      try {
        const reply = await this.openStream(position, signal).finally(() => setImmediate(onTried));
        if (hadOutage && position.lastEventId === undefined) host.onNotificationsMissed();
        hadOutage = false;
        this.hasSharedStream = true;
        const openedAt = Date.now();
        await host.bodyReader.read(reply, new EventStream(deliver, position), "shared");
        if (Date.now() - openedAt > STEADY_MS) failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        log.debug(`No event stream: ${explain(error)}`);
        const code = error instanceof ProxyError ? error.code : undefined;
        const wantsLogin = code === "login";
        const isRefused = !wantsLogin && !isTemporary(error);
        // The shared stream is optional, so a server that refuses the first one is not asked again.
        if (!this.hasSharedStream && (isRefused || wantsLogin)) return;
        hadOutage = this.hasSharedStream;
        const staysDown = hadOutage && failures > TOLERATED_FAILURES && (code === "lost" || isUnreachable(error));
        if (isRefused || staysDown) await host.onStreamFailed(this, error as ProxyError);
        // A server that cannot replay may still open a fresh stream.
        if (isRefused) position.lastEventId = undefined;
      }
      if (position.lastEventId === undefined) host.onAnswersMissed(this);
    } while (await backOff(failures++, signal, position.retryMs));
  }
}

/** A server answers 409 while it believes that our previous stream is still open. */
function isTemporary(error: unknown): boolean {
  if (error instanceof HttpStatusError) return [408, 409, 429].includes(error.status) || error.status > 501;
  return !(error instanceof ProxyError && error.code === "rejected");
}

function explainMissingAnswer(reply: HttpResponse, body: string): ProxyError {
  const { url, status, response } = reply;
  if (!response.complete) return new ProxyError("lost", `The connection to ${url.host} broke during its answer.`);
  if (isEventStream(reply)) return new ProxyError("lost", `${url.host} ended the stream unanswered.`);
  const what = body
    ? `a body (${readMediaType(reply)}) that is no JSON-RPC answer${quoteBody(reply, body)}`
    : "an empty body.";
  const hint = "Check that the url is the server's MCP endpoint.";
  return new ProxyError("lost", `${url.host} answered HTTP ${status} with ${what}`, { hint });
}
