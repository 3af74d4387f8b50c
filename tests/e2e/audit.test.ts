import { expect, test } from "bun:test";
import { appendFileSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { textOf } from "../support/client.ts";
import { ShellWorkspace } from "../support/daemon.ts";
import { until } from "../support/until.ts";

const SECRET = "tok-7c1e90ab55d2";
const everything = {
  tools: [{ serverName: "a", originalName: "*", prefix: "" }],
  resources: [{ serverName: "a", uri: "*" }],
  prompts: [{ serverName: "a", name: "*" }],
};

function createWorkspace({ audit = true as unknown, groups = { g: everything } as object, backend = {} } = {}) {
  const space = new ShellWorkspace();
  space.configure({ mcpServers: { a: { ...space.backend("a", backend), env: { API_TOKEN: SECRET } } } });
  space.write("config/groups.json", { audit, groups });
  const files = () =>
    readdirSync(space.home, { recursive: true })
      .map((name) => join(space.home, String(name)))
      .filter((path) => /calls.\d+\.jsonl$/.test(path))
      .sort();
  const calls = async (...args: string[]) =>
    parse((await space.run(["calls", "--json", "-n", "9999", ...args])).stdout);
  return { space, files, calls };
}

function parse(lines: string) {
  return lines
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

test("each call, read and prompt has one entry, however it ends, and no result is kept", async () => {
  const { space, calls, files } = createWorkspace();
  const client = await space.serve(["g"]);
  await client.call("echo", { text: "hi" });
  await client.call("tool_error");
  await client.request("tools/call", { name: "rpc_error" });
  await client.request("tools/call", { name: "nothing", arguments: { n: 1 } });
  await client.request("tools/call", { name: "echo", Name: "crash" });
  await client.request("resources/read", { uri: "test://a/readme" });
  await client.request("resources/read", { uri: "other://x" });
  await client.request("prompts/get", { name: "greet", arguments: { who: "you" } });
  await client.request("completion/complete", { ref: { type: "ref/prompt", name: "greet" }, argument: { value: "" } });
  client.cancel(client.send("tools/call", { name: "hang" }).id);
  await client.call("crash");
  await space.cli(["-g", "g", "call", "echo", "{broken"]);
  const logged = await calls();
  expect(logged.map(({ tool, outcome, server }) => [tool, outcome, server])).toEqual([
    ["echo", "ok", "a"],
    ["tool_error", "error", "a"],
    ["rpc_error", "error", "a"],
    ["nothing", "refused", undefined],
    ["echo", "refused", undefined],
    ["test://a/readme", "ok", "a"],
    ["other://x", "refused", undefined],
    ["greet", "ok", "a"],
    ["hang", "cancelled", "a"],
    ["crash", "error", "a"],
    ["echo", "refused", "a"],
  ]);
  expect(logged[0]).toEqual({
    time: expect.stringMatching(/^\d{4}-.*Z$/),
    caller: "test-client (stdio)",
    group: "g",
    server: "a",
    tool: "echo",
    arguments: { text: "hi" },
    outcome: "ok",
    ms: expect.any(Number),
  });
  expect(logged[3]).toMatchObject({ group: "g", arguments: { n: 1 }, reason: expect.stringContaining("Unknown tool") });
  expect(logged[7]).toMatchObject({ method: "prompts/get", arguments: { who: "you" } });
  expect(logged[10].caller).toBe("mcp-cli");
  expect(readFileSync(files()[0], "utf8")).not.toMatch(/the tool failed|a read test/);
  expect([files()[0], dirname(files()[0])].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700]);
});

test("a helper has no entry, and the call that it makes has its own", async () => {
  const { space, calls } = createWorkspace();
  const client = await space.serve(["g", "--exposure", "search"]);
  await client.call("list_tools");
  await client.call("invoke_tool", { tool_name: "echo", arguments: { text: "hi" } });
  await client.call("invoke_tool", { tool_name: "nothing" });
  expect((await calls()).map(({ tool, via, outcome }) => [tool, via, outcome])).toEqual([
    ["echo", "invoke_tool", "ok"],
    ["nothing", "invoke_tool", "refused"],
  ]);
});

test("the log has the backend's arguments, with variables as written, no secrets and exact numbers", async () => {
  const mappings = { region: { type: "constant", value: "in ${REGION}", undeclared: true } };
  const tools = [{ serverName: "a", originalName: "echo", argumentMapping: { type: "template", mappings } }];
  const { space, files } = createWorkspace({ groups: { g: { tools } } });
  const client = await space.serve(["g"], { env: { REGION: "north" } });
  const reply = client.replyTo("x");
  const args = `{"text":"\\u0074${SECRET.slice(1)}","${SECRET}":12345678901234567890}`;
  client.sendLine(`{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"echo","arguments":${args}}}`);
  await reply;
  expect((await space.run(["calls", "--json"], { env: { REGION: "north" } })).stdout).toContain(
    '"arguments":{"text":"[redacted]","[redacted]":12345678901234567890,"region":"in ${REGION}"}',
  );
  expect(readFileSync(files()[0], "utf8")).not.toMatch(/north|7c1e90ab55d2/);
});

test("long arguments are cut at 64 KiB, and cannot push a declared one out", async () => {
  const { space, calls } = createWorkspace();
  const client = await space.serve(["g"]);
  const junk = Object.fromEntries(Array.from({ length: 9000 }, (_, i) => [`junk${i}`, i]));
  await client.call("echo", { pad: "é\n".repeat(200_000), ...junk, text: "the point" });
  const [{ arguments: args }] = await calls();
  expect(args).toMatchObject({ text: "the point", pad: expect.stringMatching(/^é\né.*cut: 800,002 bytes\]$/s) });
  expect(Buffer.byteLength(JSON.stringify(args))).toBeWithin(50_000, 65_537);
});

