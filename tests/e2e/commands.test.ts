import { expect, test } from "bun:test";
import { textOf } from "../support/client.ts";
import { Workspace } from "../support/workspace.ts";

const search = {
  name: "search",
  description: "Finds \u001b[31mthings\u001b]0;title\u0007.",
  inputSchema: {
    type: "object",
    properties: { q: { type: "string" }, key: { type: "string" }, limit: { type: "integer" } },
    required: ["q", "key"],
  },
};
const template = (mappings) => ({
  serverName: "a",
  originalName: "search",
  argumentMapping: { type: "template", mappings },
});

function configured(g) {
  const space = new Workspace();
  space.env.KEY = "marker-secret-3";
  space.configure({
    mcpServers: {
      a: { ...space.backend("a", { tools: [search, "echo"] }), env: { KEY: "${KEY}" } },
      b: space.backend("b"),
    },
    groups: { g },
  });
  return space;
}

test("describe-group shows tools as the agent sees them, with bars and chains, as plain text", async () => {
  const prompts = ["a", "b"].map((serverName) => ({ serverName, name: "greet" }));
  const space = configured({
    tools: [{ ...template({ key: { type: "constant", value: "${KEY}" } }), name: "find" }],
    prompts,
  });
  const { stdout } = await space.run(["describe-group", "g"]);
  expect(stdout).toMatch(/find +~\d+ +-> +~\d+ +█+░*\n +\(q, limit\?\)\n +Finds things/);
  expect(stdout).toMatch(/greet +a -> b[\s\S]*\* full[\s\S]*compact[\s\S]*stub[\s\S]*search/);
  const json = (await space.run(["describe-group", "g", "--json"])).stdout;
  const [tool] = JSON.parse(json).tools;
  expect(tool.tokensAfter).toBeLessThan(tool.tokensBefore);
  for (const unsafe of ["\u001b", "\u0007", "marker-secret-3"]) expect(stdout + json).not.toContain(unsafe);
});

test("the lists start nothing, and know what refresh found until the cache is cleared", async () => {
  const space = configured({ tools: [] });
  const tools = async () => JSON.parse((await space.run(["list-backends", "--json"])).stdout)[0].tools;
  expect(JSON.parse((await space.run(["list-groups", "--json"])).stdout).map((group) => group.name)).toEqual([
    "g",
    "all",
  ]);
  expect([await tools(), space.starts("a")]).toEqual([undefined, []]);
  expect((await space.run(["refresh", "a"])).stdout).toMatch(/ok +a +2 tools/);
  expect([await tools(), space.starts("b")]).toEqual([2, []]);
  await space.run(["clear-cache"]);
  expect(await tools()).toBeUndefined();
});

test("validate does not warn of a fallback", async () => {
  const resources = ["a", "b"].map((serverName) => ({ serverName, uri: "n://1" }));
  const { status, stdout } = await configured({ resources }).run(["validate"]);
  expect([status, stdout.includes("n://1")]).toEqual([0, false]);
});

test("validate warns of repeats, overlaps and names without failing or starting anything", async () => {
  const resources = [
    ["a", "n://{id}"],
    ["b", "n://1"],
    ["b", "n://1"],
  ].map(([serverName, uri]) => ({ serverName, uri }));
  const tools = ["a", "b"].map((serverName) => ({ serverName, originalName: "echo", name: "say it" }));
  const space = configured({ tools, resources, prompts: [1, 2].map(() => ({ serverName: "a", name: "greet" })) });
  const { status, stdout } = await space.run(["validate"]);
  for (const expected of [/duplicate entry: resource/, /overlaps/, /duplicate entry: prompt/, /shadowed/, /may refuse/])
    expect(stdout).toMatch(expected);
  expect([status, space.starts("a")]).toEqual([0, []]);
});

test("validate --live checks mappings against the backends, and --max-tokens the cost", async () => {
  const space = configured({
    tools: [template({ key: { type: "omit" }, limit: { type: "default", default: "ten" } })],
  });
  const { status, stdout } = await space.run(["validate", "--live"]);
  expect([status, stdout]).toEqual([1, expect.stringMatching(/"key" is required[\s\S]*default does not fit/)]);
  space.configure({ groups: { g: { tools: [template({})] } } });
  const statusAt = async (limit) => (await space.run(["validate", "--live", "--max-tokens", limit])).status;
  expect([await statusAt("1000"), await statusAt("10"), await statusAt("many")]).toEqual([0, 1, 2]);
});

test("a wrong name gets the nearest, and wrong usage exits 2", async () => {
  const space = configured({ tools: [] });
  expect(await space.run(["describe-group", "alll"])).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringContaining('"all"'),
  });
  for (const args of [["serve"], ["serve", "g", "--nope"], ["sevre"]]) expect((await space.run(args)).status).toBe(2);
});

