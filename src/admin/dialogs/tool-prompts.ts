import { parseJsonc } from "../../config/jsonc.ts";
import { needsConfirmation } from "../../groups/rules.ts";
import { asObject, isObject, toCanonicalJson } from "../../system/json.ts";
import { assign } from "../state/draft/entries.ts";
import type { EntryPlan } from "../state/draft/rules.ts";
import type { EditedTool } from "../state/tool/edited-tool.ts";
import { type PromptOptions, prompt } from "./prompt.tsx";

/** Asks for a text, and previews after each key what it would do to the tool. */
export function askAboutTool(
  tool: EditedTool,
  options: Pick<PromptOptions<unknown>, "label" | "text" | "suggestion" | "placeholder" | "extension">,
  read: (text: string) => [label: string, plan: EntryPlan, remark?: string],
): void {
  tool.assertChangeable();
  const excerpt = tool.excerpt();
  prompt(tool.admin, {
    ...options,
    read: async (text) => {
      const change = read(text);
      tool.unapplied = await tool.previewChange(excerpt, change[1]);
      return change;
    },
    apply: (change) => tool.change(...change),
    onClose: () => {
      tool.unapplied = undefined;
      tool.isMappingResult = false;
    },
  });
}

export function setField(key: string, value: Parameters<typeof assign>[1]): EntryPlan {
  return (_entry, path) => [assign([...path, key], value)];
}

/** What every client takes as the name of a tool or a parameter. */
export function checkName(name: string): void {
  if (!/^[\w.-]{1,64}$/.test(name)) throw new Error("Clients take a name of up to 64 letters, digits, _, - and dots.");
}

export function renameTool(tool: EditedTool): void {
  const { original, preview, admin, row } = tool;
  const now = preview.definition.name;
  askAboutTool(tool, { label: "Name of the tool", text: now, placeholder: original.name }, (text) => {
    const name = text.trim() || original.name;
    // A tool keeps its name while its server has no list, or its lock withholds it.
    const { tools, unavailable } = admin.session.compiled;
    const holder = tools.get(name) ?? unavailable.get(name);
    if (name !== original.name && name !== now) checkName(name);
    if (holder && (holder.server !== row.server || holder.originalName !== row.key))
      throw new Error(`${holder.server}/${holder.originalName} has that name.`);
    return [`Renamed ${now} to ${name}`, setField("name", name === original.name ? undefined : name)];
  });
}

export function editToolDescription(tool: EditedTool): void {
  const { original, preview } = tool;
  const { name, description } = preview.definition;
  askAboutTool(
    tool,
    { label: `Description of ${name}`, text: description, placeholder: "the backend's own" },
    (text) => [
      `Described ${name}`,
      setField("description", text.trim() && text.trim() !== original.description?.trim() ? text : undefined),
    ],
  );
}

export function pinTool(tool: EditedTool): Promise<unknown> {
  const { entry, definition } = tool.preview;
  const isSearch = tool.admin.session.group.exposure === "search";
  const remark =
    isSearch || entry.pinned ? undefined : "That counts in search mode, which m in the workspace switches to.";
  return tool.change(
    `${entry.pinned ? "Unpinned" : "Pinned"} ${definition.name}`,
    setField("pinned", entry.pinned ? undefined : true),
    remark,
  );
}

/** The entry gets a `confirm` of its own only where it differs from the group's. */
export function toggleConfirm(tool: EditedTool): Promise<unknown> {
  const route = tool.previewRoute;
  const asksWith = (confirm: boolean | undefined): boolean =>
    needsConfirmation({ ...route, ruleEntries: undefined, entry: { ...route.entry, confirm } });
  const next = !needsConfirmation(route);
  if (asksWith(next) !== next) throw new Error('"confirm" at the root of groups.json asks for it in every group.');
  const label = `${route.name} ${next ? "now asks first" : "no longer asks first"}`;
  return tool.change(label, setField("confirm", asksWith(undefined) === next ? undefined : next));
}

export function editExpression(tool: EditedTool, key: "argumentMapping" | "resultMapping"): void {
  const { entry, written, definition } = tool.preview;
  const { type, expression = "" } = asObject(written?.[key]);
  const what = key === "argumentMapping" ? "arguments" : "result";
  const label = `JSONata for the ${what}${entry[key]?.type === "template" ? ", in place of the parameters' rules" : ""}`;
  const placeholder = key === "argumentMapping" ? '{ "query": text, "limit": 10 }' : "items.title";
  askAboutTool(tool, { label, text: String(expression), placeholder, extension: "jsonata" }, (text) => {
    if (text.trim())
      return [`Mapped the ${what} of ${definition.name}`, setField(key, { type: "jsonata", expression: text })];
    return [`Took the JSONata off ${definition.name}`, type === "jsonata" ? setField(key, undefined) : () => []];
  });
  tool.isMappingResult = key === "resultMapping";
}

export function editSchema(tool: EditedTool): void {
  const { entry, definition } = tool.preview;
  const text = entry.inputSchema ? tool.textAt("inputSchema") : tool.formatJson(definition.inputSchema, 2);
  // A schema that says the same as the derived one gives the entry no `inputSchema`.
  const derived = toCanonicalJson(entry.inputSchema ? tool.original.inputSchema : definition.inputSchema);
  askAboutTool(tool, { label: `Input schema of ${definition.name}`, text, extension: "json" }, (json) => {
    const { value } = parseJsonc(json);
    if (value === undefined || toCanonicalJson(value) === derived)
      return [`Reset the schema of ${definition.name}`, setField("inputSchema", undefined)];
    if (!isObject(value)) throw new Error("A schema is an object: { … }.");
    return [
      `Wrote the schema of ${definition.name}`,
      (_entry, at) => [{ op: "set", path: [...at, "inputSchema"], json }],
    ];
  });
}
