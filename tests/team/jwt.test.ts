import { expect, test } from "bun:test";
import type { ServerResponse } from "node:http";
import { SignJWT, UnsecuredJWT } from "jose";
import { type Json, textOf } from "../support/client.ts";
import { send } from "../support/http-client.ts";
import { until } from "../support/until.ts";
import { AUDIENCE, ENG_TOOLS, startIssuer, startTeam, tokenOf, usersOf } from "./team.ts";

const capabilities = { elicitation: {} };
const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

async function startWithIssuer(more = {}, options = {}) {
  const issuer = await startIssuer();
  const team = await startTeam({ users: usersOf({ north: ["eng"] }), oidc: { ...issuer.oidc, ...more } }, options);
  return { ...issuer, ...team };
}

test("only the issuer's unexpired tokens for this audience are taken, and none is logged", async () => {
  const { sign, statusOf, issuer, state, createKey, running } = await startWithIssuer(
    {},
    { env: { LOG_LEVEL: "debug" } },
  );
  const claims = { iss: issuer, sub: "north", aud: AUDIENCE, groups: ["engineering"], exp: Date.now() / 1000 + 600 };
  const secret = Buffer.from(JSON.stringify(state.keys[0]));
  const cases: Record<string, [number, string | Promise<string>]> = {
    good: [200, sign()],
    "several audiences": [200, sign({ aud: ["other", AUDIENCE] })],
    "one group as a string": [200, sign({ groups: "engineering" })],
    "a clock that is ahead": [200, sign({ nbf: Date.now() / 1000 + 20 })],
    "no group of ours": [403, sign({ groups: ["eng", "constructor", 7] })],
    "no groups": [403, sign({ groups: undefined })],
    "another audience": [401, sign({ aud: "https://other.example.com/mcp" })],
    "a longer audience": [401, sign({ aud: `${AUDIENCE}x` })],
    "another path's audience": [401, sign({ aud: "https://mcp.example.com/groups/eng/mcp" })],
    "no audience": [401, sign({ aud: undefined })],
    "another issuer": [401, sign({ iss: `${issuer}/other` })],
    expired: [401, sign({}, -1)],
    "no expiry": [401, sign({ exp: undefined })],
    "not yet valid": [401, sign({ nbf: Date.now() / 1000 + 300 })],
    "no subject": [401, sign({ sub: undefined })],
    "bound to a key": [401, sign({ cnf: { jkt: "x" } })],
    unsigned: [401, new UnsecuredJWT(claims).encode()],
    "HMAC with the public key": [
      401,
      new SignJWT(claims).setProtectedHeader({ alg: "HS256", kid: "first" }).sign(secret),
    ],
    "another key of that name": [401, (await createKey("first")).sign()],
    "another algorithm": [401, (await createKey("first", "RS256")).sign()],
    malformed: [401, "aaaa.bbbb.cccc"],
  };
  const got = Object.entries(cases).map(async ([name, [, token]]) => [name, await statusOf(await token)]);
  expect(await Promise.all(got)).toEqual(Object.entries(cases).map(([name, [status]]) => [name, status]));
  expect(running.stderr).not.toContain("eyJ");
});

test("the debug log gives the reason for each refusal", async () => {
  const { sign, state, statusOf, createKey, running } = await startWithIssuer({}, { env: { LOG_LEVEL: "debug" } });
  const [unnamed, unusable] = [await createKey(undefined), await createKey("unusable", "RS256")];
  state.keys.push(unnamed.jwk, { ...unusable.jwk, key_ops: ["sign", "verify"] });
  const cases = {
    "is not a signed JWT": "an-opaque-token",
    "it has expired": sign({}, -1),
    'it has no "sub"': sign({ sub: undefined }),
    'its "iss" is missing or wrong': sign({ iss: "https://other.example.com" }),
    'its "nbf" is missing or wrong': unnamed.sign({ nbf: Date.now() / 1000 + 300 }),
    "key cannot be used": unusable.sign(),
    "proof of possession": sign({ cnf: { jkt: "x" } }),
    "has signed it": (await createKey("first")).sign(),
    "another of the service's paths": sign({ aud: "https://mcp.example.com/groups/eng/mcp" }),
  };
  for (const [reason, token] of Object.entries(cases)) {
    expect(await statusOf(await token)).toBe(401);
    await until(() => running.stderr.includes(reason), reason);
  }
});

