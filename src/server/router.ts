import { isDeepStrictEqual } from "node:util";
import type { Backend } from "../backend/backend.ts";
import type { ExposurePlan } from "../groups/exposure/plan.ts";
import { explainUnknownTool, isAppOnly, listModelRoutes } from "../groups/exposure/visibility.ts";
import type { ToolRoute, UnavailableTool } from "../groups/group.ts";
import { composeRequestChain, composeToolChain } from "../middleware/pipeline.ts";
import { createGroupCall, type GroupCall, type RuleScope, type ToolCall, toBackendCall } from "../middleware/rule.ts";
import type { Call, ClientSession, Handler, Settle } from "../protocol/call.ts";
import { internalFailure, invalidRequest, type Outcome, refusal } from "../protocol/outcome.ts";
import { decodeString, encode, firstByte, type Members } from "../protocol/raw.ts";
import { ListWaiter, type LiveGroups } from "./list-waiter.ts";
import { findPageTool } from "./pages.ts";
import { ReadRouter } from "./read-router.ts";

/** Looks a call's name up, as the groups are now. */
export type ToolFinder = (plan: ExposurePlan, call: GroupCall) => ToolRoute | UnavailableTool | undefined;

const ROUTING_KEYS = new Set(["name", "arguments", "uri", "ref"]);

/** Go and .NET read `Name` as `name`, so a backend could act on a second key that we never checked. */
function findDisguisedKey(params: Members): string | undefined {
  if (params.size === 2 && params.has("name") && params.has("arguments")) return undefined;
  for (const key of params.keys()) {
    if (!ROUTING_KEYS.has(key) && ROUTING_KEYS.has(key.toUpperCase().toLowerCase().replace(/\0.*/s, ""))) return key;
  }
  return undefined;
}

/** The values that a tool's rules are built from. A reload replaces every object, so routes are compared by these. */
function pickRuleInputs({ server, original, entry, ruleEntries = [], script, group }: ToolRoute): unknown {
  const entries = [entry, script, ...ruleEntries].map((each) => ({ ...each, place: 0 }));
  return [server, original, entries, { ...group, tools: 0, scripts: 0, resources: 0, prompts: 0 }];
}

const CLOSED = "The groups that took this call are no longer served, so nothing ran.";

/** Finds where each call goes, waits until that is known, and sends it there through the pipeline. */
export class Router {
  readonly lists: ListWaiter;
  readonly reads: ReadRouter;
  /** Takes a call whose name and arguments have been read. Every door ends here, and so do the calls that helpers make. */
  readonly dispatch: Handler<GroupCall>;

  private chains: { plan: ExposurePlan; byRoute: Map<ToolRoute, Handler<ToolCall>> } | undefined;

  constructor(
    private readonly host: LiveGroups & RuleScope & { serverFor(session: ClientSession): { router: Router } },
    private readonly runHelper: Handler<ToolCall>,
  ) {
    this.lists = new ListWaiter(host);
    this.reads = new ReadRouter(host, this.lists);
    const run = composeRequestChain(host, (call, settle) => {
      if (call.method === "tools/call") this.callTool(call, settle);
      else this.reads.route(call, settle);
    });
    this.dispatch = (call, settle) => {
      const { router } = host.serverFor(call.context.session);
      (router === this ? run : router.dispatch)(call, settle);
    };
  }

  /** Takes a client's `tools/call`, `resources/read`, `prompts/get` or `completion/complete`. */
  readonly handle = (call: Call, settle: Settle): void => {
    const { method, params } = call;
    const field = method === "resources/read" ? "uri" : "name";
    const name = method === "completion/complete" ? "" : decodeString(params.get(field));
    const args = params.get("arguments");
    const groupCall = createGroupCall(call, name ?? "", args === undefined || args === "null" ? "{}" : args);
    const disguised = findDisguisedKey(params);
    if (disguised === undefined && name !== undefined) return this.dispatch(groupCall, settle);
    const problem = disguised
      ? `Unknown key in params: "${disguised}".`
      : `${method} needs a "${field}" that is a string.`;
    this.record(groupCall, invalidRequest(problem), settle);
  };

