import { ProxyError } from "../../system/error.ts";
import { type Json, type JsonObject, toCanonicalJson, valueAt } from "../../system/json.ts";
import { listSome } from "../../system/printable.ts";
import { compareRules, describeDifference, type FormerEntry, isGain, isOnlyFuture } from "./carry-rules.ts";
import { compareLaunch, mergeSettings, pickSettings } from "./carry-settings.ts";
import { dropRefusedBom, FileChanges } from "./change.ts";
import type { DirectEntry } from "./direct.ts";
import { buildEntry, chooseListing, locateEndpoint } from "./entries.ts";
import type { ClientFile } from "./files.ts";
import { findInheritedApprovals, findLapsedRules } from "./lapsed-rules.ts";
import type { ServerSection } from "./listing.ts";
import { type ClientPermissions, isSwitchedOff, type RuleSite, readPermissions } from "./permissions.ts";
import { type EntrySlot, type Placement, placeEntries } from "./placement.ts";
import { type ChangePreview, previewEntries, previewRules } from "./preview.ts";
import {
  type AddedRules,
  findAdded,
  findInstallation,
  findRecordedTools,
  type Installation,
  type NamedTool,
  readInstallations,
} from "./record.ts";
import type { InstallRequest, ListingOptions } from "./request.ts";
import type { EntryValue, ServerFile } from "./server-file.ts";
import { translateEntry } from "./translate.ts";

/** An entry as it will be written, secrets included. */
export interface PlannedEntry extends EntrySlot {
  written: JsonObject;
  options: ListingOptions;
  /** Where it points, if at a service. */
  url?: string;
  /** The tools to put on record as checked against the client's rules. */
  tools: NamedTool[];
}

export interface InstallPlan extends ChangePreview {
  request: InstallRequest;
  /** The file that new entries go to. */
  target: ClientFile;
  placement: Placement;
  permissions: ClientPermissions;
  entries: PlannedEntry[];
  /** The names of `entries`. */
  names: string[];
  /** The client's own entries for the groups' backends, with or without `replace`. */
  direct: DirectEntry[];
  /** Rules that are added to the client's settings, so that they hold under the new names. */
  rules: AddedRules[];
  /** The variables that the entries ask the client for. */
  passed: string[];
  /** What `replace` cannot carry over, a sentence each. Any of them stops the install unless it is forced. */
  obstacles: string[];
  /** Changes to what the agent can do that do not stop it. */
  notes: string[];
  /** Set when an entry that is not ours has one of the names. */
  clash?: ProxyError;
  /** Why the plan cannot be applied: a clash, or obstacles. */
  conflict?: ProxyError;
  isUnchanged: boolean;
  files: FileChanges;
}

type Findings = Pick<InstallPlan, "obstacles" | "notes">;

/** The direct entries, and entries of the same name in other scopes that only add settings to them. */
function listFormer({ former }: EntrySlot, { sections }: Placement): FormerEntry[] {
  return former.flatMap(({ name, backend, section: own }) =>
    sections.flatMap((section) =>
      section.servers
        .filter((server) => server.name === name)
        .filter(({ written }) => section === own || !translateEntry(written, section.target.client).entry)
        .map(({ written }) => ({ name, backend, written, scope: section.target.scope })),
    ),
  );
}

