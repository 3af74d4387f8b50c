import { explain } from "../../system/error.ts";
import { isObject, type Json, valueAt } from "../../system/json.ts";
import { withLock } from "../../system/write-file.ts";
import type { ConfigLocation } from "../model.ts";
import { FileChanges } from "./change.ts";
import { type ListedServer, readSections, type ServerSection } from "./listing.ts";
import { type OwnCommand, parseOwnCommand } from "./own-entry.ts";
import { readPermissions } from "./permissions.ts";
import { entryName, findInstalled, type InstalledEntry } from "./recognise.ts";
import { findInstallation, readInstallations, saveInstallation } from "./record.ts";

// Points installed entries at a renamed group. They are changed in place, so they keep their settings.

/** An entry with one of the groups after its `serve` renamed, under whichever key the client keeps the words. */
function renameOperand(value: Json, own: OwnCommand, from: string, to: string): Json {
  if (isObject(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, each]) => [key, renameOperand(each ?? null, own, from, to)]),
    );
  if (!Array.isArray(value) || !value.includes("serve")) return value;
  const isOperand = (i: number): boolean => i > value.indexOf("serve") && own.flags.get(String(value[i - 1])) !== from;
  return value.map((word, i) => (word === from && isOperand(i) ? to : word));
}

/**
 * Whether a client's rule may refer to the entry by name, so that a rename would void it. In doubt, the answer is yes.
 */
function isRuled({ client, name }: InstalledEntry, location: ConfigLocation): boolean {
  const { sites, faults } = readPermissions(client, location);
  const texts = sites.flatMap(({ file, path }) => (file ? JSON.stringify([path, valueAt(file.root, path)]) : []));
  const simplify = (text: string): string => text.toLowerCase().replace(/[^a-z\d*?]/g, "");
  const mayName = (text: string): boolean => simplify(text).includes(simplify(name)) || /\w[*?]/.test(text);
  return faults.length > 0 || texts.some(mayName);
}

/** Returns the entry's new name. It keeps the old one if the user chose it, rules use it, or the new one is taken. */
async function renameEntry(entry: InstalledEntry, location: ConfigLocation, from: string, to: string): Promise<string> {
  const { client, groups } = entry;
  const files = new FileChanges();
  const isIt = ({ name }: { name: string }): boolean => name === entry.name;
  const section = readSections(client, location, files.read).find(
    ({ target, servers }) => target.path === entry.path && target.scope === entry.scope && servers.some(isIt),
  ) as ServerSection;
  const old = section.servers.find(isIt) as ListedServer;
  const renamed = groups.map((group) => (group === from ? to : group));
  const wanted = entryName(renamed, client);
  const isFree = !section.servers.some(({ name }) => name === wanted);
  const name = entry.name === entryName(groups, client) && isFree && !isRuled(entry, location) ? wanted : entry.name;
  const written = renameOperand(old.written ?? {}, parseOwnCommand(old.written) as OwnCommand, from, to);
  files.editEntries(section.target, [old], [{ path: [...section.path, name], written }]);
  await files.backUp();
  await files.write();

  const record = findInstallation(readInstallations(), section, groups);
  if (record) {
    const other = findInstallation(readInstallations(), section, renamed);
    await saveInstallation({
      ...record,
      groups: renamed,
      entries: [...(other?.entries ?? []), ...record.entries.map((each) => (isIt(each) ? { ...each, name } : each))],
      replaced: [...(other?.replaced ?? []), ...record.replaced],
      rules: [...(other?.rules ?? []), ...(record.rules ?? [])],
      undo: undefined,
    });
    await saveInstallation({ ...record, entries: [], replaced: [] });
  }
  return name;
}

/**
 * Renames the group that the groups.json in `dir` defines, in every entry that starts the proxy for it. Returns the titles
 * of the clients that changed, and what the user should know.
 */
export async function renameInstalled(
  location: ConfigLocation,
  from: string,
  to: string,
  dir: string,
): Promise<{ clients: string[]; notes: string[] }> {
  const clients = new Set<string>();
  const notes = new Set<string>();
  for (const entry of findInstalled(location).filter(({ groups }) => groups.includes(from))) {
    const { client, name, backend } = entry;
    const own = parseOwnCommand(entry.written);
    if (own?.verb !== "serve") {
      notes.add(`${client.title} reaches ${from} through a service, so install ${to} there again with --url.`);
      continue;
    }
    if (dir !== location.dir && !own.flags.has("--project") && own.flags.get("--project-dir") !== dir) continue;
    try {
      const kept = (await withLock(entry.path, () => renameEntry(entry, location, from, to))) === name;
      clients.add(client.title);
      if (kept && backend === undefined)
        notes.add(`In ${client.title} it keeps the name "${name}", which rules may use.`);
    } catch (error) {
      notes.add(`"${name}" in ${client.title} still starts ${from}. ${explain(error)}`);
    }
  }
  return { clients: [...clients], notes: [...notes] };
}
