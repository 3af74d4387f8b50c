import { beforeEach, expect, test } from "bun:test";
import { statSync } from "node:fs";
import { KEYS, Terminal } from "../support/terminal.ts";
import { Workspace } from "../support/workspace.ts";

const { enter, esc, ctrl } = KEYS;
const inputSchema = { type: "object", properties: { keep: { type: "string" }, drop: { type: "string" } } };
const TOOLS = [
  { name: "look", description: "Reads one file from the disk.", inputSchema, annotations: { readOnlyHint: true } },
  { name: "wipe", description: "Deletes a folder.", inputSchema, annotations: { destructiveHint: true } },
  { name: "touch", description: "Makes a file.", inputSchema },
];
const EVERYTHING = { serverName: "files", originalName: "*", prefix: "" };

let space: Workspace;
beforeEach(() => {
  space = new Workspace();
});

const group = () => JSON.parse(space.read("config/groups.json")).groups.g;

async function open(g: object = { tools: [EVERYTHING] }, options = {}) {
  const mcpServers = {
    files: space.backend("files", { tools: TOOLS }),
    github: space.backend("github", { tools: ["list_issues"] }),
  };
  space.configure({ mcpServers, groups: { g } });
  const admin = new Terminal(space, options);
  await admin.sees("touch", "list_issues");
  return admin;
}

test("sets and resets each of a group's settings, and refuses a value that the config would", async () => {
  const admin = await open();
  await admin.does([",", enter], "Settings of g", "[read-only]", "1 of 4 tools");
  await admin.does(["j", enter, "j", enter], /Exposure +compact/);
  await admin.does(["j", enter, "0", enter], "✗", "maxResultChars");
  await admin.does([ctrl("u"), "20,000", enter, "j", enter, "Be brief.\nAsk first.", enter, "qs"], "Saved");
  const settings = {
    readOnly: true,
    exposure: "compact",
    maxResultChars: 20_000,
    instructions: "Be brief.\nAsk first.",
  };
  expect(group()).toEqual({ tools: [EVERYTHING], ...settings });
  await admin.does(",xjxjxjxq", "3 of 4 tools");
  await admin.does("s", "Saved");
  expect(group()).toEqual({ tools: [EVERYTHING] });
});

test.each([80, 120])("marks what a tool can do, beside its description, in %d columns", async (cols) => {
  const admin = await open(undefined, { cols, rows: 36 });
  await admin.sees(/look +Reads one file.* ro /, /wipe +Deletes a folder.* !! /, /touch +Makes a file\. +\d/);
  // Tools that are named as their server names them cost no less than the server does.
  await admin.does("1j", /4 of 4 tools +~\d+ tokens/);
});

test("overrides an annotation, and leaves nothing behind when it is reset", async () => {
  const entry = { serverName: "files", originalName: "touch" };
  const admin = await open({ tools: [entry] });
  await admin.does(["/touch", enter, "A", enter, "qs"], /touch +read-only/, "Saved");
  expect(group().tools).toEqual([{ ...entry, annotations: { readOnlyHint: true } }]);
  await admin.does("Ax", "Reset readOnlyHint");
  await admin.does("qs", "Saved");
  expect(group().tools).toEqual([entry]);
});

const TOUCH = { serverName: "files", originalName: "touch" };

test.each([
  ["a pattern", [EVERYTHING], [EVERYTHING]],
  ["an entry", [TOUCH], []],
  ["no entry", [], []],
])("lets a tool with %s into a read-only group by marking it, and by no other change", async (_kind, tools, others) => {
  const admin = await open({ readOnly: true, tools });
  await admin.sees("wipe");
  await admin.does(["gjjj", enter], "Tool files/touch", "is not marked so. A changes its mark.");
  await admin.does(["Aj", enter], "touch cannot be changed");
  await admin.does(["k", enter, "qs"], "Saved");
  expect(group().tools).toEqual([...others, { ...TOUCH, annotations: { readOnlyHint: true } }]);
});

test("maps the last trial's result as the expression is typed, without another call", async () => {
  const admin = await open();
  await admin.does(["/look", enter, "p", '{"keep": "wheat", "drop": "chaff"}', enter, "t"], "✓ ok");
  await admin.does(["qM", "$uppercase(keep)"], "Backend sent", "chaff", "WHEAT", /\d+ → \d+ bytes/);
  expect(space.received("files", "tools/call")).toHaveLength(1);
  await admin.does([enter, "t"], /✓ ok in \d+ ms, \d+ → \d+ bytes/, "WHEAT");
});

test("keeps a trial's arguments and result out of another group, whose rules may differ", async () => {
  const admin = await open();
  await admin.does(["/look", enter, "p", '{"keep": "wheat"}', enter, "t"], "✓ ok");
  await admin.does("q", "4 shows the last result");
  await admin.does([esc, "1j3", enter, "4"], "all › files__look", "No result yet");
  await admin.does("p", "Arguments for files__look");
  expect(admin.screen).not.toContain("wheat");
});

test("opens the schema selected, so that typing replaces it", async () => {
  const admin = await open();
  await admin.does(["/look", enter, "I", '{"type": "object"}', enter, "s"], "Saved");
  expect(group().tools[1].inputSchema).toEqual({ type: "object" });
});

test("takes a pattern that names its server", async () => {
  const admin = await open({});
  await admin.does(["n", "gitlab/*"], 'no server named "gitlab"');
  await admin.does([ctrl("u"), "github/*", enter, "s"], "Saved");
  expect(group().tools).toEqual([{ serverName: "github", originalName: "*" }]);
});

