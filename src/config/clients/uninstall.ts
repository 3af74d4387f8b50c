import { isDeepStrictEqual } from "node:util";
import { toCanonicalJson, valueAt } from "../../system/json.ts";
import { withLock } from "../../system/write-file.ts";
import { describeDifference } from "./carry-rules.ts";
import { FileChanges } from "./change.ts";
import { type ClientFile, type ClientScope, chooseFileToWrite, listFilesInScope, type Machine } from "./files.ts";
import { findDroppedRules } from "./lapsed-rules.ts";
import { type ListedServer, listSections, readSections, type ServerSection } from "./listing.ts";
import { parseOwnCommand } from "./own-entry.ts";
import { type RuleSite, readPermissions } from "./permissions.ts";
import { type ChangePreview, previewEntries, previewRules } from "./preview.ts";
import { findOwnEntries, type OwnEntry } from "./recognise.ts";
import {
  type AddedRules,
  findInstallation,
  findRecordedTools,
  type Installation,
  readInstallations,
  saveInstallation,
} from "./record.ts";
import { type EntryText, parseEntry } from "./server-file.ts";
import type { ClientApp } from "./table.ts";

/** What an uninstall does in one section of a file. */
interface SectionUndo {
  section: ServerSection;
  record: Installation | undefined;
  ours: OwnEntry[];
  restored: Installation["replaced"];
  blocked: EntryText[];
  staying: ListedServer[];
}

export interface UninstallPlan extends ChangePreview {
  request: Parameters<typeof planUninstall>;
  target: ClientFile;
  groups: string[];
  /** The names of our entries. With these and `restored` both empty, there is nothing to do. */
  names: string[];
  /** The replaced entries that come back. */
  restored: string[];
  /** Those that cannot, because another entry has taken the name. They stay on record for a later uninstall. */
  blocked: string[];
  /** The entries that serve the groups under a name of the user's. They are left as they are. */
  staying: string[];
  /** The scopes, other than the one that was named, that still have the groups. */
  otherScopes: ClientScope[];
  /** When no install on record is undone, those that may have been meant: of these groups elsewhere, or with others. */
  similar: Installation[];
  /** The client's restrictions on our entries that those which come back do not have, a sentence each. */
  dropped: string[];
  undos: SectionUndo[];
  /** What the installs added to the client's settings. */
  rules: AddedRules[];
  /** An install of the same groups that stays, and so still needs the rules that were added for their names. */
  remaining: Installation | undefined;
  files: FileChanges;
}

function nameOf({ path }: { path: string[] }): string {
  return path.at(-1) ?? "";
}

function planSection(section: ServerSection, groups: string[], installations: Installation[]): SectionUndo {
  const { file } = section;
  const record = findInstallation(installations, section, groups);
  const ours = findOwnEntries(section, groups, installations);
  const isFree = ({ path }: EntryText): boolean =>
    valueAt(file.root, path) === undefined || ours.some((entry) => isDeepStrictEqual(entry.path, path));
  const isBack = (entry: EntryText): boolean =>
    toCanonicalJson(valueAt(file.root, entry.path)) === toCanonicalJson(parseEntry(file.path, entry));
  const replaced = record?.replaced ?? [];
  const blocked = replaced.filter((entry) => !isFree(entry) && !isBack(entry));
  const staying = section.servers.filter(
    ({ name, written }) =>
      isDeepStrictEqual(parseOwnCommand(written)?.operands, groups) && !ours.some((entry) => entry.name === name),
  );
  return { section, record, ours, restored: replaced.filter(isFree), blocked, staying };
}

function describeDropped(
  { section: { file, target }, record, ours, restored }: SectionUndo,
  sites: RuleSite[],
): string[] {
  const { scope } = target;
  const former = restored.flatMap(({ backend, ...entry }) =>
    backend === undefined ? [] : { backend, scope, name: nameOf(entry), written: parseEntry(file.path, entry) },
  );
  return ours
    .flatMap((entry) =>
      findDroppedRules(sites, { ...entry, scope }, findRecordedTools(record, entry.name) ?? [], former),
    )
    .map(describeDifference);
}

export function isNothingToUndo({ names, restored }: UninstallPlan): boolean {
  return names.length + restored.length === 0;
}

/**
 * Writes nothing, and needs no config, since the groups may have been deleted. With no `scope` it takes them out of every
 * scope that applies in this folder.
 */
