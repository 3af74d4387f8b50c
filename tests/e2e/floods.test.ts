import { describe, expect, test } from "bun:test";
import { connect } from "node:net";
import { afterTest } from "../support/clean-up.ts";
import { textOf } from "../support/client.ts";
import { heldBy, PROBED } from "../support/held.ts";
import { MCP_CLI } from "../support/processes.ts";
import { startService, TOKEN } from "../support/service.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

/** `flood` writes `head`, then `unit` for ever, as fast as it is taken. `written` counts the writes in a file. */
function flooding(server) {
  server.tool({ name: "flood" }, async ({ head = "", unit, stream = "stdout", isDeaf }) => {
    const { appendFileSync } = await import("node:fs");
    const block = unit.repeat(Math.ceil(65_536 / unit.length));
    const pour = (error) => {
      if (error) process.exit();
      appendFileSync(`${server.options.journal}.written`, ".");
      process[stream].write(block, (failed) => setImmediate(pour, failed));
    };
    if (isDeaf) process.stdin.pause();
    process[stream].write(head, pour);
    return new Promise(() => {});
  });
}

function setUp(loud = {}) {
  const space = new Workspace();
  Object.assign(space.env, PROBED);
  space.configure({
    mcpServers: { loud: space.backend("loud", { extend: flooding, ...loud }), calm: space.backend("calm") },
  });
  space.write("loud.journal.written", "");
  return { space, written: () => space.read("loud.journal.written").length * 65_536 };
}

