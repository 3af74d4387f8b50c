// The service as an OAuth protected resource: https://www.rfc-editor.org/rfc/rfc9728
//
// A client takes only a resource identifier that its URL starts with. The audience therefore stands for /mcp, and each
// other path has an identifier of its own beside it. A token for the audience is good at every path, and a token for
// another identifier only at that one.

import type { ServerResponse } from "node:http";
import type { OidcConfig } from "../../config/users.ts";
import { isRead, refuse, refuseMethod, sendResponse } from "./refuse.ts";

const METADATA_PATH = "/.well-known/oauth-protected-resource";
const RESOURCE_PATH = /^\/(mcp|sse|(schemas|(groups|servers)\/.+)\/mcp)$/;

function trimSlash(url: string): string {
  return url.endsWith("/") ? url.slice(0, -1) : url;
}

/** The URL that the service's paths are below. */
function findBaseUrl({ audience }: OidcConfig): string {
  const { origin, pathname } = new URL(audience);
  return origin + trimSlash(pathname).replace(/\/mcp$/, "");
}

/** An audience that does not end in /mcp is the base of every path, and so stands for them all. */
function findResource(oidc: OidcConfig, path: string): string {
  const ownPath = path === "/messages" ? "/sse" : path;
  const base = findBaseUrl(oidc);
  const isShared =
    ownPath === "/mcp" || !RESOURCE_PATH.test(ownPath) || base === trimSlash(new URL(oidc.audience).href);
  return isShared ? oidc.audience : new URL(base + ownPath).href;
}

/** Clients add a slash to a bare origin. */
function isMainResource({ audience }: OidcConfig, resource: string): boolean {
  return resource === audience || trimSlash(resource) === trimSlash(audience);
}

export function isOwnResource(oidc: OidcConfig, resource: string): boolean {
  const base = findBaseUrl(oidc);
  return (
    isMainResource(oidc, resource) || (resource.startsWith(base) && RESOURCE_PATH.test(resource.slice(base.length)))
  );
}

export function isIssuedFor(oidc: OidcConfig, audiences: readonly string[], path: string): boolean {
  return audiences.some((each) => isMainResource(oidc, each)) || audiences.includes(findResource(oidc, path));
}

/** The `WWW-Authenticate` header of a 401 at this path. */
export function formatChallenge(oidc: OidcConfig | undefined, path: string, hasToken: boolean): string {
  const parts = ['realm="mcp-proxy"', ...(hasToken ? ['error="invalid_token"'] : [])];
  if (oidc) {
    const { origin, pathname } = new URL(findResource(oidc, path));
    parts.push(`resource_metadata="${origin}${METADATA_PATH}${trimSlash(pathname)}"`);
    if (oidc.scopes?.length) parts.push(`scope="${oidc.scopes.join(" ")}"`);
  }
  return `Bearer ${parts.join(", ")}`;
}

/** Answers a path below /.well-known. It answers alike for any group's name, so that it reveals none. */
export function serveMetadata(res: ServerResponse, oidc: OidcConfig | undefined, path: string): void {
  const prefix = METADATA_PATH + (oidc ? trimSlash(new URL(findBaseUrl(oidc)).pathname) : "");
  const isRoot = path === METADATA_PATH || path === prefix;
  const resourcePath = isRoot ? "/mcp" : path.startsWith(prefix) ? path.slice(prefix.length) : "";
  if (!oidc || !RESOURCE_PATH.test(resourcePath)) return refuse(res, 404, "Nothing is served at this path.");
  if (!isRead(res.req)) return refuseMethod(res, "GET");
  const metadata = {
    resource: findResource(oidc, resourcePath),
    authorization_servers: [oidc.issuer],
    bearer_methods_supported: ["header"],
    scopes_supported: oidc.scopes,
  };
  sendResponse(res, 200, { "Content-Type": "application/json", "Cache-Control": "no-cache" }, JSON.stringify(metadata));
}
