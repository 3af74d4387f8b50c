import { setTimeout as sleep } from "node:timers/promises";
import type { Id, Message } from "../../protocol/message.ts";
import type { Raw } from "../../protocol/raw.ts";
import { toTimerMs } from "../../system/clock.ts";
import type { ProxyError } from "../../system/error.ts";
import type { Envelope } from "../transport.ts";
import type { BodyReader } from "./body-reader.ts";
import type { RemoteEndpoint } from "./endpoint.ts";

const FIRST_DELAY_MS = 200;
const MAX_DELAY_MS = 30_000;
/** A stream or session that ends sooner than this counts as a failure, so that one which flaps is tried less often. */
export const STEADY_MS = 5000;
/** A stream or session that is reopened in the background fails this often before the server counts as gone. */
export const TOLERATED_FAILURES = 3;
/** Methods that change nothing, besides the lists. */
const READ_ONLY_METHODS = ["initialize", "server/discover", "ping", "subscriptions/listen"];

/** One message on its way to the backend, until it is accepted or, if it is a request, answered. */
export interface RemoteExchange {
  readonly message: Raw;
  readonly envelope: Envelope;
  readonly controller: AbortController;
  isAnswered: boolean;
}

/** What a session needs of its transport. */
export interface SessionHost {
  readonly endpoint: RemoteEndpoint;
  readonly bodyReader: BodyReader;
  deliver(session: RemoteSession, message: Message, during?: Id): void;
  /** The server has forgotten this session, or ended the HTTP+SSE stream that carried it. */
  onSessionLost(session: RemoteSession): void;
  /** The shared stream could not be reopened. Resolves once it is known whether the session or the server is gone. */
  onStreamFailed(session: RemoteSession, error: ProxyError): Promise<void>;
  /** The shared stream ended and cannot be replayed, so the answers that were due on it will not come. */
  onAnswersMissed(session: RemoteSession): void;
  /** The shared stream is back after an outage in which notifications were probably missed. */
  onNotificationsMissed(): void;
  /** Whether a request with this id was ever sent. */
  hasSent(id: Id | undefined): boolean;
}

/** One session with a backend, over Streamable HTTP or HTTP+SSE. */
export interface RemoteSession {
  /** The revision that `initialize` agreed on. */
  version?: string;
  /** True when the server keeps state for it, and so can forget it. */
  readonly isStateful: boolean;
  /** Resolves once a request is answered, or its answer is due on a shared stream. */
  post(exchange: RemoteExchange): Promise<void>;
  /** Opens the shared stream, which carries the backend's own requests and notifications. */
  listen(): void;
  /** Closes the shared stream. Calls on their own streams go on. */
  closeStream(): void;
  /** Tells the server that the session is over. */
  end(signal: AbortSignal): Promise<void>;
}

export function isRepeatable({ method = "" }: Envelope): boolean {
  return READ_ONLY_METHODS.includes(method) || method.endsWith("/list");
}

/** Waits longer after each failure, and never less than the server asked for. False when aborted meanwhile. */
export function backOff(failures: number, signal: AbortSignal, askedMs = 0): Promise<boolean> {
  const delay = Math.max(askedMs, Math.min(FIRST_DELAY_MS * 2 ** failures, MAX_DELAY_MS));
  return sleep(toTimerMs(delay / 1000), true, { signal }).catch(() => false);
}
