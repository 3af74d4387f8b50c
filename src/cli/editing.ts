import type { Command } from "commander";
import { quote } from "shlex";
import { SnapshotFile } from "../backend/snapshot.ts";
import type { InstalledEntry } from "../config/clients/recognise.ts";
import type { Edit } from "../config/edits.ts";
import type { GroupEditPlan, OfferRef, ToolRef } from "../config/group-edits.ts";
import { resolveConfig } from "../config/load.ts";
import type { Config, ConfigLocation } from "../config/model.ts";
import { isPattern, matchesPattern } from "../config/patterns.ts";
import { createUnknownNameError } from "../config/select-groups.ts";
import { layersOf, readSources } from "../config/sources.ts";
import { toSafeName } from "../groups/compile/tool-names.ts";
import { readLock } from "../groups/lock/lock-file.ts";
import type { Catalog } from "../protocol/catalog.ts";
import { ProxyError } from "../system/error.ts";
import type { JsonObject } from "../system/json.ts";
import { toOneLine } from "../system/printable.ts";
import { collectRepeated } from "./action.ts";
import type { GlobalOptions } from "./location.ts";
import { paint, print, printWarning } from "./output.ts";

/** The folder that commands edit: the project's when there is one. */
export function findEditedFolder({ dir, projectDir }: ConfigLocation): string {
  return projectDir ?? dir;
}

/** Locks the file, plans edits against its current content, and saves them. */
export async function saveEdits(
  file: string,
  plan: (root: JsonObject, text: string) => Edit[] | Promise<Edit[]>,
): Promise<void> {
  const { updateFile } = await import("../config/update-file.ts");
  const { applyEdits } = await import("../config/edits.ts");
  await updateFile(file, async (text, root) => applyEdits(text, await plan(root, text)));
}

/** Like `saveEdits`, and then prints the plan's notes. */
export async function saveEditPlan(
  file: string,
  plan: (root: JsonObject, text: string) => GroupEditPlan,
): Promise<void> {
  let planned: GroupEditPlan = { edits: [], notes: [] };
  await saveEdits(file, (root, text) => {
    planned = plan(root, text);
    return planned.edits;
  });
  const saved = planned.edits.length > 0 ? [paint("dim", toOneLine(`Saved ${file}`))] : [];
  const lines = [...planned.notes.map(toOneLine), ...saved];
  if (lines.length > 0) print(lines.join("\n"));
}

/** Loads the config, and throws if a file does not parse, because names could not be checked against it. */
export async function loadForEditing(location: ConfigLocation): Promise<Config> {
  const { parseForEditing } = await import("../config/update-file.ts");
  const sources = readSources(location);
  for (const { backends, groups } of layersOf(sources)) for (const file of [backends, groups]) parseForEditing(file);
  return resolveConfig(location, sources);
}

/** A project's group has only the project's lock, so the user's stops holding when an edit writes the group there. */
export function warnOfLostLock({ groups, location: { dir, projectDir } }: Config, name: string): void {
  const group = groups.get(name);
  if (!projectDir || !group || (group.dir === projectDir && !group.builtIn)) return;
  if (readLock(dir).has(name) && !readLock(projectDir).has(name))
    printWarning(
      `Your lock on "${name}" does not hold for the project's group. To lock it: mcp-proxy lock ${quote(name)} --project`,
    );
}

/** Reads each backend's snapshot once. */
export function createSnapshotReader({ backends }: Config): (server: string) => Catalog | undefined {
  const catalogs = new Map<string, Catalog | undefined>();
  return (server) => {
    const backend = backends.get(server);
    if (backend && !catalogs.has(server)) catalogs.set(server, new SnapshotFile(backend).read()?.catalog);
    return catalogs.get(server);
  };
}

/** Warns of the clients' entries whose rules or environment no longer fit these groups after an edit. */
export async function warnOfOutdatedClients(config: Config, groups: string[]): Promise<void> {
  const { reviewEditedGroups } = await import("../reports/installed.ts");
  const lists = { catalogOf: createSnapshotReader(config) };
  for (const warning of reviewEditedGroups(config, lists, groups)) printWarning(warning);
}

/** The groups that a new backend can join through a pattern, as it does `all`. */
export function listOpenGroups({ groups }: Config): string[] {
  return [...groups.values()].flatMap(({ name, tools }) =>
    tools.some(({ serverName }) => isPattern(serverName)) ? name : [],
  );
}

