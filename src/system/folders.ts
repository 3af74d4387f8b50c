import { join, resolve } from "node:path";
import envPaths from "env-paths";
import { digest } from "./digest.ts";

export function platformFolders(): { config: string; cache: string; data: string; log: string } {
  return envPaths("mcp-proxy", { suffix: "" });
}

export function configFolder(flag: string | undefined, env: NodeJS.ProcessEnv = process.env): string {
  return resolve(flag || env.MCP_PROXY_CONFIG_DIR || platformFolders().config);
}

/**
 * Where what belongs to one config (usage, the service token) is kept. It is outside the config folder, which people
 * commit or generate read-only.
 */
export function dataFolder(configDir: string): string {
  return join(platformFolders().data, "configs", digest(configDir, 16));
}

export function codeCacheFolder(): string {
  return join(platformFolders().cache, "code");
}
