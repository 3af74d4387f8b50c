import { describe, expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { textOf } from "../support/client.ts";
import { ShellWorkspace } from "../support/daemon.ts";
import { startService } from "../support/service.ts";
import { until } from "../support/until.ts";

const pick = (...names: string[]) => names.map((originalName) => ({ serverName: "a", originalName }));
const script = (name: string, code: string, more = {}) => ({ name, description: `Runs ${name}.`, code, ...more });

function configure(groups: object) {
  const space = new ShellWorkspace();
  space.configure({ mcpServers: { a: space.backend("a"), b: space.backend("b") }, groups });
  return space;
}

const shout = script("shout", "return (await tools.echo(input)).toUpperCase() + input.mark", {
  description: "Repeats a text loudly. It was written on a rainy day.",
  inputSchema: { properties: { text: { type: "string" }, mark: { type: "string", default: "!" } }, required: ["text"] },
  group: "inner",
});

test("a saved script is listed, searched, shortened, called and counted like any tool", async () => {
  const space = configure({ g: { scripts: [shout] }, inner: { tools: pick("echo") } });
  const compact = await space.serve(["g", "--exposure", "compact"]);
  expect((await compact.tools())[0]).toMatchObject({ name: "shout", description: "Repeats a text loudly" });
  expect(textOf(await compact.call("shout", { text: "hi" }))).toBe("HI!");
  expect(textOf(await compact.call("shout", { text: 1 }))).toContain("do not fit");
  await expect(compact.call("echo")).rejects.toThrow("Unknown tool");

  const search = await space.serve(["g", "--exposure", "search"]);
  expect(textOf(await search.call("list_tools", { query: "loudly" }))).toStartWith("shout(text, mark?)");
  expect(textOf(await search.call("invoke_tool", { tool_name: "shout", arguments: { text: "a" } }))).toBe("A!");
  expect(await space.output(["-g", "g", "call", "shout", "text=b", "mark=?"])).toContain("B?");
  expect((await space.run(["describe-group", "g"])).stdout).toContain("from (scripts)/shout");

  await Promise.all([compact.close(), search.close()]);
  await until(async () => {
    const reports = JSON.parse((await space.run(["usage", "--json"])).stdout);
    const counts = reports.map(({ tools: [tool] }) => `${tool.name} ${tool.calls}`);
    return counts.sort().join() === "echo 3,shout 4";
  }, "the script and its calls to be counted");
});

test("its names mean its own group's tools, whatever that is merged with", async () => {
  const space = configure({
    first: { tools: [{ serverName: "b", originalName: "inspect" }] },
    g: { tools: pick("inspect"), scripts: [script("whose", "return (await tools.inspect()).name")] },
  });
  expect(textOf(await (await space.serve(["first", "g"])).call("whose"))).toBe("a");
});

test("a read-only group serves only read-only scripts, and those call only read-only tools", async () => {
  const claimed = script("claimed", "return tools.echo()", { group: "inner", annotations: { readOnlyHint: true } });
  const space = configure({ g: { readOnly: true, scripts: [shout, claimed] }, inner: { tools: pick("echo") } });
  const client = await space.serve(["g"]);
  expect(await client.toolNames()).toEqual(["claimed"]);
  expect((await space.run(["describe-group", "g"])).stdout).toMatch(/Not served\n +shout: .*"readOnly"/);
  expect((await client.call("claimed")).isError).toBe(true);
  expect(space.received("a", "tools/call")).toEqual([]);
});

test("nested scripts go four deep, and share the outermost's limits", async () => {
  const inputSchema = { properties: { n: { type: "integer" } } };
  const scripts = [
    script("down", "return input.n > 1 ? tools.down({ n: input.n - 1 }) : 'bottom'", { inputSchema }),
    script("twice", "await tools.echo(); return tools.echo({ text: 'x' })"),
    script("hold", "const held = new Uint8Array(4e7); await tools.hang()"),
    script("spin", "for (;;);"),
  ];
  const space = configure({ g: { runScript: { calls: 130, seconds: 2 }, tools: pick("echo", "hang"), scripts } });
  const client = await space.serve(["g"]);
  const run = async (code: string) => textOf(await client.call("run_script", { code }));
  const many = (count: number, tool: string) => `Promise.all(Array.from({ length: ${count} }, () => tools.${tool}()))`;
  expect(textOf(await client.call("down", { n: 4 }))).toBe("bottom");
  expect(textOf(await client.call("down", { n: 5 }))).toContain("only 4 deep");
  expect(await run(`return (await ${many(40, "twice")}).join("")`)).toBe("x".repeat(40));
  expect(await run(`await ${many(44, "twice")}`)).toContain("limit of 130 calls");
  expect(await run(`await ${many(2, "hold")}`)).toContain("64 MiB");
  expect(await run("await tools.spin().catch(() => {})")).toContain("limit of 2 s");
  expect(await run("tools.spin(); return 'left'")).toStartWith("left");
  expect(await run("return tools.twice()")).toBe("x");
});

test("a script's file reloads, with the marks that editors put in it", async () => {
  const space = configure({ g: { scripts: [{ name: "version", description: "", file: "scripts/version.ts" }] } });
  space.write("config/scripts/version.ts", "\ufeffconst n: number = 1;\r\nreturn n; // The end");
  const client = await space.serve(["g"]);
  expect(textOf(await client.call("version"))).toBe("1");
  space.write("config/scripts/version.ts", "return 22");
  await until(async () => textOf(await client.call("version")) === "22", "the edit to be served");
});

test("validate names each faulty script, and the sound ones are still served", async () => {
  const fromFile = (name: string, file: string) => ({ name, description: "", file });
  const scripts = [
    script("sound", "return 1"),
    script("unclosed", "1;\nreturn ("),
    fromFile("repeated", "repeated.js"),
    fromFile("outside", "../private.txt"),
    fromFile("linked", "link.js"),
    fromFile("absent", "absent.js"),
    script("both", "", { file: "repeated.js" }),
    script("lost", "", { group: "h" }),
  ];
  const space = configure({ g: { scripts } });
  space.write("config/repeated.js", "let a;\nlet a;");
  symlinkSync(space.write("private.txt", "return 'private'"), space.path("config/link.js"));
  const { status, stdout } = await space.run(["validate"]);
  expect(status).toBe(1);
  expect(stdout).toContain('"unclosed" does not parse at line 2');
  expect(stdout).toMatch(/repeated\.js:2:1: error: .*already been declared/);
  expect(stdout).toMatch(
    /private\.txt: A script's file must lie inside[\s\S]*link\.js: A script's file must lie inside/,
  );
  expect(stdout).toMatch(/no such file[\s\S]*either "code" or "file"[\s\S]*no group "h"/);
  const client = await space.serve(["g"]);
  expect(textOf(await client.call("sound"))).toBe("1");
  await expect(client.call("linked")).rejects.toThrow("faulty");
});

test("its calls are under the rules of both groups", async () => {
  const twice = script("twice", "await tools.echo(); return tools.echo({ text: 'ok' })", {
    group: "inner",
    annotations: { readOnlyHint: true },
  });
  const space = configure({
    asking: { confirm: "writes", scripts: [twice] },
    limited: { rateLimit: { calls: 2, seconds: 600 }, scripts: [twice] },
    roomy: { rateLimit: { calls: 3, seconds: 600 }, scripts: [twice] },
    inner: { tools: [{ ...pick("echo")[0], confirm: false }] },
  });
  const elicitation = () => ({ action: "accept", content: { approve: true } });
  const asking = await space.serve(["asking"], { answers: { elicitation } });
  expect(textOf(await asking.call("twice"))).toBe("ok");
  expect(asking.questions).toHaveLength(2);
  expect(textOf(await (await space.serve(["limited"])).call("twice"))).toMatch(/rateLimit.*"limited"/);
  expect(textOf(await (await space.serve(["roomy"])).call("twice"))).toBe("ok");
});

test("it sees only what the redact rules of both groups leave", async () => {
  const code = "return [...(await tools.echo({ text: 'OUTER-1 INNER-2 rest' }))].join(' ')";
  const space = configure({
    g: { redact: ["/OUTER-\\d/"], scripts: [script("spell", code, { group: "inner" })] },
    inner: { redact: ["/INNER-\\d/"], tools: pick("echo") },
  });
  const spelt = textOf(await (await space.serve(["g"])).call("spell"));
  expect(spelt.replaceAll(" ", "")).toBe("[redacted][redacted]rest");
});

test("the calls of a group include those that its scripts make in other groups", async () => {
  const outer = script("outer", "await tools.shout({ text: 'a' }); await tools.tool_error()", { group: "middle" });
  const groups = { g: { scripts: [outer] }, middle: { tools: pick("tool_error"), scripts: [shout] } };
  const space = configure({});
  space.write("config/groups.json", { audit: true, groups: { ...groups, inner: { tools: pick("echo") } } });
  const client = await space.serve(["g"]);
  await client.call("outer");
  await client.close();
  const list = async (...args: string[]) => {
    const lines = (await space.run(["calls", "--json", ...args])).stdout.trim().split("\n");
    return lines.map((line) => JSON.parse(line)).map(({ group, tool, via }) => `${group}/${tool} ${via}`);
  };
  const all = ["g/outer undefined", "middle/shout outer", "inner/echo shout", "middle/tool_error outer"];
  expect(await list("g")).toEqual(all);
  expect(await list("inner")).toEqual([all[2]]);
  expect(await list("g", "--failed", "-n", "2")).toEqual([all[0], all[3]]);
});

const YES = { action: "accept", content: { approve: true } };

/** Serves `g`, and replaces the config with `edited` while the first question is open. */
async function serveWithEdit(groups: object, edited) {
  const space = configure(groups);
  const elicitation = async () => {
    if (client.questions.length > 1) return YES;
    const tools = [...(edited.g.tools ?? []), { serverName: "b", originalName: "echo", name: "marker" }];
    space.configure({ groups: { ...edited, g: { ...edited.g, tools } } });
    await until(async () => (await client.toolNames()).includes("marker"), "the reload");
    return YES;
  };
  const client = await space.serve(["g"], { answers: { elicitation } });
  return { client, sent: () => space.received("a", "tools/call") };
}

describe("an edit while a script waits for a person", () => {
  const code = "await tools.elicit(); return tools.echo({ text: 'x' })";
  const own = { tools: pick("elicit", "echo"), scripts: [script("both", code)] };
  const lent = { g: { scripts: [script("both", code, { group: "inner" })] }, inner: { tools: own.tools } };
  const masked = { redact: ["/^x$/"] };

  test.each([
    ["takes a tool from its own group", { g: own }, { g: { ...own, tools: pick("elicit") } }, "Unknown tool", 1],
    ["removes the group that it calls", lent, { g: {} }, "Unknown tool", 1],
    ["adds a rule to its own group", lent, { ...lent, g: { ...lent.g, ...masked } }, "[redacted]", 2],
  ])("holds for its next call if it %s", async (_what, groups, edited, text, runs) => {
    const { client, sent } = await serveWithEdit(groups, edited);
    expect(textOf(await client.call("both"))).toContain(text);
    expect(sent()).toHaveLength(runs);
  });

  test("keeps a script that was removed from starting", async () => {
    const { client, sent } = await serveWithEdit({ g: { ...own, confirm: "all" } }, { g: { tools: own.tools } });
    await expect(client.call("both")).rejects.toThrow("Unknown tool");
    expect(sent()).toEqual([]);
  });

  test("stops the waiting call of a tool that is closed to scripts", async () => {
    const g = { confirm: "all", tools: pick("echo") };
    const { client, sent } = await serveWithEdit({ g: { ...g, runScript: true } }, { g });
    expect(textOf(await client.call("run_script", { code: "return tools.echo()" }))).toContain("closed to scripts");
    expect(sent()).toEqual([]);
  });
});

test("a log is masked by the rule of any group whose call it may be for, whichever call it arrives in", async () => {
  const say = (more = {}) => script("say", "return tools.log({ text: 'the hidden word' })", more);
  const space = configure({
    lending: { tools: pick("log"), scripts: [say({ group: "masked" })] },
    plain: { tools: pick("log"), scripts: [say()] },
    masked: { tools: pick("log", "echo"), redact: ["/hidden/"] },
  });
  const [direct, merged] = await Promise.all([space.serve(["lending"]), space.serve(["plain", "masked"])]);
  await Promise.all([direct.call("log", { text: "the hidden word" }), merged.call("say")]);
  for (const client of [direct, merged])
    expect((await client.notified("notifications/message")).params.data).toBe("the [redacted] word");
});

test("one caller's scripts that wait do not hold up another's", async () => {
  const space = configure({ g: { runScript: true, tools: pick("hang") } });
  const [busy, other] = await Promise.all([space.serve(["g", "--shared"]), space.serve(["g", "--shared"])]);
  for (let i = 0; i < 9; i++)
    busy.send("tools/call", { name: "run_script", arguments: { code: "await tools.hang()" } });
  await until(() => space.received("a", "tools/call").length === 8, "the scripts to start");
  expect(textOf(await other.call("run_script", { code: "return 1" }))).toBe("1");
  expect(space.received("a", "tools/call")).toHaveLength(8);
});

test("lock, diff and the service's health cover the group whose tools a script calls", async () => {
  const space = new ShellWorkspace();
  const publish = (description: string) =>
    space.write("catalog.json", { tools: [{ name: "echo", description, inputSchema: { type: "object" } }] });
  const groups = { g: { scripts: [shout] }, inner: { tools: pick("echo") } };
  space.configure({ mcpServers: { a: space.backend("a", { catalog: publish("Echoes.") }) }, groups });
  expect((await space.run(["lock", "g"])).stdout).toMatch(/Locked "inner": 1 tool.*\nSaved scripts are not counted/);
  publish("Echoes, and more.");
  expect(await space.run(["diff", "g"])).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("inner: 1 change"),
  });
  expect((await space.run(["lock", "g"])).stdout).not.toContain("inner");
  expect(textOf(await (await space.serve(["g"])).call("shout", { text: "a" }))).toContain("lock");
  expect(space.received("a", "tools/call")).toEqual([]);
  expect((await space.run(["describe-group", "inner"])).stdout).toContain("echo: It is withheld by the lock.");
  expect((await space.run(["lock", "--remove", "g"])).stderr).toMatch(/stays locked.* lock --remove inner\n$/);

  space.configure({ mcpServers: { a: { command: `\${UNSET_VARIABLE}` } } });
  const { origin } = await startService(space, ["serve", "g"]);
  expect((await fetch(`${origin}/readyz`)).status).toBe(503);
});

