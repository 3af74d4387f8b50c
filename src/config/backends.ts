import { dirname } from "node:path";
import { asObject } from "../system/json.ts";
import { formatMasked } from "./credentials.ts";
import { type ConfigDocument, Scope } from "./document.ts";
import { type Inheritance, inheritEverything, inheritNamed, pickNetwork } from "./environment.ts";
import { type BackendEntry, LaunchReader } from "./launch.ts";
import type { BackendConfig, BackendSettings } from "./model.ts";
import { omitKeys, parseObject, pickKeys, type WrittenKeys, withDefaults } from "./parse.ts";
import { refuseMisplacedRestrictions } from "./restrictions.ts";
import { backendSchema, type backendsFileSchema, launchKeys, sharedBackendKeys } from "./schema.ts";
import type { SourceFile } from "./source-file.ts";
import type { Variables } from "./variables.ts";

/** What every backend of a config is read with. */
export interface BackendContext {
  root: WrittenKeys<typeof backendsFileSchema>;
  env: NodeJS.ProcessEnv;
  basics: Inheritance;
  variables: Variables;
  readFile(path: string): SourceFile;
}

/** An entry's settings, with the root's and the defaults filled in. */
export function resolveBackendSettings(
  entry: BackendEntry,
  root: BackendContext["root"] = {},
): BackendSettings & Pick<BackendConfig, "asksProgress"> {
  const fromRoot = {
    ...pickKeys(root, sharedBackendKeys),
    ...(root.defaultTimeout && { timeout: root.defaultTimeout }),
  };
  const { disabled, inheritEnv: _, ...keys } = withDefaults(backendSchema, fromRoot, entry);
  return {
    ...omitKeys(keys, launchKeys),
    enabled: keys.enabled && !disabled,
    asksProgress: entry.callTimeout !== undefined,
  };
}

/** An exclusion in a backend's entry may start with the backend's name. Returns the rest. */
export function withoutServer(pattern: string, server: string): string {
  const prefix = [`${server}/`, `${server}__`].find((each) => pattern.startsWith(each)) ?? "";
  return pattern.slice(prefix.length);
}

/** The exclusions in a backend's entry, as patterns that name only its tools. */
export function listExclusions(name: string, entry: unknown): string[] {
  const { excludeTools, disabledTools } = asObject(entry);
  const patterns = [excludeTools, disabledTools].flat().filter((pattern) => typeof pattern === "string");
  return patterns.map((pattern) => (withoutServer(pattern, name) === pattern ? `${name}/${pattern}` : pattern));
}

/** A list in the entry adds to one at the root. */
function resolveInheritEnv(entry: BackendEntry, { inheritEnv = false }: BackendContext["root"]): boolean | string[] {
  if (Array.isArray(entry.inheritEnv) && Array.isArray(inheritEnv)) return [...inheritEnv, ...entry.inheritEnv];
  return entry.inheritEnv ?? inheritEnv;
}

function pickInherited(setting: boolean | string[], { env, basics, variables }: BackendContext): Inheritance {
  if (typeof setting === "boolean") return setting ? inheritEverything(env) : basics;
  return inheritNamed(basics, setting, variables);
}

function readTransport(
  scope: Scope,
  { type, transport, command, url }: BackendEntry,
): "stdio" | "http" | "sse" | undefined {
  const stated = type ?? transport;
  if (stated === "stdio" ? command : stated ? url : !command !== !url)
    return stated === "stdio" || stated === "sse" ? stated : url ? "http" : "stdio";
  // A key of the wrong type has been reported, and would only be reported again as missing.
  if (scope.summary) return undefined;
  if (stated) scope.fail([], `A backend of type "${stated}" needs a "${stated === "stdio" ? "command" : "url"}".`);
  else if (command) scope.fail([], 'It has both a "command" and a "url". Remove one, or choose with "type".');
  else scope.fail([], 'It needs a "command" or a "url".');
  return undefined;
}

export function explainMissingHeaders(names: string[]): string {
  const headers = `header${names.length > 1 ? "s" : ""} ${names.join(", ")}`;
  return `It needs the ${headers} in the caller's HTTP request, and this caller sent none. Connect to the HTTP service and send your own.`;
}

export function readBackend(
  document: ConfigDocument,
  name: string,
  value: unknown,
  context: BackendContext,
): BackendConfig {
  const scope = new Scope(document, ["mcpServers", name], `Backend "${name}": `);
  const entry = parseObject(scope, backendSchema, value);
  const settings = resolveBackendSettings(entry, context.root);
  // A disabled backend's faults are not reported: it is often disabled just because its token is not set.
  scope.isSilent = !settings.enabled;
  refuseMisplacedRestrictions(scope, backendSchema, asObject(value));

  const reader = new LaunchReader(scope, context.variables);
  const type = readTransport(scope, entry);
  const inheritEnv = type === "stdio" && resolveInheritEnv(entry, context.root);
  const launch =
    type === "stdio"
      ? reader.stdio(entry, pickInherited(inheritEnv, context), context.readFile)
      : type && reader.remote(entry, type, pickNetwork(context.basics));
  const words =
    entry.url && type !== "stdio" ? [entry.url] : entry.command ? [entry.command, ...(entry.args ?? [])] : [];
  const config: BackendConfig = {
    name,
    ...settings,
    launch: launch && !scope.summary ? launch : { type: "broken", reason: scope.summary ?? "" },
    display: formatMasked(words.map(String)),
    variables: [...new Set(reader.names.concat(Array.isArray(inheritEnv) ? inheritEnv : []))],
  };
  if (config.launch.type === "broken") return config;
  const { commands, callerHeaders } = reader;
  // Commands run in the config folder. In the working folder, a repository could supply the program or its modules.
  const cwd = dirname(document.file);
  if (commands.size > 0) config.secretCommands = { commands, cwd, env: inheritEverything(context.variables.all()) };
  if (callerHeaders.size === 0) return config;
  const reason = explainMissingHeaders([...callerHeaders.values()]);
  return {
    ...config,
    launch: { type: "broken", reason },
    perCaller: { launch: config.launch, headers: callerHeaders },
  };
}
