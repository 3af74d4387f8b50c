import type { Call } from "../protocol/call.ts";
import { META, MODERN_VERSION, RPC, TASKS_EXTENSION } from "../protocol/eras.ts";
import { dropMeta } from "../protocol/meta.ts";
import { failure, type Outcome, type RoundOutcome, readError, recode } from "../protocol/outcome.ts";
import { decode, decodeString, encode, encodeMembers, type Members, type Raw } from "../protocol/raw.ts";
import { membersOf } from "../protocol/split.ts";
import { asObject, type JsonObject } from "../system/json.ts";
import { PRODUCT } from "../system/product.ts";
import { filterCapabilities } from "./client-profile.ts";

/** The error codes that only the modern era has. */
export const MODERN_ERRORS: number[] = [RPC.headerMismatch, RPC.missingCapability, RPC.unsupportedVersion];

const VERSION = encode(MODERN_VERSION);
/** The valid form of each cache hint. An invalid one is dropped, since the client would refuse the result. */
const CACHE_HINTS = new Map([
  ["ttlMs", /^\d+(\.0+)?$/],
  ["cacheScope", /^"(public|private)"$/],
]);
const NO_HINTS: Members = new Map();

/** The params of a request that only checks a server, and so declares no capabilities. */
export function createProbeParams(): Members {
  return encodeMembers({
    _meta: { [META.version]: MODERN_VERSION, [META.capabilities]: {}, [META.clientInfo]: PRODUCT },
  });
}

/** Translates between the internal call shape and a backend of the modern era. */
export class ModernBackend {
  private readonly encodedCapabilities = new WeakMap<JsonObject, Raw>();
  private lastClient: { info: object; text: Raw } | undefined;

  constructor(
    private readonly name: string,
    private readonly forwardRoots: boolean,
  ) {}

  /** https://modelcontextprotocol.io/specification/2026-07-28/basic#_meta */
  addRequestMeta(meta: Members, { context, acceptsTask }: Call): void {
    let capabilities = this.encodedCapabilities.get(context.capabilities);
    if (capabilities === undefined) {
      capabilities = encode(filterCapabilities(context.capabilities, this.forwardRoots));
      this.encodedCapabilities.set(context.capabilities, capabilities);
    }
    meta.set(META.version, VERSION);
    meta.set(META.capabilities, acceptsTask ? withTasks(capabilities) : capabilities);
    const info = context.clientInfo ?? PRODUCT;
    if (info !== this.lastClient?.info) this.lastClient = { info, text: encode(info) };
    meta.set(META.clientInfo, this.lastClient.text);
    if (context.logLevel) meta.set(META.logLevel, encode(context.logLevel));
  }

  readResult(result: Members, { acceptsTask }: Call): RoundOutcome {
    const type = result.get("resultType");
    if (acceptsTask && type === '"task"') return { kind: "result", result };
    result.delete("resultType");
    dropMeta(result, META.serverInfo);
    if (type === '"input_required"') {
      if (this.forwardRoots || !asksForRoots(result)) return { kind: "input", result };
      return failure(RPC.internal, `Backend "${this.name}" asked for the client's roots, but its forwardRoots is off.`);
    }
    if (type !== undefined && type !== '"complete"') {
      return failure(RPC.internal, `Backend "${this.name}" answered with a resultType that was not negotiated.`);
    }
    let cache = NO_HINTS;
    for (const [hint, form] of CACHE_HINTS) {
      const value = result.get(hint);
      if (value !== undefined && result.delete(hint) && form.test(String(value)))
        cache = new Map(cache).set(hint, value);
    }
    return { kind: "result", result, cache };
  }

  readError(method: string, error: Raw, isOpen: boolean): Outcome {
    const { code, message } = readError(error);
    if (isOpen && (code === RPC.headerMismatch || code === RPC.unsupportedVersion)) {
      // These errors concern our request to the backend, and the client would take them to be about its own.
      return failure(RPC.internal, `Backend "${this.name}" refused the proxy's request: ${message}`);
    }
    const notFound = method === "resources/read" && code === RPC.invalidParams;
    return { kind: "error", error: notFound ? recode(error, RPC.resourceNotFound) : error };
  }
}

function withTasks(capabilities: Raw): Raw {
  const declared = asObject(decode(capabilities));
  return encode({ ...declared, extensions: { ...asObject(declared.extensions), [TASKS_EXTENSION]: {} } });
}

function asksForRoots(result: Members): boolean {
  const requests = membersOf(result.get("inputRequests"))?.values() ?? [];
  return [...requests].some((request) => decodeString(membersOf(request)?.get("method")) === "roots/list");
}
