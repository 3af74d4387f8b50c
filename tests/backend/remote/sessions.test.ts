import { describe, expect, test } from "bun:test";
import { until } from "../../support/until.ts";
import { answer, event, json, legacyServer, listen, type Seen, sseServer, stream } from "./mock-http.ts";
import { Peer } from "./peer.ts";

describe("a Streamable HTTP session", () => {
  test("sends its id and the agreed version, and is deleted on close", async () => {
    const server = await legacyServer();
    const peer = await new Peer(server.url).open();
    await peer.call();
    await peer.transport.close();
    const expected = { "mcp-session-id": "session-1", "mcp-protocol-version": "2025-06-18" };
    for (const { headers } of server.seen.slice(1)) expect(headers).toMatchObject(expected);
    expect(server.got("DELETE")).toHaveLength(1);
  });

  test("holds requests until the handshake is accepted, and never sends one cancelled meanwhile", async () => {
    const server = await legacyServer(({ body }) => body.method === "notifications/initialized");
    const peer = await new Peer(server.url).open();
    const [kept, cancelled] = [peer.send("tools/list"), peer.send("tools/call")];
    const { response } = await until(() => server.got("notifications/initialized")[0]);
    expect(server.seen).toHaveLength(2);
    expect(peer.transport.abandon(cancelled.id)).toBe(true);
    response.writeHead(202).end();
    expect(await kept.end).toHaveProperty("result");
    expect(server.got("tools/call")).toEqual([]);
  });

  test("sets a log level before it sends the call that wants it", async () => {
    const server = await legacyServer(({ body }) => body.method === "logging/setLevel");
    const peer = await new Peer(server.url).open();
    const level = peer.send("logging/setLevel");
    const call = peer.send("tools/call");
    await until(() => server.got("logging/setLevel")[0]);
    // True only for a request that has not left yet.
    expect(peer.transport.abandon(call.id)).toBe(true);
    peer.transport.abandon(level.id);
    expect(await peer.call()).toHaveProperty("result");
  });

  test("is renewed once for many requests, each of which runs once", async () => {
    const server = await legacyServer();
    const peer = await new Peer(server.url).open();
    await peer.call();
    server.sessions.clear();
    const ends = await Promise.all(Array.from({ length: 20 }, (_, n) => peer.call("echo", { n })));
    expect(ends.map(({ result }) => result.content[0].text)).toEqual(ends.map((_, n) => `{"n":${n}}`));
    expect(server.got("tools/call").filter(({ headers }) => headers["mcp-session-id"] === "session-2")).toHaveLength(
      20,
    );
    const [first, second, ...more] = server.got("initialize");
    expect([second.text, second.headers["mcp-session-id"], more, peer.renewals]).toEqual([
      first.text,
      undefined,
      [],
      1,
    ]);
  });

  test("resends only once", async () => {
    const server = await legacyServer(
      ({ body, response }) => body.method === "tools/call" && response.writeHead(404).end(),
    );
    expect((await (await new Peer(server.url).open()).call()).failed.code).toBe("rejected");
    expect(server.got("tools/call")).toHaveLength(2);
  });

  const refusing =
    (status: number, code: number, echoesId = false) =>
    ({ body, response }: Seen) =>
      json(
        response,
        { jsonrpc: "2.0", id: echoesId ? body.id : null, error: { code, message: "Who are you?" } },
        status,
      );

  test.each([
    ["400 with a null id", true, refusing(400, -32600)],
    ["400 with the request's id", true, refusing(400, -32602, true)],
    ["404 with the request's id", true, refusing(404, -32001, true)],
    ["410 as text", true, ({ response }: Seen) => response.writeHead(410).end(`Expired at ${performance.now()}`)],
    ["401", false, ({ response }: Seen) => response.writeHead(401).end()],
    ["500", false, ({ response }: Seen) => response.writeHead(500).end()],
    ["an error under 200", false, refusing(200, -32000, true)],
    ["a dropped connection", false, ({ response }: Seen) => response.destroy()],
    ["an empty stream", false, ({ response }: Seen) => stream(response).end()],
    ["an empty body", false, ({ response }: Seen) => response.writeHead(200).end()],
  ])("is renewed when the server forgets it with %s; the call is resent: %p", async (_, isResent, refuse) => {
    let forgotten = "none";
    const server = await legacyServer((seen) => seen.headers["mcp-session-id"] === forgotten && refuse(seen));
    const peer = await new Peer(server.url).open();
    await peer.ask("tools/list");
    forgotten = "session-1";
    expect("result" in (await peer.call())).toBe(isResent);
    expect(server.got("tools/call")).toHaveLength(isResent ? 2 : 1);
    expect(await peer.call()).toHaveProperty("result");
    expect(server.got("initialize")).toHaveLength(2);
  });

  test.each([200, 400, 404, 500])("is kept when only a call fails with HTTP %i, whatever it says", async (status) => {
    const error = { code: -32000, message: "Session not found" };
    const server = await legacyServer(
      ({ body: { method, id }, response }) => method === "tools/call" && json(response, { id, error }, status),
    );
    const peer = await new Peer(server.url).open();
    expect(await peer.call()).toEqual({ error });
    await peer.ask("tools/list");
    expect([server.got("tools/call").length, server.got("initialize").length]).toEqual([1, 1]);
  });

  test("is kept when only a call's connection breaks", async () => {
    const server = await legacyServer(({ body, response }) => body.method === "tools/call" && response.destroy());
    const peer = await new Peer(server.url).open();
    expect(await peer.call()).toHaveProperty("failed");
    await peer.ask("tools/list");
    expect(server.got("initialize")).toHaveLength(1);
  });

  test("is renewed before any call when the server drops its connections", async () => {
    let forgotten = "none";
    const server = await legacyServer(({ method, headers, response }) =>
      headers["mcp-session-id"] === forgotten
        ? response.destroy()
        : method === "GET" && stream(response, event({ method: "hello" })),
    );
    const peer = await new Peer(server.url).open();
    await until(() => peer.heard.length > 0);
    forgotten = "session-1";
    server.server.closeAllConnections();
    await until(() => peer.renewals > 0);
    expect(await peer.call()).toHaveProperty("result");
  });

  test("is renewed when the server keeps it without an id", async () => {
    let isInitialized = false;
    const server = await listen((seen) => {
      isInitialized ||= seen.body.method === "initialize";
      return isInitialized ? answer(seen, {}) : seen.response.writeHead(400).end();
    });
    const peer = await new Peer(server.url).open();
    await peer.call();
    isInitialized = false;
    expect(await peer.call()).toHaveProperty("result");
  });

  test("is kept when the server has no ping", async () => {
    const server = await legacyServer((seen) => {
      if (seen.body.method === "ping") return refusing(400, -32601, true)(seen);
      return seen.body.method === "tools/call" && refusing(400, -32602, true)(seen);
    });
    const peer = await new Peer(server.url).open();
    await peer.call();
    await peer.ask("tools/list");
    expect(server.got("initialize")).toHaveLength(1);
  });

  test("is renewed without resending a call that ended it", async () => {
    const server = await legacyServer((seen) => {
      if (seen.body.method !== "tools/call") return;
      server.sessions.clear();
      return refusing(400, -32603, true)(seen);
    });
    const peer = await new Peer(server.url).open();
    expect(await peer.call()).toHaveProperty("error");
    expect(await peer.ask("tools/list")).toHaveProperty("result");
    expect(server.got("tools/call")).toHaveLength(1);
  });

  test.each([400, 500, 503])("closes the transport when its renewal gets HTTP %i", async (status) => {
    let isRefusing = false;
    const server = await legacyServer(
      ({ body, response }) => isRefusing && body.method === "initialize" && response.writeHead(status).end(),
    );
    const peer = await new Peer(server.url).open();
    await peer.call();
    server.sessions.clear();
    isRefusing = true;
    void peer.call();
    expect((await until(() => peer.closedBy)).message).toContain(String(status));
  });
});

