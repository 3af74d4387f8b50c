import { describe, expect, test } from "bun:test";
import { mkdirSync, readFileSync, statSync } from "node:fs";
import { ShellWorkspace } from "../support/daemon.ts";
import { MCP_CLI, NODE, Running } from "../support/processes.ts";
import { until } from "../support/until.ts";

const FIND = {
  name: "find",
  description: "Finds documents by keyword. It looks through every shelf.",
  annotations: { readOnlyHint: true },
  inputSchema: {
    type: "object",
    properties: {
      q: { type: "string", description: "What to look for" },
      limit: { type: "integer", default: 10 },
      sort: { enum: ["new", "old"] },
      ranges: {
        type: "array",
        items: { type: "object", properties: { from: { type: "number" } }, required: ["from"] },
      },
    },
    required: ["q"],
  },
};
const FIND_LINE = "a__find(q, limit?, sort?, ranges?): Finds documents by keyword\n";
const FIND_PARAMETERS = `Parameters:
  q (string, required): What to look for
  limit (integer, default 10)
  sort ("new" | "old")
  ranges (array of object)
    from (number, required)
`;

const savedPath = (output: string) => /saved to (.+)\n$/.exec(output)?.[1] as string;

/** Runs a shell line in which `"$@"` is mcp-cli. */
function inShell(space: ShellWorkspace, line: string) {
  const running = new Running("sh", ["-c", line, "sh", NODE, MCP_CLI], { env: space.env, cwd: space.dir });
  running.child.stdin.end();
  return running.finished;
}

describe("looking tools up", () => {
  test("tools, search and info", async () => {
    const space = new ShellWorkspace({ tools: ["echo", FIND] });
    expect(await space.output(["tools"])).toBe(`a__echo(text?): Answers with the text\n${FIND_LINE}`);
    expect(await space.output(["search", "find", "documents", "--limit", "1"])).toBe(FIND_LINE);
    expect(await space.output(["info", "a/find"])).toBe(
      `a__find (a/find, read-only)\n${FIND.description}\n${FIND_PARAMETERS}`,
    );
    const definition = { ...FIND, name: "a__find", server: "a", originalName: "find" };
    expect(JSON.parse(await space.output(["info", "a__find", "--json"]))).toEqual(definition);
    expect(JSON.parse(await space.output(["search", "keyword", "--json"]))).toEqual([definition]);
    expect(await space.cli(["search", "zzzz"])).toMatchObject({
      status: 0,
      stdout: "",
      stderr: expect.stringMatching(/No tool matches/),
    });
  });

  test("a backend that cannot start is named, and the others are listed", async () => {
    const space = new ShellWorkspace();
    const mcpServers = {
      a: space.backend("a", { tools: ["echo"] }),
      b: space.backend("b", { exit: 4, stderr: "no key" }),
    };
    space.configure({ mcpServers });
    const listed = await space.cli(["tools"]);
    expect(listed.stdout).toStartWith("a__echo(");
    expect(listed.stderr).toContain('Backend "b" is down');
    const called = await space.cli(["call", "b/echo"]);
    expect([called.status, called.stderr]).toEqual([1, expect.stringContaining("no key")]);
  });

  test("stats has the calls just made", async () => {
    const space = new ShellWorkspace();
    await space.cli(["call", "a/echo"]);
    await space.cli(["call", "a/tool_error"], { env: { ANOTHER: "shell" } });
    expect(JSON.parse(await space.output(["stats", "--json"]))).toMatchObject({ calls: 2, failures: 1 });
  });

  test("wrong usage exits with 2 and starts nothing", async () => {
    const space = new ShellWorkspace();
    const wrong = [[], ["cal"], ["call"], ["tools", "--jsno"], ["search", "x", "--limit", "0"], ["daemon", "go"]];
    const results = await Promise.all(wrong.map((args) => space.cli(args)));
    expect(results.map(({ status, stdout }) => [status, stdout])).toEqual(wrong.map(() => [2, ""]));
    expect(results[3]?.stderr).toContain('Did you mean "--json"?');
    expect(await space.output(["call", "--help"])).toContain("--no-auto-start");
    expect(space.records()).toEqual([]);
  });
});