test("lock --remove changes nothing if one of its groups is not locked, or with --from", async () => {
  const space = configured({ tools: [] });
  await space.run(["lock", "g"]);
  expect((await space.run(["lock", "--remove", "g", "all"])).status).toBe(1);
  expect((await space.run(["lock", "--remove", "g", "--from", "old"])).status).toBe(2);
  expect((await space.run(["lock", "--remove", "g", "g"])).stdout).toBe('Unlocked "g".\n');
});

test("wrap splits one string as a shell would, and passes the whole environment on", async () => {
  const space = new Workspace();
  const { command, args } = space.backend("a");
  const client = await space.connect(["wrap", "--", `MORE='x y' '${command}' '${args.join("' '")}'`], {
    env: { OWN: "mine" },
  });
  expect(JSON.parse(textOf(await client.call("inspect"))).env).toMatchObject({ OWN: "mine", MORE: "x y" });
});

test("validate names a faulty entry's tool, the level of a misplaced key, and the object to write", async () => {
  const echo = (more) => ({ serverName: "a", originalName: "echo", ...more });
  const resultMapping = { type: "jsonata", expression: "{{" };
  const tools = ["a/echo", echo({ confirm: "yes" }), echo({ resultMapping }), echo({ redact: [] })];
  const space = configured({ audit: true, allow: {}, timeout: 5, tools, scripts: [{ name: "s", code: "" }] });
  const { stdout } = await space.run(["validate"]);
  for (const message of [
    'Unknown key "audit". It belongs at the root of groups.json.',
    `Unknown key "allow". It belongs in a tool's entry.`,
    `Unknown key "timeout". It belongs in a backend's entry in backend-servers.json.`,
    'An object ({ "serverName": …, "originalName": … }) was expected, not a string.',
    'a/echo: "confirm" must be true or false',
    "a/echo: resultMapping: ",
    'a/echo: Unknown key "redact". It belongs at the root of groups.json, or in a group.',
    'script "s": "description" is missing.',
  ])
    expect(stdout).toContain(`Group "g": ${message}`);
});

test("validate warns of each folder in an allow rule that does not exist", async () => {
  const allow = { q: { under: ["~", "~/ntes"] }, key: { items: { under: "~/gone" } } };
  const space = configured({ tools: [{ serverName: "a", originalName: "search", allow }] });
  const { valid, diagnostics } = JSON.parse((await space.run(["validate", "--json"])).stdout);
  expect(valid).toBe(true);
  expect(diagnostics.map(({ message }) => message)).toEqual(
    ["ntes", "gone"].map((name) => `Group "g": a/search: the folder ${space.home}/${name} in "under" does not exist.`),
  );
});

test("a group or a backend that only the project has gets the advice to add --project", async () => {
  const space = configured({ tools: [] });
  const groups = space.write(".mcp-proxy/groups.json", { groups: { team: {} } });
  const backends = space.write(".mcp-proxy/backend-servers.json", { mcpServers: { db: { command: "x" } } });
  const errorOf = async (...args) => (await space.run(args)).stderr;
  expect(await errorOf("describe-group", "team")).toContain(`It is in ${groups}. Add --project.`);
  expect(await errorOf("refresh", "db")).toContain(`It is in ${backends}. Add --project.`);
  expect(await errorOf("describe-group", "db")).toContain("The groups are: g, all");
});

test.each([
  ["describe g", 'Did you mean "describe-group"?'],
  ["sevre g --shared", 'Did you mean "serve"?'],
  ["user add --group g north", "the name comes first"],
  ["wrap server --headless", "put -- before"],
])("%s says what to write", async (line, advice) => {
  expect(await new Workspace().run(line.split(" "))).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(advice),
  });
});

test("describe-group --names prints the names that add takes, in any exposure", async () => {
  const space = configured({ exposure: "search", tools: [{ serverName: "a", originalName: "*" }] });
  expect((await space.run(["describe-group", "g", "--names"])).stdout).toBe("a/search\na/echo\n");
});

test("a ~ that no shell has expanded is the home folder", async () => {
  const space = new Workspace();
  const locate = async (flags, env = {}) =>
    JSON.parse((await space.run(["config-path", "--json", ...flags], { env })).stdout);
  const home = space.env.HOME;
  expect(await locate(["--config-dir=~/x", "--project-dir", "~"])).toMatchObject({
    dir: `${home}/x`,
    projectDir: home,
  });
  expect((await locate([], { MCP_PROXY_CONFIG_DIR: "~/y" })).dir).toBe(`${home}/y`);
  expect((await locate(["--config-dir", "~z"])).dir).toEndWith("/~z");
});
