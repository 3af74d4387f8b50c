import { atMost } from "../system/clock.ts";
import { log } from "../system/log.ts";

const SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP"] as const;
/** Backends that outlast this are left to the reaper. */
const CLOSE_MS = 4000;

/** Resolves at the first signal to stop. A second one ends the process at once. */
export function whenSignalled(): Promise<void> {
  return new Promise((resolve) => {
    let isStopping = false;
    const stop = (): void => {
      if (isStopping) process.exit(1);
      isStopping = true;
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
