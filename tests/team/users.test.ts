import { expect, test } from "bun:test";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { afterTest } from "../support/clean-up.ts";
import { type Json, textOf } from "../support/client.ts";
import { send } from "../support/http-client.ts";
import { isAlive } from "../support/processes.ts";
import { TOKEN } from "../support/service.ts";
import { until } from "../support/until.ts";
import { ENG_TOOLS, startTeam, tokenOf, userEntry, usersOf } from "./team.ts";

const ERAS = ["legacy", "modern"] as const;
const users = usersOf({ north: ["eng"], south: ["sales", "eng"], west: ["sales"], none: [] });
const [north, south, west] = ["north", "south", "west"].map(tokenOf);
const capabilities = { elicitation: {} };

test("the user commands add, list, renew and remove a person, and keep the file's comments", async () => {
  const { space, client, origin, untilStatus } = await startTeam('// Ask the platform team.\n{ "users": {} }');
  const add = (...args: string[]) => space.run(["user", "add", ...args]);
  const { stdout } = await add("north", "--group", "eng", "--group", "sales");
  expect(stdout).toMatch(/^\S{43}\n$/);
  const token = stdout.trim();
  expect(space.read("config/users.json")).toStartWith("// Ask the platform team.");
  expect(space.read("config/users.json")).not.toContain(token);
  await untilStatus(token, 200);
  const session = await client({ token }).initialize();

  expect((await add("north", "--group", "eng")).stderr).toContain("--replace");
  expect((await add("east", "--group", "egn")).stderr).toContain('no group "egn"');
  expect(await add("east")).toMatchObject({ status: 2, stdout: "" });
  expect(await add("main token", "--group", "eng")).toMatchObject({ status: 2, stdout: "" });
  const listed = await space.run(["user", "list", "--json"]);
  expect(JSON.parse(listed.stdout)).toEqual([{ name: "north", groups: ["eng", "sales"] }]);

  const renewed = (await add("north", "--replace")).stdout.trim();
  await untilStatus(token, 401);
  expect((await session.request("ping", {}, { authorization: `Bearer ${renewed}` })).status).toBe(200);
  const install = (url: string, given: string) =>
    space.run(["install", "eng", "--client", "cursor", "--url", url, "--token", given], {
      env: { MCP_PROXY_CONFIG_DIR: space.path("colleague") },
    });
  expect((await install(`${origin}/mcp`, token)).stderr).toContain("refuses the token");
  expect(await install(`${origin}/mcp`, renewed)).toMatchObject({ status: 0 });
  expect(space.read("home/.cursor/mcp.json")).toContain(`Bearer ${renewed}`);

  expect((await space.run(["user", "remove", "nort"])).stderr).toContain('"north"');
  expect(await space.run(["user", "remove", "north"])).toMatchObject({ status: 0 });
  await untilStatus(renewed, 401);
});

