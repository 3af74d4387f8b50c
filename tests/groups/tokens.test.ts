import { expect, test } from "bun:test";
import fc from "fast-check";
import { countTokens, countToolTokens } from "../../src/groups/tokens.ts";

test("a tool counted in parts has the tokens of its whole JSON", () => {
  const text = fc.oneof(fc.string(), fc.string({ unit: "grapheme" }), fc.lorem());
  const tool = fc.record({
    name: text,
    description: fc.option(text, { nil: undefined }),
    inputSchema: fc.dictionary(text, text),
  });
  fc.assert(
    fc.property(tool, (each) => countToolTokens(each) === countTokens(JSON.stringify(each))),
    { seed: 1, numRuns: 300 },
  );
});

test("a very long run is counted in pieces, wherever it starts", () => {
  const piece = "x".repeat(200);
  for (const lead of ["", "1".repeat(99), "1".repeat(150)])
    expect(countTokens(lead + piece.repeat(500))).toBe(countTokens(lead) + 500 * countTokens(piece));
});
