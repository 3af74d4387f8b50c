import { ProxyError } from "../../system/error.ts";
import { asObject, type JsonObject } from "../../system/json.ts";
import { isSecretName } from "../credentials.ts";
import type { ConfigLocation } from "../model.ts";
import { checkRemote } from "../wrapped.ts";
import type { ClientFile } from "./files.ts";
import {
  buildOwnLaunch,
  type OwnLaunch,
  PLAIN_VARIABLES,
  parseOwnCommand,
  readListingFlags,
  TOKEN_VARIABLE,
} from "./own-entry.ts";
import type { EntrySlot } from "./placement.ts";
import { formatReference } from "./references.ts";
import type { InstallRequest, ListingOptions, ServiceAddress } from "./request.ts";
import { type ClientApp, MIN_NAME_LENGTH, measureNameRoom } from "./table.ts";

const ENDPOINT = /\/(?:(?:groups\/[^/]+\/)?mcp|sse)?\/?$/;

/** Adds a path to a bare address, and turns `/sse` into `/mcp`, since every client speaks Streamable HTTP. */
export function readServiceUrl(given: string, groups: string[]): string {
  checkRemote({ url: given, headers: {} });
  const url = new URL(given);
  const [only] = groups.length === 1 ? groups : [];
  if (url.pathname === "/") url.pathname = only ? `/groups/${encodeURIComponent(only)}/mcp` : "/mcp";
  url.pathname = url.pathname.replace(/\/sse$/, "/mcp");
  return url.href;
}

/** The one group that a URL leads to, if it does. */
export function groupAt(url: string): string | undefined {
  const group = /\/groups\/([^/]+)\/mcp\/?$/.exec(new URL(url).pathname)?.[1];
  return group && decodeURIComponent(group);
}

function buildCommandEntry({ command, args, env }: OwnLaunch, client: ClientApp, passed: string[] = []): JsonObject {
  const references =
    client.passesOn === "env" ? passed.map((name) => [name, formatReference(name, client.syntax)]) : [];
  const variables = { ...env, ...Object.fromEntries(references) };
  if (client.commandIsList) return { ...client.stdio, command: [command, ...args], environment: variables };
  const list = client.passesOn === "env_vars" && passed.length > 0 ? { env_vars: passed } : {};
  return { ...client.stdio, command, args, ...list, env: variables };
}

function buildUrlEntry(
  url: string,
  token: string,
  { client, scope }: ClientFile,
  location: ConfigLocation,
): JsonObject {
  if (client.urlKey === false) {
    const bridge = buildOwnLaunch(["wrap", url, "--header", `Authorization: Bearer \${${TOKEN_VARIABLE}}`], location);
    return buildCommandEntry({ ...bridge, env: { ...bridge.env, [TOKEN_VARIABLE]: token } }, client);
  }
  const entry = { ...client.remote, [client.urlKey ?? "url"]: url };
  const credential = scope === "project" ? formatReference(TOKEN_VARIABLE, client.syntax) : token;
  // Codex expands no variables in strings, but has a key that names a token's variable.
  if (credential === undefined && client.id !== "codex")
    throw new ProxyError(
      "usage",
      `${client.title} cannot refer to a variable, and no secret goes into a project's file.`,
    );
  if (credential === undefined) return { ...entry, bearer_token_env_var: TOKEN_VARIABLE };
  return { ...entry, [client.headersKey ?? "headers"]: { Authorization: `Bearer ${credential}` } };
}

/** The URL of the service's path that an entry uses. */
export function locateEndpoint(url: string, { backend, isForSchemas }: EntrySlot): string {
  if (backend === undefined && !isForSchemas) return url;
  const endpoint = new URL(url);
  const path = backend === undefined ? "schemas" : `servers/${encodeURIComponent(backend)}`;
  endpoint.pathname = `${endpoint.pathname.replace(ENDPOINT, "")}/${path}/mcp`;
  return endpoint.href;
}

function buildServiceEntry({ config }: InstallRequest, slot: EntrySlot, { url, token }: ServiceAddress): JsonObject {
  const { target } = slot.section;
  const { username, password, searchParams } = new URL(url);
  if (target.scope === "project" && (username || password || [...searchParams.keys()].some(isSecretName)))
    throw new ProxyError("usage", "The URL holds a credential, and no secret goes into a project's file.");
  return buildUrlEntry(locateEndpoint(url, slot), token, target, config.location);
}

