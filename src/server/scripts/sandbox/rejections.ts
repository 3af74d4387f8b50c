import type { JSValueHandle } from "quickjs-wasi";

/** Handles are outside the script's memory limit, so they need a bound of their own. */
const MAX_HELD = 10_000;

/** A script's rejected promises that have no handler yet. Each is held, so that no other can get its identity. */
export class Rejections {
  private readonly held = new Map<number, { promise: JSValueHandle; reason: JSValueHandle }>();

  readonly track = (promise: JSValueHandle, reason: JSValueHandle, isHandled: boolean): void => {
    const { held } = this;
    const earlier = held.get(promise.identity);
    earlier?.promise.dispose();
    earlier?.reason.dispose();
    held.delete(promise.identity);
    if (!isHandled && held.size < MAX_HELD)
      held.set(promise.identity, { promise: promise.dup(), reason: reason.dup() });
  };

  /** The reason of the earliest. The caller must dispose of it. */
  findFirst(): JSValueHandle | undefined {
    return this.held.values().next().value?.reason.dup();
  }

  /** For when the engine's memory has been reset, which leaves nothing to free. */
  forget(): void {
    this.held.clear();
  }
}
