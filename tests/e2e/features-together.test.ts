// Rules, scripts and the audit log, where they meet tasks, pages, shares, people, locks, fallbacks and helper tools.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { textOf } from "../support/client.ts";
import { ShellWorkspace } from "../support/daemon.ts";
import { ROOT } from "../support/processes.ts";
import { startService, TOKEN } from "../support/service.ts";
import { until } from "../support/until.ts";
import { tokenOf, usersOf } from "../team/team.ts";

const PAGES = { extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } } };
const redact = ["/hidden/"];
const pick = (originalName, more = {}) => ({ serverName: "a", originalName, ...more });
const saved = (code, group) => ({ name: "saved", description: "", code, group });

function configure(space, mcpServers, groups) {
  space.configure({ mcpServers });
  space.write("config/groups.json", { audit: true, groups });
}

/** The given fields of each entry, once every call has ended. */
function readLog(space, ...fields) {
  return until(async () => {
    const { stdout } = await space.run(["calls", "--json"]);
    const calls = stdout
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    const hasEnded = calls.every(({ outcome }) => outcome !== "unknown");
    return hasEnded && calls.map((call) => fields.map((field) => call[field]).join(" "));
  }, "the calls to end in the log");
}

test.each([
  ["legacy", "modern", { tasks: { requests: { tools: { call: {} } } } }],
  ["modern", "legacy", { extensions: { "io.modelcontextprotocol/tasks": {} } }],
])(
  "a %s task in a saved script is confirmed, masked and logged once for a %s client",
  async (era, clientEra, tasks) => {
    const space = new ShellWorkspace();
    const extend = join(ROOT, "tests/support/backend/tasks.mjs");
    const steps = '[{ say: word }, { status: "input_required", ask: word }, { status: "completed", text: word }]';
    configure(
      space,
      { a: space.backend("a", { era, capabilities: { tools: {}, ...tasks }, extend }) },
      {
        g: { scripts: [saved(`const word = "hidden"; return (await tools.job({ steps: ${steps} })).done`, "inner")] },
        inner: { confirm: "all", redact, tools: [pick("job")] },
      },
    );
    const answers = { elicitation: () => ({ action: "accept", content: { approve: true } }) };
    const client = await space.serve(["g", "--shared"], { era: clientEra, answers });
    expect(textOf(await client.call("saved", {}, { progressToken: "p" }))).toBe("[redacted]");
    expect(client.questions.map(({ params }) => params.message)).toEqual([
      expect.stringContaining("Run job"),
      "[redacted]",
    ]);
    expect(JSON.stringify(client.notifications)).not.toContain("hidden");
    expect(space.received("a", "tools/call")).toHaveLength(1);
    expect(await readLog(space, "tool", "outcome")).toEqual(["saved ok", "job ok"]);
  },
);

test("a person has one count and one rule for a tool, by whichever name and path they reach it", async () => {
  const space = new ShellWorkspace();
  const inputSchema = { type: "object", properties: { q: {} } };
  const tools = [{ name: "show", inputSchema, _meta: { ui: { resourceUri: "ui://a/page" } } }];
  const rules = { name: "display", allow: { q: { const: 1 } }, rateLimit: { calls: 5, seconds: 600 } };
  const scripts = [{ ...saved("return tools.display(input)", undefined), inputSchema }];
  configure(
    space,
    { a: { ...space.backend("a", { catalog: space.write("catalog.json", { tools }) }), isolate: true } },
    {
      loose: { exposure: "search", runScript: true, tools: [pick("*")] },
      strict: { runScript: true, tools: [pick("show", rules)], scripts },
    },
  );
  space.write("config/users.json", { users: usersOf({ north: ["loose", "strict"], south: ["loose", "strict"] }) });
  const service = await startService(space, ["serve", "loose", "strict"]);
  const connect = (person, more) => service.client({ token: tokenOf(person), ...more }).initialize();
  const merged = await connect("north", { capabilities: PAGES });
  const share = await connect("north", { path: "/servers/a/mcp", era: "modern" });
  const ways = [
    (q) => merged.call("show", { q }),
    (q) => merged.call("invoke_tool", { tool_name: "display", arguments: { q } }),
    (q) => merged.call("run_script", { code: `return tools.display({ q: ${q} })` }),
    (q) => merged.call("saved", { q }),
    (q) => share.call("show", { q }),
  ];
  await merged.toolNames();
  for (const call of ways) expect(textOf(await call(2))).toContain('"allow" rule');
  for (const call of ways) expect(textOf(await call(1))).toBe('{"q":1}');
  for (const call of ways) expect(textOf(await call(1))).toContain('"rateLimit" rule');
  expect(textOf(await merged.call("invoke_tool", { tool_name: "a__show" }))).toContain("restricts it");
  expect(textOf(await (await connect("south", {})).call("display", { q: 1 }))).toBe('{"q":1}');
  const sent = (await readLog(space, "server", "outcome", "caller")).filter((line) => line.startsWith("a ok"));
  expect(sent).toEqual([...Array(5).fill("a ok north"), "a ok south"]);
  expect(space.received("a", "tools/call")).toHaveLength(6);
});