function listServeArguments(
  { groups, config, shared }: InstallRequest,
  slot: EntrySlot,
  options: ListingOptions,
): string[] {
  const flags = new Map(parseOwnCommand(slot.predecessor?.written)?.flags);
  for (const flag of ["--config-dir", "--header"]) flags.delete(flag);
  for (const [flag, value] of Object.entries({
    "--project-dir": config.location.projectDir,
    "--backend": options.backend,
    "--exposure": options.exposure,
    "--max-name-length": options.maxNameLength?.toString(),
  })) {
    if (value === undefined) flags.delete(flag);
    else flags.set(flag, value);
  }
  if (shared) flags.set("--shared", undefined);
  else if (shared === false) flags.delete("--shared");
  const words = [...flags].flat().filter((word) => word !== undefined);
  return [
    "serve",
    ...(groups.some((group) => group.startsWith("-")) ? [...words, "--", ...groups] : [...groups, ...words]),
  ];
}

/** Chooses an entry's `serve` flags from the request, from the entry that it replaces, and from the client's limits. */
export function chooseListing(request: InstallRequest, { name, backend, predecessor }: EntrySlot): ListingOptions {
  if (request.service) return { backend };
  const own = parseOwnCommand(predecessor?.written);
  const installed = readListingFlags(own);
  const exposure = request.exposure ?? installed.exposure;
  if (backend !== undefined) {
    // A backend's share has no helper tools, so it could not give the schemas that these two modes leave out.
    const mode = exposure ?? request.config.groups.get(request.groups[0] ?? "")?.exposure;
    return { backend, exposure: mode === "stub" || mode === "search" ? "compact" : exposure };
  }
  // An installed entry's tools keep their names, since the client's rules go by them.
  if (own) return { ...installed, exposure };
  const room = measureNameRoom(request.client, name);
  const { tools } = request.listEntry({ exposure });
  const isTooLong = tools.some((tool) => tool.isListed && tool.prefix !== undefined && tool.name.length > room);
  return { exposure, maxNameLength: isTooLong && room >= MIN_NAME_LENGTH ? room : undefined };
}

/** Keeps the variables and headers that the user added to an earlier entry of ours. */
function keepAdditions(entry: JsonObject, earlier: JsonObject): JsonObject {
  if ("command" in earlier !== "command" in entry) return entry;
  const merged: JsonObject = { env_vars: earlier.env_vars, cwd: earlier.cwd, envFile: earlier.envFile, ...entry };
  for (const [key, value] of Object.entries(entry)) {
    const before = earlier[key];
    if (key === "env_vars") merged[key] = [...new Set([before ?? [], value ?? []].flat())];
    else if (key === "env" || key === "environment") merged[key] = withVariables(asObject(value), asObject(before));
    else if (key.endsWith("headers")) merged[key] = { ...asObject(before), ...asObject(value) };
  }
  return Object.fromEntries(Object.entries(merged).filter(([, value]) => value !== undefined));
}

/** Our own variables get their current values. For any other, a value that the user typed wins over our reference. */
function withVariables(variables: JsonObject, earlier: JsonObject): JsonObject {
  const added = Object.entries(earlier).filter(([name]) => name !== TOKEN_VARIABLE && !PLAIN_VARIABLES.includes(name));
  return { ...variables, ...Object.fromEntries(added) };
}

/** The keys of an entry that say what it launches. `passed` are the variables that it asks the client for. */
export function buildEntry(
  request: InstallRequest,
  slot: EntrySlot,
  options: ListingOptions,
  passed: string[],
): JsonObject {
  const { service, client, config } = request;
  const entry = service
    ? buildServiceEntry(request, slot, service)
    : buildCommandEntry(buildOwnLaunch(listServeArguments(request, slot, options), config.location), client, passed);
  const isOurs = slot.predecessor && !slot.former.some((direct) => direct === slot.predecessor);
  return isOurs ? keepAdditions(entry, asObject(slot.predecessor?.written)) : entry;
}