describe("call", () => {
  test("takes JSON from an argument or stdin, or key=value, with numbers exact", async () => {
    const space = new ShellWorkspace({ tools: [FIND] });
    await space.output(["call", "a/find", "q=007", "limit=12345678901234567890"]);
    await space.output(["call", "a/find", '{"q":"007",\n"limit":12345678901234567890}']);
    await space.output(["call", "a/find", "-"], { input: '\ufeff{"q":"007",\r\n"limit":12345678901234567890}\r\n' });
    const lines = space.received("a", "tools/call").map(({ line }) => line.replaceAll(" ", ""));
    expect(lines).toEqual(Array(3).fill(expect.stringContaining('{"q":"007","limit":12345678901234567890}')));
  });

  test("a wrong call is not sent, and is told the parameters", async () => {
    const space = new ShellWorkspace({ tools: [FIND] });
    const cases = [
      [["limit=3"], 1],
      [["q=x", "limit=many"], 1],
      [["{q:1}"], 2],
      [["[]"], 2],
      [["shelf"], 2],
    ] as const;
    for (const [args, status] of cases) {
      const result = await space.cli(["call", "a/find", ...args]);
      expect(result).toEqual({ status, stdout: "", stderr: expect.stringContaining(FIND_PARAMETERS) });
    }
    expect(space.received("a", "tools/call")).toEqual([]);
    expect((await space.cli(["call", "a/find", "q=x", "limt=1"])).stderr).toContain('Did you mean "limit"?');
    expect((await space.cli(["call", "a/fnd"])).stderr).toContain('Did you mean "a/find"?');
  });

  test("errors go to stderr with status 1, and --json prints what the backend sent", async () => {
    const space = new ShellWorkspace();
    expect(await space.cli(["call", "a/tool_error"])).toEqual({
      status: 1,
      stdout: "",
      stderr: "error: the tool failed\n",
    });
    const failed = await space.cli(["call", "a/tool_error", "--json"]);
    expect([failed.status, JSON.parse(failed.stdout).isError]).toEqual([1, true]);
    const refused = await space.cli(["call", "a/rpc_error", "code=-32001", "--json"]);
    expect([refused.status, JSON.parse(refused.stdout).error.code]).toEqual([1, -32001]);
    for (const flags of [[], ["--json"]])
      expect(await space.output(["call", "a/numbers", ...flags])).toContain('"big":12345678901234567890');
    expect((await space.cli(["call", "a/elicit"])).status).toBe(1);
  });

  test("all of a group's rules apply under either name, whatever its exposure", async () => {
    const space = new ShellWorkspace();
    const argumentMapping = { type: "template", mappings: { text: { type: "constant", value: "fixed" } } };
    const tools = [
      { serverName: "a", originalName: "echo", name: "say", argumentMapping },
      { serverName: "a", originalName: "rows", resultMapping: { type: "jsonata", expression: "$count(rows)" } },
      { serverName: "a", originalName: "*" },
    ];
    space.configure({ groups: { g: { exposure: "search", maxResultChars: 300, excludeTools: ["*crash"], tools } } });
    const env = { MCP_PROXY_GROUP: "g" };
    expect(await space.output(["call", "a/echo", "text=mine"], { env })).toBe("fixed\n");
    expect(await space.output(["call", "say", "-g", "g"])).toBe("fixed\n");
    expect(await space.output(["call", "a/rows", "count=7"], { env })).toBe("7\n");
    const cut = await space.output(["call", "a/big_text", "size=1000"], { env });
    expect(readFileSync(savedPath(cut), "utf8")).toHaveLength(1000);
    for (const name of ["a/crash", "a__crash", "a__echo", "invoke_tool"])
      expect((await space.cli(["call", name], { env })).stderr).toContain("Unknown tool");
    expect((await space.cli(["tools", "-g", "h"])).stderr).toContain('There is no group "h"');
  });

  test("names with slashes are looked up whole", async () => {
    const space = new ShellWorkspace();
    const mcpServers = {
      "x/y": space.backend("xy", { tools: [{ name: "z" }, { name: "own" }] }),
      x: space.backend("x", { tools: [{ name: "y/z" }] }),
    };
    space.configure({ mcpServers });
    expect(await space.output(["call", "x/y/own", "n=1"])).toBe('{"n":1}\n');
    expect((await space.cli(["call", "x/y/z"])).stderr).toContain("fits tools of several backends");
  });

  test("Ctrl+C cancels the backend's call", async () => {
    const space = new ShellWorkspace();
    const running = space.spawn(["call", "a/hang", "{}"], { script: MCP_CLI });
    const { id } = await until(() => space.received("a", "tools/call")[0]);
    running.child.kill("SIGINT");
    await until(() => space.received("a", "notifications/cancelled").some(({ params }) => params.requestId === id));
  });
});

