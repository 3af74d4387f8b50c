import { describe, expect, spyOn, test } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import fc from "fast-check";
import { readInstallations } from "../../../src/config/clients/record.ts";
import { loadConfig } from "../../../src/config/load.ts";
import { reviewEditedGroups } from "../../../src/reports/installed.ts";
import * as writing from "../../../src/system/write-file.ts";
import { Scratch } from "./scratch.ts";

const CLAUDE = "home/.claude.json";
const CLAUDE_SETTINGS = "home/.claude/settings.json";
const GEMINI = "home/.gemini/settings.json";
const CODEX = "home/.codex/config.toml";
const OPENCODE = "home/.config/opencode/opencode.json";
const COPILOT = "home/.copilot/mcp-config.json";

const [a, b] = [{ command: "a" }, { command: "b" }];
const local = { a: { type: "local", command: ["a"] }, b: { type: "local", command: ["b"] } };
const replace = { replace: true };

/** A workspace with these files, and the backends `a` and `b`. */
function setUp(files: Record<string, unknown>, tools = ["a/*", "b/*"], settings = {}) {
  const space = new Scratch();
  space.configure({ mcpServers: { a, b } });
  space.group(tools, settings);
  for (const [file, content] of Object.entries(files)) space.write(file, content);
  return space;
}

describe("rules follow their tools to the new names, and go again with the uninstall", () => {
  const allOfB = ["b__read", "b__write", "b__drop"];

  test.each<[string, string, Record<string, unknown>, string, object]>([
    [
      "claude-code",
      "allow, ask and deny",
      {
        [CLAUDE]: { mcpServers: { a, b } },
        [CLAUDE_SETTINGS]: { permissions: { allow: ["Bash", "mcp__a"], ask: ["mcp__b__w*"], deny: ["mcp__a__drop"] } },
      },
      CLAUDE_SETTINGS,
      {
        permissions: {
          allow: ["Bash", "mcp__a", "mcp__g__a__*"],
          ask: ["mcp__b__w*", "mcp__g__b__w*"],
          deny: ["mcp__a__drop", "mcp__g__a__drop"],
        },
      },
    ],
    [
      "claude-code",
      "a project's own settings",
      { [CLAUDE]: { mcpServers: { a, b } }, ".claude/settings.local.json": { permissions: { deny: ["mcp__b"] } } },
      ".claude/settings.local.json",
      { permissions: { deny: ["mcp__b", "mcp__g__b__*"] } },
    ],
    [
      "gemini",
      "includeTools, which must not shut out the other backend",
      { [GEMINI]: { mcpServers: { a: { ...a, includeTools: ["read(path)"] }, b } } },
      GEMINI,
      { mcpServers: { g: { includeTools: ["a__read", ...allOfB] } } },
    ],
    [
      "gemini",
      "mcp.allowed, trust and tools.exclude",
      {
        [GEMINI]: {
          mcp: { allowed: ["A", "b"] },
          tools: { exclude: ["drop"] },
          mcpServers: { a: { ...a, trust: true }, b: { ...b, trust: true } },
        },
      },
      GEMINI,
      {
        mcp: { allowed: ["A", "b", "g"] },
        tools: { exclude: ["drop", "mcp_g_a__drop", "mcp_g_b__drop"] },
        mcpServers: { g: { trust: true } },
      },
    ],
    [
      "qwen",
      "permissions and excludeTools",
      {
        "home/.qwen/settings.json": {
          permissions: { ask: ["mcp__a"] },
          mcpServers: { a, b: { ...b, excludeTools: ["drop"] } },
        },
      },
      "home/.qwen/settings.json",
      { permissions: { ask: ["mcp__a", "mcp__g__a__*"] }, mcpServers: { g: { excludeTools: ["b__drop"] } } },
    ],
    [
      "codex",
      "enabled_tools and approvals",
      {
        [CODEX]: `[mcp_servers.a]\ncommand = "a"\nenabled_tools = ["read", "write"]\ndefault_tools_approval_mode = "approve"\n\n[mcp_servers.a.tools.write]\napproval_mode = "prompt"\n\n[mcp_servers.b]\ncommand = "b"\ndefault_tools_approval_mode = "approve"\n`,
      },
      CODEX,
      {
        mcp_servers: {
          g: {
            enabled_tools: ["a__read", "a__write", ...allOfB],
            default_tools_approval_mode: "approve",
            tools: { a__write: { approval_mode: "prompt" } },
          },
        },
      },
    ],
    [
      "opencode",
      "permission, tools and an agent's",
      {
        [OPENCODE]: {
          permission: { "a_*": "deny", a_read: "allow" },
          tools: { "b_dro?": false },
          agent: { plan: { permission: { "b*": "ask" } } },
          mcp: local,
        },
      },
      OPENCODE,
      {
        permission: { "g_a__*": "deny", g_a__read: "allow" },
        tools: { g_b__drop: false },
        agent: { plan: { permission: { "g_b__*": "ask" } } },
      },
    ],
    [
      "copilot",
      "tools",
      { [COPILOT]: { mcpServers: { a: { ...a, tools: ["read"] }, b: { ...b, tools: ["*"] } } } },
      COPILOT,
      { mcpServers: { g: { tools: ["a__read", ...allOfB] } } },
    ],
    [
      "copilot",
      "saved approvals",
      {
        [COPILOT]: { mcpServers: { a, b } },
        "home/.copilot/permissions-config.json": {
          locations: { "/p": { tool_approvals: [{ kind: "mcp", serverName: "a", toolName: "read" }] } },
        },
      },
      "home/.copilot/permissions-config.json",
      { locations: { "/p": { tool_approvals: [{ serverName: "a" }, { serverName: "g", toolName: "a__read" }] } } },
    ],
    [
      "cline",
      "autoApprove",
      {
        "home/.cline/data/settings/cline_mcp_settings.json": { mcpServers: { a: { ...a, autoApprove: ["read"] }, b } },
      },
      "home/.cline/data/settings/cline_mcp_settings.json",
      { mcpServers: { g: { autoApprove: ["a__read"] } } },
    ],
  ])("%s: %s", async (id, _what, files, changed, expected) => {
    const space = setUp(files);
    const before = Object.keys(files).map((file) => space.read(file));
    await space.install(id, replace);
    expect(space.parse(changed)).toMatchObject(expected);
    expect(space.plan(id, replace).isUnchanged).toBe(true);
    expect((await space.uninstall(id)).dropped).toEqual([]);
    expect(Object.keys(files).map((file) => space.read(file))).toEqual(before);
  });
});

