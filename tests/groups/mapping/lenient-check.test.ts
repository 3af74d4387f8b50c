import { expect, test } from "bun:test";
import fc from "fast-check";
import { createLenientCheck } from "../../../src/groups/mapping/lenient-check.ts";
import { estimateQuickLength } from "../../../src/groups/mapping/schema-cost.ts";
import { createValidator } from "../../../src/groups/mapping/validate.ts";

/** Why the arguments are refused, if they are. */
async function refusalOf(schema, json: string) {
  try {
    return await createLenientCheck(schema, (problems) => problems.join("\n"))(json);
  } catch (error) {
    return error.message;
  }
}

test.each([
  [{ type: "string" }, "1", 'Expected "string".'],
  [{ type: "integer" }, '"many"', 'Expected "integer".'],
  [{ type: "integer" }, '"1.5"', 'Expected "integer".'],
  [{ enum: ["a", "b"] }, '"c"', 'any of ["a","b"].'],
  [{ pattern: "^(ab)+$" }, '"abc"', "pattern"],
  [{ type: "string" }, "12345678901234567890", 'Expected "string".'],
  [{ maximum: 10, exclusiveMaximum: true }, "10", "greater than or equal to 10"],
  [{ type: "object", required: ["id"], properties: { id: { type: "string" } } }, '{"id":null}', 'Expected "string".'],
])("%j refuses %s in one line", async (v, json, why) => {
  const lines = (await refusalOf({ properties: { v } }, `{"v":${json}}`)).split("\n");
  expect(lines).toEqual([expect.stringContaining(why)]);
});

test.each([
  [{ type: "string", format: "email" }, '"no address"'],
  [{ type: "string", enum: ["a"] }, "null"],
  [{ type: "integer", enum: [1, 2], maximum: 5 }, '"2"'],
  [{ oneOf: [{ type: "number" }, { type: "string" }] }, '"2.5"'],
  [{ type: "boolean" }, '"true"'],
  [{ type: "float" }, "1.5"],
  [{ type: "number", minimum: 0, exclusiveMinimum: true }, "0.5"],
  [{ type: "number", maximum: 10, exclusiveMaximum: false }, "10"],
  [{ type: "object", required: ["n"], properties: { n: { type: "integer", default: 1 } } }, "{}"],
  [{ type: "object", required: ["n"], properties: { n: { type: "string", nullable: true } } }, '{"n":null}'],
  [{ type: "object", properties: { n: { type: "string", required: true } } }, "{}"],
  [{ exclusiveMinimum: 2 ** 53 }, "9007199254740993"],
  [{ pattern: "(?P<name>a)" }, '"b"'],
])("%j passes %s, as real servers do", async (v, json) => {
  expect(await refusalOf({ properties: { v } }, `{"v":${json}}`)).toBeUndefined();
});

test("whatever the schema accepts is passed", async () => {
  const leaf = fc.constantFrom(
    { type: "string" },
    { type: "integer" },
    { const: null },
    { enum: [1, "1"] },
    { minimum: 1 },
    {},
  );
  const { schema } = fc.letrec((tie) => ({
    schema: fc.oneof(
      { maxDepth: 3 },
      leaf,
      fc
        .tuple(fc.constantFrom("anyOf", "oneOf", "allOf"), tie("schema"), tie("schema"))
        .map(([key, ...all]) => ({ [key]: all })),
      fc.record({ not: tie("schema") }),
      fc.record({ if: tie("schema"), else: tie("schema") }),
      fc.record({ properties: fc.record({ a: tie("schema") }), required: fc.subarray(["a"]) }),
    ),
  }));
  const value = fc.constantFrom(null, 0, 1, "1", "x", {}, { a: 1 }, { a: null }, { a: "1" });
  const property = fc.asyncProperty(schema, value, async (shape, v) => {
    const whole = JSON.parse(JSON.stringify({ properties: { v: shape } }));
    fc.pre(createValidator(whole, false)({ v }).length === 0);
    expect(await refusalOf(whole, JSON.stringify({ v }))).toBeUndefined();
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each(["^(a+)+$", "(a|a)*b", "^(.*)\\1$", "a*a*a*a*a*a*a*b", `^${"a?".repeat(30)}a{30}$`, "^(?:\\w|\\d){1,99}$"])(
  "%s is not run without a time limit",
  (pattern) => {
    expect(estimateQuickLength({ pattern })).toBeLessThan(10);
    expect(estimateQuickLength({ patternProperties: { [pattern]: {} } })).toBeLessThan(10);
  },
);

test("plain patterns and references need no time limit, and cycles do", () => {
  expect(estimateQuickLength({ pattern: "^[a-z(+)*]+$" })).toBeGreaterThan(10_000);
  expect(estimateQuickLength({ items: { $ref: "#/$defs/a" }, $defs: { a: { type: "string" } } })).toBeGreaterThan(
    10_000,
  );
  expect(estimateQuickLength({ items: { $ref: "#" } })).toBe(0);
});

test("a problem is told in plain words", () => {
  const validate = createValidator({ properties: { head: { type: "number" } }, required: ["path"] }, false);
  expect(validate({})).toEqual(['arguments: It does not have required property "path".']);
  expect(validate({ path: "a", head: "one" })).toEqual(['head: The type "string" is invalid. Expected "number".']);
});
