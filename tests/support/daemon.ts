// A workspace in which `mcp-cli` and `serve --shared` can be run. Its daemon is stopped when the test ends.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterTest } from "./clean-up.ts";
import type { Json } from "./client.ts";
import { isAlive, MCP_CLI } from "./processes.ts";
import type { BackendOptions } from "./scripted-backend.ts";
import { until } from "./until.ts";
import { type LaunchOptions, Workspace } from "./workspace.ts";

export class ShellWorkspace extends Workspace {
  /** It starts with one scripted backend, `a`. */
  constructor(options: BackendOptions = {}) {
    super();
    this.configure({ mcpServers: { a: this.backend("a", options) } });
    afterTest(() => this.cli(["daemon", "stop"]));
  }

  cli(args: string[], options: LaunchOptions & { input?: string } = {}) {
    return this.run(args, { script: MCP_CLI, ...options });
  }

  /** What a command prints. Throws if it fails. */
  async output(args: string[], options: LaunchOptions & { input?: string } = {}) {
    const { status, stdout, stderr } = await this.cli(args, options);
    if (status !== 0) throw new Error(`mcp-cli ${args[0]} exited with ${status}: ${stderr}`);
    return stdout;
  }

  /** The scripted backend's account of a call and of its own process. */
  async inspect(args: string[] = [], options: LaunchOptions = {}): Promise<Json> {
    return JSON.parse(await this.output(["call", "a/inspect", "--full", ...args], options));
  }

  async status(options: LaunchOptions = {}): Promise<Json> {
    return JSON.parse((await this.cli(["daemon", "status", "--json"], options)).stdout);
  }

  /** The daemons' records on disk, each with its `file`. */
  records(): Json[] {
    const files = readdirSync(this.dir, { recursive: true, encoding: "utf8" })
      .filter((file) => /daemons\/\w+\/\w+\.json$/.test(file))
      .map((file) => join(this.dir, file));
    return files.map((file) => ({ ...JSON.parse(readFileSync(file, "utf8")), file }));
  }

  async killDaemon() {
    const [{ pid }] = this.records();
    process.kill(pid, "SIGKILL");
    await ended(pid);
    return pid;
  }
}

export function ended(pid: number) {
  return until(() => !isAlive(pid), `process ${pid} to end`);
}
