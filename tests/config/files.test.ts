import { beforeEach, expect, test } from "bun:test";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { listConfigFiles, loadConfig, resolveConfig } from "../../src/config/load.ts";
import { readSources } from "../../src/config/sources.ts";
import { updateFile } from "../../src/config/update-file.ts";
import { Workspace } from "../support/workspace.ts";
import { errorsOf } from "./resolved.ts";

const GROUPS = "config/groups.json";
let space: Workspace;
const location = (more) => ({ dir: space.configDir, cwd: space.dir, env: space.env, ...more });
const errors = () => errorsOf(loadConfig(location()));

beforeEach(() => {
  space = new Workspace();
});

test.each([undefined, "", " \r\n", "\uFEFF", "// nothing yet"])("%j is an empty config", (text) => {
  if (text !== undefined) space.write(GROUPS, text);
  const config = loadConfig(location());
  expect([[...config.groups.keys()], config.diagnostics]).toEqual([["all"], []]);
});

test("a byte-order mark, CRLF, comments and trailing commas change nothing, not even positions", () => {
  space.write(GROUPS, '\uFEFF{ "x": 1, /* a */\r\n  "groups": { "g": { "y": 2, }, }, // b\r\n}');
  expect(errors()).toEqual([expect.stringContaining("groups.json:1:3:"), expect.stringContaining("groups.json:2:22:")]);
});

test.each([
  [Buffer.from("\uFEFF{}", "utf16le"), "UTF-16"],
  [Buffer.from('{"groups": {"é": {}}}', "latin1"), "not in UTF-8"],
  ["{“groups”: {}}", "curly"],
  ["```json {} ```", "pasted"],
  ['{"groups":\u00a0{}}', "no-break"],
  ['{"$schema": "C:\\path"}', "backslash"],
  ['{"groups": {}\n "recordUsage": true}', "2:2: Not valid JSON: a comma"],
  ['{"$schema": unquoted-secret}', "must be in double quotes"],
])("case %# gets a message that names the cause", (content, cause) => {
  space.write(GROUPS, content);
  expect(errors()).toEqual([expect.stringContaining(cause)]);
  expect(errors()[0]).not.toContain("secret");
});

test("a folder or a pipe in a file's place is refused at once", () => {
  mkdirSync(space.path("config/backend-servers.json"));
  execFileSync("mkfifo", [space.path(GROUPS)]);
  expect(errors()).toEqual([expect.stringContaining("a folder"), expect.stringContaining("a pipe")]);
});

test.each(["groups.json", "backend-servers.json", ".env"])("%s as a broken link stops every group", (name) => {
  symlinkSync("moved", space.path("config", name));
  const { faults } = loadConfig(location()).groups.get("all");
  expect(faults).toMatchObject([{ message: "This is a link to moved, which does not exist." }]);
});

test("a broken link or a file on the way to a config folder is a fault, and a missing folder is not", () => {
  symlinkSync("moved", space.path("link"));
  space.write("file", "");
  const faultIn = (dir) => loadConfig(location({ projectDir: space.path(dir) })).faults[0]?.message;
  expect(faultIn("link/team")).toContain("link is a link to moved");
  expect(faultIn("file/team")).toMatch(/not a (folder|directory)/);
  expect(faultIn("no/team")).toBeUndefined();
});

test("an edit does not write through a broken link, or over what an editor saved meanwhile", async () => {
  symlinkSync(space.path("dotfiles/groups.json"), space.path(GROUPS));
  await expect(updateFile(space.path(GROUPS), () => "{}")).rejects.toThrow("does not exist");
  expect(existsSync(space.path("dotfiles"))).toBe(false);
  const change = () => space.write("other.json", "// theirs") && "{}";
  await expect(updateFile(space.path("other.json"), change)).rejects.toThrow("another program");
  expect(space.read("other.json")).toBe("// theirs");
});

test("an envFile that becomes a broken link keeps its values in a reload, and stops its backend at a start", () => {
  const envFile = space.write("config/a.env", "K=1");
  space.write("a.env", "K=the one in the working folder");
  space.configure({ mcpServers: { a: { command: "x", envFile: "a.env" } } });
  const first = readSources(location());
  rmSync(envFile);
  symlinkSync("moved", envFile);
  const reloaded = resolveConfig(location(), readSources(location(), first));
  expect(reloaded.backends.get("a").launch.env).toEqual({ K: "1" });
  expect(reloaded.diagnostics[0].message).toContain("keeps its last values");
  expect(loadConfig(location()).backends.get("a").launch.reason).toContain("link to moved");
});

