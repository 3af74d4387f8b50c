import type { Topic } from "../../../protocol/catalog.ts";
import type { Admin } from "../admin.ts";
import { findWrittenEntry, hasOverrides, idOf } from "../draft/entries.ts";
import { unpickTools } from "../draft/picks.ts";
import { explainNewNames, listKeysAtRisk, pick, planToolPicks, RULES_KEPT, toggleScript, unpick } from "./picking.ts";
import type { CatalogueRow } from "./rows.ts";
import type { CatalogueView } from "./use-rows.ts";

/** Toggles a tool of a large group without compiling it. Returns false if only compiling can tell what that does. */
function toggleAhead(admin: Admin, row: CatalogueRow): boolean {
  const { compiled, rowsAhead, rowStatus, written } = admin.session;
  if (!admin.canRunAhead || row.kind !== "listed" || rowStatus.problemOf(row)) return false;
  const { key } = row;
  const isPicked = !isPickedNow(admin, "tools", row);
  const holder = compiled.tools.get(key);
  const holderId = holder && idOf({ server: holder.server, key: holder.original.name });
  // Whether its name is free would depend on a change that is not compiled yet.
  const isContested = [...rowsAhead].some(
    ([id, other]) => id === row.id || id === holderId || (other.name ?? other.ref.key) === key,
  );
  if (isPicked && (isContested || rowStatus.findBlockingRule(row))) return false;
  const { plans, renamed } = isPicked ? planToolPicks(admin, [row]) : { plans: [unpickTools([row])], renamed: [] };
  const entry = findWrittenEntry(written, "tools", row);
  const name = typeof entry?.name === "string" ? entry.name : undefined;
  const change = { ref: row, before: { isPicked: !isPicked, name }, after: { isPicked, name: renamed[0] ?? name } };
  const remark = isPicked ? explainNewNames(renamed) : hasOverrides(entry) ? RULES_KEPT : undefined;
  admin.changeAhead(`${isPicked ? "Picked" : "Unpicked"} ${key}`, plans, change, remark);
  return true;
}

/** Whether a row is picked, counting the changes that are not compiled yet. */
export function isPickedNow({ session }: Admin, topic: Topic, row: CatalogueRow): boolean {
  const ahead = topic === "tools" ? session.rowsAhead.get(row.id) : undefined;
  return ahead?.isPicked ?? session.rowStatus.isPicked(topic, row);
}

export async function toggleRow(admin: Admin, view: CatalogueView, row: CatalogueRow): Promise<void> {
  const { topic, isPickedOnly } = view;
  // Where only picked rows show, an unpicked one has to leave the list at once.
  if (topic === "tools" && !isPickedOnly && toggleAhead(admin, row)) return;
  await admin.session.catchUp();
  if (row.script) return toggleScript(admin, row);
  await (isPickedNow(admin, topic, row) ? unpick(admin, topic, [row]) : pick(admin, topic, [row]));
}

/** Picks every row that can be picked. If none is left to pick, it unpicks them all. */
export function toggleAll(admin: Admin, topic: Topic, shown: CatalogueRow[]): Promise<unknown> {
  const rows = shown.filter(({ kind }) => kind === "listed");
  const unpicked = rows.filter((row) => !isPickedNow(admin, topic, row));
  if (unpicked.some((row) => topic !== "tools" || !admin.session.rowStatus.findBlockingRule(row)))
    return pick(admin, topic, unpicked);
  const isSafeToUnpick = (row: CatalogueRow): boolean =>
    isPickedNow(admin, topic, row) && listKeysAtRisk(admin, topic, row).length === 0;
  return unpick(admin, topic, rows.filter(isSafeToUnpick));
}
