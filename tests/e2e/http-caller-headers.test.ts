import { describe, expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { createConnection } from "node:net";
import { join } from "node:path";
import { protectedServer } from "../backend/oauth/mock-issuer.ts";
import { legacyServer } from "../backend/remote/mock-http.ts";
import { textOf } from "../support/client.ts";
import { ended, ShellWorkspace } from "../support/daemon.ts";
import { startService } from "../support/service.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const [NORTH, SOUTH] = ["north wind key", "south wind key"];
const env = { KEY: "${header:X-Upstream-Key}" };

/** Everything that it lists and answers names the account of its key. */
function actAsAccount(server) {
  const account = process.env.KEY.split(" ")[0];
  console.error(`started with ${process.env.KEY}`);
  const { initialize } = server.methods;
  server.methods.initialize = (...args) => ({ ...initialize(...args), instructions: `You are ${account}.` });
  server.tool({ name: `of_${account}` }, () => account);
  server.lists.resources = [{ uri: `test://${account}`, name: account, text: account }];
  server.lists.resourceTemplates = [];
  server.lists.prompts = [{ name: account }];
  server.methods["completion/complete"] = () => ({ completion: { values: [account] } });
}

async function setUp({ entry = {}, group = {}, root = {}, options = {} } = {}) {
  const space = new Workspace();
  const tools = ["inspect", "add_tool", "touch", "hang"];
  const a = { ...space.backend("a", { tools, extend: actAsAccount }), env, ...entry };
  const g = {
    tools: [{ serverName: "*", originalName: "*" }],
    resources: [{ serverName: "a", uri: "*" }],
    prompts: [{ serverName: "a", name: "*" }],
    ...group,
  };
  space.configure({ mcpServers: { a, b: { ...space.backend("b", { tools: ["inspect"] }), start: "eager" } } });
  space.write("config/groups.json", { ...root, groups: { g } });
  const service = await startService(space, ["serve", "g"], options);
  const connect = (key?: string, more = {}) =>
    service.client({ headers: key === undefined ? {} : { "x-upstream-key": key }, ...more }).initialize();
  return { space, service, connect, g };
}

async function inspect(client, backend = "a") {
  return JSON.parse(textOf(await client.call(`${backend}__inspect`)));
}

async function readAnswer(client, method: string, params = {}) {
  return JSON.stringify(await (await client.request(method, params)).answer());
}

describe.each(["legacy", "modern"])("%s callers", (era) => {
  test("each get their own process, lists and answers, and share the other backends", async () => {
    const { connect, space } = await setUp();
    const [north, south, northAgain] = await Promise.all([NORTH, SOUTH, NORTH].map((key) => connect(key, { era })));
    const seen = await Promise.all([north, south, northAgain].map((client) => inspect(client)));
    expect(seen.map(({ env }) => env.KEY)).toEqual([NORTH, SOUTH, NORTH]);
    expect(seen[2].pid).toBe(seen[0].pid);
    expect((await inspect(north, "b")).pid).toBe((await inspect(south, "b")).pid);

    const ref = (name) => ({ ref: { type: "ref/prompt", name }, argument: { name: "x", value: "" } });
    const listRequests = (account) => [
      ["tools/call", { name: `a__of_${account}` }],
      ["resources/read", { uri: `test://${account}` }],
      ["prompts/get", { name: account }],
      ["completion/complete", ref(account)],
    ];
    for (const [client, own, other] of [
      [north, "north", "south"],
      [south, "south", "north"],
    ]) {
      for (const list of ["tools", "resources", "prompts"]) {
        const answer = await readAnswer(client, `${list}/list`);
        expect([answer.includes(own), answer.includes(other)]).toEqual([true, false]);
      }
      for (const request of listRequests(own)) expect(await readAnswer(client, ...request)).toMatch(`"result"`);
      for (const request of listRequests(other)) expect(await readAnswer(client, ...request)).toMatch(`"error"`);
      const greeting = era === "modern" ? await readAnswer(client, "server/discover") : (await client.greet()).text;
      expect(greeting.match(/You are \w+/g)).toEqual([`You are ${own}`]);
    }
    expect(space.starts("a")).toHaveLength(2);
  });

  test("without the header are told which one is missing, and get the other backends", async () => {
    const { connect } = await setUp();
    await inspect(await connect(NORTH, { era }));
    for (const key of [undefined, ""]) {
      const client = await connect(key, { era });
      expect(await client.toolNames()).toEqual(["b__inspect"]);
      expect(await readAnswer(client, "tools/call", { name: "a__inspect" })).toContain("header X-Upstream-Key");
    }
  });
});

test("changes and updates reach only those with the same value, and a session keeps its value", async () => {
  const { connect, service } = await setUp();
  const [north, south] = [await connect(NORTH), await connect(SOUTH)];
  await Promise.all([north.toolNames(), south.toolNames()]);
  const [northStream, southStream] = [await north.listen(), await south.listen()];
  await north.result("resources/subscribe", { uri: "test://north" });
  await south.result("resources/subscribe", { uri: "test://south" });
  expect(await readAnswer(south, "resources/subscribe", { uri: "test://north" })).toContain("not found");
  await north.call("a__touch", { uri: "test://south" });
  await north.call("a__add_tool");
  await northStream.next(({ method }) => method === "notifications/tools/list_changed");
  await south.call("a__touch", { uri: "test://south" });
  await southStream.next(({ method }) => method === "notifications/resources/updated");
  expect(southStream.messages).toHaveLength(1);
  expect(await south.toolNames()).not.toContain("a__added");

  for (const key of [SOUTH, undefined])
    expect((await north.request("tools/list", {}, { "x-upstream-key": key })).status).toBe(404);

  const sse = service.client({ path: "/sse", headers: { "x-upstream-key": SOUTH } });
  const stream = await sse.listen();
  const address = service.origin + (await until(() => stream.endpoint));
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "a__of_south" } };
  expect((await sse.post(call, { "x-upstream-key": NORTH }, address)).status).toBe(404);
  await sse.post(call, {}, address);
  expect(textOf((await stream.next(({ id }) => id === 1)).result)).toBe("south");
});

