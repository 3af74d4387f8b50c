import { describe, expect, test } from "bun:test";
import { chmodSync, existsSync, readdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { applyInstall } from "../../../src/config/clients/apply-install.ts";
import { listCautions } from "../../../src/config/clients/cautions.ts";
import { listFilesInScope } from "../../../src/config/clients/files.ts";
import { findInstalled } from "../../../src/config/clients/recognise.ts";
import { renameInstalled } from "../../../src/config/clients/rename-group.ts";
import { readServerFile } from "../../../src/config/clients/server-file.ts";
import { CLIENT_IDS, findClientById } from "../../../src/config/clients/table.ts";
import type { Json } from "../../support/client.ts";
import { Scratch } from "./scratch.ts";

const SECRET = "hunter2-hunter2";
const CURSOR = "home/.cursor/mcp.json";
const service = { url: "http://127.0.0.1:8000/mcp", token: "the-service-token" };

function sample(id: string) {
  if (id === "codex")
    return `# top\nmodel = "m"\n\n[mcp_servers.a]\n# inside\ncommand = "run"\nargs = ["x"]\nenv = { KEY = "${SECRET}" }\n\n# beside\n[mcp_servers.other]\ncommand = "other"\n`;
  const [a, other] =
    id === "opencode"
      ? [`"type": "local", "command": ["run", "x"], "environment"`, `"type": "local", "command": ["other"]`]
      : [`"command": "run", "args": ["x"], "env"`, `"command": "other"`];
  return `// top\n{\n  "model": "m",\n  "${findClientById(id).key}": {\n    "a": {\n      // inside\n      ${a}: { "KEY": "${SECRET}" }\n    },\n    // beside\n    "other": { ${other} },\n  },\n}\n`;
}

function setUp(id: string, scope: "user" | "project" = "user") {
  const space = new Scratch();
  const client = findClientById(id);
  const file = listFilesInScope(client, scope, space.location)[0]?.path ?? "";
  return { space, file, servers: (): Json => readServerFile(file).root[client.key] };
}

describe.each(CLIENT_IDS)("%s", (id) => {
  test("import, install twice and uninstall give back the very same file", async () => {
    const { space, file, servers } = setUp(id);
    space.write(file, sample(id));
    expect((await space.import(id)).backends.a).toEqual({ command: "run", args: ["x"], env: { KEY: SECRET } });

    const request = { backends: ["a"], replace: true };
    const { diff } = space.plan(id, request);
    expect(diff.join("\n")).toMatch(/^- .*KEY.*redacted/m);
    expect(diff.join()).not.toContain(SECRET);
    const [backup] = await space.install(id, request);
    expect(space.read(backup)).toBe(sample(id));
    expect(statSync(backup).mode & 0o777).toBe(0o600);
    expect(Object.keys(servers())).toEqual(["other", "g"]);
    expect(space.read(file)).toMatch(/ top\n.* beside\n/s);
    expect(findInstalled(space.location)).toMatchObject([{ client: { id }, name: "g", groups: ["g"] }]);
    expect((await space.import(id)).candidates.map(({ name }) => name)).toEqual(["other"]);

    expect(await space.install(id, request)).toBeUndefined();
    await space.uninstall(id);
    expect(space.read(file)).toBe(sample(id));
  });

  test("uninstall keeps later edits, and puts back an entry with its comments", async () => {
    const { space, file, servers } = setUp(id);
    space.write(file, sample(id));
    const before = servers();
    await space.import(id);
    await space.install(id, { backends: ["a"], replace: true });
    space.write(file, space.read(file).replace('"m"', '"edited"'));
    await space.uninstall(id);
    expect(servers()).toEqual(before);
    expect(space.read(file)).toMatch(/ top\n.*"edited".* beside\n.* inside\n/s);
  });

  test("a file that does not parse is left alone", () => {
    const { space, file } = setUp(id);
    space.write(file, "{ oops");
    expect(() => space.plan(id)).toThrow(`${file}:1:`);
    expect(readdirSync(dirname(file)).filter((name) => name.endsWith(".bak"))).toEqual([]);
  });
});

describe("the service's entry", () => {
  const { url } = service;
  const headers = { Authorization: `Bearer ${service.token}` };
  const naming = (reference: string) => ({ headers: { Authorization: `Bearer ${reference}` } });

  test.each<[string, object]>([
    ["claude-code", { type: "http", url, headers }],
    ["cursor", { url, headers }],
    ["vscode", { type: "http", url, headers }],
    ["windsurf", { serverUrl: url, headers }],
    ["cline", { type: "streamableHttp", url, headers }],
    ["zed", { url, headers }],
    ["gemini", { type: "http", url, headers }],
    ["qwen", { httpUrl: url, headers }],
    ["copilot", { type: "http", url, headers, tools: ["*"] }],
    ["codex", { url, http_headers: headers }],
    ["opencode", { type: "remote", url, headers }],
    ["claude-desktop", expect.objectContaining({ env: expect.objectContaining({ MCP_PROXY_TOKEN: service.token }) })],
  ])("in %s", async (id, entry) => {
    const { space, servers } = setUp(id);
    expect(space.plan(id, { service }).diff.join()).not.toContain(service.token);
    await space.install(id, { service });
    expect(servers()).toEqual({ g: entry });
    expect((await space.import(id)).candidates).toEqual([]);
    await space.uninstall(id);
    expect(servers() ?? {}).toEqual({});
  });

  test.each<[string, object]>([
    ["claude-code", naming("${MCP_PROXY_TOKEN}")],
    ["cursor", naming("${env:MCP_PROXY_TOKEN}")],
    ["vscode", naming("${env:MCP_PROXY_TOKEN}")],
    ["gemini", naming("${MCP_PROXY_TOKEN}")],
    ["codex", { bearer_token_env_var: "MCP_PROXY_TOKEN" }],
    ["opencode", naming("{env:MCP_PROXY_TOKEN}")],
  ])("in a project of %s only names the token, and the backup is elsewhere", async (id, entry) => {
    const { space, file, servers } = setUp(id, "project");
    space.write(file, sample(id));
    expect(await space.install(id, { service, scope: "project" })).toEqual([expect.stringContaining(space.home)]);
    expect(servers().g).toMatchObject(entry);
    expect(space.read(file)).not.toContain(service.token);
  });

  test("makes the file private", async () => {
    const { space, file } = setUp("cursor");
    chmodSync(space.write(file, {}), 0o644);
    await space.install("cursor", { service });
    expect(statSync(file).mode & 0o777).toBe(0o600);
  });

  test("one for each backend, in place of the single one", async () => {
    const { space, servers } = setUp("cursor");
    space.configure({ mcpServers: { "a b": { command: "x" } } });
    await space.install("cursor");
    await space.install("cursor", { service: { ...service, url: "https://h/p/groups/g/mcp" }, perBackend: true });
    expect(servers()).toEqual({
      "g-a b": { url: "https://h/p/servers/a%20b/mcp", headers },
      "g-schemas": { url: "https://h/p/schemas/mcp", headers },
    });
    expect((await space.uninstall("cursor")).names).toEqual(["g-a b", "g-schemas"]);
  });
});

test("the diff masks credentials, and shows other values", () => {
  const space = new Scratch();
  const plain = { MEMORY_FILE_PATH: "/home/me/memory.json", GOOGLE_CREDENTIALS: "/home/me/key.json", MODE: "fast" };
  const secret = { DB: "postgres://me:open-sesame@db/x", X: "5f0c2a9e71b4", PASSWORD: "short", OPTS: "--token sesame" };
  const a = { command: "x", env: { ...plain, ...secret } };
  space.configure({ mcpServers: { a } });
  space.write(CURSOR, { mcpServers: { a } });
  const diff = space.plan("cursor", { replace: true }).diff.join("\n");
  for (const [name, value] of Object.entries(plain)) expect(diff).toContain(`"${name}": "${value}"`);
  expect(diff).not.toMatch(/sesame|5f0c2a9e71b4|short/);
});

test.each([false, true])("a shared entry is kept, renamed and uninstalled, with perBackend %p", async (perBackend) => {
  const { space, file, servers } = setUp("cursor");
  space.configure({ mcpServers: { a: { command: "x" } } });
  space.write(file, { mcpServers: { a: { command: "x" } } });
  const isShared = () => Object.values<Json>(servers()).map(({ args }) => args.includes("--shared"));
  await space.install("cursor", { replace: true, perBackend, shared: true });
  expect([isShared(), space.plan("cursor", { perBackend }).isUnchanged]).toEqual([[true], true]);
  await space.install("cursor", { perBackend, shared: false });
  expect(isShared()).toEqual([false]);
  await space.install("cursor", { perBackend, shared: true });

  await renameInstalled(space.location, "g", "h", space.configDir);
  expect([isShared(), findInstalled(space.location)]).toMatchObject([[true], [{ groups: ["h"] }]]);
  await renameInstalled(space.location, "h", "g", space.configDir);
  await space.uninstall("cursor");
  expect(servers()).toEqual({ a: { command: "x" } });
});

test("only entries that start just what a backend does are direct", () => {
  const space = new Scratch();
  space.write("config/.env", "TOKEN=first-account");
  space.configure({ mcpServers: { a: { command: "x", env: { T: "${TOKEN}" } }, broken: { command: "${UNSET}" } } });
  const same = { command: "x", env: { T: "first-account" } };
  const others = { account: { ...same, env: { T: "second-account" } }, more: { ...same, args: ["-v"] } };
  space.write(CURSOR, { mcpServers: { same, ...others, a: { command: "y" }, broken: { command: "${env:UNSET}" } } });
  expect(space.plan("cursor").direct).toMatchObject([{ name: "same", backend: "a" }]);
});

test.each<[string, object, string[], string[]]>([
  ["with a backend each are two accounts", {}, ["work", "home"], ["work"]],
  ["are two accounts, though only one is a backend", {}, ["work"], ["work"]],
  ["and with one key are one account", { headers: { "X-Api-Key": "k" } }, ["work", "home"], ["work", "home"]],
])("two entries at one URL %s", (_, more, backends, direct) => {
  const space = new Scratch();
  const entry = { url: "http://127.0.0.1:1/mcp", ...more };
  space.configure({ mcpServers: Object.fromEntries(backends.map((name) => [name, entry])) });
  space.write(CURSOR, { mcpServers: { work: entry, home: entry } });
  expect(space.plan("cursor", { backends: ["work"] }).direct.map(({ name }) => name)).toEqual(direct);
});

test("an entry of the same name gives way only when it is direct and replaced", async () => {
  const { space, file, servers } = setUp("cursor");
  space.configure({ mcpServers: { a: { command: "x" } } });
  space.write(file, { mcpServers: { g: { command: "stranger" } } });
  await expect(space.install("cursor", { replace: true })).rejects.toThrow('has an entry "g" already');
  expect((await space.uninstall("cursor")).names).toEqual([]);

  space.write(file, { mcpServers: { g: { command: "x" } } });
  expect(space.plan("cursor").conflict?.hint).toContain("--replace");
  await space.install("cursor", { replace: true });
  space.write(file, `${space.read(file)}\n`);
  await space.uninstall("cursor");
  expect(servers()).toEqual({ g: { command: "x" } });
});

test("an entry whose name has been taken waits on record", async () => {
  const { space, file, servers } = setUp("cursor");
  space.configure({ mcpServers: { a: { command: "x" } } });
  space.write(file, { mcpServers: { a: { command: "x" } } });
  await space.install("cursor", { replace: true });
  space.write(file, { mcpServers: { ...servers(), a: { command: "newer" } } });
  expect((await space.uninstall("cursor")).blocked).toEqual(["a"]);
  space.write(file, { mcpServers: { b: servers().a } });
  await space.uninstall("cursor");
  expect(servers()).toEqual({ b: { command: "newer" }, a: { command: "x" } });
});

test("what the client wrote after the plan, and what the user added to our entry, both stay", async () => {
  const { space, file, servers } = setUp("cline");
  await space.install("cline");
  space.location.env.XDG_CACHE_HOME = "/moved";
  const plan = space.plan("cline");
  const { g } = servers();
  space.write(file, {
    mcpServers: {
      g: { ...g, args: [...g.args, "--exposure", "stub"], autoApprove: ["t"], env: { ...g.env, K: "v" } },
      late: {},
    },
  });
  await applyInstall(plan);
  expect(servers().g.args.slice(1)).toEqual(["serve", "g", "--exposure", "stub"]);
  expect(servers()).toMatchObject({ g: { autoApprove: ["t"], env: { K: "v", XDG_CACHE_HOME: "/moved" } }, late: {} });
});

test("a byte-order mark stays, but never for Claude Desktop", async () => {
  for (const [id, start] of Object.entries({ vscode: "\uFEFF", "claude-desktop": "{" })) {
    const { space, file } = setUp(id);
    space.write(file, "\uFEFF{}");
    await space.install(id);
    expect(space.read(file)).toStartWith(start);
  }
});

test("clients that filter the environment are asked for the variables, never given their values", async () => {
  const { space, file, servers } = setUp("codex");
  Object.assign(space.location.env, { A: SECRET, HTTPS_PROXY: "http://proxy" });
  space.write("config/.env", "FROM_FILE=1");
  const argumentMapping = { type: "template", mappings: { p: { type: "default", default: "${C:-c}" } } };
  space.configure({
    mcpServers: { a: { command: "x", args: ["${A}", "${FROM_FILE}"], inheritEnv: ["B"] } },
    groups: { g: { tools: [{ serverName: "a", originalName: "t", argumentMapping }] } },
  });
  await space.install("codex");
  expect(servers().g.env_vars).toEqual(["A", "B", "C", "HTTPS_PROXY"]);
  expect(space.read(file)).not.toContain(SECRET);
  expect(space.plan("gemini").diff.join()).toContain('"A": "${A}"');
  expect(listCautions(space.plan("claude-desktop"))).toEqual([expect.stringContaining("Put A, B, C in")]);
});

test("a record from a newer version stops an install before anything is written", async () => {
  const space = new Scratch();
  space.write("home/.local/share/mcp-proxy/installs.json", { version: 99 });
  expect(() => space.plan("cursor")).toThrow("newer mcp-proxy");
  expect(existsSync(space.path(CURSOR))).toBe(false);
});

test("a damaged backup does not stop an uninstall, and a damaged record says how to go on", async () => {
  const scratch = new Scratch();
  scratch.configure({ mcpServers: { a: { command: "x" } } });
  scratch.write("home/.cursor/mcp.json", { mcpServers: { a: { command: "x" } } });
  const [backup] = await scratch.install("cursor", { replace: true });
  scratch.write(backup, Buffer.alloc(40));
  expect((await scratch.uninstall("cursor")).restored).toEqual(["a"]);
  scratch.write("home/.local/share/mcp-proxy/installs.json", { version: 1, installs: [null] });
  expect(() => scratch.plan("cursor")).toThrow("is damaged");
});

test("servers in one inline table cannot be added to", async () => {
  const { space, file } = setUp("codex");
  space.write(file, 'mcp_servers = { a = { command = "x" } }');
  await expect(space.install("codex")).rejects.toThrow("one inline table");
});

test("an entry asks for the variables of under, and those of the groups that its scripts call", () => {
  const space = new Scratch();
  Object.assign(space.location.env, { OUT: "/out", INNER: "x", UNUSED: "x" });
  const backend = (name) => ({ command: "x", env: { A: `\${${name}}` } });
  const allow = { path: { under: "${OUT}" }, mode: { const: "${TEXT}" } };
  space.configure({
    mcpServers: { a: { command: "a" }, b: backend("INNER"), c: backend("UNUSED") },
    groups: {
      g: {
        tools: [{ serverName: "a", originalName: "*", allow }],
        scripts: [{ name: "s", description: "d", code: "", group: "inner" }],
      },
      inner: { tools: [{ serverName: "b", originalName: "*" }] },
    },
  });
  expect(space.plan("codex").passed.toSorted()).toEqual(["INNER", "OUT"]);
});

test("an uninstall names an entry of ours that was renamed by hand, and so stays", async () => {
  const space = new Scratch();
  await space.install("cursor");
  const { g } = space.parse(CURSOR).mcpServers;
  space.write(CURSOR, { mcpServers: { g, work: g } });
  expect(await space.uninstall("cursor")).toMatchObject({ names: ["g"], staying: ["work"] });
});
