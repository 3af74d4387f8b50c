import { describe, expect, test } from "bun:test";
import { textOf } from "../support/client.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const mirror = (name, more) => ({ serverName: "a", originalName: "mirror", name, ...more });
const jsonata = (expression) => ({ argumentMapping: { type: "jsonata", expression } });

async function serveTools(...tools) {
  const space = new Workspace();
  const definition = { name: "mirror", inputSchema: { type: "object", properties: {} } };
  space.configure({ mcpServers: { a: space.backend("a", { tools: [definition, "link"] }) }, groups: { g: { tools } } });
  const client = await space.serve(["g"]);
  const raw = (name, args) => {
    const reply = client.replyTo(name);
    client.sendLine(
      `{"jsonrpc":"2.0","id":"${name}","method":"tools/call","params":{"name":"${name}","arguments":${args}}}`,
    );
    return reply;
  };
  return { space, client, raw };
}

describe("JSONata", () => {
  test("passes big numbers through exactly", async () => {
    const { space, raw } = await serveTools(mirror("t", jsonata('{"key": id, "text": "#" & id, "next": n + 1}')));
    await raw("t", '{"id":12345678901234567891,"n":1}');
    expect(space.received("a", "tools/call")[0].line).toContain(
      '{"key":12345678901234567891,"text":"#12345678901234567891","next":2}',
    );
  });

  test("carries a large value whole", async () => {
    const { client } = await serveTools(mirror("t", jsonata('{"copy": text}')));
    const text = 'é"\n'.repeat(100_000);
    expect(JSON.parse(textOf(await client.call("t", { text })))).toEqual({ copy: text });
  });

  test("that runs away fails alone, while other expressions keep flowing", async () => {
    const regex = mirror("regex", jsonata('{"m": $match(text, /^(a+)+$/)}'));
    const { client } = await serveTools(regex, mirror("fine", jsonata("$")), mirror("nothing", jsonata("missing")));
    await client.call("fine");
    const stuck = client.call("regex", { text: `${"a".repeat(60)}!` });
    expect(textOf(await Promise.race([stuck, client.call("fine", { n: 1 })]))).toBe('{"n":1}');
    expect(textOf(await stuck)).toContain("over a second");
    expect(textOf(await client.call("nothing"))).toContain("gave no object");
  });

  test("that does not parse leaves its entry out, and its tool unexposed", async () => {
    const { client } = await serveTools(mirror("t", jsonata("{{")), { serverName: "a", originalName: "*" });
    expect(await client.toolNames()).toEqual(["a__link"]);
    expect(client.process.stderr).toMatch(/groups\.json:\d+:\d+.*JSONata/);
  });
});

test("an inputSchema override is enforced, on every copy of a key", async () => {
  const { space, raw } = await serveTools(
    mirror("t", { inputSchema: { properties: { o: { properties: { mode: { const: "read" } } } } } }),
  );
  for (const args of ['{"o":{"mode":"write"}}', '{"o":{"mode":"write","mode":"read"}}', '{"other":1}'])
    expect((await raw("t", args)).result.isError).toBe(true);
  await raw("t", '{"o":{"mode":"read","n":1.0}}');
  expect(space.received("a", "tools/call").map(({ line }) => line.includes('"n":1.0'))).toEqual([true]);
});

test("a resource becomes readable once an exposed tool links to it", async () => {
  const { client } = await serveTools({ serverName: "a", originalName: "link" });
  const read = () => client.request("resources/read", { uri: "test://a/linked" });
  expect((await read()).error.code).toBe(-32002);
  await client.call("link");
  expect((await read()).result.contents[0].text).toBe("a read test://a/linked");
});

describe("a fallback chain", () => {
  async function chain(first, second = {}, options = {}) {
    const space = new Workspace();
    const both = (entry) => ["a", "b"].map((serverName) => ({ serverName, ...entry }));
    const mcpServers = { a: { ...space.backend("a", first), timeout: 2 }, b: space.backend("b", second) };
    space.configure({
      mcpServers,
      groups: { g: { resources: both({ uri: "n://{id}" }), prompts: both({ name: "greet" }) } },
    });
    const client = await space.serve(["g"], options);
    return { space, client, read: () => client.request("resources/read", { uri: "n://1" }) };
  }

  test.each([
    ["fails", { fail: ["resources/read"] }],
    ["does not answer", { hang: ["resources/read"] }],
    ["cannot start", { exit: 1 }],
  ])("moves on when the first %s, and says so", async (_, first) => {
    const { client, read } = await chain(first);
    const { result } = await read();
    expect([result.contents[0].text, result._meta]).toEqual(["b read n://1", { "mcp-proxy/backend": "b" }]);
    await until(() => client.process.stderr.includes('fallback "b"'));
  });

  test("names each backend when all fail", async () => {
    const { read } = await chain({ fail: ["resources/read"] }, { fail: ["resources/read"] });
    expect((await read()).error.message).toMatch(/a: a fails[\s\S]*b: b fails/);
  });

  test("takes an answer back to the backend that asked", async () => {
    const extend = (server) => {
      server.methods["prompts/get"] = async (_, call) => ({
        messages: [],
        description: (await call.ask("elicitation/create", { message: "?" })).action,
      });
    };
    const { space, client } = await chain(
      { fail: ["prompts/get"] },
      { era: "modern", extend },
      { era: "modern", answers: { elicitation: () => ({ action: "accept" }) } },
    );
    expect((await client.result("prompts/get", { name: "greet" })).description).toBe("accept");
    expect(space.received("a", "prompts/get").length).toBe(1);
  });

  test("carries completion and subscriptions too", async () => {
    const { space, client } = await chain({ fail: ["completion/complete", "resources/subscribe"] });
    const { completion } = await client.result("completion/complete", {
      ref: { type: "ref/resource", uri: "n://{id}" },
      argument: { name: "id", value: "1" },
    });
    expect(completion.values).toEqual(["1-b"]);
    await client.listen(["n://1"]);
    await client.result("resources/unsubscribe", { uri: "n://1" });
    await until(() => space.received("b", "resources/unsubscribe").length === 1);
    expect((await client.request("resources/subscribe", { uri: "m://1" })).error.code).toBe(-32002);
  });
});
