// These run npm with the user's own settings, and need its registry or a warm cache.
import { expect, test } from "bun:test";
import { cpSync, existsSync, readdirSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { afterTest } from "../support/clean-up.ts";
import { Client, textOf } from "../support/client.ts";
import { ROOT, Running } from "../support/processes.ts";
import { Workspace } from "../support/workspace.ts";

const TIMEOUT_MS = 600_000;
const INSTALLED = "prefix/lib/node_modules/mcp-group-proxy";

function start(cwd: string, env: NodeJS.ProcessEnv, command: string, args: string[]) {
  const running = new Running(command, args, { cwd, env });
  afterTest(() => running.stop());
  return running;
}

/** Runs a command as if typed in a new terminal: without the variables and PATH entries that `npm test` adds. */
async function type(space: Workspace, folder: string, command: string, ...args: string[]) {
  const own = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_)|npm_config_\w*prefix$|GIT_)/.test(name),
  );
  const PATH = space.env.PATH?.split(":").filter((entry) => !entry.includes("node_modules"));
  const env = { ...Object.fromEntries(own), PATH: PATH?.join(":"), npm_config_prefer_offline: "true" };
  const { status, stdout, stderr } = await start(space.path(folder), env, command, args).finished;
  if (status !== 0) throw new Error(`${command} ${args.join(" ")} exited with ${status}:\n${stdout}${stderr}`);
  return stdout;
}

/** The working tree, uncommitted changes included, with nothing installed or built. */
function freshClone() {
  const space = new Workspace();
  const filter = (path: string) => ![".git", "node_modules", "dist"].includes(relative(ROOT, path));
  cpSync(ROOT, space.path("clone"), { recursive: true, filter });
  return space;
}

/** Uses what is loaded late too (JSONata's worker, the tokenizer), since a bundle can lack just that. */
async function expectInstalledCommandsToWork(space: Workspace) {
  rmSync(space.path("clone"), { recursive: true });
  const argumentMapping = { type: "jsonata", expression: '{ "text": $uppercase(text) }' };
  space.configure({
    mcpServers: { a: space.backend("a") },
    groups: { g: { tools: [{ serverName: "a", originalName: "echo", name: "shout", argumentMapping }] } },
  });
  const installed = (name: string, ...args: string[]) =>
    start(space.dir, space.env, space.path("prefix/bin", name), args);

  const client = await new Client(installed("mcp-proxy", "serve", "g")).open();
  expect(await client.toolNames()).toEqual(["shout"]);
  expect(textOf(await client.call("shout", { text: "installed" }))).toBe("INSTALLED");
  expect((await installed("mcp-proxy", "describe-group", "g").finished).stdout).toMatch(/shout.*\d/);
  expect((await installed("mcp-cli", "--help").finished).stdout).toContain("mcp-cli");

  expect(existsSync(space.path(INSTALLED, "node_modules"))).toBe(false);
  const shipped = readdirSync(space.path(INSTALLED, "dist"));
  expect(shipped).toContainValues(["backend-servers.schema.json", "groups.schema.json"]);
  const notices = space.read(join(INSTALLED, "dist/THIRD-PARTY-NOTICES.txt"));
  expect(notices).toMatch(/^jsonata \d.*\n\n.*(Permission|MIT|Copyright)/m);
  expect(notices).not.toMatch(/^(typescript|knip) \d/m);
}

test(
  "a fresh clone runs `npm start`, and its `npm pack` installs and serves",
  async () => {
    const space = freshClone();
    expect(await type(space, "clone", "npm", "start")).toContain("Saved: ~");
    expect(space.read("clone/package-lock.json")).toBe(space.read(join(ROOT, "package-lock.json")));

    const packed = await type(space, "clone", "npm", "pack", "--silent", "--pack-destination", space.dir);
    await type(space, ".", "npm", "install", "-g", "--prefix", space.path("prefix"), `./${packed.trim()}`);
    await expectInstalledCommandsToWork(space);
  },
  TIMEOUT_MS,
);

test(
  "`npm install -g git+file://…` installs and serves",
  async () => {
    const space = freshClone();
    const settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
    for (const args of [["init"], ["add", "--all"], ["commit", "--no-verify", "--message=test"]]) {
      await type(space, "clone", "git", ...settings, ...args);
    }
    const source = `git+${pathToFileURL(space.path("clone"))}`;
    await type(space, ".", "npm", "install", "-g", "--prefix", space.path("prefix"), source);
    await expectInstalledCommandsToWork(space);
  },
  TIMEOUT_MS,
);

test("the lockfile names no registry or folder", async () => {
  expect(await Bun.file(join(ROOT, "package-lock.json")).text()).not.toMatch(/"resolved"|"link"|"\.\.\//);
});
