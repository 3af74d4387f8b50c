import { elapsedMs, toTimerMs } from "../system/clock.ts";
import type { Backend } from "./backend.ts";

const SHORTEST_WAIT_MS = 50;

/** From now on, stops the backend whenever it has been without requests for its `idleTimeout`. */
export function stopWhenIdle(backend: Backend): void {
  let timer: NodeJS.Timeout | undefined;
  const review = (): void => {
    clearTimeout(timer);
    const { idleTimeout } = backend.config;
    if (idleTimeout === undefined || backend.state.kind !== "ready") return;
    const isNeeded = backend.isBusy || backend.subscribers.uris().length > 0;
    // A cancelled request gets no answer to update `lastActive`, so it is updated here too.
    if (isNeeded) backend.lastActive = elapsedMs();
    const left = toTimerMs(idleTimeout) - (elapsedMs() - backend.lastActive);
    if (isNeeded || left > 0) timer = setTimeout(review, Math.max(left, SHORTEST_WAIT_MS)).unref();
    else void backend.stop(`it was idle for ${idleTimeout} s`);
  };
  backend.watchers.add(review);
}
