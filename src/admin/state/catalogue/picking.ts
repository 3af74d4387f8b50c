import { prefixName } from "../../../config/group-edits.ts";
import { isPattern } from "../../../config/patterns.ts";
import { createTemplateMatcher, isTemplate } from "../../../groups/uri-template.ts";
import type { Topic } from "../../../protocol/catalog.ts";
import type { Json } from "../../../system/json.ts";
import { plural } from "../../../system/printable.ts";
import type { Admin } from "../admin.ts";
import type { EntryRef } from "../draft/draft.ts";
import {
  addEntries,
  covers,
  createEntry,
  findOverridden,
  findWrittenEntry,
  type GroupPlan,
  indexIn,
  listPatternsIn,
  moveEntry,
  removeEntry,
} from "../draft/entries.ts";
import {
  dropEmptyExclusions,
  dropWholeTools,
  pickTools,
  setScriptPicked,
  takesWhole,
  takeWhole,
  unpickOffers,
  unpickTools,
} from "../draft/picks.ts";
import type { AdminSession } from "../session.ts";
import { type CatalogueRow, collectListedKeys } from "./rows.ts";

/** Resource and prompt entries with overrides that were unpicked, by group and topic. */
const setAside = new Map<string, Map<string, Json>>();

function setAsideFor({ session }: Admin, topic: Topic): Map<string, Json> {
  const key = `${topic} ${session.group.name}`;
  const entries = setAside.get(key) ?? new Map<string, Json>();
  setAside.set(key, entries);
  return entries;
}

export const RULES_KEPT = "The rules are kept for when you pick it again.";

/** What to say of the names that `planToolPicks` gave. */
export function explainNewNames(names: string[]): string | undefined {
  if (names.length > 1) return `${names.length} names were taken, and got their server's in front.`;
  return names[0] && `The name was taken, so it is ${names[0]}.`;
}

function nameRows(rows: CatalogueRow[], topic: Topic): string {
  return rows.length === 1 ? String(rows[0]?.key) : plural(rows.length, topic.slice(0, -1));
}

/** Disabled servers are included, with no keys, so that a `*` entry that is spelled out still covers them. */
function listKeysInCatalog({ config, catalogs }: AdminSession, topic: Topic): Map<string, Set<string>> {
  return collectListedKeys(config.backends.keys(), catalogs, topic);
}

/** Picks tools. One whose name is taken gets its server's name in front. */
export function planToolPicks({ session }: Admin, rows: CatalogueRow[]): { plans: GroupPlan[]; renamed: string[] } {
  const { tools, unavailable } = session.compiled;
  const status = session.rowStatus;
  const patterns = listPatternsIn(session.written);
  const taken = new Set<string>();
  const picks = rows.map(({ server, key }) => {
    // A tool that only has its exclusion lifted keeps the name that it had.
    const isNew = !status.entryOf({ server, key }) && !patterns.some((pattern) => covers(pattern, { server, key }));
    const isTaken = isNew && (tools.has(key) || unavailable.has(key) || taken.has(key));
    taken.add(key);
    const name = isTaken ? prefixName({ serverName: server, originalName: key }).replace(/[^\w-]+/g, "_") : undefined;
    return { server, key, name };
  });
  return { plans: [pickTools(picks), dropEmptyExclusions], renamed: picks.flatMap(({ name }) => name ?? []) };
}

export function pick(admin: Admin, topic: Topic, rows: CatalogueRow[]): Promise<unknown> {
  if (topic !== "tools") {
    const plan = addEntries(topic, rows, setAsideFor(admin, topic));
    return admin.changeGroup(`Picked ${nameRows(rows, topic)}`, [plan]);
  }
  const status = admin.session.rowStatus;
  const free = rows.filter((row) => !status.findBlockingRule(row));
  if (rows[0] && free.length === 0) throw new Error(`${rows[0].key}: ${status.findBlockingRule(rows[0])}`);
  const { plans, renamed } = planToolPicks(admin, free);
  const blocked = rows.length - free.length;
  const remarks = [explainNewNames(renamed), blocked > 0 && `Rules in the config keep ${blocked} out.`];
  return admin.changeGroup(`Picked ${nameRows(free, topic)}`, plans, remarks.filter(Boolean).join(" "));
}

/** An exclusion would not silence a faulty entry, and has nothing to hide for one that no server lists. */
function isRemovedByUnpick({ session }: Admin, topic: Topic, row: CatalogueRow): boolean {
  return row.kind === "entry" || (topic === "tools" && session.rowStatus.entryOf(row)?.fault !== undefined);
}

/** The keys, such as `description` or `allow`, that unpicking this row would delete with its entry. */
export function listKeysAtRisk(admin: Admin, topic: Topic, row: CatalogueRow): string[] {
  if (!isRemovedByUnpick(admin, topic, row)) return [];
  const naming = [...Object.keys(createEntry(topic, row)), "originalUri", "prefix"];
  return Object.keys(findWrittenEntry(admin.session.written, topic, row) ?? {}).filter((key) => !naming.includes(key));
}