test.each([
  [403, "what the key or login may do"],
  [421, "allowed hosts"],
  [429, "Try again later"],
])("a refusal with HTTP %i comes with advice", async (status, advice) => {
  const server = await legacyServer(
    ({ body, response }) => body.method === "tools/call" && response.writeHead(status).end(),
  );
  const peer = await new Peer(server.url).open();
  expect((await peer.call()).failed.hint).toContain(advice);
});

describe("a server that has gone", () => {
  test("closes the transport with the cause and the cure", async () => {
    const server = await legacyServer();
    const peer = await new Peer(server.url).open();
    await peer.call();
    server.stop();
    expect(await peer.call()).toHaveProperty("failed");
    expect(peer.closedBy).toMatchObject({ code: "unavailable", hint: expect.stringContaining("Start the server") });
  });

  test.each([502, 503, 504])("behind a gateway is told from one failed call, on HTTP %i", async (status) => {
    let failing = ["tools/call"];
    const server = await legacyServer(
      ({ body, response }) => failing.includes(body.method) && response.writeHead(status).end(),
    );
    const peer = await new Peer(server.url).open();
    expect((await peer.call()).failed.hint).toMatch(/may have run.*gateway/);
    expect(peer.closedBy).toBeUndefined();
    failing = ["tools/call", "ping"];
    await peer.call();
    expect(peer.closedBy?.message).toContain(`HTTP ${status}`);
    expect(server.got("tools/call")).toHaveLength(2);
  });

  test("may still answer a call that is in flight", async () => {
    let isDraining = false;
    const server = await legacyServer(({ body, response }) =>
      isDraining ? response.writeHead(503).end() : body.method === "tools/call",
    );
    const peer = await new Peer(server.url).open();
    const slow = peer.call();
    const { body, response } = await until(() => server.got("tools/call")[0]);
    isDraining = true;
    await peer.call();
    json(response, { id: body.id, result: {} });
    expect(await slow).toHaveProperty("result");
  });

  test("is noticed on the shared stream, without a call", async () => {
    const server = await legacyServer(
      ({ method, response }) => method === "GET" && stream(response, event({ method: "hello" })),
    );
    const peer = await new Peer(server.url).open();
    await until(() => peer.heard.length > 0);
    server.stop();
    expect((await until(() => peer.closedBy)).message).toContain("Cannot reach");
  });
});

