import type { BackendConfig } from "../config/model.ts";
import type { ClientChannel, ClientSession, RequestContext } from "../protocol/call.ts";
import { createLocalContext } from "../protocol/local-call.ts";
import { success } from "../protocol/outcome.ts";
import { delay, elapsedMs } from "../system/clock.ts";
import type { Json } from "../system/json.ts";
import { Backend, type PoolContext } from "./backend.ts";
import { CatalogRefresher } from "./catalog-refresher.ts";
import { ANY_CLIENT, type ClientProfile } from "./client-profile.ts";
import { stopWhenIdle } from "./idle-timeout.ts";
import type { BackendInstance } from "./instance.ts";
import { identifyProcess, identifyRoots } from "./launch-identity.ts";
import type { OpenTransport } from "./transport.ts";

/** How long a retired backend waits for a client's answer. A modern client may abandon a question without notice. */
const ANSWER_GRACE_MS = 5000;
/** How long a disabled or removed backend may go on with its calls. Ending its process can take 3 s more. */
const REMOVAL_GRACE_MS = 10_000;
const DRAIN_POLL_MS = 50;
const MAX_COPIES = 8;

interface BackendLease {
  key: string;
  holders: number;
  /** For `isolate`: each client's own process. */
  isolated: Map<ClientSession, { backend: Backend; leave(why?: string): void }>;
  /** A second process, for a backend of both eras that has clients of both. */
  second?: Backend;
}

/** The session that an isolated process belongs to. A person's clients share one process. */
export function findOwner(session: ClientSession): ClientSession {
  return session.caller.personSession ?? session;
}

/** Answers a backend's questions about roots when no client is calling. */
function createRootsChannel(roots: Json[]): ClientChannel {
  const nobody = createLocalContext({ roots: {} });
  return {
    ...nobody,
    ask: (question, answer) => {
      if (question.method !== "roots/list") return nobody.ask(question, answer);
      answer(success({ roots }));
      return () => {};
    },
  };
}

/** Stops the least recently used copies of each backend beyond `MAX_COPIES`. A later call starts one again. */
export function stopSurplusCopies(running: Backend[], isInUse: (backend: Backend) => boolean): void {
  const counts = new Map<string, number>();
  for (const backend of running.toSorted((a, b) => b.lastActive - a.lastActive)) {
    const count = (counts.get(backend.config.name) ?? 0) + 1;
    counts.set(backend.config.name, count);
    if (count > MAX_COPIES && !backend.isBusy && !isInUse(backend))
      void backend.stop(`${MAX_COPIES} other copies of it were used more recently`);
  }
}

/** The backends of one process of ours. Equal entries share a backend for as long as anyone holds it. */
export class Pool implements PoolContext {
  profile: ClientProfile = ANY_CLIENT;
  channel: ClientChannel | undefined;
  roots: string | undefined;
  readonly refresher = new CatalogRefresher((backend) => this.leases.has(backend));
  private readonly byKey = new Map<string, Backend>();
  private readonly leases = new Map<Backend, BackendLease>();
  private readonly all = new Set<Backend>();
  private isFlowing = true;

  /** A shared pool serves many clients, so it declares every capability to its backends. */
  constructor(
    readonly isShared: boolean,
    readonly openTransport?: OpenTransport,
  ) {}

  /** Declares the one client's capabilities to backends that start from now on. A shared pool ignores it. */
  setProfile(profile: ClientProfile, channel?: ClientChannel): void {
    if (this.isShared) return;
    this.profile = profile;
    this.channel = channel;
  }

  /** For a shared pool whose clients all have these roots. */
  setRoots(roots: Json[]): void {
    this.roots = identifyRoots(roots);
    if (roots.length > 0) this.channel = createRootsChannel(roots);
  }

  /** True when the backend's entry now means another launch, as it does after a login or logout. */
  isOutdated(backend: Backend): boolean {
    const lease = this.leases.get(backend);
    return lease !== undefined && lease.key !== identifyProcess(backend.config);
  }

  get hasEager(): boolean {
    return [...this.all].some(({ config }) => config.start === "eager");
  }

  acquire(config: BackendConfig, configDir: string): Backend {
    const key = identifyProcess(config);
    const backend = this.byKey.get(key) ?? this.adopt(new Backend(config, configDir, this));
    const lease = this.leases.get(backend) ?? { key, holders: 0, isolated: new Map() };
    lease.holders++;
    this.byKey.set(key, backend);
    this.leases.set(backend, lease);
    for (const each of this.listLeased(backend)) each.reconfigure(config);
    return backend;
  }

  /** Gives up one hold on the backend. After the last, it finishes its calls and stops. */
  release(backend: Backend): void {
    const lease = this.leases.get(backend);
    if (!lease || --lease.holders > 0) return;
    const why = "it is no longer needed";
    for (const { leave } of lease.isolated.values()) leave(why);
    if (lease.second) void this.retire(lease.second, why);
    this.leases.delete(backend);
    this.byKey.delete(lease.key);
    void this.retire(backend, why);
  }

