import { join } from "node:path";
import { coversTool } from "../../../config/group-edits.ts";
import type { AllowRule, MappingRule, ToolEntry } from "../../../config/model.ts";
import { findAgentName } from "../../../groups/allow/shown.ts";
import { compileGroup } from "../../../groups/compile/compile.ts";
import { type ShapedTool, shapeTool } from "../../../groups/compile/shape-tool.ts";
import type { CompiledGroup, ToolRoute } from "../../../groups/group.ts";
import { findShownName } from "../../../groups/mapping/parameters.ts";
import { listAllowRules } from "../../../groups/rules.ts";
import type { Tool } from "../../../protocol/catalog.ts";
import type { Members } from "../../../protocol/raw.ts";
import { asObject, asString, type JsonObject } from "../../../system/json.ts";
import type { Admin } from "../admin.ts";
import { planToolPicks } from "../catalogue/picking.ts";
import type { CatalogueRow } from "../catalogue/rows.ts";
import type { RowLook } from "../draft/draft.ts";
import { type GroupPlan, indexIn, listOf } from "../draft/entries.ts";
import { detach, type EntryPlan, onEntry } from "../draft/rules.ts";
import { ToolExcerpt } from "./excerpt.ts";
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
    return this.excerpt().textAt(path);
  }

  /** Why the tool cannot be picked, as it is or with these annotations. */
  findBlockingRule(annotations?: JsonObject): string | undefined {
    return this.isPicked ? undefined : this.admin.session.rowStatus.findBlockingRule(this.row, annotations);
  }

  assertChangeable(annotations?: JsonObject): void {
    const rule = this.findBlockingRule(annotations);
    if (rule) throw new Error(`${this.row.key} cannot be changed: ${rule}`);
  }

  async change(label: string, entryPlan: EntryPlan, remark?: string): Promise<unknown> {
    const { admin, row, isPicked } = this;
    const plan = onEntry(row, entryPlan);
    const runsAhead = this.route !== undefined && admin.canRunAhead;
    const hasOwnEntry = indexIn(admin.session.written, "tools", row) >= 0;
    if (isPicked && hasOwnEntry && !runsAhead) return admin.changeGroup(label, [plan], remark);

    // The plan is tried on the excerpt first, since one that changes nothing must not pick the tool or give it an entry.
    const before = this.excerpt();
    const after = before.apply(plan);
    this.assertChangeable(asObject(after.entry?.annotations));
    if (after === before) return admin.say("Nothing changed.");
    const plans = [...(isPicked ? [] : planToolPicks(admin, [row]).plans), this.planDetach(), plan];
    if (!runsAhead) return admin.changeGroup(isPicked ? label : `${label}, and picked the tool`, plans, remark);
    const lookIn = ({ entry }: ToolExcerpt): RowLook => ({ isPicked, name: asString(entry?.name) || undefined });
    return admin.changeAhead(label, plans, { ref: row, before: lookIn(before), after: lookIn(after) }, remark);
  }

  /** The draft cut down to this tool, which has an entry of its own there. */
  excerpt(): ToolExcerpt {
    const { draft, group } = this.admin.session;
    const { entry, ruleEntries = [] } = this.applied;
    return ToolExcerpt.cut(draft.texts, group, [entry, ...ruleEntries]).apply(this.planDetach());
  }

  /** The tool after a change. Throws if the change would make its entry faulty. */
  async previewChange(excerpt: ToolExcerpt, plan: EntryPlan): Promise<ToolPreview> {
    const { session } = this.admin;
    const { texts, entry: written } = excerpt.apply(onEntry(this.row, plan));
    const entry = (await session.resolve(texts)).groups.get(session.group.name)?.tools.at(-1);
    if (!entry) throw new Error("The group cannot take this tool now.");
    const shaped = { ...shapeTool(entry, this.original, entry.name ?? this.row.key), entry };
    const fault = findFault(shaped);
    if (fault && fault !== findFault(this.applied)) throw new Error(fault);
    return { ...shaped, written };
  }

  private planDetach(): GroupPlan {
    return detach(this.row, this.applied.definition.name, this.original);
  }

  /** The route that the group's entries would give the tool if no exclusion, `readOnly` or lock kept it out. */
  private findRouteIfPicked(): ToolRoute | undefined {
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

  /** The tool as the draft has it. */
  private get applied(): ToolPreview {
    const { compiled, rowStatus, written } = this.admin.session;
    if (this.cached?.compiled === compiled) return this.cached.preview;
    const { row } = this;
    const route = this.route ?? this.findRouteIfPicked();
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
