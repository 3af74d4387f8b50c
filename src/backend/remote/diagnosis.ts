import { RPC } from "../../protocol/eras.ts";
import type { Id } from "../../protocol/message.ts";
import { readError } from "../../protocol/outcome.ts";
import type { Raw } from "../../protocol/raw.ts";
import { ProxyError } from "../../system/error.ts";
import { ConnectError } from "../http/http-client.ts";
import { HttpStatusError, isUnreachable } from "./http-error.ts";

/** How a request failed: with an error of the transport, or with a JSON-RPC error under a 2xx status. */
export type RequestFailure = ProxyError | { error: Raw };

export type Diagnosis =
  /** The failure concerns that request alone. */
  | { kind: "healthy" }
  | { kind: "unreachable"; error: ProxyError }
  /** `wasUnread` is true when the server turned the request away without running it. */
  | { kind: "sessionLost"; wasUnread: boolean };

interface Symptom {
  /** `NO_ANSWER` when the connection or the reply ended without one. */
  status: number;
  code?: number;
  message?: string;
}

const NO_ANSWER = 0;
/** The statuses of a busy server, which is not pinged as well. */
const BUSY_STATUSES = [408, 429];
const HEALTHY: Diagnosis = { kind: "healthy" };

/** Undefined for a failure that says nothing about the server, such as a failed token refresh. */
function readSymptom(failure: RequestFailure): Symptom | undefined {
  if (!(failure instanceof ProxyError)) return { status: 200, ...readError(failure.error) };
  if (failure instanceof HttpStatusError)
    return { status: failure.status, ...(failure.answer && readError(failure.answer.error)) };
  if (failure.code === "login") return { status: 401 };
  return failure.code === "lost" ? { status: NO_ANSWER } : undefined;
}

function isExplained({ status, code }: Symptom): boolean {
  return code === RPC.methodNotFound || BUSY_STATUSES.includes(status);
}

/**
 * Finds out what a failure says about the server. Servers report a forgotten session with any status and wording, or
 * by hanging up. So this pings the same session: a ping that fails as the request did shows that the request itself was
 * not the cause.
 */
export async function diagnose(
  failure: RequestFailure,
  request: { id?: Id; hasSession: boolean; hasSessionId: boolean },
  ping: () => Promise<RequestFailure | undefined>,
): Promise<Diagnosis> {
  if (failure instanceof ConnectError) return { kind: "unreachable", error: failure };
  const first = readSymptom(failure);
  if (!first) return HEALTHY;
  const isOwnError =
    failure instanceof HttpStatusError && request.id !== undefined && failure.answer?.id === request.id;
  // https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#session-management
  if (request.hasSessionId && first.status === 404 && !isOwnError) return { kind: "sessionLost", wasUnread: true };
  const mayBeDown = isUnreachable(failure) || first.status === NO_ANSWER;
  if (isExplained(first) || !(request.hasSession || mayBeDown)) return HEALTHY;

  const pingFailure = await ping();
  if (isUnreachable(pingFailure)) return { kind: "unreachable", error: pingFailure };
  const second = pingFailure && readSymptom(pingFailure);
  if (!second || !request.hasSession || isExplained(second)) return HEALTHY;
  const isAlike = second.status === first.status && second.code === first.code && second.message === first.message;
  const isRejected = pingFailure instanceof HttpStatusError && pingFailure.code === "rejected";
  // With status 200 or 500, or no answer, the tool may have run, whatever became of the session.
  return isAlike || isRejected ? { kind: "sessionLost", wasUnread: isAlike && isRejected } : HEALTHY;
}
