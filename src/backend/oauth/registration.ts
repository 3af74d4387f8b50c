import { type FetchLike, registerClient, validateClientMetadataUrl } from "@modelcontextprotocol/client";
import type { OAuthSettings } from "../../config/model.ts";
import { ProxyError } from "../../system/error.ts";
import { toOneLine } from "../../system/printable.ts";
import { PRODUCT } from "../../system/product.ts";
import { registerSecret } from "../../system/secrets.ts";
import { type AuthorizationServer, isSameIssuer } from "./discovery.ts";
import type { Grant, LoginRecord } from "./login-file.ts";
import { describeSdkError } from "./refresh.ts";

type OAuthClient = Pick<Grant, "client" | "clientSource">;

interface RegistrationOptions {
  authServer: AuthorizationServer;
  redirectUri: string;
  scope: string | undefined;
}

function findTokenHost({ issuer, metadata }: Grant | AuthorizationServer): string {
  return new URL(metadata?.token_endpoint ?? issuer).origin;
}

/** Any server can claim an issuer's name, so the token endpoint, which gets the secret, is compared too. */
function isSameServer(grant: Grant, authServer: AuthorizationServer): boolean {
  return isSameIssuer(grant.issuer, authServer.issuer) && findTokenHost(grant) === findTokenHost(authServer);
}

function useConfiguredClient(clientId: string, { grant }: LoginRecord, authServer: AuthorizationServer): OAuthClient {
  if (grant?.clientSource === "config" && grant.client.client_id === clientId && !isSameServer(grant, authServer)) {
    const describe = (server: Grant | AuthorizationServer): string =>
      `${server.issuer} (tokens from ${findTokenHost(server)})`;
    const message = `The server now names the issuer ${describe(authServer)}, but oauth.clientId was used with ${describe(grant)}.`;
    throw new ProxyError("refused", toOneLine(message), {
      hint: "If that client is valid there too, log out and in again.",
    });
  }
  return { client: { client_id: clientId }, clientSource: "config" };
}

function isReusable(
  { grant, isUnfinished }: LoginRecord,
  { authServer, redirectUri, scope }: RegistrationOptions,
): boolean {
  if (grant?.clientSource !== "registration" || !isSameServer(grant, authServer) || isUnfinished) return false;
  const { client } = grant;
  if (!("redirect_uris" in client) || !client.redirect_uris.includes(redirectUri)) return false;
  // A server may hold a client to the scopes that it registered.
  const allowed = client.scope?.split(" ");
  if (allowed && scope?.split(" ").some((name) => !allowed.includes(name))) return false;
  return !client.client_secret_expires_at || client.client_secret_expires_at * 1000 > Date.now();
}

async function register(
  { authServer, redirectUri, scope }: RegistrationOptions,
  fetchFn: FetchLike,
): Promise<OAuthClient> {
  const { issuer, metadata } = authServer;
  const hint = `Register a client with the redirect URI ${redirectUri}, and set oauth.clientId for this backend.`;
  if (metadata && !metadata.registration_endpoint) {
    throw new ProxyError("refused", `${issuer} does not let clients register themselves.`, { hint });
  }
  const methods = metadata?.token_endpoint_auth_methods_supported ?? ["none"];
  const clientMetadata = {
    client_name: PRODUCT.name,
    application_type: "native",
    redirect_uris: [redirectUri],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: ["none", "client_secret_basic", "client_secret_post"].find((m) => methods.includes(m)),
  };
  try {
    const client = await registerClient(issuer, { metadata, clientMetadata, scope, fetchFn });
    registerSecret(client.client_secret ?? "");
    return { client, clientSource: "registration" };
  } catch (cause) {
    throw new ProxyError("refused", `Cannot register with ${issuer}: ${describeSdkError(cause)}`, { cause, hint });
  }
}

/** The client to log in as: the configured one, else a metadata URL, else a registered one. */
export async function chooseClient(
  oauth: OAuthSettings,
  record: LoginRecord,
  options: RegistrationOptions,
  fetchFn: FetchLike,
): Promise<OAuthClient> {
  const { metadata } = options.authServer;
  if (oauth.clientId) return useConfiguredClient(oauth.clientId, record, options.authServer);
  if (oauth.clientMetadataUrl && metadata?.client_id_metadata_document_supported) {
    validateClientMetadataUrl(oauth.clientMetadataUrl);
    return { client: { client_id: oauth.clientMetadataUrl }, clientSource: "metadataUrl" };
  }
  if (!record.grant || !isReusable(record, options)) return register(options, fetchFn);
  return { client: record.grant.client, clientSource: "registration" };
}