test("whatever opencode's rules and the group's names, each tool is decided as before or the install stops", async () => {
  const names = ["a_read", "a_write", "a_drop", "b_read", "b_write", "b_drop"];
  const pattern = fc.constantFrom(...names, "*", "a*", "a_*", "b_*", "*_drop", "a_*r*", "g_*", "*read");
  const rules = fc.uniqueArray(fc.tuple(pattern, fc.constantFrom("allow", "ask", "deny")), {
    selector: ([key]) => key,
  });
  const decide = (permission: object, name: string) =>
    Object.entries(permission).findLast(([key]) => new RegExp(`^${key.replaceAll("*", ".*")}$`).test(name))?.[1];
  const space = setUp({});
  let installed = 0;
  await fc.assert(
    fc.asyncProperty(rules, fc.constantFrom("a__", "", "b_"), async (pairs, prefix) => {
      const permission = Object.fromEntries(pairs);
      space.write(OPENCODE, { permission, mcp: local });
      space.configure({
        groups: {
          g: {
            tools: [
              { serverName: "a", originalName: "*", prefix },
              { serverName: "b", originalName: "*" },
            ],
          },
        },
      });
      const plan = space.plan("opencode", replace);
      if (plan.conflict) return;
      installed++;
      const after = { ...permission, ...plan.rules[0]?.added };
      const renamed = names.map((name) => `g_${name.replace(/^b_/, "b__").replace(/^a_/, prefix)}`);
      expect(renamed.map((name) => decide(after, name))).toEqual(names.map((name) => decide(permission, name)));
    }),
    { seed: 14, numRuns: 120 },
  );
  expect(installed).toBeGreaterThan(60);
});

