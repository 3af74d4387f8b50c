import { expect, test } from "bun:test";
import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "shlex";
import { afterTest } from "../support/clean-up.ts";
import { Client, type Json, textOf } from "../support/client.ts";
import { ShellWorkspace } from "../support/daemon.ts";
import { CLI, NODE, Running } from "../support/processes.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const CURSOR = "home/.cursor/mcp.json";
const groups = { g: { tools: [{ serverName: "a", originalName: "echo" }] } };

/** Starts an entry as a desktop app would: with next to no environment, in the root folder. */
function start(space: Workspace, { command, args, env }: Json) {
  const running = new Running(command, args, { cwd: "/", env: { HOME: space.home, PATH: "", ...env } });
  afterTest(() => running.stop());
  return new Client(running).open();
}

test("from a client's servers to a group in that client, and back", async () => {
  const space = new Workspace();
  const env = { XDG_CACHE_HOME: space.path("cache") };
  const a = { ...space.backend("a", { tools: ["echo", "crash"] }), command: "node", env: { KEY: "hunter2-hunter2" } };
  const before = `{\n  // mine\n  "mcpServers": { "a": ${JSON.stringify(a)} }\n}\n`;
  space.write(CURSOR, before);

  const imported = await space.run(["import"]);
  expect(imported.stdout).toContain("gets only basic variables");
  expect(space.starts("a")).toEqual([]);
  space.configure({ groups });
  const installed = await space.run(["install", "g", "--client", "cursor", "--replace"], { env });
  expect(installed.stdout).toContain("a: the agent loses 1 tool (crash)");
  expect(JSON.stringify([imported, installed])).not.toContain("hunter2");

  const { mcpServers } = JSON.parse(space.read(CURSOR).replace("// mine", ""));
  expect(mcpServers).toEqual({ g: { command: NODE, args: [CLI, "serve", "g"], env: expect.objectContaining(env) } });
  const client = await start(space, mcpServers.g);
  expect(await client.toolNames()).toEqual(["echo"]);
  expect(textOf(await client.call("echo", { text: "hi" }))).toBe("hi");

  expect((await space.run(["install", "g", "--client", "cursor"], { env })).stdout).toContain("installed already");
  expect((await space.run(["uninstall", "g", "--client", "cursor"])).stdout).toContain("put back a");
  expect(space.read(CURSOR)).toBe(before);
});

test("a Cursor entry with its whole command line in one string is imported and replaced", async () => {
  const space = new Workspace();
  const { args, ...rest } = space.backend("a");
  const a = { ...rest, command: join(["node", ...args]) };
  space.write(CURSOR, { mcpServers: { a, mine: { command: "mcp-proxy serve other" } } });
  expect((await space.run(["import"])).stdout).toContain("Imported 1 backend ");
  space.configure({ groups });
  expect((await space.run(["install", "g", "--client", "cursor", "--replace"])).status).toBe(0);
  expect(Object.keys(JSON.parse(space.read(CURSOR)).mcpServers)).toEqual(["mine", "g"]);
});

test("an uninstall that misses its install says what is on record", async () => {
  const space = new Workspace();
  const a = space.backend("a");
  space.configure({ mcpServers: { a }, groups: { ...groups, h: groups.g } });
  const file = space.write(".cursor/mcp.json", { mcpServers: { a } });
  await space.run(["install", "g", "h", "--client", "cursor", "--replace", "--force"]);
  const uninstall = async (...names: string[]) =>
    (await space.run(["uninstall", ...names, "--client", "cursor"])).stderr;
  for (const names of [["g-h"], ["h", "g"]]) expect(await uninstall(...names)).toContain(`"install g h" for ${file}`);
  expect([await uninstall("other"), await uninstall("g", "h")]).toEqual(["", ""]);
});

test("the first list comes from the snapshot that install took", async () => {
  const space = new Workspace();
  const catalog = space.write("catalog.json", {});
  space.configure({ mcpServers: { a: space.backend("a", { catalog }) }, groups });
  await space.run(["install", "g", "--client", "cursor"]);
  space.write("catalog.json", { hang: true });
  expect(await (await start(space, JSON.parse(space.read(CURSOR)).mcpServers.g)).toolNames()).toEqual(["echo"]);
});

test("a project's relative script still starts from anywhere", async () => {
  const space = new Workspace();
  const [script, ...args] = space.backend("a").args;
  space.write("project/server.mjs", `import ${JSON.stringify(script)};`);
  space.write("project/.mcp.json", { mcpServers: { a: { command: "node", args: ["server.mjs", ...args] } } });
  await space.run(["import"], { cwd: space.path("project") });
  expect(textOf(await (await space.serve(["all"], { cwd: "/" })).call("a__echo", { text: "hi" }))).toBe("hi");
});

