import { expect, test } from "bun:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { LiveLists } from "../../src/backend/live-lists.ts";

test.each([
  ["it may still add tools", () => {}],
  ["a change is still to be fetched", (lists) => lists.onListChanged("tools")],
])("the wait for a backend's lists ends with its process, while %s", async (_when, prepare) => {
  const connection = { era: "legacy", ask: async () => ({ kind: "result", result: new Map([["tools", "[]"]]) }) };
  const host = { config: { name: "a", maxTools: 10, timeout: 10, launch: {} }, cache: { update() {}, confirm() {} } };
  const lists = new LiveLists(connection, host, { capabilities: { tools: { listChanged: true } } });
  await lists.open();
  prepare(lists);
  const settled = lists.whenSettled().then(() => "settled");
  const look = () => Promise.race([settled, nextTurn("waiting")]);
  expect(await look()).toBe("waiting");
  lists.close();
  expect(await look()).toBe("settled");
});