function planEntry(
  request: InstallRequest,
  slot: EntrySlot,
  { placement, permissions, passed }: Pick<InstallPlan, "placement" | "permissions" | "passed">,
  installations: Installation[],
  changed: Map<RuleSite, Json>,
  { obstacles, notes }: Findings,
): PlannedEntry {
  const { client, groups, backends, replace, service } = request;
  const { name, former, predecessor } = slot;
  const isInPlace = former.some((entry) => entry === predecessor);
  const served = slot.backend === undefined ? backends : [slot.backend];
  const hasNewBackends = served.some((backend) => !former.some((entry) => entry.backend === backend));
  const merged = mergeSettings(client, replace && !isInPlace ? former : [], hasNewBackends && !predecessor);
  obstacles.push(...merged.problems);
  notes.push(...merged.notes);
  const options = chooseListing(request, slot);
  const settings = { ...client.settings, ...pickSettings(predecessor?.written) };
  for (const [key, value] of Object.entries(merged.settings))
    if (!(Number(settings[key]) > Number(value))) settings[key] = value;
  const launch = buildEntry(request, slot, options, passed);

  const ours = { name, scope: slot.section.target.scope, written: { ...launch, ...settings } };
  const listing = slot.isForSchemas ? { tools: [], helpers: [] } : request.listEntry(options);
  // An entry that keeps its name keeps its rules.
  const before = isInPlace ? [] : listFormer(slot, placement);
  const carried = compareRules(permissions.sites, before, ours, listing, replace ? changed : undefined);
  // The rules of entries that another group replaced are compared and not copied, since the user may have changed them.
  const { displaced } = placement;
  const planned = { ...ours, written: carried.written };
  const bypassed =
    predecessor || displaced.length === 0
      ? []
      : compareRules(permissions.sites, displaced, planned, listing).differences;
  const record = predecessor && !isInPlace ? findInstallation(installations, slot.section, groups) : undefined;
  const recorded = findRecordedTools(record, name);
  const lapsed = recorded
    ? [
        ...findLapsedRules(permissions.sites, planned, listing, recorded, displaced),
        ...findInheritedApprovals(permissions.sites, planned, listing, [...recorded, ...before], displaced),
      ]
    : [];
  for (const difference of [...carried.differences, ...bypassed.filter(isGain), ...lapsed]) {
    const isMinor = isOnlyFuture(difference) && difference.before !== "deny";
    // A change of exposure can bypass the rules of an installed entry, since helper tools hide the names of the tools.
    const mustHold = replace || (predecessor !== undefined && request.exposure !== undefined && isGain(difference));
    if (mustHold && !isMinor) obstacles.push(describeDifference(difference));
    else if (isGain(difference)) notes.push(describeDifference(difference));
  }
  for (const [site, names] of isInPlace ? [] : carried.blocked)
    notes.push(`${client.title} blocks ${listSome(names)} in "${name}", by ${site}.`);
  // Only a forced --replace accepts a lapse. Until then the old record stays, so that `validate` goes on reporting it.
  const checked = recorded && lapsed.length > 0 && !replace ? recorded : listing.tools;
  const tools = checked.map(({ backend, tool, name }) => ({ backend, tool, name }));
  return { ...slot, options, url: service && locateEndpoint(service.url, slot), written: carried.written, tools };
}

/** The direct entries in other scopes that the client goes on starting, as a sentence if there are any. */
function describeStaying({ direct, replaced, home }: Placement, permissions: ClientPermissions): string | undefined {
  const staying = direct
    .filter((entry) => entry.section !== home && !replaced.includes(entry))
    .filter((entry) => !isSwitchedOff(permissions, { ...entry, scope: entry.section.target.scope }));
  if (staying.length === 0) return undefined;
  const places = Array.from(new Set(staying.map(({ section }) => section)), (section) => {
    const names = staying.filter((entry) => entry.section === section).map(({ name }) => name);
    return `${names.join(", ")} (${section.target.scope} scope, ${section.file.path})`;
  });
  return `The agent still gets ${places.join(" and ")} directly, where none of the group's rules hold.`;
}

function findObstacles(
  { config, unlisted, scope, replace, client }: InstallRequest,
  placement: Placement,
  permissions: ClientPermissions,
): Findings {
  const unknown = placement.replaced.filter(({ backend }) => unlisted.includes(backend));
  const faults = placement.replaced.length > 0 ? permissions.faults : [];
  const obstacles = [
    ...unknown.map(
      ({ name, backend }) => `"${name}" may stop working: the backend "${backend}" has not listed its tools.`,
    ),
    ...placement.replaced.flatMap((entry) => compareLaunch(entry, config)),
    ...faults.map((fault) => `${client.title}'s rules cannot be read. ${fault}`),
  ];
  const staying = describeStaying(placement, permissions);
  // Whoever names a scope has chosen what the install reaches, and is only warned.
  if (scope || !replace) return { obstacles, notes: [...placement.widened, ...(staying ? [staying] : [])] };
  obstacles.push(...placement.widened.map((sentence) => `${sentence} Name a --scope to allow that.`));
  if (staying) obstacles.push(`${staying} Name a --scope to allow that.`);
  return { obstacles, notes: [] };
}

