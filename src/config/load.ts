import { dirname, resolve } from "node:path";
import type * as z from "zod/mini";
import { asObject } from "../system/json.ts";
import { findNearest } from "../system/nearest.ts";
import { registerPublicNames } from "../system/secrets.ts";
import { type BackendContext, listExclusions, readBackend } from "./backends.ts";
import { ConfigDocument, OversizedFileError, Scope } from "./document.ts";
import type { EntryContext } from "./entries.ts";
import { inheritBasics, parseEnvFile } from "./environment.ts";
import { ALL, createBuiltInGroup, type GroupContext, readGroup, resolveRootSettings } from "./groups.ts";
import type { BackendConfig, Config, ConfigLocation, Diagnostic } from "./model.ts";
import { parseObject, pickKeys, type WrittenKeys, withDefaults } from "./parse.ts";
import { refuseMisplacedRestrictions } from "./restrictions.ts";
import { checkGroupRules, writesRules } from "./rules.ts";
import { backendsFileSchema, cliSchema, groupRuleKeys, groupsFileSchema, sharedGroupKeys } from "./schema.ts";
import { listScriptValues, readScriptFile } from "./scripts.ts";
import { readEnvFile, type SourceFile } from "./source-file.ts";
import { type LayerSources, layersOf, pathsOf, readSources, type Sources } from "./sources.ts";
import { createVariables } from "./variables.ts";

/** The most backends, and the most groups, in one file. */
const MAX_NAMED = 10_000;

/** A file with its top level parsed. */
interface FileRoot<S extends z.ZodMiniObject> {
  document: ConfigDocument;
  settings: WrittenKeys<S>;
  /** These stop every group. */
  faults: Diagnostic[];
}

function readBackendsRoot(
  source: SourceFile,
): FileRoot<typeof backendsFileSchema> & { cli: WrittenKeys<typeof cliSchema> } {
  const document = new ConfigDocument(source);
  const scope = new Scope(document, []);
  const settings = parseObject(scope, backendsFileSchema, document.root);
  refuseMisplacedRestrictions(scope, backendsFileSchema, document.root);
  for (const path of document.duplicates) {
    // Clients let the last one win, and their files must work as they are. Only losing one of our rules is a fault.
    if (path.at(-1) === "excludeTools" || (path.length === 1 && Object.hasOwn(sharedGroupKeys, String(path[0]))))
      scope.failDuplicate(path);
    else scope.warn(path, `The key "${path.at(-1)}" is there twice, and only this one counts.`, "key");
  }
  for (const [key, value] of Object.entries(document.root)) {
    const { command, url } = asObject(value);
    const ignored = `"${key}" is ignored: backends go under "mcpServers".`;
    if (value && ["servers", "context_servers", "mcp"].includes(key) && !settings.mcpServers)
      scope.warn([key], `${ignored} mcp-proxy import <file> converts them.`, "key");
    else if (key !== "mcpServers" && typeof (command ?? url) === "string") scope.warn([key], ignored, "key");
  }
  // A fault in `cli` must not stop any group, so it gets its own scope.
  const cli = parseObject(new Scope(document, ["cli"]), cliSchema, settings.cli ?? {});
  return { document, settings, cli, faults: document.fault ? [document.fault] : scope.faults };
}

function readGroupsRoot(source: SourceFile): FileRoot<typeof groupsFileSchema> {
  const document = new ConfigDocument(source);
  const scope = new Scope(document, []);
  const settings = parseObject(scope, groupsFileSchema, document.root);
  for (const path of document.duplicates) if (path.length === 1 || path[0] !== "groups") scope.failDuplicate(path);
  checkGroupRules(scope, settings);
  return { document, settings, faults: document.fault ? [document.fault] : scope.faults };
}

/** Reads each backend or group from the last layer that defines it. */
function overlay<T>(
  layers: [ConfigDocument, Record<string, unknown> | undefined][],
  read: (document: ConfigDocument, name: string, value: unknown) => T,
): Map<string, T> {
  const winners = new Map<string, [ConfigDocument, unknown]>();
  for (const [document, named = {}] of layers) {
    const names = Object.keys(named);
    if (names.length > MAX_NAMED)
      throw new OversizedFileError(document.file, "The file defines more than the limit of 10,000 backends or groups.");
    for (const name of names) winners.set(name, [document, named[name]]);
  }
  return new Map(Array.from(winners, ([name, [document, value]]) => [name, read(document, name, value)]));
}

/** A project's group replaces the user's of the same name, unless that would take the user's rules away. */
function listProjectGroups(
  { document, settings }: FileRoot<typeof groupsFileSchema>,
  user: FileRoot<typeof groupsFileSchema> | undefined,
): Record<string, unknown> {
  const groups = { ...settings.groups };
  for (const name of Object.keys(groups).filter((each) => writesRules(user?.settings.groups?.[each]))) {
    const message = `Group "${name}": your own group of this name has rules, so it is served in place of this one.`;
    document.report("warning", ["groups", name], message, "key");
    delete groups[name];
  }
  return groups;
}

function createBackendCheck(backends: Config["backends"]): EntryContext["missingBackend"] {
  const missing = new Map<string, { meant?: string }>();
  return (name) => {
    if (!backends.has(name) && !missing.has(name))
      missing.set(name, { meant: findNearest(name, backends.keys(), 1)[0] });
    return missing.get(name);
  };
}

