import { canonicalJson, valueAt } from "../../system/json.ts";
import { withLock } from "../../system/write-file.ts";
import { FileChanges } from "./change.ts";
import { type ClientFile, type ClientScope, chooseFileToWrite, listFilesInScope, type Machine } from "./files.ts";
import { listSections, readSections, type ServerSection } from "./listing.ts";
import { type ChangePreview, previewEntries, previewRules } from "./preview.ts";
import { findOwnEntries, type OwnEntry } from "./recognise.ts";
import { type AddedRules, findInstallation, type Installation, readInstallations, saveInstallation } from "./record.ts";
import { type EntryText, isSameList, parseEntry } from "./server-file.ts";
import type { ClientApp } from "./table.ts";

/** What an uninstall does in one section of a file. */
interface SectionUndo {
  section: ServerSection;
  record: Installation | undefined;
  ours: OwnEntry[];
  restored: EntryText[];
  blocked: EntryText[];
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
  undos: SectionUndo[];
  /** What the installs added to the client's settings. */
  rules: AddedRules[];
  /** An install of the same groups that stays, and so still needs the rules that were added for their names. */
  remaining: Installation | undefined;
  files: FileChanges;
}

function planSection(section: ServerSection, groups: string[], installations: Installation[]): SectionUndo {
  const { file } = section;
  const record = findInstallation(installations, section, groups);
  const ours = findOwnEntries(section, groups, installations);
  const isFree = ({ path }: EntryText): boolean =>
    valueAt(file.root, path) === undefined || ours.some((entry) => isSameList(entry.path, path));
  const isBack = (entry: EntryText): boolean =>
    canonicalJson(valueAt(file.root, entry.path)) === canonicalJson(parseEntry(file.path, entry));
  const replaced = record?.replaced ?? [];
  const blocked = replaced.filter((entry) => !isFree(entry) && !isBack(entry));
  return { section, record, ours, restored: replaced.filter(isFree), blocked };
}

export function isNothingToUndo({ names, restored }: UninstallPlan): boolean {
  return names.length + restored.length === 0;
}

/**
 * Writes nothing, and needs no config, since the groups may have been deleted. With no `scope` it takes the first scope
 * that has them, the user's first. The entries of a --per-backend install are removed from every scope.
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
  const sections = scope
    ? listFilesInScope(client, scope, machine).flatMap(open)
    : readSections(client, machine, files.read);
  const all = sections
    .filter(({ file }) => file.text !== undefined)
    .map((section) => planSection(section, groups, installations));
  const found = all.filter(({ ours, restored }) => ours.length + restored.length > 0);
  // With nothing found, the usual file is read so that a fault in it is reported.
  if (found.length === 0) open(fallback);
  const isPerBackend = ({ ours }: SectionUndo): boolean => ours.some(({ backend }) => backend !== undefined);
  const undos = found[0] && isPerBackend(found[0]) ? found.filter(isPerBackend) : found.slice(0, 1);
  const remaining = installations.find(
    (other) =>
      other.client === client.id &&
      isSameList(other.groups, groups) &&
      other.entries.length > 0 &&
      !undos.some(({ record }) => record === other),
  );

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
  const nameOf = ({ path }: { path: string[] }): string => path.at(-1) ?? "";
  return {
    diff: [...diff, ...previewRules(remaining ? [] : rules, "-")],
    request: [groups, client, scope, machine],
    target,
    groups,
    names: undos.flatMap(({ ours }) => ours.map(nameOf)),
    restored: undos.flatMap(({ restored }) => restored.map(nameOf)),
    blocked: (undos.length > 0 ? undos : all).flatMap(({ blocked }) => blocked.map(nameOf)),
    undos,
    rules,
    remaining,
    files,
  };
}

/** Returns the backup's path if there was a file to change. */
export function applyUninstall({ request, target }: UninstallPlan): Promise<string | undefined> {
  return withLock(target.path, async () => {
    const { groups, undos, rules, remaining, files } = planUninstall(...request);
    const keepsRules = remaining !== undefined && rules.length > 0;
    for (const { section, record, ours, restored } of undos) {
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
    return files.describeUndo(target.path)?.backup;
  });
}
