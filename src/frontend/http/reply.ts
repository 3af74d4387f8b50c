import type { IncomingMessage, ServerResponse } from "node:http";
import { RPC } from "../../protocol/eras.ts";
import type { Raw } from "../../protocol/raw.ts";
import type { Outlet } from "../session/outlet.ts";
import { Channel, type Client } from "./channel.ts";
import type { Traffic } from "./traffic.ts";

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
export class Reply extends Channel implements Outlet {
  override isAwaited = true;

  /** `elsewhere` is a legacy session's way to the client when this response cannot carry a message. */
  constructor(
    res: ServerResponse,
    traffic: Traffic,
    client: Client,
    private readonly elsewhere?: (message: Raw) => void,
  ) {
    super(res, traffic, client);
  }

  send(message: Raw): void {
    if (!this.isOver && (this.isStreaming || acceptsEvents(this.res.req))) this.event(message);
    else this.elsewhere?.(message);
  }

  finish(answer?: Raw, errorCode?: number): void {
    if (this.isOver) return;
    const status = (!this.elsewhere && MODERN_STATUS.get(errorCode)) || 200;
    if (answer !== undefined && !this.isStreaming && (status !== 200 || acceptsJson(this.res.req)))
      return this.json(status, answer);
    this.startStream();
    if (answer !== undefined) this.event(answer);
    this.end();
  }

  override sweep(keepAliveSweeps: number): void {
    // Nothing can be sent to a client that takes only JSON, so its silence is no sign of a stall.
    if (!acceptsEvents(this.res.req)) return void (this.isOver || this.res.socket?.setTimeout(0));
    // No later message could change a legacy response's status, so the client need not wait for it.
    if (this.elsewhere && this.quietSweeps > 0) this.startStream();
    super.sweep(keepAliveSweeps);
  }
}
