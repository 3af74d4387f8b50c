// A real identity provider, at which the account "north" signs in and consents without being asked. It prints its URL.
// Its argument is how many seconds an access token lasts.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

const provider = new Provider(issuer, {
  jwks: { keys: [{ ...key, kid: "only" }] },
  cookies: { keys: ["a key for the tests"] },
  scopes: ["openid", "offline_access", "mcp"],
  ttl: { AccessToken: Number(process.argv[2]) },
  // The official clients register for refresh tokens, but not all of them ask for offline access.
  issueRefreshToken: (_context, client, code) => client.clientName !== "mcp-proxy" || code.scopes.has("offline_access"),
  rotateRefreshToken: false,
  extraTokenClaims: () => ({ groups: ["engineering"] }),
  findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_context, audience) => ({ audience, scope: "mcp", accessTokenFormat: "jwt" }),
    },
  },
});

async function approve(req, res) {
  const { params } = await provider.interactionDetails(req, res);
  const grant = new provider.Grant({ accountId: "north", clientId: params.client_id });
  if (!params.scope) return provider.interactionFinished(req, res, { error: "access_denied" });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, "mcp");
  await provider.interactionFinished(req, res, {
    login: { accountId: "north" },
    consent: { grantId: await grant.save() },
  });
}

const handle = provider.callback();
server.on("request", (req, res) => (req.url.startsWith("/interaction/") ? approve(req, res) : handle(req, res)));
console.log(`Issuer ${issuer}`);
