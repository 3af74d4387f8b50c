import { resolve } from "node:path";
import type { ConfigLocation } from "../config/model.ts";
import { configFolder } from "../system/folders.ts";

/** The flags that every command takes. */
export interface GlobalOptions {
  configDir?: string;
  project?: boolean;
  projectDir?: string;
  logLevel?: string;
}

export function locationOf(options: GlobalOptions): ConfigLocation {
  const project = options.projectDir ?? (options.project ? ".mcp-proxy" : undefined);
  return {
    dir: configFolder(options.configDir),
    projectDir: project === undefined ? undefined : resolve(project),
    env: process.env,
    cwd: process.cwd(),
  };
}