export async function unpick(admin: Admin, topic: Topic, rows: CatalogueRow[]): Promise<void> {
  if (rows.length === 0) return admin.say("There is nothing here to pick.");
  const overridden = findOverridden(admin.session.written, topic);
  const isRemoved = (row: CatalogueRow): boolean => isRemovedByUnpick(admin, topic, row);
  const kept = rows.filter((row) => !isRemoved(row) && overridden.has(row.id));
  const listed = rows.filter(({ kind }) => kind === "listed");
  const removal = rows.filter(isRemoved).map((row) => removeEntry(topic, row));
  if (topic !== "tools") for (const { id } of kept) setAsideFor(admin, topic).set(id, overridden.get(id) as Json);
  const plan =
    topic === "tools" ? unpickTools(listed) : unpickOffers(topic, listed, listKeysInCatalog(admin.session, topic));
  const remark = kept.length > 0 ? RULES_KEPT : undefined;
  await admin.changeGroup(`Unpicked ${nameRows(rows, topic)}`, [...removal, plan], remark);
}

export async function toggleScript(admin: Admin, row: CatalogueRow): Promise<void> {
  const isPicked = !admin.session.rowStatus.isPicked("tools", row);
  const plans = [setScriptPicked(row.key, isPicked), dropEmptyExclusions];
  await admin.changeGroup(`${isPicked ? "Picked" : "Unpicked"} ${row.key}`, plans);
}

/** Takes all of a server as a pattern, which also brings in what it adds later; or stops doing so. */
export function toggleWhole(admin: Admin, topic: Topic, server: string): Promise<boolean> {
  const { session } = admin;
  const what = `all ${topic} of ${server}`;
  if (!session.group.builtIn && !takesWhole(session.written, topic, server))
    return admin.changeGroup(`Took ${what}, later ones too`, [takeWhole(topic, server), dropEmptyExclusions]);
  const plan =
    topic === "tools"
      ? dropWholeTools(server)
      : unpickOffers(topic, [{ server, key: "*" }], listKeysInCatalog(session, topic));
  return admin.changeGroup(`No longer taking ${what}`, [plan]);
}

/** With `skipsAhead`, a resource or prompt moves straight past the next one that answers the same requests. */
export async function move(
  admin: Admin,
  topic: Topic,
  row: CatalogueRow,
  direction: 1 | -1,
  skipsAhead: boolean,
): Promise<void> {
  const { written, rowStatus } = admin.session;
  if (indexIn(written, topic, row) < 0) {
    const isPicked = rowStatus.isPicked(topic, row);
    return admin.say(isPicked ? "It comes from a pattern, and has that pattern's place." : "Pick it first.", "warn");
  }
  const answers = (template: string, uri: string): boolean =>
    topic === "resources" && isTemplate(template) && createTemplateMatcher(template)?.(uri) === true;
  const isRival = ({ key }: EntryRef): boolean =>
    skipsAhead && topic !== "tools" && (key === row.key || answers(key, row.key) || answers(row.key, key));
  const label = `Moved ${row.server}'s ${row.key} ${direction > 0 ? "down" : "up"}`;
  if (!(await admin.changeGroup(label, [moveEntry(topic, row, direction, isRival)])))
    admin.say(`It is ${direction > 0 ? "last" : "first"} already.`);
}

/** Reads a typed entry: a pattern of tools, or a resource's URI or template. `server` is the one under the cursor. */
export function readTypedEntry({ session }: Admin, topic: Topic, server: string, text: string): EntryRef {
  let ref = { server, key: text.trim() };
  if (topic === "tools") {
    // Lists show tools as `github/name`, and excludeTools has `github__name`.
    const [, named = "", rest = ""] = /^(.+?)(?:\/|__)(.+)$/.exec(ref.key) ?? [];
    const namesHaveSlashes = session.catalogs.get(server)?.tools.some(({ name }) => name.includes("/"));
    if (named === "*" || session.config.backends.has(named)) ref = { server: named, key: rest };
    else if (ref.key.includes("/") && !namesHaveSlashes)
      throw new Error(`There is no server named "${ref.key.split("/")[0]}".`);
    if (!isPattern(ref.key) && !isPattern(ref.server)) throw new Error('A pattern has a "*" in it.');
  } else if (!/^[a-z{][\w+.{}-]*:/i.test(ref.key)) throw new Error('A URI starts with its scheme, such as "file:".');
  else if (isTemplate(ref.key) && !createTemplateMatcher(ref.key))
    throw new Error("This is not a valid URI template (RFC 6570).");
  if (indexIn(session.written, topic, ref) >= 0) throw new Error("The group has that already.");
  return ref;
}