test("no path shows a person another's groups, or that they exist", async () => {
  const { client, origin, statusOf } = await startTeam({ users }, { eng: { managementTools: true } });
  for (const era of ERAS) {
    const open = (path: string, token = north) => client({ token, era, path }).initialize();
    for (const path of ["/mcp", "/groups/eng/mcp", "/servers/code/mcp"]) {
      const session = await open(path);
      expect(await session.toolNames()).toEqual(ENG_TOOLS);
      const replies = await Promise.all([
        session.request("tools/call", { name: "lead" }),
        session.request("prompts/get", { name: "gree" }),
        session.request("prompts/list"),
        session.request("resources/list"),
        session.request(era === "modern" ? "server/discover" : "ping"),
      ]);
      for (const reply of replies) expect((await reply.ended).text).not.toMatch(/sales|crm|leads|greet|prices/);
    }
    expect(await (await open("/mcp", south)).toolNames()).toEqual([...ENG_TOOLS, "leads"]);
    expect(await (await open("/mcp", TOKEN)).toolNames()).toContain("expand_tool");
    const describe = async (token: string) =>
      (await open("/schemas/mcp", token)).call("get_tool_schema", { tool_name: "leads" });
    expect([(await describe(north)).isError, (await describe(west)).isError]).toEqual([true, undefined]);
  }
  const paths = [
    "/groups/sales/mcp",
    "/groups/nope/mcp",
    "/servers/crm/mcp",
    "/servers/nope/mcp",
    "/status",
    "/status/data",
    "/metrics",
  ];
  const refusals = paths.map(async (path) => {
    const { status, text } = await (await send(origin + path, { headers: { authorization: `Bearer ${north}` } })).ended;
    return `${status} ${text}`;
  });
  expect([...new Set(await Promise.all(refusals))]).toEqual([expect.stringMatching(/^403 /)]);
  expect(await statusOf(tokenOf("none"))).toBe(403);
  expect((await send(`${origin}/.well-known/oauth-protected-resource/mcp`)).status).toBe(404);

  const sse = client({ token: west, path: "/sse" });
  const stream = await sse.listen();
  const endpoint = origin + (await until(() => stream.endpoint));
  const list = { jsonrpc: "2.0", id: 1, method: "tools/list" };
  expect((await client({ token: north }).post(list, {}, endpoint)).status).toBe(404);
  await sse.post(list, {}, endpoint);
  expect((await stream.next(({ id }) => id === 1)).result.tools.map((tool: Json) => tool.name)).toEqual(["leads"]);
});

test("sessions, kept results, links, held questions and updates are their owner's", async () => {
  const { client } = await startTeam(
    { users: { ...users, east: userEntry("east", ["eng"]) } },
    { eng: { maxResultChars: 500 } },
  );
  const [mine, other] = [north, tokenOf("east")].map((token) => client({ token, era: "modern", capabilities }));
  const cut = JSON.stringify(await mine.call("big_text", { size: 5000 }));
  const id = /id\W+([\w-]{6,})/.exec(cut)?.[1];
  expect([(await mine.call("read_result", { id })).isError, (await other.call("read_result", { id })).isError]).toEqual(
    [undefined, true],
  );

  await mine.call("link");
  const uri = "test://code/linked";
  expect((await mine.result("resources/read", { uri })).contents).toHaveLength(1);
  await expect(other.result("resources/read", { uri })).rejects.toThrow("not found");

  const { requestState } = await mine.call("elicit");
  await expect(other.call("elicit", {}, { requestState, inputResponses: {} })).rejects.toThrow("another request");

  const session = await client({ token: north }).initialize();
  expect((await session.request("ping", {}, { authorization: `Bearer ${tokenOf("east")}` })).status).toBe(404);
  const stream = await session.listen();
  await session.result("resources/subscribe", { uri: "test://code/readme" });
  await other.call("touch", { uri: "test://code/readme/prices" });
  await other.call("touch");
  await stream.next(({ params }) => params?.uri === "test://code/readme");
  expect(stream.text).not.toContain("prices");
});

test("a person has one isolated process for all their clients, which never sees a token and ends with them", async () => {
  const { client, writeUsers, space, running } = await startTeam({ users }, { backend: { isolate: true } });
  const inspect = async (token: string, era: Json) =>
    textOf(await (await client({ token, era }).initialize()).call("inspect"));
  const texts = [await inspect(north, "legacy"), await inspect(north, "modern"), await inspect(south, "legacy")];
  const [first, second, others] = texts.map((text) => JSON.parse(text).pid);
  expect(first).toBe(second);
  expect(first).not.toBe(others);
  writeUsers({ users: { south: users.south } });
  await until(() => !isAlive(first));
  expect(isAlive(others)).toBe(true);
  expect([...texts, space.read("code.journal"), running.stderr].join()).not.toContain("the-token-of");
});

