import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "../support/client.ts";
import { ROOT } from "../support/processes.ts";
import { Workspace } from "../support/workspace.ts";

const AS_DOCUMENTED = { cwd: ROOT, env: { MCP_PROXY_CONFIG_DIR: "examples" } };

test("the example config fits its servers", async () => {
  expect(await new Workspace().run(["validate", "--live"], AS_DOCUMENTED)).toMatchObject({ status: 0 });
});

test("standard_tools has three tools, an override and a default", async () => {
  const client = await new Workspace().serve(["standard_tools"], AS_DOCUMENTED);
  const tools = await client.tools();
  expect(tools.map((tool) => tool.name)).toEqual(["now", "add", "multiply"]);
  expect(tools[0].description).toBe("The date and time now.");
  expect(textOf(await client.call("now"))).toMatch(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC$/);
  expect((await client.call("now", { timezone: "Nowhere/Land" })).isError).toBe(true);
  expect(textOf(await client.call("multiply", { a: 1.5, b: -4 }))).toBe("-6");
});

test("the demo shows the tools, calls and saving, and leaves the user's folders alone", async () => {
  const space = new Workspace();
  const env = Object.fromEntries(["CONFIG", "CACHE", "DATA", "STATE"].map((kind) => [`XDG_${kind}_HOME`, space.home]));
  const { status, stdout, stderr } = await space.run([], { script: join(ROOT, "examples/demo.mjs"), env });
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  expect(stdout).toContain("now(timezone?)");
  expect(stdout).toMatch(/add .*→ 42/);
  expect(stdout).toMatch(/Saved: ~[1-9]\d* tokens/);
  for (const folder of ["home", "config", "tmp"]) expect(readdirSync(space.path(folder))).toEqual([]);
});
