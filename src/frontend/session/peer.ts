import type { Pool } from "../../backend/pool.ts";
import type { ClientSession } from "../../protocol/call.ts";
import type { InFlight } from "../../protocol/in-flight.ts";
import type { Raw } from "../../protocol/raw.ts";
import type { ServerEndpoint } from "../../server/group-server.ts";

/** A request that has not been answered yet. */
export interface OpenRequest {
  readonly isAsked: boolean;
  cancel(reason?: string): void;
  abort(reason: string): void;
}

/** One client connection, as the adapters of both eras see it. */
export interface Peer {
  readonly endpoint: ServerEndpoint;
  readonly pool: Pool;
  readonly session: ClientSession;
  readonly inFlight: InFlight<OpenRequest>;
  /** The level for a modern client's requests that name none. Over HTTP a connection is one request, so none follows. */
  defaultLogLevel?: string;
}

/** Where the messages that belong to one request go: the one stream on stdio, that request's response on HTTP. */
export interface ResponseSink {
  /** A notification or a question. */
  send(message: Raw): void;
  /**
   * Called exactly once for each message received, with its answer, or with nothing when there is none or the request
   * was cancelled. An error's code is given because some decide an HTTP status.
   */
  finish(answer?: Raw, errorCode?: number): void;
}
