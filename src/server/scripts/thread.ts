import { readFile } from "node:fs/promises";
import { Worker } from "node:worker_threads";
import engineFile from "quickjs-wasi/quickjs.wasm" with { type: "file" };
import { toTimerMs } from "../../system/clock.ts";
import { errnoOf, explain } from "../../system/error.ts";
import { describeTimeout, OUT_OF_MEMORY } from "./limits.ts";
import type { MessageFromWorker, MessageToWorker, ScriptEvent, ScriptFailure } from "./messages.ts";
import { RunningTime } from "./running-time.ts";

// QuickJS cannot interrupt a built-in such as `indexOf`, so only ending its thread surely stops a script. Each outermost
// script therefore has a thread to itself, which it shares only with the scripts that it calls.

/** How long past its limit a script has to stop by itself, and so to report its line. */
const GRACE_SECONDS = 0.25;
const KEEP_IDLE_MS = 60_000;
const RESOURCE_LIMITS = { maxOldGenerationSizeMb: 512, maxYoungGenerationSizeMb: 8, stackSizeMb: 8 };

// Node's types leave this global to the DOM's.
declare const WebAssembly: { compile(bytes: Uint8Array): Promise<unknown> };

const idle: ScriptThread[] = [];
let engine: Promise<unknown> | undefined;

export class ScriptThread {
  /** The scripts on this thread by id, the outermost first. */
  readonly listeners = new Map<number, (event: ScriptEvent) => void>();
  private readonly time = new RunningTime();
  private readonly worker: Worker;
  private timer: NodeJS.Timeout | undefined;
  private isReusable = true;

  constructor(wasm: unknown) {
    this.worker = new Worker(new URL("./script-worker.js", import.meta.url), {
      workerData: { wasm, time: this.time.buffer },
      env: {},
      resourceLimits: RESOURCE_LIMITS,
    });
    this.worker.on("message", (message: MessageFromWorker) => this.receive(message));
    this.worker.on("error", (error) =>
      this.failAll({ message: errnoOf(error) === "ERR_WORKER_OUT_OF_MEMORY" ? OUT_OF_MEMORY : explain(error) }),
    );
  }

  post(message: MessageToWorker, transferred?: ArrayBuffer[]): void {
    this.worker.postMessage(message, transferred);
  }

  /** Ends the thread once its scripts have run for `seconds`. */
  limitTo(seconds: number): void {
    const check = (): void => {
      const left = seconds + GRACE_SECONDS - this.time.ms / 1000;
      if (left > 0) this.timer = setTimeout(check, toTimerMs(left));
      else this.failAll({ message: describeTimeout(seconds) });
    };
    clearTimeout(this.timer);
    this.time.reset();
    this.worker.ref();
    check();
  }

  /** Gives the thread back. One that may still be running a script is ended. */
  release(isFinished: boolean): void {
    clearTimeout(this.timer);
    if (isFinished && this.isReusable) {
      idle.push(this);
      this.worker.unref();
      this.timer = setTimeout(() => this.terminate(), KEEP_IDLE_MS).unref();
    } else this.terminate();
  }

  private receive(message: MessageFromWorker): void {
    if (message.kind === "grown") this.isReusable = false;
    else if (message.kind === "limit") this.failAll(message.failure, message.script);
    else this.listeners.get(message.script)?.(message);
  }

  /**
   * Ends the thread and fails the outermost script, which cancels the others. The line number is kept only if it is
   * that script's own.
   */
  failAll(failure: ScriptFailure, culprit?: number): void {
    this.terminate();
    const [[script, listener] = []] = this.listeners;
    if (script === undefined) return;
    listener?.({ kind: "end", script, failure: script === culprit ? failure : { message: failure.message } });
  }

  private terminate(): void {
    this.isReusable = false;
    if (idle.includes(this)) idle.splice(idle.indexOf(this), 1);
    void this.worker.terminate();
  }
}

/** Compiles QuickJS once for all threads. Every file of the bundle lies in one folder. */
async function compileEngine(): Promise<unknown> {
  return WebAssembly.compile(await readFile(new URL(engineFile, import.meta.url)));
}

/** Gives an idle thread or a new one. The caller must hold a slot, and release the thread. */
export async function acquireThread(): Promise<ScriptThread> {
  engine ??= compileEngine().catch((error) => {
    engine = undefined;
    throw error;
  });
  const wasm = await engine;
  return idle.pop() ?? new ScriptThread(wasm);
}
