import type { Caller, Settle } from "../protocol/call.ts";
import { internalFailure, type Outcome } from "../protocol/outcome.ts";

const MAX_WAITING = 10_000;

interface Waiter {
  proceed(): void;
  fail: Settle;
}

/** The requests that wait for a backend to start. Each leaves once: let through, failed, or aborted by its caller. */
export class Waiting {
  private readonly waiters = new Map<Caller, Waiter>();

  get isFull(): boolean {
    return this.waiters.size >= MAX_WAITING;
  }

  callers(): Iterable<Caller> {
    return this.waiters.keys();
  }

  add(caller: Caller, proceed: () => void, fail: Settle): void {
    this.waiters.set(caller, { proceed, fail });
    caller.abort = () => this.waiters.delete(caller);
  }

  /** A fault of ours with one request fails that one, and strands none behind it. */
  admitAll(admit: (caller: Caller, proceed: () => void, fail: Settle) => void): void {
    for (const [caller, { proceed, fail }] of this.takeAll()) {
      try {
        admit(caller, proceed, fail);
      } catch (error) {
        fail(internalFailure(error));
      }
    }
  }

  failAll(outcome: Outcome): void {
    for (const [, { fail }] of this.takeAll()) fail(outcome);
  }

  private takeAll(): [Caller, Waiter][] {
    const waiters = [...this.waiters];
    this.waiters.clear();
    for (const [caller] of waiters) caller.abort = undefined;
    return waiters;
  }
}
