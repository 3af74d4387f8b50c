import { expect, test } from "bun:test";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "../support/client.ts";
import { ShellWorkspace } from "../support/daemon.ts";
import { ROOT } from "../support/processes.ts";
import { startService } from "../support/service.ts";
import { until } from "../support/until.ts";

const FILESYSTEM = join(ROOT, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
const YES = { action: "accept", content: { approve: true } };
const answering = (elicitation) => ({ answers: { elicitation } });

/** The guide's own config, on the real filesystem server. */
function setUpGuide() {
  const space = new ShellWorkspace();
  const at = (path) => join(space.home, "project", path);
  for (const file of ["out/a.txt", "src/a.txt", "../private.txt"]) space.write(at(file), "text");
  space.configure({ mcpServers: { files: { command: "node", args: [FILESYSTEM, space.home] } } });
  space.write(
    "config/groups.json",
    /```jsonc\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/guide/03-rules.md"), "utf8"))[1],
  );
  return { space, at };
}

function setUp(group, entry = {}, definition = {}) {
  const space = new ShellWorkspace();
  const inputSchema = { type: "object", properties: { q: {}, key: {} } };
  const catalog = space.write("catalog.json", { tools: [{ name: "t", inputSchema, ...definition }] });
  const groups = { g: { ...group, tools: [{ serverName: "a", originalName: "t", ...entry }] } };
  space.configure({ mcpServers: { a: space.backend("a", { catalog }) }, groups });
  return { space, groups, sent: () => space.received("a", "tools/call") };
}

test("the guide's agent reads its project, and writes only inside out", async () => {
  const { space, at } = setUpGuide();
  symlinkSync(at("src"), at("out/link"));
  symlinkSync(at("src"), at("out/caf\u00e9"));
  symlinkSync("../src/new.txt", at("out/dangling"));
  symlinkSync("loop", at("out/loop"));
  const client = await space.serve(
    ["overnight"],
    answering(() => YES),
  );
  const refused = async (name, args) => expect(textOf(await client.call(name, args))).toContain('"allow" rule');
  const escapes = [
    "/../src/x",
    "/link/x",
    "/link/new/x",
    "/cafe\u0301/x",
    "/dangling",
    "/loop",
    "-2/x",
    "/link ",
    "/link./x",
    "/..'",
    "/x\0",
    "/..\\x",
  ];
  for (const path of [...escapes.map((rest) => at("out") + rest), "out/x", "~/project/out/x", [], 5])
    await refused("write_file", { path, content: "" });
  await refused("read_multiple_files", { paths: [at("src/a.txt"), at("../private.txt")] });
  await refused("read_multiple_files", { paths: [] });
  await refused("move_file", { source: at("src/a.txt"), destination: at("out/b.txt") });
  await refused("move_file", { source: at("out/a.txt"), destination: at("out/link/b.txt") });
  expect(client.questions).toEqual([]);

  await client.call("write_file", { path: at("out/new.txt"), content: "written" });
  await client.call("move_file", { source: at("out/new.txt"), destination: at("out/moved.txt") });
  expect(textOf(await client.call("read_multiple_files", { paths: [at("out/moved.txt"), at("src/a.txt")] }))).toContain(
    "written",
  );
  expect(client.questions).toHaveLength(1);
  expect((await space.run(["describe-group", "overnight"])).stdout).toMatch(
    /allow: source.*confirm:.*rateLimit: 120 calls/s,
  );
});

test("under passes a folder whose own name ends in a dot, and says why a path inside cannot be checked", async () => {
  const { space, at } = setUpGuide();
  const folder = at("Acme Inc.");
  space.write(`${folder}/a.txt`, "text");
  symlinkSync(at("src"), `${folder}/link`);
  const allow = { path: { under: [folder, at("draft ")] } };
  space.write("config/groups.json", { groups: { g: { tools: [{ serverName: "files", originalName: "*", allow }] } } });
  const client = await space.serve(["g"]);
  const inspect = async (path) => textOf(await client.call("files__get_file_info", { path }));
  expect(await inspect(`${folder}/a.txt`)).toContain("isFile: true");
  expect(await inspect(folder)).toContain("isDirectory: true");
  for (const path of [`${folder}/link./a.txt`, `${folder}./a.txt`, at("draft "), at("draft /")])
    expect(await inspect(path)).toContain("ends in a dot");

  const long = "x".repeat(300);
  for (const path of [`${folder}/${long}`, `${folder}/${long}/a.txt`])
    expect(await inspect(path)).toContain("has a name that is too long");
  for (const path of [at(`src/${long}`), at(`none/${long}`), `${folder}/link/${long}`])
    expect(await inspect(path)).toContain("is outside");
});

test("a pattern beside under sees a path as the backend does, however it is spelt", async () => {
  const { space, at } = setUpGuide();
  for (const file of [".env", "keys/a.txt"]) space.write(at(file), "private");
  const not = { pattern: "\\.env$|/project/keys/" };
  const allow = { path: { under: "~/project", not }, paths: { under: "~/project", items: { not } } };
  const tools = [{ serverName: "files", originalName: "read_*", prefix: "", allow }];
  space.write("config/groups.json", { groups: { g: { tools } } });
  const client = await space.serve(["g"]);
  for (const path of ["/.env/", "/.env/.", "//keys/a.txt", "/./keys/a.txt"].map((rest) => at("") + rest)) {
    expect(textOf(await client.call("read_text_file", { path }))).toContain('"allow" rule');
    expect(textOf(await client.call("read_multiple_files", { paths: [path] }))).toContain('"allow" rule');
  }
  expect(textOf(await client.call("read_text_file", { path: `${at("src")}/./a.txt` }))).toBe("text");
});

test.each([
  ["constant", { value: "${PLACE}" }],
  ["default", { default: "${PLACE}" }],
])("a refusal does not quote the variable in a %s", async (type, value) => {
  const argumentMapping = { type: "template", mappings: { q: { type, ...value } } };
  const { space } = setUp({}, { argumentMapping, allow: { q: { under: "~/out" } } });
  const client = await space.serve(["g"], { env: { PLACE: space.path("north") } });
  const refusal = textOf(await client.call("t"));
  expect(refusal).toContain(`The ${type} that the config gives it does not pass`);
  expect(refusal).not.toContain("north");
  if (type === "default") expect(textOf(await client.call("t", { q: space.path("south") }))).toContain("south");
});

test("a link that is made while the question is open is caught", async () => {
  const { space, at } = setUpGuide();
  const client = await space.serve(
    ["overnight"],
    answering(() => symlinkSync(at("src"), at("out/sub")) ?? YES),
  );
  const result = await client.call("move_file", { source: at("out/a.txt"), destination: at("out/sub/b.txt") });
  expect([textOf(result), existsSync(at("src/b.txt"))]).toEqual([
    expect.stringContaining("a link in it leads outside"),
    false,
  ]);
});

test("add copies the rules that the tool has from its pattern, and mcp-cli needs a named group", async () => {
  const { space, at } = setUpGuide();
  await space.run(["refresh"]);
  await space.run(["add", "overnight", "files/read_text_file"]);
  const read = (file, ...flags) => space.cli([...flags, "call", "read_text_file", JSON.stringify({ path: at(file) })]);
  expect((await read("src/a.txt", "-g", "overnight")).stdout).toBe("text\n");
  expect((await read("../private.txt", "-g", "overnight")).stderr).toContain('"allow" rule');
  expect((await read("../private.txt")).stderr).toContain("must name its group");
});

test.each(["legacy", "modern"])(
  "only a yes runs a %s client's call, and a no does not use up the limit",
  async (era) => {
    const { space, sent } = setUp({ confirm: "all", rateLimit: { calls: 1, seconds: 600 } });
    const answers = [
      { action: "decline", content: { approve: true } },
      { action: "accept" },
      { action: "accept", content: { approve: "true" } },
      YES,
    ];
    const client = await space.serve(["g"], { era, ...answering(() => answers.shift()) });
    for (let i = 0; i < 3; i++) expect(textOf(await client.call("t"))).toContain('"confirm" rule');
    const both = await Promise.all([client.call("t"), client.call("t")]);
    expect([textOf(both[1]), sent().length, client.questions.length]).toEqual([
      expect.stringContaining('"rateLimit" rule'),
      1,
      4,
    ]);
  },
);

test("the refusal says why a client could not ask", async () => {
  const { space } = setUp({ confirm: "all" });
  const client = await space.serve(
    ["g"],
    answering(() => Promise.reject(new Error("There is no terminal."))),
  );
  expect(textOf(await client.call("t"))).toMatch(/"confirm" rule.*There is no terminal/);
});

test("an approval works once, for the call that was asked about", async () => {
  const { space, sent } = setUp({ confirm: "all" });
  const client = await space.serve(["g"], { era: "modern", ...answering(() => YES) });
  const send = (q, more) => client.send("tools/call", { name: "t", arguments: { q }, ...more }).reply;
  const inputResponses = { "input-1": YES };
  const { requestState } = (await send(1, { inputResponses })).result;
  await send(2, { requestState, inputResponses });
  await send(1, { requestState: 'mcp-proxy:x["a","y"]', inputResponses });
  expect(sent()).toEqual([]);
  for (let i = 0; i < 2; i++) await send(1, { requestState, inputResponses });
  expect(sent()).toHaveLength(1);
});

test("an answer to a question that the client has not been sent yet counts for nothing", async () => {
  const space = new ShellWorkspace();
  const entry = (originalName, confirm) => ({ serverName: "a", originalName, confirm });
  const g = { runScript: true, tools: [entry("echo", true), entry("slow", false), entry("inspect", false)] };
  space.configure({ mcpServers: { a: space.backend("a") }, groups: { g } });
  const client = await space.serve(["g"], { era: "modern", ...answering(() => YES) });
  const listSent = () => space.received("a", "tools/call").map(({ params }) => params.arguments.text ?? params.name);
  const code = `const first = tools.echo({ text: "first" });
    await tools.slow();
    await Promise.all([first, tools.echo({ text: "second" }), tools.inspect()]);`;
  const send = (more) => client.send("tools/call", { name: "run_script", arguments: { code }, ...more }).reply;
  const { requestState, inputRequests } = (await send({})).result;
  expect(Object.keys(inputRequests)).toEqual(["input-1"]);
  await until(() => listSent().includes("inspect"), "the second question to come up");
  const { result } = await send({ requestState, inputResponses: { "input-1": YES, "input-2": YES } });
  expect(result.inputRequests["input-2"].params.message).toContain("second");
  expect(listSent()).not.toContain("second");
});

test("the question hides no argument behind a long one, and shows no secret", async () => {
  const argumentMapping = { type: "template", mappings: { key: { type: "constant", value: "${API_KEY}" } } };
  const { space } = setUp({ confirm: "all" }, { argumentMapping });
  let message = "";
  const options = answering((params) => {
    ({ message } = params);
    return YES;
  });
  const client = await space.serve(["g"], { ...options, env: { API_KEY: "tok-1a2b3c4d5e" } });
  await client.call("t", { q: "x".repeat(200_000), last: "a\u202eb tok-1a2b3c4d5e" });
  expect(message).toContain('"key":"${API_KEY}"');
  expect(message).toContain('"last":"a<U+202E>b [redacted]"');
  expect(message.length).toBeLessThan(66_000);
});

test("a call is held to a rule that is added while its question is open", async () => {
  const { space, groups, sent } = setUp({ confirm: "all" });
  const client = await space.serve(
    ["g"],
    answering(async () => {
      groups.g.tools[0].allow = { q: { const: 2 } };
      space.configure({ groups });
      await until(async () => (await client.tools())[0].inputSchema.required, "the reload");
      return YES;
    }),
  );
  expect([textOf(await client.call("t", { q: 1 })), sent()]).toEqual([expect.stringContaining('"allow"'), []]);
});

test("the root's rules hold while groups.json is empty", async () => {
  const { space, sent } = setUp({});
  space.write("config/groups.json", { confirm: "all" });
  const client = await space.serve(["all"]);
  await client.tools();
  space.write("config/groups.json", "");
  await until(() => /last good one stays|was reloaded/.test(client.process.stderr), "the reload");
  expect([textOf(await client.call("a__t")), sent()]).toEqual([expect.stringContaining('"confirm"'), []]);
});

test("a tool that wants a person is confirmed only when a helper calls it", async () => {
  const { space } = setUp({ exposure: "search" }, {}, { _meta: { "anthropic/requiresUserInteraction": true } });
  const client = await space.serve(["g"]);
  expect((await client.call("t")).isError).toBeUndefined();
  expect(textOf(await client.call("invoke_tool", { tool_name: "t" }))).toContain('"confirm" rule');
});

test("a slow pattern fails its own call", async () => {
  const client = await setUp({}, { allow: { q: { pattern: "^(a+)+$" } } }).space.serve(["g"]);
  const slow = client.call("t", { q: `${"a".repeat(60)}!` });
  expect(textOf(await client.call("t", { q: "a" }))).toBe('{"q":"a"}');
  expect(textOf(await slow)).toMatch(/"allow" rule.*was stopped/);
});

test("a token's count survives a new session and a reload", async () => {
  const { space, groups, sent } = setUp({ rateLimit: { calls: 1, seconds: 600 } });
  const service = await startService(space, ["serve", "g"]);
  const first = service.client({ era: "legacy" });
  await first.initialize();
  await first.call("t");
  groups.g.tools[0].name = "renamed";
  space.configure({ groups });
  await until(async () => (await first.toolNames()).includes("renamed"), "the reload");
  for (const era of ["legacy", "modern"]) {
    const client = service.client({ era });
    await client.initialize();
    expect(textOf(await client.call("renamed"))).toContain('"rateLimit" rule');
  }
  expect(sent()).toHaveLength(1);
});

test("suggest keeps a pattern's rules on the tools that it takes from it", async () => {
  const { space, sent } = setUp(
    {},
    { originalName: "t*", allow: { key: { enum: ["ok"] } }, rateLimit: { calls: 20, seconds: 600 } },
  );
  const client = await space.serve(["g"]);
  for (let count = 0; count < 20; count++) await client.call("a__t", { key: "ok" });
  await client.close();
  await space.run(["suggest", "g", "--write", "lean"]);
  const lean = await space.serve(["lean"]);
  expect(Object.keys((await lean.tools())[0].inputSchema.properties)).toEqual(["key"]);
  expect(textOf(await lean.call("a__t", { key: "other" }))).toContain('"allow"');
  for (let count = 0; count < 20; count++) await lean.call("a__t", { key: "ok" });
  expect(textOf(await lean.call("a__t", { key: "ok" }))).toContain('"rateLimit"');
  expect(sent()).toHaveLength(40);
});

test("compact keeps a rule that only the description can show", async () => {
  const entry = { allow: { q: { const: 1 } }, argumentMapping: { type: "jsonata", expression: "$" } };
  const { space } = setUp({ exposure: "compact" }, entry, { description: "Finds things. It is quick." });
  const [tool] = await (await space.serve(["g"])).tools();
  expect(tool.description).toBe('Finds things. The server must get "q". It must match {"const":1}');
});
