import { type ExposurePlan, toExactJson, withResultRules } from "../../groups/exposure/plan.ts";
import { explainUnknownTool, isAppOnly, listModelRoutes } from "../../groups/exposure/visibility.ts";
import type { CompiledGroup, ToolRoute } from "../../groups/group.ts";
import { createValidator } from "../../groups/mapping/validate.ts";
import { createToolCall, type ToolCall } from "../../middleware/rule.ts";
import type { ClientSession } from "../../protocol/call.ts";
import type { Tool } from "../../protocol/catalog.ts";
import { messageOf, type Outcome } from "../../protocol/outcome.ts";
import { decode, type Raw } from "../../protocol/raw.ts";
import { ProxyError } from "../../system/error.ts";
import { asObject, type Json, type JsonObject } from "../../system/json.ts";
import { didYouMean } from "../../system/nearest.ts";
import type { Router } from "../router.ts";
import type { Runtime } from "../runtime.ts";
import type { Expansions } from "./expansions.ts";

/** The group server, as its helper tools see it. */
export interface HelperHost {
  readonly runtime: Runtime;
  readonly plan: ExposurePlan;
  readonly router: Router;
  readonly expansions: Expansions;
  /** Tells clients that the list may have changed. */
  readonly announce: () => void;
  /** Serves the group `calledName` by itself, to the saved scripts of `groupName`. Throws if it is faulty. */
  serveToScripts(groupName: string, calledName: string, session: ClientSession): HelperHost;
}

/** Gives a helper tool's text, a block for each item. The agent is shown any error that it throws. */
export type HelperFunction<Args> = (host: HelperHost, args: Args, call: ToolCall) => HelperText | Promise<HelperText>;
type HelperText = string | string[];

export function refused(message: string): ProxyError {
  return new ProxyError("refused", message);
}

/** By schema. Making a validator costs more than the rest of a small call. */
const validators = new WeakMap<JsonObject, (args: Json) => string[]>();

/**
 * Reads a helper tool's arguments. Models send `null` for what they leave out and quote numbers, so both are accepted.
 * A wrong parameter name is accepted only by a helper with one parameter, where it cannot mean anything else.
 */
export function readHelperArguments({ name, inputSchema }: Tool, raw: Raw | undefined): JsonObject {
  const declared = asObject(inputSchema.properties);
  const keys = Object.keys(declared);
  const given = Object.entries(asObject(decode(raw))).filter(([, value]) => value !== null);
  const args: JsonObject = {};
  for (const [spelt, value] of given) {
    const key = keys.length === 1 && given.length === 1 ? (keys[0] as string) : spelt;
    if (!keys.includes(key))
      throw refused(`${name} has no parameter "${spelt.slice(0, 200)}". It takes ${keys.join(", ") || "none"}.`);
    const isQuoted = asObject(declared[key]).type === "integer" && typeof value === "string" && /^\d+$/.test(value);
    args[key] = isQuoted ? Number(value) : (value as Json);
  }
  const validate = validators.get(inputSchema) ?? createValidator(inputSchema, false);
  validators.set(inputSchema, validate);
  const problems = validate(args);
  if (problems.length > 0) throw refused(`The arguments do not fit ${name}.\n${problems.join("\n")}`);
  return args;
}

export function requireRoute({ compiled, isSearched }: ExposurePlan, name: string): ToolRoute {
  const route = compiled.tools.get(name);
  if (route && !(isSearched && isAppOnly(route) && !route.entry.pinned)) return route;
  throw refused(compiled.unavailable.get(name)?.message ?? explainUnknownTool(listModelRoutes(compiled), name));
}

/** Like `requireRoute`, but first waits for the tool's backend to list it, as a call would. */
export async function awaitRoute(host: HelperHost, call: ToolCall, name: string): Promise<ToolRoute> {
  await new Promise((found, reject) => {
    const fail = (outcome: Outcome): void => reject(refused(messageOf(outcome)));
    host.router.findTool(createToolCall(call, name, "{}", call.route.helper), found, fail);
  });
  return requireRoute(host.plan, name);
}

/** The one server that is named, or else all of them. */
export function selectServers({ servers }: CompiledGroup, name: string | undefined): string[] {
  if (!name) return servers;
  if (servers.includes(name)) return [name];
  const hint = didYouMean(name, servers, 3) || ` The servers are: ${servers.slice(0, 100).join(", ")}.`;
  throw refused(`Unknown server: ${name.slice(0, 200)}.${hint}`);
}

/** A tool as `full` lists it, in JSON. */
export function formatFullDefinition(plan: ExposurePlan, route: ToolRoute): string {
  return toExactJson(withResultRules(plan, route), plan.compiled);
}