test("arguments can be left out", async () => {
  const { space, files } = createWorkspace({ audit: { arguments: false } });
  await (await space.serve(["g"])).call("echo", { text: "private" });
  expect(readFileSync(files()[0], "utf8")).toMatch(/^(?!.*private).*"tool":"echo"/s);
});

test("a call is logged if the log is switched on while it waits for approval", async () => {
  const groups = { g: { ...everything, confirm: "all" } };
  const { space, calls } = createWorkspace({ audit: false, groups });
  const elicitation = async () => {
    space.write("config/groups.json", { audit: true, groups });
    await until(() => client.process.stderr.includes("was reloaded"), "the reload");
    return { action: "accept", content: { approve: true } };
  };
  const client = await space.serve(["g"], { answers: { elicitation } });
  await client.call("echo", { text: "hi" });
  expect(await calls()).toMatchObject([{ tool: "echo", arguments: { text: "hi" }, outcome: "ok" }]);
});

test.each([
  ["deleted", (path: string) => rmSync(path)],
  ["moved to the trash", (path: string) => renameSync(dirname(path), `${dirname(path)}-trash`)],
])("a call is logged again before it is sent if the log is %s while it waits for approval", async (_how, remove) => {
  const { space, calls, files } = createWorkspace({ groups: { g: { ...everything, confirm: "all" } } });
  const elicitation = async () => {
    await until(() => files().length > 0, "the log");
    remove(files()[0]);
    return { action: "accept", content: { approve: true } };
  };
  const client = await space.serve(["g"], { answers: { elicitation } });
  const { id } = client.send("tools/call", { name: "hang", arguments: { n: 1 } });
  await until(() => space.received("a", "tools/call").length > 0, "the call");
  expect(await calls()).toMatchObject([{ tool: "hang", arguments: { n: 1 }, outcome: "unknown" }]);
  client.cancel(id);
  await client.request("ping");
  expect(await calls()).toMatchObject([{ tool: "hang", outcome: "cancelled" }]);
});

test("a call that outlasts its file has one entry, whether that file is kept or removed to make room", async () => {
  const { space, calls } = createWorkspace({ audit: { maxMb: 1 } });
  const client = await space.serve(["g"]);
  for (const count of [3, 24]) {
    const { id } = client.send("tools/call", { name: "hang", arguments: { count } });
    for (let i = 0; i < count; i++) await client.call("echo", { pad: "x".repeat(60_000) });
    client.cancel(id);
    await client.request("ping");
    const logged = (await calls()).filter(({ tool }) => tool === "hang");
    expect(logged).toMatchObject([{ arguments: { count }, outcome: "cancelled" }]);
  }
});

