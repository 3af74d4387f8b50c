import { expect, test } from "bun:test";
import { ListToolsResultSchema } from "@modelcontextprotocol/sdk/types.js";
import fc from "fast-check";
import { repairList } from "../../src/backend/repair.ts";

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
    expect(ListToolsResultSchema.safeParse({ tools: kept }).error).toBeUndefined();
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

test("tasks are not advertised, and a tool that needs them is left out", () => {
  const items = ["optional", "required"].map((taskSupport) => ({ name: taskSupport, execution: { taskSupport } }));
  const { kept, problems } = repairList("tools", items, SOURCE);
  expect([kept.map((tool) => [tool.name, tool.execution]), problems.length]).toEqual([[["optional", undefined]], 1]);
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
