import { expect, test } from "bun:test";
import { Client as Client2, StreamableHTTPClientTransport as Http2 } from "@modelcontextprotocol/client";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport as Sse1 } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { afterTest } from "../support/clean-up.ts";
import { type Json, textOf } from "../support/client.ts";
import { isAlive } from "../support/processes.ts";
import { everythingOf, servedGroups } from "../support/served.ts";
import { startService, TOKEN } from "../support/service.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const capabilities = { elicitation: {} };

test.each([
  ["1.x", "/mcp", Http1, undefined],
  ["1.x", "/sse", Sse1, undefined],
  ["2.x legacy", "/mcp", Http2, "legacy"],
  ["2.x modern", "/mcp", Http2, { pin: "2026-07-28" }],
] as const)("the official %s client lists, calls and is asked at %s", async (_name, path, Transport, mode) => {
  const { origin } = await servedGroups();
  const identity = { name: "sdk-test", version: "1" };
  const client: Json = mode
    ? new Client2(identity, { capabilities, versionNegotiation: { mode } })
    : new Client1(identity, { capabilities });
  client.setRequestHandler(mode ? "elicitation/create" : ElicitRequestSchema, () => ({
    action: "accept",
    content: { name: "Sam" },
  }));
  afterTest(() => client.close());
  await client.connect(
    new Transport(new URL(origin + path), { requestInit: { headers: { authorization: `Bearer ${TOKEN}` } } }),
  );
  expect((await client.listTools()).tools.at(-1).name).toBe("say");
  expect(textOf(await client.callTool({ name: "elicit" }))).toContain("Sam");
});

test("clients that use equal ids and progress tokens each get only their own", async () => {
  const { client, space } = await servedGroups();
  const sessions = await Promise.all(
    ["legacy", "legacy", "modern", "modern"].map((era: Json) => client({ era }).initialize()),
  );
  const replies = await Promise.all(
    sessions.map(async (session, i) => {
      const params = { name: "slow", arguments: { ms: 100, steps: i + 1 }, _meta: { progressToken: 1 } };
      return (await (await session.request("tools/call", params)).ended).messages;
    }),
  );
  const totals = replies.map((messages) => messages.slice(0, -1).map(({ params }) => params.total));
  expect(totals).toEqual([[1], [2, 2], [3, 3, 3], [4, 4, 4, 4]]);
  expect(space.starts("a")).toHaveLength(1);
});

test("a log or a question reaches its own client or nobody", async () => {
  const { client } = await servedGroups();
  const [mine, other] = await Promise.all([1, 2].map(() => client({ capabilities }).initialize()));
  const othersStream = await other.listen();
  expect((await (await mine.request("tools/call", { name: "log" })).ended).text).toContain("a log line");
  const busy = await other.request("tools/call", {
    name: "slow",
    arguments: { ms: 60_000 },
    _meta: { progressToken: 1 },
  });
  expect((await (await mine.request("tools/call", { name: "elicit" })).ended).text).toContain(
    "cannot tell which client",
  );
  expect([...othersStream.messages, ...busy.messages].map(({ method }) => method)).toEqual(["notifications/progress"]);
});

test("an isolated backend runs once for each session and each token, and ends with its session", async () => {
  const { client, space } = await servedGroups({ entry: { isolate: true } });
  const token = (await space.run(["token", "one"], { env: { MCP_PROXY_TOKEN: TOKEN } })).stdout.trim();
  const kinds = [
    {},
    {},
    { era: "modern" },
    { era: "modern" },
    { era: "modern", path: "/groups/one/mcp", token },
  ] as const;
  const sessions = await Promise.all(kinds.map((options) => client(options).initialize()));
  const pids = await Promise.all(
    sessions.map(async (session) => JSON.parse(textOf(await session.call("inspect"))).pid),
  );
  expect(pids[2]).toBe(pids[3]);
  expect(new Set(pids).size).toBe(4);
  await sessions[0].end();
  await until(() => !isAlive(pids[0]));
  expect(pids.slice(1).every(isAlive)).toBe(true);
});

test("each backend has a path with its own tool names, and /schemas/mcp explains them all", async () => {
  const space = new Workspace();
  const odd = "my tools/100%";
  const mcpServers = {
    a: space.backend("a", { tools: ["echo"] }),
    [odd]: space.backend("odd", { tools: ["echo"] }),
    c: space.backend("c"),
  };
  space.configure({ mcpServers, groups: { "a b": everythingOf("a"), second: everythingOf(odd) } });
  const { client } = await startService(space, ["serve", "a b", "second", "--exposure", "stub"]);
  const at = (path: string) => client({ path, era: "modern" });
  expect(await at("/groups/a%20b/mcp").toolNames()).toEqual(["echo", "get_tool_schema"]);
  for (const name of ["my%20tools%2F100%25", "my%20tools/100%25"]) {
    expect(await at(`/servers/${name}/mcp`).toolNames()).toEqual(["echo"]);
    await at(`/servers/${name}/mcp`).call("echo");
  }
  expect(space.received("odd", "tools/call")).toHaveLength(2);
  for (const name of ["c", "%", "__proto__"])
    expect((await at(`/servers/${name}/mcp`).request("tools/list")).status).toBe(404);
  expect(await at("/schemas/mcp").toolNames()).toEqual(["get_tool_schema"]);
  const schema = await at("/schemas/mcp").call("get_tool_schema", { tool_name: `${odd}/echo` });
  expect(JSON.parse(textOf(schema)).inputSchema.properties).toHaveProperty("text");
});

test("a reload adds and removes backends' paths, and tells clients of both eras", async () => {
  const { client, space, mcpServers, groups } = await servedGroups();
  const onB = await client({ path: "/servers/b/mcp" }).initialize();
  const merged = await client().initialize();
  await merged.toolNames();
  const notifications = { toolsListChanged: true };
  const [streamOfB, ...streams] = await Promise.all([
    onB.listen(),
    merged.listen(),
    client({ era: "modern" }).request("subscriptions/listen", { notifications }),
  ]);
  const c = space.backend("c", { tools: ["fresh"] });
  space.configure({ mcpServers: { ...mcpServers, c }, groups: { ...groups, two: everythingOf("c") } });
  for (const stream of streams) await stream.next(({ method }) => method === "notifications/tools/list_changed");
  await streamOfB.ended;
  expect((await onB.request("ping")).status).toBe(404);
  expect(await client({ path: "/servers/c/mcp", era: "modern" }).toolNames()).toEqual(["fresh"]);
});

test("a session's call is answered when a reload takes its path away", async () => {
  const { client, space, mcpServers } = await servedGroups();
  const call = (await client({ path: "/servers/a/mcp" }).initialize()).request("tools/call", { name: "hang" });
  await until(() => space.received("a", "tools/call").length > 0);
  space.configure({ mcpServers: { ...mcpServers, a: { ...mcpServers.a, disabled: true } } });
  expect((await (await call).answer()).error.message).toContain("no longer served");
});
