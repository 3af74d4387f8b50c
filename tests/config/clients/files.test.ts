import { describe, expect, test } from "bun:test";
import {
  chooseFileToWrite,
  listFilesInScope,
  listProcessorFolders,
  type Machine,
} from "../../../src/config/clients/files.ts";
import { CLIENTS, findClientById } from "../../../src/config/clients/table.ts";
import { Workspace } from "../../support/workspace.ts";

const linux: Machine = { platform: "linux", cwd: "/app", env: { HOME: "/home/u" } };
const mac: Machine = { platform: "darwin", cwd: "/app", env: { HOME: "/Users/u" } };
const windows: Machine = { platform: "win32", cwd: "D:\\work", env: { USERPROFILE: "C:\\u", APPDATA: "R:\\Roaming" } };

const first = (id: string, machine: Machine, scope: "user" | "project" = "user") =>
  listFilesInScope(findClientById(id), scope, machine)[0]?.path;

describe("user files", () => {
  test.each([
    ["claude-code", ".claude.json"],
    ["cursor", ".cursor/mcp.json"],
    ["windsurf", ".codeium/windsurf/mcp_config.json"],
    ["cline", ".cline/data/settings/cline_mcp_settings.json"],
    ["gemini", ".gemini/settings.json"],
    ["copilot", ".copilot/mcp-config.json"],
    ["qwen", ".qwen/settings.json"],
    ["codex", ".codex/config.toml"],
    ["opencode", ".config/opencode/opencode.json"],
  ])("%s is under the home folder everywhere", (id, file) => {
    expect(first(id, linux)).toBe(`/home/u/${file}`);
    expect(first(id, mac)).toBe(`/Users/u/${file}`);
    expect(first(id, windows)).toBe(`C:\\u\\${file.replaceAll("/", "\\")}`);
  });

  test.each([
    ["claude-desktop", "Claude/claude_desktop_config.json"],
    ["vscode", "Code/User/mcp.json"],
  ])("%s is under the platform's folder for apps", (id, file) => {
    expect(first(id, linux)).toBe(`/home/u/.config/${file}`);
    expect(first(id, mac)).toBe(`/Users/u/Library/Application Support/${file}`);
    expect(first(id, windows)).toBe(`R:\\Roaming\\${file.replaceAll("/", "\\")}`);
  });

  test("Zed keeps to ~/.config on macOS", () => {
    expect([linux, mac, windows].map((machine) => first("zed", machine))).toEqual([
      "/home/u/.config/zed/settings.json",
      "/Users/u/.config/zed/settings.json",
      "R:\\Roaming\\Zed\\settings.json",
    ]);
  });

  test("variables move them", () => {
    const moved = { ...linux, env: { XDG_CONFIG_HOME: "/x", CODEX_HOME: "/c", CLAUDE_CONFIG_DIR: "/d" } };
    expect(["vscode", "codex", "claude-code"].map((id) => first(id, moved))).toEqual([
      "/x/Code/User/mcp.json",
      "/c/config.toml",
      "/d/.claude.json",
    ]);
  });

  test.each([
    ["gemini", "GEMINI_CLI_HOME", "/m/.gemini/settings.json"],
    ["qwen", "QWEN_HOME", "/m/settings.json"],
    ["copilot", "COPILOT_HOME", "/m/mcp-config.json"],
    ["cline", "CLINE_DIR", "/m/data/settings/cline_mcp_settings.json"],
    ["opencode", "OPENCODE_CONFIG", "/m"],
  ])("%s follows %s", (id, variable, file) => {
    expect(first(id, { ...linux, env: { [variable]: "/m" } })).toBe(file);
  });

  test("Claude Desktop from the Microsoft Store has a folder of its own", () => {
    const space = new Workspace();
    space.write("Packages/Claude_abc/marker", "");
    expect(first("claude-desktop", { ...windows, env: { LOCALAPPDATA: space.dir } })).toEndWith(
      "\\Packages\\Claude_abc\\LocalCache\\Roaming\\Claude\\claude_desktop_config.json",
    );
  });
});

test("project files", () => {
  expect(CLIENTS.flatMap(({ id }) => first(id, windows, "project") ?? [])).toEqual([
    "D:\\work\\.mcp.json",
    "D:\\work\\.cursor\\mcp.json",
    "D:\\work\\.vscode\\mcp.json",
    "D:\\work\\.devin\\mcp_config.json",
    "D:\\work\\.zed\\settings.json",
    "D:\\work\\.gemini\\settings.json",
    "D:\\work\\.codex\\config.toml",
    "D:\\work\\opencode.json",
    "D:\\work\\.github\\mcp.json",
    "D:\\work\\.qwen\\settings.json",
  ]);
  expect(() => chooseFileToWrite(findClientById("cursor"), "local", linux)).toThrow("no local scope");
  expect(() => chooseFileToWrite(findClientById("cline"), "project", linux)).toThrow("no file for a project");
});

test("mcp-proxy-processor's folders", () => {
  const name = "@hughescr/mcp-proxy-processor";
  expect(listProcessorFolders(linux)).toEqual([`/home/u/.config/${name}`, `/home/u/.local/share/${name}`]);
  expect(listProcessorFolders(mac)).toEqual([
    `/Users/u/Library/Preferences/${name}`,
    `/Users/u/Library/Application Support/${name}`,
  ]);
  expect(listProcessorFolders(windows)[0]).toBe("R:\\Roaming\\@hughescr\\mcp-proxy-processor\\Config");
});

test("install writes the file that is in use", () => {
  const space = new Workspace();
  const path = space.write("home/.config/opencode/opencode.jsonc", "{}");
  expect(chooseFileToWrite(findClientById("opencode"), "user", { env: space.env, cwd: space.dir }).path).toBe(path);
});