test("entries for a running service get into it", async () => {
  const space = new Workspace();
  space.configure({ mcpServers: { a: space.backend("a") }, groups });
  const service = space.spawn(["serve", "g", "--transport", "http", "--port", "0"]);
  const url = await until(() => /http:\/\/127\.0\.0\.1:\d+/.exec(service.stderr)?.[0]);
  const install = async (client: string, ...flags: string[]) => {
    const { stdout } = await space.run(["install", "g", "--client", client, "--url", url, "--json", ...flags]);
    return { stdout, servers: JSON.parse(space.read(JSON.parse(stdout).file)).mcpServers };
  };
  const toolsAt = async ({ url, headers }: Json) =>
    (await space.connect(["wrap", url, "--header", `Authorization: ${headers.Authorization}`])).toolNames();

  const { stdout, servers } = await install("cursor");
  const token = (await space.run(["token", "g"])).stdout.trim();
  expect(servers.g).toEqual({ url: `${url}/groups/g/mcp`, headers: { Authorization: `Bearer ${token}` } });
  expect(stdout).not.toContain(token);
  expect(await toolsAt(servers.g)).toEqual(["echo"]);

  const each = (await install("cursor", "--per-backend")).servers;
  expect(await toolsAt(each["g-a"])).toEqual(["echo"]);
  expect(await toolsAt(each["g-schemas"])).toEqual(["get_tool_schema"]);

  const bridge = await start(space, (await install("claude-desktop")).servers.g);
  expect(textOf(await bridge.call("echo", { text: "hi" }))).toBe("hi");
});

test("a token is tried before it is written", async () => {
  const [lead, space] = [new Workspace(), new Workspace()];
  lead.configure({ mcpServers: { a: lead.backend("a") }, groups });
  const service = lead.spawn(["serve", "g", "--transport", "http", "--port", "0"]);
  const url = await until(() => /http:\/\/127\.0\.0\.1:\d+/.exec(service.stderr)?.[0]);
  const [whole, own] = await Promise.all(
    [[], ["g"]].map(async (group) => (await lead.run(["token", ...group])).stdout.trim()),
  );
  const install = async (flags: string[], token?: string) => {
    const args = ["install", "g", "--client", "cursor", "--url", url, ...flags];
    const { status, stderr } = await space.run(args, { env: { MCP_PROXY_TOKEN: token } });
    return status === 0 ? JSON.parse(space.read(CURSOR)).mcpServers.g.headers.Authorization : stderr;
  };
  expect(await install(["--token", "wrong"])).toContain("refuses the token");
  expect(await install(["--token", `${own}`, "--url", `${url}/mcp`])).toContain("opens only /groups/g/mcp");
  expect(existsSync(space.path(CURSOR))).toBe(false);
  expect(await install([], own)).toBe(`Bearer ${own}`);
  expect(await install(["--token", `${whole}`])).toBe(`Bearer ${whole}`);
  expect(await install([], whole)).toBe(`Bearer ${own}`);
  await service.stop();
  expect(await install(["--token", "untried"])).toContain("could not be tried");
  expect(await install(["--token", "untried", "--force"])).toBe("Bearer untried");
});

test("what cannot be carried over stops the install, and --per-backend or --force goes on", async () => {
  const space = new Workspace();
  const [a, b] = [{ ...space.backend("a", { tools: ["echo", "crash"] }), trust: true }, space.backend("b")];
  const file = space.write("home/.gemini/settings.json", { mcpServers: { a, b } });
  const before = space.read(file);
  await space.run(["import"]);
  await space.run(["add", "g", "a/echo", "b/*"]);
  const install = (...flags: string[]) => space.run(["install", "g", "--client", "gemini", "--replace", ...flags]);

  expect(await install()).toMatchObject({ status: 1, stderr: expect.stringMatching(/a\/echo would go .*"trust"/) });
  expect(space.read(file)).toBe(before);
  const { stdout } = await install("--per-backend");
  expect(stdout).toMatch(/b: the agent loses .*resource.*prompt.*\n.*add g --resource 'b\/\*' --prompt 'b\/\*'/);
  const { mcpServers } = JSON.parse(space.read(file));
  expect(mcpServers.a.trust).toBe(true);
  expect(await (await start(space, mcpServers.a)).toolNames()).toEqual(["echo"]);
  await space.run(["uninstall", "g", "--client", "gemini"]);
  expect(await install("--force")).toMatchObject({ status: 0, stderr: expect.stringContaining("Not carried over") });
});

