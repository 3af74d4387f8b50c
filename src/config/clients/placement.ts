import { isDeepStrictEqual } from "node:util";
import { ProxyError } from "../../system/error.ts";
import { asObject } from "../../system/json.ts";
import type { Config } from "../model.ts";
import type { FormerEntry } from "./carry-rules.ts";
import { type DirectEntry, findDirectEntries } from "./direct.ts";
import { type ClientScope, chooseFileToWrite, identifyFile } from "./files.ts";
import { type ListedServer, listSections, readLocalSection, readSections, type ServerSection } from "./listing.ts";
import { entryName, findOwnEntries, type OwnEntry } from "./recognise.ts";
import { findInstallation, type Installation } from "./record.ts";
import type { InstallRequest } from "./request.ts";
import { parseEntry, type ServerFile } from "./server-file.ts";

// Decides which entries an install writes, in which scope, and which entries they take the place of.

/** One entry to write. */
export interface EntrySlot {
  section: ServerSection;
  name: string;
  /** With `--per-backend`, the backend that it serves. */
  backend?: string;
  /** True for the entry that gives a service's schemas beside those for its backends. */
  isForSchemas?: boolean;
  /** The entry whose settings it keeps: an earlier one of ours, or a direct one that is changed in place. */
  predecessor?: ListedServer;
  /** The direct entries that gave the agent what this one will. */
  former: DirectEntry[];
}

export interface Placement {
  /** Where new entries go. */
  home: ServerSection;
  sections: ServerSection[];
  slots: EntrySlot[];
  direct: DirectEntry[];
  /** The direct entries that are taken out or changed in place. */
  replaced: DirectEntry[];
  /** The entries that earlier installs took out, for backends that have no direct entry now. */
  displaced: FormerEntry[];
  /** The entries of an earlier install, all of which are written again or removed. */
  earlier: OwnEntry[];
  /** The entries that earlier installs wrote in other scopes, when no scope is named. They stay as they are. */
  untouched: OwnEntry[];
  /** Other projects that the client is known to run in. */
  otherFolders: string[];
  /** Each backend that would reach projects which did not have it, as a sentence. */
  widened: string[];
}

type ReadFile = (path: string) => ServerFile;

const NARROWEST_FIRST: ClientScope[] = ["local", "project", "user"];

/** The widest section that already has all the backends, so that none reaches a new project, or else the narrowest. */
function chooseAmong(direct: DirectEntry[]): ServerSection | undefined {
  const rank = ({ target }: ServerSection): number => NARROWEST_FIRST.indexOf(target.scope);
  const sections = [...new Set(direct.map(({ section }) => section))].sort((a, b) => rank(a) - rank(b));
  const hasAll = (section: ServerSection): boolean =>
    direct.every(({ backend }) => direct.some((other) => other.section === section && other.backend === backend));
  return sections.findLast(hasAll) ?? sections[0];
}

function openSection(
  { client, scope = "user", config }: InstallRequest,
  known: ServerSection[],
  read: ReadFile,
): ServerSection {
  const target = chooseFileToWrite(client, scope, config.location);
  const sections = listSections(target, read(target.path), config.location.cwd);
  const wanted = sections.find((section) => section.target.scope === scope) as ServerSection;
  return known.find(({ file, path }) => file === wanted.file && isDeepStrictEqual(path, wanted.path)) ?? wanted;
}

/** The servers of the projects that Claude Code lists, and of those in which a backend runs. */
function readOtherProjects(
  { client, config, backends }: InstallRequest,
  sections: ServerSection[],
  read: ReadFile,
): { folders: string[]; sections: ServerSection[] } {
  const here = [config.location.cwd, ...sections.flatMap(({ project }) => project ?? [])];
  const user = sections.find(({ target }) => target.scope === "user" && client.hasLocalScope);
  const listed = Object.keys(asObject(user?.file.root.projects)).filter((folder) => !here.includes(folder));
  const launches = backends.map((name) => config.backends.get(name)?.launch);
  const used = launches.flatMap((launch) => (launch?.type === "stdio" && !here.includes(launch.cwd) ? launch.cwd : []));
  const folders = [...new Set([...listed, ...used])];
  const withoutUser = { ...client, userFiles: [] };
  const known = new Set(sections.map(({ file }) => identifyFile(file.path)));
  const shared = folders.flatMap((cwd) => readSections(withoutUser, { ...config.location, cwd }, read));
  return {
    folders,
    sections: [
      ...(user ? listed.map((folder) => readLocalSection(user.target, user.file, folder)) : []),
      ...shared.filter(({ file }) => !known.has(identifyFile(file.path))),
    ],
  };
}

/** Adds to a section the entries that earlier installs took out of it. */
function withReplaced(section: ServerSection, installations: Installation[]): ServerSection {
  const { file, project, root } = section;
  const replaced = installations
    .filter((each) => each.file === file.path && each.project === project)
    .flatMap((each) => each.replaced)
    .map((entry) => ({ name: entry.path.at(-1) ?? "", path: entry.path, written: parseEntry(file.path, entry), root }));
  return { ...section, servers: [...section.servers, ...replaced] };
}

/** The entries for `backends` that installs have taken out of `sections`, where a backend has no direct entry now. */
export function findDisplaced(
  sections: ServerSection[],
  config: Config,
  backends: string[],
  installations: Installation[],
): FormerEntry[] {
  const find = (some: ServerSection[]): DirectEntry[] => findDirectEntries(some, config, backends, installations);
  const direct = find(sections);
  return find(sections.map((section) => withReplaced(section, installations)))
    .filter(({ backend }) => !direct.some((entry) => entry.backend === backend))
    .map((entry) => ({ ...entry, scope: entry.section.target.scope }));
}

