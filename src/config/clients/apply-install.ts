import { chmod } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import { withLock } from "../../system/write-file.ts";
import { FileChanges } from "./change.ts";
import { type InstallPlan, listChanges, planInstall } from "./install.ts";
import { digestUrl } from "./recognise.ts";
import { findInstallation, type Installation, readInstallations, saveInstallation } from "./record.ts";
import { readEntryTexts } from "./server-file.ts";

/**
 * Carries out a plan, and returns the backups' paths if it made any. The plan is made once more under the lock, since a
 * running client keeps writing to its files.
 */
export function applyInstall({ request, target, files: earlierFiles }: InstallPlan): Promise<string[] | undefined> {
  return withLock(target.path, async () => {
    const plan = planInstall(request, new FileChanges(earlierFiles));
    if (plan.conflict) throw plan.conflict;
    const { files, placement } = plan;
    const { groups, client } = request;
    // Rules are staged first, so that no entry is ever in use without them.
    for (const rule of plan.rules) files.addRules(client, rule);
    const changes = listChanges(plan);
    if (!plan.isUnchanged)
      for (const { section, removed, ours } of changes) files.editEntries(section.target, removed, ours);
    await files.backUp();

    // The record is saved before the files, so that what is taken out of them is never lost.
    const records: Installation[] = [];
    for (const { section, taken, removed, ours } of changes) {
      const texts = readEntryTexts(section.file, taken).map((text, i) => ({ ...text, backend: taken[i]?.backend }));
      const earlier = findInstallation(readInstallations(), section, groups);
      const kept =
        earlier?.replaced.filter(({ path }) => !texts.some((other) => isDeepStrictEqual(other.path, path))) ?? [];
      const isFirst = !earlier && removed.length === taken.length;
      const key = { file: section.file.path, project: section.project, client: client.id, groups };
      records.push(earlier ?? { ...key, entries: [], replaced: [] });
      await saveInstallation({
        ...key,
        entries: ours.map(({ name, written, backend, tools }) => ({ name, url: digestUrl(written), backend, tools })),
        replaced: [...kept, ...texts],
        rules: [...(earlier?.rules ?? []), ...(section === placement.home ? plan.rules : [])],
        undo: plan.isUnchanged ? earlier?.undo : isFirst ? files.describeUndo(section.file.path) : undefined,
      });
      // Clients leave their files readable by every user of the machine, and this one is about to hold the token.
      if (request.service && section.target.scope !== "project" && section.file.text !== undefined)
        await chmod(section.file.path, 0o600);
    }
    await files.write(async () => {
      for (const record of records) await saveInstallation(record);
    });
    return files.listBackups(target.path);
  });
}
