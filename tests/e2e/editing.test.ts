import { beforeEach, describe, expect, test } from "bun:test";
import { existsSync, lstatSync, statSync, symlinkSync } from "node:fs";
import { parseJsonc } from "../../src/config/jsonc.ts";
import { Workspace } from "../support/workspace.ts";

const GROUPS = "config/groups.json";
const BACKENDS = "config/backend-servers.json";
const tool = (serverName, originalName, rules = {}) => ({ serverName, originalName, ...rules });

let space: Workspace;
const json = (file) => parseJsonc(space.read(file)).value;

async function succeed(...args) {
  const result = await space.run(args);
  expect(result).toMatchObject({ status: 0 });
  return result;
}

async function fail(status, message, ...args) {
  const result = await space.run(args);
  expect(result.stderr).toContain(message);
  expect(result.status).toBe(status);
}

beforeEach(() => {
  space = new Workspace();
  space.configure({ mcpServers: { a: { command: "x" }, "my docs": { command: "x" }, "@org/b": { command: "x" } } });
});

describe("add", () => {
  test("makes a private file and the group, and adds nothing twice", async () => {
    await succeed("add", "g", "a/echo", "my docs/*", "@org/b/files/read", "*/list_*", "a/echo");
    expect((await succeed("add", "g", "a/echo")).stdout).toContain("already");
    const tools = [tool("a", "echo"), tool("my docs", "*"), tool("@org/b", "files/read"), tool("*", "list_*")];
    expect(json(GROUPS)).toEqual({ groups: { g: { tools } } });
    expect(statSync(space.path(GROUPS)).mode & 0o777).toBe(0o600);
  });

  test("warns of a tool that the backend's snapshot lacks", async () => {
    space.configure({ mcpServers: { a: space.backend("a", { tools: ["echo"] }) } });
    expect((await succeed("add", "g", "a/early")).stderr).toBe("");
    await succeed("refresh");
    expect((await succeed("add", "g", "a/ecoh", "a/echo", "a/e*")).stderr).toMatch(/^warning.*"ecoh".*"echo"\?\n$/);
  });

  test("refuses an unknown backend or a malformed name, and adds none of the rest", async () => {
    await fail(1, '"my docs"', "add", "g", "a/echo", "my doc/x");
    await fail(2, "@org/b/*", "add", "g", "@org/b");
    await fail(2, "<server>/<tool>", "add", "g", "a/");
    await fail(2, "Did you mean a/write_file?", "add", "g", "a__write_file");
    await fail(2, "Did you mean 'my docs/read'?", "add", "g", "my_docs__read");
    expect(existsSync(space.path(GROUPS))).toBe(false);
  });

  test("writes through a link and keeps comments", async () => {
    symlinkSync(
      space.write("dotfiles/groups.json", '// mine\n{ "groups": { "g": { "tools": [/* soon */] } } }'),
      space.path(GROUPS),
    );
    await succeed("add", "g", "a/echo");
    expect(lstatSync(space.path(GROUPS)).isSymbolicLink()).toBe(true);
    expect(space.read("dotfiles/groups.json")).toMatch(/\/\/ mine.*echo.*soon/s);
  });

  test("leaves a file that does not parse alone", async () => {
    space.write(GROUPS, '{\n  "groups": [}');
    await fail(1, "groups.json:2:14", "add", "g", "a/echo");
    expect(space.read(GROUPS)).toBe('{\n  "groups": [}');
  });

  test("works in a file with an unknown key, and keeps it", async () => {
    space.write(GROUPS, { later: 1 });
    await succeed("add", "__proto__", "a/echo");
    expect(space.read(GROUPS)).toMatch(/"later": 1.*"__proto__"/s);
  });

  test("loses nothing to other writers", async () => {
    const names = ["p", "q", "r", "s", "t", "u"];
    await Promise.all(names.map((name) => succeed("add", "g", `a/${name}`)));
    const { tools } = json(GROUPS).groups.g;
    expect(tools.map((entry) => entry.originalName).sort()).toEqual(names);
  });

  test("says when an exclusion still hides the tool", async () => {
    space.write(GROUPS, { excludeTools: ["*__DELETE_*"] });
    expect((await succeed("add", "g", "a/delete_all")).stderr).toContain("*__DELETE_*");
  });
});

