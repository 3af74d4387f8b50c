import type { Backend } from "../../backend/backend.ts";
import { Pool, stopSurplusCopies } from "../../backend/pool.ts";
import type { Config } from "../../config/model.ts";
import type { Sources } from "../../config/sources.ts";
import { GroupServer } from "../../server/group-server.ts";
import { Runtime } from "../../server/runtime.ts";
import { elapsedMs } from "../../system/clock.ts";
import { digest } from "../../system/digest.ts";
import { type Json, toCanonicalJson } from "../../system/json.ts";
import { setLogLevel } from "../../system/log.ts";
import type { ServeOptions } from "./wire.ts";

/** Each runtime polls the config files, so only this many are kept that have no running backend of their own. */
const MAX_SPARE = 8;

/** A client's roots. A client that has roots but has not listed them gets a text that no other client has. */
export type Roots = Json[] | string;

export interface RuntimeLease {
  runtime: Runtime;
  endpoint: GroupServer;
  /** Set when the files are broken and the last good config is served. */
  warning?: string;
  release(): void;
}

interface CachedRuntime extends Pick<RuntimeLease, "runtime" | "endpoint"> {
  key: string;
  users: number;
  leftAt: number;
  /** True once one of its groups has been removed. It is closed when its users have left. */
  isOutdated: boolean;
}

function listRunning({ backends, pool }: Runtime): Backend[] {
  const processes = [...backends.values()].flatMap((backend) => pool.processesOf(backend));
  return processes.filter(({ state }) => state.kind === "ready" || state.kind === "starting");
}

/** A runtime for each set of options and roots. It outlives its callers, so that its backends stay running. */
export class RuntimeCache {
  /** In order of use, with the most recent at the end. */
  private readonly all = new Set<CachedRuntime>();
  private readonly pools = new Map<string, Pool>();
  private readonly closing = new Set<Promise<void>>();
  private queue: Promise<unknown> = Promise.resolve();

  constructor(private readonly keepMs: number) {}

  get running(): Backend[] {
    return [...new Set([...this.all].flatMap(({ runtime }) => listRunning(runtime)))];
  }

  /** Throws if a group is unknown or faulty. Leases are queued, so that callers who come together get one runtime. */
  lease(options: ServeOptions, roots: Roots = []): Promise<RuntimeLease> {
    return this.enqueue(async () => {
      const key = digest(toCanonicalJson([options, roots]));
      // A project's runtime is reused only when idle, because the reload for a new caller would change a running
      // client's backends.
      const isFree = ({ users }: CachedRuntime): boolean => users === 0 || options.location.projectDir === undefined;
      const known = [...this.all].findLast((cached) => cached.key === key && !cached.isOutdated && isFree(cached));
      // A runtime follows edits and logins within a moment, but a command that comes right after one must see it.
      await known?.runtime.reload({ asNewStart: true });
      known?.runtime.followLogins();
      return this.lend(known && !known.isOutdated ? known : await this.openLatest(key, options, roots));
    });
  }

  /** Stops surplus copies of backends, and closes runtimes that are long unused or keep no backend of their own running. */
  sweep(): Promise<void> {
    return this.enqueue(async () => {
      const inUse = new Set([...this.all].flatMap(({ users, runtime }) => (users > 0 ? listRunning(runtime) : [])));
      stopSurplusCopies(this.running, (backend) => inUse.has(backend));
      const held = new Set<Backend>();
      let spare = 0;
      for (const cached of [...this.all].reverse()) {
        const running = listRunning(cached.runtime);
        const isSpare = running.every((backend) => held.has(backend)) && ++spare > MAX_SPARE;
        if (cached.users === 0 && (cached.isOutdated || isSpare || elapsedMs() - cached.leftAt > this.keepMs)) {
          this.drop(cached);
        } else for (const backend of running) held.add(backend);
      }
      const used = new Set([...this.all].map(({ runtime }) => runtime.pool));
      for (const [key, pool] of this.pools) if (!used.has(pool) && this.pools.delete(key)) this.track(pool.close());
    });
  }

  /** Resolves when no backend is left. */
  async close(): Promise<void> {
    for (const pool of this.pools.values()) this.track(pool.close());
    for (const cached of this.all) this.drop(cached);
    await Promise.all(this.closing);
  }

  private enqueue<T>(work: () => Promise<T>): Promise<T> {
    const done = this.queue.then(work);
    this.queue = done.catch(() => {});
    return done;
  }

  /** While the files are broken, a caller in a new folder or terminal starts from the config that the others use. */
  private async openLatest(key: string, options: ServeOptions, roots: Roots): Promise<CachedRuntime> {
    try {
      return await this.open(key, options, roots);
    } catch (error) {
      const { dir, projectDir } = options.location;
      for (const { runtime, isOutdated } of [...this.all].reverse()) {
        const { location } = runtime.config;
        if (isOutdated || location.dir !== dir || location.projectDir !== projectDir) continue;
        const cached = await this.open(key, options, roots, runtime.sourcesInUse).catch(() => undefined);
        await cached?.runtime.reload({ asNewStart: true });
        if (cached && !cached.isOutdated) return cached;
        if (cached) this.drop(cached);
      }
      throw error;
    }
  }

  private async open(key: string, options: ServeOptions, roots: Roots, sources?: Sources): Promise<CachedRuntime> {
    const location = { ...options.location, servedGroups: options.groups };
    const runtime = await Runtime.open(location, this.poolFor(roots), { follow: true, sources });
    try {
      const cached = { key, runtime, users: 0, leftAt: 0, isOutdated: false };
      // This is added before the endpoint's own requirement, which throws when a group is removed, so that the runtime
      // is marked first.
      runtime.requirements.add((config: Config) => {
        cached.isOutdated ||= !options.groups.every((name) => config.groups.has(name));
      });
      return Object.assign(cached, { endpoint: new GroupServer(runtime, options.groups, options.options) });
    } catch (error) {
      this.track(runtime.close());
      throw error;
    }
  }

  private lend(cached: CachedRuntime): RuntimeLease {
    const { runtime, endpoint } = cached;
    setLogLevel(runtime.config.cli.daemonLogLevel);
    cached.users++;
    this.all.delete(cached);
    this.all.add(cached);
    const release = (): void => {
      cached.users--;
      cached.leftAt = elapsedMs();
    };
    return { runtime, endpoint, warning: runtime.reloadFault, release };
  }

  private poolFor(roots: Roots): Pool {
    const key = toCanonicalJson(roots);
    const known = this.pools.get(key);
    if (known) return known;
    const pool = new Pool(true);
    if (Array.isArray(roots)) pool.setRoots(roots);
    this.pools.set(key, pool);
    return pool;
  }

  private drop(cached: CachedRuntime): void {
    this.all.delete(cached);
    cached.endpoint.close();
    this.track(cached.runtime.close());
  }

  private track(work: Promise<void>): void {
    const done: Promise<void> = work.finally(() => this.closing.delete(done));
    this.closing.add(done);
  }
}