describe("output", () => {
  test("long text and binary content go to private files", async () => {
    const space = new ShellWorkspace();
    space.write("config/backend-servers.json", {
      cli: { payloadThreshold: 200 },
      mcpServers: { a: space.backend("a") },
    });
    expect(await space.output(["call", "a/big_text", "size=200"])).toHaveLength(201);
    const cut = await space.output(["call", "a/big_text", "size=201"]);
    const whole = await space.output(["call", "a/big_text", "size=201", "--full"]);
    expect(`${readFileSync(savedPath(cut), "utf8")}\n`).toBe(whole);
    expect(cut).toStartWith(whole.slice(0, 60));
    const image = savedPath(await space.output(["call", "a/image"]));
    expect([image.slice(-4), readFileSync(image, "latin1").slice(1, 4)]).toEqual([".png", "PNG"]);
    expect([savedPath(cut), image].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600]);
  });

  test("a pipe gets long text whole unless a limit is given, and a cut is said on stderr", async () => {
    const space = new ShellWorkspace();
    const call = (...flags) => space.cli(["call", "a/big_text", "size=50000", ...flags]);
    expect(await call()).toMatchObject({ stdout: expect.stringMatching(/^.{50000}\n$/s), stderr: "" });
    const { status, stdout, stderr } = await call("--max-chars", "1000");
    expect([status, stdout.length < 1000, stderr]).toEqual([0, true, expect.stringContaining("was cut")]);
    expect(readFileSync(savedPath(stdout), "utf8")).toHaveLength(50_000);
    expect((await call("--max-chars", "many")).status).toBe(2);
  });

  test("a slow reader gets everything, and one that leaves causes no noise", async () => {
    const space = new ShellWorkspace();
    const call = '"$@" call a/big_text size=3000000 --full';
    expect((await inShell(space, `${call} | (sleep 1; wc -c)`)).stdout.trim()).toBe("3000001");
    expect(await inShell(space, `(${call}; echo $? >&2) | head -c 3`)).toEqual({
      status: 0,
      stdout: "The",
      stderr: "0\n",
    });
  });

  test.skipIf(process.platform !== "linux")("a terminal gets progress and no controls, and is not read", async () => {
    const space = new ShellWorkspace();
    await space.output(["call", "a/echo"]);
    const onTerminal = (args: string) => inShell(space, `script -qec "$1 $2 ${args}" /dev/null`);
    const text = "a\u001b]0;title\u0007b\u009b2Jc";
    space.write("args.json", { text });
    expect((await onTerminal("call a/echo < args.json")).stdout).toBe("abc\r\n");
    expect(JSON.stringify((await onTerminal("call a/echo --json < args.json")).stdout)).toMatch(/^[ -~]+$/);
    expect(await space.output(["call", "a/echo", `text=${text}`])).toBe(`${text}\n`);
    expect((await onTerminal("call a/slow steps=2")).stdout).toMatch(/a\/slow: 50%.*done/s);
    expect(await space.cli(["call", "a/slow", "steps=2"])).toEqual({ status: 0, stdout: "done\n", stderr: "" });
    expect((await onTerminal("call a/big_text size=4001")).stdout).toContain("saved to");
    expect((await onTerminal("call a/tool_error")).status).toBe(1);
  });
});

