import { expect, test } from "bun:test";
import { type Json, textOf } from "../support/client.ts";
import { BARE, FIND, serveGroup } from "../support/exposure.ts";
import { until } from "../support/until.ts";

const SEARCH = { exposure: "search" };

test.each([
  ["legacy", "legacy"],
  ["legacy", "modern"],
  ["modern", "legacy"],
  ["modern", "modern"],
] as const)("invoke_tool is a direct call from a %s client to a %s backend", async (era, backendEra) => {
  const answers = { elicitation: () => ({ action: "accept", content: { name: "Ada" } }) };
  const { space, client } = await serveGroup(SEARCH, { era: backendEra }, { era, answers });
  const invoke = (tool_name: string, args?: object, meta?: object) =>
    client.call("invoke_tool", { tool_name, arguments: args }, meta);
  for (const name of ["image", "tool_error", "rows", "elicit"])
    expect(await invoke(name)).toEqual(await client.call(name));
  await expect(invoke("rpc_error", { code: -32001, data: { why: 1 } })).rejects.toMatchObject({
    code: -32001,
    data: { why: 1 },
  });

  const [{ uri }] = (await invoke("link")).content;
  await client.request("resources/read", { uri });
  expect(space.received("a", "resources/read")).toHaveLength(1);

  await invoke("slow", { ms: 2, steps: 2 }, { progressToken: "p" });
  await client.notified("notifications/progress", (params) => params.progressToken === "p");

  const { id } = client.send("tools/call", { name: "invoke_tool", arguments: { tool_name: "hang" } });
  await until(() => space.received("a", "tools/call").some(({ params }) => params.name === "hang"), "the call");
  client.cancel(id);
  await until(() => space.received("a", "notifications/cancelled").length === 1, "the cancellation");
});

test("arguments go on as their bytes, from an object or a string", async () => {
  const { space, client } = await serveGroup(SEARCH);
  const json = '{"q":"é😀","limit":12345678901234567890,"f":1.0}';
  for (const [id, args] of [json, JSON.stringify(`\n${json.replace(",", ",\r\n")}\n`)].entries()) {
    const reply = client.replyTo(`r${id}`);
    const params = `{"name":"invoke_tool","arguments":{"tool_name":"find","arguments":${args}}}`;
    client.sendLine(`{"jsonrpc":"2.0","id":"r${id}","method":"tools/call","params":${params}}`);
    await reply;
    expect(space.received("a", "tools/call").at(-1).line.replaceAll(" ", "")).toContain(json);
  }
});

test("what is malformed, unknown or not read-only reaches no backend", async () => {
  const tools = [{ serverName: "a", originalName: "crash", typo: 1 }, BARE];
  const { space, client } = await serveGroup({ ...SEARCH, tools }, { tools: [FIND, "echo", "crash"] });
  await client.tools();
  const refusals: [string, Json, string][] = [
    ["invoke_tool", {}, "tool_name"],
    ["invoke_tool", { tool_name: "echo", text: "misplaced" }, '"text"'],
    ["invoke_tool", { tool_name: "echo", arguments: "{}}" }, "must be an object"],
    ["invoke_tool", { tool_name: "echo", arguments: [1] }, "must be an object"],
    ["invoke_tool", { tool_name: "ehco" }, '"echo"'],
    ["invoke_tool", { tool_name: "find" }, "The words to look for"],
    ["invoke_tool", { tool_name: "list_tools" }, "call it directly"],
    ["invoke_readonly_tool", { tool_name: "echo" }, "read-only"],
  ];
  for (const [helper, args, hint] of refusals) {
    const result = await client.call(helper, args);
    expect([result.isError, textOf(result)]).toEqual([true, expect.stringContaining(hint)]);
  }
  const direct = await client.request("tools/call", { name: "crash" });
  const invoked = await client.request("tools/call", { name: "invoke_tool", arguments: { tool_name: "crash" } });
  expect(invoked.error).toEqual(direct.error);
  expect(direct.error.message).toContain("faulty");
  expect(space.received("a", "tools/call")).toEqual([]);
});

test("invoke_readonly_tool refuses a tool that stopped being read-only after its snapshot", async () => {
  const { space, client, configure } = await serveGroup(SEARCH, {});
  await client.close();
  configure(SEARCH, { catalog: space.write("catalog.json", { tools: [FIND] }) });
  await space.serve(["g"]).then(async (first) => [await first.tools(), await first.close()]);
  space.write("catalog.json", { tools: [{ ...FIND, annotations: {} }] });
  const result = await (await space.serve(["g"])).call("invoke_readonly_tool", {
    tool_name: "find",
    arguments: { q: "x" },
  });
  expect(textOf(result)).toContain("not annotated as read-only");
  expect(space.received("a", "tools/call")).toEqual([]);
});

test("a JSONata entry with no inputSchema is not checked", async () => {
  const argumentMapping = { type: "jsonata", expression: '{"q": words}' };
  const { client } = await serveGroup({ ...SEARCH, tools: [{ ...BARE, argumentMapping }] });
  expect(textOf(await client.call("invoke_tool", { tool_name: "find", arguments: { words: "x" } }))).toBe('{"q":"x"}');
});

test("a schema that would take for ever, or cannot be evaluated, lets the call through", async () => {
  const twice = (i: number) => ({ anyOf: [0, 1].map(() => ({ $ref: `#/$defs/d${i + 1}` })) });
  const $defs = { ...Object.fromEntries(Array.from({ length: 60 }, (_, i) => [`d${i}`, twice(i)])), d60: false };
  const schemas = {
    pattern: { properties: { v: { pattern: "^(a+)+$" } } },
    fan: { properties: { v: { $ref: "#/$defs/d0" } }, $defs },
    loop: { properties: { v: { $ref: "#/properties/v" } } },
    remote: { properties: { v: { $ref: "urn:example:elsewhere" } } },
  };
  const tools = Object.entries(schemas).map(([name, schema]) => ({ name, inputSchema: { type: "object", ...schema } }));
  const { client } = await serveGroup({ exposure: "stub" }, { tools });
  const args = { v: `${"a".repeat(60)}!` };
  for (const { name } of tools) expect(textOf(await client.call(name, args))).toBe(JSON.stringify(args));
});
