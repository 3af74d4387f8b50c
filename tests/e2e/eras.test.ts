import { describe, expect, test } from "bun:test";
import { textOf } from "../support/client.ts";
import { answers, configured, ERAS, META, PAIRINGS, serve, serveShared } from "../support/pairing.ts";
import { isAlive } from "../support/processes.ts";
import { TOKEN } from "../support/service.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

describe.each(PAIRINGS)("a %s client and a %s backend", (front, back) => {
  test("exchange results, errors, metadata and numbers unchanged", async () => {
    const { client } = await serve(front, { era: back, pageSize: 3 });
    const { line } = await client.request("tools/call", { name: "numbers" });
    expect(line).toContain('{"big":12345678901234567890,"fine":0.10000000000000000001,"huge":1e400,"whole":1.0}');
    expect(line.includes("resultType")).toBe(front === "modern");
    const { error } = await client.request("tools/call", {
      name: "rpc_error",
      arguments: { code: 7, message: "no", data: { a: 1 } },
    });
    expect(error).toEqual({ code: 7, message: "no", data: { a: 1 } });
    const { params } = JSON.parse(textOf(await client.call("inspect", {}, { traceparent: "00-1" })));
    expect([params._meta.traceparent, `${META}protocolVersion` in params._meta]).toEqual(["00-1", back === "modern"]);
    expect((await client.request("resources/read", { uri: "test://a/notes/missing" })).error.code).toBe(
      front === "modern" ? -32602 : -32002,
    );
    const { ttlMs, cacheScope } = await client.result("resources/read", { uri: "test://a/readme" });
    expect([ttlMs, cacheScope]).toEqual(
      { legacy: [undefined, undefined], modern: back === "modern" ? [60_000, "public"] : [0, "private"] }[front],
    );
  });

  test("carry questions, progress, logs and cancellation", async () => {
    const extend = (server) =>
      server.tool({ name: "twice" }, async (_, call) =>
        JSON.stringify([await call.ask("roots/list", {}), await call.ask("elicitation/create", { message: "?" })]),
      );
    const { space, client } = await serve(front, { era: back, extend });
    expect(JSON.parse(textOf(await client.call("twice")))).toEqual([answers.roots(), answers.elicitation()]);
    expect(space.received("a", "tools/call").length).toBe(back === "legacy" ? 1 : 3);
    expect(JSON.parse(textOf(await client.call("sample")))).toEqual(answers.sampling());

    if (front === "legacy") await client.result("logging/setLevel", { level: "warning" });
    for (const level of ["info", "error"])
      await client.call("log", { level, text: level }, front === "modern" ? { [`${META}logLevel`]: "warning" } : {});
    await client.call("slow", { ms: 20, steps: 2 }, { progressToken: "mine" });
    expect(client.notifications.map(({ params }) => params.data ?? params.progressToken)).toEqual([
      "error",
      "mine",
      "mine",
    ]);

    const { id } = client.send("tools/call", { name: "hang" });
    const sent = await until(() => space.received("a", "tools/call").find(({ params }) => params.name === "hang"));
    client.cancel(id);
    await until(() =>
      space.received("a", "notifications/cancelled").some(({ params }) => params.requestId === sent.id),
    );
  });

  test("keep a subscription through a crash", async () => {
    const { space, client } = await serve(front, { era: back });
    await client.listen(["test://a/readme"]);
    await client.call("crash");
    await until(() => space.starts("a").length === 2);
    await client.call("touch");
    expect((await client.notified("notifications/resources/updated")).params.uri).toBe("test://a/readme");
    await client.call("add_tool");
    await client.notified("notifications/tools/list_changed");
    expect(await client.toolNames()).toContain("added");
  });
});

