import { joinAncestry } from "../backend/ancestry.ts";
import { Pool } from "../backend/pool.ts";
import type { Exposure } from "../config/model.ts";
import { serveStream } from "../frontend/stream.ts";
import { GroupServer, type GroupServerOptions } from "../server/group-server.ts";
import { Runtime } from "../server/runtime.ts";
import { ProxyError } from "../system/error.ts";
import { log } from "../system/log.ts";
import { type GlobalOptions, resolveLocation } from "./location.ts";
import { exitAfter, surviveFaults, whenSignalled } from "./shutdown.ts";

/** The flags that `serve` and `wrap` share. */
export interface ServeFlags extends GlobalOptions {
  exposure?: Exposure;
  backend?: string;
  maxNameLength?: number;
  transport?: "stdio" | "http" | "sse" | "streamable-http";
  host?: string;
  port?: number;
  /** False with `--no-auth`. */
  auth?: boolean;
  allowHost?: string[];
}

function toServerOptions({ exposure, backend, maxNameLength }: ServeFlags): GroupServerOptions {
  return { exposure, server: backend, maxNameLength };
}

export function isHttp({ transport = "stdio" }: ServeFlags): boolean {
  return transport !== "stdio";
}

function refuseHttpFlags({ host, port, allowHost, auth }: ServeFlags): void {
  const flags = { "--host": host, "--port": port, "--allow-host": allowHost, "--no-auth": auth === false || undefined };
  const [given] = Object.entries(flags).find(([, value]) => value !== undefined) ?? [];
  if (given) throw new ProxyError("usage", `${given} goes with --transport http.`);
}

/** Runs `serve`: through the daemon with `--shared`, and otherwise with backends of its own. */
export async function serveGroups(groups: string[], options: ServeFlags & { shared?: boolean }): Promise<void> {
  if (isHttp(options) && (options.backend ?? options.maxNameLength) !== undefined)
    throw new ProxyError("usage", "--backend and --max-name-length are for stdio.", {
      hint: "Over HTTP, each backend has the path /servers/<backend>/mcp.",
    });
  if (options.shared && isHttp(options))
    throw new ProxyError("usage", "--shared is for stdio. The clients of one HTTP service share its backends anyway.");
  try {
    const location = resolveLocation(options);
    if (options.shared) {
      refuseHttpFlags(options);
      return await (await import("./serve-shared.ts")).serveShared(location, groups, toServerOptions(options));
    }
    const pool = new Pool(isHttp(options));
    const runtime = await Runtime.open({ ...location, servedGroups: groups }, pool, { follow: true });
    await serveRuntime(runtime, groups, options);
  } catch (error) {
    if (!isHttp(options)) await (await import("./refuse-client.ts")).refuseClient(error);
    throw error;
  }
}

/** Serves groups until the client leaves or a signal comes, then ends every backend and exits. */
export async function serveRuntime(runtime: Runtime, groups: string[], options: ServeFlags): Promise<void> {
  const { config, pool } = runtime;
  // `wrap` has no files, and is told apart by what it wraps.
  const source = config.files.length || [...config.backends.values()][0]?.display;
  joinAncestry(JSON.stringify([config.location.dir, groups, source]));
  if (isHttp(options)) return (await import("./serve-http.ts")).serveOverHttp(runtime, groups, options);
  refuseHttpFlags(options);
  const endpoint = new GroupServer(runtime, groups, toServerOptions(options));
  runtime.logFaults();
  surviveFaults();
  const signalled = whenSignalled();
  if (process.stdin.isTTY)
    log.info(`Serving ${groups.join(", ")} on stdio, which is for an MCP client to run. Ctrl+C stops it.`);
  await Promise.race([
    serveStream(process.stdin, process.stdout, endpoint, pool, { name: "stdio", door: "stdio" }),
    signalled,
  ]);
  await exitAfter(Promise.all([pool.close(), runtime.close()]));
}
