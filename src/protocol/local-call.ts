import type { JsonObject } from "../system/json.ts";
import type { Call, Caller, ClientSession, RequestContext } from "./call.ts";
import { Cancellation } from "./cancellation.ts";
import { RPC } from "./eras.ts";
import { failure } from "./outcome.ts";
import { encodeMembers } from "./raw.ts";

/** A session that is no MCP connection, such as the shell's or the admin's. */
export function createLocalSession(caller: Caller): ClientSession {
  return { caller, channel: undefined, onClose: new Set() };
}

const self = createLocalSession({ name: "mcp-proxy", door: "internal" });

/** True for a request that the proxy makes for itself, such as a list. */
export function isLocal(context: RequestContext): boolean {
  return context.session === self;
}

/** The context of a request with no MCP client behind it. It drops logs and refuses questions. */
export function createLocalContext(capabilities: JsonObject = {}, session: ClientSession = self): RequestContext {
  return {
    session,
    connection: session,
    era: "legacy",
    capabilities,
    clientInfo: undefined,
    logLevel: undefined,
    meta: undefined,
    wantsProgress: false,
    isAsked: false,
    progress: () => {},
    log: () => {},
    sendNotification: () => {},
    ask: (question, answer) => {
      answer(failure(RPC.methodNotFound, `There is no client here to answer ${question.method}.`));
      return () => {};
    },
  };
}

export function createLocalCall(
  method: string,
  params: JsonObject = {},
  context: RequestContext = createLocalContext(),
): Call {
  return { method, params: encodeMembers(params), context, cancel: new Cancellation() };
}