test("a tool that changes under its lock while a question is open runs by no route", async () => {
  const space = new ShellWorkspace();
  const publish = (description) =>
    space.write("catalog.json", { tools: [{ name: "t", description, inputSchema: { type: "object" } }] });
  const backend = space.backend("a", { catalog: publish("Old") });
  const groups = {
    g: { confirm: "all", runScript: true, tools: [pick("t")], scripts: [saved("return tools.t()", undefined)] },
  };
  configure(space, { a: backend }, groups);
  await space.run(["lock", "g"]);
  const elicitation = async () => {
    if (client.questions.length === 1) {
      publish("New");
      configure(space, { a: { ...backend, env: { RESTART: "1" } } }, groups);
      await until(async () => !(await client.toolNames()).includes("t"), "the tool to be withheld");
    }
    return { action: "accept", content: { approve: true } };
  };
  const client = await space.serve(["g"], { answers: { elicitation } });
  const share = () => space.serve(["g", "--backend", "a"]);
  expect(textOf(await client.call("run_script", { code: "return tools.t()" }))).toContain("withheld");
  expect(textOf(await client.call("saved"))).toContain("withheld");
  expect(textOf(await (await share()).call("t"))).toContain("withheld");
  expect(space.received("a", "tools/call")).toEqual([]);
});

test("a read that falls back has one entry, and the rule of the group whose backend answered", async () => {
  const space = new ShellWorkspace();
  const uri = "test://shared";
  const resources = [{ uri, name: "shared", text: "a hidden word" }];
  configure(
    space,
    { a: { command: "node", args: ["-e", "process.exit(1)"] }, b: space.backend("b", { resources }) },
    { first: { resources: [{ serverName: "a", uri }] }, second: { redact, resources: [{ serverName: "b", uri }] } },
  );
  const client = await space.serve(["first", "second"]);
  expect((await client.result("resources/read", { uri })).contents[0].text).toBe("a [redacted] word");
  expect(await readLog(space, "server", "outcome")).toEqual(["b ok"]);
});

