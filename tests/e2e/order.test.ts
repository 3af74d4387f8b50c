import { expect, test } from "bun:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Workspace } from "../support/workspace.ts";

test("calls that wait for a backend's first lists reach it in the order sent", async () => {
  const space = new Workspace();
  space.configure({ mcpServers: { a: space.backend("a", { startDelayMs: 300 }) } });
  const client = await space.serve(["all"]);
  const texts = Array.from({ length: 30 }, (_, i) => String(i));
  const calls = [];
  for (const text of texts) {
    calls.push(client.call("a__echo", { text }));
    await sleep(13);
  }
  await Promise.all(calls);
  expect(space.received("a", "tools/call").map(({ params }) => params.arguments.text)).toEqual(texts);
});
