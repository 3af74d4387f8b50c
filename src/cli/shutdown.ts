import { atMost, elapsedMs } from "../system/clock.ts";
import { log } from "../system/log.ts";

const SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP"] as const;
/** Backends that outlast this are left to the reaper. */
const CLOSE_MS = 4000;

/** A signal this soon after the first is its echo: `atomically` raises it again, and npm passes on a Ctrl+C. */
const ECHO_MS = 500;

/** Resolves at the first signal to stop. A second one ends the process at once. */
export function whenSignalled(): Promise<void> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    const stop = (): void => {
      firstAt ??= elapsedMs();
      if (elapsedMs() - firstAt > ECHO_MS) process.exit(1);
      resolve();
    };
    for (const signal of SIGNALS) process.on(signal, stop);
  });
}

/** A fault of ours in handling one message must not take every other call and backend with it. */
export function surviveFaults(): void {
  process.on("uncaughtException", (error) => log.error(`Unexpected fault: ${error?.stack ?? error}`));
}

/** Exits once `closing` is done and stdout has been taken, or after a few seconds. */
export async function exitAfter(closing: Promise<unknown>): Promise<never> {
  const flushed = new Promise((done) => process.stdout.write("", done));
  await atMost(CLOSE_MS, Promise.all([closing, flushed]));
  process.exit();
}