describe("remove", () => {
  test("takes out entries, even of a backend that is gone, and then the group", async () => {
    space.configure({
      groups: { g: { tools: [tool("a", "x", { name: "y" }), tool("gone", "x"), tool("a", "z")] }, h: {} },
    });
    expect((await succeed("remove", "g", "a/x", "gone/x")).stdout).toContain("with its name");
    expect(json(GROUPS).groups.g.tools).toEqual([tool("a", "z")]);
    await succeed("remove", "g");
    expect(json(GROUPS).groups).toEqual({ h: {} });
  });

  test("excludes what a pattern would still bring in, and add lifts that", async () => {
    space.configure({ groups: { g: { tools: [tool("a", "*"), tool("a", "x", { description: "Mine" })] } } });
    await succeed("remove", "g", "a/x", "a/y", "a/drop_*");
    expect(json(GROUPS).groups.g).toEqual({ tools: [tool("a", "*")], excludeTools: ["a__x", "a__y", "a__drop_*"] });
    await succeed("add", "g", "a/y");
    expect(json(GROUPS).groups.g.excludeTools).toEqual(["a__x", "a__drop_*"]);
  });

  test("a pattern removes its own entry, or else the entries that it matches", async () => {
    space.configure({ groups: { g: { tools: [tool("a", "x"), tool("a", "*"), tool("my docs", "x")] } } });
    await succeed("remove", "g", "a/*");
    expect(json(GROUPS).groups.g.tools).toEqual([tool("a", "x"), tool("my docs", "x")]);
    await succeed("remove", "g", "a/*");
    expect(json(GROUPS).groups.g.tools).toEqual([tool("my docs", "x")]);
  });

  test("says that another pattern still serves a removed pattern's tools, and how to take them out", async () => {
    space.configure({ groups: { g: { tools: [tool("a", "*"), tool("a", "write_*", { confirm: true })] } } });
    expect((await succeed("remove", "g", "a/write_*")).stdout).toContain("a/* still brings in tools");
    await succeed("remove", "g", "a/write_*");
    expect(json(GROUPS).groups.g).toEqual({ tools: [tool("a", "*")], excludeTools: ["a__write_*"] });
  });

  test("names the group that takes a removed one's place, and the people who keep its name", async () => {
    space.configure({ groups: { all: { readOnly: true }, g: {} } });
    await succeed("add", "g", "a/x", "--project");
    await succeed("user", "add", "kim", "--group", "g");
    expect((await succeed("remove", "g", "--project")).stderr).toContain('Your own group "g" now takes');
    expect((await succeed("remove", "all")).stderr).toContain("every tool of every backend");
    expect((await succeed("remove", "g")).stderr).toContain("still gives it to kim");
  });

  test("of a backend names the exclusions that go with it", async () => {
    space.configure({ mcpServers: { a: { command: "x", excludeTools: ["drop"] } } });
    expect((await succeed("remove-backend", "a")).stdout).toContain("excluded a/drop");
  });

  test("keeps the rest of the built-in group", async () => {
    await succeed("remove", "all", "a/x");
    expect(json(GROUPS).groups.all).toMatchObject({ tools: [tool("*", "*")], excludeTools: ["a__x"] });
  });

  test("changes nothing when one name is wrong, and gives the nearest", async () => {
    space.configure({ groups: { triage: { tools: [tool("a", "echo"), tool("a", "search")] } } });
    const before = space.read(GROUPS);
    await fail(1, '"a/echo"', "remove", "triage", "a/search", "a/ecko");
    await fail(1, '"triage"', "remove", "triag");
    expect(space.read(GROUPS)).toBe(before);
  });
});

