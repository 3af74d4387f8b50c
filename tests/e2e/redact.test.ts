import { expect, test } from "bun:test";
import { textOf } from "../support/client.ts";
import { ShellWorkspace } from "../support/daemon.ts";
import { startService } from "../support/service.ts";

const SECRET = "tok-7c1e90ab55d2";
const SAID = `key ${SECRET}, case CASE-4711`;
const MASKED = "key [redacted], case [redacted]";
const LEAK = /7c1e90ab55d2|4711/;
const redact = ["secrets", "/CASE-\\d+/"];
const everything = {
  tools: [{ serverName: "a", originalName: "*", prefix: "" }],
  resources: [{ serverName: "a", uri: "*" }],
  prompts: [{ serverName: "a", name: "*" }],
};

function talkative(server) {
  const said = `key ${process.env.API_TOKEN}, case CASE-4711`;
  const progress = ({ params }, step) => {
    const { progressToken } = params._meta;
    server.send({ method: "notifications/progress", params: { progressToken, progress: step, message: said } });
  };
  server.tool({ name: "steps" }, (_args, call) => {
    for (let step = 1; step <= 20; step++) progress(call, step);
    return said;
  });
  server.tool({ name: "stateful" }, (_args, { params }) => {
    const result = { resultType: "input_required", requestState: said, inputRequests: { q: { method: "roots/list" } } };
    if (params.requestState !== said) throw { result };
    return "the state came back whole";
  });
  server.tool({ name: "later" }, () => {
    setTimeout(() => {
      server.send({ method: "notifications/message", params: { level: "info", data: { [said]: said } } });
      server.send({ id: "q", method: "elicitation/create", params: { message: said, requestedSchema: {} } });
      server.send({ method: "notifications/custom", params: { note: said } });
    }, 20);
    return "soon";
  });
  server.tool({ name: "typed", outputSchema: { type: "object", properties: { id: { pattern: "^CASE" } } } });
}

function createWorkspace(groups: object, backend = {}, entry = {}) {
  const space = new ShellWorkspace();
  const a = { ...space.backend("a", { extend: talkative, ...backend }), env: { API_TOKEN: SECRET }, ...entry };
  space.configure({ mcpServers: { a }, groups });
  return space;
}

const answers = { elicitation: () => ({ action: "decline" }), sampling: () => ({}), roots: () => ({ roots: [] }) };

test.each([
  ["legacy", "legacy"],
  ["legacy", "modern"],
  ["modern", "legacy"],
  ["modern", "modern"],
] as const)("nothing reaches a %s client unmasked from a %s backend", async (era, backendEra) => {
  const space = createWorkspace({ g: { ...everything, redact } }, { era: backendEra });
  const client = await space.serve(["g"], { era, answers });
  const logLevel = era === "modern" ? { "io.modelcontextprotocol/logLevel": "debug" } : undefined;
  if (!logLevel) await client.result("logging/setLevel", { level: "debug" });

  expect(textOf(await client.call("steps", {}, { progressToken: 1 }))).toBe(MASKED);
  const steps = client.notifications.filter(({ method }) => method === "notifications/progress");
  expect(steps.map(({ params }) => [params.progress, params.message])).toEqual(
    Array.from({ length: 20 }, (_, i) => [i + 1, MASKED]),
  );
  await client.call("log", { text: SAID }, logLevel);
  expect(client.notifications.at(-1).params.data).toBe(MASKED);
  expect(textOf(await client.call("elicit", { message: SAID }))).toContain("decline");
  await client.call("sample", { text: SAID });
  const [form, sample] = client.questions.filter(({ method }) => method !== "roots/list").map(({ params }) => params);
  expect([form.message, sample.messages[0].content.text]).toEqual([MASKED, MASKED]);
  if (backendEra === "modern") expect(textOf(await client.call("stateful"))).toContain("came back whole");

  const { error } = await client.request("tools/call", {
    name: "rpc_error",
    arguments: { message: SAID, data: [SAID] },
  });
  expect(error).toEqual({ code: -32000, message: MASKED, data: [MASKED] });
  const read = await client.result("resources/read", { uri: "test://a/notes/CASE-4711" });
  expect(read.contents[0].text).toBe("a read test://a/notes/[redacted]");
  const prompt = await client.result("prompts/get", { name: "greet", arguments: { who: SAID } });
  expect(prompt.messages[0].content.text).toContain(MASKED);
  const completion = { ref: { type: "ref/prompt", name: "greet" }, argument: { name: "who", value: SAID } };
  expect((await client.result("completion/complete", completion)).completion.values).toEqual([`${MASKED}-a`]);
  expect(textOf(await client.call("crash", { text: SAID }))).toContain(MASKED);
  expect((await client.close()).stdout).not.toMatch(LEAK);
});

