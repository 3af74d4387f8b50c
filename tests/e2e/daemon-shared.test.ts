import { describe, expect, test } from "bun:test";
import { type Client, type Json, textOf } from "../support/client.ts";
import { ended, ShellWorkspace } from "../support/daemon.ts";
import { CLI, NODE } from "../support/processes.ts";
import { until } from "../support/until.ts";

const SHARED = ["all", "--shared"];
const README = "test://a/readme";

const pidOf = async (client: Client) => JSON.parse(textOf(await client.call("a__inspect"))).pid;
const rootsOf = (name: string) => ({ roots: [{ uri: `file:///${name}` }] });

describe.each(["legacy", "modern"] as const)("a %s client", (era) => {
  test("shares backends with others and with mcp-cli, and they outlast it", async () => {
    const space = new ShellWorkspace();
    const [first, second] = await Promise.all([space.serve(SHARED, { era }), space.serve(SHARED)]);
    const texts = await Promise.all([first, second].map((client, i) => client.call("a__echo", { text: `é${i}` })));
    expect(texts.map(textOf)).toEqual(["é0", "é1"]);
    expect(textOf(await first.call("a__big_text", { size: 3e6 }))).toHaveLength(3e6);
    const { reply } = first.send("tools/call", { name: "a__numbers" });
    expect((await first.close()).status).toBe(0);
    expect((await reply).line).toContain("12345678901234567890");
    expect([await pidOf(second)]).toEqual(space.starts("a"));
    await second.close();
    expect([(await space.inspect()).pid]).toEqual(space.starts("a"));
  });

  test("loses only its calls in flight when the daemon dies", async () => {
    const space = new ShellWorkspace();
    const client = await space.serve(SHARED, { era, answers: { elicitation: () => ({ action: "decline" }) } });
    await client.listen([README]);
    await client.call("a__elicit");
    const { reply } = client.send("tools/call", { name: "a__hang" });
    const hangs = () => space.received("a", "tools/call").filter(({ params }) => params.name === "hang");
    await until(() => hangs().length > 0);
    await space.killDaemon();
    expect((await reply).error.message).toContain("may have run");

    expect(textOf(await client.call("a__elicit"))).toContain("decline");
    await client.notified("notifications/tools/list_changed");
    await client.call("a__touch");
    await client.notified("notifications/resources/updated", ({ uri }) => uri === README);
    expect(hangs()).toHaveLength(1);
    expect(client.notifications.filter(({ method }) => method.endsWith("acknowledged")).length).toBeLessThan(2);
  });

  test("shares only with the same roots, and follows them", async () => {
    const space = new ShellWorkspace();
    let moving = "x";
    const open = (name: () => string) => space.serve(SHARED, { era, answers: { roots: () => rootsOf(name()) } });
    const [x, y, mover] = await Promise.all([open(() => "x"), open(() => "y"), open(() => moving)]);
    const [xPid, yPid, moverPid] = await Promise.all([x, y, mover].map(pidOf));
    expect([moverPid === xPid, yPid === xPid]).toEqual([true, false]);
    moving = "y";
    if (era === "legacy") mover.notify("notifications/roots/list_changed");
    expect([await pidOf(mover), await pidOf(x)]).toEqual([yPid, xPid]);
    expect(JSON.parse(textOf(await mover.call("a__roots")))).toEqual(rootsOf("y"));
    await mover.call("a__slow", {}, { progressToken: "p" });
    await mover.notified("notifications/progress", ({ progressToken }) => progressToken === "p");
    expect([xPid, yPid]).not.toContain((await space.inspect()).pid);
  });
});

test("a modern client's log level outlasts the daemon", async () => {
  const space = new ShellWorkspace();
  const client = await space.serve(SHARED, { era: "modern" });
  const reply = client.replyTo("level");
  client.sendLine('{"jsonrpc":"2.0","id":"level","method":"logging/setLevel","params":{"level":"info"}}');
  await reply;
  await space.killDaemon();
  await client.call("a__log", { text: "kept" });
  expect(client.notifications.map(({ params }) => params.data)).toEqual(["kept"]);
});

