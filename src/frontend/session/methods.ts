import type { ClientSession } from "../../protocol/call.ts";
import { RPC, SEVERITIES } from "../../protocol/eras.ts";
import { failure, type Outcome } from "../../protocol/outcome.ts";
import { type JsonObject, MAX_DEPTH } from "../../system/json.ts";

/** The requests that go to a backend, in both eras. */
export const ROUTED_METHODS = new Set(["tools/call", "resources/read", "prompts/get", "completion/complete"]);

/** Every capability is always advertised: the handshake never waits for backends, and a reload can add any kind of entry. */
export const SERVER_CAPABILITIES: JsonObject = {
  tools: { listChanged: true },
  resources: { subscribe: true, listChanged: true },
  prompts: { listChanged: true },
  completions: {},
  logging: {},
};

/** Bounds the memory that one client's subscriptions can take. */
export const MAX_SUBSCRIPTIONS = 10_000;

export function methodNotFound(method: string): Outcome {
  return failure(RPC.methodNotFound, `Method not found: ${method.slice(0, 200)}`);
}

export function isLogLevel(level: string | undefined): level is string {
  return level !== undefined && SEVERITIES.includes(level);
}

export function unknownLogLevel(): Outcome {
  return failure(RPC.invalidParams, `The log level must be one of ${SEVERITIES.join(", ")}.`);
}

export function tooDeep(): Outcome {
  return failure(RPC.invalidParams, `The client's capabilities or info nest deeper than ${MAX_DEPTH} levels.`);
}

/** A person's roots are folders of another machine. A backend could take them as leave to open those of the service's. */
export function limitCapabilities(capabilities: JsonObject, { caller }: ClientSession): JsonObject {
  if (!caller.personSession || capabilities.roots === undefined) return capabilities;
  const { roots: _roots, ...others } = capabilities;
  return others;
}