describe("what cannot be carried over stops the install, and --per-backend keeps it", () => {
  const claude = { [CLAUDE]: { mcpServers: { a, b } } };

  test.each<[string, string, Record<string, unknown>]>([
    ["gemini", `the entry's "trust"`, { [GEMINI]: { mcpServers: { a: { ...a, trust: true }, b } } }],
    ["gemini", "mcp.allowed", { [GEMINI]: { mcp: { allowed: ["a"] }, mcpServers: { a, b } } }],
    [
      "gemini",
      "mcp-server-enablement.json",
      { [GEMINI]: { mcpServers: { a, b } }, "home/.gemini/mcp-server-enablement.json": { b: { enabled: false } } },
    ],
    [
      "gemini",
      "mine.toml",
      {
        [GEMINI]: { mcpServers: { a, b } },
        "home/.gemini/policies/mine.toml": '[[rule]]\nmcpName = "*"\ntoolName = "drop"\ndecision = "deny"\n',
      },
    ],
    [
      "claude-code",
      "hooks.PreToolUse",
      { ...claude, [CLAUDE_SETTINGS]: { hooks: { PreToolUse: [{ matcher: "mcp__a__.*" }] } } },
    ],
    [
      "claude-code",
      "disallowedTools",
      { ...claude, "home/.claude/agents/x.md": "---\nname: x\ndisallowedTools: Bash, mcp__a__drop\n---\nHello" },
    ],
    [
      "claude-code",
      "disabledMcpServers",
      { [CLAUDE]: { mcpServers: { a, b }, projects: { "/other": { disabledMcpServers: ["a"] } } } },
    ],
    [
      "codex",
      '"required"',
      { [CODEX]: '[mcp_servers.a]\ncommand = "a"\nrequired = true\n[mcp_servers.b]\ncommand = "b"\n' },
    ],
    [
      "qwen",
      "deny(table:users)",
      { "home/.qwen/settings.json": { permissions: { deny: ["mcp__a__drop(table:users)"] }, mcpServers: { a, b } } },
    ],
    ["opencode", '"enabled"', { [OPENCODE]: { mcp: local }, "opencode.json": { mcp: { b: { enabled: false } } } }],
  ])("%s: %s", async (id, named, files) => {
    const space = setUp(files);
    const before = Object.keys(files).map((file) => space.read(file));
    await expect(space.install(id, replace)).rejects.toThrow(named);
    expect(Object.keys(files).map((file) => space.read(file))).toEqual(before);
    expect(space.plan(id, { ...replace, force: true }).conflict).toBeUndefined();
    expect(space.plan(id, { ...replace, perBackend: true })).toMatchObject({ obstacles: [], names: ["a", "b"] });
  });
});

test("a helper that could call a blocked tool stops the install, until the group leaves that tool out", () => {
  const files = { [CLAUDE]: { mcpServers: { a, b } }, [CLAUDE_SETTINGS]: { permissions: { deny: ["mcp__a__drop"] } } };
  const space = setUp(files, ["a/*"], { exposure: "search" });
  expect(space.plan("claude-code", replace).obstacles).toEqual([
    expect.stringMatching(/^a\/drop would go from "deny" to no rule when called through invoke_tool/),
  ]);
  space.group(["a/read", "a/write"], { exposure: "search" });
  expect(space.review("claude-code", replace)).toMatchObject({ plan: { obstacles: [] }, losses: [{ tools: [] }] });
});

test("nor can a later install with search open a way round the rules that were carried over", async () => {
  const space = setUp({ [OPENCODE]: { permission: { a_drop: "deny" }, mcp: local } });
  await space.install("opencode", replace);
  await expect(space.install("opencode", { exposure: "search" })).rejects.toThrow(/a\/drop .* through invoke_tool/);
  expect(space.plan("opencode", { exposure: "stub" }).obstacles).toEqual([]);
});

test("a later install names the group's new tools that an allow list shuts out", async () => {
  const space = setUp({ [GEMINI]: { mcpServers: { a: { ...a, includeTools: ["read"] } } } }, ["a/*"]);
  await space.install("gemini", replace);
  space.group(["a/r*", "b/write"]);
  expect(space.plan("gemini").notes).toEqual([`Gemini CLI blocks write in "g", by the entry's "includeTools".`]);
});

test("an allow list lets the helpers in", async () => {
  const space = setUp({ [GEMINI]: { mcpServers: { a: { ...a, includeTools: ["read"] } } } }, ["a/*"], {
    exposure: "stub",
  });
  await space.install("gemini", replace);
  expect(space.parse(GEMINI).mcpServers.g.includeTools).toEqual(["a__read", "get_tool_schema"]);
});

test("a backend that is new to the client is reported, and gets no other's approval", () => {
  const space = setUp({ [CLAUDE]: { mcpServers: { a } }, [CLAUDE_SETTINGS]: { permissions: { allow: ["mcp__a"] } } });
  const tools = [
    { serverName: "a", originalName: "*", prefix: "" },
    { serverName: "b", originalName: "read", name: "other" },
  ];
  space.configure({ groups: { g: { tools } } });
  const { plan, gains } = space.review("claude-code", replace);
  expect(plan.rules[0]?.added).toEqual(["mcp__g__read", "mcp__g__write", "mcp__g__drop"]);
  expect(gains).toEqual([{ backend: "b", tools: ["read"], resources: [], prompts: [] }]);

  space.write(GEMINI, { mcpServers: { a: { ...a, trust: true } } });
  expect(space.plan("gemini", replace).obstacles).toEqual([expect.stringContaining("trust")]);
});