describe("a dropped stream", () => {
  test("of a call is resumed from its last whole event", async () => {
    let id = 0;
    const server = await legacyServer(({ body, headers, response }) => {
      id = body.id ?? id;
      if (body.method === "tools/call")
        return stream(response, 'id: a\nretry: 10\ndata:\n\nid: half\ndata: {"js').end();
      if (headers["last-event-id"] === "a") return stream(response, event({ method: "step" }, "b")).end();
      return headers["last-event-id"] === "b" && stream(response, event({ id, result: { done: true } }));
    });
    const peer = await new Peer(server.url).open();
    expect((await peer.call()).result).toEqual({ done: true });
    expect(peer.heard).toMatchObject([{ message: { method: "step" }, during: "2" }]);
    expect(server.got("tools/call")).toHaveLength(1);
  });

  test("of a call that cannot be resumed loses the call", async () => {
    const server = await legacyServer(
      ({ body, response }) => body.method === "tools/call" && stream(response, "id: a\ndata:\n\n").end(),
    );
    expect((await (await new Peer(server.url).open()).call()).failed.code).toBe("lost");
    expect(server.got("tools/call")).toHaveLength(1);
  });

  test("of notifications is reopened, in a new session if need be", async () => {
    const server = await legacyServer(
      ({ method, headers, response }) =>
        method === "GET" &&
        server.sessions.has(String(headers["mcp-session-id"])) &&
        stream(response, event({ method: "hello" }, "7")),
    );
    const peer = await new Peer(server.url).open();
    await until(() => peer.heard.length === 1);
    server.got("GET")[0].response.socket?.destroy();
    await until(() => peer.heard.length === 2);
    expect([server.got("GET")[1].headers["last-event-id"], peer.heard[1].during, peer.renewals]).toEqual([
      "7",
      undefined,
      0,
    ]);
    server.sessions.clear();
    server.got("GET")[1].response.end();
    await until(() => peer.heard.length === 3);
    expect(peer.renewals).toBe(1);
  });

  test("that was never there is no lost session", async () => {
    const server = await legacyServer(({ method, response }) => method === "GET" && response.writeHead(404).end());
    const peer = await new Peer(server.url).open();
    await until(() => server.got("GET").length > 0);
    await peer.call();
    await peer.call();
    expect(server.got("initialize")).toHaveLength(1);
  });
});

describe("HTTP+SSE", () => {
  test.each(["http", "sse"])("is found with type %s after a modern probe", async (type) => {
    const server = await sseServer();
    const peer = new Peer(server.url, { type });
    expect((await peer.ask("server/discover", {}, { era: "modern" })).failed.code).toBe("rejected");
    await peer.open();
    expect((await peer.call("echo", { a: 1 })).result.content[0].text).toBe('{"a":1}');
    expect(server.got("/mcp")).toHaveLength(type === "sse" ? 1 : 3);
  });

  test.each([
    [400, { error: { code: -32022, message: "Unsupported" } }],
    [404, { error: { code: -32601, message: "Not found" } }],
    [403, {}],
  ])("is not tried after HTTP %i %j", async (status, body) => {
    const server = await listen(({ response }) => json(response, body, status));
    await new Peer(server.url).ask("initialize");
    expect(server.got("GET")).toEqual([]);
  });

  test("leaves the first refusal to be reported when it fails too", async () => {
    const server = await listen(({ method, response }) => response.writeHead(method === "GET" ? 500 : 404).end());
    expect((await new Peer(server.url).ask("initialize")).failed).toMatchObject({ code: "rejected", status: 404 });
  });

  test("posts to no other origin", async () => {
    const other = await listen(() => {});
    const server = await sseServer(() => other.url);
    expect((await new Peer(server.url).ask("initialize")).failed.message).toContain("another origin");
    expect(other.seen).toEqual([]);
  });

  test("loses the calls in flight with its stream, and opens a new one unasked", async () => {
    const server = await sseServer();
    const peer = await new Peer(server.url).open();
    const hanging = peer.call("hang");
    await until(() => server.got("tools/call").length > 0);
    server.streams[0].socket?.destroy();
    expect((await hanging).failed.code).toBe("lost");
    await until(() => peer.renewals === 1);
    expect(await peer.call()).toHaveProperty("result");
    expect(server.got("tools/call")).toHaveLength(2);
  });
});
