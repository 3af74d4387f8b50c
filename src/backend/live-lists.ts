import type { BackendConfig } from "../config/model.ts";
import { type Catalog, LIST_NAMES, LISTS, type ListName, type Tool, type Topic } from "../protocol/catalog.ts";
import { delay, elapsedMs, waitAtMost } from "../system/clock.ts";
import { explain } from "../system/error.ts";
import { asObject } from "../system/json.ts";
import { log } from "../system/log.ts";
import type { CatalogCache, ListingSource } from "./catalog-cache.ts";
import type { Connection } from "./connection.ts";
import { type FetchedList, fetchList } from "./fetch-list.ts";

/** Changes announced within this time are fetched together. */
const BURST_MS = 30;
/** While changes keep coming the pause between fetches doubles up to this, or a backend could keep us listing for ever. */
const LONGEST_PAUSE_MS = 1000;
/** For this long after its handshake, a backend may still be loading what it listed last time. */
const WARM_UP_MS = 5000;
/** With no earlier list to compare, a backend that announces changes gets this long to add to its first. */
const FIRST_ADDITIONS_MS = 800;
/** How long the last fetch of the warm-up may take. */
const LAST_FETCH_MS = 1000;
/** The snapshot is saved without a list that takes longer than this, and again if it comes. */
const SLOW_LIST_MS = 8000;
/** The shortest time between two rechecks of a list, and how long a request waits for one. */
const RECHECK_PAUSE_MS = 1000;
const RECHECK_WAIT_MS = 2000;
const OTHER_LISTS = LIST_NAMES.filter((name) => name !== "tools");

export interface ListsHost {
  readonly config: BackendConfig;
  readonly cache: CatalogCache;
  /** True for one client's own process. Its lists may be that client's, so they are never saved. */
  readonly isIsolated: boolean;
  /** Called when a late tool has been listed or has turned out to be gone. */
  admitWaitingCalls(): void;
}

/** One list's fetches run in turn, so that an older answer never replaces a newer one. Other lists do not wait. */
class FetchQueue {
  last: Promise<unknown> = Promise.resolve();
  hasAnswered = false;
  hasChangeQueued = false;
  pauseMs = BURST_MS;
  fetchedAt = Number.NEGATIVE_INFINITY;
  /** Set during a recheck and the pause after it. */
  recheck: Promise<void> | undefined;

  run(work: () => Promise<void>): Promise<void> {
    const done = this.last.then(work);
    this.last = done.catch(() => {});
    return done;
  }
}

/** Keeps the catalog cache in step with one running backend, from its warm-up on. */
export class LiveLists {
  private readonly queues = Object.fromEntries(LIST_NAMES.map((name) => [name, new FetchQueue()])) as Record<
    ListName,
    FetchQueue
  >;
  private readonly startedAt = elapsedMs();
  /** What the backend listed before this start. */
  private readonly former: Catalog | undefined;
  /** The former tools that this process has not listed yet. They stay in the catalog until the warm-up ends. */
  private lateTools: Map<string, Tool> | undefined;
  /** The lists as the backend last gave them, for those that were completed with items from `former`. */
  private readonly partial = new Map<ListName, FetchedList>();
  private readonly warmUp: NodeJS.Timeout;
  private hasWarmedUp = false;
  private mayConfirm = false;
  private isClosed = false;
  private firstLists: Promise<void> = Promise.resolve();
  private markClosed = (): void => {};
  private readonly closed = new Promise<void>((done) => {
    this.markClosed = done;
  });

  constructor(
    private readonly connection: Connection,
    private readonly host: ListsHost,
    private readonly source: ListingSource,
  ) {
    this.former = host.cache.catalog;
    this.warmUp = setTimeout(() => this.endWarmUp(), WARM_UP_MS).unref();
  }

  /** True while the backend is warming up and its tool list is likely to grow. */
  get mayAddTools(): boolean {
    if (this.hasWarmedUp || this.isClosed) return false;
    if (this.former) return this.partial.has("tools");
    if (!asObject(this.source.capabilities.tools).listChanged) return false;
    return this.host.cache.catalog?.tools.length === 0 || elapsedMs() - this.startedAt < FIRST_ADDITIONS_MS;
  }

  /** True for a tool that only the snapshot has. A call must wait, since a lock is checked against the live definition. */
  isLate(tool: string): boolean {
    return this.lateTools?.has(tool) === true;
  }

  hasAnswered(name: ListName): boolean {
    return this.queues[name].hasAnswered;
  }

  /** Resolves once the tools are listed, and rejects if they cannot be. The other lists follow. */
  async open(): Promise<void> {
    await this.load("tools");
    this.firstLists = this.loadOthers();
  }

  /** Fetches every list again. Rejects if the tools cannot be listed. */
  async refresh(): Promise<void> {
    await this.load("tools");
    await this.loadOthers();
  }

  /**
   * Resolves when the warm-up has nothing more to add, or at once when the process ends. Until then the backend counts
   * as being listed, and no request for its lists starts another process.
   */
  whenSettled(): Promise<void> {
    return Promise.race([this.closed, this.waitForWarmUp()]);
  }

