import { asObject, asString, isObject, type JsonObject, toCanonicalJson } from "../../system/json.ts";
import { withoutServer } from "../backends.ts";
import { applyEdits, type Edit } from "../edits.ts";
import { parseJsonc } from "../jsonc.ts";
import type { ImportCandidate, ImportPlan, ImportRoots } from "./import.ts";
import type { ImportOrigin } from "./origins.ts";

/** What an import does to backend-servers.json and groups.json. Existing entries are never changed. */
export interface ImportEdits {
  backends: Edit[];
  groups: Edit[];
  groupNames: string[];
  notes: string[];
}

/** An exclusion that starts with a backend's name, spelt again for the name that the backend has here. */
function renameExclusions({ excludeTools }: JsonObject, names: Map<string, string>): string[] {
  const patterns = [excludeTools ?? []].flat().map(String);
  return [...names].flatMap(([from, to]) =>
    patterns
      .filter((pattern) => withoutServer(pattern.toLowerCase(), from.toLowerCase()) !== pattern.toLowerCase())
      .map((pattern) => to + pattern.slice(from.length)),
  );
}

/** A group's text with its entries and exclusions pointing at the names that their backends have here. */
function withServerNames(text: string, names: Map<string, string>): string {
  const group = asObject(parseJsonc(text).value);
  const edits = ["tools", "resources", "prompts"].flatMap((list) =>
    [group[list] ?? []].flat().flatMap((entry, i): Edit[] => {
      const value = names.get(asString(asObject(entry).serverName));
      return value === undefined ? [] : [{ op: "set", path: [list, i, "serverName"], value }];
    }),
  );
  for (const value of Array.isArray(group.excludeTools) ? renameExclusions(group, names) : [])
    edits.push({ op: "append", path: ["excludeTools"], value });
  return applyEdits(text, edits);
}

function addGroups(
  origin: ImportOrigin,
  names: Map<string, string>,
  known: Map<string, string>,
  edits: ImportEdits,
): void {
  for (const { path, text } of origin.groups) {
    const name = path.at(-1) ?? "";
    const json = withServerNames(text, names);
    const content = toCanonicalJson(parseJsonc(json).value);
    if (!known.has(name)) {
      known.set(name, content);
      edits.groups.push({ op: "set", path, json });
      edits.groupNames.push(name);
    } else if (known.get(name) !== content) edits.notes.push(`The group "${name}" exists already, and was kept.`);
  }
}

/** Pattern lists add up. Any other setting is taken only if neither file has it. */
function addSettings(settings: JsonObject[], roots: ImportRoots, edits: ImportEdits): void {
  const root = new Map(Object.entries(roots.backends));
  for (const [key, value] of settings.flatMap((each) => Object.entries(each))) {
    const current = root.get(key);
    if (Array.isArray(value)) root.set(key, [...new Set([current ?? [], value].flat())]);
    else if (current === undefined && roots.groups[key] === undefined) root.set(key, value);
    else if (toCanonicalJson(current ?? roots.groups[key]) !== toCanonicalJson(value))
      edits.notes.push(`"${key}" is set already, and was kept.`);
  }
  for (const [key, value = null] of root) {
    const before = roots.backends[key];
    if (value === before || value === null) continue;
    const added = Array.isArray(value) ? value.filter((item) => ![before].flat().includes(item)) : [value];
    if (added.length === 0) continue;
    if (Array.isArray(before))
      for (const item of added) edits.backends.push({ op: "append", path: [key], value: item });
    else edits.backends.push({ op: "set", path: [key], value });
    const shown = isObject(value) ? Object.keys(value) : added;
    edits.notes.push(`"${key}" at the root of backend-servers.json gains ${shown.join(", ")}.`);
  }
}

/** A file's groups and root settings are imported too, unless none of its new servers was chosen. */
export function planImportEdits(plan: ImportPlan, chosen: ImportCandidate[], roots: ImportRoots): ImportEdits {
  const edits: ImportEdits = { backends: [], groups: [], groupNames: [], notes: [] };
  const isChosen = new Set(chosen);
  const settings: JsonObject[] = [];
  for (const { name, entry } of chosen) edits.backends.push({ op: "set", path: ["mcpServers", name], value: entry });
  // When two clients share a server, a tool that either one hid stays hidden.
  const added = new Set(chosen.map(({ name }) => name));
  for (const { name, originalName, hiddenTools } of plan.candidates)
    if (added.has(name) && hiddenTools.length > 0)
      settings.push({ excludeTools: hiddenTools.map((tool) => `${name}__${withoutServer(tool, originalName)}`) });
  const groups = Object.entries(asObject(roots.groups.groups));
  const known = new Map(groups.map(([name, group]) => [name, toCanonicalJson(group)]));
  for (const origin of plan.origins) {
    const offered = plan.candidates.filter((candidate) => candidate.origin === origin);
    if (offered.some(({ status }) => status === "new") && !offered.some((each) => isChosen.has(each))) continue;
    const here = offered.filter((each) => isChosen.has(each) || each.status === "present");
    const names = new Map(here.filter((each) => each.name !== each.originalName).map((e) => [e.originalName, e.name]));
    const groupCount = edits.groupNames.length;
    addGroups(origin, names, known, edits);
    for (const each of edits.groupNames.length > groupCount ? offered : [])
      if (each.status === "taken" && !isChosen.has(each))
        edits.notes.push(`The groups from ${origin.id} now use your own backend "${each.originalName}".`);
    settings.push(origin.settings, { excludeTools: renameExclusions(origin.settings, names) });
  }
  addSettings(settings, roots, edits);
  return edits;
}
