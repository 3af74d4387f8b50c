import type { Backend } from "../backend/backend.ts";
import type { Subscriber } from "../backend/subscribers.ts";
import { describeDiagnostic } from "../config/document.ts";
import type { Config, GroupConfig } from "../config/model.ts";
import { createUnknownNameError, selectGroups } from "../config/select-groups.ts";
import { compileGroup } from "../groups/compile/compile.ts";
import type { CompileInput } from "../groups/compile/context.ts";
import { addOuterRules } from "../groups/compile/scripts.ts";
import { compileShare } from "../groups/compile/share.ts";
import { type ExposureOptions, type ExposurePlan, instructionsOf, planExposure } from "../groups/exposure/plan.ts";
import type { CompiledGroup } from "../groups/group.ts";
import { maskOutcome } from "../middleware/redact/mask-message.ts";
import { RedactedSubscriber } from "../middleware/redact/redactor.ts";
import { createGroupRedactor } from "../middleware/redact.ts";
import type { CallObserver } from "../middleware/rule.ts";
import type { ClientChannel, ClientSession, Handler, RequestContext } from "../protocol/call.ts";
import { type Catalog, LISTS, type ListName, type Lists, type Tool, type Topic } from "../protocol/catalog.ts";
import { internalFailure } from "../protocol/outcome.ts";
import { ProxyError } from "../system/error.ts";
import { log } from "../system/log.ts";
import { PRODUCT } from "../system/product.ts";
import { ChildServers } from "./child-servers.ts";
import { ClientLists } from "./client-lists.ts";
import { Expansions } from "./helpers/expansions.ts";
import { runHelper } from "./helpers/run-helper.ts";
import { Router } from "./router.ts";
import type { Runtime } from "./runtime.ts";
import { type Subscription, subscribeThrough } from "./subscription.ts";

/** What a client says of itself, which can change what it is shown. */
export type ClientDeclaration = Pick<ClientChannel, "capabilities" | "clientInfo">;

/** One MCP server, independent of era and transport. Any number of clients can share one. */
export interface ServerEndpoint {
  readonly name: string;
  /** See `Catalog.exactNumbers`. */
  readonly exactNumbers: Record<string, string>;
  /** Called when a list may have changed. */
  readonly watchers: Set<() => void>;
  /** Resolves when backends with no snapshot have listed or had their time. Undefined when there is nothing to wait for. */
  whenListed(topic: Topic): Promise<void> | undefined;
  /** The same for instructions, which a client is given only once, in the handshake. It waits less. */
  whenInstructed?(): Promise<void> | undefined;
  instructions(client: ClientDeclaration): string | undefined;
  /** What is exposed now. An unchanged list is usually the same array, which saves comparing it. */
  lists(session: ClientSession, client?: ClientDeclaration): Lists;
  /** For how long a modern client may cache the list. */
  ttlMs(name: ListName): number;
  /** A tool's definition as this client is given it. */
  tool(name: string, session: ClientSession): Tool | undefined;
  /** Takes `tools/call`, `resources/read`, `prompts/get` and `completion/complete`. */
  readonly handle: Handler;
  subscribe(uri: string, context: RequestContext, subscriber: Subscriber): Subscription;
  /** Wraps a client's channel for backends, so that `redact` covers what they send outside any call. */
  guardChannel?(channel: ClientChannel): ClientChannel;
  close(): void;
}

export interface GroupServerOptions extends ExposureOptions {
  /** Serves only this backend's share of the groups, under its own tool names and with no helper tools. */
  server?: string;
  /** Cuts the names that patterns generate to this length. */
  maxNameLength?: number;
  /** Changes each group before it is compiled, as the admin does to try a tool that is not picked. */
  adjust?(group: GroupConfig): GroupConfig;
  /** Serves only this client, with the lists of its own processes of `isolate` backends. */
  owner?: ClientSession;
}

/** Where the saved scripts that call a group are served. */
interface ScriptOrigin {
  server: GroupServer;
  groupName: string;
}

interface Compilation {
  group: CompiledGroup;
  input: CompileInput;
  catalogs: (Catalog | undefined)[];
  hasIsolated: boolean;
  plan?: ExposurePlan;
}

const FOR_SCRIPTS: GroupServerOptions = { exposure: "full", hasNoHelpers: true };

/** Serves merged groups, and follows their config and their backends. It is the only way in to the pipeline. */
export class GroupServer implements ServerEndpoint {
  readonly name: string;
  readonly watchers = new Set<() => void>();
  readonly router: Router;
  readonly handle: Handler;
  isClosed = false;
  private compilation: Compilation | undefined;
  private mayBeStale = false;
  private isServing = false;
  private lastRules: Pick<Runtime, "config" | "lockPolicy">;
  private loggedFaults = new Set<string>();
  private readonly clientLists = new ClientLists(this);
  private readonly subscribers = new WeakMap<Subscriber, RedactedSubscriber>();
  private readonly children = new ChildServers<GroupServer>({
    forOwner: (owner) => {
      const own = new GroupServer(this.runtime, this.groupNames, { ...this.options, owner }, this.origin);
      own.loggedFaults = this.loggedFaults;
      own.watchers.add(this.announce);
      return own;
    },
    forScripts: (groupName, calledName) =>
      new GroupServer(this.runtime, [calledName], FOR_SCRIPTS, { server: this, groupName }),
  });
  private ownExpansions: Expansions | undefined;

