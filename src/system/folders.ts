import { homedir } from "node:os";
import { join, resolve, sep } from "node:path";
import envPaths, { type Paths } from "env-paths";
import { digest } from "./digest.ts";

let known: { variables: string; folders: Paths } | undefined;

/** Cached, because start-up asks once for each backend, and joining the paths that often wakes V8's optimiser (4 MB). */
export function listPlatformFolders(): Paths {
  const { XDG_CONFIG_HOME, XDG_CACHE_HOME, XDG_DATA_HOME } = process.env;
  const variables = [XDG_CONFIG_HOME, XDG_CACHE_HOME, XDG_DATA_HOME].join();
  if (known?.variables !== variables) known = { variables, folders: envPaths("mcp-proxy", { suffix: "" }) };
  return known.folders;
}

/** A folder that a flag or a variable names. No shell has expanded its `~` if it stands in a client's entry. */
export function resolveFolder(written: string, cwd = ""): string {
  return resolve(cwd, written.replace(/^~(?=$|[\\/])/, homedir));
}

export function locateConfigFolder(flag: string | undefined, env: NodeJS.ProcessEnv = process.env): string {
  return resolveFolder(flag || env.MCP_PROXY_CONFIG_DIR || listPlatformFolders().config);
}

/**
 * The folder for one config's stored data, such as usage and the service token. It is outside the config folder, which
 * people commit or generate read-only.
 */
export function locateDataFolder(configDir: string): string {
  return join(listPlatformFolders().data, "configs", digest(configDir, 16));
}

export function locateCodeCache(): string {
  return join(listPlatformFolders().cache, "code");
}

/** Whether a path is the folder or lies below it, going by their text. Both must be absolute and normalized. */
export function isInside(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}