  /** The backend that serves this caller: the common one, or with `isolate` a process of the caller's own. */
  chooseProcess(backend: Backend, context: RequestContext): Backend {
    const lease = this.isShared ? this.leases.get(backend) : undefined;
    if (!lease) return backend;
    if (!backend.config.isolate) return this.chooseByEra(backend, lease, context);
    const { isolated } = lease;
    const session = findOwner(context.session);
    const known = isolated.get(session);
    if (known) return known.backend;
    const poolContext = {
      profile: ANY_CLIENT,
      channel: session.channel,
      isShared: false,
      openTransport: this.openTransport,
    };
    const own = this.adopt(new Backend(backend.config, backend.configDir, poolContext, backend));
    const leave = (why = "its client left"): void => {
      session.onClose.delete(leave);
      isolated.delete(session);
      void this.retire(own, why);
    };
    session.onClose.add(leave);
    isolated.set(session, { backend: own, leave });
    return own;
  }

  findIsolated(backend: Backend, session: ClientSession): Backend | undefined {
    return this.leases.get(backend)?.isolated.get(findOwner(session))?.backend;
  }

  /** The backend and any further processes of it. For one that lacks a caller's headers, these are all callers'. */
  processesOf(backend: Backend): Backend[] {
    if (!backend.lacksHeaders) return this.listLeased(backend);
    const isCopy = (each: Backend): boolean => each.config.name === backend.config.name && !each.lacksHeaders;
    return [backend, ...[...this.leases.keys()].filter(isCopy).flatMap((copy) => this.listLeased(copy))];
  }

  private listLeased(backend: Backend): Backend[] {
    const { isolated, second } = this.leases.get(backend) ?? {};
    return [backend, ...(second ? [second] : []), ...Array.from(isolated?.values() ?? [], (own) => own.backend)];
  }

  /** Acts on the running backends that work for this client alone. */
  forOwnInstances(session: ClientSession, act: (instance: BackendInstance) => void): void {
    for (const [backend, { isolated }] of this.leases)
      (this.isShared ? isolated.get(findOwner(session))?.backend : backend)?.whileReady(act);
  }

  /** Pauses or resumes reading from every backend. Only for a pool with one client, since it would stall any other. */
  setFlowing(flowing: boolean): void {
    this.isFlowing = flowing;
    for (const backend of this.all) backend.whileReady((instance) => instance.connection.setFlowing(flowing));
  }

  async close(): Promise<void> {
    this.leases.clear();
    this.byKey.clear();
    await Promise.all([...this.all].map((backend) => backend.stop("the proxy ended", true)));
  }

  /** One process serves everyone, unless a client needs the other era. */
  private chooseByEra(backend: Backend, lease: BackendLease, context: RequestContext): Backend {
    const { second } = lease;
    if (second?.era && backend.era !== context.era && (second.era === context.era || !backend.era))
      return second.needsSecondProcessFor(context) ? backend : second;
    // A backend that holds a port or a lock cannot run twice, and is then bridged.
    if (second?.isDown || !backend.needsSecondProcessFor(context)) return backend;
    lease.second ??= this.addSecondProcess(backend, lease);
    return lease.second;
  }

  private addSecondProcess(backend: Backend, lease: BackendLease): Backend {
    const second = this.adopt(new Backend(backend.config, backend.configDir, this, backend));
    second.watchers.add(() => {
      if (lease.second !== second || second.state.kind !== "ready" || second.era !== backend.era) return;
      lease.second = undefined;
      void this.retire(second, "it supports only one protocol era, so one process is enough");
    });
    return second;
  }

  private adopt(backend: Backend): Backend {
    this.all.add(backend);
    stopWhenIdle(backend);
    backend.watchers.add(
      () => this.isFlowing || backend.whileReady((instance) => instance.connection.setFlowing(false)),
    );
    return backend;
  }

  /** True while the config still has the backend enabled, although perhaps with another entry. */
  private isConfigured({ name, source }: BackendConfig): boolean {
    const isSuccessor = ({ config }: Backend): boolean =>
      config.enabled && config.name === name && config.source?.dir === source?.dir;
    return [...this.leases.keys()].some(isSuccessor);
  }

  /** An edited backend may finish its calls. A disabled or removed one gets only a short time for them. */
  private async retire(backend: Backend, why: string): Promise<void> {
    const lastAnswer = elapsedMs() + ANSWER_GRACE_MS;
    const isAwaited = (context: RequestContext): boolean => !context.isAsked || elapsedMs() < lastAnswer;
    let configuredAt = elapsedMs();
    while (backend.contexts.some(isAwaited) && elapsedMs() - configuredAt < REMOVAL_GRACE_MS) {
      await delay(DRAIN_POLL_MS);
      if (this.isConfigured(backend.config)) configuredAt = elapsedMs();
    }
    await backend.stop(why, true);
    this.all.delete(backend);
  }
}
