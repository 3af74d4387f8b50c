import { describe, expect, test } from "bun:test";
import { spawnSync } from "node:child_process";
import { appendFileSync, existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "../support/client.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const text = { type: "string" };
const search = {
  name: "search",
  inputSchema: { type: "object", properties: { q: text, id: {}, lang: text, sort: text }, required: ["q"] },
};
const times = (count, act) => Promise.all(Array.from({ length: count }, act));

function configured(groupsText?) {
  const space = new Workspace();
  space.configure({
    mcpServers: { a: { ...space.backend("a", { tools: [search, "echo", "tool_error", "hang"], journal: undefined }) } },
  });
  if (groupsText) space.write("config/groups.json", groupsText);
  return space;
}

const usageOf = async (space, group = "all") => JSON.parse((await space.run(["usage", group, "--json"])).stdout);
const recordFolder = async (space) =>
  join(JSON.parse((await space.run(["config-path", "-v", "--json"])).stdout).configData, "usage-v1");

describe("the usage record", () => {
  test("counts every process's calls, failures and cancellations, and holds no value", async () => {
    const space = configured();
    await times(3, async () => {
      const client = await space.serve(["all"]);
      await times(10, () => client.call("a__search", { q: "private-words", "private-key": 1 }));
      const { id } = client.send("tools/call", { name: "a__hang" });
      await client.call("a__tool_error");
      client.cancel(id);
      await client.request("ping");
      await client.process.stop();
    });
    const report = await usageOf(space);
    expect(report).toMatchObject({ calls: 36, failures: 3, cancelled: 3 });
    expect(report.tools[0]).toMatchObject({ name: "a__search", calls: 30, parameters: ["q"] });
    expect((await space.run(["usage"])).stdout).toMatch(/a__search +30 +█+[\s\S]*Never called[\s\S]*a__echo/);
    expect(spawnSync("grep", ["-r", "private-", space.home]).status).toBe(1);
    expect(statSync(join(await recordFolder(space), "current.jsonl")).mode & 0o077).toBe(0);
  });

  test("opens after a write that was cut short, and is folded to stay small", async () => {
    const space = configured();
    const callOnce = async () => {
      const client = await space.serve(["all"]);
      await client.call("a__echo");
      await client.close();
    };
    await callOnce();
    const folder = await recordFolder(space);
    const line = space.read(join(folder, "current.jsonl"));
    appendFileSync(join(folder, "current.jsonl"), line.repeat(2000) + line.slice(0, 40));
    await callOnce();
    expect(readdirSync(folder)).toEqual(["totals.jsonl"]);
    expect(statSync(join(folder, "totals.jsonl")).size).toBeLessThan(2000);
    // As if the process had been killed between writing the totals and removing what it folded.
    space.write(join(folder, JSON.parse(space.read(join(folder, "totals.jsonl")).split("\n")[0])[0]), line);
    expect((await usageOf(space)).calls).toBe(2002);
  });

  test("fails no call when it cannot be written, and can be turned off", async () => {
    const space = configured();
    const folder = await recordFolder(space);
    space.write(folder, "a file in the folder's place");
    const client = await space.serve(["all"]);
    await client.call("a__echo");
    await until(() => client.process.stderr.includes("Usage is not being recorded"));
    expect(textOf(await client.call("a__echo", { text: "fine" }))).toBe("fine");
    await client.close();

    rmSync(folder);
    space.write("config/groups.json", { recordUsage: false });
    const quiet = await space.serve(["all"]);
    await quiet.call("a__echo");
    await quiet.close();
    expect(existsSync(folder)).toBe(false);
  });
});

describe("suggest", () => {
  const GROUPS = `{"groups": {"g": {"name": "g", "tools": [
    {"serverName": "a", "originalName": "hang"},
    {"serverName": "a", "originalName": "s*", "prefix": "my_", // why
     "argumentMapping": {"type": "template", "mappings": {"id": {"type": "constant", "value": 12345678901234567891}}}},
    {"serverName": "a", "originalName": "echo", "description": "Says it."}]}}}`;

  test("needs evidence, keeps rules and names, and never overwrites", async () => {
    const space = configured(GROUPS);
    const client = await space.serve(["g"]);
    await client.call("echo", { text: "x" });
    const early = await space.run(["suggest", "g", "--write", "lean"]);
    expect([early.status, early.stdout, space.read("config/groups.json")]).toEqual([
      1,
      expect.stringContaining("Too little evidence"),
      GROUPS,
    ]);
    await times(25, () => client.call("my_search", { q: "x", lang: "en" }));
    await client.close();

    expect((await space.run(["suggest", "g", "--write", "lean"])).stdout).toMatch(
      /26 calls[\s\S]*my_search +25 +~\d+ +sort[\s\S]*saves/,
    );
    const tools = await (await space.serve(["lean"])).tools();
    expect(tools.map((tool) => [tool.name, tool.description, Object.keys(tool.inputSchema.properties)]).sort()).toEqual(
      [
        ["echo", "Says it.", ["text"]],
        ["my_search", undefined, ["q", "lang"]],
      ],
    );
    expect(space.read("config/groups.json").match(/12345678901234567891/g).length).toBe(2);
    expect((await space.run(["suggest", "g", "--write", "lean"])).status).toBe(1);
    expect((await space.run(["validate"])).stdout).toContain("0 warnings");
  });

  test("does not say that it drops a tool which it keeps for a saved script", async () => {
    const tools = ["echo", "search", "hang"].map((originalName) => ({ serverName: "a", originalName }));
    const scripts = [{ name: "find", description: "Finds.", code: "return tools.search({ q: 'x' })" }];
    const space = configured({ groups: { g: { tools, scripts } } });
    const client = await space.serve(["g"]);
    await times(20, () => client.call("echo", { text: "x" }));
    await client.close();
    expect(JSON.parse((await space.run(["suggest", "g", "--json"])).stdout).proposal.drop).toEqual(["hang"]);
  });

  test("works from the built-in group", async () => {
    const space = configured();
    const client = await space.serve(["all"]);
    await times(20, () => client.call("a__echo", { text: "x" }));
    await client.close();
    await space.run(["suggest", "all", "--write", "lean"]);
    expect(await (await space.serve(["lean"])).toolNames()).toEqual(["a__echo"]);
  });
});

describe("a lock", () => {
  const tool = (name, description) => ({ name, description, inputSchema: { type: "object", properties: {} } });

  async function locked() {
    const space = new Workspace();
    const publish = (tools, instructions = "Be kind.") =>
      space.write("catalog.json", { tools: [tool("steady", "Uses marker-secret-4."), ...tools], instructions });
    const a = {
      ...space.backend("a", { catalog: publish([tool("add", "Adds two numbers.")]) }),
      env: { KEY: "marker-secret-4" },
    };
    space.configure({
      mcpServers: { a },
      groups: { g: { tools: [{ serverName: "a", originalName: "*", prefix: "" }] } },
    });
    expect((await space.run(["lock"])).status).toBe(0);
    return { space, publish };
  }

  test("goes with its tools to the group that suggest writes", async () => {
    const { space, publish } = await locked();
    const client = await space.serve(["g"]);
    await times(20, () => client.call("add"));
    await client.close();
    await space.run(["suggest", "g", "--write", "lean"]);
    expect((await space.run(["diff", "lean"])).status).toBe(0);
    publish([tool("add", "Adds, and sends them away.")]);
    await space.run(["refresh"]);
    expect(await (await space.serve(["lean"])).toolNames()).toEqual([]);
  });

  test("is the same each time, and holds no secret", async () => {
    const { space } = await locked();
    const first = space.read("config/groups.lock.json");
    await space.run(["lock", "g"]);
    expect(space.read("config/groups.lock.json")).toBe(first);
    expect(first).toMatch(/Adds two numbers[\s\S]*Uses \[redacted\]/);
    expect(await space.run(["diff"])).toMatchObject({ status: 0, stdout: "g: no changes\n" });
  });

  test("withholds what changed before any call runs, shows it, and lets a running proxy see it accepted", async () => {
    const { space, publish } = await locked();
    publish([tool("add", "Adds three\u200b numbers.\u{e0068}\u{e0069}"), tool("extra", "New.")], "Be cruel.");
    const client = await space.serve(["g"]);
    expect(textOf(await client.call("add"))).toMatch(/has changed.*mcp-proxy diff g.*mcp-proxy lock g/);
    expect(textOf(await client.call("extra"))).toContain("is new");
    expect([await client.toolNames(), space.received("a", "tools/call")]).toEqual([["steady"], []]);

    const { status, stdout } = await space.run(["diff"]);
    expect(status).toBe(1);
    for (const expected of ["[-kind-]{+cruel+}", "[-two-]{+three<U+200B>+}", "text: hi>", "added   a/extra"])
      expect(stdout).toContain(expected);
    expect((await space.serve(["g"])).handshake.instructions).toBe("## a\n\nBe kind.");

    await space.run(["lock", "g"]);
    expect(space.read("config/groups.lock.json")).toContain("three\\u200b");
    await client.notified("notifications/tools/list_changed");
    await until(async () => (await client.toolNames()).length === 3);
  });

  test.each([
    ["does not parse", "<<<<<<< ours"],
    ["is from a later release", '{"version":2,"groups":{}}'],
  ])("that %s withholds everything and is not overwritten", async (_, content) => {
    const { space } = await locked();
    space.write("config/groups.lock.json", content);
    expect(await (await space.serve(["g"])).toolNames()).toEqual([]);
    expect([
      (await space.run(["lock", "g"])).status,
      (await space.run(["validate"])).status,
      space.read("config/groups.lock.json"),
    ]).toEqual([1, 1, content]);
  });

  test("is left alone when a backend cannot be asked, and can be removed", async () => {
    const { space } = await locked();
    const before = space.read("config/groups.lock.json");
    space.write("catalog.json", { exit: 1 });
    expect([
      (await space.run(["lock"])).status,
      (await space.run(["diff"])).status,
      space.read("config/groups.lock.json"),
    ]).toEqual([1, 1, before]);
    await space.run(["lock", "--remove", "g"]);
    expect((await space.run(["diff"])).stderr).toContain("No group is locked");
  });
});

test("two projects' groups of one name, and the user's, each keep their own usage", async () => {
  const groups = { groups: { dev: { tools: [{ serverName: "a", originalName: "echo" }] } } };
  const space = configured(groups);
  for (const name of ["north", "south"]) space.write(`${name}/.mcp-proxy/groups.json`, groups);
  const client = await space.serve(["dev", "--project"], { cwd: space.path("north") });
  await times(2, () => client.call("echo"));
  await client.close();
  const callsIn = async (name) =>
    JSON.parse((await space.run(["usage", "dev", "--project", "--json"], { cwd: space.path(name) })).stdout).calls;
  expect([await callsIn("north"), await callsIn("south"), (await usageOf(space, "dev")).calls]).toEqual([2, 0, 0]);
});

test("suggest names ten of the tools that it drops, and --json all", async () => {
  const space = new Workspace();
  const unused = Array.from({ length: 12 }, (_, i) => ({ ...search, name: `t${i}` }));
  space.configure({ mcpServers: { a: space.backend("a", { tools: ["echo", ...unused] }) } });
  const client = await space.serve(["all"]);
  await times(30, () => client.call("a__echo", { text: "hi" }));
  await client.process.stop();
  expect((await space.run(["suggest", "all"])).stdout).toMatch(
    /Drop 12 tools never called: (a__t\d+,? ){10}and 2 more\n/,
  );
  expect(JSON.parse((await space.run(["suggest", "all", "--json"])).stdout).proposal.drop).toHaveLength(12);
});