test("the provider's own token that opens nothing is explained in the log, once", async () => {
  const { sign, statusOf, running, issuer, origin } = await startWithIssuer();
  const faults = [{ aud: "api://mcp" }, { groups: ["finance"] }, { groups: undefined, roles: ["engineering"] }];
  for (const claims of faults) for (const jti of ["first", "renewed"]) await statusOf(await sign({ ...claims, jti }));
  await statusOf(await sign({ sub: "last", groups: [] }));
  await until(() => running.stderr.includes("#last"));
  expect(running.stderr.match(/(?<=warn: )(A token|http:).*/g)?.slice(0, -1)).toEqual([
    `A token of ${issuer} was refused: its "aud" has api://mcp, and not ${AUDIENCE}.`,
    `${issuer}#north has no group: "oidc.groups" gives no served group to finance.`,
    expect.stringMatching(/#north has no group: their token lists none in "groups". Its claims are .*roles/),
  ]);
  expect((await (await send(`${origin}/mcp`)).answer()).error.message).toContain(`Sign in at ${issuer}`);
});

test("every path names its metadata, and a token for one path opens no other", async () => {
  const { sign, origin, issuer, statusOf } = await startWithIssuer({ scopes: ["mcp"] });
  for (const path of ["/mcp", "/sse", "/schemas/mcp", "/groups/eng/mcp", "/groups/nope/mcp", "/servers/code/mcp"]) {
    const metadataPath = `/.well-known/oauth-protected-resource${path}`;
    expect((await send(origin + path)).response.headers.get("www-authenticate")).toBe(
      `Bearer realm="mcp-proxy", resource_metadata="https://mcp.example.com${metadataPath}", scope="mcp"`,
    );
    const metadata = await (await send(origin + metadataPath)).answer();
    expect(metadata).toMatchObject({ resource: `https://mcp.example.com${path}`, authorization_servers: [issuer] });
  }
  expect((await (await send(`${origin}/.well-known/oauth-protected-resource`)).answer()).resource).toBe(AUDIENCE);
  for (const path of ["/status", "/status/data", "/metrics"])
    expect((await send(origin + path)).response.headers.get("www-authenticate")).toContain('resource/mcp"');
  expect((await send(`${origin}/.well-known/oauth-authorization-server`)).status).toBe(404);
  const narrow = await sign({ aud: "https://mcp.example.com/groups/eng/mcp" });
  expect([await statusOf(narrow, "/groups/eng/mcp"), await statusOf(narrow, "/servers/code/mcp")]).toEqual([200, 401]);
  expect(await statusOf(await sign(), "/servers/code/mcp")).toBe(200);
});

test("a new key is taken at once, and a withdrawn one ends its tokens and their streams", async () => {
  const { sign, state, createKey, statusOf, client } = await startWithIssuer();
  const old = await sign();
  const stream = await (await client({ token: old }).initialize()).listen();
  const next = await createKey("second", "RS256");
  state.keys = [next.jwk];
  expect(await statusOf(await next.sign())).toBe(200);
  await stream.ended;
  expect(await statusOf(old)).toBe(401);

  const stranger = await createKey("unknown");
  const tokens = await Promise.all(Array.from({ length: 20 }, () => stranger.sign()));
  const before = state.keyFetches;
  expect(new Set(await Promise.all(tokens.map((token) => statusOf(token))))).toEqual(new Set([401]));
  expect(state.keyFetches - before).toBeLessThan(4);
});

test("an issuer that is down holds up only the tokens whose keys are not known", async () => {
  const { sign, state, statusOf, createKey, running } = await startWithIssuer();
  state.isDown = true;
  expect([await statusOf(await sign()), await statusOf(tokenOf("north"))]).toEqual([503, 200]);
  expect(running.stderr).toContain("cannot be fetched");
  state.isDown = false;
  expect(await statusOf(await sign())).toBe(200);
  state.isDown = true;
  expect(await statusOf(await (await createKey("second")).sign())).toBe(503);
  expect(await statusOf(await sign({ sub: "south" }))).toBe(200);
});

test.each([
  ["refuses us", (res: ServerResponse) => res.writeHead(403).end("Blocked"), "answers with status 403"],
  ["sends a page", (res: ServerResponse) => res.end("<html>"), "answers with no JSON"],
  ["stalls", (res: ServerResponse) => res.write("{"), "did not finish its answer"],
])("the log says why there are no keys from an issuer that %s", async (_what, answer, reason) => {
  const { sign, state, statusOf, running } = await startWithIssuer();
  state.answer = answer;
  expect(await statusOf(await sign())).toBe(503);
  await until(() => running.stderr.includes("cannot be fetched"));
  expect(running.stderr).toContain(`/.well-known/openid-configuration ${reason}`);
});

test("an expired token ends its streams and calls, and a renewed one has the session and the held question", async () => {
  const { sign, client, space } = await startWithIssuer();
  await client({ token: await sign(), era: "modern" }).call("echo");
  const token = await sign({}, 2);
  const modern = client({ token, era: "modern", capabilities });
  const { requestState, inputRequests } = await modern.call("elicit");
  const session = await client({ token }).initialize();
  const streams = [await session.listen(), await client({ token, path: "/sse" }).listen()];
  const calls = [session, modern].map((each) => each.request("tools/call", { name: "hang" }));
  const replies = await Promise.all(calls.map(async (call) => (await call).ended));
  await Promise.all(streams.map((stream) => stream.ended));
  for (const { status, messages } of replies)
    expect([status, messages[0].error.message]).toEqual([200, expect.stringContaining("expired")]);
  await until(() => space.received("code", "notifications/cancelled").length === 2);
  expect((await session.request("ping")).status).toBe(401);

  const renewed = bearer(await sign());
  expect((await session.request("ping", {}, renewed)).status).toBe(200);
  const inputResponses = { [Object.keys(inputRequests)[0]]: { action: "accept", content: { name: "renewed" } } };
  const retry = await modern.request(
    "tools/call",
    { name: "elicit", arguments: {}, requestState, inputResponses },
    renewed,
  );
  expect(textOf((await retry.answer()).result)).toContain("renewed");
});

test("a modern call outlasts its token only if its own person has a newer one with the same access", async () => {
  const { sign, client, space, statusOf } = await startWithIssuer();
  await client({ token: tokenOf("north"), era: "modern" }).call("echo");
  const startCall = async (sub: string, name: string) =>
    client({ token: await sign({ sub }, 4), era: "modern" }).request("tools/call", { name, arguments: { ms: 7000 } });
  const calls = [startCall("renews", "slow"), startCall("moves", "hang"), startCall("leaves", "hang")];
  await until(() => space.received("code", "tools/call").length === 1 + calls.length);
  await statusOf(await sign({ sub: "renews" }));
  await statusOf(await sign({ sub: "moves", groups: ["selling"] }));
  const [renews, ...others] = await Promise.all(calls.map(async (call) => (await (await call).ended).messages.at(-1)));
  expect(textOf(renews.result)).toBe("done");
  for (const { error } of others) expect(error.message).toContain("expired");
}, 30_000);

test("a session's question outlasts its token, and HTTP+SSE goes on with a token that was renewed in time", async () => {
  const { sign, client, origin, space } = await startWithIssuer();
  await client({ token: await sign(), era: "modern" }).call("echo");
  const token = await sign({}, 2);
  const renewed = bearer(await sign());
  const sse = client({ token, path: "/sse" });
  const events = await sse.listen();
  const endpoint = origin + (await until(() => events.endpoint));
  const ping = (id: number) => sse.post({ jsonrpc: "2.0", id, method: "ping" }, renewed, endpoint);
  await ping(1);
  const session = await client({ token, capabilities }).initialize();
  const asked = await session.request("tools/call", { name: "elicit" });
  // Once this call has been cancelled, the time for a renewal is over.
  await session.request("tools/call", { name: "hang" });
  await until(() => space.received("code", "notifications/cancelled").length > 0);

  const result = { action: "accept", content: { name: "late" } };
  await session.post({ jsonrpc: "2.0", id: (await asked.answer()).id, result }, renewed);
  const rest = await session.listen({ ...renewed, "last-event-id": asked.eventIds.at(-1) });
  expect(textOf((await rest.answer()).result)).toContain("late");
  await ping(2);
  await events.next(({ id }) => id === 2);
});

test("groups follow the newest token and the mapping, and a subject is not the user of that name", async () => {
  const { sign, client, writeUsers, oidc, untilStatus } = await startWithIssuer({ groupsClaim: "realm.roles" });
  const withRoles = (...roles: string[]) => sign({ realm: { roles } });
  const session = await client({ token: await withRoles("engineering") }).initialize();
  const statusWith = async (token: string) => (await session.request("ping", {}, bearer(token))).status;
  expect(await session.toolNames()).toEqual(ENG_TOOLS);
  expect(await statusWith(tokenOf("north"))).toBe(404);
  expect(await statusWith(await withRoles("engineering", "selling"))).toBe(200);
  expect(await statusWith(await withRoles("selling"))).toBe(404);

  const token = await withRoles("engineering");
  const stream: Json = await (await client({ token }).initialize()).listen();
  writeUsers({ oidc: { ...oidc, groupsClaim: "realm.roles", groups: {} } });
  await stream.ended;
  await untilStatus(token, 403);
  writeUsers({ oidc: { ...oidc, issuer: "http://id.example.com" } });
  await untilStatus(token, 401);
});
