import { expect, test } from "bun:test";
import { Validator } from "@cfworker/json-schema";
import fc from "fast-check";
import { compactSchema } from "../../../src/groups/shorten/compact-schema.ts";
import { toStubSchema } from "../../../src/groups/shorten/stub-schema.ts";
import { forEachSchema } from "../../../src/protocol/subschemas.ts";
import { calls, DIALECTS, inputSchemas } from "./arbitraries.ts";

const RUNS = { seed: 4, numRuns: Number(process.env.RUNS ?? 1000) };

function verdicts(schema, values) {
  const draft = Object.keys(DIALECTS).find((key) => DIALECTS[key] === schema.$schema) ?? "2020-12";
  const validator = new Validator(structuredClone(schema), draft);
  return values.map((value) => validator.validate(value).valid);
}

test("a compacted schema accepts and rejects what the original does, and the original is left as it was", () => {
  const seen = { true: 0, false: 0 };
  fc.assert(
    fc.property(inputSchemas, calls, (schema, values) => {
      const before = JSON.stringify(schema);
      const expected = verdicts(schema, values);
      expect(verdicts(compactSchema(schema), values)).toEqual(expected);
      expect(JSON.stringify(schema)).toBe(before);
      for (const verdict of expected) seen[verdict]++;
    }),
    RUNS,
  );
  expect(Math.min(seen.true, seen.false)).toBeGreaterThan(RUNS.numRuns * 5);
}, 60_000);

test("a stub accepts what the original accepts", () => {
  fc.assert(
    fc.property(inputSchemas, calls, (schema, values) => {
      const valid = verdicts(schema, values);
      const accepted = values.filter((_, i) => valid[i]);
      expect(verdicts(toStubSchema(schema), accepted)).not.toContain(false);
    }),
    RUNS,
  );
}, 60_000);

test("a stub has only forms that model APIs take", () => {
  fc.assert(
    fc.property(inputSchemas, (schema) => {
      forEachSchema(toStubSchema(schema), (part) => {
        expect(part.type).not.toBeArray();
        if (part.type === "array") expect(part.items).toBeObject();
        if (part.enum) expect(new Set(part.enum.map((choice) => typeof choice)).size).toBe(1);
        if (part.required) expect(part.properties).toContainKeys(part.required);
      });
    }),
    RUNS,
  );
}, 60_000);
