import { LEGACY_VERSIONS, META, MODERN_VERSION, RPC, SEVERITIES } from "../../protocol/eras.ts";
import { failure, type Outcome } from "../../protocol/outcome.ts";
import { decode, decodeString, type Members, type Raw } from "../../protocol/raw.ts";
import { isObject, type Json, type JsonObject } from "../../system/json.ts";

export const SUPPORTED_VERSIONS = [MODERN_VERSION, ...LEGACY_VERSIONS];

/** What a modern request says of its client. */
export interface ClientMeta {
  capabilities: JsonObject;
  clientInfo: JsonObject | undefined;
  logLevel: string | undefined;
}

/** A client sends the same text with every request, so it is parsed only when it differs from the last. */
function remembering(): (raw: Raw | undefined) => Json | undefined {
  let last: Raw | undefined;
  let value: Json | undefined;
  return (raw) => {
    if (raw !== last) value = decode(raw);
    last = raw;
    return value;
  };
}

const readCapabilities = remembering();
const readClientInfo = remembering();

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
  if (!isObject(capabilities)) return failure(RPC.invalidParams, `The request's _meta needs "${META.capabilities}".`);
  const logLevel = decodeString(meta.get(META.logLevel));
  if (meta.has(META.logLevel) && !SEVERITIES.includes(logLevel ?? "")) {
    return failure(RPC.invalidParams, `The log level must be one of ${SEVERITIES.join(", ")}.`);
  }
  const info = readClientInfo(meta.get(META.clientInfo));
  for (const key of [META.version, META.capabilities, META.clientInfo, META.logLevel]) meta.delete(key);
  return { capabilities, clientInfo: isObject(info) ? info : undefined, logLevel };
}
