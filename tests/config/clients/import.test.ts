import { describe, expect, test } from "bun:test";
import { findImports } from "../../../src/config/clients/import.ts";
import { loadConfig } from "../../../src/config/load.ts";
import { Scratch } from "./scratch.ts";

const statuses = ({ candidates }: Awaited<ReturnType<Scratch["import"]>>) =>
  candidates.map(({ name, status }) => `${name} ${status}`);

test("a twin is imported once, a clash gets a longer name, and nothing is overwritten", async () => {
  const space = new Scratch();
  space.configure({ mcpServers: { mine: { command: "edited" } } });
  space.write("home/.claude.json", { mcpServers: { a: { command: "one" }, mine: { command: "old" } } });
  space.write("home/.cursor/mcp.json", { mcpServers: { a: { command: "two" }, b: { command: "one", args: [] } } });
  const first = await space.import();
  expect(statuses(first)).toEqual(["a new", "mine-claude-code taken", "a-cursor new", "a present"]);
  expect(first.backends).toEqual({
    mine: { command: "edited" },
    a: { command: "one" },
    "a-cursor": { command: "two" },
  });
  expect((await space.import()).edits.backends).toEqual([]);
});

test("this proxy is never imported, however it is started", async () => {
  const space = new Scratch();
  const mcpServers = {
    global: { command: "/usr/bin/mcp-proxy", args: ["--config-dir", "/c", "serve", "g"] },
    npx: { command: "npx", args: ["-y", "mcp-group-proxy@latest", "wrap", "--", "x"] },
    script: { command: "node", args: ["/n/mcp-group-proxy/dist/cli.js", "serve", "g"] },
    service: { url: "http://localhost/mcp", headers: { Authorization: "Bearer ${env:MCP_PROXY_TOKEN}" } },
    namesake: { command: "mcp-proxy", args: ["http://localhost/sse"] },
    other: { command: "node", args: ["/n/other/cli.js", "serve"] },
  };
  space.write("home/.cursor/mcp.json", { mcpServers });
  expect(statuses(await space.import())).toEqual(["namesake new", "other new"]);
});

test("a broken file is reported with its place, and the others are imported", async () => {
  const space = new Scratch();
  space.write("home/.cursor/mcp.json", '{\n  "mcpServers": {');
  space.write("home/.codex/config.toml", 'token = "do-not-show-me"\nbroken');
  space.write("home/.gemini/settings.json", { mcpServers: { a: { command: "x" } } });
  const { faults, backends } = await space.import();
  expect(faults).toEqual([expect.stringContaining("mcp.json:2:18"), expect.stringContaining("config.toml:2:1")]);
  expect(faults.join()).not.toContain("do-not-show-me");
  expect(Object.keys(backends)).toEqual(["a"]);
});

test("Claude Code's servers for this folder come, and those of other folders do not", async () => {
  const space = new Scratch();
  const here = { mcpServers: { here: { command: "x" } }, disabledMcpServers: ["here"] };
  space.write("home/.claude.json", {
    projects: { [space.dir]: here, "/else": { mcpServers: { no: { command: "y" } } } },
  });
  expect((await space.import()).backends).toEqual({ here: { command: "x", cwd: space.dir, enabled: false } });
});

test("tools that a client switched off stay off", async () => {
  const space = new Scratch();
  space.write("config/backend-servers.json", { excludeTools: ["*__drop"] });
  space.write("home/.cursor/mcp.json", { mcpServers: { a: { command: "x" } } });
  space.write("home/.gemini/settings.json", { mcpServers: { a: { command: "x", excludeTools: ["rm"] } } });
  expect((await space.import()).root.excludeTools).toEqual(["*__drop", "a__rm"]);
});

test.each<[string, Record<string, object>]>([
  ["home/.gemini/settings.json", { "home/.gemini/mcp-server-enablement.json": { off: { enabled: false } } }],
  ["home/.gemini/settings.json", { ".gemini/settings.json": { mcp: { allowed: ["on"] } } }],
  ["home/.qwen/settings.json", { ".qwen/settings.json": { mcp: { excluded: ["of*"] } } }],
  ["home/.copilot/mcp-config.json", { "home/.copilot/settings.json": { disabledMcpServers: ["off"] } }],
  [".mcp.json", { ".claude/settings.local.json": { disabledMcpjsonServers: ["off"] } }],
])("a server of %s stays off by %j", async (file, settings) => {
  const space = new Scratch();
  space.write(file, { mcpServers: { on: { command: "x" }, off: { command: "y" } } });
  for (const [path, content] of Object.entries(settings)) space.write(path, content);
  const { backends } = await space.import();
  expect([backends.on.enabled, backends.off.enabled]).toEqual([undefined, false]);
});

