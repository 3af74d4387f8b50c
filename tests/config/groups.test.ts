import { describe, expect, test } from "bun:test";
import fc from "fast-check";
import { selectGroups } from "../../src/config/select-groups.ts";
import { redact } from "../../src/system/secrets.ts";
import { errorsOf, resolved } from "./resolved.ts";

const tool = (keys) => ({ serverName: "a", originalName: "t", ...keys });
const template = (mappings) => tool({ argumentMapping: { type: "template", mappings } });
const withTools = (tools, env) => resolved({ groups: { groups: { g: { tools } } }, env });
const entryOf = (entry, env) => withTools([entry], env).groups.get("g").tools[0];

describe("entries", () => {
  test("empty objects override nothing", () => {
    const { place, ...entry } = entryOf(
      tool({ inputSchema: {}, annotations: {}, argumentMapping: {}, resultMapping: {} }),
    );
    expect(entry).toEqual(tool());
    expect(place.locate("inputSchema", "missing")).toBe("/config/groups.json:8:26");
  });

  test.each([
    [tool({ argumentMaping: {} }), 'Unknown key "argumentMaping". Did you mean "argumentMapping"?'],
    [tool({ serverName: "githbu" }), 'There is no backend "githbu". Did you mean "github"?'],
    [tool({ originalName: "t*", name: "x" }), "A pattern cannot"],
    [tool({ pinned: "yes" }), "true or false, not a string"],
    [tool({ inputSchema: { type: "array" } }), '"object"'],
    [tool({ resultMapping: { type: "template" } }), '"jsonata"'],
    [template({ p: { type: "constnat", value: 1 } }), 'Did you mean "constant"?'],
    [template({ p: { type: "constant" } }), '"value" is missing'],
    [template({ p: { type: "constant", value: { k: ["${NOPE}"] } } }), "NOPE"],
    [template({ p: { type: "rename", source: "q" }, q: { type: "passthrough" } }), 'both show a parameter named "q"'],
    [template(JSON.parse('{"__proto__": 5}')), "An object"],
  ])("%j is faulty alone", (entry, fault) => {
    const config = withTools([entry, tool({ originalName: "other" })]);
    const [group] = selectGroups(config, ["g"]);
    expect(group.tools.map((one) => one.fault)).toEqual([expect.stringContaining(fault), undefined]);
    expect(errorsOf(config)).toHaveLength(1);
  });

  test.each([
    [{ serverName: "a", orignalName: "t" }, "a/t"],
    [{ serverName: "githbu", originalName: "t", description: "" }, "github/t"],
    [{ serverName: "githbu", originalName: "t" }, "githbu/t"],
    [{ serverName: "a", originalName: 5, description: "" }, "a/*"],
    [null, "/"],
  ])("the faulty %j claims %s", (entry, claim) => {
    const { serverName, originalName } = entryOf(entry);
    expect(`${serverName}/${originalName}`).toBe(claim);
  });

  test("a faulty resource or prompt is left out", () => {
    const resources = [
      { serverName: "a", url: "x://1" },
      { serverName: "a", originalUri: "x://2", name: "Two" },
    ];
    const prompts = [
      { serverName: "nope", name: "p" },
      { serverName: "*", name: "*" },
    ];
    expect(resolved({ groups: { groups: { g: { resources, prompts } } } }).groups.get("g")).toMatchObject({
      resources: [{ uri: "x://2", overrides: { name: "Two" } }],
      prompts: [{ name: "*" }],
      faults: [],
    });
  });
});

test("constants and defaults keep their digits, and never show a variable's value", () => {
  const mappings = `{
    "id": { "type": "constant", "value": [12345678901234567890, 1.10, 1e400, "\${KEY}"] },
    "n": { "type": "default", "default": null },
    "k": { "type": "default", "default": "\${KEY}", "name": "key" } }`;
  const groups = JSON.stringify({ groups: { g: { tools: [template("HERE")] } } }).replace('"HERE"', mappings);
  const { rules } = resolved({ groups, env: { KEY: 'con"stant-key' } }).groups.get("g").tools[0].argumentMapping;
  expect(rules.get("id").json).toBe('[12345678901234567890,1.10,1e400,"con\\"stant-key"]');
  expect(rules.get("id").written[3]).toBe("${KEY}");
  expect(rules.get("n")).toMatchObject({ source: "n", json: "null", shown: null });
  expect(rules.get("k")).toMatchObject({ name: "key", shown: undefined });
  expect(redact('con"stant-key')).toBe("[redacted]");
});

