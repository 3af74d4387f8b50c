// `rateLimit` has two steps. A call reserves its place before any question, so that nobody approves a call that the limit
// would then refuse. It is counted only as it is sent, so that a call which another rule refuses costs nothing.

import type { ToolRoute } from "../groups/group.ts";
import { type AppliedLimit, listRateLimits } from "../groups/rules.ts";
import type { Caller } from "../protocol/call.ts";
import { refusal } from "../protocol/outcome.ts";
import { elapsedMs } from "../system/clock.ts";
import { plural } from "../system/printable.ts";
import type { Middleware, RuleScope, ToolCall } from "./rule.ts";

/** One caller's recent calls under one limit. */
class SlidingWindow {
  /** Calls that hold a place and are not sent yet. */
  readonly reserved = new Set<ToolCall>();
  /** When each call was sent, oldest first. Those before `first` have expired. */
  private times: number[] = [];
  private first = 0;

  /** How long until there is room for a call: 0 if there is now, and Infinity if reserved calls take all of it. */
  measureWait({ calls, seconds }: AppliedLimit, now: number): number {
    const start = now - seconds * 1000;
    while ((this.times[this.first] ?? Infinity) <= start) this.first++;
    if (this.first > this.times.length / 2) {
      this.times = this.times.slice(this.first);
      this.first = 0;
    }
    const excess = this.times.length - this.first + this.reserved.size - calls;
    return excess < 0 ? 0 : (this.times[this.first + excess] ?? Infinity) - start;
  }

  add(time: number): void {
    this.times.push(time);
  }

  remove(time: number): void {
    const index = this.times.lastIndexOf(time);
    if (index >= this.first) this.times.splice(index, 1);
  }
}

/** Kept outside the chains, which a reload replaces. */
const windowsByCaller = new WeakMap<Caller, Map<string, SlidingWindow>>();

function findWindow(caller: Caller, key: string): SlidingWindow {
  const windows = windowsByCaller.get(caller) ?? new Map<string, SlidingWindow>();
  let window = windows.get(key);
  if (!window) {
    window = new SlidingWindow();
    windowsByCaller.set(caller, windows.set(key, window));
  }
  return window;
}

/** The tool's limits, and a function that gives a call's window for each. Undefined when the tool has none. */
function prepareLimits(
  route: ToolRoute,
  { config }: RuleScope,
): { limits: AppliedLimit[]; findWindows(call: ToolCall): SlidingWindow[] } | undefined {
  const limits = route.helper ? [] : listRateLimits(route);
  if (limits.length === 0) return undefined;
  // One daemon serves several config folders.
  const keys = limits.map(({ key }) => config.location.dir + key);
  return { limits, findWindows: ({ context }) => keys.map((key) => findWindow(context.session.caller, key)) };
}

function explainLimit({ calls, seconds, subject }: AppliedLimit, waitMs: number): string {
  const when = Number.isFinite(waitMs)
    ? `in ${plural(Math.ceil(waitMs / 1000), "second")}`
    : "once the calls that wait for approval have been answered";
  const limit = `${plural(calls, "call")} in ${seconds} s`;
  return `The "rateLimit" rule for ${subject} allows ${limit}, so this call was refused. Try again ${when}.`;
}

export const reserveRate: Middleware = (route, scope) => {
  const prepared = prepareLimits(route, scope);
  if (!prepared) return undefined;
  const { limits, findWindows } = prepared;
  return (next) => (call, settle) => {
    if (call.cancel.isCancelled) return;
    const windows = findWindows(call);
    const now = elapsedMs();
    const waits = windows.map((window, i) => window.measureWait(limits[i] as AppliedLimit, now));
    const longest = Math.max(...waits);
    if (longest > 0) return settle(refusal(explainLimit(limits[waits.indexOf(longest)] as AppliedLimit, longest)));
    const release = (): void => {
      for (const window of windows) window.reserved.delete(call);
    };
    for (const window of windows) window.reserved.add(call);
    call.cancel.onCancel(release);
    next(call, (outcome) => {
      release();
      settle(outcome);
    });
  };
};

export const spendRate: Middleware = (route, scope) => {
  const findWindows = prepareLimits(route, scope)?.findWindows;
  if (!findWindows) return undefined;
  return (next) => (call, settle) => {
    const windows = findWindows(call);
    const now = elapsedMs();
    for (const window of windows) {
      window.reserved.delete(call);
      window.add(now);
    }
    next(call, (outcome) => {
      // A call can still go unsent, as when the log cannot be written or its rules have changed.
      if (outcome.isRefusal) for (const window of windows) window.remove(now);
      settle(outcome);
    });
  };
};
