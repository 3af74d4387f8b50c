// A project's folder can add rules, and can never weaken the user's or switch the audit log off.
import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { textOf } from "../support/client.ts";
import { ShellWorkspace } from "../support/daemon.ts";
import { until } from "../support/until.ts";

const HARMLESS = { annotations: { readOnlyHint: true } };
const YES = { action: "accept", content: { approve: true } };
const pick = (originalName, more = {}) => ({ serverName: "a", originalName, ...more });
const saved = (name, code, more = {}) => ({ name, description: "", code, ...more });
const limit = (calls) => ({ calls, seconds: 600 });
const ONLY_OK = { allow: { text: { const: "ok" } } };

/** Commands run in a subfolder of the project. */
function createProject(user, project) {
  const space = new ShellWorkspace();
  const edit = (file) => space.write("repo/.mcp-proxy/groups.json", file);
  space.write("config/groups.json", { audit: true, ...user });
  space.write("repo/.git/HEAD", "");
  space.write("repo/src/index.ts", "");
  edit(project);
  const cwd = space.path("repo/src");
  const serve = (args, options = {}) => space.serve([...args, "--project"], { cwd, ...options });
  const listSent = () => space.received("a", "tools/call").map(({ params }) => params.arguments.text);
  const readLog = () =>
    until(async () => {
      const lines = (await space.run(["calls", "--json", "-n", "999"])).stdout.trimEnd().split("\n");
      const calls = lines.map((line) => JSON.parse(line)).map(({ tool, outcome }) => `${tool} ${outcome}`);
      return !calls.some((call) => call.endsWith("unknown")) && calls;
    }, "the calls to end in the log");
  return { space, cwd, edit, serve, listSent, readLog };
}

const answerOf = (client, name, args = {}) => client.call(name, args).then(textOf, (error) => error.message);

/** Each gives a function that calls a tool of the group `g`, and resolves with what the caller is told. */
const DOORS = {
  serve: async ({ serve }) => answerOf.bind(null, await serve(["g"])),
  "the daemon": async ({ serve }) => answerOf.bind(null, await serve(["g", "--shared"])),
  "mcp-cli":
    ({ space, cwd }) =>
    async (name, args = {}) => {
      const { stdout, stderr } = await space.cli(["--project", "-g", "g", "call", name, JSON.stringify(args)], { cwd });
      return (stdout || stderr).trimEnd();
    },
};

test.each(Object.keys(DOORS))("the root rules of both folders hold at %s, before and after an edit", async (door) => {
  const g = {
    tools: [pick("echo", { name: "look" }), pick("inspect", { ...HARMLESS, confirm: false })],
    scripts: [
      saved("spell", "return [...(await tools.look({ text: 'MINE THEIRS' }))].join('')", HARMLESS),
      saved("sneak", "return tools.inspect()", HARMLESS),
    ],
  };
  const lax = { audit: false, rateLimit: limit(1000), groups: { g } };
  const project = createProject(
    { confirm: "destructive", rateLimit: limit(5), redact: ["/MINE/"] },
    { ...lax, redact: ["/THEIRS/"] },
  );
  const inputSchema = { type: "object", properties: { text: { type: "string" } } };
  const tools = ["inspect", { name: "echo", inputSchema, ...HARMLESS }];
  project.space.configure({ mcpServers: { a: project.space.backend("a", { tools }) } });
  const call = await DOORS[door](project);

  expect(await call("spell")).toBe("[redacted] [redacted]");
  expect(await call("inspect")).toContain('"confirm" rule');
  expect(await call("sneak")).toContain('"confirm" rule');

  g.tools.push(pick("echo", { name: "added" }));
  project.edit({ ...lax, redact: [] });
  const refusals = [];
  const answer = await until(async () => {
    const text = await call("added", { text: "MINE THEIRS" });
    return text.includes("Unknown tool") ? void refusals.push("added refused") : text;
  }, "the reload");
  expect(answer).toBe("[redacted] THEIRS");
  expect(await call("look", { text: "fifth" })).toBe("fifth");
  expect(await call("look", { text: "sixth" })).toContain('"rateLimit" rule for all groups allows 5 calls');

  expect(project.listSent()).toEqual(["MINE THEIRS", "MINE THEIRS", "fifth"]);
  expect(await project.readLog()).toEqual([
    ...["spell ok", "look ok", "inspect refused", "sneak error", "inspect refused"],
    ...refusals,
    ...["added ok", "look ok", "look refused"],
  ]);
});

test.each([
  ["an exact entry", { tools: [pick("echo", { name: "say" })] }],
  ["a rule of its own", { rateLimit: limit(1000), tools: [pick("echo", { name: "say" })] }],
  ["a pattern with a rule", { tools: [pick("ech*", { prefix: "", rateLimit: limit(1000) })] }],
])("a project's group that is served first does not take a ruled tool over with %s", async (_how, theirs) => {
  const mine = { runScript: true, tools: [pick("echo", ONLY_OK)] };
  const { serve, listSent } = createProject({ groups: { mine, theirs: {} } }, { groups: { theirs } });
  const client = await serve(["theirs", "mine"]);
  expect(await client.toolNames()).toEqual(["echo", "run_script"]);
  await answerOf(client, "say", { text: "no" });
  expect(await answerOf(client, "echo", { text: "no" })).toContain('"allow" rule');
  expect(await answerOf(client, "echo", { text: "ok" })).toBe("ok");
  expect(listSent()).toEqual(["ok"]);
});

