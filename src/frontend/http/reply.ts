import type { IncomingMessage, ServerResponse } from "node:http";
import { LATEST_LEGACY_VERSION, RPC } from "../../protocol/eras.ts";
import type { Raw } from "../../protocol/raw.ts";
import type { ClientConnection } from "../session/connection.ts";
import type { ResponseSink } from "../session/peer.ts";
import type { HttpContext } from "./context.ts";
import { ACCESS_ENDED } from "./credential.ts";
import type { HttpSession } from "./http-session.ts";
import type { Replay } from "./replays.ts";
import { type OpenResponses, ResponseStream } from "./response-stream.ts";

/** The errors that 2026-07-28 gives an HTTP status. */
const MODERN_STATUS = new Map<number | undefined, number>([
  [RPC.methodNotFound, 404],
  [RPC.headerMismatch, 400],
  [RPC.missingCapability, 400],
  [RPC.unsupportedVersion, 400],
]);

export function acceptsJson({ headers: { accept } }: IncomingMessage): boolean {
  return !accept || /application\/(json|\*)|\*\/\*/i.test(accept);
}

export function acceptsEvents({ headers: { accept } }: IncomingMessage): boolean {
  return !accept || /text\/(event-stream|\*)|\*\/\*/i.test(accept);
}

/**
 * The response to a POST that holds a request. Its head waits for the first message: a lone answer goes as JSON, with
 * the status that its error calls for, and anything else starts a stream.
 */
class HttpReply extends ResponseStream implements ResponseSink {
  override isAwaited = true;

  send(message: Raw): void {
    if (acceptsEvents(this.res.req)) this.event(message);
  }

  finish(answer?: Raw, errorCode?: number): void {
    if (this.isOver) return;
    const status = MODERN_STATUS.get(errorCode) ?? 200;
    if (answer !== undefined && !this.isStreaming && (status !== 200 || acceptsJson(this.res.req)))
      return this.json(status, answer);
    this.startStream();
    if (answer !== undefined) this.event(answer);
    this.end();
  }

  override sweep(keepAliveSweeps: number): void {
    if (acceptsEvents(this.res.req)) super.sweep(keepAliveSweeps);
    // A client that takes only JSON gets no keep-alives, so the socket's idle timeout is turned off.
    else if (!this.isOver) this.res.socket?.setTimeout(0);
  }
}

/** A modern call lasts as long as its response: closing that is how the client cancels. */
export class ModernReply extends HttpReply {
  constructor(
    context: HttpContext,
    readonly connection: ClientConnection,
  ) {
    super(context.res, context.service.responses, undefined, context);
    this.onDrop = () => connection.close();
  }

  /** The status stays 200, because after a 401 a client would renew its token and run the call a second time. */
  override revoke(): void {
    this.connection.abort(ACCESS_ENDED);
  }
}

/** In a legacy session the status is always 200, and a call outlives its response: the client can come back for it. */
export class LegacyReply extends HttpReply {
  private replay: Replay | undefined;

  constructor(
    res: ServerResponse,
    responses: OpenResponses,
    private readonly session: HttpSession,
  ) {
    super(res, responses, session, session);
  }

  override send(message: Raw): void {
    this.makeResumable();
    (this.replay ?? this.session).send(message);
  }

  override finish(answer?: Raw): void {
    if (!this.replay) return super.finish(answer);
    if (answer !== undefined) this.replay.send(answer);
    this.session.replays.end(this.replay);
  }

  override sweep(keepAliveSweeps: number): void {
    if (this.quietSweeps > 0) this.makeResumable();
    super.sweep(keepAliveSweeps);
  }

  private makeResumable(): void {
    if (this.replay || this.isOver || !acceptsEvents(this.res.req)) return;
    this.replay = this.session.replays.open(this);
    this.startStream();
    // Older clients fail on an event with no data.
    if (this.session.connection.legacyVersion === LATEST_LEGACY_VERSION) this.replay.prime();
  }
}
