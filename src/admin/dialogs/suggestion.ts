import { isPattern, matchesPattern } from "../../config/patterns.ts";
import { locateGroupsFile } from "../../config/sources.ts";
import { plural } from "../../system/printable.ts";
import { formatFigure } from "../components/figures.ts";
import type { Admin } from "../state/admin.ts";
import { askYesOrNo } from "./question.tsx";

/** Shows what the usage record says that the group can do without, and drops it if the user agrees. */
export async function offerSuggestion(admin: Admin): Promise<void> {
  const { name, dir, tools } = admin.session.group;
  if (admin.session.savedName !== name)
    return admin.say("The usage record follows a rename when you save. s saves.", "warn");
  admin.say("Reading the usage record…");
  const found = await admin.costs.suggest();
  admin.status = undefined;
  if (!found.edits)
    return admin.say(
      `${name} has ${plural(found.calls, "recorded call")}, and a suggestion needs ${found.needed}.`,
      "warn",
    );
  const { edits, calls, kept, dropped, hidden, saves } = found;
  if (dropped.length + hidden.length === 0) return admin.say(`${name} has only what is used already.`, "good");
  const { config, catalogs } = admin.session;
  const unseen = [...config.backends.keys()].filter(
    (server) =>
      !catalogs.get(server) &&
      tools.some(({ serverName }) => isPattern(serverName) && matchesPattern(serverName, server)),
  );
  const text = [
    `Going by ${plural(calls, "call")}, keeping ${plural(kept, "tool")} saves ~${formatFigure(saves)} tokens.`,
    ...(dropped.length > 0 ? [`Drops ${plural(dropped.length, "tool")}, never called:\n  ${dropped.join(", ")}`] : []),
    ...(unseen.length > 0 ? [`Drops what a pattern takes from servers with no list now:\n  ${unseen.join(", ")}`] : []),
    ...(hidden.length > 0 ? [`Hides ${plural(hidden.length, "parameter")}, never given:\n  ${hidden.join(", ")}`] : []),
  ];
  const label = `Kept ${plural(kept, "called tool")}, dropped ${dropped.length} and hid ${plural(hidden.length, "unused parameter")}`;
  const file = locateGroupsFile(dir);
  const planned = admin.session.draft.texts[file];
  askYesOrNo(admin, `Cut ${name} down to what is used?`, text.join("\n\n"), () => {
    // The edits go by position, so they fit only the text that they were made for.
    if (admin.session.draft.texts[file] !== planned) throw new Error("The file has changed since. S looks again.");
    return admin.change(label, [{ file, group: name, plan: () => edits }]);
  });
}