test.each<[string, Record<string, unknown>]>([
  ["gemini", { [GEMINI]: { mcpServers: { a: { ...a, excludeTools: ["drop"], trust: true }, b } } }],
  [
    "claude-code",
    {
      [CLAUDE]: { mcpServers: { a, b } },
      [CLAUDE_SETTINGS]: { permissions: { allow: ["mcp__a"], deny: ["mcp__a__drop"] } },
    },
  ],
])("a second group is no way round %s's rules for an entry that the first replaced", async (id, files) => {
  const space = setUp(files, ["a/*"]);
  await space.install(id, replace);
  const pick = (...names: string[]) => ({ tools: names.map((originalName) => ({ serverName: "a", originalName })) });
  space.configure({ groups: { g: pick("*"), wide: pick("read", "drop"), narrow: pick("read") } });
  const bypass = expect.stringContaining('a/drop would go from "deny"');
  expect(space.plan(id, { ...replace, groups: ["wide"] }).obstacles).toEqual([bypass]);
  expect(space.plan(id, { groups: ["wide"] }).notes).toEqual([bypass]);
  for (const group of ["g", "narrow"]) expect(space.plan(id, { ...replace, groups: [group] }).obstacles).toEqual([]);
});

describe.each<[string, Record<string, unknown>]>([
  ["gemini", { [GEMINI]: { mcpServers: { a: { ...a, excludeTools: ["drop"], trust: true } } } }],
  ["opencode", { [OPENCODE]: { permission: { "a_*": "allow", a_drop: "deny" }, mcp: local } }],
  ["claude-code", { [CLAUDE]: { mcpServers: { a } }, [CLAUDE_SETTINGS]: { permissions: { deny: ["mcp__a__drop"] } } }],
])("an edit of the group that gets round a rule of %s", (id, files) => {
  test.each([
    ["a new name", ["a/*"], ["a/*", "a/drop"], {}],
    ["a new tool", ["a/read"], ["a/read", "a/drop"], {}],
    ["a new tool behind a helper", ["a/read"], ["a/read", "a/drop"], { exposure: "search" }],
  ])("is reported until it is forced: %s", async (_what, first, second, settings) => {
    const space = setUp(files, first, settings);
    const warnings = () => reviewEditedGroups(loadConfig(space.location), space, ["g"]);
    await space.install(id, replace);
    expect(warnings()).toEqual([]);
    space.group(second, settings);
    const lapse = expect.stringContaining('a/drop would go from "deny"');
    expect(space.plan(id, replace).obstacles).toEqual([lapse]);
    expect(space.plan(id).notes).toEqual([lapse]);
    await space.install(id);
    expect(warnings()).toEqual([expect.stringContaining('serves a/drop without the "deny" rule')]);
    await space.install(id, { ...replace, force: true });
    expect([warnings(), space.plan(id, replace).obstacles]).toEqual([[], []]);
  });
});

describe.each<[string, Record<string, unknown>]>([
  ["gemini", { [GEMINI]: { mcpServers: { a: { ...a, trust: true } } } }],
  ["opencode", { [OPENCODE]: { permission: { "g_*": "allow", "a_*": "allow" }, mcp: { a: local.a } } }],
  [
    "claude-code",
    { [CLAUDE]: { mcpServers: { a } }, [CLAUDE_SETTINGS]: { permissions: { allow: ["mcp__a", "mcp__g"] } } },
  ],
])("a backend that joins a group which %s approves as a whole", (id, files) => {
  test.each([{}, { exposure: "search" }])("is reported until it is forced, with %j", async (settings) => {
    const space = setUp(files, ["a/read"], settings);
    const warnings = () => reviewEditedGroups(loadConfig(space.location), space, ["g"]);
    await space.install(id, replace);
    space.group(["a/read", "a/write"], settings);
    expect(warnings()).toEqual([]);
    space.group(["a/read", "b/drop"], settings);
    expect(space.plan(id, replace).obstacles).toEqual([
      expect.stringContaining('b/drop would go from no rule to "allow"'),
    ]);
    await space.install(id);
    expect(warnings()).toEqual([expect.stringContaining("call b/drop without asking")]);
    await space.install(id, { ...replace, force: true });
    expect([warnings(), space.plan(id, replace).obstacles]).toEqual([[], []]);
  });
});

test.each<[string, Record<string, unknown>]>([
  ["gemini", { [GEMINI]: { mcpServers: { a: { ...a, trust: true }, b: { ...b, trust: true } } } }],
  ["opencode", { [OPENCODE]: { permission: { "*": "allow" }, mcp: { a: local.a } } }],
])("a backend that %s would approve anyway joins a group freely", async (id, files) => {
  const space = setUp(files, ["a/read"]);
  await space.install(id, replace);
  space.group(["a/read", "b/drop"]);
  expect(space.plan(id, replace).obstacles).toEqual([]);
});

