import { describe, expect, test } from "bun:test";
import fc from "fast-check";
import { chainOf, listResourceChain } from "../../../src/groups/compile/chains.ts";
import { compileShare } from "../../../src/groups/compile/share.ts";
import { findPromptOverlaps, findResourceOverlaps } from "../../../src/reports/overlaps.ts";
import { compile, entry, tool } from "../compiled.ts";

const tools = (...names) => ({ tools: names.map((name) => tool(name)) });
const routes = (group) =>
  [...group.tools.values()].map(({ name, server, original }) => `${name}=${server}/${original.name}`);

describe("tools", () => {
  test("keep entry order, and an exact entry takes its tool out of patterns", () => {
    const group = compile(
      { a: tools("x", "y", "z") },
      { g: { tools: [entry("a", "*"), entry("a", "y", { name: "why" })] } },
    );
    expect(routes(group)).toEqual(["a__x=a/x", "a__z=a/z", "why=a/y"]);
  });

  test("from patterns have safe, unique names that do not depend on list order", () => {
    const name = fc.oneof(fc.stringMatching(/^[ab_. é]{1,4}$/), fc.stringMatching(/^a{58}[ab.]{1,9}$/));
    const names = fc.uniqueArray(name, { minLength: 1, maxLength: 5 });
    const property = fc.property(names, names, (servers, own) => {
      const compiled = (order) => compile(Object.fromEntries(servers.map((server) => [server, tools(...order)])), {});
      const group = compiled(own);
      expect(group.tools.size).toBe(servers.length * own.length);
      for (const exposed of group.tools.keys()) expect(exposed).toMatch(/^[\w-]{1,64}$/);
      expect(routes(compiled(own.toReversed())).sort()).toEqual(routes(group).sort());
    });
    fc.assert(property, { seed: 3, numRuns: 300 });
  });

  test("are excluded by either name, in any case", () => {
    const g = {
      tools: [entry("My (work)", "*"), entry("b", "x", { name: "DANGER" })],
      excludeTools: ["my (work)__del*", "danger"],
    };
    expect(routes(compile({ "My (work)": tools("delete", "get"), b: tools("x") }, { g }))).toEqual([
      "My_work___get=My (work)/get",
    ]);
  });

  test("of merged groups are excluded by their own group's list alone", () => {
    const one = { tools: [entry("a", "*")], excludeTools: ["a__x", "a__y"] };
    const two = { tools: [entry("a", "x"), entry("a", "z")], excludeTools: ["a__z"] };
    expect(routes(compile({ a: tools("x", "y", "z") }, { one, two }))).toEqual(["a__z=a/z", "x=a/x"]);
  });

  test("are read-only by their annotations after overrides", () => {
    const a = { tools: [tool("x", { annotations: { readOnlyHint: true } }), tool("y"), tool("z")] };
    const entries = [
      entry("a", "x", { annotations: { readOnlyHint: false } }),
      entry("a", "y", { annotations: { readOnlyHint: true } }),
      entry("a", "*"),
    ];
    expect(routes(compile({ a }, { g: { readOnly: true, tools: entries } }))).toEqual(["y=a/y"]);
  });

  test.each([
    ["a misspelt rule", entry("a", "x", { argumentMaping: {} })],
    ["a faulty pattern", entry("a", "x*", { argumentMaping: {} })],
    [
      "a constant that fits nothing",
      entry("a", "x", { argumentMapping: { type: "template", mappings: { k: { type: "constant", value: 1 } } } }),
    ],
  ])("are not exposed raw past %s", (_, faulty) => {
    const group = compile(
      { a: tools("x", "y") },
      {
        one: { tools: [entry("a", "*"), faulty] },
        two: { tools: [entry("a", "x", { name: "raw" }), entry("a", "*", { prefix: "" })] },
      },
    );
    expect(routes(group)).toEqual(["a__y=a/y", "y=a/y"]);
  });

  test("keep their name from later entries while their backend has not listed", () => {
    const group = compile({ down: undefined, b: tools("x") }, { g: { tools: [entry("down", "x"), entry("b", "x")] } });
    expect([routes(group), group.unavailable.get("x").cause]).toEqual([[], "unlisted"]);
  });

  test("in a backend's share have their own names, shadowed ones too, and no excluded one", () => {
    const g = { tools: [entry("a", "x"), entry("b", "x"), entry("b", "*")], excludeTools: ["b__z"] };
    const { input } = compile({ a: tools("x"), b: tools("x", "y", "z") }, { g });
    expect(routes(compileShare(input, "b")).sort()).toEqual(["x=b/x", "y=b/y"]);
  });
});