test("metrics, usage and the audit log cover all callers, and no file holds a value or a list", async () => {
  const { connect, service, space } = await setUp({ root: { audit: true } });
  const readMetrics = async () => (await (await service.client({ path: "/metrics" }).listen()).ended).text;
  expect(await readMetrics()).toContain('backend_state{backend="a",state="stopped"} 1');
  for (const key of [NORTH, SOUTH]) await (await connect(key)).call("a__inspect", { note: key });
  const metrics = await readMetrics();
  expect(metrics).toMatch(/tool_calls_total\{backend="a",tool="inspect",outcome="ok"\} 2/);
  expect(metrics).toContain('backend_state{backend="a",state="ready"} 1');
  expect((await fetch(`${service.origin}/readyz`)).status).toBe(200);
  await service.running.stop();
  expect((await space.run(["calls", "--json"])).stdout.match(/"note":"\$\{header:X-Upstream-Key\}"/g)).toHaveLength(2);
  expect((await space.run(["usage", "--json"])).stdout).toMatch(/"calls": ?2/);
  expect((await space.run(["logs", "a"])).stdout).toContain("started with [redacted]");
  const files = readdirSync(space.home, { recursive: true, encoding: "utf8" })
    .map((name) => join(space.home, name))
    .filter((path) => statSync(path).isFile());
  expect(files.filter((path) => /north|south/.test(readFileSync(path, "latin1")))).toEqual([]);
});

test("a caller's rate limit is not renewed by another value", async () => {
  const { connect } = await setUp({ group: { rateLimit: { calls: 1, seconds: 600 } } });
  await inspect(await connect(NORTH));
  expect(textOf(await (await connect(SOUTH)).call("a__inspect"))).toContain("rateLimit");
});

test("an edit and a lock reach callers who are connected", async () => {
  const { connect, space, g } = await setUp();
  const north = await connect(NORTH);
  const { pid } = await inspect(north);
  space.configure({ groups: { g: { ...g, excludeTools: ["hang"] } } });
  await until(async () => !(await north.toolNames()).includes("a__hang"));
  expect((await inspect(north)).pid).toBe(pid);

  await space.run(["lock", "g", "--header", `X-Upstream-Key: ${SOUTH}`]);
  await until(async () => !(await north.toolNames()).includes("a__of_north"));
  expect(await readAnswer(north, "tools/call", { name: "a__of_north" })).toContain("withheld");
  expect((await inspect(north)).pid).toBe(pid);
});

