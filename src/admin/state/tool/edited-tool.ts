import { join } from "node:path";
import { listTextsAt, readTextAt } from "../../../config/edits.ts";
import { coversTool, findWrittenGroup } from "../../../config/group-edits.ts";
import type { AllowRule, MappingRule, ToolEntry } from "../../../config/model.ts";
import { locateGroupsFile } from "../../../config/sources.ts";
import { findAgentName } from "../../../groups/allow/shown.ts";
import { compileGroup } from "../../../groups/compile/compile.ts";
import { type ShapedTool, shapeTool } from "../../../groups/compile/shape-tool.ts";
import type { CompiledGroup, ToolRoute } from "../../../groups/group.ts";
import { findShownName } from "../../../groups/mapping/parameters.ts";
import { listAllowRules } from "../../../groups/rules.ts";
import type { Tool } from "../../../protocol/catalog.ts";
import type { Members } from "../../../protocol/raw.ts";
import type { JsonObject } from "../../../system/json.ts";
import type { Admin } from "../admin.ts";
import { planToolPicks } from "../catalogue/picking.ts";
import type { CatalogueRow } from "../catalogue/rows.ts";
import { applyStages, type FileTexts, type RowLook } from "../draft/draft.ts";
import { type GroupPlan, groupStages, listOf } from "../draft/entries.ts";
import { rootOf } from "../draft/merge.ts";
import { findWrittenEntry } from "../draft/picks.ts";
import { detach, type EntryPlan, onEntry } from "../draft/rules.ts";
import { formatExact, sampleArguments } from "./parameters.ts";

/** A tool as the agent would see it, with the entry that makes it so. */
export interface ToolPreview extends ShapedTool {
  entry: ToolEntry;
  ruleEntries?: ToolEntry[];
  written: JsonObject | undefined;
}

/** The sample arguments that the user wrote, as JSON text, by `EditedTool.id`. */
const samples = new Map<string, string>();
/** The backend's result for each tool's last trial, before any mapping, by `EditedTool.id`. */
const results = new Map<string, Members>();

function findFault({ entry, problems }: Omit<ToolPreview, "written">): string | undefined {
  return entry.fault ?? problems.find(({ severity }) => severity === "fault")?.message;
}

/** The tool that is being edited. Changing one that is not picked picks it. */
export class EditedTool {
  /** What the text in the open prompt would make of the tool. */
  unapplied: ToolPreview | undefined;
  /** True while the open prompt is for the result mapping. */
  isMappingResult = false;
  private cached: { compiled: CompiledGroup; preview: ToolPreview } | undefined;

  constructor(
    readonly admin: Admin,
    private readonly opened: CatalogueRow,
  ) {}

  /** Includes the group, because another group may name the tool's parameters and redact its results differently. */
  get id(): string {
    return `${this.admin.session.group.name}\0${this.opened.id}`;
  }

  get row(): CatalogueRow {
    return { ...this.opened, definition: this.original };
  }

  /** The definition that the backend lists now. */
  get original(): Tool {
    const { server, key, definition } = this.opened;
    return this.admin.session.catalogs.get(server)?.findTool(key) ?? (definition as Tool);
  }

  get route(): ToolRoute | undefined {
    return this.admin.session.rowStatus.routeOf(this.original);
  }

  get isPicked(): boolean {
    return this.admin.session.rowStatus.isPicked("tools", this.row);
  }

  get preview(): ToolPreview {
    return this.unapplied ?? this.applied;
  }

  /** The route that the previewed tool would have. */
  get previewRoute(): ToolRoute {
    const { original, opened, admin } = this;
    const { definition, entry, ruleEntries, schemaBeforeAllow } = this.preview;
    const identity = {
      name: definition.name,
      server: opened.server,
      originalName: opened.key,
      group: admin.session.group,
    };
    return { ...identity, original, definition, entry, ruleEntries, schemaBeforeAllow };
  }

  get allowRules(): AllowRule[] {
    return listAllowRules(this.previewRoute);
  }

  allowRulesOf(name: string): AllowRule[] {
    return this.allowRules.filter(({ parameter }) => parameter === name);
  }

  get ownSample(): string | undefined {
    return samples.get(this.id);
  }

  set ownSample(json: string | undefined) {
    if (json === undefined) samples.delete(this.id);
    else samples.set(this.id, json);
  }

  /** The arguments of the sample call, as JSON text. */
  get sample(): string {
    if (this.ownSample !== undefined) return this.ownSample;
    const { definition, entry } = this.preview;
    const args = sampleArguments(definition.inputSchema);
    for (const { parameter, schema } of this.allowRules) {
      const name = findAgentName(entry, parameter);
      if (name === undefined || args[name] === undefined || !Array.isArray(schema.under)) continue;
      const path = join(String(schema.under[0]), "example");
      args[name] = Array.isArray(args[name]) ? [path] : path;
    }
    return this.formatJson(args);
  }

  get lastResult(): Members | undefined {
    return results.get(this.id);
  }

  ruleOf(parameter: string): MappingRule | undefined {
    const mapping = this.preview.entry.argumentMapping;
    return mapping?.type === "template" ? mapping.rules.get(parameter) : undefined;
  }

  /** The agent's name for a parameter, unless it is hidden. */
  shownNameOf(parameter: string): string | undefined {
    const rule = this.ruleOf(parameter);
    return rule ? findShownName(rule) : parameter;
  }

  /** A part of the tool's definition as JSON text, with the digits that the agent would get. */
  formatJson(value: unknown, indent?: number): string {
    const { compiled, catalogs } = this.admin.session;
    const sources = [compiled, catalogs.get(this.opened.server), this.preview.entry];
    return formatExact(value, Object.assign({}, ...sources.map((source) => source?.exactNumbers)), indent);
  }