  onListChanged(topic: Topic): void {
    for (const name of LIST_NAMES) {
      const queue = this.queues[name];
      if (LISTS[name].topic !== topic || queue.hasChangeQueued) continue;
      queue.hasChangeQueued = true;
      const refetch = async (): Promise<void> => {
        const isStreak = elapsedMs() - queue.fetchedAt < BURST_MS;
        queue.pauseMs = isStreak ? Math.min(2 * queue.pauseMs, LONGEST_PAUSE_MS) : BURST_MS;
        await delay(queue.pauseMs);
        queue.hasChangeQueued = false;
        await this.fetch(name).catch(this.warn);
        queue.fetchedAt = elapsedMs();
        this.confirm();
      };
      void queue.run(refetch);
    }
  }

  /** Fetches a topic's lists again, unless that was just done, since not every backend can announce its changes. */
  recheck(topic: Topic): Promise<unknown> {
    const recheckList = (name: ListName): Promise<void> => {
      const queue = this.queues[name];
      const fetch = async (): Promise<void> => {
        await this.load(name).catch(this.warn);
        this.confirm();
        setTimeout(() => {
          queue.recheck = undefined;
        }, RECHECK_PAUSE_MS).unref();
      };
      queue.recheck ??= waitAtMost(RECHECK_WAIT_MS, fetch());
      return queue.recheck;
    };
    return Promise.all(LIST_NAMES.filter((name) => LISTS[name].topic === topic).map(recheckList));
  }

  close(): void {
    this.isClosed = true;
    clearTimeout(this.warmUp);
    this.markClosed();
  }

  private async waitForWarmUp(): Promise<void> {
    await this.firstLists;
    while (this.mayAddTools || (this.partial.size > 0 && !this.isClosed)) await delay(BURST_MS);
    await this.queues.tools.last;
  }

  private load(name: ListName): Promise<void> {
    return this.queues[name].run(() => this.fetch(name));
  }

  private async loadOthers(): Promise<void> {
    const all = Promise.all(OTHER_LISTS.map((name) => this.load(name).catch(this.warn)));
    const confirm = (): void => {
      this.mayConfirm = true;
      this.confirm();
    };
    const timer = setTimeout(confirm, SLOW_LIST_MS).unref();
    await all;
    clearTimeout(timer);
    confirm();
  }

  private async fetch(name: ListName): Promise<void> {
    const { connection, host, source } = this;
    let fetched: FetchedList;
    let hadLateTools: boolean;
    try {
      fetched = await fetchList(connection, host.config, source.capabilities, name);
      hadLateTools = this.partial.has("tools");
      if (!this.hasWarmedUp) fetched = this.keepFormerItems(fetched);
    } finally {
      this.queues[name].hasAnswered = true;
    }
    if (this.isClosed) return;
    host.cache.update(source, [fetched]);
    if (hadLateTools) host.admitWaitingCalls();
  }

  /**
   * Completes a list with items that the backend has not listed again yet. Lists other than tools change too often for
   * that, so they are completed only when empty.
   */
  private keepFormerItems(fetched: FetchedList): FetchedList {
    const { former, partial } = this;
    const { name } = fetched;
    const mayBePartial = partial.delete(name) || !this.hasAnswered(name);
    if (!former || !mayBePartial) return fetched;
    if (name !== "tools") {
      if (fetched.items.length > 0 || former[name].length === 0) return fetched;
      partial.set(name, fetched);
      return { ...fetched, items: former[name] };
    }
    const live = new Map((fetched.items as Tool[]).map((tool) => [tool.name, tool]));
    this.lateTools ??= new Map(former.tools.map((tool) => [tool.name, tool]));
    const late = this.lateTools;
    for (const toolName of live.keys()) late.delete(toolName);
    if (late.size === 0) return fetched;
    partial.set(name, fetched);
    // The former order is kept, so that a client is sent no change unless there is one.
    const known = former.tools.flatMap((tool) => live.get(tool.name) ?? late.get(tool.name) ?? []);
    return { ...fetched, items: [...known, ...[...live.values()].filter((tool) => !former.findTool(tool.name))] };
  }

  private async endWarmUp(): Promise<void> {
    const { partial, host } = this;
    const wasPartial = partial.size > 0;
    // Some backends add their tools without announcing them.
    await waitAtMost(LAST_FETCH_MS, Promise.allSettled([...partial.keys()].map((name) => this.load(name))));
    const lists = [...partial.values()];
    this.hasWarmedUp = true;
    this.lateTools = undefined;
    partial.clear();
    if (this.isClosed || !wasPartial) return;
    host.cache.update(this.source, lists);
    this.confirm();
    host.admitWaitingCalls();
  }

  private confirm(): void {
    const isWhole = this.mayConfirm && this.partial.size === 0;
    if (isWhole && !this.isClosed && !this.host.isIsolated) this.host.cache.confirm(this.source);
  }

  /** A list that fails keeps its last known content. */
  private readonly warn = (error: unknown): void => {
    if (!this.isClosed) log.warn(`Backend "${this.host.config.name}" was not listed whole: ${explain(error)}`);
  };
}
