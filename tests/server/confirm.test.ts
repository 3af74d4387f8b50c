import { expect, jest, test } from "bun:test";
import { confirm } from "../../src/middleware/confirm.ts";
import { createToolCall } from "../../src/middleware/rule.ts";
import { createLocalCall, createLocalContext } from "../../src/protocol/local-call.ts";
import { messageOf } from "../../src/protocol/outcome.ts";
import { encodeMembers } from "../../src/protocol/raw.ts";
import { afterTest } from "../support/clean-up.ts";
import type { Json } from "../support/client.ts";

test("a question with no answer is withdrawn after ten minutes, and a late approval runs nothing", async () => {
  const definition = { name: "t", inputSchema: { type: "object" } };
  const group = { rootRules: [], rules: { confirm: "all" }, redact: [] };
  const route: Json = { name: "t", server: "a", originalName: "t", definition, original: definition, entry: {}, group };
  const [withdraw, send, settle] = [jest.fn(), jest.fn(), jest.fn()];
  const ask = jest.fn((_question, _answer) => withdraw);
  const base = createLocalCall("tools/call", {}, { ...createLocalContext({ elicitation: {} }), ask });
  const pass = (ms: number) => {
    jest.advanceTimersByTime(ms);
    return new Promise((resolve) => setImmediate(resolve));
  };
  jest.useFakeTimers();
  afterTest(() => jest.useRealTimers());

  confirm(route, {} as Json)?.(send)({ ...createToolCall(base, "t", "{}"), route }, settle);
  await pass(599_999);
  expect(settle).not.toHaveBeenCalled();
  await pass(1);
  expect(messageOf(settle.mock.calls[0][0])).toContain("nobody answered in ten minutes");
  expect(withdraw).toHaveBeenCalledTimes(1);

  ask.mock.calls[0][1]({ kind: "result", result: encodeMembers({ action: "accept", content: { approve: true } }) });
  await pass(0);
  expect(send).not.toHaveBeenCalled();
});
