import { beforeEach, describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { NODE, ROOT } from "../support/processes.ts";
import { KEYS, Terminal } from "../support/terminal.ts";
import { Workspace } from "../support/workspace.ts";

const { enter, esc, ctrl } = KEYS;
const FILESYSTEM = join(ROOT, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
const TOOLS = [
  { name: "get", inputSchema: { type: "object", properties: { repo: { type: "string" }, n: { type: "number" } } } },
  { name: "wipe", inputSchema: { type: "object" } },
];

let space: Workspace;
beforeEach(() => {
  space = new Workspace();
});

const group = () => JSON.parse(space.read("config/groups.json")).groups.g;

async function open(g: object) {
  space.configure({ mcpServers: { a: space.backend("a", { tools: TOOLS }) }, groups: { g } });
  const admin = new Terminal(space, { cols: 120, rows: 36 });
  await admin.sees(/\] wipe/);
  return admin;
}

test("confines a real filesystem server to one folder, asks first, and shows the refused call", async () => {
  const out = dirname(space.write("work/out/keep.txt", ""));
  space.write("home/.cursor/mcp.json", { mcpServers: { files: { command: NODE, args: [FILESYSTEM, dirname(out)] } } });
  const admin = new Terminal(space);
  await admin.does([enter, "g", enter, "/write_file", enter], "Tool files/write_file");
  await admin.does(["jjaf", "out"], "must be absolute");
  await admin.does([ctrl("u"), out, enter], "allowed, and valid");
  await admin.does(["p", '{"path": "/etc/x", "content": ""}'], "✗ refused", "p edits the sample");
  expect(admin.screen).not.toContain("write_file {");
  await admin.does([esc, esc, ",jjjj", enter, "q"], "write_file * asks");
  await admin.does("C", "The audit log is off");
  await admin.does("a", "No calls yet", "Saved");

  let asked = 0;
  const elicitation = () => ({ action: "accept", content: { approve: ++asked > 0 } });
  const client = await space.serve(["g"], { answers: { elicitation } });
  await client.call("write_file", { path: join(out, "in.txt"), content: "in" });
  await client.call("write_file", { path: space.path("work/beside.txt"), content: "out" });
  expect([asked, space.read("work/out/in.txt"), existsSync(space.path("work/beside.txt"))]).toEqual([1, "in", false]);
  await admin.sees(/refused +g +write_file/, /ok +g +write_file/, '"allow"');
  await admin.does(["/refused", enter], "Tool files/write_file", "asks first");
  await admin.does(esc, "/refused");
  expect(admin.screen).not.toMatch(/ok +g/);
});

test("sets a group's rules, and a tool's values, schema and confirmation", async () => {
  const admin = await open({ tools: [{ serverName: "a", originalName: "get" }] });
  await admin.does([",jjjjj", enter, "often", enter], "such as 120/min");
  await admin.does([ctrl("u"), "5/min", enter, "j", enter, "secrets\n/(/", enter], "not valid");
  await admin.does(
    [ctrl("u"), "/\\d+/", enter, "j", enter, "q", enter, "jjav", 'web, "a,b"', enter],
    "Restricted repo",
  );
  await admin.does(["jaj", '{"maximum": 5}', enter, "Cs"], "Saved");
  const allow = { repo: { enum: ["web", "a,b"] }, n: { maximum: 5 } };
  expect(group()).toEqual({
    tools: [{ serverName: "a", originalName: "get", allow, confirm: true }],
    rateLimit: { calls: 5, seconds: 60 },
    redact: ["secrets", "/\\d+/"],
    runScript: true,
  });
  await admin.does("axkaxC", "no longer asks");
  await admin.does("s", "Saved");
  expect(group().tools).toEqual([{ serverName: "a", originalName: "get" }]);
});

test("says why a pattern's rule leaves a tool out, and keeps the rule through every change", async () => {
  const pattern = { serverName: "a", originalName: "*", prefix: "", allow: { repo: { enum: ["web"] } } };
  const admin = await open({ tools: [pattern] });
  await admin.sees(/\[-\] wipe +It has none of/);
  await admin.does([" k kr", "fetch", enter, " k s"], "Saved");
  expect(group()).toEqual({
    tools: [pattern, { serverName: "a", originalName: "get", name: "fetch", allow: pattern.allow }],
  });
});

test("edits an unpicked tool with the name and the rules that its patterns give it", async () => {
  const patterns = [
    { serverName: "a", originalName: "g*", allow: { repo: { enum: ["web"] } } },
    { serverName: "*", originalName: "*t", allow: { n: { maximum: 5 } } },
  ];
  const admin = await open({ tools: patterns, excludeTools: ["a__get"] });
  await admin.does(["/a get", esc, enter], "g › a__get", 'only "web"', '{"maximum":5}');
  await admin.does("Gax", "Removed the rule of n, and picked the tool");
  await admin.does("s", "Saved");
  expect(group()).toEqual({
    tools: [...patterns, { serverName: "a", originalName: "get", name: "a__get", allow: patterns[0].allow }],
  });
});

test("offers a rule's values with all their digits, and a schema that suits the parameter", async () => {
  const admin = await open({ tools: [{ serverName: "a", originalName: "get" }] });
  await admin.does([enter, "jjaj"], '{ "pattern"');
  await admin.does([esc, "jav", "12345678901234567890", enter, "av", KEYS.right, ", 7", enter, "s"], "Saved");
  expect(space.read("config/groups.json")).toMatch(/12345678901234567890,\s*7/);
});

test("changes a rule's folder or values without dropping its other keywords", async () => {
  const allow = { repo: { under: "/srv", pattern: "[.]md$" }, n: { enum: [1], maximum: 5 } };
  const admin = await open({ tools: [{ serverName: "a", originalName: "get", allow }] });
  await admin.does([enter, "jjaf", KEYS.right, "/docs", enter, "jav", KEYS.right, ", 2", enter, "s"], "Saved");
  const repo = { under: "/srv/docs", pattern: "[.]md$" };
  expect(group().tools[0].allow).toEqual({ repo, n: { enum: [1, 2], maximum: 5 } });

  await admin.does("kav", "in place of its whole rule");
  await admin.does(["web", enter], "Restricted repo");
  await admin.does("s", "Saved");
  expect(group().tools[0].allow.repo).toEqual({ enum: ["web"] });
});

test("leaves a hand-written value alone when its prompt is applied unchanged", async () => {
  const mappings = { repo: { type: "passthrough", source: "project", description: "" } };
  const { inputSchema } = TOOLS[0];
  const get = { serverName: "a", originalName: "get", description: "", inputSchema };
  const admin = await open({ description: "", tools: [{ ...get, argumentMapping: { type: "template", mappings } }] });
  await admin.does([enter, "e", enter, "I", enter, "Gkr", enter, "e", enter], "Nothing changed");
  await admin.does(esc, "1 Groups");
  await admin.does(["1e", enter, "s"], "nothing to save");
});

test("changes one of a rule's folders or values, and keeps the others as they are written", async () => {
  const allow = { repo: { under: ["/srv", "~/a, b"], enum: ["a", null] }, n: { enum: [{ a: 1, b: 2 }] } };
  const admin = await open({ tools: [{ serverName: "a", originalName: "get", allow }] });
  await admin.does([enter, "jjaf", KEYS.right, "/c", enter, "av", KEYS.right, ", b", enter], "Restricted repo");
  await admin.does(["jav", KEYS.right, ", 2", enter, "s"], "Saved");
  expect(group().tools[0].allow).toEqual({
    repo: { under: ["/srv", "~/a, b/c"], enum: ["a", null, "b"] },
    n: { enum: [{ a: 1, b: 2 }, 2] },
  });
});

test("asks before it switches off a setting that has limits of its own", async () => {
  const admin = await open({ runScript: { calls: 3 } });
  await admin.does([",Gk", enter], 'would go with it: {"calls":3}');
  await admin.does("nqs", "nothing to save");
  await admin.does([",Gk", enter, "yqs"], "Saved");
  expect(group()).toEqual({});
});

test("keeps the escape in a default that is edited, so that it does not become a variable", async () => {
  const argumentMapping = { type: "template", mappings: { repo: { type: "default", default: "$${HOME}/" } } };
  const admin = await open({ tools: [{ serverName: "a", originalName: "get", argumentMapping }] });
  await admin.does([enter, "jjd", KEYS.right, KEYS.backspace, 'x"', enter, "s"], "Saved");
  expect(group().tools[0].argumentMapping.mappings.repo.default).toBe("$${HOME}/x");
});

test("shows a long number with all its digits, and keeps them in a schema that is edited", async () => {
  const admin = await open({ tools: [{ serverName: "a", originalName: "get" }] });
  const digits = "12345678901234567890";
  await admin.does([enter, "Gd", digits, enter], "Gave n a default", `number = ${digits}`);
  await admin.does(["av", digits, enter], `only ${digits}`);
  await admin.does(["I", KEYS.right, KEYS.backspace, ', "title": "t" }', enter, "s"], "Saved");
  await admin.does(esc, "1 Groups");
  await admin.does("P", "Pinned");
  expect(admin.output + space.read("config/groups.json")).not.toContain("12345678901234567000");
});

test("says so when the prompt that is being described has left the group on disk", async () => {
  const a = space.backend("a", { prompts: [{ name: "one" }] });
  space.configure({ mcpServers: { a }, groups: { g: { prompts: [{ serverName: "a", name: "one" }] } } });
  const admin = new Terminal(space);
  await admin.does("[", "> [x] one");
  await admin.does("eMine", "Description of one");
  space.write("config/groups.json", { groups: { g: { prompts: [] } } });
  await admin.sees("[ ] one");
  await admin.does(enter, "g no longer has an entry for a/one", "Description of one: Mine");
});

test("asks before it removes a pattern that has rules", async () => {
  const admin = await open({ tools: [{ serverName: "a", originalName: "g*", confirm: true }] });
  await admin.does("k ", "Its confirm would go with it");
  await admin.does("ns", "nothing to save");
});

test("keeps the rules of a tool that the suggestion drops", async () => {
  const tools = [
    { serverName: "a", originalName: "get", allow: { repo: { enum: ["web"] } } },
    { serverName: "a", originalName: "wipe" },
  ];
  const admin = await open({ tools });
  const client = await space.serve(["g"]);
  for (let i = 0; i < 21; i++) await client.call("wipe", {});
  await client.close();
  await admin.sees("21×");
  await admin.does("Sys", "Saved");
  expect(group()).toEqual({ tools, excludeTools: ["a__get"] });
});

test("lists a saved script, and unpicks it without losing its code", async () => {
  const scripts = [{ name: "tidy", description: "Tidies up.", code: "return 42;" }];
  const admin = await open({ scripts });
  await admin.does("g", /\[x\] tidy +Tidies up\. +js/, "return 42;");
  await admin.does(" s", "[ ] tidy", "Saved");
  expect(group()).toEqual({ scripts, excludeTools: ["tidy"] });
});

describe("a server that takes a header from each caller", () => {
  const own = [
    { serverName: "team", originalName: "get", name: "theirs", description: "Mine." },
    { serverName: "team", originalName: "wi*" },
  ];

  async function openWithTeam(tools: object[]) {
    const team = { ...space.backend("team", { tools: TOOLS }), env: { TOKEN: "${header:X-Team-Token}" } };
    space.configure({ mcpServers: { a: space.backend("a", { tools: TOOLS }), team }, groups: { g: { tools } } });
    const admin = new Terminal(space, { cols: 100, rows: 30 });
    await admin.sees(/\] wipe/, "KEY  team", "takes X-Team-Token from each caller");
    return admin;
  }

  test("is listed, tried and locked with a key of the user's own, which goes to no file", async () => {
    const admin = await openWithTeam(own);
    const backends = space.read("config/backend-servers.json");
    await admin.does("La", "There is no list from team");
    await admin.does("2j", "v asks for your own");
    await admin.does("e", "TOKEN = ${header:X-Team-Token}");
    await admin.does(["v", "made-up-team-key", enter, "q"], /ok +team/, "[x] theirs ← get");
    await admin.does(["3/team get", enter, "ty"], "✓ ok");
    await admin.does(["q", esc, "La"], "Locked 2 tools");
    await admin.does("i", "team will give it no tools");
    admin.press("qq");
    await admin.child.exited;
    expect(space.read("config/backend-servers.json")).toBe(backends);
    expect(admin.output).not.toContain("made-up");
    expect(Bun.spawnSync(["grep", "-rl", "made-up-team-key", space.dir]).stdout.toString()).toBe("");
  });

  test("keeps its tools' names from another tool", async () => {
    const admin = await openWithTeam(own);
    await admin.does(["r", "theirs", enter], "team/get has that name");
  });

  test("keeps its entries through picking all, unpicking all and the suggestion", async () => {
    const admin = await openWithTeam([...own, { serverName: "*", originalName: "g*" }]);
    await admin.does("Gk", "> [!] theirs ← get", "The entry is kept");
    await admin.does(" ", "Its name and description would go with it");
    await admin.does("naaas", "Saved");
    const client = await space.serve(["g"]);
    for (let i = 0; i < 21; i++) await client.call("wipe", {});
    await client.close();
    await admin.sees("21×");
    await admin.does("S", /servers with no list now:.*\n.* team/);
    await admin.does("ys", "Saved");
    expect(group().tools).toEqual([...own, { serverName: "a", originalName: "wipe" }]);
  });
});

test("a disabled server keeps its prompts when a * entry is spelled out", async () => {
  const a = space.backend("a", { prompts: [{ name: "one" }, { name: "two" }] });
  space.configure({
    mcpServers: { a, off: { ...a, enabled: false } },
    groups: { g: { prompts: [{ serverName: "*", name: "*" }] } },
  });
  const admin = new Terminal(space);
  await admin.does("[", "> [x] one");
  await admin.does(" s", "Saved");
  expect(group().prompts).toEqual([
    { serverName: "a", name: "two" },
    { serverName: "off", name: "*" },
  ]);
});
