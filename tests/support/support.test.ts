import { describe, expect, test } from "bun:test";
import { type ClientOptions, textOf } from "./client.ts";
import type { BackendOptions } from "./scripted-backend.ts";
import { connectSdk, SDK_CLIENTS } from "./sdk-clients.ts";
import { syntheticCatalog } from "./synthetic-catalog.ts";
import { until } from "./until.ts";
import { Workspace } from "./workspace.ts";

describe.each(["legacy", "modern"] as const)("the test client and the scripted backend, %s", (era) => {
  async function connect(backend: BackendOptions = {}, options: ClientOptions = {}) {
    const space = new Workspace();
    const [script, ...args] = space.backend("a", { era, ...backend }).args;
    return { space, client: await space.connect(args, { script, era, ...options }) };
  }

  test("calls are answered and journalled", async () => {
    const { space, client } = await connect();
    expect(textOf(await client.call("echo", { text: "hi" }))).toBe("hi");
    expect((await client.request("tools/call", { name: "numbers" })).line).toContain("12345678901234567890");
    await expect(client.call("rpc_error", { code: 7 })).rejects.toMatchObject({ code: 7 });
    await expect(client.call("crash")).rejects.toThrow("about to crash");
    expect(space.starts("a")).toHaveLength(1);
    expect(space.received("a", "tools/call")[0].params.arguments).toEqual({ text: "hi" });
  });

  test("an extension can ask several questions in one call", async () => {
    const { client } = await connect(
      {
        extend: (server) =>
          server.tool({ name: "two" }, async (_, call) => {
            const first = await call.ask("roots/list", { n: 1 });
            return `${first.n} ${(await call.ask("roots/list", { n: 2 })).n}`;
          }),
      },
      { answers: { roots: ({ n }) => ({ n: n * 10 }) } },
    );
    expect(textOf(await client.call("two"))).toBe("10 20");
  });

  test("progress, list changes and updates arrive", async () => {
    const { client } = await connect();
    await client.listen(["test://a/readme"]);
    await client.call("slow", { ms: 1 }, { progressToken: "p" });
    await client.call("add_tool");
    await client.call("touch");
    expect(client.notifications.slice(-3).map((each) => each.method)).toEqual([
      "notifications/progress",
      "notifications/tools/list_changed",
      "notifications/resources/updated",
    ]);
  });
});

test("a synthetic catalog has unique names and depends only on its seed", () => {
  const { tools } = syntheticCatalog(5000, 7);
  expect(new Set(tools.map((tool) => tool.name)).size).toBe(5000);
  expect(syntheticCatalog(20, 7).tools).toEqual(tools.slice(0, 20));
  expect(syntheticCatalog(20, 8).tools).not.toEqual(tools.slice(0, 20));
});

test.each([...SDK_CLIENTS])("the SDK's %s client accepts what the scripted backend sends", async (kind) => {
  const space = new Workspace();
  const server = { ...space.backend("a", { era: "both" }), env: space.env };
  const { client, call, subscribe, updates } = await connectSdk(kind, server, {
    "elicitation/create": () => ({ action: "accept", content: { name: "tester" } }),
  });
  expect((await client.listTools()).tools[0].name).toBe("echo");
  expect((await client.readResource({ uri: "test://a/readme" })).contents).toHaveLength(1);
  expect((await call("rows", { count: 3 })).structuredContent.rows).toHaveLength(3);
  expect(textOf(await call("elicit"))).toContain("tester");
  await subscribe("test://a/readme");
  await call("touch");
  expect(await until(() => updates[0])).toMatchObject({ uri: "test://a/readme" });
});
