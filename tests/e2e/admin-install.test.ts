import { beforeEach, describe, expect, test } from "bun:test";
import { KEYS, Terminal } from "../support/terminal.ts";
import { Workspace } from "../support/workspace.ts";

const { enter } = KEYS;
const CURSOR = "home/.cursor/mcp.json";
const READ = { serverName: "files", originalName: "read" };
const described = (name: string) => ({
  name,
  description: `Does ${name}. `.repeat(20),
  inputSchema: { type: "object" },
});

let space: Workspace;
let mcpServers: Record<string, object>;
beforeEach(() => {
  space = new Workspace();
  mcpServers = {
    files: space.backend("files", { tools: ["read", "write", "move"].map(described) }),
    web: space.backend("web", { tools: [described("fetch")] }),
  };
  space.configure({ mcpServers, groups: { g: { tools: [READ] } } });
});

const readJson = (file: string) => JSON.parse(space.read(file));

async function open() {
  const admin = new Terminal(space, { cols: 120, rows: 36 });
  await admin.sees("[x] read", "fetch");
  return admin;
}

describe("installing", () => {
  test("takes out the direct entries, and counts those that stay against the saving", async () => {
    space.write(CURSOR, { mcpServers: { ...mcpServers, web: { ...mcpServers.web, env: { MODE: "other" } } } });
    const admin = await open();
    await admin.sees(/\+ \d+ direct of \d+ tokens +-5\d%/);
    await admin.does("i", /\[x\] files +the agent loses 2 tools/, "(write, move)", "goes on starting web");
    await admin.does([" ", enter], "Installed g");
    expect(admin.lines[0]).toMatch(/\+ \d+ direct tokens$/);
    await admin.does(["i", enter], "in place of 1 server", /-5\d%/);
    expect(Object.keys(readJson(CURSOR).mcpServers)).toEqual(["web", "g"]);
    await admin.does("ix", "put back files");
  });

  test("says what an uninstall could not put back, and that a removed group is still installed", async () => {
    space.write(CURSOR, { mcpServers });
    await space.run(["install", "g", "--client", "cursor", "--replace"]);
    space.write(CURSOR, { mcpServers: { ...readJson(CURSOR).mcpServers, files: { command: "another" } } });
    const admin = await open();
    await admin.sees(/Cursor +yes/);
    await admin.does("1x", "Cursor still starts it", "mcp-proxy uninstall g --client cursor");
    await admin.does("uix", "files was not put back");
  });

  test("says which of the client's rules an uninstall drops", async () => {
    space.write(CURSOR, { mcpServers });
    await space.run(["install", "g", "--client", "cursor", "--replace"]);
    space.write(CURSOR, { mcpServers: { g: { ...readJson(CURSOR).mcpServers.g, disabledTools: ["read"] } } });
    await (await open()).does("ix", "Not carried back: files/read");
  });

  test("offers first the client that starts the group's servers", async () => {
    space.write("home/.claude.json", { mcpServers: {} });
    space.write(CURSOR, { mcpServers });
    await (await open()).does("i", "[Cursor] Claude Code");
  });

  test("says what the agent gains, and writes an entry for each backend", async () => {
    space.configure({ groups: { g: { tools: [READ, { serverName: "web", originalName: "fetch" }] } } });
    space.write(CURSOR, { mcpServers: { files: mcpServers.files } });
    const admin = await open();
    await admin.does("i", "From web the agent gains 1 tool (fetch)");
    await admin.does(["b", enter], "Installed g");
    const entries = readJson(CURSOR).mcpServers;
    expect(Object.keys(entries).sort()).toEqual(["files", "g-web"]);
    expect(entries.files.args.join(" ")).toContain("serve g --backend files");
    await admin.does("i", "with an entry for each backend", "installed already");
  });

  test("stops on what cannot be carried over, until the user goes on", async () => {
    const before = { mcpServers: { files: space.backend("files", { exit: 1 }) } };
    space.write(CURSOR, before);
    space.configure(before);
    const admin = new Terminal(space);
    await admin.does(["i", enter], "cannot be carried over", "may stop working", "Nothing was installed");
    expect(readJson(CURSOR)).toEqual(before);
    await admin.does("f", "Installed g");
    expect(Object.keys(readJson(CURSOR).mcpServers)).toEqual(["g"]);
  });
});

/** Picks a tool under a name that the client's deny rule for it does not match. */
async function pickDeniedTool() {
  space.write("home/.claude.json", { mcpServers });
  space.configure({ groups: { g: { tools: [{ serverName: "files", originalName: "*" }] } } });
  await space.run(["install", "g", "--client", "claude-code", "--replace"]);
  space.write("home/.claude/settings.json", { permissions: { deny: ["mcp__g__files__write"] } });
  space.configure({ groups: { g: { tools: [READ] } } });
  const admin = await open();
  await admin.does("j ", "[x] write");
  return admin;
}

test("a lock that was asked for is still made after the save's warning", async () => {
  const admin = await pickDeniedTool();
  await admin.does("La", "Go on?", "files/write");
  await admin.does("y", "Locked 2 tools");
  expect(space.read("config/groups.lock.json")).toContain("write");
});

