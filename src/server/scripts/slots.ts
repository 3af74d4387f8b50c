import type { Caller } from "../../protocol/call.ts";
import type { Cancellation } from "../../protocol/cancellation.ts";
import { elapsedMs } from "../../system/clock.ts";
import { ANSWER_PATIENCE_MS, MAX_ACTIVE_PER_CALLER, MAX_THREADS, MAX_THREADS_PER_CALLER } from "./limits.ts";

/** One script's right to a thread. */
export interface Slot {
  readonly caller: Caller;
  /** Stops the script, whose slot has gone to another. */
  evict?(): void;
}

/**
 * Bounds the scripts that run at once. A modern client that is asked a question has no request open, and does not say
 * whether it will come back. So its script is parked: it is not counted as active, and in time gives way to a new one.
 */
export class Slots {
  private readonly held = new Set<Slot>();
  /** When each was parked, the earliest first. */
  private readonly parked = new Map<Slot, number>();
  private readonly waiting = new Map<Slot, (slot: Slot) => void>();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly patienceMs = ANSWER_PATIENCE_MS) {}

  /** Waits for a slot, which must then be released. Resolves with undefined if the call is cancelled first. */
  claim(caller: Caller, cancel: Cancellation): Promise<Slot | undefined> {
    return new Promise((resolve) => {
      const slot = { caller };
      cancel.onCancel(() => this.waiting.delete(slot) && resolve(undefined));
      this.waiting.set(slot, resolve);
      this.admit();
    });
  }

  /** Parks a script from now, or makes it active again. */
  park(slot: Slot, isParked: boolean): void {
    this.parked.delete(slot);
    if (isParked && this.held.has(slot)) this.parked.set(slot, elapsedMs());
    this.admit();
  }

  release(slot: Slot): void {
    this.held.delete(slot);
    this.park(slot, false);
  }

  private admit(): void {
    const full = new Set<Caller>();
    for (const [slot, proceed] of this.waiting) {
      if (full.has(slot.caller) || !this.makeRoom(slot.caller)) {
        full.add(slot.caller);
        continue;
      }
      this.waiting.delete(slot);
      this.held.add(slot);
      proceed(slot);
    }
    clearTimeout(this.timer);
    if (full.size > 0 && this.parked.size > 0)
      this.timer = setTimeout(() => this.admit(), this.patienceMs / 30).unref();
  }

  /** A caller at its own limit evicts only its own scripts. */
  private makeRoom(caller: Caller): boolean {
    const own = [...this.held].filter((slot) => slot.caller === caller);
    if (own.filter((slot) => !this.parked.has(slot)).length >= MAX_ACTIVE_PER_CALLER) return false;
    const isAtOwnLimit = own.length >= MAX_THREADS_PER_CALLER;
    if (!isAtOwnLimit && this.held.size < MAX_THREADS) return true;
    const [oldest, since = 0] = [...this.parked].find(([slot]) => !isAtOwnLimit || slot.caller === caller) ?? [];
    if (!oldest || elapsedMs() - since < this.patienceMs) return false;
    this.held.delete(oldest);
    this.parked.delete(oldest);
    // Stopping a script withdraws its questions, which calls `park`.
    queueMicrotask(() => oldest.evict?.());
    return true;
  }
}