  /** Throws if a group is unknown or faulty, or `options.server` is no backend. */
  constructor(
    readonly runtime: Runtime,
    readonly groupNames: string[],
    private readonly options: GroupServerOptions = {},
    private readonly origin?: ScriptOrigin,
  ) {
    this.name = [PRODUCT.name, ...(options.server === undefined ? new Set(groupNames) : [options.server])].join("-");
    this.lastRules = { config: runtime.config, lockPolicy: runtime.lockPolicy };
    this.requireGroups(runtime.config);
    if (options.server !== undefined && !runtime.config.backends.has(options.server))
      throw createUnknownNameError("backend", options.server, runtime.config.backends.keys());
    this.router = new Router(this, (call, settle) => runHelper(this, call, settle));
    this.handle = this.router.handle;
    // A group that only scripts call must not block a reload that removes it.
    if (!origin) runtime.requirements.add(this.requireGroups);
    runtime.watchers.add(this.onRuntimeChange);
  }

  get config(): Config {
    return this.runtime.config;
  }

  get observers(): ReadonlySet<CallObserver> {
    return this.runtime.observers;
  }

  get compiled(): CompiledGroup {
    return this.compile().group;
  }

  get plan(): ExposurePlan {
    const compilation = this.compile();
    if (!compilation.plan) {
      const { server, hasNoHelpers = server !== undefined } = this.options;
      compilation.plan = planExposure(compilation.group, { ...this.options, hasNoHelpers });
    }
    return compilation.plan;
  }

  get expansions(): Expansions {
    this.ownExpansions ??= new Expansions(this.config.location.dir, this.groupNames, this.announce);
    return this.ownExpansions;
  }

  get exactNumbers(): Record<string, string> {
    return this.compiled.exactNumbers;
  }

  instructions({ clientInfo }: ClientDeclaration): string | undefined {
    const text = instructionsOf(this.plan, clientInfo);
    // Nothing else tells the agent or its user why tools are missing. A backend's own words are left out, since no lock
    // or rule has seen them.
    const failed = this.compiled.servers.filter((name) => {
      const backend = this.runtime.backends.get(name);
      // The handshake does not wait for a backend that failed last time, so that one is usually still starting.
      return backend && !backend.catalog && (backend.state.kind === "failed" || backend.lastError);
    });
    if (failed.length === 0 || this.runtime.config.files.length === 0) return text;
    const notice = `Failed at the last start, so tools may be missing: ${failed.join(", ")}. Tell the user that "mcp-proxy validate --live" says why.`;
    return text ? `${text}\n\n${notice}` : notice;
  }

  lists(session?: ClientSession, client: ClientDeclaration | undefined = session?.channel): Lists {
    return this.findLists(session).list(session, client);
  }

  tool(name: string, session?: ClientSession): Tool | undefined {
    return this.findLists(session).findTool(name, session);
  }

  /** The lowest of the backends that have this list. One that is not listed yet allows no caching. */
  ttlMs(name: ListName): number {
    const ttls = [...this.compiled.serversByTopic[LISTS[name].topic]].flatMap((server) => {
      const cache = this.runtime.backends.get(server)?.cache;
      return cache?.isComplete ? (cache.catalog?.ttlMs?.[name] ?? []) : 0;
    });
    return ttls.length > 0 ? Math.min(...ttls) : 0;
  }

  subscribe(uri: string, context: RequestContext, subscriber: Subscriber): Subscription {
    const own = this.serverFor(context.session);
    if (own !== this) return own.subscribe(uri, context, subscriber);
    const redacted = this.subscribers.get(subscriber) ?? new RedactedSubscriber(createGroupRedactor(this), subscriber);
    this.subscribers.set(subscriber, redacted);
    redacted.uris.add(uri);
    const { answer, end } = subscribeThrough(this, this.router, uri, context, redacted.notify);
    return {
      answer: answer.then((outcome) => maskOutcome(outcome, redacted.redactor.listItems())).catch(internalFailure),
      end: () => {
        redacted.uris.delete(uri);
        end();
      },
    };
  }

  guardChannel(channel: ClientChannel): ClientChannel {
    return createGroupRedactor(this).wrap(channel);
  }

  whenListed(topic: Topic): Promise<void> | undefined {
    return this.router.lists.whenListed(topic);
  }

  whenInstructed(): Promise<void> | undefined {
    return this.router.lists.whenInstructed();
  }

  ensureListed(): void {
    this.runtime.followLogins();
    const { pool, backends } = this.runtime;
    if (!this.isServing) this.logFaults(this.compiled);
    this.isServing = true;
    for (const name of this.compiled.servers) pool.refresher.ensureListed(backends.get(name) as Backend);
  }

