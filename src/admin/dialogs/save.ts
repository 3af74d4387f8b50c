import { basename } from "node:path";
import type { Config } from "../../config/model.ts";
import type { Admin } from "../state/admin.ts";
import { conflictsWith, type FileTexts, listUnsavedFiles } from "../state/draft/draft.ts";
import type { MergeSide } from "../state/draft/merge.ts";
import type { AdminSession } from "../state/session.ts";
import { ask, askYesOrNo } from "./question.tsx";

const MAX_NAMED = 8;

function namesOf(files: string[]): string {
  return [...new Set(files.map((file) => basename(file)))].join(" and ");
}

/** The warnings about the clients' entries that the config has now, and did not have with the files `before`. */
async function findNewClientWarnings(session: AdminSession, before: FileTexts): Promise<string[]> {
  const { reviewInstalled } = await import("../../reports/installed.ts");
  const review = (config: Config): string[] => reviewInstalled(config, session.runtime).map(({ message }) => message);
  const warnings = review(session.config);
  if (warnings.length === 0) return [];
  const known = review(await session.resolve(before));
  return warnings.filter((warning) => !known.includes(warning));
}

/** Brings other files up to the saved renames, and says what the save did. After a warning, `then` needs a yes. */
async function finishSave(admin: Admin, saved: string, before: FileTexts, then?: () => unknown): Promise<unknown> {
  const { session } = admin;
  const toShow: string[] = [];
  if (session.draft.renames.length > 0) {
    const { done, warnings } = await (await import("../state/follow-renames.ts")).followRenames(session);
    admin.runInBackground(admin.findClients());
    admin.say([saved, ...done, ...warnings].join(" "), warnings.length > 0 ? "warn" : "good");
    // The next step would take the status line.
    if (then) toShow.push(...warnings);
  } else admin.say(saved, "good");
  toShow.push(...(await findNewClientWarnings(session, before)));
  if (toShow.length === 0) return then?.();
  const [title, text] = ["Saved, with warnings", toShow.join("\n\n")];
  return then ? askYesOrNo(admin, `${title}. Go on?`, text, then) : ask(admin, title, text, {});
}

/** Writes the draft, merged with whatever the files hold by now, and goes on with `then` if that worked. */
export async function save(admin: Admin, then?: () => unknown, winner?: MergeSide): Promise<void> {
  const { session } = admin;
  const files = listUnsavedFiles(session.draft);
  const { updateFile } = await import("../../config/update-file.ts");
  const before = session.draft.saved;
  let hasMerged = false;
  for (const file of files) {
    let conflicts: string[] = [];
    const written = await updateFile(file, async (text) => {
      if (!winner) conflicts = conflictsWith(session.draft, file, text);
      if (conflicts.length > 0) return text;
      hasMerged = (await session.dispatch({ type: "read", file, text, winner: winner ?? "mine" })) || hasMerged;
      return session.draft.texts[file] ?? "";
    });
    if (conflicts.length > 0) {
      const named = [...conflicts.slice(0, MAX_NAMED), ...(conflicts.length > MAX_NAMED ? ["…"] : [])];
      const text = `Someone else changed what you changed:\n\n  ${named.join("\n  ")}\n\nChoose which side to keep there. All other changes are saved either way.`;
      return ask(admin, `${basename(file)} changed on disk`, text, {
        keepMine: () => save(admin, then, "mine"),
        takeTheirs: () => save(admin, then, "theirs"),
      });
    }
    await session.dispatch({ type: "wrote", file, text: written });
  }
  if (files.length > 0 || session.draft.renames.length > 0) {
    const saved = `Saved ${namesOf(files)}${hasMerged ? ", merged with changes made on disk" : ""}.`;
    await finishSave(admin, saved, before, then);
  } else if (then) await then();
  else admin.say("There is nothing to save.");
}

export function quit(admin: Admin): void {
  const files = listUnsavedFiles(admin.session.draft);
  const { exit } = admin.terminal;
  if (files.length === 0) return exit();
  ask(admin, "Quit?", `Your changes to ${namesOf(files)} are unsaved.`, {
    saveAndQuit: () => save(admin, exit),
    discard: exit,
    interrupt: exit,
  });
}
