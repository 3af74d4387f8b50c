import type { IncomingMessage, ServerResponse } from "node:http";
import type { Metrics } from "../status/metrics.ts";
import { isBrowserAtRoot, redirectToStatus, type StatusRoutes } from "../status/routes.ts";
import type { Access } from "./access.ts";
import type { ServiceState } from "./context.ts";
import { type Credential, logRefusal, MAX_REQUESTS_PER_PERSON } from "./credential.ts";
import type { HeaderSets } from "./header-sets.ts";
import type { Hosts } from "./hosts.ts";
import type { McpPaths, PeoplePaths } from "./mcp-paths.ts";
import { formatChallenge, isIssuedFor, serveMetadata } from "./protected-resource.ts";
import { failRequest, isRead, refuse, refuseMethod, refuseTooManyRequests, sendResponse } from "./refuse.ts";
import { MESSAGES_PATH, openSse, postSse } from "./sse.ts";
import { serveStreamable } from "./streamable.ts";

const PATHS =
  "/mcp, /sse, /groups/<group>/mcp, /servers/<backend>/mcp, /schemas/mcp, /status, /metrics, /healthz and /readyz";
const METRICS_HEADERS = { "Content-Type": "text/plain; version=0.0.4; charset=utf-8" };

export interface HttpRoutes {
  hosts: Hosts;
  access: Access;
  /** The paths of the main token and the group tokens. */
  mcpPaths: McpPaths;
  peoplePaths: PeoplePaths;
  headerSets: HeaderSets;
  status: StatusRoutes;
  metrics: Metrics;
  service: ServiceState;
}

function readPath({ url = "" }: IncomingMessage): string {
  const mark = url.indexOf("?");
  const path = mark < 0 ? url : url.slice(0, mark);
  return path.length > 1 && path.endsWith("/") ? path.slice(0, -1) : path;
}

function readQuery({ url = "" }: IncomingMessage): URLSearchParams {
  return new URLSearchParams(/\?.*/s.exec(url)?.[0]);
}

function isStatusPath(path: string): boolean {
  return path === "/status" || path.startsWith("/status/");
}

/** Lets a page of an accepted origin be a client. Cookies are not allowed, so such a page needs a token. */
function allowOrigin(res: ServerResponse, origin: string): void {
  res.setHeader("Access-Control-Allow-Origin", origin).setHeader("Vary", "Origin");
  res.setHeader("Access-Control-Expose-Headers", "Mcp-Session-Id, WWW-Authenticate");
}

function answerPreflight(res: ServerResponse): void {
  res.setHeader("Access-Control-Allow-Methods", "GET, POST, DELETE");
  res.setHeader("Access-Control-Allow-Headers", res.req.headers["access-control-request-headers"] ?? "");
  res.writeHead(204).end();
}

function askForToken({ access: { people } }: HttpRoutes, res: ServerResponse, path: string): void {
  const hasToken = Boolean(res.req.headers.authorization);
  res.setHeader("WWW-Authenticate", formatChallenge(people?.oidc, path, hasToken));
  const reason = hasToken
    ? "The token is unknown, has expired or is for another resource."
    : 'This needs the header "Authorization: Bearer <token>".';
  const remedy = people?.oidc
    ? `Sign in at ${people.oidc.issuer} through your client.`
    : '"mcp-proxy token" prints the main token, and "mcp-proxy user add" makes one for a person.';
  const hint = people?.fault ? "The service's users.json has a fault, which its log names." : remedy;
  refuse(res, 401, `${reason} ${hint}`);
}

/** Serves or refuses the request. Returns false, with no answer sent, if `paths` lacks its path. */
function serveMcp(
  routes: HttpRoutes,
  res: ServerResponse,
  path: string,
  credential: Credential,
  paths: McpPaths,
): boolean {
  const { req } = res;
  const own = routes.headerSets.choose(res, credential.holder, paths);
  if (!own) return true;
  const mcpPath = path === "/sse" || path === MESSAGES_PATH ? own.merged : own.find(path);
  if (!mcpPath) return false;
  const refuseToken = (): void => askForToken(routes, res, path);
  const context = { req, res, credential, mcpPath, endpoint: mcpPath.endpoint, service: routes.service, refuseToken };
  if (path === "/sse") openSse(context);
  else if (path === MESSAGES_PATH) postSse(context, readQuery(req));
  else serveStreamable(context);
  return true;
}