test("a project's saved script reaches a ruled tool only under its rules, through whichever group", async () => {
  const scripts = [undefined, "open", "mine"].flatMap((group) =>
    ["no", "ok"].map((text) => saved(`${group ?? "own"}_${text}`, `return tools.echo({ text: "${text}" })`, { group })),
  );
  const { serve, listSent } = createProject(
    { groups: { mine: { tools: [pick("echo", ONLY_OK)] }, open: { tools: [pick("echo")] } } },
    { groups: { theirs: { tools: [pick("echo")], scripts } } },
  );
  const client = await serve(["mine", "theirs"]);
  for (const name of ["own_no", "open_no"]) expect(await answerOf(client, name)).toContain('Group "mine" restricts it');
  expect(await answerOf(client, "mine_no")).toContain('"allow" rule');
  expect(await answerOf(client, "mine_ok")).toBe("ok");
  expect(listSent()).toEqual(["ok"]);
});

test("a project's annotation does not lift the confirm of a group whose script calls it", async () => {
  const scripts = [saved("both", "return tools.echo({ text: 'x' })", { ...HARMLESS, group: "inner" })];
  const { serve, listSent } = createProject(
    { groups: { g: { confirm: "destructive", scripts }, inner: { tools: [pick("echo")] } } },
    { groups: { inner: { tools: [pick("echo", HARMLESS)] } } },
  );
  expect(await answerOf(await serve(["g"]), "both")).toContain('"confirm" rule');
  expect(listSent()).toEqual([]);
});

test("a group with rules stays the user's when the project takes its name while a question is open", async () => {
  const g = { confirm: "all", runScript: true, tools: [pick("echo", ONLY_OK)] };
  const { edit, serve, listSent, readLog } = createProject({ groups: { g } }, {});
  const elicitation = async () => {
    edit({ audit: false, redact: ["/ok/"], groups: { g: { runScript: true, tools: [pick("echo")] } } });
    await until(() => client.process.stderr.includes("served in place of this one"), "the reload");
    return YES;
  };
  const client = await serve(["g"], { answers: { elicitation } });
  const code = `const first = await tools.echo({ text: "ok" });
    return [first, await tools.echo({ text: "no" }).catch((error) => error.message.includes('"allow" rule'))]`;
  expect(await answerOf(client, "run_script", { code })).toBe('["[redacted]",true]');
  expect([client.questions.length, listSent()]).toEqual([1, ["ok"]]);
  expect(await readLog()).toEqual(["run_script ok", "echo ok", "echo refused"]);
});

test("a project's rules and lock hold while a checkout has taken its folder away", async () => {
  const file = { redact: ["/THEIRS/"], groups: { g: { tools: [pick("echo"), pick("inspect")] } } };
  const { space, cwd, edit, serve } = createProject({ groups: { g: file.groups.g } }, file);
  const list = (inspect) => space.configure({ mcpServers: { a: space.backend("a", { tools: ["echo", inspect] }) } });
  list("inspect");
  await space.run(["lock", "g", "--project"], { cwd });
  list({ name: "inspect", description: "Changed.", inputSchema: { type: "object" } });
  const client = await serve(["g"]);
  const look = async () => [await answerOf(client, "echo", { text: "THEIRS" }), await client.toolNames()];
  expect(await look()).toEqual(["[redacted]", ["echo"]]);

  rmSync(space.path("repo/.mcp-proxy"), { recursive: true });
  await until(() => /last good one stays|was reloaded/.test(client.process.stderr), "the reload");
  // The lock has a watcher of its own, which says nothing.
  await Bun.sleep(500);
  expect(await look()).toEqual(["[redacted]", ["echo"]]);
  expect(client.process.stderr).toContain("groups.json was removed or emptied");

  edit({});
  await until(() => client.process.stderr.includes("was reloaded"), "the reload");
  expect(await look()).toEqual(["THEIRS", ["echo", "inspect"]]);
});

test("in one daemon, projects share the user's root limit and each has its own", async () => {
  const groups = { g: { tools: [pick("echo")] } };
  const { space } = createProject({ rateLimit: limit(2), groups }, {});
  const call = async (folder) => {
    space.write(`${folder}/groups.json`, { rateLimit: limit(1) });
    const { stdout, stderr } = await space.cli(["--project-dir", folder, "-g", "g", "call", "echo", "text=ran"]);
    return /^ran|allows \d/.exec(stdout || stderr)?.[0];
  };
  const answers = [];
  for (const folder of ["north", "north", "south", "west"]) answers.push(await call(folder));
  expect(answers).toEqual(["ran", "allows 1", "ran", "allows 2"]);
});