describe("add-backend", () => {
  test("saves commands and URLs with their variables unexpanded", async () => {
    await succeed("add-backend", "c", "--env", "K=${HOME}=1", "--", "npx", "-y", "pkg", "--project");
    await succeed("add-backend", "d", "--", "run 'two words'");
    const { stderr } = await succeed(
      "add-backend",
      "e",
      "http://localhost/mcp",
      "--header",
      "Authorization: Bearer ${NOPE}",
    );
    expect(stderr).toContain("NOPE");
    const { c, d, e } = json(BACKENDS).mcpServers;
    expect(c).toEqual({ command: "npx", args: ["-y", "pkg", "--project"], env: { K: "${HOME}=1" } });
    expect(d).toEqual({ command: "run", args: ["two words"] });
    expect(e).toEqual({ url: "http://localhost/mcp", headers: { Authorization: "Bearer ${NOPE}" } });
  });

  test("pins the folder for a relative script", async () => {
    space.write("server.js", "");
    await succeed("add-backend", "c", "--", "node", "server.js");
    expect(json(BACKENDS).mcpServers.c).toEqual({ command: "node", args: ["server.js"], cwd: space.dir });
  });

  test("splits a program that was quoted with its arguments, but not a path", async () => {
    space.write("my.app/run it", "");
    await succeed("add-backend", "c", "npx -y @org/pkg", "my notes");
    await succeed("add-backend", "d", "--", "/my apps/run", "--", "x");
    await succeed("add-backend", "e", "my.app/run it");
    const { c, d, e } = json(BACKENDS).mcpServers;
    expect(c).toEqual({ command: "npx", args: ["-y", "@org/pkg", "my notes"] });
    expect(d).toEqual({ command: "/my apps/run", args: ["--", "x"] });
    expect(e).toEqual({ command: "my.app/run it", cwd: space.dir });
  });

  test.each([
    ["-- npx -y foo", "name comes before --"],
    ["-e K=V -- uvx foo", "name comes before --"],
    ["npx -- -y foo", "name comes before --"],
    ["c localhost:3001/mcp", "starts with http://"],
    ["c [::1]:3001", "starts with http://"],
    ["c mcp.example.com/mcp -H A:b", "starts with http://"],
    ["c server --headless", "'--headless'\n(put -- before"],
  ])("%s saves nothing, and says what to write", async (line, advice) => {
    const before = space.read(BACKENDS);
    await fail(2, advice, "add-backend", ...line.split(" "));
    expect(space.read(BACKENDS)).toBe(before);
  });

  test("never overwrites a backend", async () => {
    await succeed("add-backend", "a", "--", "x");
    await fail(1, "remove-backend a", "add-backend", "a", "--", "y");
    expect(json(BACKENDS).mcpServers.a).toEqual({ command: "x" });
  });

  test.each([
    [["--env", "hunter2-hunter2", "--", "x"]],
    [["--header", "hunter2-hunter2", "http://localhost"]],
    [["--env", "K=V", "http://localhost"]],
    [["ftp://user:hunter2-hunter2@localhost"]],
    [["--", "x 'hunter2-hunter2"]],
  ])("%j is wrong usage, and is not echoed", async (args) => {
    const { status, stderr } = await space.run(["add-backend", "c", ...args]);
    expect(status).toBe(2);
    expect(stderr).not.toContain("hunter2");
  });
});

test("remove-backend keeps the entries that name it until --prune", async () => {
  const g = {
    tools: [tool("a", "x"), tool("my docs", "x"), tool("a", "y")],
    prompts: [{ serverName: "a", name: "p" }],
  };
  space.configure({ groups: { g } });
  expect((await succeed("remove-backend", "a")).stderr).toMatch(/"g".*--prune/);
  expect(Object.keys(json(BACKENDS).mcpServers)).toEqual(["my docs", "@org/b"]);
  expect(json(GROUPS).groups.g).toEqual(g);
  await succeed("remove-backend", "a", "--prune");
  expect(json(GROUPS).groups.g).toEqual({ tools: [tool("my docs", "x")], prompts: [] });
  await fail(1, 'no backend "a"', "remove-backend", "a", "--prune");
});

