import { beforeEach, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { protectedServer } from "../backend/oauth/mock-issuer.ts";
import { isAlive } from "../support/processes.ts";
import { KEYS, Terminal } from "../support/terminal.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

const { enter, tab, esc, ctrl } = KEYS;

let space: Workspace;
beforeEach(() => {
  space = new Workspace();
});

async function open(mcpServers: object, options = {}) {
  space.configure({ mcpServers, groups: { g: {} } });
  const admin = new Terminal(space, options);
  await admin.sees("Tools 0");
  return admin;
}

test("without a terminal, points to the commands for scripts", async () => {
  const { status, stdout, stderr } = await space.run(["admin"]);
  expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
  expect(stderr).toMatch(/needs a terminal[\s\S]*mcp-proxy import[\s\S]*mcp-proxy add"/);
});

test.each([
  ["q", (admin) => admin.press("q")],
  ["q and an answer", (admin) => admin.press("1n", "h", enter, "qd")],
  ["two Ctrl+C in a field", (admin) => admin.press("1n", "h", enter, "/", ctrl("c"), ctrl("c"))],
  ["SIGTERM", (admin) => admin.child.kill("SIGTERM")],
  ["SIGINT", (admin) => admin.child.kill("SIGINT")],
  ["SIGHUP", (admin) => admin.child.kill("SIGHUP")],
])("leaves the terminal clean and no backend behind after %s", async (_how, end) => {
  const admin = await open({ hung: space.backend("hung", { hang: true }) });
  const [pid] = await until(() => space.starts("hung").length > 0 && space.starts("hung"));
  end(admin);
  await admin.child.exited;
  await until(() => admin.emulator.buffer.active.type === "normal");
  expect(admin.screen.trim()).toBe("");
  expect(admin.emulator.modes).toMatchObject({ bracketedPasteMode: false, wraparoundMode: true });
  expect(admin.output.lastIndexOf("\x1b[?25h")).toBeGreaterThan(admin.output.lastIndexOf("\x1b[?25l"));
  const ECHO = 0o10;
  expect(admin.child.terminal.localFlags & ECHO).toBe(ECHO);
  expect(JSON.parse(space.read("config/groups.json"))).toEqual({ groups: { g: {} } });
  await until(() => !isAlive(pid));
});

test("shows where a file does not parse without its secrets, leaves it alone, and goes on once it is mended", async () => {
  const broken = '{ "mcpServers": {\n  "a": { "command": "x", "env": { "TOKEN": "hunter2-hunter2" "B": "c" } }\n} }';
  space.write("config/backend-servers.json", broken);
  const admin = new Terminal(space, { cols: 120 });
  await admin.does("sin\r", "backend-servers.json:2:62", '"TOKEN"', "^");
  expect(admin.output).not.toContain("hunter2");
  expect(space.read("config/backend-servers.json")).toBe(broken);
  space.configure({ mcpServers: { a: space.backend("a", { tools: ["echo"] }) } });
  await admin.sees("[x] echo");
  expect(admin.screen).not.toContain("Not valid JSON");
});

test("a hung and a failing backend hold up no key, and the failure and its log are on show", async () => {
  const admin = await open({
    hung: space.backend("hung", { hang: true }),
    bad: space.backend("bad", { stderr: "no database\x1b[2J here", exit: 3 }),
    good: space.backend("good", { tools: ["echo"] }),
  });
  await admin.does(["/", "echo", tab], "[x] good/echo", "FAIL bad", "..   hung");
  await admin.does(["zzz", tab], "Waiting for the tools of hung");
  await until(() => {
    admin.press(esc);
    return !admin.screen.includes("Waiting");
  });
  await admin.does("2j", "Server bad", "exited with code 3");
  await admin.does(enter, "Log of bad", "no database here");
});

test("an Esc that was typed ahead does not drop a pick that waits for its backend", async () => {
  const admin = await open({ slow: space.backend("slow", { tools: ["echo"], startDelayMs: 800 }) });
  await admin.does(["/", "ech", tab, esc, "s"], "[x] slow/echo", "Saved");
});

test("adds and edits a backend without ever showing its secrets", async () => {
  const admin = new Terminal(space);
  await admin.does("", "No MCP servers were found");
  await admin.does(["n", "no-such-program --api-key sk-first-secret 'two words'", enter, "db", enter], "Server db");
  await admin.does(["n", "DB_PASSWORD", enter, "second-secret", enter], "DB_PASSWORD = ••••");
  await admin.does([enter, KEYS.right, " -v"], /--api-key •+ 'two words' -v/);
  await admin.does([enter, "jj", enter, KEYS.right, "!", enter, "q"], "Name of the new group");
  await admin.does(["g", enter, "2 s"], "off  db", "Saved");
  expect(JSON.parse(space.read("config/backend-servers.json")).mcpServers.db).toEqual({
    command: "no-such-program",
    args: ["--api-key", "sk-first-secret", "two words", "-v"],
    env: { DB_PASSWORD: "second-secret!" },
    enabled: false,
  });
  expect(stripVTControlCharacters(admin.output)).not.toMatch(/first-secret|second-secret/);
});

test("keeps a mistyped path in its prompt, to be corrected", async () => {
  space.write("servers.json", { mcpServers: { found: space.backend("found") } });
  const admin = await open({});
  await admin.does(["f", "servers.jso", enter], "neither a client nor a file", "File to import from: servers.jso");
  await admin.does(["n", enter], "[x] found");
});

test("puts the cursor on a server that was just imported or added", async () => {
  space.write("home/.cursor/mcp.json", { mcpServers: { second: space.backend("second") } });
  const admin = await open({ first: space.backend("first") });
  await admin.does(["2n", enter], "Imported 1 server", />\S+ +second/);
  await admin.does(["nn", "no-such-program", enter, "third", enter, "qx"], "Removed third");
});

test("removes a backend with its entries, as one step to undo", async () => {
  const admin = await open({ a: space.backend("a", { tools: ["echo"] }) });
  await admin.does(["/", "echo", tab, esc, "2x"], "Removed a, and its entries in g", "None yet");
  await admin.does("u", "[x] a/echo");
});

test("takes out a client's direct entry unless told to keep it, and puts it back", async () => {
  const mcpServers = { a: space.backend("a", { tools: ["echo"] }) };
  const file = space.write("home/.cursor/mcp.json", { mcpServers });
  const names = () => Object.keys(JSON.parse(space.read(file)).mcpServers);
  const admin = await open(mcpServers);
  await admin.does(["/", "echo", tab, esc, "i"], "[x] a ", '- "a"');
  await admin.does(" ", "[ ] a ", '+ "g"');
  await admin.does(" ", "[x] a ");
  await admin.does(enter, "Installed g in Cursor");
  expect(names()).toEqual(["g"]);
  await admin.does("ix", "put back a");
  expect(names()).toEqual(["a"]);
});

test("with a project, edits a group in the file that defines it, and puts a new one in the project's", async () => {
  const admin = await open({ a: space.backend("a", { tools: ["echo"] }) }, { args: ["--project"] });
  await admin.does(["/", "echo", tab, esc, "s"], "Saved");
  expect(existsSync(space.path(".mcp-proxy/groups.json"))).toBe(false);
  await admin.does(["1n", "team", enter], "Made the group team");
  await admin.does("s", "Saved");
  expect(Object.keys(JSON.parse(space.read(".mcp-proxy/groups.json")).groups)).toEqual(["team"]);
});

test("follows the terminal's size, runs a key from the help, and obeys NO_COLOR", async () => {
  const tools = [
    { name: "wide", description: "日本語 🎉 \x1b]0;title\x07\x1b[31mtext", inputSchema: { type: "object" } },
  ];
  const catalog = space.write("catalog.json", { tools });
  const admin = await open({ a: space.backend("a", { catalog }) }, { env: { NO_COLOR: "1", CI: "true" } });
  await admin.sees("日本語 🎉 text");
  admin.resize(120, 36);
  await admin.sees("Installed in", '"inputSchema"');
  admin.resize(60, 20);
  await admin.sees("[3 Catalogue]");
  expect(admin.lines.at(-1)).toContain("q quit");
  await admin.does(["?/", "go to the servers", enter], "[2 Servers]");
  admin.resize(20, 6);
  await admin.sees("The admin needs");
  expect(admin.output.replaceAll("\x1b", "ESC")).not.toMatch(/ESC\[(?:\d+;)*(?:3[0-8]|4[0-8]|9\d)(?:;\d+)*m/);
  expect(admin.output).not.toContain("\x1b]0");
});

test("signs in to a remote backend by a pasted address, and out again", async () => {
  const { server } = await protectedServer();
  const admin = await open({ api: { url: server.url } }, { env: { BROWSER: "true" } });
  await admin.sees("AUTH api");
  await admin.does("2R", "Finish in your browser");
  const [page] = /http:\S+/.exec(admin.lines.join(""));
  const address = (await fetch(page, { redirect: "manual" })).headers.get("location");
  await admin.does(["nonsense", enter], "✗");
  await admin.does([KEYS.paste(address), enter], "Signed in to api", "[ ] echo");
  await admin.does("O", "Signed out of api", "AUTH api");
});

test("filters the servers to import, and keeps the ticks of those out of sight", async () => {
  const mcpServers = Object.fromEntries(["alpha", "beta", "gamma"].map((name) => [name, space.backend(name)]));
  space.write("home/.cursor/mcp.json", { mcpServers });
  const admin = new Terminal(space);
  await admin.does(["/", "beta", enter, "a"], "> [ ] beta", "the 2 ticked");
  await admin.does([enter, "g", enter, "/", KEYS.ctrl("s")], "Saved");
  expect(Object.keys(JSON.parse(space.read("config/backend-servers.json")).mcpServers)).toEqual(["alpha", "gamma"]);
});