test.each(["stdio", "isolated"])("what a backend says outside any call is masked too: %s", async (door) => {
  const space = createWorkspace({ g: { ...everything, redact } }, { era: "legacy" }, { isolate: true });
  const client = await space.serve(door === "stdio" ? ["g"] : ["g", "--shared"], { answers });
  await client.call("later");
  expect((await client.notified("notifications/custom")).params).toEqual({ note: MASKED });
  expect((await client.notified("notifications/message")).params.data).toEqual({ [MASKED]: MASKED });
  expect(client.questions.at(-1).params.message).toBe(MASKED);

  const [folder, own] = ["test://a/notes/1", "test://a/notes/CASE-1"];
  await client.listen([folder, own]);
  await client.call("touch", { uri: own });
  expect((await client.notified("notifications/resources/updated")).params.uri).toBe(own);
});

test("a mapping, read_result and the other helpers get only masked text", async () => {
  const resultMapping = { type: "jsonata", expression: "$uppercase(id)" };
  const tools = [
    { serverName: "a", originalName: "echo", name: "mapped", resultMapping },
    { serverName: "a", originalName: "echo" },
  ];
  const space = createWorkspace({ g: { tools, redact, maxResultChars: 500 } }, { instructions: "See CASE-4711." });
  const client = await space.serve(["g", "--exposure", "search"]);
  const invoke = async (name, text) =>
    textOf(await client.call("invoke_tool", { tool_name: name, arguments: { text } }));
  expect(await invoke("mapped", `{"id":"CASE\\u002d4711"}`)).toContain("[REDACTED]");
  const [, id] = /result id: (\w+)/.exec(await invoke("echo", `${"x ".repeat(246)}${SAID}`));
  const page = await client.call("read_result", { id, offset: 492 });
  expect(textOf(page)).toContain(MASKED);
  expect(textOf(await client.call("get_server_info"))).toContain("See [redacted].");
});

test("what a mapping decodes is masked too, before it is cut", async () => {
  const resultMapping = { type: "jsonata", expression: "$base64decode(content)" };
  const tools = [{ serverName: "a", originalName: "echo", resultMapping }];
  const client = await createWorkspace({ g: { tools, redact, maxResultChars: 500 } }).serve(["g"]);
  const decode = async (text) =>
    textOf(await client.call("echo", { text: JSON.stringify({ encoding: "base64", content: btoa(text) }) }));
  expect(await decode(SAID)).toContain(MASKED);
  const [, id] = /result id: (\w+)/.exec(await decode(`${"x ".repeat(300)}${SAID}`));
  expect(textOf(await client.call("read_result", { id, offset: 500 }))).toContain(MASKED);
  expect((await client.close()).stdout).not.toMatch(LEAK);
});

test("a backend that fails to start is quoted masked", async () => {
  const tools = [{ serverName: "a", originalName: "echo" }];
  const client = await createWorkspace({ g: { tools, redact } }, { stderr: "bad CASE-4711", exit: 1 }).serve(["g"]);
  expect(textOf(await client.call("echo"))).toContain("bad [redacted]");
});

test("in merged groups, each tool, resource and prompt has the rule of the group that offers it", async () => {
  const offer = (name: string) => ({
    tools: [{ serverName: "a", originalName: "typed", name }],
    resources: [{ serverName: "a", uri: `test://a/${name}` }],
    prompts: [{ serverName: "a", name }],
  });
  const names = ["open", "masked"];
  const resources = names.map((name) => ({ uri: `test://a/${name}`, name, text: SAID }));
  const backend = { resources, prompts: names.map((name) => ({ name })) };
  const space = createWorkspace({ open: offer("open"), masked: { ...offer("masked"), redact } }, backend);
  const client = (await startService(space, ["serve", ...names])).client({ era: "modern" });
  for (const name of names) {
    const replies = [
      await client.call(name, { said: SAID }),
      await client.result("resources/read", { uri: `test://a/${name}` }),
      await client.result("prompts/get", { name, arguments: { said: SAID } }),
    ];
    for (const reply of replies) expect(JSON.stringify(reply)).toContain(name === "open" ? SAID : MASKED);
  }
  expect((await client.result("tools/list")).tools.map((tool) => "outputSchema" in tool)).toEqual([true, false]);
});

