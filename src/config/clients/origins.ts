import { existsSync, statSync } from "node:fs";
import { basename, dirname, resolve, sep } from "node:path";
import { ProxyError } from "../../system/error.ts";
import { asObject, isObject, type Json, type JsonObject } from "../../system/json.ts";
import { didYouMean } from "../../system/nearest.ts";
import { locateBackendsFile, locateGroupsFile } from "../sources.ts";
import {
  type ClientFile,
  findExistingFiles,
  listFilesInScope,
  listProcessorFolders,
  type Machine,
  resolveTemplates,
} from "./files.ts";
import { keepDigits, type ListedServer, listSection, listSections, looksLikeServer } from "./listing.ts";
import { describeClientRules, isSwitchedOff, listEntryRuleKeys, readPermissions } from "./permissions.ts";
import {
  cannotRead,
  type EntryText,
  isToml,
  readEntryTexts,
  readServerFile,
  readYamlFile,
  type ServerFile,
} from "./server-file.ts";
import { CLIENT_IDS, CLIENTS, type ClientApp, type EntryDialect, findClientById } from "./table.ts";

export interface ImportedServer extends ListedServer {
  /** Where the client has rules for its tools. */
  rules?: string[];
}

/** A file to import from. */
export interface ImportOrigin {
  /** The client's id or the proxy's name. */
  id: string;
  dialect: EntryDialect;
  path: string;
  servers: ImportedServer[];
  /** The keys of an entry in which the client keeps its own rules. */
  ruleKeys?: string[];
  /** The root settings to import: those for every group, and `cli`. */
  settings: JsonObject;
  groups: EntryText[];
  notes: string[];
}

/** Each file has its own reader, so that one that does not parse does not stop the others. */
export type OriginReader = () => ImportOrigin;

const PROCESSOR = "mcp-proxy-processor";
const PATTERN_LISTS = ["excludeTools", "noCompressTools"];
const SETTINGS = [...PATTERN_LISTS, "compressionFallbackBehavior", "cli"];
/** Root keys that are copied into each imported entry, so that they do not affect the existing backends. */
const DEFAULTS = [
  "defaultTimeout",
  "inheritEnv",
  "start",
  "idleTimeout",
  "cacheTtl",
  "maxTools",
  "cache_ttl",
  "max_tools",
];

function pick(root: JsonObject, keys: string[]): JsonObject {
  return Object.fromEntries(Object.entries(root).filter(([key]) => keys.includes(key)));
}

function describeOtherKeys(root: JsonObject, known: string[]): string[] {
  const others = Object.keys(root).filter((key) => !known.includes(key));
  return others.length > 0 ? [`Not carried over: ${others.join(", ")}.`] : [];
}

function readClientOrigin(target: ClientFile, file: ServerFile, machine: Machine): ImportOrigin {
  const permissions = readPermissions(target.client, machine, [], (path) =>
    path === file.path ? file : readServerFile(path),
  );
  const servers = listSections(target, file, machine.cwd).flatMap((section) =>
    section.servers.map((server) => {
      const entry = { ...server, scope: section.target.scope };
      const written = isSwitchedOff(permissions, entry)
        ? { ...asObject(server.written), enabled: false }
        : server.written;
      return { ...server, written, rules: describeClientRules(permissions, entry) };
    }),
  );
  const { client } = target;
  const notes = permissions.faults.map((fault) => `Rules could not be read. ${fault}`);
  const ruleKeys = listEntryRuleKeys(client);
  return { id: client.id, dialect: client, path: file.path, servers, ruleKeys, settings: {}, groups: [], notes };
}

function readProxyOrigin(
  file: ServerFile,
  dialect: EntryDialect,
  servers: ListedServer[],
  absent: JsonObject = {},
): ImportOrigin {
  const { defaultTimeout: timeout, ...shared } = pick(file.root, DEFAULTS);
  const known = [...DEFAULTS, ...SETTINGS, "mcpServers", "servers", "$schema"];
  return {
    id: dialect.title,
    dialect,
    path: file.path,
    servers: servers.map((server) => ({
      ...server,
      written: { ...absent, ...shared, timeout, ...asObject(server.written) },
    })),
    settings: pick(file.root, SETTINGS),
    groups: [],
    notes: describeOtherKeys(file.root, known),
  };
}

function listNamed(file: ServerFile, key: string, entries: Json[]): ListedServer[] {
  return entries.map((written, i) => {
    const { name } = asObject(written);
    if (typeof name !== "string" || !name) throw cannotRead(`${file.path}: entry ${i + 1} of "${key}" has no "name".`);
    return { name, path: [key, name], written: keepDigits(file, [key, i], written) };
  });
}

/** Reads a folder that has a backend-servers.json and a groups.json like ours. */
function readFolderOrigin(folder: string, title: string): ImportOrigin {
  const backends = readServerFile(locateBackendsFile(folder));
  const origin = readProxyOrigin(backends, { title, syntax: "ours" }, listSection(backends, ["mcpServers"]));
  const groups = readServerFile(locateGroupsFile(folder));
  const settings = { ...origin.settings, ...pick(groups.root, SETTINGS) };
  for (const key of PATTERN_LISTS) settings[key] = [backends.root[key] ?? [], groups.root[key] ?? []].flat();
  const notes = [...origin.notes, ...describeOtherKeys(groups.root, [...SETTINGS, "groups", "$schema"])];
  return { ...origin, path: folder, settings, groups: readEntryTexts(groups, listSection(groups, ["groups"])), notes };
}