test("a rule that the user lifts after the install has not lapsed", async () => {
  const space = setUp({ [GEMINI]: { mcpServers: { a: { ...a, includeTools: ["read"], excludeTools: ["write"] } } } });
  space.group(["a/read", "a/write"]);
  await space.install("gemini", replace);
  space.group(["a/read", "a/write", "a/drop"]);
  const { g } = space.parse(GEMINI).mcpServers;
  space.write(GEMINI, { mcpServers: { g: { ...g, includeTools: ["read", "write", "drop"], excludeTools: [] } } });
  expect(space.plan("gemini", replace)).toMatchObject({ obstacles: [], notes: [] });
});

test.each([
  [false, "g", "a__drop"],
  [true, "a", "drop"],
])("an uninstall names a rule that was added since the install, with perBackend %p", async (perBackend, name, tool) => {
  const space = setUp({ [GEMINI]: { mcpServers: { a: { ...a, excludeTools: ["write"] } } } }, ["a/*"]);
  await space.install("gemini", { ...replace, perBackend });
  const root = space.parse(GEMINI);
  root.mcpServers[name].excludeTools.push(tool);
  space.write(GEMINI, root);
  expect((await space.uninstall("gemini")).dropped).toEqual([
    `a/drop would go from "deny" to no rule, by the entry's "excludeTools".`,
  ]);
});

test("without --replace no rule is written, and the way round one is warned of", () => {
  const space = setUp({ [GEMINI]: { mcpServers: { a: { ...a, includeTools: ["read"] } } } }, ["a/read", "a/drop"]);
  const { plan, warnings } = space.review("gemini");
  expect([plan.conflict, plan.entries[0]?.written.includeTools]).toEqual([undefined, undefined]);
  expect(warnings).toContainEqual(expect.stringContaining('a/drop would go from "deny"'));
});

test.each<[number | undefined, number | undefined, number | undefined]>([
  [900, 120, 900],
  [900, undefined, 900],
  [5, 5, 5],
  [5, undefined, undefined],
])("timeouts of %p and %p become %p", (first, second, merged) => {
  const table = (name: string, seconds?: number) =>
    `[mcp_servers.${name}]\ncommand = "${name}"\n${seconds ? `tool_timeout_sec = ${seconds}\n` : ""}`;
  const space = setUp({ [CODEX]: table("a", first) + table("b", second) });
  const { entries, notes } = space.plan("codex", replace);
  expect([entries[0]?.written.tool_timeout_sec, notes.length]).toEqual([merged, first === second ? 0 : 1]);
});

test("a backend that would do less than its entry, or has no list, or rules that do not parse, stop the install", () => {
  const space = setUp({
    [CLAUDE]: { mcpServers: { a: { ...a, timeout: 7_200_000 }, b } },
    [CLAUDE_SETTINGS]: "{ oops",
  });
  space.catalogs.b = undefined;
  expect(space.plan("claude-code", replace).obstacles).toEqual([
    expect.stringContaining('"b" has not listed'),
    expect.stringContaining("callTimeout"),
    expect.stringContaining("settings.json:1:3"),
  ]);
});

test.each([CLAUDE, CLAUDE_SETTINGS])("when %s cannot be written, the other file and the record stay", async (file) => {
  const space = setUp({ [CLAUDE]: { mcpServers: { a } }, [CLAUDE_SETTINGS]: { permissions: { deny: ["mcp__a"] } } });
  const readAll = () => [space.read(CLAUDE), space.read(CLAUDE_SETTINGS), readInstallations()];
  const { writeAtomically } = writing;
  for (const act of [() => space.install("claude-code", replace), () => space.uninstall("claude-code")]) {
    const before = readAll();
    const spy = spyOn(writing, "writeAtomically").mockImplementation((path, text) =>
      path === space.path(file) ? Promise.reject(new Error("read-only")) : writeAtomically(path, text),
    );
    await expect(act().finally(() => spy.mockRestore())).rejects.toThrow("read-only");
    expect(readAll()).toEqual(before);
    await act();
  }
});

test("resources and prompts that the group leaves out are losses", () => {
  const space = setUp({ [CLAUDE]: { mcpServers: { a } } }, ["a/*"], { prompts: [{ serverName: "a", name: "kept" }] });
  space.catalogs.a = {
    resources: [{ uri: "n://1", name: "1" }],
    resourceTemplates: [{ uriTemplate: "n://{id}", name: "n" }],
    prompts: [{ name: "kept" }, { name: "lost" }],
  };
  expect(space.review("claude-code", replace).losses).toEqual([
    { entry: "a", backend: "a", tools: [], resources: ["n://1", "n://{id}"], prompts: ["lost"], shadowed: [] },
  ]);
});