test.skipIf(process.platform !== "linux")("a call that a dying daemon never read goes to the next one", async () => {
  const space = new ShellWorkspace();
  const client = await space.serve(SHARED);
  for (const text of ["one", "two", "three"]) {
    await client.call("a__echo");
    process.kill(space.records()[0].pid, "SIGKILL");
    expect(textOf(await client.call("a__echo", { text }))).toBe(text);
  }
  expect(space.received("a", "tools/call")).toHaveLength(6);
});

test("a client that will not name its roots shares with nobody", async () => {
  const space = new ShellWorkspace();
  const open = () => space.serve(SHARED, { answers: { roots: () => Promise.reject(new Error("no")) } });
  const pids = await Promise.all([open().then(pidOf), open().then(pidOf), space.serve(SHARED).then(pidOf)]);
  expect(new Set(pids).size).toBe(3);
});

test("a late answer to a dead daemon's question is not taken for the next one's", async () => {
  const space = new ShellWorkspace();
  const answers: ((answer: Json) => void)[] = [];
  const client = await space.serve(SHARED, { answers: { elicitation: () => new Promise((say) => answers.push(say)) } });
  const first = client.request("tools/call", { name: "a__elicit" });
  await until(() => answers.length === 1);
  await space.killDaemon();
  await Promise.all([first, client.notified("notifications/cancelled")]);
  const second = client.call("a__elicit");
  await until(() => answers.length === 2);
  answers[0]?.({ action: "accept" });
  answers[1]?.({ action: "decline" });
  expect(textOf(await second)).toContain("decline");
});

test("after `daemon stop` only a request starts it again", async () => {
  const space = new ShellWorkspace();
  const client = await space.serve(SHARED);
  await client.listen([README]);
  const pid = await pidOf(client);
  await space.output(["daemon", "stop"]);
  client.notify("notifications/cancelled", { requestId: 99 });
  await ended(pid);
  expect((await space.status()).running).toBe(false);
  expect(await pidOf(client)).not.toBe(pid);
});

test("it follows edits, takes an exposure, refuses junk and fails on an unknown group", async () => {
  const space = new ShellWorkspace();
  const group = (originalName: string) => ({ groups: { g: { tools: [{ serverName: "a", originalName }] } } });
  space.configure(group("echo"));
  const client = await space.serve(["g", "--shared", "--exposure", "compact"]);
  expect(await client.toolNames()).toEqual(["echo", "get_tool_schema"]);
  space.configure(group("slow"));
  await client.notified("notifications/tools/list_changed");
  expect(await client.toolNames()).toEqual(["slow", "get_tool_schema"]);
  const refusal = client.replyTo(null);
  client.sendLine("not json");
  expect((await refusal).error.code).toBe(-32700);
  expect(await space.run(["serve", "h", "--shared"])).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/no group "h"/),
  });
  for (const flag of ["--transport=http", "--port=8000"])
    expect((await space.run(["serve", "g", "--shared", flag])).status).toBe(2);
});

test("the daemon does not become its own backend", async () => {
  const space = new ShellWorkspace();
  const env = { MCP_PROXY_CONFIG_DIR: space.configDir };
  const hidden = { command: "sh", args: ["-c", `exec "${NODE}" "${CLI}" serve all --shared`], env };
  const plain = { command: NODE, args: [CLI, "serve", "all"], env };
  space.configure({ mcpServers: { a: space.backend("a", { tools: ["echo"] }), hidden, plain } });
  const client = await space.serve(SHARED);
  expect(await client.toolNames()).toEqual(["a__echo"]);
  expect((await space.cli(["call", "hidden/echo"])).stderr).toContain("its own backend");
});

test("a modern client is asked for its roots only while some backend may learn them", async () => {
  const space = new ShellWorkspace();
  const configure = (forwardRoots: boolean) =>
    space.configure({ mcpServers: { a: { ...space.backend("a"), forwardRoots } } });
  configure(false);
  const client = await space.serve(SHARED, { era: "modern", answers: { roots: () => rootsOf("x") } });
  const firstRound = async () => (await client.send("tools/call", { name: "a__echo" }).reply).result.resultType;
  expect(await firstRound()).toBe("complete");
  configure(true);
  await until(async () => (await firstRound()) === "input_required");
});
