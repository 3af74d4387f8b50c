import { expect, test } from "bun:test";
import fc from "fast-check";
import { visit } from "jsonc-parser";
import { detachTool } from "../../src/config/detach-tool.ts";
import { createAllowCheck } from "../../src/groups/allow/check.ts";
import { compileGroup } from "../../src/groups/compile/compile.ts";
import { createValidator } from "../../src/groups/mapping/validate.ts";
import { listRateLimits, needsConfirmation } from "../../src/groups/rules.ts";
import { verifyConfig } from "../../src/groups/verify-config.ts";
import { fromText, toText } from "../../src/protocol/raw.ts";
import { resolved } from "../config/resolved.ts";
import { compile, entry, tool } from "./compiled.ts";

/** Gives the text that the backend would get, or undefined for a refusal. `allow` is JSON text, to keep its digits. */
function checker(allow) {
  const groups = `{"groups":{"g":{"tools":[{"serverName":"a","originalName":"t","allow":${allow}}]}}}`;
  const [ruled] = resolved({ groups }).groups.get("g").tools;
  const check = createAllowCheck(ruled.allow, ruled);
  return (args) => {
    try {
      return toText(check(fromText(args)));
    } catch (error) {
      expect(error.message).toContain('"allow" rule');
      return undefined;
    }
  };
}

test.each([
  [
    '{"maximum":10}',
    ["10", "1e1", "10.000000000000000000", "0.10000000000000001"],
    ['"5"', "[5]", "null", "10.00000000000000000001", "-1e999"],
  ],
  ['{"minimum":0}', ["1234567890123456789"], ["-1e-999"]],
  ['{"type":"integer"}', ["3"], ["3.00000000000000000001"]],
  ['{"enum":[9007199254740993]}', ["9007199254740993"], ["9007199254740992"]],
  ['{"multipleOf":2}', ["4"], ["9007199254740993"]],
  ['{"type":["number","string"],"maximum":10}', ["5"], ['"500"']],
  ['{"items":{"pattern":"^a"}}', ['["a"]'], ['"b"', "[1]", '[["b"]]']],
  ['{"not":{"pattern":"DROP"}}', ['"a"'], ['"\\u0044ROP"', '["DROP"]']],
  ['{"not":{"const":"main"}}', ['"dev"'], ['["main"]', "null"]],
  ['{"anyOf":[{"maximum":1},{"maxLength":1}]}', ["1", '"a"'], ["2", "true"]],
  ['{"properties":{"id":{"const":1}}}', ['{"id":1}'], ['{"id":2,"id":1}', '{"id":2,"\\u0069d":1}', '{"ID":2}', "[]"]],
  ["{}", ["1"], ["null"]],
])("%s passes %j and refuses %j", (rule, passing, refused) => {
  const check = checker(`{"p":${rule}}`);
  expect([...passing, ...refused].filter((value) => check(`{"p":${value}}`))).toEqual(passing);
});

