import type { IncomingMessage, ServerResponse } from "node:http";
import type { ServiceState } from "../http/context.ts";
import { toPublicPath } from "../http/prefix.ts";
import { isRead, refuse, refuseMethod, refuseWhileDraining, sendResponse } from "../http/refuse.ts";
import type { Health } from "./health.ts";
import type { StatusModel } from "./model.ts";
import { PAGE_HEADERS, renderLockedPage, renderStatusPage } from "./page.ts";
import type { SignIn } from "./sign-in.ts";

const JSON_HEADERS = { ...PAGE_HEADERS, "Content-Type": "application/json" };
const PROBE_HEADERS = { "Content-Type": "text/plain", "Cache-Control": "no-store" };

function answerJson(res: ServerResponse, status: number, value: object): void {
  sendResponse(res, status, JSON_HEADERS, JSON.stringify(value));
}

/** True for a person who opens the service's bare address. An MCP client that does so asks for an event stream. */
export function isBrowserAtRoot(req: IncomingMessage, path: string): boolean {
  return path === "/" && isRead(req) && !req.headers.accept?.includes("text/event-stream");
}

export function redirectToStatus(res: ServerResponse): void {
  sendResponse(res, 303, { ...PAGE_HEADERS, Location: toPublicPath(res.req, "/status") }, "");
}

/** The probes, `/status` and the paths below it that its script uses. `signIn` is absent when no token is asked for. */
export class StatusRoutes {
  constructor(
    private readonly health: Health,
    private readonly model: StatusModel,
    private readonly service: ServiceState,
    private readonly signIn: SignIn | undefined,
  ) {}

  /** A probe needs no token, so its answer names no cause. */
  serveProbe(res: ServerResponse, path: "/healthz" | "/readyz"): void {
    if (this.service.isDraining) sendResponse(res, 503, PROBE_HEADERS, "stopping\n");
    else if (path === "/readyz" && this.health.listFaults().length > 0)
      sendResponse(res, 503, PROBE_HEADERS, "not ready\n");
    else sendResponse(res, 200, PROBE_HEADERS, "ok\n");
  }

  /** `challenge` is the `WWW-Authenticate` header to refuse with. */
  async serve(
    res: ServerResponse,
    path: string,
    query: URLSearchParams,
    hasToken: boolean,
    challenge: string,
  ): Promise<void> {
    const { req } = res;
    const pagePath = toPublicPath(req, "/status");
    const isSignedIn = hasToken || this.signIn?.accepts(req.headers.cookie);
    const key = path === "/status" ? query.get("key") : null;
    const cookie = key === null ? undefined : this.redeem(req, key, pagePath);
    if (cookie) res.setHeader("Set-Cookie", cookie);
    // The redirect takes the key out of the address bar.
    if (key !== null && (cookie || isSignedIn)) return redirectToStatus(res);
    if (!isSignedIn) {
      res.setHeader("WWW-Authenticate", challenge);
      return sendResponse(res, 401, PAGE_HEADERS, renderLockedPage(key !== null, pagePath));
    }
    if (path === "/status/restart") return this.restart(res, query);
    if (!["/status", "/status/data", "/status/tools"].includes(path))
      return refuse(res, 404, "Nothing is served at this path.");
    if (!isRead(req)) return refuseMethod(res, "GET");
    if (path === "/status")
      return sendResponse(res, 200, PAGE_HEADERS, renderStatusPage(await this.model.read(), pagePath));
    await this.model.waitForCosts();
    const data =
      path === "/status/data" ? await this.model.read() : this.model.readTools(query.get("group") ?? "", query);
    if (data) answerJson(res, 200, data);
    else refuse(res, 404, "No such group is served.");
  }

  /** A HEAD request, as link checkers send, does not use the link up. */
  private redeem({ method, headers }: IncomingMessage, given: string, pagePath: string): string | undefined {
    if (method !== "GET") return undefined;
    // The locked page's form sends a whole link.
    const key = given.split("key=").at(-1) as string;
    return this.signIn?.redeem(key.trim(), headers["x-forwarded-proto"] === "https", pagePath);
  }

  private restart(res: ServerResponse, query: URLSearchParams): void {
    const { method, headers } = res.req;
    if (method !== "POST") return refuseMethod(res, "POST");
    // Another site's page cannot add either header without a preflight, which these paths never grant.
    if (!headers.authorization && !headers["x-requested-with"])
      return refuse(res, 403, "A restart needs the token, or the header X-Requested-With.");
    if (this.service.isDraining) return refuseWhileDraining(res);
    const backend = this.model.findBackend(query.get("backend") ?? "");
    if (!backend) return refuse(res, 404, "The served groups have no such backend, or it is disabled.");
    // The page's own count can be a second old, so the check is made here.
    const { callsInFlight } = backend;
    if (query.has("ifIdle") && callsInFlight > 0) return answerJson(res, 409, { callsInFlight });
    this.model.restart(backend);
    answerJson(res, 202, {});
  }
}