test.each([
  ["is removed", {}],
  ["loses the group", usersOf({ south: ["sales"] })],
])("when a person %s, their streams, calls and held questions end", async (_what, after) => {
  const { client, writeUsers, space, origin } = await startTeam({ users });
  const modern = client({ token: south, era: "modern", capabilities });
  const { requestState } = await modern.call("elicit");
  const legacy = await client({ token: south }).initialize();
  const sse = client({ token: south, path: "/sse" });
  const streams = [
    await legacy.listen(),
    await sse.listen(),
    await modern.request("subscriptions/listen", { notifications: {} }),
  ];
  const hang = { name: "hang" };
  await sse.post(
    { jsonrpc: "2.0", id: 1, method: "tools/call", params: hang },
    {},
    origin + (await until(() => streams[1].endpoint)),
  );
  const calls = [legacy.request("tools/call", hang), modern.request("tools/call", hang)];
  const bystander = await client({ token: north }).initialize();
  await until(() => space.received("code", "tools/call").length === 4);

  writeUsers({ users: { north: users.north, ...after } });
  for (const call of [...calls, streams[1]]) expect((await (await call).answer()).error.message).toContain("no longer");
  await Promise.all(streams.map((stream) => stream.ended));
  await until(() => space.received("code", "notifications/cancelled").length === 4);
  expect(textOf(await bystander.call("echo", { text: "still here" }))).toBe("still here");

  writeUsers({ users });
  await until(() => modern.call("echo"));
  expect((await legacy.request("ping")).status).toBe(404);
  await expect(modern.call("elicit", {}, { requestState })).rejects.toThrow("unknown, used or expired");
});

test("a file that cannot be used lets no person in, and sessions go on once it is mended", async () => {
  const { client, writeUsers, untilStatus, statusOf, space, running } = await startTeam({ users });
  const session = await client({ token: north }).initialize();
  const text = JSON.stringify({ users });
  const file = space.path("config/users.json");
  const faults = [
    () => writeUsers(text.slice(0, -1)),
    () => writeUsers({ users, revoked: ["north"] }),
    () => writeUsers(`{"users":{},${text.slice(1)}`),
    () => writeUsers(Buffer.from(text, "utf16le")),
    () => [rmSync(file), mkdirSync(file)],
  ];
  for (const spoil of faults) {
    spoil();
    await untilStatus(north, 401);
    expect(await statusOf(TOKEN)).toBe(200);
    rmSync(file, { recursive: true });
    writeUsers(`\uFEFF${JSON.stringify({ users }, null, 2).replaceAll("\n", "\r\n")}`);
    await untilStatus(north, 200);
  }
  expect(running.stderr).toMatch(/users\.json:\d+:\d+: Unknown key "revoked"/);
  expect(textOf(await session.call("echo", { text: "back" }))).toBe("back");
});

test("a faulty entry shuts out that person alone, and a project's users.json counts for nothing", async () => {
  const faulty = { north: { ...users.north, disabled: true }, west: users.west, twin: users.west, south: users.south };
  const { statusOf, space: own } = await startTeam({ users: faulty });
  const stdout = expect.stringMatching(/Unknown key "disabled".*"west" has the same token/s);
  expect(await own.run(["validate"])).toMatchObject({ status: 1, stdout });
  expect(await Promise.all([north, west, south].map((token) => statusOf(token)))).toEqual([401, 401, 200]);

  const { space } = await startTeam({ users });
  const other = await startTeam(undefined, { args: ["--project-dir", space.configDir] });
  expect(await other.statusOf(north)).toBe(401);
});

test("another's faulty entry does not keep a removed person's session and process", async () => {
  const faulty = { south: { ...users.south, disabled: true } };
  const team = await startTeam({ users: { north: users.north, ...faulty } }, { backend: { isolate: true } });
  const session = await team.client({ token: north }).initialize();
  const { pid } = JSON.parse(textOf(await session.call("inspect")));
  team.writeUsers({ users: faulty });
  await until(() => !isAlive(pid));
  team.writeUsers({ users });
  await team.untilStatus(north, 200);
  expect((await session.request("ping")).status).toBe(404);
});