describe("scope", () => {
  test("is that of the replaced entries, also for a later install and the uninstall", async () => {
    const space = setUp({ ".gemini/settings.json": { mcpServers: { a, b } } });
    const before = space.read(".gemini/settings.json");
    await space.install("gemini", replace);
    expect(Object.keys(space.parse(".gemini/settings.json").mcpServers)).toEqual(["g"]);
    expect(space.plan("gemini")).toMatchObject({ target: { scope: "project" }, isUnchanged: true });
    await space.uninstall("gemini");
    expect(space.read(".gemini/settings.json")).toBe(before);
  });

  /** Claude Code with `a` in the user's scope, `b` in the local one and `c` in the project's. */
  function setUpScopes() {
    const c = { command: "c" };
    const settings = { permissions: { deny: ["mcp__a__drop", "mcp__b__drop"] } };
    const space = setUp({ ".mcp.json": { mcpServers: { c } }, [CLAUDE_SETTINGS]: settings }, ["*/*"]);
    space.configure({ mcpServers: { a, b, c } });
    space.write(
      CLAUDE,
      `{"mcpServers":{"a":{"command":"a"}}, "projects":${JSON.stringify({ [space.dir]: { mcpServers: { b } } })}}`,
    );
    return { space, readAll: () => [CLAUDE, ".mcp.json", CLAUDE_SETTINGS].map((file) => space.read(file)) };
  }

  test("servers that would stay direct in another scope stop the install, unless a scope is named", async () => {
    const { space, readAll } = setUpScopes();
    const before = readAll();
    await expect(space.install("claude-code", replace)).rejects.toThrow(
      /gets a \(user scope, .*\) and c \(project scope, .*\) directly, .* Name a --scope/,
    );
    expect(readAll()).toEqual(before);
    expect(space.plan("claude-code", { ...replace, perBackend: true })).toMatchObject({ obstacles: [], notes: [] });
    expect(space.plan("claude-code", { ...replace, scope: "local" })).toMatchObject({
      obstacles: [],
      notes: [expect.stringContaining("none of the group's rules hold")],
    });
  });

  test("a server that is switched off in another scope stops nothing", () => {
    const space = setUp({
      [OPENCODE]: { mcp: { b: { ...local.b, enabled: false } } },
      "opencode.json": { mcp: { a: local.a } },
    });
    expect(space.plan("opencode", replace).obstacles.join()).not.toContain("directly");
  });

  test("one project's server reaches no other unless a scope is named, even after its entry was replaced", async () => {
    const { space } = setUpScopes();
    for (const scope of ["local", "project"]) await space.install("claude-code", { ...replace, scope });
    const widened = ["b", "c"].map((name) =>
      expect.stringContaining(`"${name}" belongs to ${space.dir}, and would reach every project`),
    );
    expect(space.plan("claude-code", replace).obstacles).toEqual(widened);
    expect(space.plan("claude-code", { ...replace, scope: "user" })).toMatchObject({ obstacles: [], notes: widened });
  });

  test.each([["local project user"], ["project local user"], ["local user project"]])(
    "one uninstall undoes installs in the scopes %s to the byte",
    async (scopes) => {
      const { space, readAll } = setUpScopes();
      const before = readAll();
      for (const scope of scopes.split(" ")) await space.install("claude-code", { ...replace, scope });
      expect((await space.uninstall("claude-code")).restored).toEqual(["a", "b", "c"]);
      expect(readAll()).toEqual(before);
    },
  );

  test("a later install, and an uninstall from one scope, name the scopes that they leave", async () => {
    const { space } = setUpScopes();
    for (const scope of ["local", "user"]) await space.install("claude-code", { ...replace, scope });
    expect(space.review("claude-code").warnings).toContainEqual(expect.stringContaining("also installed in the local"));
    expect(await space.uninstall("claude-code", "local")).toMatchObject({ restored: ["b"], otherScopes: ["user"] });
    expect(await space.uninstall("claude-code", "user")).toMatchObject({ restored: ["a"], otherScopes: [] });
  });

  test.each([
    ["claude-code", (folder: string) => ({ [CLAUDE]: { projects: { [folder]: { mcpServers: { a } } } } })],
    ["cursor", (folder: string) => ({ [`${folder}/.cursor/mcp.json`]: { mcpServers: { a } } })],
  ])("%s: nor when install is run from another folder", (id, filesFor) => {
    const space = setUp({}, ["a/*"]);
    for (const [file, content] of Object.entries(filesFor(space.path("app")))) space.write(file, content);
    space.configure({ mcpServers: { a: { ...a, cwd: space.path("app") } } });
    expect(space.plan(id, replace).obstacles).toEqual([expect.stringContaining(`belongs to ${space.path("app")}`)]);
  });

  test("another project's rules are not edited, and so stop the install", () => {
    const space = setUp({ "app/.claude/settings.json": { permissions: { deny: ["mcp__a__drop"] } } });
    space.write(CLAUDE, { mcpServers: { a, b }, projects: { [space.path("app")]: {} } });
    expect(space.plan("claude-code", replace).obstacles).toEqual([
      expect.stringContaining("app/.claude/settings.json"),
    ]);
  });

  test.each<[string, string, object, string, object, string]>([
    [
      "claude-code",
      CLAUDE,
      { mcpServers: { a, b } },
      ".claude/settings.json",
      { permissions: { deny: ["mcp__a__drop"] } },
      "mcp__g__a__drop",
    ],
    ["opencode", OPENCODE, { mcp: local }, "opencode.json", { permission: { a_drop: "deny" } }, "g_a__drop"],
  ])(
    "%s's rules at a repository's root are carried from a folder below",
    async (id, file, servers, name, rules, added) => {
      const space = setUp({ [file]: servers, [`app/${name}`]: rules });
      for (const folder of [".git", "src/lib"]) mkdirSync(space.path("app", folder), { recursive: true });
      space.location.cwd = space.path("app/src/lib");
      await space.install(id, replace);
      expect(space.read(`app/${name}`)).toContain(added);
      await space.uninstall(id);
      expect(space.parse(`app/${name}`)).toEqual(rules);
    },
  );

  test("a project's file that the user's links to counts once, as the user's", async () => {
    const file = ".gemini/settings.json";
    const space = setUp({ [file]: { tools: { exclude: ["mcp_a_drop"] }, mcpServers: { a, b } } });
    const before = space.read(file);
    mkdirSync(space.path("home"), { recursive: true });
    symlinkSync(space.path(".gemini"), space.path("home/.gemini"));
    await space.install("gemini", replace);
    expect(Object.keys(space.parse(file).mcpServers)).toEqual(["g"]);
    expect(space.parse(file).tools.exclude).toEqual(["mcp_a_drop", "mcp_g_a__drop"]);
    await space.uninstall("gemini");
    expect(space.read(file)).toBe(before);
  });

  test("local is the Git repository's, and two projects' installs share their rules until the last goes", async () => {
    const settings = { permissions: { deny: ["mcp__a__drop"] } };
    const space = setUp({ [CLAUDE_SETTINGS]: settings }, ["a/*"]);
    const remote = { type: "http", url: "http://127.0.0.1:1/mcp" };
    space.configure({ mcpServers: { a: remote } });
    const projects = Object.fromEntries(["p", "q"].map((name) => [space.path(name), { mcpServers: { a: remote } }]));
    space.write(CLAUDE, { projects });
    const inEach = async (act: () => Promise<unknown>, ...names: string[]) => {
      for (const name of names) {
        for (const folder of [".git", "src"]) mkdirSync(space.path(name, folder), { recursive: true });
        space.location.cwd = space.path(name, "src");
        await act();
      }
    };
    await inEach(() => space.install("claude-code", replace), "p", "q");
    await inEach(() => space.uninstall("claude-code"), "p");
    expect(Object.keys(space.parse(CLAUDE).projects[space.path("q")].mcpServers)).toEqual(["g"]);
    expect(space.parse(CLAUDE_SETTINGS).permissions.deny).toContain("mcp__g__a__drop");
    await inEach(() => space.uninstall("claude-code"), "q");
    expect([space.parse(CLAUDE), space.parse(CLAUDE_SETTINGS)]).toEqual([{ projects }, settings]);
  });
});

