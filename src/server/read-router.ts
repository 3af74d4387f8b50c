import { chainOf, findOfferingGroups, listResourceChain, listTemplateChain } from "../groups/compile/chains.ts";
import { composeReadChain } from "../middleware/pipeline.ts";
import { type GroupCall, toBackendCall } from "../middleware/rule.ts";
import type { ClientSession, Handler, Settle } from "../protocol/call.ts";
import type { Topic } from "../protocol/catalog.ts";
import { RPC } from "../protocol/eras.ts";
import { invalidRequest, type Outcome, readError, success } from "../protocol/outcome.ts";
import { decode, encode, type Members } from "../protocol/raw.ts";
import { asObject } from "../system/json.ts";
import { didYouMean } from "../system/nearest.ts";
import { tryInTurn } from "./fallback.ts";
import { LinkedResources } from "./linked-resources.ts";
import type { ListWaiter, LiveGroups } from "./list-waiter.ts";
import { readdress } from "./pages.ts";

/** What a read, a prompt or a completion asks for, and the params that its backend gets. */
interface OfferRequest {
  topic: Topic;
  key: string;
  params: Members;
}

export function resourceNotFound(uri: string): Outcome {
  return invalidRequest(`Resource not found: ${uri.slice(0, 500)}`, RPC.resourceNotFound, { uri: uri.slice(0, 2000) });
}

/** The router's part for reads, prompts and completions. These have no effects, so each can fall back to another backend. */
export class ReadRouter {
  readonly links = new LinkedResources();

  constructor(
    private readonly host: LiveGroups,
    private readonly lists: ListWaiter,
  ) {}

  route(call: GroupCall, settle: Settle): void {
    if (call.method === "prompts/get") this.getPrompt(call, call.name, call.params, settle);
    else if (call.method === "completion/complete") this.complete(call, settle);
    else this.readResource(call, settle);
  }

  /** The backends that may serve this URI to this client. */
  findServersForUri(session: ClientSession, uri: string): string[] {
    const { compiled } = this.host;
    const linked = compiled.resources.has(uri) ? undefined : this.links.serverOf(session, uri);
    const chain = listResourceChain(compiled, uri);
    return linked !== undefined && compiled.servers.includes(linked) && !chain.includes(linked) ? [linked] : chain;
  }

  private readResource(call: GroupCall, settle: Settle): void {
    const { host } = this;
    const { name: uri, context } = call;
    const isFound = (): boolean =>
      host.compiled.movedPages.has(uri) || this.findServersForUri(context.session, uri).length > 0;
    // A page is known from its backend's tools, and that backend may be in no resource entry.
    const whenFound = (proceed: () => void): void =>
      this.lists.whenFound("resources", call.cancel, isFound, () =>
        uri.startsWith("ui://") ? this.lists.whenFound("tools", call.cancel, isFound, proceed) : proceed(),
      );
    whenFound(() => {
      const page = host.compiled.movedPages.get(uri);
      if (page) {
        const params = new Map(call.params).set("uri", encode(page.uri));
        return this.sendInTurn(call, { topic: "resources", key: uri, params }, [page.server], (outcome) =>
          settle(readdress(outcome, page.uri, uri)),
        );
      }
      const chain = this.findServersForUri(context.session, uri);
      if (chain.length > 0) this.sendInTurn(call, { topic: "resources", key: uri, params: call.params }, chain, settle);
      else settle(resourceNotFound(uri));
    });
  }

  private getPrompt(call: GroupCall, name: string, params: Members, settle: Settle): void {
    const { host } = this;
    const findServers = (): string[] => chainOf(host.compiled.prompts.get(name));
    const explainMissing = (): Outcome =>
      invalidRequest(`Unknown prompt: ${name.slice(0, 200)}.${didYouMean(name, host.compiled.prompts.keys())}`);
    this.sendWhenFound(call, { topic: "prompts", key: name, params }, findServers, explainMissing, settle);
  }

  private complete(call: GroupCall, settle: Settle): void {
    const { type, name, uri, title } = asObject(decode(call.params.get("ref")));
    // We advertise completion for every backend, so one that has none simply has nothing to suggest.
    const orNothing: Settle = (outcome) => {
      const isUnsupported = outcome.kind === "error" && readError(outcome.error).code === RPC.methodNotFound;
      settle(isUnsupported ? success({ completion: { values: [] } }) : outcome);
    };
    const withRef = (ref: object): Members => new Map(call.params).set("ref", encode({ type, ...ref }));
    if (type === "ref/prompt" && typeof name === "string")
      return this.getPrompt(call, name, withRef({ name, title }), orNothing);
    if (type !== "ref/resource" || typeof uri !== "string")
      return settle(invalidRequest("The ref names no prompt or resource."));
    const findServers = (): string[] => {
      const chain = listTemplateChain(this.host.compiled, uri);
      return chain.length > 0 ? chain : this.findServersForUri(call.context.session, uri);
    };
    const explainMissing = (): Outcome => invalidRequest(`Unknown resource template: ${uri.slice(0, 500)}`);
    const wanted: OfferRequest = { topic: "resources", key: uri, params: withRef({ uri }) };
    this.sendWhenFound(call, wanted, findServers, explainMissing, orNothing);
  }

  /** Waits for the lists that could offer what is wanted. */
  private sendWhenFound(
    call: GroupCall,
    wanted: OfferRequest,
    findServers: () => string[],
    explainMissing: () => Outcome,
    settle: Settle,
  ): void {
    const isFound = (): boolean => findServers().length > 0;
    this.lists.whenFound(wanted.topic, call.cancel, isFound, () => {
      const chain = findServers();
      if (chain.length > 0) this.sendInTurn(call, wanted, chain, settle);
      else settle(explainMissing());
    });
  }

  /** Sends a read, a prompt or a completion to the backends that offer it. */
  private sendInTurn(call: GroupCall, { topic, key, params }: OfferRequest, servers: string[], settle: Settle): void {
    const { compiled, runtime } = this.host;
    const groups = findOfferingGroups(compiled, topic, key, servers);
    const noteServer = (server: string): void => {
      call.offer = { server, groups };
    };
    noteServer(servers[0] as string);
    const send: Handler<GroupCall> = (_call, end) =>
      tryInTurn(runtime, servers, toBackendCall(call, params), end, noteServer);
    composeReadChain(send)(call, settle);
  }
}
