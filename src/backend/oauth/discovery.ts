import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  type FetchLike,
} from "@modelcontextprotocol/client";
import type { RemoteLaunch } from "../../config/model.ts";
import { MODERN_VERSION } from "../../protocol/eras.ts";
import { requestHeaders } from "../../protocol/http-headers.ts";
import { formatRequest } from "../../protocol/message.ts";
import { ProxyError } from "../../system/error.ts";
import { toOneLine } from "../../system/printable.ts";
import type { BackendAddress } from "../http/address.ts";
import { type HeaderMap, HttpClient, POST_HEADERS, STREAM_HEADERS } from "../http/http-client.ts";
import { createProbeParams } from "../modern.ts";
import { type Challenge, joinScopes, readChallenge } from "./challenge.ts";
import { TIMEOUT_SECONDS } from "./oauth-fetch.ts";

/** Who authorizes access to a backend, and what to ask of it. */
export interface AuthorizationServer {
  issuer: string;
  metadata?: AuthorizationServerMetadata;
  resource: string;
  /** The scopes that the backend's challenges name. */
  challengedScope?: string;
  /** The scopes that the backend's metadata lists. */
  supportedScope?: string;
}

/** A method that every revision has, because `server/discover` crashes some older servers. */
const PROBE = "tools/list";

/** The challenge that a request without a token gets, or undefined when it is let in. */
export async function probe(
  address: BackendAddress,
  type: RemoteLaunch["type"],
  outer: AbortSignal,
): Promise<Challenge | undefined> {
  const http = new HttpClient(TIMEOUT_SECONDS, address.network);
  const signal = AbortSignal.any([outer, AbortSignal.timeout(TIMEOUT_SECONDS * 1000)]);
  const post = { ...POST_HEADERS, "mcp-protocol-version": MODERN_VERSION, ...requestHeaders(PROBE) };
  const ask = (method: string, headers: HeaderMap, body?: ReturnType<typeof formatRequest>) => {
    const headersFor = (url: URL): HeaderMap => ({ ...(address.isOwn(url) && address.headers), ...headers });
    return http.request({ method, url: address.url, headersFor, body, signal });
  };
  try {
    let reply = type === "sse" ? undefined : await ask("POST", post, formatRequest("0", PROBE, createProbeParams()));
    if (!reply || reply.status === 404 || reply.status === 405) reply = await ask("GET", STREAM_HEADERS);
    return reply.status === 401 ? readChallenge(reply.response.headers["www-authenticate"] ?? "") : undefined;
  } finally {
    http.close();
  }
}

export function isSameIssuer(one: string, other: string): boolean {
  return one.replace(/\/$/, "") === other.replace(/\/$/, "");
}

/**
 * Metadata must name the issuer that it was fetched from, or one server could pose as another
 * (https://www.rfc-editor.org/rfc/rfc8414#section-3.3). A tenant's path may name its host's issuer, as Atlassian's does,
 * while its tokens come from that host.
 */
function checkIssuer(source: string, metadata: AuthorizationServerMetadata, expected: string | undefined): void {
  const { issuer, token_endpoint } = metadata;
  if (isSameIssuer(issuer, expected ?? source)) return;
  if (expected !== undefined) {
    const hint = "No credential was sent. If you trust the new issuer, change oauth.issuer.";
    throw new ProxyError(
      "refused",
      toOneLine(`The server names the issuer ${issuer}, but oauth.issuer is ${expected}.`),
      { hint },
    );
  }
  const isTenant = source.startsWith(issuer.replace(/\/?$/, "/"));
  const { origin } = new URL(source);
  if (isTenant && [issuer, token_endpoint].every((url) => URL.parse(url)?.origin === origin)) return;
  const setting = toOneLine(`"oauth": { "issuer": ${JSON.stringify(issuer)} }`);
  const hint = `No credential was sent. If you trust that issuer, set oauth.issuer for this backend: ${setting}`;
  throw new ProxyError("refused", toOneLine(`The OAuth metadata of ${source} names another issuer, ${issuer}.`), {
    hint,
  });
}

/** `live` is the probe's challenge, `noted` what earlier calls were challenged with, and `issuer` the one to expect. */
export async function discover(
  url: URL,
  { live, noted, issuer }: { live?: Challenge; noted?: Challenge; issuer?: string },
  fetchFn: FetchLike,
): Promise<AuthorizationServer> {
  const named = (live ?? noted)?.resourceMetadataUrl;
  const resourceMetadataUrl = (named && URL.parse(named, url.href)) || undefined;
  // The query may hold a key, which the authorization server must not see.
  const own = url.origin + (url.pathname === "/" ? "" : url.pathname);
  const resourceMetadata = await discoverOAuthProtectedResourceMetadata(url, { resourceMetadataUrl }, fetchFn).catch(
    // Older servers publish none. A TypeError is a failure of the network.
    (error) => (error instanceof TypeError ? Promise.reject(error) : undefined),
  );
  const listed = resourceMetadata?.authorization_servers ?? [];
  let source = listed.find((each) => issuer && isSameIssuer(each, issuer)) ?? listed[0] ?? `${url.origin}/`;
  const fetchMetadata = (): Promise<AuthorizationServerMetadata | undefined> =>
    discoverAuthorizationServerMetadata(source, { fetchFn, skipIssuerValidation: true });
  let metadata = await fetchMetadata();
  if (!metadata && issuer && !isSameIssuer(source, issuer)) {
    source = issuer;
    metadata = await fetchMetadata();
  }
  if (metadata) checkIssuer(source, metadata, issuer);
  if (!live && !metadata && !resourceMetadata) {
    throw new ProxyError("refused", `${url.host} asks for no login and publishes no OAuth metadata.`);
  }
  const resource = resourceMetadata?.resource ?? own;
  if (!checkResourceAllowed({ requestedResource: url, configuredResource: resource })) {
    throw new ProxyError("refused", `The server's OAuth metadata is for ${resource}, not for ${own}.`);
  }
  return {
    issuer: metadata?.issuer ?? source,
    metadata,
    resource,
    challengedScope: joinScopes(live?.scope, noted?.scope),
    supportedScope: resourceMetadata?.scopes_supported?.join(" "),
  };
}
