import { setTimeout as sleep } from "node:timers/promises";

/** Polls `probe` and returns its first truthy value. A probe that throws counts as not ready yet. */
export async function until<T>(probe: () => T | Promise<T>, what = String(probe), timeoutMs = 15_000) {
  const deadline = Date.now() + timeoutMs;
  let cause: unknown;
  do {
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    await sleep(15);
  } while (Date.now() < deadline);
  throw new Error(`Gave up waiting for ${what}`, { cause });
}