test("suggest keeps saved scripts, and the tools that they name", async () => {
  const rare = script("rare", "return (await tools.inspect()).name");
  const space = configure({ g: { tools: pick("echo", "inspect", "hang"), scripts: [rare] } });
  const client = await space.serve(["g"]);
  for (let count = 0; count < 20; count++) await client.call("echo", { text: "x" });
  await client.close();
  await space.run(["suggest", "g", "--write", "lean"]);
  const lean = await space.serve(["lean"]);
  expect((await lean.toolNames()).sort()).toEqual(["echo", "inspect", "rare"]);
  expect(textOf(await lean.call("rare"))).toBe("a");
});

test("install says that an entry for each backend has no scripts, and does not advise one", async () => {
  const tools = [...pick("echo"), { serverName: "b", originalName: "inspect" }];
  const space = configure({ g: { scripts: [shout] }, inner: { tools, runScript: true, scripts: [shout] } });
  const install = (...args: string[]) => space.run(["install", "--client", "claude-code", ...args]);
  expect(await install("g", "--per-backend")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("no backend"),
  });
  expect((await install("inner", "--per-backend", "--dry-run")).stderr).toContain("does not get run_script, shout");
  expect((await install("inner", "--dry-run")).stdout).not.toContain("--per-backend");
});