  /** Records a call that could not be dispatched, such as one that does not parse. A cancelled one has no outcome. */
  record(call: GroupCall, outcome?: Outcome, settle: Settle = () => {}): void {
    composeRequestChain(this.host, (_call, end) => outcome && end(outcome))(call, settle);
  }

  /** Waits for the lists that could hold the tool, and then gives its route or the answer for a call to it. */
  findTool(call: GroupCall, found: (route: ToolRoute) => void, fail: Settle, find = this.findByName): void {
    const lookUp = (): GroupCall["route"] => (call.route = find(this.host.plan, call));
    const isDecided = (): boolean => {
      const tool = lookUp();
      if (!tool) return this.findUnlistedBackend(call) !== undefined;
      const isMissing = "cause" in tool && tool.cause === "missing";
      return !(isMissing && this.host.runtime.backends.get(tool.server)?.lists);
    };
    this.lists.whenFound("tools", call.cancel, isDecided, () => {
      const tool = lookUp();
      if (tool && !("cause" in tool)) return found(tool);
      const backend = this.findUnlistedBackend(call);
      if (backend) backend.whenReady(toBackendCall(call), () => this.findTool(call, found, fail, find), fail);
      else fail(this.explainMissing(call.name, tool));
    });
  }

  private readonly findByName: ToolFinder = ({ routes, compiled }, call) => {
    const { name, via } = call;
    // A helper calls only the groups' own tools, which in `search` may share a helper's name.
    const exposed = (via === undefined ? routes : compiled.tools).get(name) ?? compiled.unavailable.get(name);
    const pageTool = findPageTool(compiled, call);
    if (!pageTool || (exposed && ("cause" in exposed || !isAppOnly(exposed)))) return exposed;
    // A backend that is still listing its tools may have a page that uses the same name.
    return this.lists.unlisted("tools").some(({ catalog }) => !catalog) ? undefined : pageTool;
  };

  private callTool(call: GroupCall, settle: Settle, hasWaitedForLists = false): void {
    if (this.host.isClosed) return settle(refusal(CLOSED));
    const route = this.findByName(this.host.plan, call);
    if (!route || "cause" in route) return this.findTool(call, () => this.callTool(call, settle), settle);
    call.route = route;
    if (call.isOffered?.(route) === false) return settle(refusal(`${route.name} is closed to scripts.`));
    if (firstByte(call.args) !== "{") return settle(invalidRequest("A tool's arguments must be an object."));
    if (!route.helper && !route.script) {
      // A backend lists its tools as it starts, so only then is it known which rules and which lock apply.
      const backend = this.backendFor(route, call);
      if (!backend.isReadyFor(call.context, route.originalName))
        return backend.whenReady(toBackendCall(call), () => this.callTool(call, settle), settle, route.originalName);
    } else if (!hasWaitedForLists && route.helper && !route.helper.startsWith("invoke_")) {
      // A helper describes the tools, and the lists may even bring a tool that takes the helper's name.
      const retry = (): unknown => call.cancel.isCancelled || this.callTool(call, settle, true);
      const listed = this.lists.whenListed("tools");
      if (listed) return void listed.then(retry).catch((error) => settle(internalFailure(error)));
    }
    this.chainFor(route)(call as ToolCall, (outcome) =>
      call.isOutdated ? this.startOver(call, settle) : settle(outcome),
    );
  }

  /** Takes a call that was never sent through its tool's rules as they are now, like one that has just arrived. */
  private startOver(call: GroupCall, settle: Settle): void {
    call.args = call.givenArgs;
    call.isOutdated = call.isSent = call.isRedacted = false;
    this.callTool(call, settle);
  }

