// The HTTP service under test, and a client that shows exactly what crosses the wire.
//
//   const service = await startService(space, ["serve", "g"]);
//   const session = await service.client().initialize();        // legacy; `service.client({ era: "modern" })` needs none
//   textOf(await session.call("echo", { text: "hi" }));
//   const stream = await session.listen();                       // `stream.messages` grows as events arrive

import { once } from "node:events";
import { createServer } from "node:net";
import { HttpClient, type HttpClientOptions } from "./http-client.ts";
import { until } from "./until.ts";
import type { LaunchOptions, Workspace } from "./workspace.ts";

export const TOKEN = "a-token-for-the-tests";

/** A port that was free a moment ago. */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as { port: number };
  await new Promise((done) => server.close(done));
  return port;
}

/** Starts `mcp-proxy serve|wrap ...` on a free port, with `TOKEN` unless `env` says otherwise. */
export async function startService(space: Workspace, [command = "", ...args]: string[], options: LaunchOptions = {}) {
  const env = { MCP_PROXY_TOKEN: TOKEN, ...options.env };
  const running = space.spawn([command, "--transport", "http", "--port", "0", ...args], { ...options, env });
  const link = await until(() => /Status page.*: (http\S+)\n/.exec(running.stderr)?.[1] ?? running.child.exitCode);
  if (typeof link !== "string") throw new Error(`The service did not start:\n${running.stderr}`);
  const { origin, port } = new URL(link);
  return {
    running,
    origin,
    port: Number(port),
    link,
    client: ({ path = "/mcp", ...rest }: HttpClientOptions & { path?: string } = {}) =>
      new HttpClient(origin + path, { token: TOKEN, ...rest }),
  };
}
