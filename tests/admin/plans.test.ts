import { describe, expect, test } from "bun:test";
import { applyStages } from "../../src/admin/state/draft/draft.ts";
import { groupStages, moveEntry } from "../../src/admin/state/draft/entries.ts";
import { rootOf } from "../../src/admin/state/draft/merge.ts";
import { dropEmptyExclusions, pickTools, unpickOffers, unpickTools } from "../../src/admin/state/draft/picks.ts";
import { changeRule, onEntry } from "../../src/admin/state/draft/rules.ts";
import { readValue, sampleArguments } from "../../src/admin/state/tool/parameters.ts";

function after(group, ...plans) {
  const stages = groupStages({ name: "g", dir: "/", builtIn: false }, plans);
  const texts = applyStages({ "/groups.json": JSON.stringify({ groups: { g: group } }) }, stages);
  return rootOf(texts["/groups.json"]).groups.g;
}

const ref = { server: "s", key: "t" };
const entry = { serverName: "s", originalName: "t" };

describe("picking", () => {
  test.each([
    [{ tools: [entry] }, { tools: [] }],
    [{ tools: [{ ...entry, name: "n" }] }, { excludeTools: ["s__t"] }],
    [{ tools: [{ ...entry, originalName: "*" }] }, { excludeTools: ["s__t"] }],
  ])("unpicking and picking again leaves %j as it was", (group, unpicked) => {
    expect(after(group, unpickTools([ref]))).toEqual({ ...group, ...unpicked });
    expect(after(group, unpickTools([ref]), pickTools([ref]), dropEmptyExclusions)).toEqual(group);
  });

  test("unpicking one prompt of a * entry spells out the rest in its place", () => {
    const prompt = (serverName, name) => ({ serverName, name });
    const listed = new Map([
      ["a", new Set(["x", "y", "z"])],
      ["b", new Set(["x"])],
    ]);
    const { prompts } = after(
      { prompts: [prompt("*", "*"), prompt("b", "x")] },
      unpickOffers("prompts", [{ server: "a", key: "y" }], listed),
    );
    expect(prompts).toEqual([prompt("a", "x"), prompt("a", "z"), prompt("b", "*"), prompt("b", "x")]);
  });

  test("a move passes the next rival, not just the neighbour", () => {
    const resources = ["a:x", "a:y", "b:x"].map(([serverName, , uri]) => ({ serverName, uri }));
    const moved = after(
      { resources },
      moveEntry("resources", { server: "b", key: "x" }, -1, ({ key }) => key === "x"),
    );
    expect(moved.resources).toEqual([resources[2], resources[0], resources[1]]);
  });
});

describe("a parameter's rule", () => {
  const named = { kind: "name", text: "q" };
  const given = { kind: "default", json: "0" };

  test.each([
    [[named], { type: "rename", name: "q" }],
    [[named, given], { type: "default", name: "q", default: 0 }],
    [[given, { kind: "description", text: "d" }], { type: "default", default: 0, description: "d" }],
    [[named, given, { kind: "constant", json: "null" }], { type: "constant", value: null }],
    [[{ kind: "hide" }, given], { type: "default", default: 0 }],
    [[named, { kind: "name" }], undefined],
    [[given, { kind: "reset" }], undefined],
  ])("after %j is %j", (changes, rule) => {
    const { tools } = after(
      { tools: [entry] },
      ...changes.map((change) => onEntry(ref, changeRule("constructor", change))),
    );
    expect(tools).toEqual([
      { ...entry, argumentMapping: rule && { type: "template", mappings: { constructor: rule } } },
    ]);
  });

  test.each([
    [["string"], "acme", '"acme"'],
    [["string"], "007", '"007"'],
    [["string"], "42", '"42"'],
    [["string"], '"quoted"', '"quoted"'],
    [["string", "null"], "null", "null"],
    [["integer"], " 12345678901234567890", "12345678901234567890"],
    [[], "true", "true"],
  ])("a value for %j typed as %s is %s", (types, text, json) => {
    expect(readValue(text, { name: "p", types })).toBe(json);
  });

  test("a value that is neither JSON nor allowed as text is refused", () => {
    expect(() => readValue("[bug]", { name: "labels", types: ["array"] })).toThrow("labels takes array");
  });
});

test("a sample call has just the required parameters, with values that fit", () => {
  const properties = {
    state: { enum: ["open"] },
    page: { type: "integer", minimum: 5 },
    sort: { type: "object", properties: { by: { type: "string" } }, required: ["by"] },
    optional: { type: "string" },
  };
  const sample = sampleArguments({ type: "object", properties, required: ["state", "page", "sort"] });
  expect(sample).toEqual({ state: "open", page: 5, sort: { by: "by" } });
});