  private chainFor(route: ToolRoute): Handler<ToolCall> {
    const { plan } = this.host;
    if (this.chains?.plan !== plan) this.chains = { plan, byRoute: new Map() };
    let chain = this.chains.byRoute.get(route);
    if (!chain) {
      chain = composeToolChain(route, this.host, this.leavePipeline);
      this.chains.byRoute.set(route, chain);
    }
    return chain;
  }

  private readonly leavePipeline = (call: ToolCall, settle: Settle): void => {
    if (call.isSent) throw new Error("A rule passed the same call on twice.");
    call.isSent = true;
    if (call.route.helper) this.runHelper(call, settle);
    else this.send(call, settle);
  };

  /** True while the call's name still means the tool and the rules that it has passed. */
  private isCurrent(call: ToolCall): boolean {
    const { route } = call;
    const now = this.host.isClosed ? undefined : this.findByName(this.host.plan, call);
    return (
      now === route ||
      (now !== undefined && !("cause" in now) && isDeepStrictEqual(pickRuleInputs(now), pickRuleInputs(route)))
    );
  }

  /** A rule may have waited for minutes, so the route and the backend are checked again before the call is sent. */
  private send(call: ToolCall, settle: Settle): void {
    const { route, context } = call;
    if (!this.isCurrent(call)) {
      // The refusal makes the old rules release what they hold, such as a rate limit's place, before it starts over.
      call.isOutdated = true;
      return settle(refusal("The tool has changed."));
    }
    if (route.script) return this.runHelper(call, settle);
    const backend = this.backendFor(route, call);
    if (!backend.isReadyFor(context, route.originalName))
      return backend.whenReady(toBackendCall(call), () => this.send(call, settle), settle, route.originalName);
    let { params } = call;
    const hasNewArgs = call.args !== call.givenArgs;
    if (hasNewArgs || call.name !== route.originalName) {
      params = new Map(params).set("name", encode(route.originalName));
      if (hasNewArgs) params.set("arguments", call.args);
    }
    backend.send(toBackendCall(call, params, route.original), (outcome) => {
      if (outcome.kind === "result") this.reads.links.note(context.session, route.server, outcome.result);
      settle(outcome);
    });
  }

  private backendFor({ server }: ToolRoute, { context }: Call): Backend {
    const { pool, backends } = this.host.runtime;
    return pool.chooseProcess(backends.get(server) as Backend, context);
  }

  /** The backend that must list before the call can be routed: the one its entry names, or its name starts with. */
  private findUnlistedBackend({ name, route }: GroupCall): Backend | undefined {
    const { compiled, runtime } = this.host;
    const isMeant = (server: string): boolean =>
      route
        ? "cause" in route && route.cause === "unlisted" && route.server === server
        : name.startsWith(`${server}__`) || name.startsWith(`${server}/`);
    const server = [...compiled.serversByTopic.tools].find((each) => isMeant(each) && !runtime.catalogOf(each));
    return server === undefined ? undefined : runtime.backends.get(server);
  }

  private explainMissing(name: string, tool: UnavailableTool | undefined): Outcome {
    if (tool?.cause === "withheld") return refusal(tool.message);
    const { compiled, runtime } = this.host;
    const leftOut = tool ? undefined : compiled.leftOut.find((each) => each.name === name && each.cause !== "readOnly");
    if (leftOut) return refusal(`${name} is not served. ${leftOut.message}`);
    // A pattern's tools have no names until their backend lists them, so the name may belong to one that failed.
    const failures = [...compiled.serversByTopic.tools].flatMap((server) => {
      const { state, catalog } = runtime.backends.get(server) as Backend;
      return state.kind === "failed" && !catalog && !tool ? [state.error] : [];
    });
    return invalidRequest(
      [explainUnknownTool(listModelRoutes(compiled), name, tool), ...failures.slice(0, 3)].join("\n"),
    );
  }
}