describe("faults above an entry", () => {
  test("a group's stop that group, and are all given with their places", () => {
    const config = resolved({ groups: '{"groups": {\n"bad": {"readonly": true,\n"exposure": "stubs"}, "good": {}}}' });
    expect(() => selectGroups(config, ["good", "bad"])).toThrow(
      /groups\.json:2:9: .*"readOnly"\?\n.*groups\.json:3:13: .*"stub"\?/,
    );
    expect(selectGroups(config, ["good", "all", "good"]).map(({ name }) => name)).toEqual(["good", "all"]);
    expect(() => selectGroups(config, ["god"])).toThrow('Did you mean "good"?');
  });

  test.each([
    [{ groups: { excludeTool: ["x"] } }, "excludeTools"],
    [{ groups: '{"excludeTools": ["x"], "excludeTools": []}' }, "twice"],
    [{ groups: '{"groups": {"g": ' }, "groups.json:1:18"],
    [{ backends: { excludeTools: "x" } }, "list of strings"],
    [{ backends: "[]" }, "must hold an object"],
  ])("%j stops every group", (files, message) => {
    for (const name of ["all", "g"]) expect(() => selectGroups(resolved(files), [name])).toThrow(message);
  });

  test("a repeated key is a fault of whatever holds it", () => {
    const entry = '{"serverName": "a", "originalName": "t", "name": "x", "name": "y"}';
    const { groups } = resolved({ groups: `{"groups": {"g": {}, "g": {}, "h": {"tools": [${entry}]}}}` });
    expect(groups.get("g").faults).toHaveLength(1);
    expect(groups.get("h")).toMatchObject({
      faults: [],
      tools: [{ fault: expect.stringContaining('"name" is there twice') }],
    });
  });

  test("an unreadable backends file is one fault, not one for each entry", () => {
    expect(errorsOf(resolved({ backends: "{", groups: { groups: { g: { tools: [tool()] } } } }))).toHaveLength(1);
  });
});

test("a project replaces what it names, and pattern lists add up", () => {
  const config = resolved({
    backends: {
      excludeTools: ["1"],
      compressionFallbackBehavior: "blank",
      mcpServers: { a: { command: "mine" }, b: { command: "x" } },
    },
    groups: { excludeTools: ["2"], recordUsage: false, groups: { g: { readOnly: true }, mine: {} } },
    project: {
      backends: { cli: { payloadThreshold: 9 }, mcpServers: { a: { command: "team" } } },
      groups: {
        excludeTools: ["3"],
        recordUsage: true,
        groups: { g: { excludeTools: ["4"], tools: [tool({ serverName: "b" })] } },
      },
    },
  });
  expect(config).toMatchObject({
    diagnostics: [],
    recordUsage: false,
    cli: { payloadThreshold: 9, autoStartDaemon: true },
  });
  expect(config.backends.get("a").launch.command).toBe("team");
  expect(config.groups.get("g")).toMatchObject({
    dir: "/team",
    readOnly: false,
    excludeTools: ["1", "2", "3", "4"],
    compressionFallbackBehavior: "blank",
  });
  expect(config.groups.get("mine")).toMatchObject({ dir: "/config", excludeTools: ["1", "2", "3"] });
  expect(config.groups.get("all")).toMatchObject({ builtIn: true, excludeTools: ["1", "2", "3"] });
});

test("no value in any place makes loading throw", () => {
  const rules = { p: { type: "default", default: 1, name: "n" } };
  const files = {
    backends: {
      cli: {},
      inheritEnv: [],
      mcpServers: {
        a: { command: "x", args: ["y"], env: { K: "v" }, cwd: "." },
        b: { url: "http://localhost", headers: { K: "v" }, oauth: { scopes: [] } },
      },
    },
    groups: {
      groups: {
        g: {
          tools: [{ ...template(rules), annotations: {}, inputSchema: {} }],
          resources: [{ serverName: "a", uri: "*" }],
          prompts: [{ serverName: "a", name: "*" }],
        },
      },
    },
  };
  const junk = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom("${", "*", "\0", "\ud800", "constructor", { toString: 1 }),
  );
  const property = fc.property(fc.nat(45), junk, (place, value) => {
    let count = -1;
    const changed = JSON.parse(JSON.stringify(files, (key, old) => (key !== "" && ++count === place ? value : old)));
    const config = resolved({ backends: JSON.stringify(changed.backends), groups: JSON.stringify(changed.groups) });
    for (const error of errorsOf(config)) expect(error).toMatch(/^\/config\/[\w-]+\.json:\d+:\d+: /);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

describe("a process that serves only some groups", () => {
  const groups = {
    front: { tools: [tool({ pinned: "yes" })], scripts: [{ name: "s", description: "", code: "", group: "behind" }] },
    behind: { tools: [tool({ allow: { n: { maximum: 3 } } })] },
    other: {
      tools: [tool({ confirm: "yes" }), template({ key: { type: "constant", value: "${OTHER_TOKEN}" } })],
    },
  };
  const load = () => resolved({ groups: { groups }, servedGroups: ["front"], env: { OTHER_TOKEN: "x7Kq2mZp9vTw4" } });

  test("reads them in full, and the groups that their scripts call", () => {
    const config = load();
    const [front, behind] = selectGroups(config, ["front", "behind"]);
    expect(front.tools[0].fault).toContain('"pinned" must be');
    expect(behind.tools[0].allow[0].schema).toEqual({ maximum: 3 });
    expect(errorsOf(config)).toEqual([expect.stringContaining('Group "front"')]);
  });

  test("cannot serve another, but knows its tools' names, its secrets and that it has rules", () => {
    const config = load();
    expect(() => selectGroups(config, ["other"])).toThrow("started for other groups");
    expect(config.groups.get("other")).toMatchObject({ hasRules: true, tools: [tool(), tool()] });
    expect(redact("x7Kq2mZp9vTw4")).toBe("[redacted]");
  });
});
