import { once } from "node:events";
import {
  exchangeAuthorization,
  IssuerMismatchError,
  startAuthorization,
  validateAuthorizationResponseIssuer,
} from "@modelcontextprotocol/client";
import type { BackendConfig } from "../../config/model.ts";
import { ProxyError } from "../../system/error.ts";
import { toOneLine } from "../../system/printable.ts";
import { registerSecret } from "../../system/secrets.ts";
import { BackendAddress, fetchRemoteLaunch } from "../http/address.ts";
import { BackendLogins } from "./account.ts";
import { CallbackServer } from "./callback.ts";
import { joinScopes } from "./challenge.ts";
import { type AuthorizationServer, discover, probe } from "./discovery.ts";
import { type Grant, type LoginRecord, toTokens } from "./login-file.ts";
import { checkSecure, createOAuthFetch } from "./oauth-fetch.ts";
import { describeSdkError, resolveClient } from "./refresh.ts";
import { chooseClient } from "./registration.ts";

const WAIT_MINUTES = 10;
const CONSENT_ADVICE =
  "This login will expire, because the issuer gave no refresh token. Log in once more to be asked for offline access.";

export interface LoginOptions {
  /** Called with the page that the user must visit. */
  onUrl(url: string): void;
  /** Resolves with the address that the browser ended at. Called again when that address cannot be used. */
  pasted?(): Promise<string>;
  /** Called with why an answer was ignored; the login goes on waiting. */
  onProblem?(text: string): void;
  signal?: AbortSignal;
  /** Replaces the redirect URI's port. */
  port?: number;
  /** Replaces `oauth.scopes`. */
  scopes?: string[];
}

interface LoginResult {
  issuer: string;
  scope?: string;
  /** What the user should know about a login that has succeeded. */
  advice?: string;
}

/** https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization#scope-selection-strategy */
function chooseScope(
  chosen: string[] | undefined,
  record: LoginRecord,
  authServer: AuthorizationServer,
): string | undefined {
  const earlier = record.grant?.issuer === authServer.issuer ? record.grant.scope : undefined;
  const basic = chosen?.join(" ") ?? joinScopes(earlier, authServer.challengedScope) ?? authServer.supportedScope;
  const scope = joinScopes(basic, record.stepUp);
  // Some servers give a refresh token only for this scope.
  const isOfflineOffered = scope && authServer.metadata?.scopes_supported?.includes("offline_access");
  return isOfflineOffered ? joinScopes(scope, "offline_access") : scope;
}

/**
 * OpenID Connect grants offline access only with prompt=consent, but Entra ID refuses that prompt to users who are not
 * administrators. So it is sent only to an issuer that withheld a refresh token without it, and not after a failed login.
 * https://openid.net/specs/openid-connect-core-1_0.html#OfflineAccess
 */
function mustAskConsent({ grant, isUnfinished }: LoginRecord, { issuer }: AuthorizationServer): boolean {
  return grant?.issuer === issuer && grant.needsConsent === true && !isUnfinished;
}

function suggestScopes(error: string, scope: string | undefined): string | undefined {
  if (error === "invalid_scope") return "Set oauth.scopes, or log out to forget the scopes noted so far.";
  if (scope) return undefined;
  return "The server names no scope, and some issuers refuse a login without one. Give one with --scope or oauth.scopes.";
}

/** The issuer is checked first: an error text from another server must not be shown. */
function readCode(answer: URLSearchParams, { issuer, metadata, scope }: Grant): string {
  const issParameterSupported = metadata?.authorization_response_iss_parameter_supported === true;
  const iss = answer.get("iss") ?? undefined;
  validateAuthorizationResponseIssuer({ iss, expectedIssuer: metadata?.issuer, issParameterSupported });
  const code = answer.get("code");
  if (code) return code;
  const error = answer.get("error") ?? "no code";
  const detail = answer.get("error_description");
  throw new ProxyError("refused", toOneLine(`${issuer} refused the login: ${error}${detail ? ` (${detail})` : ""}`), {
    hint: suggestScopes(error, scope),
  });
}

