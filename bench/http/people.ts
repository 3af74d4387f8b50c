import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { createToken, hashToken } from "../../src/frontend/http/tokens.ts";

const PEOPLE = 1000;
const AUDIENCE = "https://mcp.example.com/mcp";

/** A users.json with a thousand users and an issuer on loopback, and a thousand tokens of each kind. */
export async function createPeople(group: string) {
  const { privateKey, publicKey } = await generateKeyPair("RS256");
  const keys = [{ ...(await exportJWK(publicKey)), kid: "bench" }];
  const server = createServer((_req, res) => res.end(JSON.stringify({ issuer, jwks_uri: `${issuer}/keys`, keys })));
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const issuer: string = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const person = Array.from({ length: PEOPLE }, createToken);
  const JWT = await Promise.all(
    person.map((_, i) =>
      new SignJWT({ iss: issuer, aud: AUDIENCE, sub: `subject-${i}`, groups: ["staff"], jti: crypto.randomUUID() })
        .setProtectedHeader({ alg: "RS256", kid: "bench" })
        .setIssuedAt()
        .setExpirationTime("1d")
        .sign(privateKey),
    ),
  );
  const users = Object.fromEntries(
    person.map((token, i) => [`user-${i}`, { groups: [group], tokenHash: hashToken(token) }]),
  );
  return { file: { users, oidc: { issuer, audience: AUDIENCE, groups: { staff: [group] } } }, tokens: { person, JWT } };
}
