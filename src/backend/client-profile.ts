import type { BackendConfig } from "../config/model.ts";
import type { RequestContext } from "../protocol/call.ts";
import { type Era, LATEST_LEGACY_VERSION, TASKS_EXTENSION } from "../protocol/eras.ts";
import { isLocal } from "../protocol/local-call.ts";
import { isObject, type JsonObject, toCanonicalJson } from "../system/json.ts";

/** The era and client capabilities that the proxy declares to backends. */
export interface ClientProfile {
  /** Tried first: a backend that supports both eras then needs no bridging. */
  era: Era;
  /** Asked for in a legacy handshake. */
  legacyVersion: string;
  capabilities: JsonObject;
}

/** For backends that serve any client. Nearly all of them support the legacy era, and some only ask questions there. */
export const ANY_CLIENT: ClientProfile = {
  era: "legacy",
  legacyVersion: LATEST_LEGACY_VERSION,
  capabilities: {
    elicitation: { form: {}, url: {} },
    sampling: { tools: {} },
    roots: { listChanged: true },
    extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } },
  },
};

/** True for a client that takes elicitation, sampling or roots requests. */
export function canBeAsked({ elicitation, sampling, roots }: JsonObject): boolean {
  return Boolean(elicitation ?? sampling ?? roots);
}

/**
 * The client's era, if a backend should be in it. On the official SDKs, a tool written for one era often cannot ask
 * questions in the other, and some servers report changes only to a modern listen.
 */
export function findNeededEra(context: RequestContext): Era | undefined {
  const client = context.onBehalfOf ?? context;
  const { era, capabilities, session } = client;
  const isNeeded = (canBeAsked(capabilities) && !isLocal(client)) || (era === "modern" && session.hasListened);
  return isNeeded ? era : undefined;
}

/** The client's capabilities that a backend gets: no tasks, which the proxy runs itself, and roots only if allowed. */
export function filterCapabilities(capabilities: JsonObject, forwardRoots: boolean): JsonObject {
  const { tasks: _tasks, ...relayed } = capabilities;
  if (!forwardRoots) delete relayed.roots;
  if (isObject(relayed.extensions)) {
    const { [TASKS_EXTENSION]: _extension, ...others } = relayed.extensions;
    relayed.extensions = others;
  }
  return relayed;
}

/** Equal for clients that a backend cannot tell apart by their capabilities. */
export function hashProfile({ capabilities }: ClientProfile, { forwardRoots }: BackendConfig): string {
  return toCanonicalJson(filterCapabilities(capabilities, forwardRoots));
}
