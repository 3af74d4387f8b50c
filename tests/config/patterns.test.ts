import { expect, test } from "bun:test";
import fc from "fast-check";
import { canPatternsOverlap, matchesPattern } from "../../src/config/patterns.ts";

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 5 });

test("a pattern matches what its regular expression does", () => {
  const property = fc.property(textOf("a", "/", "*"), textOf("a", "/", "*"), textOf("a", "/"), (one, other, name) => {
    expect(matchesPattern(one, name)).toBe(new RegExp(`^${one.replaceAll("*", ".*")}$`).test(name));
    if (matchesPattern(one, name) && matchesPattern(other, name)) expect(canPatternsOverlap(one, other)).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

test("patterns with different starts or ends share no name", () => {
  expect([
    canPatternsOverlap("get_*", "list_*"),
    canPatternsOverlap("*a", "*b"),
    canPatternsOverlap("a*", "b"),
  ]).toEqual([false, false, false]);
});