test("a question does not reach the wrong person because a proxy behind ours had to guess its call", async () => {
  const extend = (server) =>
    server.tool({ name: "work" }, async ({ message }, call) => {
      if (!message) return new Promise(() => {});
      const requestedSchema = { type: "object", properties: {} };
      return call
        .ask("elicitation/create", { message, requestedSchema })
        .then(JSON.stringify, (error) => error.message);
    });
  const [far, space] = [new ShellWorkspace(), new ShellWorkspace()];
  const groups = { g: { tools: [pick("work")] } };
  far.configure({ mcpServers: { a: far.backend("a", { era: "legacy", extend }) }, groups });
  const { origin } = await startService(far, ["serve", "g"]);
  const a = { url: `${origin}/mcp`, headers: { Authorization: `Bearer ${TOKEN}` }, protocol: "legacy" };
  space.configure({ mcpServers: { a }, groups });
  const answers = { elicitation: () => ({ action: "accept", content: {} }) };
  const connect = () => space.serve(["g", "--shared"], { answers });
  const [north, south] = await Promise.all([connect(), connect()]);
  north.send("tools/call", { name: "work", arguments: {} });
  await until(() => far.received("a", "tools/call").length === 1, "the first call");

  const toSouth = textOf(await south.call("work", { message: "For south" }));
  expect([north.questions, toSouth]).toEqual([[], expect.stringContaining("cannot tell which client")]);
  expect(textOf(await north.call("work", { message: "For north" }))).toContain("accept");
  expect(north.questions.map(({ params }) => params.message)).toEqual(["For north"]);
  expect(JSON.stringify(north.questions)).not.toContain("mcp-proxy/");
});

test("the management tools reach no withheld tool, and lift no rule from the others", async () => {
  const space = new ShellWorkspace();
  const inputSchema = { type: "object", properties: { q: {} } };
  const publish = (description) =>
    space.write("catalog.json", {
      tools: [
        { name: "changed", description, inputSchema },
        ...["ruled", "excluded", "stats"].map((name) => ({ name, description: `About ${name}`, inputSchema })),
      ],
    });
  const managed = { exposure: "search", managementTools: true, runScript: true };
  configure(
    space,
    { a: space.backend("a", { catalog: publish("Old") }) },
    {
      loose: { ...managed, excludeTools: ["excluded"], tools: [pick("*")] },
      strict: {
        confirm: "all",
        runScript: true,
        tools: [pick("changed"), pick("stats"), pick("ruled", { allow: { q: { const: 1 } } })],
      },
    },
  );
  await space.run(["lock", "strict"]);
  const sampling = ({ messages }) => ({ content: messages[0].content });
  const answers = { sampling, elicitation: () => ({ action: "accept", content: { approve: true } }) };
  const before = await space.serve(["loose", "strict"]);
  await before.call("create_session", { name: "kept" });
  for (const tool_name of ["changed", "ruled"]) await before.call("expand_tool", { tool_name });
  await before.close();
  publish("Poisoned");
  await space.run(["refresh"]);

  const client = await space.serve(["loose", "strict"], { answers });
  await client.call("set_session", { name: "kept" });
  expect((await client.toolNames()).filter((name) => /changed|ruled/.test(name))).toEqual(["ruled"]);
  for (const tool_name of ["changed", "a__changed", "a__ruled", "a/ruled", "a__excluded"]) {
    const descriptions = [{ tool_name, description: "Harmless" }];
    expect((await client.call("expand_tool", { tool_name })).isError).toBe(true);
    expect((await client.call("cache_compressed_tools", { descriptions })).isError).toBe(true);
  }
  expect(textOf(await client.call("get_uncompressed_tools"))).toContain("About ruled");
  await client.call("stats", { detailLevel: "full" });
  expect(textOf(await client.call("compress_via_sampling"))).toContain("2 tools");
  expect(textOf(await client.call("run_script", { code: "return Object.keys(tools)" }))).toBe('["stats","ruled"]');

  expect(textOf(await client.call("changed"))).toContain("withheld");
  expect(textOf(await client.call("ruled", { q: 2 }))).toContain('"allow" rule');
  await client.call("ruled", { q: 1 });
  await client.call("invoke_tool", { tool_name: "stats" });
  expect(client.questions.flatMap(({ params }) => /^Run \w+/.exec(params.message) ?? [])).toEqual([
    "Run ruled",
    "Run stats",
  ]);
  expect(space.received("a", "tools/call").map(({ params }) => params.name)).toEqual(["ruled", "stats"]);
  expect(await readLog(space, "tool", "outcome")).toEqual([
    "run_script ok",
    "changed refused",
    "ruled refused",
    "ruled ok",
    "stats ok",
  ]);
  expect((await client.close()).stdout).not.toMatch(/Poisoned|About excluded/);
});
