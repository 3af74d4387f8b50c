import { join } from "node:path";
import { asObject } from "../system/json.ts";
import { ConfigDocument } from "./document.ts";
import { parseEnvFile } from "./environment.ts";
import { listEnvFiles } from "./launch.ts";
import type { ConfigLocation } from "./model.ts";
import { readScriptFiles } from "./scripts.ts";
import { readEnvFile, readSourceFile, type SourceFile } from "./source-file.ts";
import { createVariables, expand } from "./variables.ts";

/** The files of one config folder. */
export interface LayerSources {
  backends: SourceFile;
  groups: SourceFile;
  /** Every path at which a backend's `envFile` is looked for. */
  envFiles: SourceFile[];
  /** The file of each saved script. */
  scriptFiles?: SourceFile[];
}

/** Everything that a config is made from, as plain data. */
export interface Sources {
  dotEnv: SourceFile;
  user: LayerSources;
  project?: LayerSources;
}

export function locateBackendsFile(dir: string): string {
  return join(dir, "backend-servers.json");
}

export function locateGroupsFile(dir: string): string {
  return join(dir, "groups.json");
}

export function readDotEnv({ dir }: ConfigLocation): SourceFile {
  return readEnvFile(join(dir, ".env"));
}

function readEnvFiles(
  backends: SourceFile,
  location: ConfigLocation,
  dotEnv: SourceFile,
  earlier?: Sources,
): SourceFile[] {
  if (!backends.text?.includes("envFile")) return [];
  const variables = createVariables(location, parseEnvFile(dotEnv.text));
  const paths = Object.values(asObject(new ConfigDocument(backends).root.mcpServers)).flatMap((entry) => {
    const { envFile } = asObject(entry);
    if (typeof envFile !== "string" || !envFile) return [];
    const { text, unset } = expand(envFile, variables);
    return unset.length > 0 ? [] : listEnvFiles(text, backends.path, location.cwd);
  });
  return [...new Set(paths)]
    .map(readEnvFile)
    .map((file) => (file.fault ? { ...earlier?.user.envFiles.find(({ path }) => path === file.path), ...file } : file));
}

/**
 * Reads a config's files. Given the `earlier` sources of a reload, it keeps the project's backends and their env files
 * from those, because checking out another branch must not change what a running proxy starts. It also keeps the text of
 * an env file that has become unreadable.
 */
export function readSources(location: ConfigLocation, earlier?: Sources): Sources {
  const dotEnv = readDotEnv(location);
  const readLayer = (dir: string, kept?: LayerSources): LayerSources => {
    const backends = kept?.backends ?? readSourceFile(locateBackendsFile(dir));
    const envFiles = kept?.envFiles ?? readEnvFiles(backends, location, dotEnv, earlier);
    const groups = readSourceFile(locateGroupsFile(dir));
    return { backends, groups, envFiles, scriptFiles: readScriptFiles(groups) };
  };
  const { dir, projectDir } = location;
  if (projectDir === undefined) return { dotEnv, user: readLayer(dir) };
  if (projectDir === dir) return { dotEnv, user: readLayer(dir, earlier?.user) };
  return { dotEnv, user: readLayer(dir), project: readLayer(projectDir, earlier?.project) };
}

export function layersOf({ user, project }: Sources): LayerSources[] {
  return project ? [user, project] : [user];
}

export function pathsOf(sources: Sources): string[] {
  const layers = layersOf(sources);
  const files = [
    ...layers.flatMap((layer) => [layer.backends, layer.groups]),
    sources.dotEnv,
    ...layers.flatMap((layer) => [...layer.envFiles, ...(layer.scriptFiles ?? [])]),
  ];
  return [...new Set(files.map(({ path }) => path))];
}