test("one person cannot use up everyone's sessions or held calls", async () => {
  const { client, space } = await startTeam({ users }, { env: { MCP_PROXY_MAX_SESSIONS: "8" } });
  for (let i = 0; i < 10; i++) await client({ token: north }).initialize();
  for (let i = 0; i < 2; i++) await (await client({ token: north }).initialize()).listen();
  expect((await client({ token: north }).greet()).status).toBe(429);
  expect((await client({ token: south }).greet()).status).toBe(200);

  space.configure({ mcpServers: { code: space.backend("new", { era: "modern" }), crm: space.backend("crm") } });
  const [greedy, other] = [north, south].map((token) => client({ token, era: "modern", capabilities }));
  await until(async () => textOf(await other.call("inspect")).includes('"new"'));
  const { requestState, inputRequests } = await other.call("elicit");
  for (let i = 0; i < 21; i++) await Promise.all(Array.from({ length: 50 }, () => greedy.call("elicit")));
  // Only a call that is still held knows that its state is not another's.
  await expect(greedy.call("elicit", {}, { requestState })).rejects.toThrow("another request");
  const inputResponses = { [Object.keys(inputRequests)[0]]: { action: "accept", content: { name: "kept" } } };
  expect(textOf(await other.call("elicit", {}, { requestState, inputResponses }))).toContain("kept");
});

test("a tool that one person's process adds is not listed to another", async () => {
  const eng = { tools: [{ serverName: "code", originalName: "*", prefix: "" }] };
  const { client } = await startTeam({ users }, { backend: { isolate: true }, eng });
  const [mine, other, main] = [north, south, TOKEN].map((token) => client({ token, era: "modern" }));
  await other.toolNames();
  await mine.call("add_tool", { name: "private" });
  await until(async () => (await mine.toolNames()).includes("private"));
  for (const someoneElse of [other, main]) expect(await someoneElse.toolNames()).not.toContain("private");
});

test("calls that hold no response open count against a person's limit, and a cancellation still gets through", async () => {
  const { client, origin } = await startTeam({ users });
  const sse = client({ token: north, path: "/sse" });
  const stream = await sse.listen();
  const endpoint = origin + (await until(() => stream.endpoint));
  const post = async (body: unknown) => (await sse.post(body, {}, endpoint)).status;
  const hang = (id: number) => ({ jsonrpc: "2.0", id, method: "tools/call", params: { name: "hang" } });
  for (let from = 0; from < 1000; from += 50) await post(Array.from({ length: 50 }, (_, i) => hang(from + i)));
  expect(await post(hang(1000))).toBe(429);
  expect((await client({ token: south }).greet()).status).toBe(200);
  await post({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 0 } });
  expect(await post(hang(1000))).toBe(202);
});

test("a request whose body comes after its sender's removal does not run", async () => {
  const { client, port, writeUsers, untilStatus, space } = await startTeam({ users });
  const { headers } = await client({ token: north }).initialize();
  const body = JSON.stringify({ jsonrpc: "2.0", id: 9, method: "tools/call", params: { name: "echo" } });
  const lines = Object.entries({
    ...headers,
    host: "localhost",
    "content-length": body.length,
    expect: "100-continue",
  });
  const socket = connect(port, "127.0.0.1").setEncoding("utf8");
  afterTest(() => socket.destroy());
  socket.write(`POST /mcp HTTP/1.1\r\n${lines.map(([name, value]) => `${name}: ${value}\r\n`).join("")}\r\n`);
  await once(socket, "data");
  writeUsers({});
  await untilStatus(north, 401);
  socket.write(body);
  expect((await once(socket, "data"))[0]).toStartWith("HTTP/1.1 401");
  expect(space.received("code", "tools/call")).toEqual([]);
});