test("puts a missing variable in .env without showing it, and sets a server's timeout", async () => {
  const files = { ...space.backend("files", { tools: TOOLS }), env: { KEY: "${FILES_KEY}" } };
  space.configure({ mcpServers: { files }, groups: { g: {} } });
  const admin = new Terminal(space);
  await admin.does("2", "FILES_KEY is not set", "v set variable");
  await admin.does(["v", "made-up #value", enter], "Saved FILES_KEY", /ok +files/);
  expect(space.read("config/.env")).toBe("FILES_KEY='made-up #value'\n");
  expect(statSync(space.path("config/.env")).mode & 0o777).toBe(0o600);
  expect(admin.output).not.toContain("made-up");
  await admin.does(["eG", enter, "90", enter, "qs"], "Saved backend-servers.json");
  expect(JSON.parse(space.read("config/backend-servers.json")).mcpServers.files).toEqual({ ...files, timeout: 90 });
});

test("counts each failed server as a problem, and gives its cause first", async () => {
  const failing = (name: string) => space.backend(name, { stderr: `Error: no ${name} database`, exit: 3 });
  space.configure({ mcpServers: { a: failing("a"), b: failing("b") }, groups: { g: {} } });
  const admin = new Terminal(space);
  await admin.does("2", "2 problems", /Server a ─.*\n.*│ Error: no a database/);
  await admin.does("!", "Server a: Error: no a database", "Server b: Error: no b database");
});

test("says when a file that broke can be read again", async () => {
  const admin = await open();
  const sound = space.read("config/groups.json");
  space.write("config/groups.json", "{");
  await admin.sees("Not valid JSON");
  space.write("config/groups.json", sound);
  await admin.sees("groups.json can be read again");
  expect(admin.screen).not.toContain("Not valid JSON");
});

test("keeps the cursor on its row while a slower server's rows arrive above it", async () => {
  const slow = space.backend("slow", { tools: ["early"], startDelayMs: 1000 });
  space.configure({ mcpServers: { slow, files: space.backend("files", { tools: TOOLS }) }, groups: { g: {} } });
  const admin = new Terminal(space);
  await admin.sees("touch");
  await admin.does(["/wipe", esc, esc], "early", /> \[ \] wipe/);
});

test("takes a long run of keys that arrive at once", async () => {
  const admin = await open();
  const description = "A long description. ".repeat(30).trim();
  await admin.does(["jk".repeat(40), "/look", enter, "jk".repeat(40), "ge", description, enter, "s"], "Saved");
  expect(group().tools[1].description).toBe(description);
});

test("changes a setting of the user's own group while a project's folder is named", async () => {
  space.write("project/groups.json", { groups: {} });
  const admin = await open(undefined, { args: ["--project-dir", space.path("project")] });
  await admin.does([",jj", enter, "500", enter, "qs"], "Saved");
  expect(group().maxResultChars).toBe(500);
});

function openInProject(groups: object, g?: object) {
  space.write("project/groups.json", groups);
  space.write("project/backend-servers.json", { mcpServers: { db: space.backend("db", { tools: ["query"] }) } });
  return open(g, { args: ["--project-dir", space.path("project")] });
}

test("removes a project's server from the project's groups, and leaves the user's rules for it", async () => {
  const tools = [{ serverName: "db", originalName: "query", confirm: true }];
  const admin = await openInProject({ groups: { p: { tools } } }, { tools });
  await admin.does("2Gx", "Removed db, and its entries in p.");
  await admin.does("s", "Saved");
  expect(group()).toEqual({ tools });
});

test("shows that the project keeps an audit log when the user does not", async () => {
  const admin = await openInProject({ audit: true });
  await admin.does(",", /Audit log +in this project: yes/);
});

test("warns of a secret that is typed into the project's file", async () => {
  const admin = await openInProject({});
  await admin.does(["2Gen", "REGION", enter, "eu-west-1", enter], "Set REGION for db. u undoes it.");
  await admin.does(["n", "API_KEY", enter, "made-up-key-123", enter], "puts a secret in the project's file");
  await admin.does(["qgen", "API_KEY", enter, "made-up-key-456", enter], "Set API_KEY for files. u undoes it.");
});

test("leaves a setting as it is when its field is not changed", async () => {
  const admin = await open({ instructions: "" });
  await admin.does([",jjj", enter, enter, "qs"], "nothing to save");
});

test("counts a pattern's prefix among the user's changes only if the user wrote it", async () => {
  const wide = { cols: 120, rows: 30 };
  const plain = await open({ tools: [{ serverName: "files", originalName: "*" }] }, wide);
  await plain.sees('"name": "files__look"');
  expect(plain.screen).not.toContain("Your changes");
  const prefixed = await open({ tools: [{ ...EVERYTHING, prefix: "f_" }] }, wide);
  await prefixed.sees("Your changes", "was look");
});

test("says how many problems its list leaves out", async () => {
  const gone = Array.from({ length: 203 }, (_, i) => ({ serverName: "github", originalName: `gone_${i}` }));
  space.configure({ mcpServers: { github: space.backend("github") }, groups: { g: { tools: gone } } });
  const admin = new Terminal(space);
  await admin.sees("203 problems");
  await admin.does("!", "Problems", "gone_0");
  await admin.does("G", "and 3 more");
});
