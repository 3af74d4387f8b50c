import { expect, test } from "bun:test";
import { ListResourcesResultSchema, ListToolsResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import fc from "fast-check";
import { repairList } from "../../src/backend/repair.ts";
import { toLegacyTools } from "../../src/frontend/session/legacy-results.ts";

const SOURCE = { era: "legacy", isRemote: false };
const nested = (levels) => Array.from({ length: levels - 1 }).reduce((inner) => ({ not: inner }), {});

test("whatever a backend lists, the official client accepts what is kept", () => {
  const odd = fc.constantFrom(null, true, 3, "text", "object", [], ["a", 1], {}, { a: true, b: null });
  const some = (shape) => fc.oneof(odd, fc.record(shape, { requiredKeys: [] }));
  const schema = some({ type: odd, properties: odd, required: odd });
  const annotations = some({ title: odd, readOnlyHint: odd });
  const item = some({
    name: fc.constantFrom("a", "b", "", 1),
    description: odd,
    inputSchema: schema,
    outputSchema: schema,
    annotations,
    execution: odd,
    icons: odd,
    _meta: odd,
  });
  const property = fc.property(fc.array(item), (items) => {
    const { kept, problems } = repairList("tools", JSON.parse(JSON.stringify(items)), SOURCE);
    expect(ListToolsResultSchema.safeParse({ tools: toLegacyTools(kept) }).error).toBeUndefined();
    expect(kept.length + problems.length).toBe(items.length);
  });
  fc.assert(property, { seed: 5, numRuns: 1000 });
});

test("a sound tool is left exactly as it is", () => {
  const tool = {
    name: "t",
    future: { kept: 1 },
    inputSchema: { type: "object", properties: { type: { type: "string" } }, required: ["type"] },
  };
  expect(repairList("tools", [structuredClone(tool)], SOURCE)).toEqual({ kept: [tool], problems: [] });
});

test("only a tool that requires tasks keeps its taskSupport", () => {
  const items = ["optional", "required"].map((taskSupport) => ({ name: taskSupport, execution: { taskSupport } }));
  const { kept, problems } = repairList("tools", items, SOURCE);
  expect([kept.map((tool) => [tool.name, tool.execution]), problems.length]).toEqual([
    [
      ["optional", undefined],
      ["required", { taskSupport: "required" }],
    ],
    0,
  ]);
});

test("a schema may nest 200 levels and no more", () => {
  const { kept } = repairList(
    "tools",
    [200, 201].map((levels) => ({ name: `n${levels}`, inputSchema: nested(levels) })),
    SOURCE,
  );
  expect(kept.map((tool) => tool.name)).toEqual(["n200"]);
});

test("an output schema that no validator could compile is dropped", () => {
  const outputSchema = { type: "object", properties: { a: { $ref: "#/$defs/gone" } } };
  expect(repairList("tools", [{ name: "t", outputSchema }], SOURCE).kept[0].outputSchema).toBeUndefined();
});

test("the official client accepts any resource that is kept, whatever its icons and annotations", () => {
  const odd = fc.constantFrom(
    null,
    3,
    0.5,
    "48x48",
    "dark",
    ["user"],
    [1],
    "2025-01-12T15:00:58",
    "2025-01-12T15:00:58Z",
  );
  const some = (shape) => fc.record(shape, { requiredKeys: [] });
  const icon = some({ mimeType: odd, sizes: odd, theme: odd }).map((fields) => ({ src: "data:,", ...fields }));
  const item = some({ icons: fc.array(icon), annotations: some({ audience: odd, priority: odd, lastModified: odd }) });
  const property = fc.property(item, (fields) => {
    const { kept } = repairList("resources", [{ uri: "a:b", ...JSON.parse(JSON.stringify(fields)) }], SOURCE);
    expect([kept.length, ListResourcesResultSchema.safeParse({ resources: kept }).error]).toEqual([1, undefined]);
  });
  fc.assert(property, { seed: 5, numRuns: 500 });
});

test.each([
  { type: "int" },
  { enum: [] },
  { required: true },
  { nullable: true },
  { exclusiveMinimum: true },
  { items: null },
  { maxLength: null },
  { id: "x" },
])("an output schema with %j, which the official client cannot compile, is dropped", (odd) => {
  const outputSchema = { type: "object", properties: { a: odd } };
  expect(() => new AjvJsonSchemaValidator().getValidator(outputSchema)).toThrow();
  expect(repairList("tools", [{ name: "t", outputSchema }], SOURCE).kept[0]).not.toHaveProperty("outputSchema");
});

test("an output schema whose fields are named like keywords is kept", () => {
  const outputSchema = { type: "object", properties: { id: { type: ["integer", "null"] }, type: {}, enum: {} } };
  expect(repairList("tools", [{ name: "t", outputSchema }], SOURCE).kept[0]).toHaveProperty("outputSchema");
});
