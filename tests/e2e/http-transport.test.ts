import { describe, expect, test } from "bun:test";
import { type Json, textOf } from "../support/client.ts";
import { MODERN, send } from "../support/http-client.ts";
import { servedGroups } from "../support/served.ts";
import { until } from "../support/until.ts";

const ECHO = { name: "echo", arguments: { text: "hi" } };

describe.each(["legacy", "modern"] as const)("a %s client", (era) => {
  test("gets a lone answer as JSON, and progress as a stream", async () => {
    const session = await (await servedGroups()).client({ era }).initialize();
    const quick = await (await session.request("tools/call", { name: "echo", arguments: { text: "é 🙂" } })).ended;
    expect(textOf(quick.messages[0].result)).toBe("é 🙂");
    expect((await session.request("tools/call", ECHO)).response.headers.get("content-type")).toBe("application/json");
    const slow = await session.request("tools/call", {
      name: "slow",
      arguments: { ms: 20, steps: 2 },
      _meta: { progressToken: "p" },
    });
    expect(slow.response.headers.get("x-accel-buffering")).toBe("no");
    expect((await slow.ended).messages.map(({ params, result }) => params?.progress ?? textOf(result))).toEqual([
      1,
      2,
      "done",
    ]);
  });

  test("gets what it accepts, large or small", async () => {
    const session = await (await servedGroups()).client({ era }).initialize();
    for (const accept of ["application/json", "text/event-stream"]) {
      const big = await session.request("tools/call", { name: "big_text", arguments: { size: 3e6 } }, { accept });
      expect(big.response.headers.get("content-type")).toBe(accept);
      expect(textOf((await big.answer()).result).length).toBe(3e6);
    }
    const text = "ü".repeat(1e6);
    expect(textOf(await session.call("echo", { text }))).toBe(text);
    expect((await session.request("tools/call", ECHO, { accept: "text/html" })).status).toBe(406);
    expect((await session.request("tools/call", ECHO, { "content-type": "text/plain" })).status).toBe(415);
  });

  test("hears keep-alives while a call is quiet", async () => {
    const session = await (await servedGroups({ env: { MCP_PROXY_KEEP_ALIVE: "0.05" } })).client({ era }).initialize();
    const hanging = await session.request("tools/call", { name: "hang" });
    await until(() => hanging.text.split(": keep-alive\n\n").length > 2);
    expect(hanging.messages).toEqual([]);
  });
});

describe("legacy sessions", () => {
  test("begin with initialize and end with DELETE", async () => {
    const { client } = await servedGroups();
    expect((await client().request("ping")).status).toBe(400);
    expect((await client().listen()).status).toBe(405);
    const session = await client().initialize();
    expect((await session.request("ping", {}, { "mcp-protocol-version": "1999-01-01" })).status).toBe(400);
    expect((await session.request("no/such")).status).toBe(200);
    const stream = await session.listen();
    expect((await session.end()).status).toBe(200);
    await stream.ended;
    expect((await session.request("ping")).status).toBe(404);
  });

  test("take a body of many lines with its numbers exact, a batch, and refuse what is no message", async () => {
    const { client, space } = await servedGroups();
    const session = await client().initialize();
    const body =
      '{"jsonrpc":"2.0",\r\n"id":12345678901234567890,"method":"tools/call",\n"params":{"name":"echo","arguments":{\n"n": 1e400\n}}}\n';
    expect((await (await session.post(body)).ended).text).toContain('"id":12345678901234567890');
    expect(space.received("a", "tools/call")[0].line).toContain("1e400");
    const batch = await session.post([7, 8].map((id) => ({ jsonrpc: "2.0", id, method: "ping" })));
    expect(await batch.answer()).toMatchObject([{ id: 7 }, { id: 8 }]);
    for (const [bad, code] of [
      ["{", -32700],
      ["", -32700],
      ["[]", -32600],
      ['{"id":1}', -32600],
    ] as const) {
      const refused = await session.post(bad);
      expect([bad, refused.status, (await refused.answer()).error.code]).toEqual([bad, 400, code]);
    }
  });

  test("keep what happens before the GET stream opens, and send each message on one stream", async () => {
    const session = await (await servedGroups()).client().initialize();
    await session.result("resources/subscribe", { uri: "test://a/readme" });
    await session.call("touch");
    const first = await session.listen();
    await first.next(({ method }) => method === "notifications/resources/updated");
    const second = await session.listen();
    await session.call("add_tool");
    await second.next(({ method }) => method === "notifications/tools/list_changed");
    expect(first.messages).toHaveLength(1);
  });

  test("are cancelled by a notification, and not by a dropped stream", async () => {
    const { client, space } = await servedGroups({ env: { MCP_PROXY_KEEP_ALIVE: "0.05" } });
    const session = await client().initialize();
    await session.call("echo");
    const hang = (id: string) => session.post({ jsonrpc: "2.0", id, method: "tools/call", params: { name: "hang" } });
    const [dropped, cancelled] = [await hang("dropped"), await hang("cancelled")];
    await until(() => space.received("a", "tools/call").length === 3);
    dropped.abort();
    await session.post({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: "cancelled" } });
    expect((await cancelled.ended).messages).toEqual([]);
    await session.call("echo");
    const told = space.received("a", "notifications/cancelled").map(({ params }) => params.requestId);
    expect(told).toEqual([space.received("a", "tools/call")[2].id]);
  });

  test("give a dropped call's answer to a client that comes back for it", async () => {
    const session = await (await servedGroups()).client({ capabilities: { elicitation: {} } }).initialize();
    const call = await session.request("tools/call", { name: "elicit" });
    const question = await call.next(({ method }) => method === "elicitation/create");
    call.abort();
    await session.post({ jsonrpc: "2.0", id: question.id, result: { action: "decline" } });
    const resumed = await (await session.listen({ "last-event-id": call.eventIds.at(-1) })).ended;
    expect(resumed.messages.map(({ result }) => textOf(result))).toEqual(['{"action":"decline"}']);
    expect((await session.listen({ "last-event-id": resumed.eventIds.at(-1) })).status).toBe(204);
  });
});

