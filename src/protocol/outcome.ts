import { explain, type ProxyError } from "../system/error.ts";
import { asObject, type Json, type JsonObject } from "../system/json.ts";
import { redact } from "../system/secrets.ts";
import { RPC } from "./eras.ts";
import { decode, encode, encodeMembers, joinMembers, type Members, type Raw } from "./raw.ts";
import { membersOf } from "./split.ts";

export interface Success {
  kind: "result";
  /** Without `resultType`. */
  result: Members;
  /** Set, even if empty, when the backend is modern: its `ttlMs` and `cacheScope`, which only a modern client is given. */
  cache?: Members;
}

/** How a request ends. A resource that is not found has the legacy code, which unlike the modern one is unambiguous. */
export type Outcome =
  | Success
  /** `fault` is set when the error is ours and not the peer's. */
  | { kind: "error"; error: Raw; fault?: ProxyError }
  /** A modern backend wants `inputRequests` answered and the request sent again with its `requestState`. */
  | { kind: "input"; result: Members };

export function success(result: JsonObject): Success {
  return { kind: "result", result: encodeMembers(result) };
}

export function failure(code: number, message: string, data?: Json): Outcome {
  return { kind: "error", error: encode({ code, message: redact(message), data }) };
}

export function faultOutcome(fault: ProxyError): Outcome {
  return { kind: "error", error: encode({ code: RPC.internal, message: explain(fault) }), fault };
}

export function internalFailure(error: unknown): Outcome {
  return failure(RPC.internal, explain(error));
}

/** A failure that the model is shown, so that it can correct its call. */
export function toolError(text: string): Success {
  return success({ content: [{ type: "text", text: redact(text) }], isError: true });
}

export function readError(error: Raw): { code: number; message: string; data: Json | undefined } {
  const { code, message, data } = asObject(decode(error));
  return { code: typeof code === "number" ? code : RPC.internal, message: String(message ?? "no message"), data };
}

export function isFailure(outcome: Outcome): boolean {
  return outcome.kind === "error" || outcome.result.get("isError") === "true";
}

/** The same error under another code, its data untouched. */
export function recode(error: Raw, code: number): Raw {
  return joinMembers((membersOf(error) as Members).set("code", String(code)));
}
