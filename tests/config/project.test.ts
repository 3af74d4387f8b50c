import { beforeEach, expect, test } from "bun:test";
import { chownSync, mkdirSync } from "node:fs";
import { Workspace } from "../support/workspace.ts";

let space: Workspace;

beforeEach(() => {
  space = new Workspace();
});

function runIn(folder) {
  mkdirSync(space.path(folder), { recursive: true });
  return space.run(["config-path", "--project", "--json"], { cwd: space.path(folder) });
}

test.each([
  ["repo/src/deep", "repo", ["repo/.mcp-proxy/groups.json", "repo/.git/HEAD"]],
  ["plain/src", "plain", ["plain/.mcp-proxy/groups.json"]],
  ["repo/app/src", "repo/app", ["repo/.mcp-proxy/groups.json", "repo/app/.mcp-proxy/groups.json"]],
  ["repo/submodule/src", "repo", ["repo/.mcp-proxy/groups.json", "repo/submodule/.git"]],
  ["outer/repo/src", "outer/repo/src", ["outer/.mcp-proxy/groups.json", "outer/repo/.git/HEAD"]],
  ["home/notes", "home/notes", ["home/.mcp-proxy/groups.json"]],
])("--project in %s means the folder in %s", async (folder, project, files) => {
  for (const file of files) space.write(file, "");
  expect(JSON.parse((await runIn(folder)).stdout).projectDir).toBe(space.path(project, ".mcp-proxy"));
});

test.if(process.getuid?.() === 0)("--project refuses a folder above that another user made", async () => {
  space.write("shared/.mcp-proxy/groups.json", "");
  chownSync(space.path("shared/.mcp-proxy"), 12_345, 12_345);
  expect(await runIn("shared/mine")).toMatchObject({ status: 1, stderr: expect.stringContaining("another user") });
});

test("a --project-dir with no config stops every group, and editing can still make it", async () => {
  space.configure({ mcpServers: { a: space.backend("a") } });
  const flags = ["--project-dir", space.path("new")];
  const refused = { status: 1, stderr: expect.stringContaining("There are no config files in") };
  expect(await space.run(["serve", "all", ...flags])).toMatchObject(refused);
  expect(await space.run(["serve", "all", "--project-dir", space.dir])).toMatchObject(refused);
  expect(await space.run(["install", "all", "--client", "cursor", "--project"])).toMatchObject(refused);
  expect((await space.run(["serve", "all", "--project"])).status).toBe(0);
  expect((await space.run(["add", "g", "a/echo", ...flags])).status).toBe(0);
  expect(await (await space.serve(["g", ...flags])).toolNames()).toEqual(["echo"]);
});

test("a tool that the user's backend excludes stays hidden when a project replaces that backend", async () => {
  const a = space.backend("a", { tools: ["read", "write", "drop"] });
  space.configure({ mcpServers: { a: { ...a, excludeTools: ["drop"] } } });
  space.write(".mcp-proxy/backend-servers.json", { mcpServers: { a: { ...a, excludeTools: ["write"] } } });
  expect((await space.run(["describe-group", "all", "--names", "--project"])).stdout).toBe("a/read\n");
});