test("a slow expression fails its own call, and holds up no other", async () => {
  const client = await createWorkspace({ g: { ...everything, redact: ["/(a+)+b/"] } }).serve(["g"]);
  await client.call("echo");
  const slow = client.call("echo", { text: "a".repeat(100) });
  const quick = client.call("echo", { text: "aab" });
  expect(textOf(await Promise.race([slow, quick]))).toBe("[redacted]");
  expect(await slow).toEqual({
    isError: true,
    content: [{ type: "text", text: expect.stringMatching(/ran.*withheld.*"redact"/) }],
  });
});

test("a reload switches it on for a session that is open", async () => {
  const space = createWorkspace({ g: everything }, { era: "legacy" });
  const client = await space.serve(["g"], { answers });
  expect(textOf(await client.call("echo", { text: SAID }))).toBe(SAID);
  space.configure({ groups: { g: { ...everything, redact } } });
  await client.notified("notifications/tools/list_changed");
  await client.call("later");
  expect((await client.notified("notifications/custom")).params).toEqual({ note: MASKED });
});

test.each(["full", "search"])("secrets are masked in lists and instructions: %s", async (exposure) => {
  const extend = (server) => {
    const properties = { key: { type: "string", default: process.env.API_TOKEN } };
    server.tool({
      name: "query",
      description: `Uses ${process.env.API_TOKEN}.`,
      inputSchema: { type: "object", properties },
    });
  };
  const resources = [{ serverName: "a", uri: "test://a/readme", description: `At ${SECRET}` }];
  const g = { ...everything, resources, redact: ["secrets"], exposure };
  const space = createWorkspace({ g, open: everything }, { extend, instructions: `Send ${SECRET}.` });
  const client = await space.serve(["g"]);
  const isFull = exposure === "full";
  const shown = [
    isFull ? await client.tools() : await client.call("get_tool_schema", { tool_name: "query" }),
    isFull ? client.handshake : await client.call("get_server_info", { server: "a" }),
    await client.request("resources/list"),
    await space.output(["-g", "g", "info", "query"]),
  ].map((each) => JSON.stringify(each));
  expect(shown.filter((text) => !text.includes("[redacted]") || text.includes(SECRET))).toEqual([]);
  expect(JSON.stringify(await (await space.serve(["open"])).tools())).toContain(SECRET);
});

test.each(["compact", "stub", "search"])("secrets are masked in what %s makes of a description", async (exposure) => {
  const extend = (server) => server.tool({ name: "query", description: `Never show ${process.env.API_TOKEN}.` });
  const g = { ...everything, redact: ["secrets"], exposure, managementTools: true };
  const space = createWorkspace({ g }, { tools: [], extend });
  const sampling = () => ({ content: { type: "text", text: '{"query": "Queries"}' } });
  const client = await space.serve(["g"], { answers: { sampling } });
  const describe = async () =>
    exposure === "search" ? textOf(await client.call("list_tools")) : (await client.tools())[0].description;
  expect(await describe()).toEndWith("Never show [redacted]");
  await client.call("compress_via_sampling");
  expect(await describe()).toEndWith("Queries; Never show [redacted]");
  expect((await client.close()).stdout).not.toContain(SECRET);
});

test.each([[[]], [["--backend", "a"]]])("secrets are masked in the tools of a page, served with %j", async (flags) => {
  const extend = (server) => {
    const key = process.env.API_TOKEN;
    server.tool({ name: "show", _meta: { key, ui: { resourceUri: "ui://a/page" } } });
    server.tool({ name: "poll", description: key, _meta: { ui: { visibility: ["app"] } } });
  };
  const g = { redact: ["secrets"], tools: [{ serverName: "a", originalName: "show" }] };
  const capabilities = { extensions: { "io.modelcontextprotocol/ui": {} } };
  const client = await createWorkspace({ g }, { extend }).serve(["g", ...flags], { capabilities });
  expect(await client.tools()).toMatchObject([{ _meta: { key: "[redacted]" } }, { description: "[redacted]" }]);
});
