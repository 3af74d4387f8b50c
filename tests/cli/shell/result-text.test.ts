import { expect, test } from "bun:test";
import { formatResult } from "../../../src/cli/shell/result-text.ts";
import { encodeMembers } from "../../../src/protocol/raw.ts";

const ROWS = { rows: Array.from({ length: 20 }, (_, id) => ({ id })) };

test.each([
  ["20 rows", [expect.stringContaining("--json")]],
  [JSON.stringify(ROWS), []],
])("structured data is pointed to only when the text leaves it out (%#)", async (text, expected) => {
  const warnings: string[] = [];
  const result = encodeMembers({ content: [{ type: "text", text }], structuredContent: ROWS });
  expect([await formatResult(result, warnings), warnings]).toEqual([text, expected]);
});

test.each([
  [{ temperature: 21 }, '{"temperature":21}'],
  [{ content: "hello" }, '{"content":"hello"}'],
  [{ content: null, isError: true }, ""],
])("the result %j, which has no blocks, is printed as %j", async (result, text) => {
  expect(await formatResult(encodeMembers(result), [])).toBe(text);
});
