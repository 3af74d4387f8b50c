import { basename } from "node:path";
import { describeDiagnostic } from "../../config/document.ts";
import { watchFiles } from "../../system/watch-files.ts";
import type { Admin } from "./admin.ts";
import { conflictsWith, listUnsavedFiles } from "./draft/draft.ts";
import { configFilesOf } from "./session.ts";

/** Takes in what others wrote. Changes that clash with the draft are left for the save to ask about. */
export async function readDisk(admin: Admin): Promise<void> {
  const { session } = admin;
  const wasUnreadable = session.unreadable;
  const { now, isChanged } = session.reread();
  if (isChanged) admin.redraw();
  const { unreadable } = session;
  if (unreadable) {
    if (session.isLoaded) admin.say(`${describeDiagnostic(unreadable.fault)} It will not be overwritten.`, "bad");
    return;
  }
  const wasLoaded = session.isLoaded;
  session.isLoaded = true;
  if (wasUnreadable) admin.say(`${basename(wasUnreadable.source.path)} can be read again.`, "good");
  for (const { path: file, text = "" } of configFilesOf(now)) {
    if (text === session.draft.saved[file]) continue;
    if (conflictsWith(session.draft, file, text).length > 0) {
      admin.say(`${basename(file)} changed on disk, in places that you changed too. Saving will ask.`, "warn");
      continue;
    }
    const isMerged = listUnsavedFiles(session.draft).includes(file);
    await session.dispatch({ type: "read", file, text, winner: "mine" });
    if (wasLoaded)
      admin.say(`${basename(file)} changed on disk, and was ${isMerged ? "merged into your draft" : "read again"}.`);
  }
  // A variable may have come into .env.
  if (isChanged) await session.refresh();
}

export function followDisk(admin: Admin): void {
  const { session } = admin;
  const stop = watchFiles(
    () => session.config.files,
    () => admin.keys.enqueue(() => readDisk(admin)),
  );
  session.runtime.onClose.add(stop);
}