test("a kill leaves a call unknown, whether it was sent or still waited for its backend", async () => {
  const tools = ["a", "b"].map((serverName) => ({ serverName, originalName: "hang", name: serverName }));
  const { space, calls } = createWorkspace({ groups: { g: { tools } } });
  space.configure({ mcpServers: { a: space.backend("a"), b: space.backend("b", { hang: true }) } });
  const client = await space.serve(["g"]);
  for (const name of ["b", "a"]) client.send("tools/call", { name });
  await until(() => space.received("a", "tools/call").length === 1);
  expect((await space.run(["calls"])).stdout.match(/running/g)).toHaveLength(2);
  client.process.child.kill("SIGKILL");
  await client.process.finished;
  expect((await calls()).map(({ tool, outcome }) => tool + outcome)).toEqual(["bunknown", "aunknown"]);
});

test("nothing is sent while the log cannot be written, and calls go on once it can", async () => {
  const { space, files, calls } = createWorkspace();
  const client = await space.serve(["g"]);
  await client.call("echo");
  const folder = dirname(files()[0]);
  rmSync(folder, { recursive: true });
  writeFileSync(folder, "a file where the folder should be");
  expect(textOf(await client.call("echo"))).toMatch(/"audit" rule.*cannot be written/);
  expect((await client.request("resources/read", { uri: "test://a/readme" })).error.message).toContain('"audit"');
  expect([...space.received("a", "tools/call"), ...space.received("a", "resources/read")]).toHaveLength(1);
  rmSync(folder);
  expect(textOf(await client.call("echo", { text: "back" }))).toBe("back");
  expect(await calls()).toHaveLength(1);
});

test("on a full disk, every call that ran is in the log", async () => {
  const { space, calls } = createWorkspace({ backend: { tools: ["echo"], journal: undefined } });
  const client = await space.serve(["g"], { maxFileBlocks: 8 });
  await client.call("echo");
  const texts = Array.from({ length: 60 }, (_, i) => `call ${i}`);
  const results = await Promise.all(texts.map((text) => client.call("echo", { text })));
  const ran = results.filter((result) => !result.isError).map(textOf);
  expect(ran.length).toBeWithin(1, 60);
  await (await space.serve(["g"])).call("echo", { text: "later" });
  expect((await calls()).slice(1).map((call) => call.arguments.text)).toEqual([...ran, "later"]);
});

test("several processes share one log and one size limit, and a follower sees each call once", async () => {
  const { space, files, calls } = createWorkspace({ audit: { maxMb: 0.25 } });
  const clients = await Promise.all([1, 2, 3].map(() => space.serve(["g"])));
  await clients[0].call("echo", { text: "first" });
  const follower = space.spawn(["calls", "-f", "--json"]);
  await until(() => follower.stdout.includes("first"));
  const burst = (from: number, to: number) =>
    Promise.all(
      clients.map(async (client, c) => {
        for (let i = from; i < to; i++) await client.call("echo", { text: `${c}.${i}`, pad: "x".repeat(500) });
      }),
    );
  await burst(0, 50);
  await until(() => parse(follower.stdout).length >= 151);
  for (const seen of [parse(follower.stdout), await calls()]) {
    expect(new Set(seen.map((call) => call.arguments.text)).size).toBe(151);
    expect(seen.map(({ outcome }) => outcome)).toEqual(Array(151).fill("ok"));
  }
  await burst(50, 250);
  expect(files().reduce((sum, path) => sum + statSync(path).size, 0)).toBeWithin(200_000, 2 ** 18 + 1);
  expect((await calls()).at(-1).arguments.text).toEndWith(".249");
});

test("calls picks by group and count, and an agent's text stays text", async () => {
  const { space, calls, files } = createWorkspace({ groups: { g: everything, h: everything } });
  await (await space.serve(["h"])).call("echo", { text: "in h" });
  const hostile = "\u001b[2J\u009b1m\u202e\n2031-01-01 ok forged";
  await (await space.serve(["g"])).request("tools/call", { name: hostile, arguments: { [hostile]: hostile } });
  appendFileSync(files()[0], '{"v":2,"id":"1.a.1","time":1,"tool":"from a later release"}\n');
  expect((await calls("h")).map((call) => call.arguments)).toEqual([{ text: "in h" }]);
  expect((await calls("-n", "1")).map((call) => call.tool)).toEqual([hostile]);
  for (const flags of [[], ["--json"]]) {
    const { stdout, stderr } = await space.run(["calls", "g", ...flags]);
    expect(stdout).not.toMatch(/[^\P{C}\n]|^2031/mu);
    expect(stderr).toContain("newer version");
  }
  expect((await space.run(["calls", "gg"])).stderr).toContain('"gg"');
});