const line = (message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`;
const LOG = line({ method: "notifications/message", params: { level: "info", data: "x".repeat(2000) } });
const flood = (client, args) => client.send("tools/call", { name: "loud__flood", arguments: args });

/** Resolves with the count once it has stood still for a while. */
async function stalled(count) {
  let [last, since] = [0, Date.now()];
  return until(() => {
    if (count() !== last) [last, since] = [count(), Date.now()];
    return Date.now() - since > 500 && last;
  }, "the flood to be held back");
}

describe("a backend that floods us", () => {
  // Measured in the flood's own progress, which slows with the machine. Unpaced, it gains 2 MB for each step of a call.
  test.each([
    ["junk", "y\n"],
    ["broken JSON", "{\n"],
    ["answers to nothing", line({ id: 0, result: {} })],
    ["progress", line({ method: "notifications/progress", params: { progressToken: 0, progress: 1 } })],
  ])("with %s lets other calls through in between", async (_, unit) => {
    const { space, written } = setUp();
    const client = await space.serve(["all"]);
    await client.call("calm__echo");
    flood(client, { unit });
    await until(() => written() > 500_000);
    const gains = [];
    for (let i = 0; i < 21; i++) {
      const before = written();
      expect(textOf(await client.call("calm__echo", { text: `${i}` }))).toBe(`${i}`);
      gains.push(written() - before);
    }
    expect(gains.sort((a, b) => a - b)[10]).toBeLessThan(1_500_000);
  });

  test.each([
    ["one endless text", { head: '{"id":0,"result":"', unit: "x" }],
    ["one endless array", { head: "[", unit: "1," }],
    ["its log", { stream: "stderr", unit: "no end of line " }],
  ])("with %s is not kept in memory", async (_, args) => {
    const { space, written } = setUp();
    const client = await space.serve(["all"]);
    await client.call("calm__echo");
    flood(client, args);
    await until(() => written() > 140 << 20);
    expect(textOf(await client.call("calm__echo", { text: "calm" }))).toBe("calm");
    // Well under what was written, with room for the chunks that are passing through.
    expect((await heldBy(space, client.process.child.pid)).liveMb).toBeLessThan(100);
  });

  test("with list changes is listed less and less often", async () => {
    const extend = (server) => {
      const list = server.methods["tools/list"];
      server.methods["tools/list"] = (params) => {
        server.announce("notifications/tools/list_changed");
        return list(params);
      };
    };
    const { space } = setUp({ extend });
    const client = await space.serve(["all"]);
    await client.call("loud__echo");
    expect(await stalled(() => space.received("loud", "tools/list").length)).toBeLessThan(10);
  });

  test("with requests, and reads no answer, is stopped", async () => {
    const { space } = setUp();
    const { reply } = flood(await space.serve(["all"]), {
      unit: line({ id: "x".repeat(500), method: "ping" }),
      isDeaf: true,
    });
    expect(textOf((await reply).result)).toContain("stopped reading its input");
  });
});

describe("a reader that stops", () => {
  test("on stdio holds its backends back, and loses nothing", async () => {
    const { space, written } = setUp();
    const client = await space.serve(["all"]);
    await client.call("calm__echo");
    client.process.child.stdout.pause();
    const { reply } = client.send("tools/call", { name: "calm__slow", arguments: { ms: 300 } });
    flood(client, { unit: LOG });
    expect(await stalled(written)).toBeLessThan(30 << 20);
    process.kill(space.starts("loud")[0], "SIGKILL");
    client.process.child.stdout.resume();
    expect(textOf((await reply).result)).toBe("done");
  });

  test("on stdio is not answered ahead of its reading", async () => {
    const { space } = setUp({ tools: [{ name: "wordy", description: "x".repeat(100_000) }] });
    const client = await space.serve(["all"]);
    await client.call("calm__echo");
    const length = Math.ceil((24 << 20) / (await client.request("tools/list")).line.length);
    const lists = Array.from({ length }, (_, id) => line({ id: `list ${id}`, method: "tools/list" }));
    const last = client.replyTo("last");
    client.process.child.stdout.pause();
    client.sendLine(lists.join("") + line({ id: "last", method: "tools/call", params: { name: "calm__echo" } }));
    expect(await stalled(() => space.received("calm", "tools/call").length)).toBe(1);
    client.process.child.stdout.resume();
    expect((await last).result).toBeDefined();
  });

  test("behind the daemon is dropped, and the others are served", async () => {
    const { space } = setUp();
    afterTest(() => space.run(["daemon", "stop"], { script: MCP_CLI }));
    const [deaf, other] = [await space.serve(["all", "--shared"]), await space.serve(["all", "--shared"])];
    await other.call("calm__echo");
    deaf.process.child.stdout.pause();
    const { reply } = flood(deaf, { unit: LOG });
    const status = async () =>
      JSON.parse((await space.run(["daemon", "status", "--json"], { script: MCP_CLI })).stdout);
    await until(async () => (await status()).sharedClients === 1);
    expect((await heldBy(space, deaf.process.child.pid)).liveMb).toBeLessThan(40);
    expect(textOf(await other.call("calm__echo", { text: "calm" }))).toBe("calm");
    deaf.process.child.stdout.resume();
    expect((await reply).error.message).toContain("was not sent again");
  });

  test("over HTTP is disconnected", async () => {
    const { space } = setUp();
    const service = await startService(space, ["serve", "all"]);
    const { sessionId } = await service.client().initialize();
    const body = line({ id: 9, method: "tools/call", params: { name: "loud__flood", arguments: { unit: LOG } } });
    const headers = [
      "POST /mcp HTTP/1.1",
      `Host: 127.0.0.1:${service.port}`,
      `Authorization: Bearer ${TOKEN}`,
      `Mcp-Session-Id: ${sessionId}`,
      "Accept: application/json, text/event-stream",
      "Content-Type: application/json",
      `Content-Length: ${body.length}`,
    ];
    const socket = connect(service.port, "127.0.0.1").on("error", () => {});
    afterTest(() => socket.destroy());
    socket.pause().write(`${headers.join("\r\n")}\r\n\r\n${body}`);
    await until(() => service.running.stderr.includes("stopped reading"));
    expect((await heldBy(space, service.running.child.pid)).liveMb).toBeLessThan(60);
  });

  test("on our stderr costs only log lines", async () => {
    const space = new Workspace();
    const name = "n".repeat(20_000);
    const resources = [name, "second"].map((serverName) => ({ serverName, uri: "test://second/readme" }));
    const mcpServers = {
      [name]: space.backend("first", { fail: ["resources/read"] }),
      second: space.backend("second"),
    };
    space.configure({ mcpServers, groups: { g: { resources } } });
    const client = await space.serve(["g"], { env: PROBED });
    const read = () => client.result("resources/read", { uri: "test://second/readme" });
    await read();
    await until(() => client.process.stderr.includes(name));
    client.process.child.stderr.pause();
    await Promise.all(Array.from({ length: 2000 }, read));
    expect((await heldBy(space, client.process.child.pid)).liveMb).toBeLessThan(25);
    client.process.child.stderr.resume();
  });
});
