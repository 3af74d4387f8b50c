import type { Topic } from "../../protocol/catalog.ts";
import type { Admin } from "../state/admin.ts";
import { readTypedEntry } from "../state/catalogue/picking.ts";
import type { CatalogueRow } from "../state/catalogue/rows.ts";
import type { EntryRef } from "../state/draft/draft.ts";
import { addEntries, findWrittenEntry, setEntryKey } from "../state/draft/entries.ts";
import { prompt } from "./prompt.tsx";

/** Asks for an entry that no list has: a pattern of tools, or a resource's URI or template. */
export function addEntry(admin: Admin, topic: Topic, server: string, then: (ref: EntryRef) => void): void {
  prompt(admin, {
    label: `${topic === "tools" ? "Pattern of tools" : "URI or template"} from ${server}`,
    placeholder: topic === "tools" ? "list_*, or other-server/list_*" : "file:///docs/{path}",
    read: (text) => readTypedEntry(admin, topic, server, text),
    apply: async (ref) => {
      await admin.changeGroup(`Added ${ref.key} from ${ref.server}`, [addEntries(topic, [ref])]);
      then(ref);
    },
  });
}

/** Describes a resource or a prompt that has an entry of its own. */
export function editEntryDescription(admin: Admin, topic: Topic, row: CatalogueRow): void {
  const own = row.definition?.description;
  prompt(admin, {
    label: `Description of ${row.key}`,
    text: String(findWrittenEntry(admin.session.written, topic, row)?.description ?? own ?? ""),
    read: (text) => (text.trim() && text !== own ? text : undefined),
    apply: (text) => admin.changeGroup(`Described ${row.key}`, [setEntryKey(topic, row, "description", text)]),
  });
}
