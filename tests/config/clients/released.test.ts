// tests/fixtures/installs-0.1.0 is a home folder in which version 0.1.0 ran `install work --replace` for four clients.
import { describe, expect, test } from "bun:test";
import { cpSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { readInstallations } from "../../../src/config/clients/record.ts";
import { findClientById } from "../../../src/config/clients/table.ts";
import { applyUninstall, planUninstall } from "../../../src/config/clients/uninstall.ts";
import { Scratch } from "./scratch.ts";

const RECORD = "home/.local/share/mcp-proxy/installs.json";

function setUp() {
  const space = new Scratch();
  cpSync(join(import.meta.dir, "../../fixtures/installs-0.1.0"), space.home, { recursive: true });
  space.write(RECORD, space.read(RECORD).replace(/("(?:file|backup)": ")\/home\/user/g, `$1${space.home}`));
  const uninstall = (id: string) =>
    applyUninstall(planUninstall(["work"], findClientById(id), undefined, space.location));
  return { space, uninstall };
}

describe.each([
  ["cursor", "home/.cursor/mcp.json"],
  ["codex", "home/.codex/config.toml"],
  ["claude-code", "home/.claude.json"],
  ["gemini", "home/.gemini/settings.json"],
])("%s", (id, file) => {
  const readOriginal = (space: Scratch) => {
    const backup = readdirSync(space.path(dirname(file))).find((name) => name.startsWith(`${basename(file)}.mcp-`));
    return space.read(join(dirname(file), backup ?? ""));
  };

  test("uninstalls to the byte, and the other records stay whole", async () => {
    const { space, uninstall } = setUp();
    const [original, others] = [
      readOriginal(space),
      readInstallations().filter((each) => each.file !== space.path(file)),
    ];
    await uninstall(id);
    expect(space.read(file)).toBe(original);
    expect([others.length, readInstallations()]).toEqual([3, others]);
  });

  test("uninstalls after the file has changed", async () => {
    const { space, uninstall } = setUp();
    const original = space.parse(space.write(`original-${basename(file)}`, readOriginal(space)));
    space.write(file, `${space.read(file)}\n`);
    await uninstall(id);
    expect(space.parse(file)).toMatchObject(original);
    expect(space.read(file)).not.toContain("work");
  });
});
