import type { Call, Caller, Owner, Settle } from "../protocol/call.ts";
import type { Topic } from "../protocol/catalog.ts";
import { RPC } from "../protocol/eras.ts";
import { failure, type Outcome, readError, success } from "../protocol/outcome.ts";
import { decode, decodeString, encode, type Members } from "../protocol/raw.ts";
import { asObject } from "../system/json.ts";
import { didYouMean } from "../system/nearest.ts";
import { callTool, refuseTool } from "./call-tool.ts";
import { chainOf, resourceChain, templateChain } from "./compile/chains.ts";
import { tryInTurn } from "./fallback.ts";
import type { View } from "./view.ts";

const ROUTING_KEYS = new Set(["name", "arguments", "uri", "ref"]);

/** Go and .NET read `Name` as `name`, so a backend could act on a second key that we never checked. */
function disguisedKey(params: Members): string | undefined {
  if (params.size === 2 && params.has("name") && params.has("arguments")) return undefined;
  for (const key of params.keys()) {
    if (!ROUTING_KEYS.has(key) && ROUTING_KEYS.has(key.toUpperCase().toLowerCase().replace(/\0.*/s, ""))) return key;
  }
  return undefined;
}

/** The backends that may serve this URI to this client. */
export function serversForUri(view: View, owner: Owner, uri: string): string[] {
  const { compiled } = view;
  const linked = compiled.resources.has(uri) ? undefined : view.links.serverOf(owner, uri);
  const chain = resourceChain(compiled, uri);
  return linked !== undefined && compiled.servers.includes(linked) && !chain.includes(linked) ? [linked] : chain;
}

export function resourceNotFound(uri: string): Outcome {
  return failure(RPC.resourceNotFound, `Resource not found: ${uri.slice(0, 500)}`, { uri: uri.slice(0, 2000) });
}

/** Goes on once `isFound`, or once no backend that is still starting could make it so. Never while cancelled. */
export function whenFound(view: View, topic: Topic, caller: Caller, isFound: () => boolean, proceed: () => void): void {
  if (isFound()) return proceed();
  view.attend();
  let isAborted = false;
  caller.abort = () => {
    isAborted = true;
  };
  const look = (): void => {
    if (isAborted) return;
    if (!isFound() && view.unlisted(topic).length > 0) return void view.nextChange().then(look);
    caller.abort = undefined;
    proceed();
  };
  look();
}

function routeTool(view: View, call: Call, name: string, settle: Settle): void {
  const route = view.compiled.tools.get(name);
  if (route) return callTool(view, route, call, settle);
  const isDecided = (): boolean => view.compiled.tools.has(name) || view.compiled.unavailable.has(name);
  whenFound(view, "tools", call.caller, isDecided, () => {
    // From the top, since a reload meanwhile may have brought rules that apply before this point.
    if (view.compiled.tools.has(name)) view.handle(call, settle);
    else refuseTool(view, name, call, settle);
  });
}

function routeChain(
  view: View,
  topic: Topic,
  call: Call,
  chain: () => string[],
  missing: () => Outcome,
  settle: Settle,
): void {
  whenFound(
    view,
    topic,
    call.caller,
    () => chain().length > 0,
    () => {
      const servers = chain();
      if (servers.length > 0) tryInTurn(view.hub, servers, call, settle);
      else settle(missing());
    },
  );
}

function routePrompt(view: View, call: Call, name: string, settle: Settle): void {
  const missing = (): Outcome =>
    failure(
      RPC.invalidParams,
      `Unknown prompt: ${name.slice(0, 200)}.${didYouMean(name, view.compiled.prompts.keys())}`,
    );
  routeChain(view, "prompts", call, () => chainOf(view.compiled.prompts.get(name)), missing, settle);
}

function routeCompletion(view: View, call: Call, settle: Settle): void {
  const { type, name, uri, title } = asObject(decode(call.params.get("ref")));
  // We advertise completion for every backend, so one that has none simply has nothing to suggest.
  const orNothing: Settle = (outcome) => {
    const isUnsupported = outcome.kind === "error" && readError(outcome.error).code === RPC.methodNotFound;
    settle(isUnsupported ? success({ completion: { values: [] } }) : outcome);
  };
  const withRef = (ref: object): Call => ({
    ...call,
    params: new Map(call.params).set("ref", encode({ type, ...ref })),
  });
  if (type === "ref/prompt" && typeof name === "string")
    return routePrompt(view, withRef({ name, title }), name, orNothing);
  if (type !== "ref/resource" || typeof uri !== "string")
    return settle(failure(RPC.invalidParams, "The ref names no prompt or resource."));
  const chain = (): string[] => {
    const servers = templateChain(view.compiled, uri);
    return servers.length > 0 ? servers : serversForUri(view, call.caller.owner, uri);
  };
  const missing = (): Outcome => failure(RPC.invalidParams, `Unknown resource template: ${uri.slice(0, 500)}`);
  routeChain(view, "resources", withRef({ uri }), chain, missing, orNothing);
}

/** Finds where a request goes in the compiled groups. Whatever is not there is refused without reaching a backend. */
export function routeCall(view: View, call: Call, settle: Settle): void {
  const { method, params } = call;
  const disguised = disguisedKey(params);
  if (disguised !== undefined) return settle(failure(RPC.invalidParams, `Unknown key in params: "${disguised}".`));
  if (method === "completion/complete") return routeCompletion(view, call, settle);
  const field = method === "resources/read" ? "uri" : "name";
  const key = decodeString(params.get(field));
  if (key === undefined) settle(failure(RPC.invalidParams, `${method} needs a "${field}" that is a string.`));
  else if (method === "tools/call") routeTool(view, call, key, settle);
  else if (method === "prompts/get") routePrompt(view, call, key, settle);
  else
    routeChain(
      view,
      "resources",
      call,
      () => serversForUri(view, call.caller.owner, key),
      () => resourceNotFound(key),
      settle,
    );
}
