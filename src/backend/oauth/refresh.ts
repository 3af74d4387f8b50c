import {
  type FetchLike,
  type OAuthClientInformationMixed,
  OAuthError,
  refreshAuthorization,
} from "@modelcontextprotocol/client";
import type { RemoteLaunch } from "../../config/model.ts";
import { explain, ProxyError } from "../../system/error.ts";
import { asObject } from "../../system/json.ts";
import { toOneLine } from "../../system/printable.ts";
import { BackendAddress } from "../http/address.ts";
import { type Grant, type LoginFile, type LoginRecord, toTokens } from "./login-file.ts";
import { createOAuthFetch } from "./oauth-fetch.ts";

/** Error codes that blame the server's state. Slack sends its own with status 200. */
const TEMPORARY_ERROR = /temporar|unavailable|server_error|slow_down|too_many|rate_?limit|internal|timeout|fatal/i;
/** Error codes that blame the client and not the token. GitHub and Slack have names of their own. */
const CLIENT_ERROR = /^(invalid_client(_id)?|unauthorized_client|incorrect_client_credentials|bad_client_secret)$/;

/** The grant's client, with its secret when that is in the config. */
export function resolveClient({ client, clientSource }: Grant, { oauth }: RemoteLaunch): OAuthClientInformationMixed {
  const isConfigured = clientSource === "config" && client.client_id === oauth.clientId;
  return isConfigured && oauth.clientSecret ? { ...client, client_secret: oauth.clientSecret } : client;
}

/** One of the SDK's errors as one short line, since it may hold a whole error page. */
export function describeSdkError(error: unknown): string {
  const text = toOneLine(explain(error));
  return (error instanceof OAuthError && text !== error.code ? `${error.code}: ${text}` : text).slice(0, 400);
}

/** The `error` of a token endpoint's reply, which is JSON or, from older servers, a form. */
function readErrorCode(body: string): string | undefined {
  try {
    const { error } = asObject(JSON.parse(body));
    return error ? String(asObject(error).code ?? asObject(error).type ?? error) : undefined;
  } catch {
    return /^(?:[^\s<]*&)?error=(\w+)/.exec(body)?.[1];
  }
}

/**
 * Finds what caused a failed refresh. Servers have many names for a dead refresh token, so any refusal counts as one
 * unless it looks temporary. A bare 403 or 404 more likely comes from a firewall or a gateway.
 */
async function findFault(reply: Response | undefined): Promise<"token" | "client" | "server"> {
  if (!reply) return "server";
  const { status } = reply;
  const code = readErrorCode(await reply.text());
  if (code === "invalid_grant") return "token";
  if (status >= 500 || status === 408 || status === 429 || TEMPORARY_ERROR.test(code ?? "")) return "server";
  if (code !== undefined) return CLIENT_ERROR.test(code) ? "client" : "token";
  return status === 400 || status === 401 ? "token" : "server";
}

async function refreshRecord(record: LoginRecord, launch: RemoteLaunch, stale: string): Promise<LoginRecord> {
  const { grant } = record;
  // Another process got here first, and using the refresh token a second time could revoke the login.
  if (!grant?.tokens?.refresh || grant.tokens.access !== stale) return record;
  let reply: Response | undefined;
  const fetchFn: FetchLike = async (url, init) => {
    const response = await createOAuthFetch(new BackendAddress(launch))(url, init);
    // The SDK's errors leave out the status, and any body that is not standard.
    reply = response.clone();
    return response;
  };
  try {
    const answer = await refreshAuthorization(grant.issuer, {
      metadata: grant.metadata,
      clientInformation: resolveClient(grant, launch),
      refreshToken: grant.tokens.refresh,
      resource: grant.resource,
      fetchFn,
    });
    return { ...record, grant: { ...grant, tokens: toTokens(answer) } };
  } catch (cause) {
    const fault = await findFault(reply);
    const expired = { ...record, grant: { ...grant, tokens: undefined } };
    if (fault === "token") return expired;
    if (fault === "client" && grant.clientSource !== "config") return { ...expired, isUnfinished: true };
    if (fault === "client") {
      const hint = "Check oauth.clientId and oauth.clientSecret. If they are right, run `mcp-proxy login` again.";
      throw new ProxyError("config", `${grant.issuer} refuses this client: ${describeSdkError(cause)}`, {
        cause,
        hint,
      });
    }
    const hint = "The login is kept, and the next call tries again. If this lasts, run `mcp-proxy login` again.";
    throw new ProxyError("unavailable", `Cannot refresh the login: ${describeSdkError(cause)}`, { cause, hint });
  }
}

/** The access token that follows `stale`, or undefined when the user must log in again. */
export async function refreshLogin(file: LoginFile, launch: RemoteLaunch, stale: string): Promise<string | undefined> {
  const { grant } = await file.update((record) => refreshRecord(record, launch, stale), true);
  return grant?.tokens?.access;
}