test("the report names the client's rules, what is left behind, and a secret that is copied", async () => {
  const space = new Scratch();
  const a = { type: "local", command: ["x"], environment: { API_KEY: "hunter2-hunter2" }, odd: 1 };
  space.write("opencode.json", { tools: { "a_drop*": false, bash: false }, mcp: { a } });
  expect((await space.import()).candidates[0]?.notes).toEqual([
    "Not carried over: odd.",
    expect.stringMatching(/"tools" in .*opencode.json \(a_drop\*\)/),
    expect.stringContaining("copied into backend-servers.json (API_KEY)"),
  ]);
});

test.each([
  ["app/.zed/settings.json", (servers: object) => ({ context_servers: servers })],
  ["app/.roo/mcp.json", (servers: object) => ({ mcpServers: servers })],
  ["app/.kiro/settings/mcp.json", (servers: object) => ({ mcpServers: servers })],
  ["app/.mcp.json", (servers: object) => servers],
])("a server of %s keeps its folder", async (file, wrap) => {
  const space = new Scratch();
  space.write(file, wrap({ a: { command: "x" } }));
  expect((await space.import(file)).backends).toEqual({ a: { command: "x", cwd: space.path("app") } });
});

test.each([
  ["home/.cursor/mcp.json", '{ "mcpServers": { "a": { ENTRY } } }'],
  ["servers.json", '\uFEFF// a list\n{ "mcpServers": [{ "name": "a", ENTRY }] }'],
])("numbers in %s keep every digit", async (file, text) => {
  const space = new Scratch();
  space.write(
    file,
    text.replace("ENTRY", '"command": "x", "args": [1.10, 1e3, 7], "env": { "ID": 1234567890123456789 }'),
  );
  const { backends } = await space.import(file);
  expect(backends.a).toMatchObject({ args: ["1.10", "1e3", "7"], env: { ID: "1234567890123456789" } });
});

test("any text is a name", async () => {
  const space = new Scratch();
  space.write("list.json", '{"mcpServers": {"__proto__": {"command": "a"}, "constructor": {"command": "b"}}}');
  await space.import("list.json");
  expect([...loadConfig(space.location).backends.keys()]).toEqual(["__proto__", "constructor"]);
});

test("a project's folder gets no entry that holds a secret", () => {
  const space = new Scratch();
  const [a, b] = ["abc", "${env:KEY}"].map((value) => ({ command: "x", env: { API_KEY: value } }));
  const [c, d] = [`ghp_${"A1b2".repeat(9)}`, "octo-org"].map((value) => ({ command: "x", env: { GITHUB: value } }));
  const [e, f] = [{ clientSecret: "s" }, { clientId: "Iv23li7Kq2mZp9vTw4" }].map((oauth) => ({ url: "u", oauth }));
  space.write("home/.cursor/mcp.json", { mcpServers: { a, b, c, d, e, f } });
  const location = { ...space.location, projectDir: space.path(".mcp-proxy") };
  const { candidates } = findImports([], location, { backends: {}, groups: {} });
  expect(candidates.map(({ status }) => status)).toEqual(["unusable", "new", "unusable", "new", "unusable", "new"]);
});