test("--project edits the project's files and never the user's", async () => {
  space.configure({ groups: { mine: {} } });
  const before = [space.read(BACKENDS), space.read(GROUPS)];
  expect((await succeed("add-backend", "team", "--project", "--env", "TOKEN=abc", "--", "x")).stderr).toContain(
    "secret",
  );
  await succeed("add", "kit", "team/x", "a/y", "--project");
  expect(json(".mcp-proxy/groups.json").groups.kit.tools).toHaveLength(2);
  await fail(1, "without --project", "remove", "mine", "--project");
  await fail(1, "without --project", "remove-backend", "a", "--project");
  expect([space.read(BACKENDS), space.read(GROUPS)]).toEqual(before);
});

test.each([
  [["--env", "DATABASE_URL=postgres://me:made-up-word@db/app", "--", "x"], true],
  [["--env", "DATABASE_URL=postgres://me:${PASSWORD}@db/app", "--", "x"], false],
  [["--", "x", "postgres://me:${PASSWORD}@db/app"], false],
  [["--", "x", "--token", "${TOKEN:-}"], false],
  [["--", "x", "--token", "${TOKEN:-made-up-word}"], true],
])("add-backend --project %j warns of a secret: %p", async (args, isWarned) => {
  const { stderr } = await succeed("add-backend", "team", "--project", ...args);
  expect(stderr.includes("looks like a secret")).toBe(isWarned);
});

test.each(["add", "remove"])("%s --project warns that the user's lock stops holding for the group", async (verb) => {
  space.configure({ mcpServers: { a: space.backend("a") } });
  await succeed("lock", "all");
  expect((await succeed(verb, "all", "a/echo", "--project")).stderr).toContain("lock all --project");
  expect((await succeed(verb, "all", "a/crash", "--project")).stderr).toBe("");
});

test("add does not take a tool for the group that was left out or put last", async () => {
  await fail(2, "The group comes first", "add", "a/echo", "a/other");
  await fail(2, "The group comes first", "add", "a/echo", "g");
});

test("with no snapshot, add lists the backend before it copies a pattern's allow rules", async () => {
  const space = new Workspace();
  const text = { maxLength: 5 };
  const tools = [{ serverName: "*", originalName: "*", allow: { text, other: text } }];
  space.configure({
    mcpServers: { a: space.backend("a"), gone: { command: "no-such-program" } },
    groups: { g: { tools } },
  });
  expect(await space.run(["add", "g", "gone/echo"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("Nothing was changed"),
  });
  await space.run(["add", "g", "a/echo"]);
  expect(JSON.parse(space.read("config/groups.json")).groups.g.tools.slice(1)).toEqual([
    { serverName: "a", originalName: "echo", allow: { text } },
  ]);
});

describe("a removal that breaks a client", () => {
  const CURSOR = "home/.cursor/mcp.json";
  const entryNames = () => Object.keys(json(CURSOR).mcpServers);
  const runCure = ({ stderr }) => succeed(.../Cursor still has .* Run: mcp-proxy (.*)/.exec(stderr)[1].split(" "));

  beforeEach(() => {
    const mcpServers = { a: space.backend("a"), b: space.backend("b") };
    const scripts = [{ name: "s", description: "Calls g.", code: "", group: "g" }];
    space.configure({ mcpServers, groups: { g: { tools: [tool("*", "echo")] }, h: { scripts }, unused: {} } });
    space.write(CURSOR, { mcpServers: { a: mcpServers.a } });
  });

  test("of a group names its scripts, and the command that puts the client's servers back", async () => {
    await succeed("install", "g", "--client", "cursor", "--replace");
    expect(entryNames()).toEqual(["g"]);
    expect((await succeed("remove", "unused")).stderr).toBe("");
    const removal = await succeed("remove", "g");
    expect(removal.stderr).toContain('The script "s" of group "h"');
    await runCure(removal);
    expect(entryNames()).toEqual(["a"]);
  });

  test("of a backend names the command that takes out its entry", async () => {
    await succeed("install", "g", "--client", "cursor", "--replace", "--per-backend");
    expect(entryNames()).toEqual(["a", "g-b"]);
    const { a } = json(CURSOR).mcpServers;
    await runCure(await succeed("remove-backend", "b"));
    expect(json(CURSOR).mcpServers).toEqual({ a });
  });
});
