import { quote } from "shlex";
import type { Edit } from "../../config/edits.ts";
import { findWrittenGroup } from "../../config/group-edits.ts";
import { locateGroupsFile } from "../../config/sources.ts";
import { asObject, type JsonObject } from "../../system/json.ts";
import type { Admin } from "../state/admin.ts";
import type { DraftStage } from "../state/draft/draft.ts";
import { assign, type GroupPlan, groupStages, listOf, setGroupKey } from "../state/draft/entries.ts";
import { prompt, readFreeName } from "./prompt.tsx";

/** `own` is the name that the group has now, if any. */
function readGroupName({ session }: Admin, text: string, own?: string): string {
  if (text.trim().startsWith("-")) throw new Error('On a command line, a name that starts with "-" is a flag.');
  return readFreeName(text, "group", (name) => name !== own && session.config.groups.get(name)?.builtIn === false);
}

export function addGroup(admin: Admin, then?: () => void): void {
  const { session } = admin;
  prompt(admin, {
    label: "Name of the new group",
    placeholder: "a group is the set of tools that one agent gets",
    read: (text) => readGroupName(admin, text),
    apply: async (name) => {
      const stage = { file: locateGroupsFile(session.folder), plan: () => [assign(["groups", name], { tools: [] })] };
      await admin.change(`Made the group ${name}`, [stage], "Pick tools with space, or find them with /.");
      session.chosen = name;
      then?.();
    },
  });
}

/** Points the saved scripts in a folder's groups.json at a group's new name. */
function renameInScripts(dir: string, from: string, to: string): DraftStage {
  const plan = (root: JsonObject): Edit[] =>
    Object.entries(asObject(root.groups)).flatMap(([name, group]) =>
      listOf(asObject(group), "scripts").flatMap((script, i) =>
        asObject(script).group === from ? assign(["groups", name, "scripts", i, "group"], to) : [],
      ),
    );
  return { file: locateGroupsFile(dir), plan };
}

export function renameOrCopyGroup(admin: Admin, op: "rename" | "copy"): void {
  const { session } = admin;
  const { name, dir, builtIn } = session.group;
  const isRename = op === "rename";
  if (builtIn && isRename) return admin.say(`"${name}" is built in. c makes a copy under another name.`, "warn");
  prompt(admin, {
    label: isRename ? `Rename ${name} to` : `Copy ${name} as`,
    ...(isRename ? { text: name } : { suggestion: `${name}-copy` }),
    read: (text) => readGroupName(admin, text, isRename ? name : undefined),
    apply: async (to) => {
      // The built-in group cannot be renamed, so a copy of it is written to the file under the new name.
      const move: GroupPlan = ({ path }): Edit[] => [{ op: builtIn ? "rename" : op, path, to }];
      const updateName: GroupPlan = ({ root }) =>
        findWrittenGroup(root, to)?.name === undefined ? [] : [assign(["groups", to, "name"], to)];
      const stages = groupStages(session.group, [move, updateName]);
      if (!isRename) await admin.change(`Copied ${name} to ${to}`, stages);
      else if (to !== name) {
        const label = `Renamed ${name} to ${to}`;
        const scripts = [...new Set([dir, session.folder])].map((folder) => renameInScripts(folder, name, to));
        await session.dispatch({
          type: "change",
          label,
          stages: [...stages, ...scripts],
          rename: { from: name, to, dir },
        });
        admin.say(`${label}. Its lock, usage, users and installed entries follow when you save.`);
      }
      session.chosen = to;
    },
  });
}

export function editGroupDescription(admin: Admin): void {
  const { name, description } = admin.session.group;
  prompt(admin, {
    label: `Description of ${name}`,
    text: description,
    read: (text) => text.trim() || undefined,
    apply: (text) => admin.changeGroup(`Described ${name}`, [setGroupKey("description", text)]),
  });
}

export function removeGroup(admin: Admin): unknown {
  const { name, builtIn } = admin.session.group;
  if (builtIn) return admin.say(`"${name}" is built in, and cannot be removed.`, "warn");
  // An undo then brings the cursor back to it.
  admin.session.chosen = name;
  const [client] = admin.installedIn;
  const { savedName = name } = admin.session;
  const remark =
    client &&
    `${client.title} still starts it, until you run: mcp-proxy uninstall ${quote(savedName)} --client ${client.id}`;
  return admin.changeGroup(`Removed the group ${name}`, [({ path }) => [assign(path, undefined)]], remark);
}