export function planUninstall(
  groups: string[],
  client: ClientApp,
  scope: ClientScope | undefined,
  machine: Machine,
): UninstallPlan {
  const files = new FileChanges();
  const installations = readInstallations();
  const fallback = chooseFileToWrite(client, scope ?? "user", machine);
  const open = (target: ClientFile): ServerSection[] =>
    listSections(target, files.read(target.path), machine.cwd).filter((each) => each.target.scope === target.scope);
  const everywhere = readSections(client, machine, files.read);
  const sections = scope ? listFilesInScope(client, scope, machine).flatMap(open) : everywhere;
  const all = sections
    .filter(({ file }) => file.text !== undefined)
    .map((section) => planSection(section, groups, installations));
  const undos = all.filter(({ ours, restored }) => ours.length + restored.length > 0);
  // With nothing found, the usual file is read so that a fault in it is reported.
  if (undos.length === 0) open(fallback);
  const otherScopes = everywhere
    .filter(
      ({ file, path }) => !sections.some((section) => section.file === file && isDeepStrictEqual(section.path, path)),
    )
    .filter((section) => findOwnEntries(section, groups, installations).length > 0)
    .map(({ target }) => target.scope);
  const remaining = installations.find(
    (other) =>
      other.client === client.id &&
      isDeepStrictEqual(other.groups, groups) &&
      other.entries.length > 0 &&
      !undos.some(({ record }) => record === other),
  );
  const isSimilar = (other: Installation): boolean =>
    other.client === client.id && [...other.groups, other.groups.join("-")].some((name) => groups.includes(name));
  const similar = otherScopes.length > 0 || undos.some(({ record }) => record) ? [] : installations.filter(isSimilar);

  const target = undos[0]?.section.target ?? fallback;
  const diff = previewEntries(
    target.path,
    undos.map(({ section: { file }, ours, restored }) => ({
      file: file.path,
      from: ours,
      to: restored.map((entry) => ({ path: entry.path, written: parseEntry(file.path, entry) })),
    })),
  );
  const rules = undos.flatMap(({ record }) => record?.rules ?? []);
  const { sites } = readPermissions(client, machine, [], files.read);
  return {
    diff: [...diff, ...previewRules(remaining ? [] : rules, "-")],
    request: [groups, client, scope, machine],
    target,
    groups,
    names: undos.flatMap(({ ours }) => ours.map(nameOf)),
    restored: undos.flatMap(({ restored }) => restored.map(nameOf)),
    blocked: (undos.length > 0 ? undos : all).flatMap(({ blocked }) => blocked.map(nameOf)),
    staying: all.flatMap(({ staying }) => staying.map(nameOf)),
    otherScopes,
    similar,
    dropped: undos.flatMap((undo) => describeDropped(undo, sites)),
    undos,
    rules,
    remaining,
    files,
  };
}

/** Returns the backups' paths if there was a file to change. */
export function applyUninstall({ request, target }: UninstallPlan): Promise<string[] | undefined> {
  return withLock(target.path, async () => {
    const { groups, undos, rules, remaining, files } = planUninstall(...request);
    const keepsRules = remaining !== undefined && rules.length > 0;
    // The latest install is undone first, so that each backup finds the text that its own install left. The names of
    // a file's backups sort by time.
    const backupOf = ({ record }: SectionUndo): string => record?.undo?.backup ?? "";
    for (const { section, record, ours, restored } of undos.toSorted((a, b) =>
      backupOf(b).localeCompare(backupOf(a)),
    )) {
      // The backup would also undo what the install did to the file's other sections and rules.
      const stays =
        keepsRules || (remaining?.file === section.file.path && remaining.undo?.after === record?.undo?.after);
      if (stays || !files.restoreBackup(section.target, record?.undo))
        files.editEntries(section.target, ours, restored);
    }
    if (keepsRules) await saveInstallation({ ...remaining, rules: [...(remaining.rules ?? []), ...rules] });
    else for (const rule of rules) files.removeRules(target.client, rule);
    await files.backUp();
    await files.write();
    for (const { section, blocked } of undos)
      await saveInstallation({
        file: section.file.path,
        project: section.project,
        groups,
        entries: [],
        replaced: blocked,
      });
    return files.listBackups(target.path);
  });
}
