import {
  type ChildProcess,
  type ChildProcessWithoutNullStreams,
  type SpawnOptions,
  spawn,
  spawnSync,
} from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";

export const ROOT = resolve(import.meta.dirname, "../..");
export const CLI = resolve(ROOT, "dist/cli.js");
export const MCP_CLI = resolve(ROOT, "dist/mcp-cli.js");

/** The Node that runs the product: `TEST_NODE`, else the one on the PATH. Under `bun test`, `process.execPath` is Bun. */
export const NODE = spawnSync(process.env.TEST_NODE || "node", ["-p", "process.execPath"], {
  encoding: "utf8",
}).stdout.trim();

export interface Finished {
  status: number | null;
  stdout: string;
  stderr: string;
}

/** A running program, with what it has printed so far. */
export class Running {
  readonly child;
  readonly finished: Promise<Finished>;
  stdout = "";
  stderr = "";

  constructor(command: string, args: string[], options: SpawnOptions = {}) {
    this.child = spawn(command, args, options) as ChildProcessWithoutNullStreams;
    this.child.stdout.setEncoding("utf8").on("data", (text) => {
      this.stdout += text;
    });
    this.child.stderr.setEncoding("utf8").on("data", (text) => {
      this.stderr += text;
    });
    // A program may exit without reading its input.
    this.child.stdin.on("error", () => {});
    this.finished = once(this.child, "close").then(([status]) => ({
      status,
      stdout: this.stdout,
      stderr: this.stderr,
    }));
  }

  stop() {
    return stop(this.child);
  }
}

/** Asks a child to end, and kills it if it takes long. */
async function stop(child: ChildProcess) {
  if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
  const force = setTimeout(() => child.kill("SIGKILL"), 3000);
  child.kill();
  await once(child, "exit");
  clearTimeout(force);
}

/** A zombie counts as dead: in a container there may be nothing to reap it. */
export function isAlive(pid: number) {
  const state = spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout.trim();
  return state !== "" && !state.startsWith("Z");
}