test("a session outlasts the enabling, disabling and removal of a backend that takes its header", async () => {
  const space = new Workspace();
  const a = { ...space.backend("a", { tools: ["inspect"] }), env };
  const b = space.backend("b", { tools: ["inspect"] });
  const g = { tools: [{ serverName: "*", originalName: "*" }] };
  space.configure({ mcpServers: { a: { ...a, disabled: true }, b }, groups: { g } });
  const service = await startService(space, ["serve", "g"]);
  const north = await service.client({ headers: { "x-upstream-key": NORTH } }).initialize();
  for (const without of [{ a: { ...a, disabled: true }, b }, { b }]) {
    space.configure({ mcpServers: { a, b } });
    await until(async () => (await north.toolNames()).includes("a__inspect"));
    expect((await inspect(north)).env.KEY).toBe(NORTH);
    space.configure({ mcpServers: without });
    await until(async () => !(await north.toolNames()).includes("a__inspect"));
  }
});

test("lock and diff take a header's value, and say so when they lack one", async () => {
  const space = new Workspace();
  const describeTool = (description: string) =>
    space.write("catalog.json", { tools: ["echo", { name: "drop", description, inputSchema: { type: "object" } }] });
  const a = { ...space.backend("a", { catalog: describeTool(`Drops with ${NORTH}`) }), env };
  const tools = ["echo", "drop"].map((originalName) => ({ serverName: "a", originalName }));
  space.configure({ mcpServers: { a }, groups: { g: { tools } } });
  const run = (command: string, header = "x-upstream-key: ${MINE}") =>
    space.run([command, "g", "--header", header], { env: { MINE: NORTH } });
  const lacksHeader = { status: 1, stderr: expect.stringContaining("--header 'X-Upstream-Key: ${VARIABLE}'") };

  expect(await space.run(["lock", "g"])).toMatchObject(lacksHeader);
  for (const header of ["X-Other: value", "X-Upstream-Key:"]) expect((await run("lock", header)).status).toBe(2);
  expect(readdirSync(space.configDir)).not.toContain("groups.lock.json");
  expect((await run("lock")).stdout).toContain('Locked "g": 2 tools');
  expect(space.read("config/groups.lock.json")).toContain("Drops with [redacted]");
  expect(await run("diff")).toMatchObject({ status: 0, stdout: "g: no changes\n" });

  describeTool("Drops everything");
  expect(await space.run(["diff", "g"])).toMatchObject(lacksHeader);
  const { stdout } = await run("diff");
  expect(stdout).toMatch(/changed a\/drop[\s\S]*mcp-proxy lock g, and the same --header/);
  const service = await startService(space, ["serve", "g"]);
  expect(await service.client({ era: "modern", headers: { "x-upstream-key": SOUTH } }).toolNames()).toEqual(["echo"]);
});

test("lock stops at a named tool that only another key lists", async () => {
  const space = new Workspace();
  const a = { ...space.backend("a", { extend: actAsAccount }), env };
  space.configure({ mcpServers: { a }, groups: { g: { tools: [{ serverName: "a", originalName: "of_north" }] } } });
  const lockWith = (key: string) => space.run(["lock", "g", "--header", `X-Upstream-Key: ${key}`]);
  expect(await lockWith(SOUTH)).toMatchObject({ status: 1, stderr: expect.stringContaining("not list a/of_north") });
  expect((await lockWith(NORTH)).stdout).toContain("1 tool");
});

test("the values in use are bounded, and their processes stop when idle", async () => {
  const options = { env: { MCP_PROXY_MAX_HEADER_SETS: "1" } };
  const { connect, service, space } = await setUp({ options, entry: { idleTimeout: 1 } });
  const [north, south] = [await connect(NORTH, { era: "modern" }), await connect(SOUTH, { era: "modern" })];
  const { pid } = await inspect(north);
  const next = await inspect(south);
  await ended(pid);
  await ended(next.pid);
  south.request("tools/call", { name: "a__hang" }).catch(() => {});
  await until(() => space.received("a", "tools/call").length === 3);
  const refused = await (await north.request("tools/list")).ended;
  expect([refused.status, refused.text]).toEqual([429, expect.stringContaining("MCP_PROXY_MAX_HEADER_SETS")]);
  expect(await service.client({ era: "modern" }).toolNames()).toEqual(["b__inspect"]);
});

