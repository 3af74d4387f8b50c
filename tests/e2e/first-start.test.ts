import { expect, test } from "bun:test";
import { existsSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Client } from "../support/client.ts";
import { ShellWorkspace } from "../support/daemon.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const HELLO = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } };

test.each([
  ["legacy", []],
  ["modern", []],
  ["legacy", ["--shared"]],
])("a %s handshake %j has the instructions of a backend with no snapshot", async (era, flags) => {
  const space = new ShellWorkspace({ instructions: "Search first." });
  const client = new Client(space.spawn(["serve", "all", ...flags]), { era });
  const greeting = await (era === "modern" ? client.result("server/discover") : client.result("initialize", HELLO));
  expect(greeting.instructions).toContain("Search first.");
});

test("a resource or prompt is not logged as missing while its list is on its way", async () => {
  const space = new Workspace();
  const extend = (server) => {
    const later = (result) => () => new Promise((answer) => setTimeout(answer, 300, result));
    server.methods["resources/list"] = later({ resources: [{ uri: "x://there", name: "there" }] });
    server.methods["prompts/list"] = later({ prompts: [{ name: "there" }] });
  };
  const resources = ["x://there", "x://gone"].map((uri) => ({ serverName: "a", uri }));
  const g = { resources, prompts: [{ serverName: "a", name: "there" }] };
  space.configure({ mcpServers: { a: space.backend("a", { extend }) }, groups: { g } });
  const client = await space.serve(["g"]);
  await client.result("resources/list");
  await until(() => client.process.stderr.includes("x://gone"));
  expect(client.process.stderr).not.toMatch(/for x:\/\/there|no prompt/);
});

test("a backend that hangs does not hold up the handshake, or another's instructions", async () => {
  const space = new Workspace();
  const mcpServers = {
    a: space.backend("a", { instructions: "Search first." }),
    b: space.backend("b", { hang: true }),
  };
  space.configure({ mcpServers });
  const client = new Client(space.spawn(["serve", "all"]));
  expect((await client.result("initialize", HELLO)).instructions).toContain("Search first.");
});

test("a client that does not wait for the handshake gets its answers in order", async () => {
  const space = new Workspace();
  space.configure({ mcpServers: { a: space.backend("a", { hang: true }) } });
  const client = new Client(space.spawn(["serve", "all"]));
  const order: string[] = [];
  await Promise.all(
    ["initialize", "ping"].map((method) => client.result(method, HELLO).then(() => order.push(method))),
  );
  expect(order).toEqual(["initialize", "ping"]);
});

test("the log of a backend that has been gone for a month is deleted", async () => {
  const space = new Workspace();
  space.configure({ mcpServers: { a: space.backend("a") } });
  await space.run(["refresh"]);
  const own = readdirSync(space.home, { recursive: true, encoding: "utf8" }).find((path) => path.endsWith(".log"));
  const [old, recent] = [31, 29].map((days) => {
    const path = join(space.home, dirname(own), `removed-${days}.log`);
    const time = new Date(Date.now() - days * 24 * 3_600_000);
    writeFileSync(path, "");
    utimesSync(path, time, time);
    return path;
  });
  await (await space.serve(["all"])).call("a__echo");
  await until(() => !existsSync(old));
  expect([recent, join(space.home, own)].map(existsSync)).toEqual([true, true]);
});
