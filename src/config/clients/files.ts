import { existsSync, readdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, posix, win32 } from "node:path";
import { ProxyError } from "../../system/error.ts";
import type { ConfigLocation } from "../model.ts";
import type { ClientApp } from "./table.ts";

/** `local` is one project's part of the user's file. */
export type ClientScope = "user" | "project" | "local";

/** The inputs that determine where other programs keep their files. */
export interface Machine extends Pick<ConfigLocation, "env" | "cwd"> {
  platform?: NodeJS.Platform;
}

export interface ClientFile {
  client: ClientApp;
  scope: ClientScope;
  path: string;
}

/** The Microsoft Store's Claude keeps its own copy of %APPDATA%, in a folder named after its publisher. */
function locateClaudeStore(packages: string): string | undefined {
  try {
    const name = readdirSync(packages).find((entry) => entry.startsWith("Claude_"));
    return name && `${packages}/${name}/LocalCache/Roaming/Claude`;
  } catch {
    // A managed machine may not let its user list the folder, and the other clients must still be found.
    return undefined;
  }
}

function listFolders({ env, platform = process.platform }: Machine): Record<string, string | undefined> {
  const home = (platform === "win32" ? env.USERPROFILE : env.HOME) || homedir();
  const xdg = env.XDG_CONFIG_HOME || `${home}/.config`;
  const everywhere = {
    home,
    xdg,
    claude: env.CLAUDE_CONFIG_DIR || home,
    "claude-settings": env.CLAUDE_CONFIG_DIR || `${home}/.claude`,
    cline: env.CLINE_DIR || `${home}/.cline`,
    codex: env.CODEX_HOME || `${home}/.codex`,
    copilot: env.COPILOT_HOME || `${home}/.copilot`,
    devin: `${xdg}/devin`,
    gemini: `${env.GEMINI_CLI_HOME || home}/.gemini`,
    "opencode-file": env.OPENCODE_CONFIG,
    qwen: env.QWEN_HOME || `${home}/.qwen`,
  };
  const processor = "@hughescr/mcp-proxy-processor";
  if (platform === "win32") {
    const apps = env.APPDATA || `${home}/AppData/Roaming`;
    const local = env.LOCALAPPDATA || `${home}/AppData/Local`;
    return {
      ...everywhere,
      apps,
      zed: `${apps}/Zed`,
      devin: `${apps}/devin`,
      "claude-managed": `${env.ProgramFiles || "C:/Program Files"}/ClaudeCode`,
      "claude-store": locateClaudeStore(`${local}/Packages`),
      "processor-config": `${apps}/${processor}/Config`,
      "processor-data": `${local}/${processor}/Data`,
    };
  }
  if (platform === "darwin") {
    const apps = `${home}/Library/Application Support`;
    return {
      ...everywhere,
      apps,
      zed: `${home}/.config/zed`,
      "claude-managed": "/Library/Application Support/ClaudeCode",
      "processor-config": `${home}/Library/Preferences/${processor}`,
      "processor-data": `${apps}/${processor}`,
    };
  }
  return {
    ...everywhere,
    apps: xdg,
    zed: `${xdg}/zed`,
    "claude-managed": "/etc/claude-code",
    "processor-config": `${xdg}/${processor}`,
    "processor-data": `${env.XDG_DATA_HOME || `${home}/.local/share`}/${processor}`,
  };
}

/** Fills in the `<folder>` that a template starts with. One that this platform lacks gives no path. */
export function resolveTemplates(templates: string[], machine: Machine): string[] {
  const { resolve } = (machine.platform ?? process.platform) === "win32" ? win32 : posix;
  const known = listFolders(machine);
  return templates.flatMap((template) => {
    const [, name, rest = ""] = /^(?:<(.+?)>\/?)?(.*)$/.exec(template) ?? [];
    const folder = name ? known[name] : machine.cwd;
    return folder ? resolve(machine.cwd, folder, rest) : [];
  });
}

export function listProcessorFolders(machine: Machine): string[] {
  return resolveTemplates(["<processor-config>", "<processor-data>"], machine);
}

export function listFilesInScope(client: ClientApp, scope: ClientScope, machine: Machine): ClientFile[] {
  const local = client.hasLocalScope ? client.userFiles : [];
  const templates = { user: client.userFiles, project: client.projectFiles, local }[scope];
  return resolveTemplates(templates, machine).map((path) => ({ client, scope, path }));
}

/** Equal for two paths that lead to one file. */
export function identifyFile(path: string): string {
  return existsSync(path) ? realpathSync(path) : path;
}

/**
 * The client's files that exist. In the home folder, or in a folder of dotfiles that it links to, one file can be of both
 * scopes, and counts as the user's.
 */
export function findExistingFiles(client: ClientApp, machine: Machine): ClientFile[] {
  const files = [...listFilesInScope(client, "user", machine), ...listFilesInScope(client, "project", machine)];
  const identities = files.map(({ path }) => identifyFile(path));
  return files.filter(({ path }, i) => identities.indexOf(identifyFile(path)) === i && existsSync(path));
}

/** The file that `install` writes: the one in use, else one whose folder the client has made, else the usual one. */
export function chooseFileToWrite(client: ClientApp, scope: ClientScope, machine: Machine): ClientFile {
  const files = listFilesInScope(client, scope, machine);
  const file = files.find(({ path }) => existsSync(path)) ?? files.find(({ path }) => existsSync(dirname(path)));
  const chosen = file ?? files[0];
  if (chosen) return chosen;
  const lacking = scope === "local" ? "local scope" : "file for a project";
  throw new ProxyError("usage", `${client.title} has no ${lacking}.`, { hint: `Leave out --scope ${scope}.` });
}
