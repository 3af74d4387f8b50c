import { renameInstalled } from "../../config/clients/rename-group.ts";
import { applyEdits, type Edit } from "../../config/edits.ts";
import { findWrittenGroup } from "../../config/group-edits.ts";
import type { JsonPath } from "../../config/jsonc.ts";
import { readSourceFile } from "../../config/source-file.ts";
import { locateGroupsFile } from "../../config/sources.ts";
import { updateFile } from "../../config/update-file.ts";
import { locateUsersFile } from "../../config/users.ts";
import { moveGroupRecords } from "../../reports/move-group.ts";
import { explain } from "../../system/error.ts";
import { asObject, type Json } from "../../system/json.ts";
import { plural } from "../../system/printable.ts";
import type { GroupRename } from "./draft/draft.ts";
import type { AdminSession } from "./session.ts";

interface RenameReport {
  done: string[];
  warnings: string[];
}

/** Renames a group in users.json, and returns how many people and provider groups named it. */
async function renameInUsers(dir: string, { from, to }: GroupRename): Promise<number> {
  const path = locateUsersFile(dir);
  const { text, fault } = readSourceFile(path);
  if (text === undefined && !fault) return 0;
  const editList = (list: Json | undefined, at: JsonPath): Edit[] =>
    Array.isArray(list)
      ? list.flatMap((name, i) => (name === from ? { op: "set", path: [...at, i], value: to } : []))
      : [];
  let edits: Edit[] = [];
  await updateFile(path, (now, { users, oidc }) => {
    edits = [
      ...Object.entries(asObject(users)).flatMap(([name, user]) =>
        editList(asObject(user).groups, ["users", name, "groups"]),
      ),
      ...Object.entries(asObject(asObject(oidc).groups)).flatMap(([name, list]) =>
        editList(list, ["oidc", "groups", name]),
      ),
    ];
    return applyEdits(now, edits);
  });
  return edits.length;
}

/** Each step runs even if an earlier one failed, since the group has its new name by now. */
async function followRename(session: AdminSession, rename: GroupRename): Promise<RenameReport> {
  const { location } = session;
  const { from, to, dir } = rename;
  const moved: string[] = [];
  const warnings: string[] = [];
  const attempt = (what: string, step: () => Promise<unknown>): Promise<unknown> =>
    step().catch((error) => warnings.push(`${what} did not follow ${from} to ${to}. ${explain(error)}`));

  await attempt("The lock and usage", async () => {
    await session.runtime.recorder.flush();
    const { hadLock, calls } = await moveGroupRecords(location, from, { name: to, dir });
    if (hadLock) moved.push("its lock");
    if (calls > 0) moved.push(plural(calls, "recorded call"));
  });
  // When a project's group is renamed, a user's group of its old name is served again, and keeps its people.
  if (dir === location.dir || !findWrittenGroup(session.root(locateGroupsFile(location.dir)), from))
    await attempt("users.json", async () => {
      const count = await renameInUsers(location.dir, rename);
      if (count > 0) moved.push(`${plural(count, "grant")} in users.json`);
    });
  await attempt("The installed entries", async () => {
    const { clients, notes } = await renameInstalled(location, from, to, dir);
    if (clients.length > 0) moved.push(`its install in ${clients.join(", ")} (after a restart)`);
    warnings.push(...notes);
  });
  const list = new Intl.ListFormat("en-GB").format(moved);
  return { done: moved.length > 0 ? [`${to} took along ${list}.`] : [], warnings };
}

/** Brings all that is kept under a group's name up to the renames that were just saved, and says what it did. */
export async function followRenames(session: AdminSession): Promise<RenameReport> {
  const { renames } = session.draft;
  await session.dispatch({ type: "followedRenames" });
  const reports: RenameReport[] = [];
  for (const [i, rename] of renames.entries()) {
    // The group may have been removed since, or a merge may have dropped its rename.
    const last = renames.slice(i + 1).reduce((name, { from, to }) => (from === name ? to : name), rename.to);
    if (session.config.groups.has(last)) reports.push(await followRename(session, rename));
  }
  session.runtime.loadLocks();
  return { done: reports.flatMap(({ done }) => done), warnings: reports.flatMap(({ warnings }) => warnings) };
}