  keepResult(result: Members): void {
    results.set(this.id, result);
  }

  /** The text at a path inside the tool's entry, or inside the one that a change would give it. */
  textAt(...path: (string | number)[]): string | undefined {
    const { name, dir } = this.admin.session.group;
    const text = this.excerpt()[locateGroupsFile(dir)] ?? "";
    const last = listOf(findWrittenGroup(rootOf(text), name) ?? {}, "tools").length - 1;
    return readTextAt(text, ["groups", name, "tools", last, ...path]);
  }

  assertChangeable(): void {
    const rule = this.isPicked ? undefined : this.admin.session.rowStatus.findBlockingRule(this.row);
    if (rule) throw new Error(`${this.row.key} cannot be changed: ${rule}`);
  }

  async change(label: string, plan: EntryPlan, remark?: string): Promise<void> {
    const { admin, row, isPicked } = this;
    this.assertChangeable();
    // A change that changes nothing must not pick the tool, or give it an entry.
    const excerpt = this.excerpt();
    const changed = this.applyTo(excerpt, plan);
    if (changed === excerpt) return admin.say("Nothing changed.");
    const picking = isPicked ? [] : planToolPicks(admin, [row]).plans;
    const plans = [...picking, this.planDetach(), onEntry(row, plan)];
    if (this.route && admin.canRunAhead) {
      const { group } = admin.session;
      const [before, after] = [excerpt, changed].map((texts) => ({ isPicked, name: this.entryIn(texts)?.name })) as [
        RowLook,
        RowLook,
      ];
      const change = { group: group.name, server: row.server, key: row.key, before, after };
      const event = { type: "change", label, stages: groupStages(group, plans), row: change } as const;
      return admin.dispatchAhead(event, change, `${label}. ${remark ?? "u undoes it."}`);
    }
    await admin.changeGroup(`${label}${isPicked ? "" : ", and picked the tool"}`, plans, remark);
  }

  /**
   * The draft with no group but this one, and in it only the entries that apply to this tool, its own last. Previews
   * are made from it, so that their speed does not depend on the size of the group.
   */
  excerpt(): FileTexts {
    const { draft, group } = this.admin.session;
    const file = locateGroupsFile(group.dir);
    const { entry, ruleEntries = [] } = this.applied;
    const paths = [...new Set([entry, ...ruleEntries])].flatMap(({ place }) =>
      place.file === file ? [place.path] : [],
    );
    const entries = listTextsAt(draft.texts[file] ?? "", paths).join(",");
    const text = `{"groups":{${JSON.stringify(group.name)}:{"tools":[${entries}]}}}`;
    return applyStages(
      { ...draft.texts, [file]: text },
      groupStages({ ...group, builtIn: false }, [this.planDetach()]),
    );
  }

  /** The tool after a change. Throws if the change would make its entry faulty. */
  async previewChange(excerpt: FileTexts, plan: EntryPlan): Promise<ToolPreview> {
    const { session } = this.admin;
    const texts = this.applyTo(excerpt, plan);
    const entry = (await session.resolve(texts)).groups.get(session.group.name)?.tools.at(-1);
    if (!entry) throw new Error("The group cannot take this tool now.");
    const shaped = { ...shapeTool(entry, this.original, entry.name ?? this.row.key), entry };
    const fault = findFault(shaped);
    if (fault && fault !== findFault(this.applied)) throw new Error(fault);
    return { ...shaped, written: this.entryIn(texts) };
  }

  private planDetach(): GroupPlan {
    return detach(this.row, this.applied.definition.name, this.original);
  }

  /** The route that the group's entries would give the tool if no exclusion, `readOnly` or lock kept it out. */
  private findUnhinderedRoute(): ToolRoute | undefined {
    const { config, group, catalogs } = this.admin.session;
    const { server, key } = this.row;
    const tools = group.tools.filter((entry) => coversTool(entry, { serverName: server, originalName: key }));
    const compiled = compileGroup({
      config,
      groups: [{ ...group, tools, excludeTools: [], readOnly: false }],
      catalogOf: (name) => (name === server ? catalogs.get(name) : undefined),
    });
    return [...compiled.tools.values(), ...compiled.shadowed].find(({ original }) => original === this.original);
  }

  private entryIn(excerpt: FileTexts): JsonObject | undefined {
    const { name, dir } = this.admin.session.group;
    return findWrittenEntry(
      findWrittenGroup(rootOf(excerpt[locateGroupsFile(dir)] ?? ""), name) ?? {},
      "tools",
      this.row,
    );
  }

  private applyTo(excerpt: FileTexts, plan: EntryPlan): FileTexts {
    const group = { ...this.admin.session.group, builtIn: false };
    return applyStages(excerpt, groupStages(group, [onEntry(this.row, plan)]));
  }

  /** The tool as the draft has it. */
  private get applied(): ToolPreview {
    const { compiled, rowStatus, written } = this.admin.session;
    if (this.cached?.compiled === compiled) return this.cached.preview;
    const { row } = this;
    const route = this.route ?? this.findUnhinderedRoute();
    const place = { file: "", path: [], locate: () => "" };
    const entry = rowStatus.entryOf(row) ?? route?.entry ?? { serverName: row.server, originalName: row.key, place };
    const preview = {
      ...shapeTool(entry, this.original, route?.name ?? entry.name ?? row.key, route?.ruleEntries),
      entry,
      ruleEntries: route?.ruleEntries,
      written: listOf(written, "tools")[Number(entry.place.path.at(-1))] as JsonObject | undefined,
    };
    this.cached = { compiled, preview };
    return preview;
  }
}