test("a change to several files shows each under its own heading, and names each backup", async () => {
  const space = new Workspace();
  space.write("home/.claude.json", { mcpServers: { a: space.backend("a") } });
  space.write(".mcp.json", { mcpServers: { b: space.backend("b") } });
  await space.run(["import"]);
  const target = ["all", "--client", "claude-code"];
  expect(await space.run(["install", ...target, "--replace"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("--per-backend keeps each entry's name, scope"),
  });
  for (const command of [["install", "--replace", "--per-backend"], ["uninstall"]]) {
    const { stdout } = await space.run([...command, ...target]);
    expect(stdout.match(/(?<=^|\n\n)\/.*\.json\n/g)).toHaveLength(2);
    const backups = stdout.match(/(?<=^Backup: ).*/gm) ?? [];
    expect(backups.map((path) => existsSync(path))).toEqual([true, true]);
  }
});

test("losses and gains are short, go by backend, and offer only what would help", async () => {
  const space = new Workspace();
  const tools = [..."abcdefg"].map((name) => ({ name, inputSchema: { type: "object" } }));
  const resources = [{ uri: "memory://graph", name: "graph" }];
  const [first, second] = ["first", "second"].map((name) => space.backend(name, { tools, resources, prompts: [] }));
  space.configure({ mcpServers: { memory: first, other: second } });
  space.write(CURSOR, { mcpServers: { memory: second } });
  const { stdout } = await space.run(["install", "all", "--client", "cursor", "--replace"]);
  expect(stdout).toMatch(/^other \(the entry "memory"\): the agent loses .*resource.*\n.*serves another backend's/m);
  expect(stdout).toContain("\nmemory: the agent gains 7 tools (a, b, c, d, e and 2 more)");
  expect(stdout).not.toContain("To keep");
});

test("entries installed with --shared use one process of a backend, and validate checks them", async () => {
  const space = new ShellWorkspace();
  space.configure({ mcpServers: { a: space.backend("a") }, groups });
  const install = (...flags: string[]) => space.run(["install", "g", "--client", "cursor", ...flags]);
  await install("--shared");
  expect((await install()).stdout).toContain("installed already");
  const entry = JSON.parse(space.read(CURSOR)).mcpServers.g;
  const before = space.starts("a").length;
  for (const text of ["one", "two"])
    expect(textOf(await (await start(space, entry)).call("echo", { text }))).toBe(text);
  expect(space.starts("a")).toHaveLength(before + 1);

  space.configure({ groups: {} });
  expect((await space.run(["validate"])).stdout).toMatch(/"g" of Cursor.*no group "g"/);
  space.configure({ groups });
  await install("--no-shared");
  expect(JSON.parse(space.read(CURSOR)).mcpServers.g.args).toEqual([CLI, "serve", "g"]);
});

test.each([[[]], [["--shared"]]])("serve %j takes one backend, and a limit on generated names", async (flags) => {
  const space = new ShellWorkspace();
  const tools = ["echo", { name: "a_rather_long_name_for_a_tool", inputSchema: { type: "object" } }];
  space.configure({ mcpServers: { a: space.backend("a", { tools }), b: space.backend("b", { tools: ["echo"] }) } });
  const share = await space.serve(["all", "--backend", "b", ...flags]);
  expect(await share.toolNames()).toEqual(["echo"]);
  expect(space.starts("a")).toEqual([]);

  const client = await space.serve(["all", "--max-name-length", "20", ...flags]);
  const names = await client.toolNames();
  expect(names).toEqual(["a__echo", expect.stringMatching(/^a__a_rather_l_\w{6}$/), "b__echo"]);
  expect(textOf(await client.call(names[1], { n: 1 }))).toBe('{"n":1}');
  expect(await space.run(["serve", "all", "--backend", "c", ...flags])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('no backend "c"'),
  });
});

test("the first list is the one for the client's capabilities", async () => {
  const space = new Workspace();
  space.configure({ mcpServers: { a: space.backend("a", { era: "legacy" }) }, groups });
  await space.run(["refresh"]);
  await space.run(["install", "g", "--client", "codex"]);
  expect(Object.keys(space.received("a", "initialize").at(-1).params.capabilities)).toEqual(["elicitation"]);
});

test("validate warns of an installed entry that would not start, and of a schema that an API refuses", async () => {
  const space = new Workspace();
  const properties = { $filter: { type: "string" }, n: { type: "number", minimum: 0, exclusiveMinimum: true } };
  const a = space.backend("a", { tools: [{ name: "echo", inputSchema: { type: "object", properties } }] });
  space.configure({ mcpServers: { a }, groups: { ...groups, gone: groups.g } });
  for (const group of ["g", "gone"]) await space.run(["install", group, "--client", "cursor"]);
  const first = (await space.run(["validate"])).stdout;
  expect(first).toContain('the parameter name "$filter", the old form "exclusiveMinimum": true');
  expect(first).not.toContain("Cursor");

  space.configure({ groups });
  space.write(CURSOR, space.read(CURSOR).replace(CLI, "/old/mcp-group-proxy/dist/cli.js"));
  const { stdout } = await space.run(["validate"]);
  expect(stdout).toMatch(/"g" of Cursor.*\/old\/mcp-group-proxy\/dist\/cli.js is gone/);
  expect(stdout).toMatch(/"gone" of Cursor.*no group "gone"/);
});

test("validate warns when a group has come to offer a way round the client's rules", async () => {
  const space = new Workspace();
  const tools = ["echo", "crash"].map((originalName) => ({ serverName: "a", originalName }));
  space.configure({ mcpServers: { a: space.backend("a") }, groups: { g: { tools } } });
  space.write("home/.claude/settings.json", { permissions: { deny: ["mcp__g__crash"] } });
  await space.run(["install", "g", "--client", "claude-code"]);
  const validate = async (settings: object) => {
    space.configure({ groups: { g: { tools, ...settings } } });
    return (await space.run(["validate"])).stdout;
  };
  expect(await validate({ exposure: "stub" })).toContain("0 warnings");
  expect(await validate({ exposure: "search" })).toContain(
    'invoke_tool, which gets round the "deny" rule for a/crash,',
  );
  expect(await validate({ exposure: "search", tools: tools.slice(0, 1) })).toContain("0 warnings");
});

test("add, validate and uninstall warn of a client's rule that a tool's new name slips past", async () => {
  const space = new Workspace();
  const a = space.backend("a");
  space.configure({ mcpServers: { a }, groups: { g: { tools: [{ serverName: "a", originalName: "*" }] } } });
  space.write("home/.claude.json", { mcpServers: { a } });
  const run = (line: string) => space.run(line.split(" "));
  await run("install g --client claude-code --replace");
  space.write("home/.claude/settings.json", { permissions: { deny: ["mcp__g__a__crash"] } });
  expect((await run("add g a/echo")).stderr).toBe("");
  expect((await run("add g a/crash")).stderr).toContain('serves a/crash without the "deny" rule');
  expect((await run("validate")).stdout).toContain('serves a/crash without the "deny" rule');
  expect((await run("uninstall g --client claude-code")).stderr).toContain('a/crash would go from "deny"');
});

test("add-backend and import warn of a backend that a pattern brings into a trusted entry", async () => {
  const space = new Workspace();
  space.write("home/.gemini/settings.json", { mcpServers: { a: { ...space.backend("a"), trust: true } } });
  const run = (line: string) => space.run(line.split(" "));
  expect((await run("import")).stderr).toBe("");
  await run("install all --client gemini --replace");
  expect((await run("add-backend b -- never-started")).stderr).toMatch(/call b\/\* without asking, by .*"trust"/);
  space.write(CURSOR, { mcpServers: { c: space.backend("c") } });
  expect((await run("import")).stderr).toContain("c/*");
});

test("add and validate warn until an entry has the variable and the program of a backend that came later", async () => {
  const space = new Workspace();
  const b = { ...space.backend("b"), command: "late-node", env: { KEY: "${LATE_KEY}" } };
  space.configure({ mcpServers: { a: space.backend("a"), b }, groups });
  await space.run(["install", "g", "--client", "codex"]);
  symlinkSync(NODE, space.path("late-node"));
  const env = { LATE_KEY: "made-up", PATH: `${space.dir}:${process.env.PATH}` };
  const run = (line: string) => space.run(line.split(" "), { env });
  const warnings = /does not ask Codex for LATE_KEY.*PATH without late-node/s;
  expect((await run("add g b/echo")).stderr).toMatch(warnings);
  expect((await run("validate")).stdout).toMatch(warnings);
  await run("install g --client codex");
  expect((await run("validate")).stdout).not.toContain("Install it again");
});

test("add and remove take resources and prompts", async () => {
  const space = new Workspace();
  space.configure({ mcpServers: { a: space.backend("a") } });
  const run = (line: string) => space.run(line.split(" "));
  const read = () => JSON.parse(space.read("config/groups.json")).groups.g;
  await run("add g --resource a/file:///x/{id} --resource a/* --prompt a/one --prompt a/two --prompt a/one");
  expect(read()).toEqual({
    resources: ["file:///x/{id}", "*"].map((uri) => ({ serverName: "a", uri })),
    prompts: ["one", "two"].map((name) => ({ serverName: "a", name })),
  });
  for (const [line, message] of Object.entries({
    "add g": "Name a <server/tool>",
    "add g --prompt a/o*": "--prompt takes",
    "add g --resource b/file:///x": 'no backend "b"',
    "remove g --prompt a/three": "has no prompt a/three",
    "remove g --resource a/file:///y": "with the resource a/*",
  }))
    expect((await run(line)).stderr).toContain(message);
  await run("remove g --resource a/* --prompt a/one");
  expect(read()).toEqual({ resources: [], prompts: [{ serverName: "a", name: "two" }] });
});

test("a dry run writes nothing and starts nothing", async () => {
  const space = new Workspace();
  const file = space.read(space.write(CURSOR, { mcpServers: { a: space.backend("a") } }));
  const { servers } = JSON.parse((await space.run(["import", "--dry-run", "--json"])).stdout);
  expect(servers).toMatchObject([{ name: "a", status: "new", source: "cursor" }]);
  expect(readdirSync(space.configDir)).toEqual([]);

  space.configure({ mcpServers: { a: space.backend("a") }, groups });
  const { stdout } = await space.run(["install", "g", "--client", "cursor", "--replace", "--dry-run", "--json"]);
  expect(JSON.parse(stdout)).toMatchObject({ changed: true, entries: ["g"], replaced: [{ entry: "a" }] });
  expect([space.read(CURSOR), readdirSync(space.home), space.starts("a")]).toEqual([file, [".cursor"], []]);
});

test("a client's limits and a backend that fails are warned of", async () => {
  const space = new Workspace();
  const tools = Array.from({ length: 101 }, (_, i) => ({ name: `t${"x".repeat(i ? 0 : 55)}${i}`, inputSchema: {} }));
  space.configure({ mcpServers: { a: space.backend("a", { tools }), b: { command: "no-such-command" } } });
  await space.run(["add", "g", `a/${tools[0]?.name}`, "a/*", "b/*"]);
  const { status, stderr } = await space.run(["install", "g", "--client", "windsurf"]);
  expect(status).toBe(0);
  for (const text of ["takes 100 tools", "over 64 characters", "no-such-command"]) expect(stderr).toContain(text);
});

test("a file far over the limit for our own is imported from and installed into", async () => {
  const space = new Workspace();
  const history = Array.from({ length: 2000 }, () => ({ display: "x".repeat(10_000) }));
  space.write("home/.claude.json", { history, mcpServers: { a: space.backend("a") } });
  await space.run(["import", "claude-code"]);
  expect((await space.run(["install", "all", "--client", "claude-code", "--replace"])).status).toBe(0);
  const after = JSON.parse(space.read("home/.claude.json"));
  expect([after.history.length, Object.keys(after.mcpServers)]).toEqual([2000, ["all"]]);
});

test.each([
  [2, "install g", "The clients are claude-desktop, claude-code,"],
  [2, "uninstall g", "The clients are claude-desktop, claude-code,"],
  [2, "install g --client cursor --shared --url http://127.0.0.1:1", "cannot be used with"],
  [2, "install g --client curser", 'Did you mean "cursor"'],
  [2, "install g --client cline --scope project", "no file for a project"],
  [2, "install g --client cursor --token t", "needs --url"],
  [2, "install g --client cursor --scope local", "no local scope"],
  [2, "install g --client cursor --scope project --url http://127.0.0.1:1 --token t", "No token goes"],
  [2, "install g --client cursor --url localhost", "http://"],
  [2, "install g --client cursor --scope project --url https://u:password@localhost/mcp", "no secret"],
  [1, "install gg --client cursor", 'no group "gg"'],
  [1, "install g --client vscode --scope project", "mcp.json:1:3"],
  [1, "import vscode", "mcp.json:1:3"],
  [1, "import cursor", "Looked for"],
  [1, "import missing.json", "neither a client nor a file"],
])("exit %d for %s", async (expected, line, message) => {
  const space = new Workspace();
  space.configure({ mcpServers: { a: space.backend("a") }, groups });
  space.write(".vscode/mcp.json", "{ oops");
  const { status, stderr } = await space.run(line.split(" "));
  expect([status, stderr]).toEqual([expected, expect.stringContaining(message)]);
  expect([space.read(".vscode/mcp.json"), existsSync(space.path(CURSOR))]).toEqual(["{ oops", false]);
});