async function awaitAnswer(callback: CallbackServer, outer: AbortSignal): Promise<URLSearchParams> {
  outer.throwIfAborted();
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(resolve, WAIT_MINUTES * 60_000, undefined);
  });
  const answer = await Promise.race([callback.answer, late, once(outer, "abort")]).finally(() => clearTimeout(timer));
  outer.throwIfAborted();
  if (answer instanceof URLSearchParams) return answer;
  throw new ProxyError("timeout", `The login was not finished within ${WAIT_MINUTES} minutes.`);
}

async function authorize(config: BackendConfig, callback: CallbackServer, options: LoginOptions): Promise<LoginResult> {
  const launch = await fetchRemoteLaunch(config);
  const { signal = new AbortController().signal } = options;
  const address = new BackendAddress(launch);
  if (address.hasAuthorization) {
    const hint = "Take out its Authorization header, or the password in its URL, to use OAuth.";
    throw new ProxyError("config", "This backend already has credentials, so a login would never be used.", { hint });
  }
  const logins = new BackendLogins(config, launch);
  logins.followRename();
  const { own, inUse } = logins;
  // A client registered for the URL's login is not reused: a server may end a client's earlier login at its next one.
  const record = inUse === own ? own.read() : { ...inUse.read(), isUnfinished: true };
  const fetchFn = createOAuthFetch(address, signal);
  const live = await probe(address, launch.type, signal);
  const authServer = await discover(
    address.url,
    { live, noted: record.challenge, issuer: launch.oauth.issuer },
    fetchFn,
  );
  const { issuer, metadata, resource } = authServer;
  const scope = chooseScope(options.scopes ?? launch.oauth.scopes, record, authServer);
  const redirectUri = await callback.listen(launch.oauth.redirectUri, options.port);
  const oauthClient = await chooseClient(launch.oauth, record, { authServer, redirectUri, scope }, fetchFn);
  const grant: Grant = { issuer, metadata, resource, scope, ...oauthClient };

  const common = { metadata, resource, clientInformation: resolveClient(grant, launch) };
  const asksConsent = mustAskConsent(record, authServer);
  const request = {
    ...common,
    scope,
    state: callback.state,
    redirectUrl: redirectUri,
    skipOfflineAccessConsentPrompt: !asksConsent,
  };
  const { authorizationUrl, codeVerifier } = await startAuthorization(issuer, request);
  checkSecure(authorizationUrl);
  if (own.read().grant) await own.update((latest) => ({ ...latest, isUnfinished: true }));
  options.onUrl(authorizationUrl.href);
  if (options.pasted) void callback.takePasted(options.pasted);
  const answer = await awaitAnswer(callback, signal);

  const authorizationCode = readCode(answer, grant);
  registerSecret(authorizationCode);
  const proof = { authorizationCode, codeVerifier, redirectUri, iss: answer.get("iss") ?? undefined };
  grant.tokens = toTokens(await exchangeAuthorization(issuer, { ...common, ...proof, fetchFn }));
  grant.loggedInAt = Date.now();
  const { refresh, refreshAt } = grant.tokens;
  const isWithheld = !refresh && refreshAt !== undefined && scope?.split(" ").includes("offline_access");
  grant.needsConsent = asksConsent || isWithheld;
  await own.update(({ challenge = record.challenge, stepUp = record.stepUp }) => ({
    grant,
    challenge,
    stepUp,
    peers: logins.listPeers(),
  }));
  const advice = isWithheld && !asksConsent ? CONSENT_ADVICE : undefined;
  return { issuer, scope, advice };
}

function explainFailure(cause: unknown): ProxyError {
  if (cause instanceof ProxyError) return cause;
  if (cause instanceof TypeError && cause.cause instanceof ProxyError) return cause.cause;
  const hint =
    cause instanceof IssuerMismatchError ? "Nothing was sent to it. The server is misconfigured." : undefined;
  return new ProxyError("refused", `Cannot log in: ${describeSdkError(cause)}`, { cause, hint });
}

/** Runs the authorization code flow for a backend and stores its tokens. An earlier login is kept until it succeeds. */
export async function login(config: BackendConfig, options: LoginOptions): Promise<LoginResult> {
  const callback = new CallbackServer((text) => options.onProblem?.(text));
  try {
    const result = await authorize(config, callback, options);
    callback.close();
    return result;
  } catch (cause) {
    const error = options.signal?.aborted
      ? new ProxyError("refused", "The login was cancelled.")
      : explainFailure(cause);
    callback.close(error);
    throw error;
  }
}