describe("modern requests", () => {
  test("get the status that their fault calls for", async () => {
    const modern = (await servedGroups()).client({ era: "modern" });
    const version = (text: string) => ({ _meta: { "io.modelcontextprotocol/protocolVersion": text } });
    const cases = [
      [modern.request("tools/call", ECHO, { "mcp-name": "other" }), 400, -32020],
      [modern.request("tools/call", ECHO, { "mcp-method": undefined }), 400, -32020],
      [modern.request("tools/list", {}, { "mcp-protocol-version": undefined }), 400, -32020],
      [modern.request("tools/list", version("2099-01-01")), 400, -32020],
      [modern.request("tools/list", version("2099-01-01"), { "mcp-protocol-version": "2099-01-01" }), 400, -32022],
      [modern.post({ jsonrpc: "2.0", id: 1, method: "tools/list" }, { "mcp-protocol-version": MODERN }), 400, -32602],
      [modern.request("ping"), 404, -32601],
      [modern.request("tools/call", { name: "none" }), 200, -32602],
    ] as const;
    for (const [sent, status, code] of cases)
      expect([(await sent).status, (await (await sent).answer()).error.code]).toEqual([status, code]);
    const served = await modern.request("tools/list", {}, { "mcp-session-id": "ignored" });
    expect([served.status, served.response.headers.get("mcp-session-id")]).toEqual([200, null]);
  });

  test("have Mcp-Param headers checked even before the backend has listed the tool", async () => {
    const properties = { region: { type: "string", "x-mcp-header": "Region" } };
    const backend = { startDelayMs: 300, tools: [{ name: "query", inputSchema: { type: "object", properties } }] };
    const modern = (await servedGroups({ backend })).client({ era: "modern" });
    const call = (region?: string) =>
      modern.request("tools/call", { name: "query", arguments: { region: "north" } }, { "mcp-param-region": region });
    const replies = await Promise.all([call("south"), call(), call("north")]);
    expect(replies.map(({ status }) => status)).toEqual([400, 400, 200]);
  });

  test("are cancelled by closing the response", async () => {
    const { client, space } = await servedGroups();
    const slow = { name: "slow", arguments: { ms: 60_000, steps: 2 }, _meta: { progressToken: 1 } };
    (await client({ era: "modern" }).request("tools/call", slow)).abort();
    const { params } = await until(() => space.received("a", "notifications/cancelled")[0]);
    expect(params.requestId).toBe(space.received("a", "tools/call")[0].id);
  });
});

test("a list larger than any flood that a client may leave unread still arrives on a stream", async () => {
  const extend = (server: Json) => server.tool({ name: "wordy", description: "word ".repeat(4e6) });
  const modern = (await servedGroups({ backend: { tools: [], extend } })).client({ era: "modern" });
  const { result } = await (await modern.request("tools/list", {}, { accept: "text/event-stream" })).answer();
  expect(result.tools[0].description.length).toBe(2e7);
});

test("HTTP+SSE answers on the stream, and its session ends with it", async () => {
  const { client, origin } = await servedGroups();
  const sse = client({ path: "/sse" });
  expect((await sse.greet()).status).toBe(405);
  const stream = await sse.listen();
  const endpoint = origin + (await until(() => stream.endpoint));
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: ECHO };
  expect((await send(endpoint, { method: "POST", body: JSON.stringify(call) })).status).toBe(401);
  expect((await sse.post(call, {}, endpoint)).status).toBe(202);
  expect(textOf((await stream.next(({ id }) => id === 1)).result)).toBe("hi");
  stream.abort();
  await until(async () => (await sse.post(call, {}, endpoint)).status === 404);
});
