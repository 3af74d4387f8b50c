import { expect, test } from "bun:test";
import { type Json, textOf } from "../support/client.ts";
import { HttpClient, type HttpClientOptions, send } from "../support/http-client.ts";
import { freePort, startService, TOKEN } from "../support/service.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";
import { signIn, startProvider } from "../team/sign-in.ts";
import { startIssuer } from "../team/team.ts";
import { addPrefix, startNginx } from "./nginx.ts";

const properties = { tenant: { type: "string", "x-mcp-header": "tenant_id.eu" } };
const TOOLS = [
  "echo",
  "slow",
  "hang",
  "elicit",
  "inspect",
  { name: "query", inputSchema: { type: "object", properties } },
];
/** Every test client has one address, so a header stands in for it. */
const ADDRESSES = Array.from({ length: 16 }, (_, i) => `10.0.0.${i + 1}`);

async function startReplica(name: string) {
  const space = new Workspace();
  const groups = { eng: { tools: [{ serverName: "one", originalName: "*", prefix: "" }] } };
  space.configure({ mcpServers: { one: space.backend(name, { tools: TOOLS }) }, groups });
  const service = await startService(space, ["serve", "eng"], { env: { MCP_PROXY_REPLICA: name } });
  const texts = () => space.received(name, "tools/call").map(({ params }) => params.arguments.text);
  return { ...service, space, texts };
}

async function startFleet(prefix = "") {
  const [a, b] = await Promise.all([startReplica("a"), startReplica("b")]);
  const space = new Workspace();
  const port = await freePort();
  const ports: Record<string, number> = { 8001: a.port, 8002: b.port, 8080: port };
  startNginx(space, (shipped) =>
    addPrefix(shipped, prefix)
      .replace(/(?<=:)80\d\d/g, (old) => String(ports[old]))
      .replace("$remote_addr", "$http_x_address"),
  );
  const origin = `http://127.0.0.1:${port}`;
  await until(async () => (await fetch(`${origin}${prefix}/healthz`)).ok, "nginx");
  const client = (address: string, options: HttpClientOptions = {}, path = "/mcp") =>
    new HttpClient(origin + path, { token: TOKEN, headers: { "x-address": address }, ...options });
  return { a, b, origin, client };
}

const replicaOf = (result: Json) => JSON.parse(textOf(result)).name;

test("a legacy session stays on its replica when its client's address changes", async () => {
  const { client } = await startFleet();
  const homes = new Set();
  for (const address of ADDRESSES) {
    const session = await client(address).initialize();
    const home = session.sessionId?.[0];
    homes.add(home);
    for (const moved of ADDRESSES.slice(0, 4)) {
      const received = await session.request("tools/call", { name: "inspect" }, { "x-address": moved });
      expect(replicaOf((await received.answer()).result)).toBe(home);
    }
  }
  expect(homes).toEqual(new Set(["a", "b"]));
});

test.each(["", "/tools"])(
  "an HTTP+SSE session's posts reach the replica that holds its stream, at %j",
  async (prefix) => {
    const { client, origin } = await startFleet(prefix);
    for (const address of ADDRESSES) {
      const stream = await client(address, {}, `${prefix}/sse`).listen();
      const endpoint = origin + (await until(() => stream.endpoint));
      const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "inspect" } };
      expect((await client("10.9.9.9").post(call, {}, endpoint)).status).toBe(202);
      expect(endpoint).toContain(`sessionId=${replicaOf((await stream.next(({ id }) => id === 1)).result)}.`);
    }
  },
);

test("a status link reaches the replica that made it, pasted or with the public address put in", async () => {
  const { a, b, origin } = await startFleet();
  for (const { link, space } of [a, b]) {
    const pasted = new URLSearchParams({ key: (await space.run(["token", "--link"])).stdout.trim() });
    for (const query of [new URL(link).search, `?${pasted}`])
      expect((await send(`${origin}/status${query}`)).status).toBe(303);
  }
});

test("a modern call's follow-up round reaches the replica that holds the call", async () => {
  const { client, a, b } = await startFleet();
  for (const address of ADDRESSES) {
    const modern = client(address, { era: "modern", capabilities: { elicitation: {} } });
    const { inputRequests, requestState } = await modern.call("elicit");
    const inputResponses = { [Object.keys(inputRequests)[0]]: { action: "accept", content: { name: address } } };
    expect(textOf(await modern.call("elicit", {}, { inputResponses, requestState }))).toContain(address);
  }
  expect(a.texts().length + b.texts().length).toBe(ADDRESSES.length);
  expect(Math.min(a.texts().length, b.texts().length)).toBeGreaterThan(0);
});