  readonly announce = (): void => {
    for (const watcher of this.watchers) watcher();
  };

  serveToScripts(groupName: string, calledName: string, session: ClientSession): GroupServer {
    if (this.isClosed) throw new ProxyError("refused", `Group "${groupName}" is no longer served.`);
    selectGroups(this.config, [calledName]);
    return this.children.serveToScripts(groupName, calledName).serverFor(session);
  }

  /** The group server for a client's calls, which is the client's own if a backend has `isolate`. */
  serverFor(session: ClientSession): GroupServer {
    if (!this.runtime.pool.isShared || this.options.owner || this.isClosed) return this;
    return this.children.findOwn(session) ?? (this.compile().hasIsolated ? this.children.openOwn(session) : this);
  }

  close(): void {
    this.isClosed = true;
    this.children.close();
    this.runtime.requirements.delete(this.requireGroups);
    this.runtime.watchers.delete(this.onRuntimeChange);
    this.clientLists.close();
    this.ownExpansions?.close();
  }

  /** Compiles on first use after a change, so that a burst of changes costs one compilation. */
  private compile(): Compilation {
    if (this.compilation && !this.mayBeStale) return this.compilation;
    if (!this.compilation || !this.isCurrent(this.compilation)) this.compilation = this.compileAnew();
    this.mayBeStale = false;
    if (this.isServing) this.logFaults(this.compilation.group);
    return this.compilation;
  }

  private compileAnew(): Compilation {
    const { catalogOf } = this;
    const { config, lockPolicy } = this.runtime;
    const { server, maxNameLength } = this.options;
    const reachedGroups = this.origin?.server.compiled.reachedGroups;
    const input = { config, lockPolicy, catalogOf, groups: this.readGroups(), reachedGroups, maxNameLength };
    const group = server === undefined ? compileGroup(input) : compileShare(input, server);
    const hasIsolated = group.servers.some((name) => config.backends.get(name)?.isolate);
    return { group, input, catalogs: group.servers.map(catalogOf), hasIsolated };
  }

  /**
   * The groups to compile. One that a saved script calls gets the rules of the script's group too, and is empty once
   * either is gone.
   */
  private readGroups(): GroupConfig[] {
    const { config, groupNames, origin } = this;
    if (!origin) return selectGroups(config, groupNames).map(this.options.adjust ?? ((group) => group));
    const outer = origin.server.compiled.groups.find(({ name }) => name === origin.groupName);
    const inner = config.groups.get(groupNames[0] as string);
    return outer && inner?.faults.length === 0 ? [addOuterRules(outer, inner)] : [];
  }

  private isCurrent({ group, input, catalogs }: Compilation): boolean {
    const { config, lockPolicy } = this.runtime;
    const hasSameRules = input.config === config && input.lockPolicy === lockPolicy;
    return hasSameRules && group.servers.every((name, i) => this.catalogOf(name) === catalogs[i]);
  }

  private findLists(session: ClientSession | undefined): ClientLists {
    const own = session && this.children.findOwn(session);
    return (own ?? this).clientLists;
  }

  /** After a reload there may be new backends, and a renewed lock may be newer than the lists that this process holds. */
  private listAgain(): void {
    if (!this.runtime.watchers.has(this.onRuntimeChange)) return;
    for (const { cause, server } of this.compiled.unavailable.values()) {
      if (cause === "withheld") this.runtime.backends.get(server)?.cache.expire();
    }
    this.ensureListed();
  }

  private logFaults({ diagnostics, unavailable }: CompiledGroup): void {
    // A backend lists its tools first, and until its other lists come, its resources and prompts seem to be missing.
    const { lists } = this.router;
    if ([...lists.unlisted("resources"), ...lists.unlisted("prompts")].some(({ catalog }) => catalog)) return;
    const withheld = [...unavailable.values()].filter((tool) => tool.cause === "withheld").map((tool) => tool.message);
    const lines = new Set([...diagnostics.map(describeDiagnostic), ...withheld]);
    for (const line of lines) if (!this.loggedFaults.has(line)) log.warn(line);
    this.loggedFaults = lines;
  }

  private readonly catalogOf = (server: string): Catalog | undefined => {
    const { backends, pool } = this.runtime;
    const { owner } = this.options;
    const backend = backends.get(server);
    return (owner && backend && pool.findIsolated(backend, owner)?.catalog) ?? backend?.catalog;
  };

  private readonly requireGroups = (config: Config): void => void selectGroups(config, this.groupNames);

  private readonly onRuntimeChange = (): void => {
    const { config, lockPolicy } = this.runtime;
    const haveRulesChanged = config !== this.lastRules.config || lockPolicy !== this.lastRules.lockPolicy;
    if (this.isServing && haveRulesChanged) queueMicrotask(() => this.listAgain());
    this.lastRules = { config, lockPolicy };
    this.mayBeStale = true;
    this.announce();
  };
}
