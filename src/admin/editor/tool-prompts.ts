import { textAt } from "../../config/edits.ts";
import { parseJsonc } from "../../config/jsonc.ts";
import { asObject, canonicalJson, isObject } from "../../system/json.ts";
import { assign } from "../draft/entries.ts";
import type { EntryPlan } from "../draft/rules.ts";
import type { Subject } from "./subject.ts";

export function setField(key: string, value: Parameters<typeof assign>[1]): EntryPlan {
  return (_entry, path) => [assign([...path, key], value)];
}

/** What every client takes as the name of a tool or a parameter. */
export function checkName(name: string): void {
  if (!/^[\w.-]{1,64}$/.test(name)) throw new Error("Clients take a name of up to 64 letters, digits, _, - and dots.");
}

export function renameTool(subject: Subject): void {
  const { original, shape, admin } = subject;
  const now = shape.definition.name;
  subject.ask({ label: "Name of the tool", text: now, placeholder: original.name }, (text) => {
    const name = text.trim() || original.name;
    const holder = admin.session.compiled.tools.get(name);
    if (name !== original.name && name !== now) checkName(name);
    if (holder && holder.original !== subject.original)
      throw new Error(`${holder.server}/${holder.original.name} has that name.`);
    return [`Renamed ${now} to ${name}`, setField("name", name === original.name ? undefined : name)];
  });
}

export function describeTool(subject: Subject): void {
  const { original, shape } = subject;
  const { name, description } = shape.definition;
  subject.ask({ label: `Description of ${name}`, text: description, placeholder: "the backend's own" }, (text) => [
    `Described ${name}`,
    setField("description", text.trim() && text.trim() !== original.description?.trim() ? text : undefined),
  ]);
}

export function pinTool(subject: Subject): Promise<void> {
  const { entry, definition } = subject.shape;
  const isSearch = subject.admin.session.group.exposure === "search";
  const remark = isSearch || entry.pinned ? undefined : "That counts in search mode, which m switches to.";
  return subject.change(
    `${entry.pinned ? "Unpinned" : "Pinned"} ${definition.name}`,
    setField("pinned", entry.pinned ? undefined : true),
    remark,
  );
}

export function editExpression(subject: Subject, key: "argumentMapping" | "resultMapping"): void {
  const { entry, written, definition } = subject.shape;
  const { type, expression = "" } = asObject(written?.[key]);
  const what = key === "argumentMapping" ? "arguments" : "result";
  const label = `JSONata for the ${what}${entry[key]?.type === "template" ? ", in place of the parameters' rules" : ""}`;
  const placeholder = key === "argumentMapping" ? '{ "query": text, "limit": 10 }' : "items.title";
  subject.ask({ label, text: String(expression), placeholder, extension: "jsonata" }, (text) => {
    if (text.trim())
      return [`Mapped the ${what} of ${definition.name}`, setField(key, { type: "jsonata", expression: text })];
    return [`Took the JSONata off ${definition.name}`, type === "jsonata" ? setField(key, undefined) : () => []];
  });
}

export function editSchema(subject: Subject): void {
  const { entry, definition } = subject.shape;
  const { file, path } = entry.place;
  const own = entry.inputSchema && textAt(subject.admin.session.draft.texts[file] ?? "", [...path, "inputSchema"]);
  const text = own ?? JSON.stringify(definition.inputSchema, null, 2);
  // A schema that is left as it was derived is no override.
  const derived = canonicalJson(entry.inputSchema ? subject.original.inputSchema : definition.inputSchema);
  subject.ask({ label: `Input schema of ${definition.name}`, text, extension: "json" }, (json) => {
    const { value } = parseJsonc(json);
    if (value === undefined || canonicalJson(value) === derived)
      return [`Reset the schema of ${definition.name}`, setField("inputSchema", undefined)];
    if (!isObject(value)) throw new Error("A schema is an object: { … }.");
    return [
      `Wrote the schema of ${definition.name}`,
      (_entry, at) => (json === own ? [] : [{ op: "set", path: [...at, "inputSchema"], json }]),
    ];
  });
}