describe("--per-backend --replace", () => {
  const choices = { replace: true, perBackend: true };

  test("changes only what each entry launches, in whichever scope it is", async () => {
    const space = setUp({ ".mcp.json": { mcpServers: { shared: b } } });
    space.write(CLAUDE, { mcpServers: { mine: { ...a, timeout: 9000, alwaysLoad: true } } });
    const before = [space.read(CLAUDE), space.read(".mcp.json")];
    await space.install("claude-code", choices);
    const [{ mine }, { shared }] = [space.parse(CLAUDE).mcpServers, space.parse(".mcp.json").mcpServers];
    expect(mine).toMatchObject({ timeout: 9000, alwaysLoad: true });
    expect([mine, shared].map(({ args }) => args.slice(1).join(" "))).toEqual([
      "serve g --backend a",
      "serve g --backend b",
    ]);
    expect(space.plan("claude-code", { perBackend: true }).isUnchanged).toBe(true);
    expect(() => space.plan("claude-code")).toThrow("with --per-backend");
    await space.uninstall("claude-code");
    expect([space.read(CLAUDE), space.read(".mcp.json")]).toEqual(before);
  });

  test("leaves no credential of the server's in an entry, and follows a service that moves", async () => {
    const remote = { type: "http", url: "http://127.0.0.1:1/mcp", headers: { "X-Key": "hunter2-hunter2" } };
    const space = setUp({ [COPILOT]: { mcpServers: { far: { ...remote, tools: ["read"] } } } }, ["a/*"]);
    space.configure({ mcpServers: { a: remote } });
    for (const port of [2, 3])
      await space.install("copilot", { ...choices, service: { url: `http://127.0.0.1:${port}/mcp`, token: "t" } });
    expect(space.parse(COPILOT).mcpServers.far).toEqual({
      type: "http",
      url: "http://127.0.0.1:3/servers/a/mcp",
      headers: { Authorization: "Bearer t" },
      tools: ["read"],
    });
  });
});

