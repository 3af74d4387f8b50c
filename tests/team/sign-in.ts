// The official clients, signing in at a real identity provider with nothing but the service's URL.
import { join } from "node:path";
import { Client as Client2, StreamableHTTPClientTransport as Http2 } from "@modelcontextprotocol/client";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport as Sse1 } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { afterTest } from "../support/clean-up.ts";
import type { Json } from "../support/client.ts";
import { NODE, Running } from "../support/processes.ts";
import { until } from "../support/until.ts";

const REDIRECT = "http://127.0.0.1:1/callback";

/** Starts the provider, and gives the `oidc` settings for a service at `origin`. */
export async function startProvider(origin: string, tokenSeconds = 600) {
  const running = new Running(NODE, [join(import.meta.dirname, "oidc-provider.mjs"), String(tokenSeconds)]);
  afterTest(() => running.stop());
  const issuer = await until(() => /Issuer (\S+)\n/.exec(running.stdout)?.[1], "the identity provider");
  return { issuer, audience: `${origin}/mcp`, scopes: ["mcp"], groups: { engineering: ["eng"] } };
}

/** Plays the browser, and gives the query that it would bring back to the client. */
export async function followRedirects(start: URL) {
  const cookies = new Map<string, string>();
  let url = start;
  while (url.origin === start.origin) {
    const response = await fetch(url, { redirect: "manual", headers: { cookie: [...cookies.values()].join("; ") } });
    for (const line of response.headers.getSetCookie()) cookies.set(line.split("=")[0], line.split(";")[0]);
    const location = response.headers.get("location");
    if (!location) throw new Error(`The sign-in stopped: ${await response.text()}`);
    url = new URL(location, url);
  }
  return url.searchParams;
}

export async function signIn(kind: "1.x" | "2.x legacy" | "2.x modern", url: string, answer: () => unknown = () => {}) {
  const saved: Json = { tokens: [] };
  const authProvider = {
    redirectUrl: REDIRECT,
    clientMetadata: {
      redirect_uris: [REDIRECT],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    },
    clientInformation: () => saved.client,
    saveClientInformation: (client: Json) => void Object.assign(saved, { client }),
    tokens: () => saved.tokens.at(-1),
    saveTokens: (tokens: Json) => void saved.tokens.push(tokens),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier: string) => void Object.assign(saved, { verifier }),
    discoveryState: () => saved.discovery,
    saveDiscoveryState: (discovery: Json) => void Object.assign(saved, { discovery }),
    redirectToAuthorization: (page: URL) => void Object.assign(saved, { page }),
  };
  const isOld = kind === "1.x";
  const Transport: Json = isOld ? (url.endsWith("/sse") ? Sse1 : Http1) : Http2;
  const createClient = (): Json => {
    const [identity, capabilities] = [{ name: "sdk-test", version: "1" }, { elicitation: {} }];
    const versionNegotiation = { mode: kind === "2.x modern" ? { pin: "2026-07-28" } : "legacy" };
    const client: Json = new (isOld ? Client1 : Client2)(identity, { capabilities, versionNegotiation });
    client.setRequestHandler(isOld ? ElicitRequestSchema : "elicitation/create", answer);
    afterTest(() => client.close());
    return client;
  };

  const first = new Transport(new URL(url), { authProvider });
  const refusal = await createClient()
    .connect(first)
    .catch((error: Error) => error);
  if (!saved.page) throw refusal ?? new Error("The client was not asked to sign in.");
  const query = await followRedirects(saved.page);
  await first.finishAuth(isOld ? query.get("code") : query);
  const client = createClient();
  await client.connect(new Transport(new URL(url), { authProvider }));
  return { client, tokens: saved.tokens as Json[] };
}
