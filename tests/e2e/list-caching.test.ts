import { expect, test } from "bun:test";
import { Workspace } from "../support/workspace.ts";

test.each([
  ["modern", 5000],
  ["legacy", 0],
])("a list may be cached as long as its most changeable backend's: with a %s one, %d ms", async (era, ttlMs) => {
  const space = new Workspace();
  const extend = (server) => {
    const list = server.methods["tools/list"];
    server.methods["tools/list"] = (params) => ({ ...list(params), ttlMs: params.cursor ? 5000 : 9000 });
  };
  space.configure({
    mcpServers: { a: space.backend("a", { era: "modern" }), b: space.backend("b", { era, extend, pageSize: 9 }) },
  });
  for (const _source of ["backends", "snapshots"]) {
    const client = await space.serve(["all"], { era: "modern" });
    await client.result("prompts/list");
    expect(await client.result("tools/list")).toMatchObject({ ttlMs, cacheScope: "private" });
    await client.close();
  }
});
