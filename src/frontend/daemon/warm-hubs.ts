import type { Backend } from "../../backend/backend.ts";
import { Pool } from "../../backend/pool.ts";
import { describeDiagnostic } from "../../config/document.ts";
import { readSources } from "../../config/load.ts";
import type { Config } from "../../config/model.ts";
import type { Hub } from "../../middleware/hub.ts";
import { openServingHub } from "../../middleware/open-hub.ts";
import { openSurface } from "../../middleware/open-surface.ts";
import type { View } from "../../middleware/view.ts";
import type { Audience } from "../../protocol/call.ts";
import { localCaller } from "../../protocol/local-call.ts";
import { success } from "../../protocol/outcome.ts";
import { elapsedMs } from "../../system/clock.ts";
import { digest } from "../../system/digest.ts";
import { explain } from "../../system/error.ts";
import { canonicalJson, type Json } from "../../system/json.ts";
import { setLogLevel } from "../../system/log.ts";
import type { Order } from "./wire.ts";

/** Each hub polls the config files, so those that keep no backend of their own warm are kept only this many. */
const MAX_SPARE = 8;

/** A client's roots; or, for one that has roots but has not told them, a text that no other client has. */
export type Roots = Json[] | string;

export interface Lease {
  hub: Hub;
  surface: View;
  /** Set when the files are broken and the last good config is served. */
  warning?: string;
  release(): void;
}

interface Warm extends Pick<Lease, "hub" | "surface"> {
  key: string;
  /** The config's files when it was opened. */
  sources: string;
  users: number;
  leftAt: number;
  /** It is closed once its users have left. */
  isOutdated: boolean;
}

/** Tells a backend the roots that all its clients have in common, even when none of them is calling. */
function answererOf(roots: Json[]): Audience {
  const nobody = localCaller({ roots: {} });
  return {
    ...nobody,
    ask: (question, answer) => {
      if (question.method !== "roots/list") return nobody.ask(question, answer);
      answer(success({ roots }));
      return () => {};
    },
  };
}

function runningIn({ backends, pool }: Hub): Backend[] {
  const processes = [...backends.values()].flatMap((backend) => pool.processesOf(backend));
  return processes.filter(({ state }) => state.kind === "ready" || state.kind === "starting");
}

/** A hub for each way in which callers see the config, kept after they leave so that its backends stay running. */
export class WarmHubs {
  /** The last used last. */
  private readonly all = new Set<Warm>();
  private readonly pools = new Map<string, Pool>();
  private readonly closing = new Set<Promise<void>>();
  private turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly keepMs: number) {}

  get running(): Backend[] {
    return [...new Set([...this.all].flatMap(({ hub }) => runningIn(hub)))];
  }

  /** Throws if a group is unknown or faulty. One at a time, so that callers who come together get one hub. */
  lease(order: Order, roots: Roots = []): Promise<Lease> {
    return this.inTurn(() => this.take(order, roots));
  }

  /** Closes the hubs that have been unused for long, or that keep nothing warm that a later one does not. */
  sweep(): Promise<void> {
    return this.inTurn(async () => {
      const held = new Set<Backend>();
      let spare = 0;
      for (const warm of [...this.all].reverse()) {
        const running = runningIn(warm.hub);
        const isSpare = running.every((backend) => held.has(backend)) && ++spare > MAX_SPARE;
        if (warm.users === 0 && (warm.isOutdated || isSpare || elapsedMs() - warm.leftAt > this.keepMs)) {
          this.drop(warm);
        } else for (const backend of running) held.add(backend);
      }
      const used = new Set([...this.all].map(({ hub }) => hub.pool));
      for (const [key, pool] of this.pools) if (!used.has(pool) && this.pools.delete(key)) this.finish(pool.close());
    });
  }

  /** Resolves when no backend is left. */
  async close(): Promise<void> {
    for (const pool of this.pools.values()) this.finish(pool.close());
    for (const warm of this.all) this.drop(warm);
    await Promise.all(this.closing);
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.turn.then(work);
    this.turn = done.catch(() => {});
    return done;
  }

  private async take(order: Order, roots: Roots): Promise<Lease> {
    const key = digest(canonicalJson([order, roots]));
    // A hub follows edits within a moment, but a command that comes right after one must see it already.
    const sources = digest(JSON.stringify(readSources(order.location)));
    const earlier = [...this.all].find((warm) => warm.key === key && !warm.isOutdated);
    if (earlier?.sources === sources) return this.lend(earlier);
    const hub = await openServingHub(order.location, this.poolFor(roots));
    const { faults, groups, cli } = hub.config;
    const broken = new Set([...faults, ...order.groups.flatMap((name) => groups.get(name)?.faults ?? [])]);
    try {
      const warm = { key, sources, hub, users: 0, leftAt: 0, isOutdated: false };
      // This comes before the surface's own requirement, which would keep a removed group alive for nobody.
      hub.requirements.add((config: Config) => {
        warm.isOutdated ||= !order.groups.every((name) => config.groups.has(name));
      });
      const surface = await openSurface(hub, order.groups, order.options);
      if (earlier) earlier.isOutdated = true;
      setLogLevel(cli.daemonLogLevel);
      return this.lend(Object.assign(warm, { surface }));
    } catch (error) {
      this.finish(hub.close());
      if (!earlier || broken.size === 0) throw error;
      const why = explain([...broken].map(describeDiagnostic).join("\n"));
      return { ...this.lend(earlier), warning: `The edited config is not used, and the last good one stays.\n${why}` };
    }
  }

  private lend(warm: Warm): Lease {
    warm.users++;
    this.all.delete(warm);
    this.all.add(warm);
    const release = (): void => {
      warm.users--;
      warm.leftAt = elapsedMs();
    };
    return { hub: warm.hub, surface: warm.surface, release };
  }

  private poolFor(roots: Roots): Pool {
    const key = canonicalJson(roots);
    const pool = this.pools.get(key) ?? new Pool(true);
    if (Array.isArray(roots) && roots.length > 0) pool.audience ??= answererOf(roots);
    this.pools.set(key, pool);
    return pool;
  }

  private drop(warm: Warm): void {
    this.all.delete(warm);
    warm.surface.close();
    this.finish(warm.hub.close());
  }

  private finish(work: Promise<void>): void {
    const done: Promise<void> = work.finally(() => this.closing.delete(done));
    this.closing.add(done);
  }
}