function findClash({ direct, replaced, earlier }: Placement, entries: PlannedEntry[]): ProxyError | undefined {
  for (const { section, name, written } of entries) {
    const isHere = (entry: { section: ServerSection; name: string }): boolean =>
      entry.section === section && entry.name === name;
    const holder = section.servers.find((server) => server.name === name);
    if (
      !holder ||
      [...replaced, ...earlier].some(isHere) ||
      toCanonicalJson(holder.written) === toCanonicalJson(written)
    )
      continue;
    const message = `${section.file.path} has an entry "${name}" already, and it is not this group's.`;
    const hint = direct.some(isHere)
      ? "It starts one of the group's backends, so --replace takes it out."
      : "Rename it, or the group.";
    return new ProxyError("config", message, { hint });
  }
  return undefined;
}

function refuseObstacles({ force, perBackend }: InstallRequest, obstacles: string[]): ProxyError | undefined {
  if (force || obstacles.length === 0) return undefined;
  const alternative = perBackend ? "" : "--per-backend keeps each entry's name, scope, rules and settings. ";
  return new ProxyError("config", ["This cannot be carried over:", ...obstacles].join("\n  "), {
    hint: `Nothing was changed. ${alternative}--force installs all the same.`,
  });
}

/** What an install does in one section of a file. */
interface SectionChange {
  section: ServerSection;
  /** The direct entries that are taken out. They are saved in the install record. */
  taken: DirectEntry[];
  /** `taken`, and the entries of an earlier install. */
  removed: EntryValue[];
  ours: (PlannedEntry & EntryValue)[];
}

export function listChanges({ entries, placement }: Pick<InstallPlan, "entries" | "placement">): SectionChange[] {
  const sections = new Set([...entries, ...placement.earlier].map(({ section }) => section));
  // An entry of the user scope can replace entries of the local scope. They are then recorded under its section.
  const ownerOf = ({ section }: DirectEntry): ServerSection => (sections.has(section) ? section : placement.home);
  return Array.from(sections, (section) => {
    const ours = entries.filter((entry) => entry.section === section);
    const taken = placement.replaced.filter((entry) => ownerOf(entry) === section);
    const removed: EntryValue[] = [...taken, ...placement.earlier.filter((entry) => entry.section === section)];
    return { section, taken, removed, ours: ours.map((entry) => ({ ...entry, path: [...section.path, entry.name] })) };
  });
}

/** Writes nothing. Throws when the file to write does not parse, or the client has none for that scope. */
export function planInstall(request: InstallRequest, files = new FileChanges()): InstallPlan {
  const { config, client, service, variables } = request;
  const installations = readInstallations();
  const placement = placeEntries(request, installations, files.read);
  const permissions = readPermissions(client, config.location, placement.otherFolders, files.read);
  const passed = client.passesOn && !service ? [...new Set([...variables.needed, ...variables.network])] : [];

  const findings = findObstacles(request, placement, permissions);
  const changed = new Map<RuleSite, Json>();
  const context = { placement, permissions, passed };
  const entries = placement.slots.map((slot) => planEntry(request, slot, context, installations, changed, findings));
  const rules = Array.from(changed, ([site, value]) => {
    const { path, root } = site.file as ServerFile;
    return { file: path, path: site.path, added: findAdded(valueAt(root, site.path), value) };
  });

  const changes = listChanges({ entries, placement });
  const contentOf = (list: EntryValue[]): string =>
    toCanonicalJson(Object.fromEntries(list.map(({ path, written }) => [JSON.stringify(path), written])));
  const isSame = ({ section: { file }, removed, ours }: SectionChange): boolean =>
    contentOf(removed) === contentOf(ours) && dropRefusedBom(client, file.text ?? "") === file.text;
  const { target } = placement.home;
  const previews = changes.map(({ section, removed, ours }) => ({ file: section.file.path, from: removed, to: ours }));
  const clash = findClash(placement, entries);
  return {
    ...context,
    ...findings,
    diff: [...previewEntries(target.path, previews), ...previewRules(rules, "+")],
    request,
    target,
    entries,
    names: entries.map(({ name }) => name),
    direct: placement.direct,
    rules,
    clash,
    conflict: clash ?? refuseObstacles(request, findings.obstacles),
    isUnchanged: rules.length === 0 && changes.every(isSame),
    files,
  };
}