/** Warns of the clients' entries that a removal has broken, each with the `command` that mends it. */
export async function warnOfBrokenClients(
  location: ConfigLocation,
  isBroken: (entry: InstalledEntry) => boolean,
  command: "uninstall" | "install --per-backend",
): Promise<void> {
  const { findInstalled } = await import("../config/clients/recognise.ts");
  const { parseOwnCommand } = await import("../config/clients/own-entry.ts");
  const warnings = findInstalled(location).flatMap((entry) => {
    const { client, scope, path, groups, written } = entry;
    const own = parseOwnCommand(written);
    // A service has a config of its own, and so has an entry for another project.
    if (own?.verb !== "serve" || !isBroken(entry)) return [];
    const { projectDir } = location;
    if (own.flags.has("--project") ? !projectDir : (own.flags.get("--project-dir") ?? projectDir) !== projectDir)
      return [];
    const cure = `mcp-proxy ${command} ${groups.map(quote).join(" ")} --client ${client.id} --scope ${scope}`;
    return `${client.title} still has an entry for it in ${path}, which can no longer start. Run: ${cure}`;
  });
  for (const warning of new Set(warnings)) printWarning(warning);
}

function checkServer(name: string, servers: ReadonlySet<string>): void {
  if (!isPattern(name) && !servers.has(name)) throw createUnknownNameError("backend", name, servers);
}

/** Reports show a pattern's tool as `<server>__<tool>`, so people copy that. */
function suggestToolRef(text: string, servers: ReadonlySet<string>): string | undefined {
  for (const server of servers) {
    const prefix = `${toSafeName(server)}__`;
    if (text.startsWith(prefix)) return `Did you mean ${quote(`${server}/${text.slice(prefix.length)}`)}?`;
  }
  return undefined;
}

/** Reads `<server>/<tool>`. Either part may hold slashes, so the longest of the `servers` that fits is the server. */
export function parseToolRef(text: string, servers: ReadonlySet<string>): ToolRef {
  const slashes = Array.from(text.matchAll(/\//g), ({ index }) => index);
  const serverAt = (slash: number): string => text.slice(0, slash);
  const fitsPattern = (slash: number): boolean =>
    isPattern(serverAt(slash)) && [...servers].some((name) => matchesPattern(serverAt(slash), name));
  const slash = slashes.findLast((at) => servers.has(serverAt(at))) ?? slashes.find(fitsPattern) ?? slashes.at(-1);
  if (servers.has(text) && !servers.has(serverAt(slash ?? 0)))
    throw new ProxyError("usage", `"${text}" is a backend, not a tool.`, {
      hint: `For all its tools, write '${text}/*'.`,
    });
  if (!slash || slash === text.length - 1)
    throw new ProxyError("usage", `"${text}" is not of the form <server>/<tool>.`, {
      hint: suggestToolRef(text, servers) ?? "Put a pattern in quotes, such as 'github/list_*'.",
    });
  checkServer(serverAt(slash), servers);
  return { serverName: serverAt(slash), originalName: text.slice(slash + 1) };
}

/** The flags with which `add` and `remove` name resources and prompts. */
export interface OfferFlags extends GlobalOptions {
  resource?: string[];
  prompt?: string[];
}

export function addOfferOptions(command: Command): Command {
  return command
    .option(
      "--resource <server/uri>",
      "a resource's URI or template, or * for all of a backend's (repeatable)",
      collectRepeated,
    )
    .option("--prompt <server/name>", "a prompt, or * for all of a backend's (repeatable)", collectRepeated);
}

/** Reads each `<server>/<uri>` and `<server>/<prompt>`. A URI has slashes of its own, so the first one ends an unknown server. */
export function parseOfferRefs(flags: OfferFlags, servers: ReadonlySet<string>): OfferRef[] {
  return (["resource", "prompt"] as const).flatMap((kind) =>
    (flags[kind] ?? []).map((text) => {
      const known = [...servers].filter((server) => text.startsWith(`${server}/`)).sort((a, b) => b.length - a.length);
      const serverName = known[0] ?? text.slice(0, Math.max(text.indexOf("/"), 0));
      const key = text.slice(serverName.length + 1);
      const form = `<server>/<${kind === "prompt" ? "name" : "uri"}>`;
      if (!serverName || !key || (kind === "prompt" ? /.\*|\*./ : /.\*$/).test(key))
        throw new ProxyError("usage", `--${kind} takes ${form} or '<server>/*', and not "${text}".`);
      checkServer(serverName, servers);
      return { kind, serverName, key };
    }),
  );
}