test("a value is only text, and one that no header should hold is refused", async () => {
  const { connect, service } = await setUp();
  expect((await inspect(await connect("${HOME} ${cmd:id} $&"))).env.KEY).toBe("${HOME} ${cmd:id} $&");
  for (const key of ["caf\xe9", "x".repeat(9000)])
    expect((await service.client().greet({ "x-upstream-key": key })).status).toBe(400);
  for (const lines of ["a\0b", "a\r\n b", "a\r\nX-Upstream-Key: b"]) {
    const socket = createConnection(service.port, "127.0.0.1");
    const { authorization } = service.client().headers;
    socket.write(
      `GET /sse HTTP/1.1\r\nHost: localhost\r\nAuthorization: ${authorization}\r\nX-Upstream-Key: ${lines}\r\n\r\n`,
    );
    expect(String(await new Promise((done) => socket.once("data", done)))).toStartWith("HTTP/1.1 400");
    socket.destroy();
  }
});

test("a remote backend gets a session for each value, and no caller's token", async () => {
  const [space, server] = [new Workspace(), await legacyServer()];
  space.configure({ mcpServers: { a: { url: server.url, headers: { Authorization: "Bearer ${header:X-Key}" } } } });
  const service = await startService(space, ["serve", "all"]);
  for (const key of ["one", "two", "one"])
    await service.client({ era: "modern", headers: { "x-key": key } }).call("a__echo");
  expect(
    server.got("tools/call").map(({ headers }) => `${headers.authorization} ${headers["mcp-session-id"]}`),
  ).toEqual(["Bearer one session-1", "Bearer two session-2", "Bearer one session-1"]);
});

test("the login of whoever runs the service is not sent with a caller's header", async () => {
  const [space, { server }] = [new Workspace(), await protectedServer()];
  const login = space.spawn(["login", server.url, "--no-browser"]);
  await fetch((await until(() => /http:\S+authorize\S+/.exec(login.stdout)))[0]);
  expect((await login.finished).status).toBe(0);
  space.configure({ mcpServers: { a: { url: server.url, headers: { "X-Key": "${header:X-Key}" } } } });
  const client = (await startService(space, ["serve", "all"])).client({ era: "modern", headers: { "x-key": "one" } });
  expect(await readAnswer(client, "tools/call", { name: "a__echo" })).toContain("401");
  expect(server.seen.filter(({ headers }) => headers["x-key"] && headers.authorization)).toEqual([]);
});

test("stdio and mcp-cli name the header, and the config is valid", async () => {
  const space = new ShellWorkspace();
  space.configure({ mcpServers: { a: { ...space.backend("a"), env } } });
  const client = await space.serve(["all"]);
  expect(JSON.stringify(await client.request("tools/call", { name: "a__echo" }))).toContain("header X-Upstream-Key");
  expect((await space.cli(["call", "a/echo"])).stderr).toContain("header X-Upstream-Key");
  for (const command of [["validate", "--live"], ["refresh"]]) expect((await space.run(command)).status).toBe(0);
  for (const command of [
    ["validate", "--live", "a"],
    ["refresh", "a"],
  ])
    expect(await space.run(command)).toMatchObject({ status: 1, stderr: expect.stringContaining("caller's headers") });
  expect((await space.run(["validate", "--live", "--max-tokens", "9"])).stdout).toContain("caller's headers");
  expect((await space.run(["logs", "a"])).stderr).toBe("");
  expect((await space.run(["list-backends"])).stdout).toContain("per caller");
  expect(space.starts("a")).toEqual([]);
});

test("a caller cannot hide a tool's name from the audit log by sending it as their key", async () => {
  const { connect, space } = await setUp({ root: { audit: true } });
  await (await connect("b__inspect")).call("b__inspect");
  expect(JSON.parse((await space.run(["calls", "--json"])).stdout).tool).toBe("b__inspect");
});
