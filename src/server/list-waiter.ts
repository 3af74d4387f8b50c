import type { Backend } from "../backend/backend.ts";
import type { CompiledGroup } from "../groups/group.ts";
import type { Cancellation } from "../protocol/cancellation.ts";
import { LIST_NAMES, LISTS, type ListName, TOPICS, type Topic } from "../protocol/catalog.ts";
import { elapsedMs } from "../system/clock.ts";
import type { Runtime } from "./runtime.ts";

const LIST_WAIT_MS = 8000;
const LIST_WAIT_AFTER_FAILURE_MS = 2000;
/** How long a list that has come waits for the same backend's other lists, with which its snapshot is saved. */
const OTHER_LISTS_MS = 500;
/** Clients time a handshake out, and a backend's questions are held until it is over. */
const HANDSHAKE_WAIT_MS = 1500;
const RECHECK_MS = 50;

/** Merged groups that follow their config and their backends. */
export interface LiveGroups {
  readonly runtime: Runtime;
  readonly compiled: CompiledGroup;
  /** True once they no longer follow the config, so that their rules may be out of date. */
  readonly isClosed: boolean;
  /** Called when a list may have changed. */
  readonly watchers: Set<() => void>;
  /** Starts the groups' backends that were never listed, and checks those listed long ago. It does not wait. */
  ensureListed(): void;
}

/** Waits for backends that have no snapshot to give their first lists. */
export class ListWaiter {
  private change: Promise<void> | undefined;
  private readonly deadlines = new WeakMap<Backend, number>();

  constructor(private readonly groups: LiveGroups) {}

  /** The backends that may yet add to this topic's lists, because they are starting and have no snapshot. */
  unlisted(topic: Topic): Backend[] {
    return this.backendsFor(topic).filter(
      ({ cache, state }) => !cache.isComplete && (state.kind === "starting" || state.kind === "ready"),
    );
  }

  /** Resolves when those backends have listed or had their time. Undefined when there is nothing to wait for. */
  whenListed(topic: Topic): Promise<void> | undefined {
    this.groups.ensureListed();
    return this.unlisted(topic).length > 0 ? this.waitForLists(topic) : undefined;
  }

  /** Like `whenListed`, but briefly, and only until the backends' instructions are known. */
  whenInstructed(): Promise<void> | undefined {
    this.groups.ensureListed();
    const deadline = elapsedMs() + HANDSHAKE_WAIT_MS;
    const isAwaited = ({ cache }: Backend): boolean => !cache.catalog && !cache.file.lastStartFailed;
    const mustWait = (): boolean =>
      elapsedMs() < deadline && TOPICS.some((topic) => this.unlisted(topic).some(isAwaited));
    const wait = async (): Promise<void> => {
      while (mustWait()) await this.nextChange();
    };
    return mustWait() ? wait() : undefined;
  }

  /**
   * Calls `proceed` once `isFound` is true, or once no starting backend could still list what is wanted and the running
   * ones have been asked again.
   */
  whenFound(topic: Topic, cancel: Cancellation, isFound: () => boolean, proceed: () => void): void {
    if (isFound()) return proceed();
    this.groups.ensureListed();
    const since = elapsedMs();
    const mayBringIt = ({ cache, state, lists, isDown }: Backend): boolean => {
      if (state.kind === "starting")
        return !cache.isComplete && (!isDown || elapsedMs() - since < LIST_WAIT_AFTER_FAILURE_MS);
      if (topic === "tools") return lists?.mayAddTools === true;
      const isOutstanding = (name: ListName): boolean =>
        LISTS[name].topic === topic && lists?.hasAnswered(name) === false;
      return !cache.isComplete && LIST_NAMES.some(isOutstanding);
    };
    const look = (): void => {
      if (cancel.isCancelled) return;
      if (isFound()) proceed();
      else if (this.backendsFor(topic).some(mayBringIt)) void this.nextChange().then(look);
      else void this.recheck(topic).then(() => cancel.isCancelled || proceed());
    };
    look();
  }

  private backendsFor(topic: Topic): Backend[] {
    const { compiled, runtime } = this.groups;
    return [...compiled.serversByTopic[topic]].flatMap((name) => runtime.backends.get(name) ?? []);
  }

  private recheck(topic: Topic): Promise<unknown> {
    const running = this.backendsFor(topic).filter(({ state }) => state.kind === "ready");
    return Promise.all(running.map(({ lists }) => lists?.recheck(topic)));
  }

  private async waitForLists(topic: Topic): Promise<void> {
    const answeredAt = new Map<Backend, number>();
    const isAwaited = (backend: Backend): boolean => {
      const now = elapsedMs();
      const wait = backend.cache.file.lastStartFailed ? LIST_WAIT_AFTER_FAILURE_MS : LIST_WAIT_MS;
      const deadline = this.deadlines.get(backend) ?? now + wait;
      this.deadlines.set(backend, deadline);
      if (backend.lists?.hasAnswered(topic) && !answeredAt.has(backend)) answeredAt.set(backend, now);
      return now < deadline && now < (answeredAt.get(backend) ?? now) + OTHER_LISTS_MS;
    };
    // Every backend is visited, so that each one's deadline starts now.
    while (this.unlisted(topic).filter(isAwaited).length > 0) await this.nextChange();
  }

  /**
   * Resolves at the next change of any backend or of the config, or after a moment in any case. All requests share one
   * promise, so that they go on in the order in which they came.
   */
  private nextChange(): Promise<void> {
    const { watchers } = this.groups;
    this.change ??= new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        watchers.delete(wake);
        this.change = undefined;
        resolve();
      };
      const timer = setTimeout(wake, RECHECK_MS);
      watchers.add(wake);
    });
    return this.change;
  }
}
