import type { ConfigLocation } from "../config/model.ts";
import { findProjectFolder } from "../config/project-folder.ts";
import { locateConfigFolder, resolveFolder } from "../system/folders.ts";

/** The flags that every command takes. */
export interface GlobalOptions {
  configDir?: string;
  project?: boolean;
  projectDir?: string;
  logLevel?: string;
}

export function resolveLocation(options: GlobalOptions): ConfigLocation {
  const project = options.projectDir ?? (options.project ? findProjectFolder(process.cwd()) : undefined);
  return {
    dir: locateConfigFolder(options.configDir),
    projectDir: project === undefined ? undefined : resolveFolder(project),
    needsProject: options.projectDir !== undefined,
    env: process.env,
    cwd: process.cwd(),
  };
}
