import type { Caller, ClientSession } from "../../protocol/call.ts";
import { decodeExact } from "../../protocol/exact.ts";
import type { Id } from "../../protocol/message.ts";
import { decodeString, type Members, toText } from "../../protocol/raw.ts";
import { isTooDeep, toCanonicalJson } from "../../system/json.ts";
import { addTo } from "../../system/multimap.ts";
import type { Peer } from "./peer.ts";

/** Long enough for a person to fill in a form or sign in somewhere. */
const HOLD_MS = 10 * 60_000;
const MAX_HELD = 1000;

/** The request that was answered with `input_required`. */
interface AnsweredRequest {
  peer: Peer;
  id: Id;
  method: string;
  params: Members;
}

interface HeldCall<Call> extends AnsweredRequest {
  call: Call;
  timer: NodeJS.Timeout;
}

/** What a retry must repeat, however the client spells it the second time. */
function identifyRequest(method: string, params: Members): string {
  const parts = ["name", "uri", "arguments"].map((key) => params.get(key) ?? "{}");
  const values = parts.map(decodeExact);
  return toCanonicalJson([method, isTooDeep(values) ? parts.map(toText) : values]);
}

/**
 * Calls that wait for a modern client to come back with answers, each under a random, single-use, expiring handle that
 * is tied to the caller and the request.
 */
export class HeldCalls<Call extends { cancel(reason: string): void }> {
  private readonly held = new Map<string, HeldCall<Call>>();

  get size(): number {
    return this.held.size;
  }

  hold(handle: string, call: Call, request: AnsweredRequest): void {
    if (this.held.size >= MAX_HELD) this.makeRoom();
    const timer = setTimeout(() => this.drop(handle), HOLD_MS).unref();
    this.held.set(handle, { ...request, call, timer });
  }

  /** Undefined when the state is no live handle of ours, and `mismatch` when it is another caller's or request's. */
  take(session: ClientSession, method: string, params: Members): Call | "mismatch" | undefined {
    const handle = decodeString(params.get("requestState"));
    const held = handle === undefined ? undefined : this.held.get(handle);
    if (!held) return undefined;
    if (held.peer.session !== session || identifyRequest(held.method, held.params) !== identifyRequest(method, params))
      return "mismatch";
    clearTimeout(held.timer);
    this.held.delete(handle as string);
    return held.call;
  }

  /** For a cancellation that crossed the `input_required` answer. The client ignores that answer, so no retry will come. */
  cancel(peer: Peer, id: Id, reason: string | undefined): void {
    for (const [handle, held] of this.held) if (held.peer === peer && held.id === id) this.drop(handle, reason);
  }

  dropAll(session: ClientSession): void {
    for (const [handle, { peer }] of this.held) if (peer.session === session) this.drop(handle);
  }

  close(reason: string): void {
    for (const handle of this.held.keys()) this.drop(handle, reason);
  }

  /** Drops the oldest call of the caller who holds the most, so that one caller cannot push out another's. */
  private makeRoom(): void {
    const handles = new Map<Caller, string[]>();
    for (const [handle, { peer }] of this.held) {
      const { caller } = peer.session;
      addTo(handles, caller, handle);
    }
    const [oldest] = [...handles.values()].reduce((most, each) => (each.length > most.length ? each : most));
    this.drop(oldest as string);
  }

  private drop(handle: string, reason = "The client did not answer."): void {
    const held = this.held.get(handle);
    this.held.delete(handle);
    clearTimeout(held?.timer);
    held?.call.cancel(reason);
  }
}
