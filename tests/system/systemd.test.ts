import { expect, test } from "bun:test";
import { join } from "node:path";
import { ROOT, Running } from "../support/processes.ts";
import { Workspace } from "../support/workspace.ts";

test("systemd finds no fault in the unit", async () => {
  const space = new Workspace();
  const env = { ...space.env, XDG_RUNTIME_DIR: space.path("tmp") };
  const verify = new Running("systemd-analyze", ["--user", "verify", join(ROOT, "deploy/mcp-proxy.service")], { env });
  const { status, stderr } = await verify.finished;
  // An unknown key or a bad value is only a warning, which names the unit.
  expect(stderr).not.toContain("mcp-proxy.service");
  expect(status).toBe(0);
});