/** Recognises a client's file by its path: the user's, or that of any project. */
function findClientByPath(path: string, machine: Machine): { target: ClientFile; cwd: string } | undefined {
  for (const client of CLIENTS) {
    const target = listFilesInScope(client, "user", machine).find((file) => file.path === path);
    if (target) return { target, cwd: machine.cwd };
    const ending = client.projectFiles.map((file) => sep + file.replaceAll("/", sep)).find((end) => path.endsWith(end));
    if (ending) return { target: { client, scope: "project", path }, cwd: path.slice(0, -ending.length) || sep };
  }
  return undefined;
}

/** Recognises a client's file by a key or a file name that only that client uses. */
function guessClientByContent({ path, root }: ServerFile): string | undefined {
  if (isToml(path)) return "codex";
  if (!root.mcpServers)
    return root.context_servers ? "zed" : root.servers ? "vscode" : root.mcp ? "opencode" : undefined;
  const name = basename(path);
  if (name === "settings.json") return "gemini";
  return CLIENTS.find((client) => name !== "mcp.json" && client.userFiles[0]?.endsWith(`/${name}`))?.id;
}

/** The project of a file such as `.roo/mcp.json` or `.kiro/settings/mcp.json`, whose servers start in that folder. */
function findProjectOfFile(path: string, machine: Machine): string | undefined {
  const folder = /^(.+?)[\\/]\.[\w-]+(?:[\\/]settings)?[\\/][\w.-]*mcp[\w.-]*\.jsonc?$/.exec(path)?.[1];
  return folder === resolveTemplates(["<home>"], machine)[0] ? undefined : folder;
}

function readFileOrigin(path: string, machine: Machine): ImportOrigin {
  if (statSync(path).isDirectory()) return readFolderOrigin(path, basename(path));
  if (path === locateBackendsFile(dirname(path)) || path === locateGroupsFile(dirname(path)))
    return readFolderOrigin(dirname(path), PROCESSOR);
  const file = /\.ya?ml$/i.test(path) ? readYamlFile(path) : readServerFile(path);
  const { mcpServers, servers } = file.root;
  const placed = findClientByPath(path, machine);
  if (placed) return readClientOrigin(placed.target, file, { ...machine, cwd: placed.cwd });
  if (Array.isArray(mcpServers)) {
    const dialect = { title: "mcp-compression-proxy", syntax: "ours" } as const;
    return readProxyOrigin(file, dialect, listNamed(file, "mcpServers", mcpServers), { inheritEnv: true });
  }
  if (Array.isArray(servers)) {
    const dialect = { title: "mcp-compressor", syntax: "none", bareUrlIsSse: true } as const;
    return readProxyOrigin(file, dialect, listNamed(file, "servers", servers));
  }
  if (!mcpServers && Object.values(file.root).some(looksLikeServer))
    return readProxyOrigin({ ...file, root: {} }, { title: "MCProxy", syntax: "none" }, listSection(file, []));
  const like = guessClientByContent(file);
  if (like) return readClientOrigin({ client: findClientById(like), scope: "user", path }, file, machine);
  if (isObject(mcpServers))
    return readProxyOrigin(
      file,
      { title: "file", syntax: "ours" },
      listSection(file, ["mcpServers"], findProjectOfFile(path, machine)),
    );
  throw new ProxyError("config", `${path} lists no MCP servers in any form that import knows.`);
}

function listProcessorReaders(machine: Machine): OriginReader[] {
  return listProcessorFolders(machine)
    .filter((folder) => existsSync(locateBackendsFile(folder)) || existsSync(locateGroupsFile(folder)))
    .map((folder) => () => readFolderOrigin(folder, PROCESSOR));
}

function listClientReaders(client: ClientApp, machine: Machine): OriginReader[] {
  return findExistingFiles(client, machine).map(
    (target) => () => readClientOrigin(target, readServerFile(target.path), machine),
  );
}

function listNamedReaders(name: string, machine: Machine): OriginReader[] {
  const requireSome = (readers: OriginReader[], searched: string[]): OriginReader[] => {
    if (readers.length > 0) return readers;
    throw new ProxyError("config", `${name} has no config here. Looked for ${[...new Set(searched)].join(", ")}.`);
  };
  if (name === PROCESSOR) return requireSome(listProcessorReaders(machine), listProcessorFolders(machine));
  const client = CLIENTS.find(({ id }) => id === name);
  if (client) {
    const searched = resolveTemplates([...client.userFiles, ...client.projectFiles], machine);
    return requireSome(listClientReaders(client, machine), searched);
  }
  const path = resolve(machine.cwd, name);
  if (existsSync(path)) return [() => readFileOrigin(path, machine)];
  const message = `"${name}" is neither a client nor a file.${didYouMean(name, CLIENT_IDS)}`;
  const hint = `The clients are ${CLIENT_IDS.join(", ")}.`;
  throw new ProxyError(/[./\\]/.test(name) ? "config" : "usage", message, { hint });
}

/** The files of the named clients and the named files; with no names, all that can be found. */
export function listOriginReaders(names: string[], machine: Machine): OriginReader[] {
  if (names.length > 0) return [...new Set(names)].flatMap((name) => listNamedReaders(name, machine));
  // mcp-proxy-processor goes first: its groups refer to its backends, which should therefore keep their names.
  return [...listProcessorReaders(machine), ...CLIENTS.flatMap((client) => listClientReaders(client, machine))];
}