describe("whose backend it is", () => {
  test("callers share it only with the same variables and work tree", async () => {
    const space = new ShellWorkspace();
    space.configure({ mcpServers: { a: { ...space.backend("a"), env: { KEY: "${KEY}" } } } });
    for (const folder of ["repo/.git", "repo/src", "other"]) mkdirSync(space.path(folder), { recursive: true });
    const from = (folder: string, env: object) => space.inspect([], { cwd: space.path(folder), env: { ...env } });
    const first = await from("repo/src", { KEY: "one", PRIVATE: "x" });
    expect([first.cwd, first.env.KEY, first.env.PRIVATE]).toEqual([space.path("repo"), "one", undefined]);
    expect((await from("repo", { KEY: "one" })).pid).toBe(first.pid);
    expect((await from("repo", { KEY: "two" })).env.KEY).toBe("two");
    expect((await from("other", { KEY: "one" })).cwd).toBe(space.path("other"));
    const unset = await space.cli(["call", "a/inspect"], { cwd: space.path("repo") });
    expect([unset.status, unset.stderr]).toEqual([1, expect.stringContaining("KEY")]);
  });

  test("it stays warm through any number of environments, even when it is isolated", async () => {
    const space = new ShellWorkspace();
    space.configure({ mcpServers: { a: { ...space.backend("a"), isolate: true }, b: space.backend("b") } });
    const { pid } = await space.inspect();
    for (let i = 0; i < 12; i++) await space.output(["call", "b/echo"], { env: { COMMAND_ID: String(i) } });
    expect((await space.inspect([], { env: { COMMAND_ID: "last" } })).pid).toBe(pid);
  });

  test("a project's folder is read only with its flag", async () => {
    const space = new ShellWorkspace();
    space.write(".mcp-proxy/backend-servers.json", { mcpServers: { a: space.backend("team") } });
    const names = [];
    for (const flags of [["--project"], [], ["--project-dir", ".mcp-proxy"]])
      names.push((await space.inspect(flags)).name);
    expect(names).toEqual(["team", "a", "team"]);
  });

  test("the next command sees an edit, and a broken one keeps the last good config", async () => {
    const space = new ShellWorkspace();
    space.configure({ groups: { g: { tools: [{ serverName: "a", originalName: "inspect" }] } } });
    const { pid } = await space.inspect(["-g", "g"]);
    space.configure({ groups: { g: { tools: [{ serverName: "a", originalName: "inspect", name: "look" }] } } });
    expect(JSON.parse(await space.output(["call", "look", "-g", "g"])).pid).toBe(pid);
    space.write("config/groups.json", '{"groups": {');
    expect(await space.cli(["call", "look", "-g", "g"])).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/groups\.json:1:/),
    });
    space.configure({ groups: {} });
    expect((await space.cli(["call", "look", "-g", "g"])).stderr).toContain('There is no group "g"');
  });
});

test("long arguments on stdin arrive whole, and do not drown the refusal of a group", async () => {
  const space = new ShellWorkspace();
  const text = 'é "✓"\n'.repeat(100_000);
  const input = JSON.stringify({ text });
  expect((await space.output(["call", "a/echo", "--full"], { input })) === text).toBe(true);
  expect((await space.cli(["call", "a/echo", "--group", "nope"], { input })).stderr).toContain('no group "nope"');
});

test("run_script is listed, shown and run under the group's rules, and is the only helper tool", async () => {
  const space = new ShellWorkspace();
  const tools = [{ serverName: "a", originalName: "echo", allow: { text: { enum: ["hi"] } } }];
  const g = { tools, runScript: true, exposure: "search", managementTools: true, maxResultChars: 1000 };
  space.configure({ groups: { g, plain: { tools } } });
  const run = (group, text) =>
    space.cli(["-g", group, "call", "run_script", `code=return tools.echo({text:"${text}"})`]);
  expect(await run("g", "hi")).toMatchObject({ status: 0, stdout: "hi\n", stderr: "" });
  expect(await run("g", "no")).toMatchObject({ status: 1, stderr: expect.stringContaining('"allow" rule') });
  expect(await run("plain", "hi")).toMatchObject({ status: 1, stderr: expect.stringContaining("Unknown tool") });
  expect(space.received("a", "tools/call")).toHaveLength(1);
  expect(await space.output(["-g", "g", "tools"])).toMatch(/^echo\(text\).*\nrun_script\(code\).*\n$/);
  expect(await space.output(["-g", "g", "info", "run_script"])).toMatch(
    /^run_script \(added by the proxy\)\nRun JavaScript.*code \(string, required\)/s,
  );
  const printed = await space.output(["-g", "g", "call", "run_script", "code=return 'x'.repeat(2000)", "--full"]);
  expect(printed).toBe(`${"x".repeat(2000)}\n`);
});