/** Another's group or backend gets the same answer as one that does not exist. */
function servePerson(routes: HttpRoutes, res: ServerResponse, path: string, credential: Credential): void {
  const { holder, audiences } = credential;
  const groups = credential.currentGroups();
  const oidc = routes.access.people?.oidc;
  const isForOtherPath = audiences && !(oidc && isIssuedFor(oidc, audiences, path));
  if (isForOtherPath) logRefusal("it was issued for another of the service's paths");
  if (!groups || isForOtherPath) askForToken(routes, res, path);
  else if (groups.length === 0) refuse(res, 403, "You are in none of the groups that are served here.");
  else if (holder.openResponses >= MAX_REQUESTS_PER_PERSON) refuseTooManyRequests(res);
  else if (!serveMcp(routes, res, path, credential, routes.peoplePaths.open(groups)))
    refuse(res, 403, `This path is not open to you. /mcp serves your groups: ${groups.join(", ")}.`);
}

function serveGroupToken(routes: HttpRoutes, res: ServerResponse, path: string, credential: Credential): void {
  const [group = ""] = credential.currentGroups() ?? [];
  const { mcpPaths } = routes;
  if (mcpPaths.find(path) === mcpPaths.groups.get(group)) serveMcp(routes, res, path, credential, mcpPaths);
  else refuse(res, 403, `This token opens only /groups/${encodeURIComponent(group)}/mcp.`);
}

function serveMainToken(routes: HttpRoutes, res: ServerResponse, path: string, credential: Credential): void {
  if (path === "/metrics") {
    if (!isRead(res.req)) return refuseMethod(res, "GET");
    return sendResponse(res, 200, METRICS_HEADERS, routes.metrics.render());
  }
  if (!serveMcp(routes, res, path, credential, routes.mcpPaths))
    refuse(res, 404, `Nothing is served at this path. The paths are ${PATHS}.`);
}

/** The status page also takes a link or a cookie in place of the main token. */
function serveStatus(routes: HttpRoutes, res: ServerResponse, path: string, hasMainToken: boolean): void {
  const { req } = res;
  const challenge = formatChallenge(routes.access.people?.oidc, path, Boolean(req.headers.authorization));
  routes.status.serve(res, path, readQuery(req), hasMainToken, challenge).catch((error) => failRequest(res, error));
}

function serve(routes: HttpRoutes, res: ServerResponse, path: string, credential: Credential | undefined): void {
  if (credential?.holder.kind === "person") servePerson(routes, res, path, credential);
  else if (credential?.holder.kind === "group") serveGroupToken(routes, res, path, credential);
  else if (isStatusPath(path)) serveStatus(routes, res, path, credential !== undefined);
  else if (credential) serveMainToken(routes, res, path, credential);
  else askForToken(routes, res, path);
}

/** A 401 would make the client discard a token that may be good. deploy/nginx.conf relies on this Retry-After. */
function refuseUnverified(res: ServerResponse): void {
  const message = "The token cannot be checked, because the identity provider's keys are out of reach.";
  refuse(res.setHeader("Retry-After", "5"), 503, `${message} This request did not run.`);
}

function dispatch(routes: HttpRoutes, req: IncomingMessage, res: ServerResponse): void {
  const { hosts, access } = routes;
  const { origin, authorization } = req.headers;
  const path = readPath(req);

  // Health probes may use any host name, and the answer reveals nothing.
  if (path === "/healthz" || path === "/readyz") return routes.status.serveProbe(res, path);
  if (!hosts.acceptsHost(req)) return refuse(res, 403, "This Host is not accepted. --allow-host adds one.");
  if (origin !== undefined && !hosts.acceptsOrigin(req, origin))
    return refuse(res, 403, "This Origin is not accepted. --allow-host adds one.");
  if (origin !== undefined && !isStatusPath(path)) {
    allowOrigin(res, origin);
    if (req.method === "OPTIONS") return answerPreflight(res);
  }
  if (path.startsWith("/.well-known/")) return serveMetadata(res, access.people?.oidc, path);
  if (isBrowserAtRoot(req, path)) return redirectToStatus(res);

  const found = access.authenticate(authorization);
  if (!(found instanceof Promise)) return serve(routes, res, path, found);
  found
    .then(
      (credential) => res.destroyed || serve(routes, res, path, credential),
      () => refuseUnverified(res),
    )
    .catch((error) => failRequest(res, error));
}

/** Authenticates a request, and hands it to whatever serves its path. */
export function routeRequest(routes: HttpRoutes, req: IncomingMessage, res: ServerResponse): void {
  try {
    dispatch(routes, req, res);
  } catch (error) {
    failRequest(res, error);
  }
}