describe("other proxies", () => {
  test("mcp-compression-proxy", async () => {
    const space = new Scratch();
    const shared = { excludeTools: ["a__rm"], compressionFallbackBehavior: "blank", cli: { payloadThreshold: 9 } };
    const mcpServers = [
      { name: "a", command: "x", env: { K: "${K:-d}" } },
      { name: "b", command: "y", inheritEnv: false, timeout: 5 },
    ];
    space.write("servers.json", { mcpServers, defaultTimeout: 70, model: {}, ...shared });
    const { root, origins } = await space.import("servers.json");
    expect(root).toEqual({
      ...shared,
      mcpServers: {
        a: { command: "x", env: { K: "${K:-d}" }, timeout: 70, inheritEnv: true },
        b: { command: "y", timeout: 5, inheritEnv: false },
      },
    });
    expect(origins[0]?.notes).toEqual(["Not carried over: model."]);
  });

  test("mcp-compressor", async () => {
    const space = new Scratch();
    const yaml = `cache_ttl: 60 # all\nservers:\n  - name: a\n    command: x\n    args: [1.10, 007, no]\n    env:\n  - name: b\n    url: http://h/sse\n    cache_ttl: 0\n    max_tools: 5\n`;
    space.write("config.yaml", yaml);
    expect((await space.import("config.yaml")).backends).toEqual({
      a: { command: "x", args: ["1.10", "007", "no"], cacheTtl: 60 },
      b: { type: "sse", url: "http://h/sse", cacheTtl: 0, maxTools: 5 },
    });
  });

  test("MCProxy", async () => {
    const space = new Scratch();
    space.write("mcpServers.json", { mcp: { transport: "stdio", command: "x" }, b: { transport: "sse", url: "u" } });
    expect((await space.import("mcpServers.json")).backends).toEqual({
      mcp: { command: "x" },
      b: { type: "sse", url: "u" },
    });
  });

  test("mcp-proxy-processor is found, and its groups keep their comments and follow their backends", async () => {
    const space = new Scratch();
    const folder = "home/.local/share/@hughescr/mcp-proxy-processor";
    space.configure({ mcpServers: { clock: { command: "t" } }, groups: { kept: { description: "mine" } } });
    space.write(`${folder}/backend-servers.json`, { mcpServers: { time: { command: "t" }, b: { command: "b" } } });
    const tools = '[\n// the one\n{ "serverName": "time", "originalName": "now" }]';
    space.write(`${folder}/groups.json`, `{ "groups": { "kept": {}, "g": { "tools": ${tools} } } }`);
    expect((await space.import()).edits.notes).toEqual([expect.stringContaining('"kept" exists already')]);
    const { groups } = loadConfig(space.location);
    expect(groups.get("g")?.tools[0]?.serverName).toBe("clock");
    expect(groups.get("kept")?.description).toBe("mine");
    expect(space.read("config/groups.json")).toContain("// the one");
  });
});

test("every tool that an entry hides stays hidden, under each key and spelling", async () => {
  const space = new Scratch();
  const db = { command: "db", excludeTools: ["drop", "db__wipe"], disabledTools: ["db/reset", "drop"] };
  space.write("servers.json", { mcpServers: { db } });
  const { root } = await space.import("servers.json");
  expect(root.excludeTools).toEqual(["db__drop", "db__wipe", "db__reset"]);
});

test("exclusions follow a backend that has another name here, and root rules that stay behind are named", async () => {
  const space = new Scratch();
  space.configure({ mcpServers: { database: { command: "db" } } });
  space.write("old/backend-servers.json", { mcpServers: { db: { command: "db" } }, excludeTools: ["db/wipe"] });
  const g = { tools: [{ serverName: "db", originalName: "*" }], excludeTools: ["DB__drop", "db/reset", "dbx/y"] };
  space.write("old/groups.json", { confirm: "writes", groups: { g } });
  const { origins } = await space.import("old");
  const own = loadConfig(space.location)
    .groups.get("g")
    ?.excludeTools.filter((each) => each.startsWith("database"));
  expect(own).toEqual(["database/wipe", "database__drop", "database/reset"]);
  expect(origins[0]?.notes).toEqual(["Not carried over: confirm."]);
});

test.each(["enabled: FALSE", "enabled: no", "enabled: Off", "disabled: True"])("YAML's %s is read", async (line) => {
  const space = new Scratch();
  space.write("config.yaml", `servers:\n  - name: a\n    command: x\n    cwd: null\n    args: ~\n    ${line}\n`);
  expect((await space.import("config.yaml")).backends).toEqual({ a: { command: "x", enabled: false } });
});

test.each([
  ["a.toml", '```toml\n[mcp_servers.a]\ncommand = "x"\n```\n', "Remove the ```"],
  ["a.toml", '[mcp_servers.a]\ncommand =\u00a0"x"\n', "no-break"],
  ["a.yaml", "servers:\u00a0\n  - name: a\n    command: x\n", "no-break"],
  ["a.yaml", "servers:\r  - name: a\r    command: x\r", "CR alone"],
])("what pasting did to %s is named: %j", async (file, text, cause) => {
  const space = new Scratch();
  space.write(file, text);
  expect((await space.import(file)).faults).toEqual([expect.stringContaining(cause)]);
});

test.each([" \n", "\r\n", "\r"])("an agent's rules are found when its lines end in %j", async (end) => {
  const space = new Scratch();
  space.write("home/.claude.json", { mcpServers: { a: { command: "x" } } });
  space.write(".claude/agents/tidy.md", ["---", "disallowedTools: mcp__a__drop", "---", "Tidy up."].join(end));
  expect((await space.import()).candidates[0]?.notes).toEqual([expect.stringContaining("(mcp__a__drop)")]);
});