test("a header with an underscore or a dot in its name gets through", async () => {
  const modern = (await startFleet()).client("", { era: "modern" });
  const params = { name: "query", arguments: { tenant: "north" } };
  expect((await modern.request("tools/call", params, { "mcp-param-tenant_id.eu": "north" })).status).toBe(200);
});

test("stopping a replica under load loses no call and repeats none", async () => {
  const { client, a, b } = await startFleet();
  const answered: string[] = [];
  let limit = 4000;
  const work = async (address: string, i: number) => {
    const open = () => client(address, { era: i % 2 ? "modern" : "legacy" }).initialize();
    let session = await open();
    for (let n = 0; answered.length < limit; n++) {
      const text = `${address} ${n}`;
      const received = await (await session.request("tools/call", { name: "slow", arguments: { ms: 20, text } })).ended;
      if (received.status === 404) session = await open();
      else {
        expect(received.text).toContain("done");
        answered.push(text);
      }
    }
  };
  const load = Promise.all(ADDRESSES.map(work));
  await Promise.race([load, until(() => a.texts().length > 20 && b.texts().length > 20)]);
  a.running.child.kill("SIGTERM");
  expect(await a.running.finished).toMatchObject({ status: 0 });
  limit = answered.length + 100;
  await load;
  expect([...a.texts(), ...b.texts()].sort()).toEqual(answered.sort());
});

test("a call on a replica that is killed fails, and is not sent to the other", async () => {
  const { client, a, b, origin } = await startFleet();
  const replies = ADDRESSES.map((text) =>
    client(text, { era: "modern" }).request("tools/call", { name: "hang", arguments: { text } }),
  );
  for (const reply of replies) reply.catch(() => {});
  await until(() => a.texts().length + b.texts().length === ADDRESSES.length);
  a.running.child.kill("SIGKILL");
  for (const text of a.texts()) expect((await replies[ADDRESSES.indexOf(text)]).status).toBe(502);
  expect(textOf(await client(a.texts()[0], { era: "modern" }).call("echo", { text: "after" }))).toBe("after");
  expect([...a.texts(), ...b.texts()].sort()).toEqual([...ADDRESSES, "after"].sort());
  expect((await send(`${origin}/healthz`)).status).toBe(200);
});

async function trustIssuer({ a, b }: Awaited<ReturnType<typeof startFleet>>, oidc: object) {
  for (const { space, origin } of [a, b]) {
    space.write("config/users.json", { oidc });
    await until(async () => (await fetch(`${origin}/.well-known/oauth-protected-resource`)).ok);
  }
}

test.each(["1.x", "2.x modern"] as const)(
  "the official %s client signs in, and its token may expire while a question is open",
  async (kind) => {
    const fleet = await startFleet();
    await trustIssuer(fleet, await startProvider(fleet.origin, 3));
    const { client, tokens } = await signIn(kind, `${fleet.origin}/mcp`, async () => {
      const probe = fleet.client("", { era: "modern", token: tokens.at(-1).access_token });
      await until(async () => (await probe.request("tools/list")).status === 401);
      return { action: "accept", content: { name: "after the renewal" } };
    });
    expect(textOf(await client.callTool({ name: "elicit", arguments: {} }))).toContain("after the renewal");
    expect(tokens.length).toBeGreaterThan(1);
    expect(fleet.a.texts().length + fleet.b.texts().length).toBe(1);
  },
  30_000,
);

test("a renewed token reaches the replica that holds the call, and an issuer that is down takes no replica out", async () => {
  const fleet = await startFleet();
  const { oidc, sign, state } = await startIssuer();
  await trustIssuer(fleet, oidc);
  state.isDown = true;
  expect((await fleet.client("", { era: "modern", token: await sign() }).request("tools/list")).status).toBe(503);
  state.isDown = false;
  for (const address of ADDRESSES) {
    const call = async (more = {}) =>
      fleet
        .client(address, { era: "modern", capabilities: { elicitation: {} }, token: await sign() })
        .call("elicit", {}, more);
    const { inputRequests, requestState } = await call();
    const inputResponses = { [Object.keys(inputRequests)[0]]: { action: "accept", content: { name: address } } };
    expect(textOf(await call({ inputResponses, requestState }))).toContain(address);
  }
  expect(Math.min(fleet.a.texts().length, fleet.b.texts().length)).toBeGreaterThan(0);
}, 30_000);
