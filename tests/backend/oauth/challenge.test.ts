import { expect, test } from "bun:test";
import { readChallenge, wantsMoreScope } from "../../../src/backend/oauth/challenge.ts";

test.each([
  ['Bearer scope="a b", resource_metadata="https://x/m?a=1"', { scope: "a b", resourceMetadataUrl: "https://x/m?a=1" }],
  ['Basic realm="r", bearer Scope=a', { scope: "a" }],
  ['Bearer error_description="needs scope=\\"x\\"", required_scope="y"', {}],
  ["", {}],
])("reads %s", (header, expected) => {
  expect(readChallenge(header)).toEqual(expected);
});

test("only the error parameter asks for more scope", () => {
  expect(wantsMoreScope("Bearer error=insufficient_scope")).toBe(true);
  expect(wantsMoreScope('Bearer error="invalid_token", realm="insufficient_scope"')).toBe(false);
});