function checkProjectFiles({ project }: Sources, { projectDir, needsProject }: ConfigLocation): Diagnostic[] {
  if (!project || [project.backends, project.groups].some(({ text, fault }) => text !== undefined || fault)) return [];
  const message = `There are no config files in ${projectDir}.`;
  const cure = "Name the folder that holds the project's groups.json or backend-servers.json, usually .mcp-proxy.";
  return [needsProject ? { severity: "error", message: `${message} ${cure}` } : { severity: "warning", message }];
}

function buildConfig(location: ConfigLocation, sources: Sources): Config {
  const layers = layersOf(sources);
  const backendRoots = layers.map((layer) => readBackendsRoot(layer.backends));
  const groupRoots = layers.map((layer) => readGroupsRoot(layer.groups));
  const roots = layers.flatMap((_layer, i) => [backendRoots[i] ?? [], groupRoots[i] ?? []].flat());
  const { dotEnv } = sources;
  // An unreadable .env is a fault, because `${NAME:-fallback}` would silently use the fallback.
  const dotEnvFaults: Diagnostic[] = dotEnv.fault
    ? [{ severity: "error", at: `${dotEnv.path}:1:1`, message: dotEnv.fault }]
    : [];
  const projectProblems = checkProjectFiles(sources, location);
  const projectFaults = location.needsProject ? projectProblems : [];
  const faults = [...dotEnvFaults, ...projectFaults, ...roots.flatMap((root) => root.faults)];
  const variables = createVariables(location, parseEnvFile(dotEnv.text), dotEnv.fault);
  const envFiles = new Map(layers.flatMap((layer) => layer.envFiles).map((file) => [file.path, file]));

  const backendContext: BackendContext = {
    root: Object.assign({}, ...backendRoots.map((root) => root.settings)),
    env: location.env,
    basics: inheritBasics(location.env),
    variables,
    readFile: (path) => envFiles.get(path) ?? readEnvFile(path),
  };
  const urls = new Map<string, string | undefined>();
  const backends = overlay(
    backendRoots.map(({ document, settings }) => [document, settings.mcpServers]),
    (document, name, value): BackendConfig => {
      const backend = readBackend(document, name, value, backendContext);
      const dir = dirname(document.file);
      urls.set(name, "url" in backend.launch ? backend.launch.url : undefined);
      return { ...backend, source: { dir, isProject: dir !== location.dir, urls } };
    },
  );

  // A project's backend may replace the user's, but the tools that the user's entry hides stay hidden.
  const entries = backendRoots.flatMap(({ settings }) => Object.entries(settings.mcpServers ?? {}));
  const groupContext: GroupContext = {
    roots: [
      { excludeTools: entries.flatMap(([name, entry]) => listExclusions(name, entry)) },
      ...roots.map(({ settings, document }) => ({
        ...pickKeys(settings, { ...sharedGroupKeys, ...groupRuleKeys }),
        dir: dirname(document.file),
      })),
    ],
    rootFaults: faults,
    groupNames: new Set([ALL, ...groupRoots.flatMap((root) => Object.keys(root.settings.groups ?? {}))]),
    readScript: (dir, file) =>
      layers
        .find((layer) => dirname(layer.groups.path) === dir)
        ?.scriptFiles?.find(({ path }) => path === resolve(dir, file)) ?? readScriptFile(dir, file),
    userDir: location.dir,
    usedGroups:
      location.servedGroups &&
      new Set([
        ...location.servedGroups,
        ...groupRoots.flatMap((root) => listScriptValues(root.document.root, "group")),
      ]),
    variables,
    // With a backends file unreadable, every name would seem wrong and bury the one real fault.
    missingBackend: backendRoots.some((root) => root.document.fault) ? () => undefined : createBackendCheck(backends),
  };
  const groups = overlay(
    groupRoots.map((root, i) => [
      root.document,
      i === 0 ? root.settings.groups : listProjectGroups(root, groupRoots[0]),
    ]),
    (document, name, value) => readGroup(document, name, value, groupContext),
  );
  if (!groups.has(ALL))
    groups.set(ALL, createBuiltInGroup(location.projectDir ?? location.dir, groupContext.roots, faults));
  registerPublicNames([...backends.keys(), ...groups.keys()]);

  return {
    ...resolveRootSettings(groupRoots.map((root) => root.settings)),
    location,
    backends,
    groups,
    cli: withDefaults(cliSchema, ...backendRoots.map((root) => root.cli)),
    diagnostics: [...dotEnvFaults, ...projectProblems, ...roots.flatMap((root) => root.document.diagnostics)],
    faults,
    files: pathsOf(sources),
  };
}

/** Makes a config from its files' texts. The disk is read only for an `envFile` or a script that `sources` does not hold. */
export function resolveConfig(location: ConfigLocation, sources: Sources): Config {
  try {
    return buildConfig(location, sources);
  } catch (error) {
    if (!(error instanceof OversizedFileError)) throw error;
    // The file then counts as unreadable, which is one fault that stops every group.
    const refuse = (file: SourceFile): SourceFile =>
      file.path === error.file ? { path: file.path, fault: error.message } : file;
    const refuseIn = (layer: LayerSources): LayerSources => ({
      ...layer,
      backends: refuse(layer.backends),
      groups: refuse(layer.groups),
    });
    const { user, project } = sources;
    return resolveConfig(location, { ...sources, user: refuseIn(user), project: project && refuseIn(project) });
  }
}

/** Never throws for a fault in a file: those become `diagnostics`, and the `faults` of the groups they touch. */
export function loadConfig(location: ConfigLocation): Config {
  return resolveConfig(location, readSources(location));
}

/** Every path that the config is read from. A loaded config has the same list as `files`. */
export function listConfigFiles(location: ConfigLocation): string[] {
  return pathsOf(readSources(location));
}
