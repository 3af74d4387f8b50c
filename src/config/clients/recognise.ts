import { isDeepStrictEqual } from "node:util";
import { digest } from "../../system/digest.ts";
import { resolveFolder } from "../../system/folders.ts";
import type { Json } from "../../system/json.ts";
import type { ConfigLocation } from "../model.ts";
import type { ClientFile } from "./files.ts";
import { type ListedServer, readSections, type ServerSection } from "./listing.ts";
import { namesOurToken, parseOwnCommand } from "./own-entry.ts";
import { findInstallation, findRecordedTools, type Installation, type NamedTool, readInstallations } from "./record.ts";
import { CLIENTS, type ClientApp } from "./table.ts";
import { flattenEntry } from "./translate.ts";

/** Joins the parts with `-`, and puts `_` for any character that the client refuses. */
export function entryName(parts: string[], client: ClientApp): string {
  const name = parts.join("-");
  return client.strictNames ? name.replace(/[^\w-]/g, "_") : name;
}

/** A digest of the URL that an entry reaches, directly or through `wrap`. */
export function digestUrl(written: Json | undefined): string | undefined {
  const { url, httpUrl, serverUrl } = flattenEntry(written);
  const own = parseOwnCommand(written);
  const reached = httpUrl ?? serverUrl ?? url ?? (own?.verb === "wrap" ? own.operands[0] : undefined);
  return typeof reached === "string" ? digest(reached) : undefined;
}

/** One of our entries in a client's file. */
export interface OwnEntry extends ListedServer {
  section: ServerSection;
  groups: string[];
  /** Set when it serves only this backend's share of the groups. */
  backend?: string;
}

/** What an entry serves, if it is one of ours. A URL does not show that, so it is looked up in the install record. */
function findServed(
  { name, written }: ListedServer,
  file: string,
  installations: Installation[],
): Pick<OwnEntry, "groups" | "backend"> | undefined {
  const own = parseOwnCommand(written);
  if (own?.verb === "serve") return { groups: own.operands, backend: own.flags.get("--backend") };
  const url = digestUrl(written);
  for (const { groups, entries } of installations.filter((each) => url !== undefined && each.file === file)) {
    const entry = entries.find((each) => each.name === name && each.url === url);
    if (entry) return { groups, backend: entry.backend };
  }
  return undefined;
}

/** True for any entry that starts or connects to this proxy. Importing it would make the proxy its own backend. */
export function isThisProxy(server: ListedServer, file: string, installations: Installation[]): boolean {
  return Boolean(
    parseOwnCommand(server.written) || namesOurToken(server.written) || findServed(server, file, installations),
  );
}

/** The entries that `install` wrote for exactly these groups, here or on a teammate's machine. */
export function findOwnEntries(section: ServerSection, groups: string[], installations: Installation[]): OwnEntry[] {
  return section.servers.flatMap((server) => {
    const served = findServed(server, section.file.path, installations);
    const isNamed = server.name === entryName(groups, section.target.client);
    // An entry can keep its name when its group is renamed.
    const isOnRecord = findInstallation(installations, section, groups)?.entries.some(
      ({ name }) => name === server.name,
    );
    const isOurs = served
      ? isDeepStrictEqual(served.groups, groups) &&
        (isNamed || isOnRecord || served.backend || digestUrl(server.written))
      : isNamed && namesOurToken(server.written);
    return isOurs ? { ...server, section, groups, backend: served?.backend } : [];
  });
}

export interface InstalledEntry extends ClientFile, Pick<OwnEntry, "name" | "written" | "groups" | "backend"> {
  recorded?: NamedTool[];
}

/** Every entry that serves groups of this config. */
export function findInstalled(location: ConfigLocation): InstalledEntry[] {
  let installations: Installation[] = [];
  try {
    installations = readInstallations();
  } catch {
    // Entries that start the proxy are known without the record, and `install` reports what is wrong with it.
  }
  return CLIENTS.flatMap((client) => readSections(client, location)).flatMap((section) =>
    section.servers.flatMap((server) => {
      const { target } = section;
      const served = findServed(server, target.path, installations);
      const configDir = resolveFolder(parseOwnCommand(server.written)?.configDir ?? location.dir);
      if (!served || configDir !== location.dir) return [];
      const { name, written } = server;
      const recorded = findRecordedTools(findInstallation(installations, section, served.groups), name);
      return { ...target, name, written, ...served, recorded };
    }),
  );
}