describe("a modern client over a legacy backend", () => {
  test("gets a handle that works once, for its own request only", async () => {
    const { space, client } = await serve("modern");
    const call = { name: "elicit", arguments: { message: "?" } };
    const { requestState, inputRequests } = (await client.send("tools/call", call).reply).result;
    const inputResponses = { [Object.keys(inputRequests)[0]]: answers.elicitation() };
    const retry = (params) => client.send("tools/call", { ...params, requestState, inputResponses }).reply;
    expect((await retry({ ...call, arguments: { message: "other" } })).error.code).toBe(-32602);
    expect(textOf((await retry(call)).result)).toContain("accept");
    expect((await retry(call)).error.code).toBe(-32602);
    expect(space.received("a", "tools/call").length).toBe(1);
  });

  test("is asked to visit a URL in place of error -32042", async () => {
    const extend = (server) => {
      let tries = 0;
      const elicitations = [{ mode: "url", url: "https://example.com/pay", message: "Pay", elicitationId: "e1" }];
      server.tool({ name: "pay" }, () =>
        tries++ > 0 ? "paid" : Promise.reject(server.rpcError(-32042, "URL", { elicitations })),
      );
    };
    const { client } = await serve("modern", { extend });
    expect(textOf(await client.call("pay"))).toBe("paid");
    expect(client.questions[0].params).toEqual({ mode: "url", url: "https://example.com/pay", message: "Pay" });
  });

  test("may ping without _meta, as the Go SDK does", async () => {
    const { client } = await serve("modern");
    await client.tools();
    const reply = client.replyTo("p");
    client.sendLine('{"jsonrpc":"2.0","id":"p","method":"ping"}');
    expect((await reply).result).toEqual({ resultType: "complete" });
  });

  test("may set a log level in the same way, which holds for requests that name none", async () => {
    const { client } = await serve("modern");
    const setLevel = (level) => {
      const reply = client.replyTo(level);
      client.sendLine(JSON.stringify({ jsonrpc: "2.0", id: level, method: "logging/setLevel", params: { level } }));
      return reply;
    };
    expect((await setLevel("warning")).result).toEqual({ resultType: "complete" });
    expect((await setLevel("loud")).error.code).toBe(-32602);
    for (const level of ["info", "error"]) await client.call("log", { level, text: level });
    await client.call("log", { level: "info", text: "named" }, { [`${META}logLevel`]: "info" });
    expect(client.notifications.map(({ params }) => params.data)).toEqual(["error", "named"]);
  });

  test.each(["ping", "logging/setLevel"])("may send such a %s over HTTP too", async (method) => {
    const { service } = await serveShared();
    const headers = {
      authorization: `Bearer ${TOKEN}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      "mcp-protocol-version": "2026-07-28",
    };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { level: "info" } });
    const response = await fetch(`${service.origin}/mcp`, { method: "POST", headers, body });
    expect((await response.json()).result).toEqual({ resultType: "complete" });
  });

  test("has its _meta checked", async () => {
    const { client } = await serve("modern");
    const codeOf = async (_meta) => (await client.request("tools/list", { _meta })).error.code;
    expect(await codeOf({ [`${META}protocolVersion`]: "2030-01-01" })).toBe(-32022);
    expect(await codeOf({ [`${META}clientCapabilities`]: undefined })).toBe(-32602);
    expect(await codeOf({ [`${META}logLevel`]: "loud" })).toBe(-32602);
  });

  test("gives roots to a backend that was started before any call", async () => {
    const extend = (server) => {
      server.methods["notifications/initialized"] = () => server.send({ id: "r", method: "roots/list" });
    };
    const { space, client } = await serve("modern", { extend });
    await client.tools();
    await client.call("echo");
    expect(space.received("a").findLast(({ id }) => id === "r").result).toEqual(answers.roots());
  });
});

test.each(ERAS)("a %s client's answer passes through two proxies, and the call is sent once", async (era) => {
  const { space, service } = await serveShared();
  const outer = new Workspace();
  const headers = { Authorization: `Bearer ${TOKEN}` };
  outer.configure({ mcpServers: { b: { url: `${service.origin}/mcp`, headers, protocol: "modern" } } });
  const client = await outer.serve(["all"], { era, answers });
  expect(textOf(await client.call("b__elicit", { message: "?" }))).toContain("accept");
  expect(space.received("a", "tools/call").length).toBe(1);
});

describe("a legacy client", () => {
  test("gets a modern backend's non-object output wrapped, with its schema", async () => {
    const extend = (server) =>
      server.tool({ name: "list", outputSchema: { type: "array" } }, () => ({ content: [], structuredContent: [1] }));
    const { client } = await serve("legacy", { era: "modern", tools: [], extend });
    expect((await client.tools())[0].outputSchema).toEqual({
      type: "object",
      properties: { result: { type: "array" } },
      required: ["result"],
    });
    expect((await client.call("list")).structuredContent).toEqual({ result: [1] });
  });

  test("gets a sentence that says which capability a modern backend misses", async () => {
    const { client } = await serve("legacy", { era: "modern" }, { answers: {} });
    const { error } = await client.request("tools/call", { name: "elicit" });
    expect([error.code, error.message]).toEqual([-32603, expect.stringContaining("supports elicitation")]);
  });

  test("can send a batch, and ids of any size", async () => {
    const { client } = await serve("legacy", {}, { version: "2025-03-26" });
    const reply = client.replyTo("b");
    const echo = '"method":"tools/call","params":{"name":"echo","arguments":{"text":"hi"}}';
    client.sendLine(
      `[{"jsonrpc":"2.0","id":"b",${echo}},{"jsonrpc":"2.0","method":"x"},{"jsonrpc":"2.0","id":12345678901234567891,"method":"ping"}]`,
    );
    expect((await reply).line).toMatch(/^\[.*"id":12345678901234567891,"result":\{\}.*"hi".*\]$/);
  });

  test("has its tasks, and its roots with forwardRoots off, kept from the backend", async () => {
    const { client } = await serve(
      "legacy",
      {},
      { capabilities: { roots: {}, tasks: {}, sampling: {} } },
      { forwardRoots: false },
    );
    expect(JSON.parse(textOf(await client.call("inspect"))).clientCapabilities).toEqual({ sampling: {} });
    expect((await client.request("tools/call", { name: "roots" })).error.code).toBe(-32601);
  });
});

describe("finding a backend's era", () => {
  const exits = (server) => {
    server.methods["server/discover"] = () => process.exit(1);
  };
  const empty = (server) => {
    server.methods["server/discover"] = () => ({});
  };

  const exitsLater = (server) => {
    server.methods["server/discover"] = () => {
      server.methods.initialize = () => process.exit(1);
      return new Promise(() => {});
    };
  };

  test.each([
    ["exits at its next line", { extend: exitsLater }],
    ["stays silent", { hang: ["server/discover"] }],
    ["exits", { extend: exits }],
    ["gives an empty result", { extend: empty }],
  ])("works, once, when a legacy one %s", async (_, backend) => {
    const { space, client } = await serve("modern", backend);
    expect(textOf(await client.call("echo", { text: "hi" }))).toBe("hi");
    await client.tools();
    await client.close();
    await (await space.serve(["g"], { era: "modern", answers })).call("echo");
    expect(space.received("a", "server/discover").length).toBe(1);
  });

  test.each([{ supported: ["2024-11-05"] }, {}])("finds the only revision after a refusal with %j", async (data) => {
    const extend = (server) => {
      const { initialize } = server.methods;
      server.methods.initialize = (params) => {
        if (params.protocolVersion === "2024-11-05") return initialize(params);
        throw server.rpcError(-32602, "Unsupported protocol version", server.options.data);
      };
    };
    const { client } = await serve("legacy", { extend, data });
    expect(textOf(await client.call("echo", { text: "hi" }))).toBe("hi");
  });

  test("sends no probe unless a modern client needs it", async () => {
    const { space, service } = await serveShared();
    await space.run(["refresh"]);
    await (await service.client({ capabilities: { roots: {} } }).initialize()).call("echo");
    await service.client({ era: "modern", capabilities: { roots: {} } }).call("echo");
    expect([space.received("a", "server/discover"), space.starts("a").filter(isAlive).length]).toEqual([[], 1]);
  });

  test("runs a second process of a shared backend only for a client that it may have to ask", async () => {
    const { space, service } = await serveShared({ era: "both" });
    const capabilities = { elicitation: {} };
    const inspect = async (client) => JSON.parse(textOf(await client.call("inspect")));
    const modern = service.client({ era: "modern", capabilities });
    const first = await inspect(modern);
    const plain = await inspect(await service.client().initialize());
    const legacy = await inspect(await service.client({ capabilities }).initialize());
    const again = await inspect(modern);
    expect([first, plain, legacy, again].map(({ pid, params }) => [pid, "_meta" in params])).toEqual([
      [first.pid, true],
      [first.pid, true],
      [space.starts("a").filter(isAlive)[1], false],
      [first.pid, true],
    ]);
  });

  test("bridges a shared backend that cannot run twice", async () => {
    const extend = async (server) => {
      const { rmSync, writeFileSync } = await import("node:fs");
      const lock = `${server.options.journal}.lock`;
      writeFileSync(lock, "", { flag: "wx" });
      process.on("exit", () => rmSync(lock));
    };
    const { service } = await serveShared({ era: "both", extend });
    const capabilities = { elicitation: {} };
    await service.client({ era: "modern", capabilities }).call("echo");
    const legacy = await service.client({ capabilities }).initialize();
    expect(textOf(await legacy.call("echo", { text: "served" }))).toBe("served");
  });

  test("keeps one process of a shared backend that is only modern", async () => {
    const { space, service } = await serveShared({ era: "modern" });
    const capabilities = { elicitation: {} };
    await service.client({ era: "modern", capabilities }).call("echo");
    const legacy = await service.client({ capabilities }).initialize();
    for (const text of ["one", "two"]) expect(textOf(await legacy.call("echo", { text }))).toBe(text);
    await until(() => space.starts("a").filter(isAlive).length === 1);
  });

  test.each([
    ["modern", "legacy", "initialize"],
    ["legacy", "modern", "server/discover"],
  ])("leaves it to the entry, for a %s client, when protocol is %s", async (era, protocol, opening) => {
    const { space, client } = await serve(era, { era: "both" }, {}, { protocol });
    await client.call("echo");
    expect(space.received("a")[0].method).toBe(opening);
  });

  test("names the protocol key when the backend refuses that era", async () => {
    const { stderr } = await configured({}, { protocol: "modern" }).run(["refresh"]);
    expect(stderr).toContain('"protocol": "modern"');
  });

  test.each(ERAS)("picks a %s client's own when the backend has both", async (era) => {
    const { space, client } = await serve(era, { era: "both" });
    await client.call("echo");
    expect(space.received("a")[0].method).toBe(era === "legacy" ? "initialize" : "server/discover");
  });
});

test("a big number in a schema is listed as it was, from a snapshot too", async () => {
  const extend = (server) => {
    server.methods["tools/list"] = () => ({
      rawJson:
        '{"tools":[{"name":"t","inputSchema":{"type":"object","properties":{"n":{"maximum":9223372036854775807}}}}]}',
    });
  };
  const { space, client } = await serve("legacy", { extend });
  expect((await client.request("tools/list")).line).toContain("9223372036854775807");
  await client.close();
  expect((await (await space.serve(["g"])).request("tools/list")).line).toContain("9223372036854775807");
});

describe("a tool whose output is no object", () => {
  const extend = (server) =>
    server.tool({ name: "list", outputSchema: { type: "array" } }, () => ({ content: [], structuredContent: [1] }));

  test.each(ERAS)("is the same in both eras, so its lock holds for a %s client", async (era) => {
    const space = configured({ era: "both", tools: [], extend });
    await space.run(["lock", "g"]);
    const client = await space.serve(["g"], { era, answers });
    expect((await client.call("list")).structuredContent).toEqual(era === "modern" ? [1] : { result: [1] });
    expect((await client.tools())[0].outputSchema.type).toBe(era === "modern" ? "array" : "object");
  });

  test("is served without its output schema under a lock that lacks it", async () => {
    const space = configured({ tools: [], extend });
    await space.run(["lock", "g"]);
    const lock = await Bun.file(space.path("config/groups.lock.json")).text();
    space.write(
      "config/groups.lock.json",
      JSON.parse(lock, (key, value) => (key === "outputSchema" ? undefined : value)),
    );
    const client = await space.serve(["g"]);
    expect((await client.call("list")).structuredContent).toEqual({ result: [1] });
    expect((await client.tools())[0]).not.toHaveProperty("outputSchema");
  });
});