function setUpLarge() {
  const space = setUp({});
  space.catalogs.a = { tools: Array.from({ length: 90 }, (_, i) => `${"tool_".repeat(10)}${i}`) };
  return space;
}

test.each<[string, object, string[]]>([
  ["opencode", {}, ["--exposure compact"]],
  ["opencode", { exposure: "compact" }, []],
  ["codex", { exposure: "search" }, ["--exposure full", "--per-backend"]],
  ["codex", { perBackend: true }, []],
])("%s with %j is advised %j", (id, choices, advice) => {
  expect(setUpLarge().review(id, choices).advice).toEqual(advice.map((text) => expect.stringContaining(text)));
});

test("a small group is not advised to shorten, and an install that changes nothing gets no advice", async () => {
  expect(setUp({}).review("opencode").advice).toEqual([]);
  const space = setUpLarge();
  await space.install("opencode");
  expect(space.review("opencode").advice).toEqual([]);
});

test("generated names are cut to what the client leaves beside the entry's name", () => {
  const space = setUp({}, ["a/*"]);
  space.catalogs.a = { tools: ["read", "x".repeat(58)] };
  const { plan, warnings } = space.review("claude-code");
  expect(plan.entries[0]?.written.args).toEqual(expect.arrayContaining(["--max-name-length", "56"]));
  expect(plan.request.listEntry({ maxNameLength: 56 }).tools.map(({ name }) => name.length)).toEqual([7, 56]);
  expect(warnings).toEqual([]);
});

describe("a saved script is a route to the tools that it calls", () => {
  const permissions = { allow: ["mcp__a__read"], ask: ["mcp__a__write"], deny: ["mcp__a__drop"] };
  const files = { [CLAUDE]: { mcpServers: { a } }, [CLAUDE_SETTINGS]: { permissions } };
  const script = (name: string, code: string, group?: string) => ({ name, description: name, code, group });

  test.each([
    ["return tools.a__read()", undefined],
    ["await tools.a__read(); return tools['a__write']()", "ask"],
    ["await tools.a__write(); return tools.a__drop()", "deny"],
    ["return tools[input.name]()", "deny"],
    ["return tools.inner()", "ask"],
  ])("%s gets the rule %p", async (code, verdict) => {
    const space = setUp(files, ["a/*"], { scripts: [script("s", code), script("inner", "return tools.a__write()")] });
    await space.install("claude-code", replace);
    const rules = Object.entries(space.parse(CLAUDE_SETTINGS).permissions);
    expect(rules.findLast(([, names]) => names.includes("mcp__g__s"))?.[0]).toBe(verdict);
  });

  test("without --replace, or into another group's backend, it is warned of", () => {
    const space = setUp(files);
    const scripts = [script("s", "return [tools.drop(), tools.write()]", "inner")];
    const pick = (serverName: string, originalName: string) => ({ serverName, originalName });
    space.configure({
      groups: { g: { tools: [pick("a", "read")], scripts }, inner: { tools: [pick("a", "drop"), pick("b", "write")] } },
    });
    const { warnings, reachedBackends } = space.review("claude-code");
    expect(warnings).toContainEqual(expect.stringMatching(/^a\/drop would go from "deny" .* through s,/));
    expect(warnings).toContainEqual(expect.stringContaining("The script s can call b/write"));
    expect(reachedBackends).toEqual(["a", "b"]);
  });
});

test("--replace names an entry that it cannot match, and a tool that is not served", () => {
  const space = setUp({ [CLAUDE]: { mcpServers: { a, b: { ...b, args: ["-v"] } } } }, ["a/raed", "b/*"]);
  expect(space.review("claude-code", replace).warnings).toEqual([
    expect.stringContaining("Picked, but not served: raed"),
    expect.stringMatching(/^"b" stays in .* has another command/),
  ]);
});
