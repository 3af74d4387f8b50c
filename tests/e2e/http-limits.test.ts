import { expect, test } from "bun:test";
import { once } from "node:events";
import { connect } from "node:net";
import { afterTest } from "../support/clean-up.ts";
import { type Json, textOf } from "../support/client.ts";
import { type HttpClient, send } from "../support/http-client.ts";
import { isAlive } from "../support/processes.ts";
import { servedGroups } from "../support/served.ts";
import { startService } from "../support/service.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

/** Starts a POST on a bare socket, which reads nothing until it is asked to. */
function rawPost(client: HttpClient, extra: string, body = "") {
  const { port, host } = new URL(client.url);
  const lines = Object.entries(client.headers).flatMap(([name, value]) => (value ? [`${name}: ${value}\r\n`] : []));
  const socket = connect(Number(port), "127.0.0.1").on("error", () => {});
  afterTest(() => socket.destroy());
  socket.write(`POST /mcp HTTP/1.1\r\nhost: ${host}\r\n${lines.join("")}${extra}\r\n\r\n${body}`);
  return socket;
}

function unreadCall(client: HttpClient, id: number, params: object) {
  const body = JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params });
  return rawPost(client, `content-length: ${body.length}`, body).pause();
}

test("an oversized body is refused before it has been sent", async () => {
  const session = await (await servedGroups()).client().initialize();
  for (const more of ["", "\r\nexpect: 100-continue"]) {
    const [head] = await once(rawPost(session, `content-length: ${200 << 20}${more}`), "data");
    expect(String(head)).toMatch(/^HTTP\/1.1 413 .*limit of 128 MiB/s);
  }
  const unannounced = rawPost(session, "transfer-encoding: chunked", `${(200 << 20).toString(16)}\r\n`);
  unannounced.write(Buffer.alloc(129 << 20, " "));
  expect(String(await once(unannounced, "data"))).toStartWith("HTTP/1.1 413");
  expect(await session.result("ping")).toEqual({});
});

test("sessions are bounded, and abandoned ones expire while a listening one stays", async () => {
  const env = { MCP_PROXY_MAX_SESSIONS: "2", MCP_PROXY_SESSION_TIMEOUT: "2" };
  const { client } = await servedGroups({ env });
  const listening = await client().initialize();
  await listening.listen();
  const abandoned = await client().initialize();
  expect(await client().greet()).toMatchObject({ status: 429, text: expect.stringContaining("limit of 2 sessions") });
  await until(async () => (await client().greet()).status === 200);
  expect((await abandoned.request("ping")).status).toBe(404);
  expect(await listening.result("ping")).toEqual({});
});

test("a client that stops reading a flood is cut off, and holds up no other", async () => {
  const extend = (server: Json) =>
    server.tool({ name: "flood" }, (_args: Json, call: Json) => {
      for (let i = 0; i < 4000; i++) call.log("info", "x".repeat(8000));
      return "flooded";
    });
  const { client, running } = await servedGroups({ backend: { extend } });
  const [stuck, other] = await Promise.all([client().initialize(), client().initialize()]);
  unreadCall(stuck, 100, { name: "flood" });
  await until(() => running.stderr.includes("stopped reading"));
  expect(textOf(await other.call("echo", { text: "still here" }))).toBe("still here");
});

test("large answers that one client leaves unread are bounded too", async () => {
  const { client, running } = await servedGroups();
  const stuck = await client().initialize();
  for (const id of [101, 102, 103, 104, 105]) unreadCall(stuck, id, { name: "big_text", arguments: { size: 50e6 } });
  await until(() => running.stderr.includes("stopped reading"));
  expect(await stuck.result("ping")).toEqual({});
});

test("on SIGTERM a call in flight finishes, its question answered, while new calls are refused", async () => {
  const { client, running, origin, space } = await servedGroups();
  const session = await client({ capabilities: { elicitation: {} } }).initialize();
  const modern = client({ era: "modern" });
  const stream = await session.listen();
  const listen = await modern.request("subscriptions/listen", { notifications: { toolsListChanged: true } });
  const call = await session.request("tools/call", { name: "elicit" });
  const { id } = await call.next(({ method }) => method === "elicitation/create");

  running.child.kill("SIGTERM");
  await until(async () => (await send(`${origin}/healthz`)).status === 503);
  for (const refused of [session.request("tools/list"), modern.request("tools/list"), client().greet()])
    expect((await refused).status).toBe(503);
  await session.post({ jsonrpc: "2.0", id, result: { action: "decline" } });
  expect(textOf((await call.answer()).result)).toContain("decline");
  expect(await listen.answer()).toHaveProperty("result");
  await stream.ended;
  expect((await running.finished).status).toBe(0);
  expect(space.starts("a").filter(isAlive)).toEqual([]);
});

test("a call that outlasts the drain is told so", async () => {
  const { client, running, space } = await servedGroups({ env: { MCP_PROXY_DRAIN_TIMEOUT: "0.2" } });
  const call = client({ era: "modern" }).call("hang");
  await until(() => space.received("a", "tools/call").length > 0);
  running.child.kill("SIGTERM");
  expect(textOf(await call)).toContain("the proxy ended");
  expect((await running.finished).status).toBe(0);
});

/** A service whose calls can wait in the proxy itself: for an approval, or in a script. */
async function serveHeldCalls(drainSeconds: string) {
  const space = new Workspace();
  const g = { tools: [{ serverName: "a", originalName: "echo", confirm: true }], runScript: true };
  space.configure({ mcpServers: { a: space.backend("a") } });
  space.write("config/groups.json", { audit: true, groups: { g } });
  const service = await startService(space, ["serve", "g"], { env: { MCP_PROXY_DRAIN_TIMEOUT: drainSeconds } });
  const connect = (era: Json) => service.client({ era, capabilities: { elicitation: {} } }).initialize();
  return { ...service, space, connect };
}

test("calls that outlast the drain outside a backend are told so too, and logged as cancelled", async () => {
  const { connect, running, space } = await serveHeldCalls("0.2");
  const [legacy, modern] = [await connect("legacy"), await connect("modern")];
  const asked = await legacy.request("tools/call", { name: "echo" });
  await modern.call("echo");
  const script = modern.request("tools/call", { name: "run_script", arguments: { code: "for (;;);" } });
  await until(async () => (await space.run(["calls"])).stdout.includes("run_script"));
  running.child.kill("SIGTERM");
  for (const call of [asked, await script]) expect((await call.answer()).error.message).toContain("service stopped");
  await running.finished;
  expect((await space.run(["calls"])).stdout.match(/cancelled, because the service stopped/g)).toHaveLength(3);
});

test("the drain waits for a modern client's approval", async () => {
  const { connect, running, origin } = await serveHeldCalls("10");
  const modern = await connect("modern");
  const { requestState, inputRequests } = await modern.call("echo", { text: "approved" });
  running.child.kill("SIGTERM");
  await until(async () => (await send(`${origin}/healthz`)).status === 503);
  await Bun.sleep(500);
  const inputResponses = { [Object.keys(inputRequests)[0]]: { action: "accept", content: { approve: true } } };
  expect(textOf(await modern.call("echo", { text: "approved" }, { requestState, inputResponses }))).toBe("approved");
});