test("backslashes in an env file stay as written, except in a double-quoted PEM key", () => {
  const values = ["C:\\Users\\new\\repos\\", "\\\\nas\\root", "CORP\\nancy"];
  const lines = values.map((value, i) => `V${i}="${value}"`);
  space.write("config/a.env", [...lines, 'PEM="-----BEGIN KEY-----\\nAA"'].join("\r\n"));
  space.configure({ mcpServers: { a: { command: "x", envFile: "a.env" } } });
  const { env } = loadConfig(location()).backends.get("a").launch;
  expect(Object.values(env)).toEqual([...values, "-----BEGIN KEY-----\nAA"]);
});

const repeat = (count, write) => Array.from({ length: count }, (_, i) => write(i)).join();

test.each([
  ["20,000 faults. The first is at", () => `{"groups":{"g":{"tools":[${"{},".repeat(499_000)}{}]}}}`],
  ["2,000,000 values", () => `{"groups":{"g":{"tools":[${"{},".repeat(5_500_000)}{}]}}}`],
  ["10,000 backends or groups", () => `{"groups":{${repeat(200_000, (i) => `"${i}":{}`)}}}`],
  ["10,000 keys", () => `{${'"a":0,'.repeat(2_000_000)}}`],
])("a 512 MB heap is enough to refuse more than %s", async (message, makeText) => {
  space.write(GROUPS, makeText());
  const { status, stdout } = await space.run(["validate"], { env: { NODE_OPTIONS: "--max-old-space-size=512" } });
  expect([status, stdout]).toEqual([1, expect.stringContaining(message)]);
  expect(stdout).toContain("1 error,");
});

test("16 MiB is the most", () => {
  space.write(GROUPS, "{}".padEnd(16 << 20));
  expect(errors()).toEqual([]);
  space.write(GROUPS, "{}".padEnd((16 << 20) + 1));
  expect(errors()).toEqual([expect.stringContaining("16 MiB")]);
});

test.each([
  [200, 0],
  [201, 1],
  [100_000, 1],
])("%d levels give %d errors", (levels, count) => {
  space.write("config/backend-servers.json", `{"other": ${"[".repeat(levels - 1)}${"]".repeat(levels - 1)}}`);
  expect(errors()).toEqual(Array(count).fill(expect.stringContaining("200 levels")));
});

test("variables come from .env, and an envFile lies under env", () => {
  space.write("config/.env", '\uFEFFNAME=a.env\r\n# note\r\nexport B="two words" # why\r\n');
  const envFile = space.write("config/a.env", "A=1\nB=overridden\n");
  space.configure({
    mcpServers: { a: { command: "x", envFile: "${NAME}", env: { B: "${B}" } }, b: { command: "x", envFile: "no.env" } },
  });
  const { backends, files } = loadConfig(location());
  expect(backends.get("a").launch.env).toEqual({ A: "1", B: "two words" });
  expect(backends.get("b").launch.reason).toContain("no.env does not exist");
  expect(files).toEqual(listConfigFiles(location()));
  expect(files).toEqual(expect.arrayContaining([envFile, space.path("config/.env"), space.path(GROUPS)]));
});

test("a .env in UTF-16 is named as the cause", () => {
  space.write("config/.env", Buffer.from("\uFEFFKEY=1", "utf16le"));
  space.configure({ mcpServers: { a: { command: "${KEY}" } } });
  expect(loadConfig(location()).backends.get("a").launch.reason).toContain("UTF-16");
});

test("a reload takes a project's new groups, but not its new backends", () => {
  const where = location({ projectDir: space.path("team") });
  const save = (word) => {
    space.write("team/backend-servers.json", { mcpServers: { a: { command: word, envFile: "a.env" } } });
    space.write("team/a.env", `K=${word}`);
    space.write("team/groups.json", { groups: { [word]: {} } });
  };
  save("old");
  const first = readSources(where);
  save("new");
  const config = resolveConfig(where, readSources(where, first));
  expect(config.backends.get("a").launch).toMatchObject({ command: "old", env: { K: "old" } });
  expect([...config.groups.keys()]).toEqual(["new", "all"]);
});
