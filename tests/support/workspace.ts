// A scratch home and config folder. It is removed, and what it started is stopped, when the current test ends, so make
// one in each test (or in `beforeEach`). Build first: commands run the bundle in dist/.
//
//   const space = new Workspace();
//   space.configure({ mcpServers: { a: space.backend("a") }, groups: { g: { tools: [...] } } });
//   const { status, stdout, stderr } = await space.run(["list-groups", "--json"]);
//   const client = await space.serve(["g"], { era: "modern" });      // see client.ts
//   textOf(await client.call("echo", { text: "hi" }));
//   space.received("a", "tools/call");                                // what the backend was sent

import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { afterTest } from "./clean-up.ts";
import { Client, type ClientOptions, type Json } from "./client.ts";
import { CLI, NODE, Running } from "./processes.ts";
import { type BackendOptions, scriptedBackend } from "./scripted-backend.ts";

export interface LaunchOptions {
  /** Laid over the workspace's environment; `undefined` unsets a name. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** What Node runs, if not `CLI`. */
  script?: string;
  /** No file can grow past this many blocks of 512 bytes, which stands in for a full disk. */
  maxFileBlocks?: number;
}

export class Workspace {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), "mcp-test-")));
  readonly home = this.path("home");
  readonly configDir = this.path("config");
  readonly env: Record<string, string> = {
    PATH: `${dirname(NODE)}${delimiter}${process.env.PATH}`,
    HOME: this.home,
    TMPDIR: this.path("tmp"),
    MCP_PROXY_CONFIG_DIR: this.configDir,
  };

  constructor() {
    for (const folder of ["home", "config", "tmp"]) mkdirSync(this.path(folder));
    afterTest(() => rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 }));
  }

  path(...parts: string[]) {
    return resolve(this.dir, ...parts);
  }

  /** Writes text or bytes as they are and anything else as JSON, making folders as needed. Returns the full path. */
  write(file: string, content: unknown) {
    const path = this.path(file);
    const verbatim = typeof content === "string" || content instanceof Uint8Array;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, verbatim ? content : JSON.stringify(content, null, 2));
    return path;
  }

  read(file: string) {
    return readFileSync(this.path(file), "utf8");
  }

  /** Writes the files whose key is given. For other root keys, use `write("config/groups.json", ...)`. */
  configure({ mcpServers, groups }: { mcpServers?: object; groups?: object }) {
    if (mcpServers) this.write("config/backend-servers.json", { mcpServers });
    if (groups) this.write("config/groups.json", { groups });
  }

  /** An `mcpServers` entry for the scripted backend, with a journal under `name`. */
  backend(name: string, options: BackendOptions = {}) {
    return scriptedBackend({ name, journal: this.path(`${name}.journal`), ...options });
  }

  /** The process id of each start of that backend so far. */
  starts(name: string): number[] {
    return this.journal(name).flatMap((entry) => (entry.line === undefined ? [entry.pid] : []));
  }

  /** The messages that backend has been sent, each with its exact text as `line`. */
  received(name: string, method?: string): Json[] {
    return this.journal(name)
      .flatMap(({ line }) => (line === undefined ? [] : [{ ...JSON.parse(line), line }]))
      .filter((message) => method === undefined || message.method === method);
  }

  /** Starts `mcp-proxy ...args` and leaves it running. */
  spawn(args: string[], { env, cwd = this.dir, script = CLI, maxFileBlocks }: LaunchOptions = {}) {
    const limit = maxFileBlocks === undefined ? [] : ["sh", "-c", `ulimit -f ${maxFileBlocks}; exec "$0" "$@"`];
    const [command = NODE, ...words] = [...limit, NODE, script, ...args];
    const running = new Running(command, words, { cwd, env: { ...this.env, ...env } });
    afterTest(() => running.stop());
    return running;
  }

  /** Runs `mcp-proxy ...args` to its end. */
  run(args: string[], options: LaunchOptions & { input?: string } = {}) {
    const running = this.spawn(args, options);
    running.child.stdin.end(options.input);
    return running.finished;
  }

  /** Starts `mcp-proxy ...args` and returns a client that has finished its handshake. */
  connect(args: string[], options: LaunchOptions & ClientOptions = {}) {
    return new Client(this.spawn(args, options), options).open();
  }

  serve(args: string[], options: LaunchOptions & ClientOptions = {}) {
    return this.connect(["serve", ...args], options);
  }

  private journal(name: string): { pid: number; line?: string }[] {
    const file = `${name}.journal`;
    const lines = existsSync(this.path(file)) ? this.read(file).split("\n").slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line));
  }
}