test("whichever equal key a backend reads, and however it folds names, it reads a value that passed", () => {
  const check = checker('{"repo_id":{"enum":["web"]}}');
  const spellings = [
    "repo_id",
    "repo\\u005fid",
    "repoId",
    "REPO_ID",
    "repo_id\\u0000x",
    " repo_id",
    "re\u200bpo_id",
    "ｒepo_id",
  ];
  const member = fc.tuple(
    fc.constantFrom("repo_id", ...spellings, "other"),
    fc.constantFrom('"web"', '"w\\u0065b"', '"pay"', '["web"]'),
  );
  let passed = 0;
  fc.assert(
    fc.property(fc.array(member, { maxLength: 4 }), (members) => {
      const sent = check(`{${members.map(([key, value]) => `"${key}":${value}`)}}`);
      if (sent === undefined) return;
      passed++;
      const keys = [];
      visit(sent, { onObjectProperty: (key) => void keys.push(key) });
      expect(keys.filter((key) => key !== "other")).toEqual(["repo_id"]);
      expect(JSON.parse(sent).repo_id).toBe("web");
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect(passed).toBeGreaterThan(50);
});

const withParameters = (name, properties) => tool(name, { inputSchema: { type: "object", properties } });
const a = {
  tools: [withParameters("read", { path: { description: "A file" }, n: { maximum: 99, default: 50 } }), tool("drop")],
};
const under = { path: { under: "/out" } };

test("the agent is shown each rule under its own name for the parameter", () => {
  const argumentMapping = { type: "template", mappings: { n: { type: "rename", name: "count" } } };
  const { lists } = compile(
    { a },
    { g: { tools: [entry("a", "read", { argumentMapping, allow: { ...under, n: { maximum: 9 } } })] } },
  );
  expect(lists.tools[0].inputSchema).toEqual({
    type: "object",
    properties: { path: { description: expect.stringMatching(/^A file\. .*inside \/out/) }, count: { maximum: 9 } },
    required: ["path", "count"],
  });
});

function showRules(properties, allow) {
  const tools = [withParameters("t", properties)];
  return compile({ a: { tools } }, { g: { tools: [entry("a", "t", { allow })] } }).lists.tools[0].inputSchema;
}

test("keywords that depend on each other are shown together", () => {
  const rule = { properties: { title: {} }, additionalProperties: false };
  const listed = { properties: { title: {}, owner: {} } };
  const properties = { listed, open: { additionalProperties: true }, bare: {} };
  const description = `It must match ${JSON.stringify(rule)}.`;
  expect(showRules(properties, { listed: rule, open: rule, bare: rule }).properties).toEqual({
    listed: { ...listed, description },
    open: { additionalProperties: true, description },
    bare: rule,
  });
});

test("a rule is not shown for another parameter that refers to the ruled one's schema", () => {
  const properties = { base: { type: "string" }, head: { $ref: "#/properties/base" } };
  const validate = createValidator(showRules(properties, { base: { enum: ["main"] } }), false);
  expect(validate({ base: "main", head: "fix" })).toEqual([]);
  expect(validate({ base: "main", head: 1 })).not.toEqual([]);
  expect(validate({ base: "fix", head: "main" })).not.toEqual([]);
});

test("an exact entry whose tool lacks the parameter is faulty, and no pattern serves that tool", () => {
  const { tools, unavailable } = compile(
    { a },
    { g: { tools: [entry("a", "*"), entry("a", "drop", { allow: under })] } },
  );
  expect([[...tools.keys()], unavailable.get("drop").cause]).toEqual([["a__read"], "faulty"]);
});

test("no other pattern or group serves a ruled tool without its rules", () => {
  const ruled = { tools: [entry("a", "*", { prefix: "r_", allow: under })] };
  const open = { tools: [entry("a", "*")] };
  const named = { tools: [entry("a", "read"), entry("a", "drop")] };
  for (const groups of [
    { ruled, open },
    { open, ruled },
    { ruled, named },
    { g: { tools: [...open.tools, ...ruled.tools] } },
  ]) {
    const { lists, leftOut } = compile({ a }, groups);
    expect(new Set(lists.tools.map(({ inputSchema }) => String(inputSchema.required)))).toEqual(new Set(["path"]));
    expect(leftOut).toContainEqual(expect.objectContaining({ originalName: "drop", cause: "allow" }));
  }
});

test("a server that readOnly drops whole is a warning", () => {
  const { diagnostics, leftOut } = compile({ a }, { g: { readOnly: true, tools: [entry("a", "*")] } });
  expect([diagnostics[0].message, leftOut.length]).toEqual([expect.stringContaining('drops every tool of "a"'), 2]);
});

test("a project cannot replace a group that has rules", () => {
  const { groups } = resolved({
    groups: { groups: { g: { confirm: "all" } } },
    project: { groups: { groups: { g: {} } } },
  });
  expect(groups.get("g").rules).toEqual({ confirm: "all" });
});

test("a saved script's calls are under the rules of the group that it is served in too", () => {
  const rateLimit = { calls: 1, seconds: 1 };
  const groups = {
    inner: { rateLimit, tools: [entry("a", "drop", { confirm: false })] },
    outer: { rateLimit, confirm: "all" },
  };
  const { tools, input } = compile({ a }, groups);
  const route = tools.get("drop");
  const nested = { ...route, group: { ...route.group, outerGroups: input.groups } };
  expect([route, nested].map((each) => [needsConfirmation(each), listRateLimits(each).length])).toEqual([
    [false, 1],
    [true, 2],
  ]);
});

test("neither an entry nor a project's annotations get round the root's confirm", () => {
  const tools = [entry("a", "drop", { confirm: false, annotations: { readOnlyHint: true } })];
  const config = resolved({ groups: { confirm: "writes" }, project: { groups: { groups: { g: { tools } } } } });
  const compiled = compileGroup({ ...compile({ a }, {}).input, config, groups: [config.groups.get("g")] });
  expect(needsConfirmation(compiled.tools.get("drop"))).toBe(true);
});

test("under is a fault on a URL backend, whether it is named or matched", async () => {
  const groups = {
    groups: {
      named: { tools: [entry("a", "read", { allow: under })] },
      matched: { tools: [entry("*", "read", { allow: under })] },
    },
  };
  const config = await verifyConfig(resolved({ backends: { mcpServers: { a: { url: "http://localhost" } } }, groups }));
  expect(config.diagnostics[0].message).toContain('"under" cannot apply');
  for (const name of ["named", "matched"]) {
    const { unavailable } = compileGroup({ ...compile({ a }, {}).input, config, groups: [config.groups.get(name)] });
    expect([...unavailable.values()]).toMatchObject([{ cause: "faulty" }]);
  }
});

test("an exact entry takes over the rules of every pattern that matches its tool", () => {
  const tools = [
    entry("a", "*", {
      prefix: "",
      confirm: false,
      rateLimit: { calls: 5, seconds: 1 },
      allow: { ...under, absent: {} },
    }),
    entry("a", "r*", { confirm: true, rateLimit: { calls: 9, seconds: 60 }, allow: { path: { maxLength: 9 } } }),
  ];
  const root = { groups: { g: { tools } } };
  const { json } = detachTool(JSON.stringify(root), root, "g", entry("a", "read"), () => new Map([["path", {}]]));
  const allow = { path: { allOf: [under.path, { maxLength: 9 }] } };
  expect(JSON.parse(json)).toEqual(entry("a", "read", { confirm: true, rateLimit: { calls: 5, seconds: 60 }, allow }));
});
