// A service with the groups `eng` and `sales`, and the people who use it.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { afterTest } from "../support/clean-up.ts";
import type { Json } from "../support/client.ts";
import { startService } from "../support/service.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

export const AUDIENCE = "https://mcp.example.com/mcp";
export const ENG_TOOLS = ["echo", "hang", "slow", "elicit", "inspect", "big_text", "link", "touch"];

export const tokenOf = (name: string) => `the-token-of-${name}`;

export function userEntry(name: string, groups: string[]) {
  return { groups, tokenHash: `sha256:${createHash("sha256").update(tokenOf(name)).digest("hex")}` };
}

export function usersOf(groupsByName: Record<string, string[]>) {
  return Object.fromEntries(Object.entries(groupsByName).map(([name, groups]) => [name, userEntry(name, groups)]));
}

export async function startTeam(users: unknown, { env = {}, backend = {}, eng = {}, args = [] as string[] } = {}) {
  const space = new Workspace();
  space.configure({
    mcpServers: { code: { ...space.backend("code"), ...backend }, crm: space.backend("crm", { tools: ["leads"] }) },
    groups: {
      eng: {
        tools: ENG_TOOLS.map((originalName) => ({ serverName: "code", originalName })),
        resources: [{ serverName: "code", uri: "test://code/readme" }],
        ...eng,
      },
      sales: {
        tools: [{ serverName: "crm", originalName: "leads" }],
        resources: [{ serverName: "code", uri: "test://code/readme/prices" }],
        prompts: [{ serverName: "crm", name: "greet" }],
      },
    },
  });
  const writeUsers = (content: unknown) => space.write("config/users.json", content);
  if (users !== undefined) writeUsers(users);
  const service = await startService(space, ["serve", "eng", "sales", ...args], { env });
  const statusOf = async (token: string, path = "/mcp") =>
    (await (await service.client({ token, path, era: "modern" }).request("tools/list")).ended).status;
  const untilStatus = (token: string, status: number, path?: string) =>
    until(async () => (await statusOf(token, path)) === status, `status ${status}`);
  return { ...service, space, writeUsers, statusOf, untilStatus };
}

async function listenOnLoopback(server: ReturnType<typeof createServer>) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as Json).port}`;
}

/** Takes the place of the issuer's own answers. */
type Answer = (res: ServerResponse) => void;

/** An issuer that only publishes keys, and signs whatever claims a test gives it. */
export async function startIssuer() {
  const state = { keys: [] as Json[], isDown: false, keyFetches: 0, answer: undefined as Answer | undefined };
  const issuer = await listenOnLoopback(
    createServer(({ url }, res) => {
      if (state.isDown) return res.writeHead(500).end();
      if (state.answer) return state.answer(res);
      if (url === "/keys") state.keyFetches++;
      res.end(JSON.stringify(url === "/keys" ? { keys: state.keys } : { issuer, jwks_uri: `${issuer}/keys` }));
    }),
  );
  async function createKey(kid: string | undefined, alg = "ES256") {
    const { privateKey, publicKey } = await generateKeyPair(alg);
    const sign = (claims: Json = {}, seconds = 600) =>
      new SignJWT({
        iss: issuer,
        sub: "north",
        aud: AUDIENCE,
        groups: ["engineering"],
        exp: Date.now() / 1000 + seconds,
        ...claims,
      })
        .setProtectedHeader({ alg, kid })
        .sign(privateKey);
    return { jwk: { ...(await exportJWK(publicKey)), kid }, sign };
  }
  const { jwk, sign } = await createKey("first");
  state.keys.push(jwk);
  const oidc = { issuer, audience: AUDIENCE, groups: { engineering: ["eng"], selling: ["sales"] } };
  return { issuer, state, oidc, sign, createKey };
}