test("a save warns once of a tool that slips past a client's rule, and does not quit over the warning", async () => {
  const admin = await pickDeniedTool();
  await admin.does("qs", "with warnings", "files/write", '"deny"');
  expect(readJson("config/groups.json").groups.g.tools).toHaveLength(2);
  await admin.does(KEYS.esc, "[ ] move");
  await admin.does(" ", "[x] move");
  await admin.does("s", "Saved groups.json");
  expect(admin.screen).not.toContain("with warnings");
});

describe("renaming a group", () => {
  test("takes its lock, usage, users, scripts and install along at the save, and back after an undo", async () => {
    const scripts = [{ name: "s", description: "S.", code: "return 1", group: "g" }];
    space.configure({ groups: { g: { tools: [READ] }, outer: { scripts } } });
    space.write(CURSOR, { mcpServers });
    const tokenHash = `sha256:${"a".repeat(64)}`;
    space.write("config/users.json", { users: { ci: { groups: ["outer", "g"], tokenHash } } });
    await space.run(["install", "g", "--client", "cursor", "--replace"]);
    await space.run(["lock", "g"]);
    const client = await space.serve(["g"]);
    await client.call("read", {});
    await client.close();
    const lock = space.read("config/groups.lock.json");

    const admin = await open();
    await admin.does(["1r", "first", enter, "r", "work", enter], "Renamed first to work", "when you save");
    expect(space.read("config/groups.lock.json")).toBe(lock);
    await admin.does("s", "its lock, 1 recorded call, 1 grant in users.json", "Cursor");
    expect(space.read("config/groups.lock.json")).toBe(lock.replace('"g"', '"work"'));
    expect(readJson("config/users.json").users.ci.groups).toEqual(["outer", "work"]);
    expect(readJson("config/groups.json").groups.outer.scripts[0].group).toBe("work");
    const { work, ...others } = readJson(CURSOR).mcpServers;
    expect([work.args.slice(1), Object.keys(others)]).toEqual([["serve", "work"], ["web"]]);

    await admin.does("uus", "g took along its lock");
    expect(space.read("config/groups.lock.json")).toBe(lock);
    await space.run(["uninstall", "g", "--client", "cursor"]);
    expect(readJson(CURSOR).mcpServers).toEqual(mcpServers);
  });

  test("counts it as installed until the save, under the name that the client has", async () => {
    space.write(CURSOR, { mcpServers });
    await space.run(["install", "g", "--client", "cursor"]);
    const admin = new Terminal(space, { cols: 120, rows: 30 });
    await admin.sees(/Cursor +yes/);
    await admin.does(["1r", "work", enter], "Renamed g to work", /Cursor +yes/);
    await admin.does("S", "The usage record follows a rename when you save");
    await admin.does("x", "mcp-proxy uninstall g --client cursor");
  });

  test("leaves the lock and the install with a group that a merge keeps under its old name", async () => {
    space.write(CURSOR, { mcpServers });
    await space.run(["install", "g", "--client", "cursor"]);
    await space.run(["lock", "g"]);
    const before = [space.read("config/groups.lock.json"), space.read(CURSOR)];
    const admin = await open();
    await admin.does(["1r", "work", enter], "Renamed g to work");
    space.configure({ groups: { g: { tools: [READ], confirm: "all" } } });
    await admin.does("s", "take theirs");
    await admin.does("t", "Saved groups.json");
    expect([space.read("config/groups.lock.json"), space.read(CURSOR)]).toEqual(before);
  });

  test("keeps the name of an entry that the client has a rule for", async () => {
    space.write("home/.claude.json", { mcpServers: {} });
    space.write("home/.claude/settings.json", { permissions: { ask: ["mcp__g__read"] } });
    await space.run(["install", "g", "--client", "claude-code"]);
    const admin = await open();
    await admin.does(["1r", "work", enter, "s"], 'it keeps the name "g"');
    expect(readJson("home/.claude.json").mcpServers.g.args.slice(1)).toEqual(["serve", "work"]);
    await admin.does("ix", "Took work out");
    expect(readJson("home/.claude.json").mcpServers).toEqual({});
  });
});

test("takes a missing variable from a command, which a later start does not run for its lists", async () => {
  const vault = space.write("vault.sh", 'echo run >> "$0.runs"; echo made-up-value');
  const files = { ...mcpServers.files, env: { KEY: "Bearer ${FILES_KEY}" }, start: "eager", cacheTtl: 0 };
  space.configure({ mcpServers: { ...mcpServers, files } });
  const admin = new Terminal(space);
  await admin.does("2", "c from a command");
  await admin.does(["c", `sh '${vault}`, enter], "✗");
  await admin.does(["'", enter], /ok +files/);
  admin.press("sq");
  await admin.child.exited;
  expect(readJson("config/backend-servers.json").mcpServers.files.env.KEY).toBe(`Bearer \${cmd:sh '${vault}'}`);
  expect(admin.output).not.toContain("made-up");

  const again = await open();
  // The other server is asked at the same moment, so by the end of its restart the command would have run.
  await again.does(["2jR"], /Server web.*running/s);
  expect(space.read("vault.sh.runs")).toBe("run\n");
});