function describeWidened(slots: EntrySlot[], direct: DirectEntry[], elsewhere: DirectEntry[]): string[] {
  return slots.flatMap(({ section, backend }) => {
    const isWide = section.target.scope === "user";
    const covering = direct.filter((entry) => !isWide || entry.section.target.scope === "user");
    return [...direct, ...elsewhere]
      .filter((entry) => (backend ?? entry.backend) === entry.backend)
      .filter((entry) => !covering.some((other) => other.backend === entry.backend))
      .map(({ name, root }) => `"${name}" belongs to ${root}, and would reach ${isWide ? "every" : "this"} project.`);
  });
}

function listSlotsPerBackend(
  { groups, backends, client, service }: InstallRequest,
  { home, direct, replaced, earlier }: Pick<Placement, "home" | "direct" | "replaced" | "earlier">,
): EntrySlot[] {
  const slots: EntrySlot[] = [];
  const addNew = (label: string, rest: Omit<EntrySlot, "section" | "name">): void => {
    let name = entryName([...groups, label], client);
    while (slots.some((slot) => slot.section === home && slot.name === name)) name += "_";
    const predecessor = earlier.find((entry) => entry.section === home && entry.name === name);
    slots.push({ section: home, name, predecessor, ...rest });
  };
  for (const backend of backends) {
    const isOfBackend = (entry: { backend?: string }): boolean => entry.backend === backend;
    for (const entry of replaced.filter(isOfBackend))
      slots.push({ section: entry.section, name: entry.name, backend, predecessor: entry, former: [entry] });
    // An entry that was added beside a direct one is not needed once that one is replaced.
    const kept = earlier.filter(
      (entry) =>
        isOfBackend(entry) && !(slots.some(isOfBackend) && entry.name === entryName([...groups, backend], client)),
    );
    for (const entry of kept)
      slots.push({ section: entry.section, name: entry.name, backend, predecessor: entry, former: [] });
    if (!slots.some(isOfBackend)) addNew(backend, { backend, former: direct.filter(isOfBackend) });
  }
  if (service) addNew("schemas", { isForSchemas: true, former: [] });
  return slots;
}

/**
 * Refuses to add or drop --per-backend: the client's rules were carried to the earlier names, and would stop applying.
 */
function refuseChangeOfForm(
  { groups, client, perBackend = false }: InstallRequest,
  earlier: OwnEntry[],
  installations: Installation[],
): void {
  const hasReplaced = ({ section }: OwnEntry): boolean =>
    Boolean(findInstallation(installations, section, groups)?.replaced.length);
  const wasPerBackend = earlier.some(
    ({ name, backend }) => backend !== undefined || name !== entryName(groups, client),
  );
  if (!earlier.some(hasReplaced) || wasPerBackend === perBackend) return;
  const [was, remedy] = wasPerBackend ? ["with", "Add"] : ["without", "Leave out"];
  throw new ProxyError("config", `${groups.join("-")} replaced entries of ${client.title} ${was} --per-backend.`, {
    hint: `${remedy} that flag, or uninstall first.`,
  });
}

export function placeEntries(request: InstallRequest, installations: Installation[], read: ReadFile): Placement {
  const { config, groups, backends, client, scope, replace, perBackend } = request;
  const sections = readSections(client, config.location, read);
  // In the home folder a project's file can be the user's too, so the scope that was asked for is opened by name.
  const fallback = scope && openSection(request, sections, read);
  const isInScope = ({ section }: { section: ServerSection }): boolean =>
    !scope || section === fallback || section.target.scope === scope;
  const direct = findDirectEntries(sections, config, backends, installations);
  const own = sections.flatMap((section) => findOwnEntries(section, groups, installations)).filter(isInScope);
  const home =
    chooseAmong(replace ? direct.filter(isInScope) : []) ??
    own[0]?.section ??
    fallback ??
    openSection(request, sections, read);

  const earlier = own.filter(({ section, backend }) => section === home || backend !== undefined);
  refuseChangeOfForm(request, earlier, installations);
  // An entry of the user scope also replaces this project's local entries in the same file.
  const isCovered = ({ section }: DirectEntry): boolean =>
    section === home || (section.file === home.file && home.target.scope === "user");
  const replaced = replace ? direct.filter(perBackend ? isInScope : isCovered) : [];
  const name = entryName(groups, client);
  const predecessor = earlier.find((entry) => entry.section === home && entry.name === name);
  const slots = perBackend
    ? listSlotsPerBackend(request, { home, direct, replaced, earlier })
    : [{ section: home, name, predecessor, former: direct }];

  const others = readOtherProjects(request, sections, read);
  // A server still belongs to its project after an install has replaced its entry.
  const findEver = (some: ServerSection[]): DirectEntry[] =>
    findDirectEntries(
      some.map((section) => withReplaced(section, installations)),
      config,
      backends,
      installations,
    );
  const fresh = slots.filter((slot) => !slot.predecessor && !slot.isForSchemas);
  const widened = [...new Set(describeWidened(fresh, findEver(sections), findEver(others.sections)))];
  const displaced = findDisplaced(sections, config, backends, installations);
  const untouched = own.filter((entry) => !earlier.includes(entry));
  const otherFolders = others.folders;
  return { home, sections, slots, direct, replaced, displaced, earlier, untouched, otherFolders, widened };
}
