import { LEGACY_VERSIONS, META, MODERN_VERSION, RPC } from "../../protocol/eras.ts";
import { failure, type Outcome } from "../../protocol/outcome.ts";
import { decode, decodeString, type Members, type Raw } from "../../protocol/raw.ts";
import { isObject, isTooDeep, type Json, type JsonObject } from "../../system/json.ts";
import { isLogLevel, tooDeep, unknownLogLevel } from "./methods.ts";

export const SUPPORTED_VERSIONS = [MODERN_VERSION, ...LEGACY_VERSIONS];

/** What a modern request says of its client. */
export interface ClientMeta {
  capabilities: JsonObject;
  clientInfo: JsonObject | undefined;
  logLevel: string | undefined;
}

const TOO_DEEP = Symbol();

/** A client sends the same text with every request, so it is parsed only when it differs from the last. */
function createCachedDecoder(): (raw: Raw | undefined) => Json | undefined | typeof TOO_DEEP {
  let last: Raw | undefined;
  let value: Json | undefined | typeof TOO_DEEP;
  return (raw) => {
    if (raw === last) return value;
    last = raw;
    value = decode(raw);
    if (isTooDeep(value)) value = TOO_DEEP;
    return value;
  };
}

const readCapabilities = createCachedDecoder();
const readClientInfo = createCachedDecoder();

/** The modern era lacks these methods, but the Go SDK's client sends them, without `_meta`, and hangs up if one fails. */
export function isLegacyLeftover(method: string, meta: Members | undefined): boolean {
  return (method === "ping" || method === "logging/setLevel") && !meta?.has(META.version);
}

/**
 * Checks a modern request's `_meta` and takes the era's own keys out of it.
 * https://modelcontextprotocol.io/specification/2026-07-28/basic#_meta
 */
export function takeClientMeta(meta: Members | undefined): ClientMeta | Outcome {
  const requested = decodeString(meta?.get(META.version));
  if (!meta || requested === undefined)
    return failure(RPC.invalidParams, `The request's _meta needs "${META.version}".`);
  if (requested !== MODERN_VERSION) {
    return failure(RPC.unsupportedVersion, "Unsupported protocol version", {
      supported: SUPPORTED_VERSIONS,
      requested,
    });
  }
  const capabilities = readCapabilities(meta.get(META.capabilities));
  const info = readClientInfo(meta.get(META.clientInfo));
  if (capabilities === TOO_DEEP || info === TOO_DEEP) return tooDeep();
  if (!isObject(capabilities)) return failure(RPC.invalidParams, `The request's _meta needs "${META.capabilities}".`);
  const logLevel = decodeString(meta.get(META.logLevel));
  if (meta.has(META.logLevel) && !isLogLevel(logLevel)) return unknownLogLevel();
  for (const key of [META.version, META.capabilities, META.clientInfo, META.logLevel]) meta.delete(key);
  return { capabilities, clientInfo: isObject(info) ? info : undefined, logLevel };
}
