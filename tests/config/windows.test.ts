import { expect, test } from "bun:test";
import { splitCommand } from "../../src/cli/backend-arguments.ts";
import { listSections } from "../../src/config/clients/listing.ts";
import { findClientById } from "../../src/config/clients/table.ts";
import { withoutOverridden } from "../../src/config/environment.ts";
import { createVariables, expand } from "../../src/config/variables.ts";

test("variables' names are the same in any case", () => {
  const env = { Path: "C:\\bin", UserProfile: "C:\\Users\\me", HOME: "/c/me" };
  const variables = createVariables({ dir: "", cwd: "", env }, { token: "t" }, undefined, true);
  expect(expand("~\\x;${PATH};${TOKEN}", variables).text).toBe("C:\\Users\\me\\x;C:\\bin;t");
  expect(withoutOverridden({ PATH: "ours", TEMP: "t" }, { Path: "theirs" }, "win32")).toEqual({ TEMP: "t" });
  expect(withoutOverridden({ PATH: "ours" }, { Path: "theirs" }, "darwin")).toEqual({ PATH: "ours" });
});

test("a backslash in a command line parts folders", () => {
  expect(splitCommand([String.raw`"C:\Program Files\nodejs\node.exe" \\host\new\main.js`], true)).toEqual({
    command: String.raw`C:\Program Files\nodejs\node.exe`,
    args: [String.raw`\\host\new\main.js`],
  });
});

test("Claude Code's project is found under either slash and either case of its drive", () => {
  const projects = { "c:/work": { mcpServers: { a: {} } }, "C:/other": { mcpServers: { b: {} } } };
  const target = { client: findClientById("claude-code"), scope: "user", path: "" };
  const servers = listSections(target, { path: "", text: "", root: { projects } }, "C:\\work").flatMap(
    (section) => section.servers,
  );
  expect(servers.map((server) => server.name)).toEqual(["a"]);
});
