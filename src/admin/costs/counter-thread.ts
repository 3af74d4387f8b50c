import { parentPort } from "node:worker_threads";
import { explain } from "../../system/error.ts";
import { Counter } from "./counter.ts";

export interface Job {
  id: number;
  method: keyof Counter;
  args: unknown[];
}

export interface Answer {
  id: number;
  result?: unknown;
  error?: string;
}

/** Answers the admin's jobs. It does nothing outside a thread. */
export function run(): void {
  const counter = new Counter();
  parentPort?.on("message", async ({ id, method, args }: Job) => {
    try {
      parentPort?.postMessage({ id, result: await Reflect.apply(counter[method], counter, args) });
    } catch (error) {
      parentPort?.postMessage({ id, error: explain(error) });
    }
  });
}
