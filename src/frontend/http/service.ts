import { once } from "node:events";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Exposure } from "../../config/model.ts";
import type { Runtime } from "../../server/runtime.ts";
import { errnoOf, explain, ProxyError } from "../../system/error.ts";
import { Health } from "../status/health.ts";
import { Metrics } from "../status/metrics.ts";
import { StatusModel } from "../status/model.ts";
import { StatusRoutes } from "../status/routes.ts";
import { recordService } from "../status/running.ts";
import { makeLink, SignIn } from "../status/sign-in.ts";
import { Access } from "./access.ts";
import type { ServiceState } from "./context.ts";
import { drain } from "./drain.ts";
import { HeaderSets } from "./header-sets.ts";
import { Hosts, isLoopbackAddress, toLocalHost, toUrlHost } from "./hosts.ts";
import { McpPaths, PeoplePaths } from "./mcp-paths.ts";
import { People } from "./people.ts";
import { OpenResponses } from "./response-stream.ts";
import { watchRevocations } from "./revocation.ts";
import { type HttpRoutes, routeRequest } from "./router.ts";
import { Sessions } from "./sessions.ts";
import { readSettings } from "./settings.ts";
import { loadServiceToken } from "./tokens.ts";

/** Longer than load balancers keep an idle connection, so that they never send on one that we are closing. */
const IDLE_CONNECTION_MS = 75_000;
/** `Mcp-Name` can hold a long URI, and `Mcp-Param-*` any argument. */
const MAX_HEADER_BYTES = 64 << 10;

export interface HttpOptions {
  exposure?: Exposure;
  host?: string;
  port?: number;
  auth?: boolean;
  allowHost?: string[];
}

export interface RunningService {
  /** `http://host:port`, as a program on this machine reaches it. */
  origin: string;
  /** The address that it is bound to, unless that is a loopback one. */
  publicAddress: string | undefined;
  /** The status page, with a one-time key if it needs one. */
  statusLink: string;
  drain(): Promise<void>;
}

async function listen(server: Server, host: string, port: number): Promise<AddressInfo> {
  try {
    await once(server.listen({ host: host.replace(/^\[(.*)\]$/, "$1"), port, backlog: 4096 }), "listening");
    return server.address() as AddressInfo;
  } catch (cause) {
    const otherPort = "Choose another with --port, or any free one with --port 0.";
    const known: Record<string, [string, string]> = {
      EADDRINUSE: [`port ${port} is already in use`, otherPort],
      EACCES: [`this user may not use port ${port}`, otherPort],
      EADDRNOTAVAIL: ["this machine has no such address", "Check --host."],
      ENOTFOUND: ["the name is unknown", "Check --host."],
    };
    const [reason, hint] = known[errnoOf(cause) ?? ""] ?? [explain(cause)];
    throw new ProxyError("unavailable", `Cannot listen on ${toUrlHost(host)}:${port}: ${reason}.`, { hint, cause });
  }
}

/** Serves groups over HTTP until `drain` is called. */
export async function serveHttp(runtime: Runtime, groupNames: string[], options: HttpOptions): Promise<RunningService> {
  const { host = "127.0.0.1", port = 8000, auth = true, allowHost = [] } = options;
  if (!auth && !isLoopbackAddress(host)) {
    const hint = "Anyone who can reach that address could use every tool.";
    throw new ProxyError("usage", `--no-auth is allowed only on a loopback address, not on "${host}".`, { hint });
  }
  if (!host) throw new ProxyError("usage", "--host needs an address. For every interface, give 0.0.0.0 or ::.");
  const { location } = runtime.config;
  const groups = [...new Set(groupNames)];
  const settings = readSettings(location.env);
  const hosts = new Hosts(host, allowHost);
  const mcpPaths = new McpPaths(runtime, groups, { exposure: options.exposure });
  const { endpoint } = mcpPaths.merged;
  const token = auth ? await loadServiceToken(location) : undefined;
  const signIn = token === undefined ? undefined : new SignIn(token);

  const responses = new OpenResponses(settings.keepAliveMs);
  const sessions = new Sessions(settings);
  const service: ServiceState = { pool: runtime.pool, responses, sessions, listens: new Set(), isDraining: false };
  // `wrap` reads no config file, and so no users.json.
  const people =
    auth && runtime.config.files.length > 0 ? new People(location.dir, groups, settings.sessionMs) : undefined;
  if (people) watchRevocations(service);
  const health = new Health(mcpPaths.groupServer, () => people?.fault);
  const metrics = new Metrics(health, service);
  const status = new StatusRoutes(health, new StatusModel(health, service, options.exposure), service, signIn);
  const listBusyPaths = (): object[] => responses.streams.map(({ admission }) => admission.mcpPath);
  const peoplePaths = new PeoplePaths(runtime, options.exposure, listBusyPaths);
  const routes: HttpRoutes = {
    hosts,
    access: new Access(token, groups, people),
    mcpPaths,
    peoplePaths,
    headerSets: new HeaderSets(runtime, settings.maxHeaderSets),
    status,
    metrics,
    service,
  };

  // An import of node:http would also load its WebSocket client, which costs 35 ms and memory on newer Nodes.
  const { createServer } = process.getBuiltinModule("node:http");
  const handle = (req: IncomingMessage, res: ServerResponse): void => routeRequest(routes, req, res);
  const server = createServer({ keepAliveTimeout: IDLE_CONNECTION_MS, maxHeaderSize: MAX_HEADER_BYTES }, handle);
  // A body is asked for only once its request has passed every check.
  server.on("checkContinue", handle);
  // Keep-alives are written to every open response, so a connection with no traffic has a client that stopped reading.
  server.timeout = IDLE_CONNECTION_MS + settings.keepAliveMs;

  const bound = await listen(server, host, port);
  const origin = `http://${toLocalHost(bound.address)}:${bound.port}`;
  const record = { origin, key: signIn?.key, replica: settings.replica };
  const forget = await recordService(location.dir, record);
  // Eager backends start now, and those with no snapshot are listed before the first client asks.
  void endpoint.whenListed("tools");
  return {
    origin,
    publicAddress: isLoopbackAddress(bound.address) ? undefined : `${toUrlHost(bound.address)}:${bound.port}`,
    statusLink: makeLink(record),
    drain: async () => {
      await forget();
      await drain(server, runtime, service, settings.drainMs);
    },
  };
}