describe("chains", () => {
  const lists = {
    resources: [{ uri: "n://1", name: "one" }],
    resourceTemplates: [{ uriTemplate: "n://{id}", name: "any" }],
    prompts: [{ name: "p" }],
  };
  const backends = { a: lists, b: lists, c: lists };
  const uri = (serverName, value) => ({ serverName, uri: value });

  test("follow listed order across exact URIs, templates and merged groups, and list a thing once", () => {
    const group = compile(backends, {
      one: { resources: [uri("c", "n://{id}"), uri("a", "n://1")] },
      two: { resources: [uri("b", "n://1")] },
    });
    expect([
      listResourceChain(group, "n://1"),
      listResourceChain(group, "n://2"),
      listResourceChain(group, "m://1"),
    ]).toEqual([["c", "a", "b"], ["c"], []]);
    expect(group.lists.resources).toEqual(lists.resources);
  });

  test("never fall back to a * entry", () => {
    const prompts = [
      { serverName: "a", name: "*" },
      { serverName: "b", name: "*" },
      { serverName: "c", name: "p" },
    ];
    const group = compile(backends, { g: { resources: [uri("a", "n://1"), uri("b", "*")], prompts } });
    expect([listResourceChain(group, "n://1"), chainOf(group.prompts.get("p")), group.lists.prompts.length]).toEqual([
      ["a"],
      ["a", "c"],
      1,
    ]);
  });

  test("take an entry's overrides over the * before it, and leave out what a faulty entry names", () => {
    const resources = [uri("a", "*"), { ...uri("a", "n://1"), name: "mine" }, { ...uri("a", "n://{id}"), hide: true }];
    const prompts = [
      { serverName: "a", name: "p", descripton: "Mine." },
      { serverName: "a", name: "*" },
    ];
    expect(compile(backends, { g: { resources, prompts } }).lists).toMatchObject({
      resources: [{ uri: "n://1", name: "mine" }],
      resourceTemplates: [],
      prompts: [],
    });
  });

  test("reach an exposed tool's app page without listing it", () => {
    const app = (name) => tool(name, { _meta: { ui: { resourceUri: `ui://${name}` } } });
    const group = compile({ a: { tools: [app("shown"), app("hidden")] } }, { g: { tools: [entry("a", "shown")] } });
    expect([
      listResourceChain(group, "ui://shown"),
      listResourceChain(group, "ui://hidden"),
      group.lists.resources,
    ]).toEqual([["a"], [], []]);
  });

  test("are reported when they repeat or overlap", () => {
    const resources = [
      uri("a", "n://1"),
      uri("a", "n://1"),
      uri("b", "n://1"),
      uri("a", "t://{x}/b"),
      uri("b", "t://a/{y}"),
      uri("b", "t://q/b"),
      uri("b", "u://{x}"),
    ];
    const prompts = [
      { serverName: "a", name: "p" },
      { serverName: "b", name: "p" },
    ];
    const [group] = compile(backends, { g: { resources, prompts } }).groups;
    expect(findResourceOverlaps(group).map(({ kind, later }) => `${kind} ${later.uri}`)).toEqual([
      "duplicate n://1",
      "fallback n://1",
      "overlap t://a/{y}",
      "overlap t://q/b",
    ]);
    expect(findPromptOverlaps(group).map(({ kind }) => kind)).toEqual(["fallback"]);
  });
});
