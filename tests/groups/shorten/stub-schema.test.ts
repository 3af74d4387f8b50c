import { expect, test } from "bun:test";
import { formatSignature } from "../../../src/groups/shorten/signature.ts";
import { toStubSchema } from "../../../src/groups/shorten/stub-schema.ts";

const object = (properties, rest = {}) => ({ type: "object", properties, ...rest });
const string = { type: "string" };

test("only names and types are left, seen through references and unions", () => {
  const schema = object(
    {
      query: { ...string, description: "Words", minLength: 1 },
      owner: { $ref: "#/$defs/person" },
      count: { anyOf: [{ type: "integer" }, { type: "null" }] },
      tags: { type: "array", items: { enum: ["a", "b"] } },
      rows: { type: "array" },
      anything: { anyOf: [string, {}] },
    },
    { $defs: { person: object({ name: string }) }, additionalProperties: false },
  );
  expect(toStubSchema(schema)).toEqual(
    object({
      query: string,
      owner: { type: "object" },
      count: { anyOf: [{ type: "integer" }, { type: "null" }] },
      tags: { type: "array", items: string },
      rows: { type: "array", items: {} },
      anything: {},
    }),
  );
});

test("parameters are gathered from the root's branches", () => {
  const branch = (properties) => object(properties, { required: Object.keys(properties), additionalProperties: false });
  const inputSchema = { anyOf: [branch({ url: string, id: string }), branch({ id: { type: "number" } })] };
  expect(toStubSchema(inputSchema)).toEqual(
    object({ url: string, id: { anyOf: [string, { type: "number" }] } }, { required: ["id"] }),
  );
  expect(formatSignature({ name: "open", inputSchema })).toBe("open(id, url?)");
});

test("required parameters are marked, and show their short enums", () => {
  const state = { ...string, enum: ["open", "shut"] };
  const properties = {
    state,
    linked: { $ref: "#/$defs/state" },
    union: { anyOf: [{ const: "open" }, { const: "shut" }] },
    level: { type: "integer", enum: [1, 2] },
    long: { enum: Array.from({ length: 50 }, (_, i) => `zone${i}`) },
    blank: { enum: ["", "a"] },
  };
  const required = Object.keys(properties);
  expect(toStubSchema(object({ ...properties, optional: state }, { required, $defs: { state } }))).toEqual(
    object({ ...properties, linked: state, union: state, long: string, blank: string, optional: string }, { required }),
  );
});

test("a warning stays, however deep it lies, and names the fields that it is about", () => {
  const code = { ...string, description: "A code. Never make one up." };
  const schema = object(
    {
      query: { ...string, description: "Words. Do not include passwords." },
      rows: { type: "array", items: { $ref: "#/$defs/row" } },
    },
    { description: "Arguments. Ask the user first.", $defs: { row: object({ from: code, to: { ...code } }) } },
  );
  expect(toStubSchema(schema)).toEqual(
    object(
      {
        query: { ...string, description: "Do not include passwords" },
        rows: { type: "array", items: { type: "object" }, description: "from, to: Never make one up" },
      },
      { description: "Ask the user first" },
    ),
  );
});

test("header parameters and the user's prose stay", () => {
  const region = { ...string, "x-mcp-header": "Region" };
  const note = { ...string, description: "Mine." };
  const schema = object({ region, place: object({ region, other: string }), note });
  expect(toStubSchema(schema, new Set(["note"]))).toEqual(object({ region, place: object({ region }), note }));
});

test("references that loop or fan out come to an end", () => {
  const to = (i) => ({ $ref: `#/$defs/${i}` });
  const $defs = Object.fromEntries(Array.from({ length: 500 }, (_, i) => [i, { anyOf: [to(i + 1), to(i + 1)] }]));
  const list = { type: "array", items: { $ref: "#/properties/list" } };
  const { properties } = toStubSchema(object({ fan: to(0), loop: { $ref: "#/properties/loop" }, list }, { $defs }));
  expect(properties).toMatchObject({ fan: {}, loop: {}, list: { type: "array", items: { type: "array" } } });
});

test("a signature puts required names first and stays on one line", () => {
  const inputSchema = object({ limit: {}, q: {}, "odd\nname": {} }, { required: ["q", "undeclared"] });
  expect(formatSignature({ name: "find", inputSchema })).toBe('find(q, undeclared, limit?, "odd\\nname"?)');
  expect(formatSignature({ name: "ping", inputSchema: object({}) })).toBe("ping()");
});
