import { beforeEach, expect, test } from "bun:test";
import { Validator } from "@cfworker/json-schema";
import fc from "fast-check";
import { KIND_SCHEMAS } from "../../scripts/config-schemas.ts";
import { writeJsonSchemas } from "../../scripts/json-schemas.ts";
import { KINDS } from "../../src/config/shapes.ts";
import { Workspace } from "../support/workspace.ts";
import { errorsOf, resolved } from "./resolved.ts";

let schemas: Record<string, object>;

beforeEach(() => {
  const space = new Workspace();
  writeJsonSchemas(space.dir);
  const read = (name) => JSON.parse(space.read(`${name}.schema.json`));
  schemas = { backends: read("backend-servers"), groups: read("groups") };
});

const backend = (entry) => ({ mcpServers: { a: entry } });
const group = (keys) => ({ groups: { g: keys } });
const tool = (keys) => group({ tools: [{ serverName: "a", originalName: "t", ...keys }] });
const rule = (keys) => tool({ argumentMapping: { type: "template", mappings: { p: keys } } });

test.each([
  ["backends", true, { $schema: "x", globalShortcut: "", cli: { payloadThreshold: 0 }, inheritEnv: ["A"] }],
  ["backends", true, backend({ command: "x", args: ["a", 1], env: { PORT: 80 }, autoApprove: [] })],
  ["backends", true, backend({ type: "sse", url: "http://localhost", oauth: { scopes: ["a"] } })],
  ["backends", false, backend({ args: [] })],
  ["backends", false, backend({ command: "x", start: "soon" })],
  ["backends", false, { defaultTimeout: 0 }],
  ["groups", true, { $schema: "x", recordUsage: false, ...group({ exposure: "search", maxResultChars: 9 }) }],
  ["groups", true, tool({ inputSchema: {}, argumentMapping: {}, resultMapping: { type: "jsonata", expression: "$" } })],
  ["groups", true, rule({ type: "constant", value: null })],
  ["groups", true, group({ resources: [{ serverName: "a", uri: "*" }], prompts: [{ serverName: "a", name: "p" }] })],
  ["groups", false, { group: {} }],
  ["groups", false, group({ readonly: true })],
  ["groups", false, group({ resources: [{ serverName: "a" }] })],
  ["groups", false, tool({ argumentMaping: {} })],
  ["groups", false, rule({ type: "constant" })],
  ["groups", false, rule({ type: "omit", value: 1 })],
])("the %s schema and the loader both say %p to %j", (file, isValid, content) => {
  expect(new Validator(schemas[file], "7").validate(content).valid).toBe(isValid);
  expect(errorsOf(resolved({ [file]: content })).length === 0).toBe(isValid);
});

test("every key has a description", () => {
  const undescribed = [];
  JSON.stringify(schemas, (key, value) => {
    if (key === "properties") undescribed.push(...Object.keys(value).filter((name) => !value[name].description));
    return value;
  });
  expect(undescribed).toEqual([]);
});

test("the loader and zod agree on every kind of value", () => {
  const plain = fc.constantFrom(0, 1, -1, 0.5, 2 ** 53, "", "a", true, null, [], {});
  const values = fc.oneof(plain, fc.array(plain, { maxLength: 2 }), fc.dictionary(fc.constantFrom("a", "b"), plain));
  const property = fc.property(values, (value) => {
    for (const [kind, field] of Object.entries(KINDS))
      expect([kind, field.accepts(value)]).toEqual([kind, KIND_SCHEMAS[kind].safeParse(value).success]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
