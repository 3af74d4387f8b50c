import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterTest } from "../../tests/support/clean-up.ts";

/**
 * Installs packages such as `name@1.2.3` from npm, without their install scripts, into a folder that is removed when the
 * suite ends. Returns its node_modules; commands are in `.bin` there.
 */
export function installFromNpm(...packages: string[]): string {
  const prefix = mkdtempSync(join(tmpdir(), "mcp-bench-"));
  afterTest(() => rmSync(prefix, { recursive: true, force: true }));
  console.error(`Installing ${packages.join(", ")}`);
  execFileSync("npm", ["install", "--prefix", prefix, "--ignore-scripts", "--loglevel=error", ...packages], {
    stdio: ["ignore", "ignore", "inherit"],
  });
  return join(prefix, "node_modules");
}
