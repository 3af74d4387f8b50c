import type { ToolEntry } from "../../../config/model.ts";
import { isPattern } from "../../../config/patterns.ts";
import { chainOf, listResourceChain, listTemplateChain } from "../../../groups/compile/chains.ts";
import { isNamedBy } from "../../../groups/compile/patterns.ts";
import type { CompiledGroup, LeftOutTool, Offer, ToolRoute, UnavailableTool } from "../../../groups/group.ts";
import type { Tool, Topic } from "../../../protocol/catalog.ts";
import type { JsonObject } from "../../../system/json.ts";
import type { EntryRef } from "../draft/draft.ts";
import { idOf, listOf } from "../draft/entries.ts";
import type { CatalogueRow } from "./rows.ts";

/** What a compiled group makes of each row of the catalogue. */
export class RowStatus {
  /** By the backend's own definition. */
  readonly routes = new Map<unknown, ToolRoute>();
  /** How many tools each backend gives the group. */
  readonly counts = new Map<string, number>();
  private readonly shadowed: Map<unknown, ToolRoute>;
  private readonly unavailable: Map<string, UnavailableTool>;
  private givenNames: Map<string, string> | undefined;
  private leftOut: Map<string, LeftOutTool> | undefined;
  private entries: Map<string, ToolEntry> | undefined;
  private exclusions: string[] | undefined;
  private offers: Record<"resources" | "prompts", Map<string, Offer>> | undefined;

  /** `written` is the group as its file has it. */
  constructor(
    readonly compiled: CompiledGroup,
    private readonly written: JsonObject,
  ) {
    for (const route of compiled.tools.values()) {
      const { original, server } = route;
      if (this.routes.has(original)) continue;
      this.routes.set(original, route);
      this.counts.set(server, (this.counts.get(server) ?? 0) + 1);
    }
    this.shadowed = new Map(compiled.shadowed.map((route) => [route.original, route]));
    this.unavailable = new Map(
      Array.from(compiled.unavailable.values(), (tool) => [
        idOf({ server: tool.server, key: tool.originalName }),
        tool,
      ]),
    );
  }

  /** The names that the user gave, by row id. */
  get aliases(): Map<string, string> {
    this.givenNames ??= new Map(
      [...this.routes.values()].flatMap(({ server, original, entry: { name } }) =>
        name === undefined ? [] : [[idOf({ server, key: original.name }), name] as const],
      ),
    );
    return this.givenNames;
  }

  /** The tools that the group's lock keeps from the agent. */
  get withheld(): UnavailableTool[] {
    return [...this.compiled.unavailable.values()].filter(({ cause }) => cause === "withheld");
  }

  /** The route of a tool that the group has, even if another took its name. */
  routeOf(tool: unknown): ToolRoute | undefined {
    return this.routes.get(tool) ?? this.shadowed.get(tool);
  }

  /** The tool's own entry, whether or not it is served. */
  entryOf(ref: EntryRef): ToolEntry | undefined {
    const tools = this.compiled.groups[0]?.tools ?? [];
    this.entries ??= new Map(
      tools.toReversed().map((entry) => [idOf({ server: entry.serverName, key: entry.originalName }), entry]),
    );
    return this.entries.get(idOf(ref));
  }

  offerOf(topic: "resources" | "prompts", row: CatalogueRow): Offer | undefined {
    const { resources, templates, prompts } = this.compiled;
    const byId = (offers: Offer[]): Map<string, Offer> =>
      new Map(offers.toSorted((a, b) => b.order - a.order).map((offer) => [idOf(offer), offer]));
    this.offers ??= {
      resources: byId([...resources.values(), templates].flat()),
      prompts: byId([...prompts.values()].flat()),
    };
    return this.offers[topic].get(row.id);
  }

  isServed({ definition, script, key }: CatalogueRow): boolean {
    return script ? this.compiled.tools.get(key)?.script === script : this.routes.has(definition);
  }

  /** Whether the group has it, although a problem may keep the agent from seeing it. */
  isPicked(topic: Topic, row: CatalogueRow): boolean {
    if (row.kind === "entry") return true;
    if (row.script) return this.isServed(row) || this.problemOf(row) !== undefined;
    if (topic !== "tools") return this.offerOf(topic, row) !== undefined;
    return this.routeOf(row.definition) !== undefined || this.unavailable.has(row.id);
  }

  /** Why the agent does not see a tool that is picked. */
  problemOf(row: CatalogueRow): { word: string; message: string } | undefined {
    if (this.isServed(row)) return undefined;
    if (row.script && this.compiled.shadowed.some(({ script }) => script === row.script))
      return { word: "name taken", message: `Another tool is named ${row.key}. Rename one of the two.` };
    const name = this.shadowed.get(row.definition)?.name;
    if (name) return { word: "name taken", message: `An earlier tool is named ${name}. r renames this one.` };
    const { cause, message = "" } = this.unavailable.get(row.id) ?? {};
    if (cause === "withheld") return { word: "withheld", message: "It differs from the group's lock. L shows how." };
    return cause && { word: cause === "unlisted" ? "not listed" : cause, message };
  }

  /** Set for a tool that an entry matches, but that a rule keeps out of the group. */
  leftOutOf(row: CatalogueRow): LeftOutTool | undefined {
    this.leftOut ??= new Map(this.compiled.leftOut.map((tool) => [idOf({ ...tool, key: tool.originalName }), tool]));
    return this.leftOut.get(row.id);
  }

  /** The rule of the config that picking this tool would not get past. `annotations` stand in for those of its entry. */
  findBlockingRule(row: CatalogueRow, annotations?: JsonObject): string | undefined {
    const [group] = this.compiled.groups;
    const { server, key } = row;
    const leftOut = this.leftOutOf(row);
    if (leftOut?.cause === "allow") return leftOut.message;
    if (!group || (group.excludeTools.length === 0 && !group.readOnly)) return undefined;
    const entry = this.entryOf(row);
    // The group's own exclusions come last, and picking a tool lifts the one that names just that tool.
    const firstOwn = group.excludeTools.length - listOf(this.written, "excludeTools").length;
    this.exclusions ??= group.excludeTools.filter((text, i) => i < firstOwn || isPattern(text) || !text.includes("__"));
    const rule = this.exclusions.find((pattern) => isNamedBy([pattern], entry?.name ?? key, server, key));
    if (rule !== undefined) return `"${rule}" in excludeTools keeps it out.`;
    const own = annotations ?? entry?.annotations;
    const isReadOnly = (own?.readOnlyHint ?? (row.definition as Tool).annotations?.readOnlyHint) === true;
    return group.readOnly && !isReadOnly ? "The group is read-only, and this tool is not marked so." : undefined;
  }

  /** The backends that a request for this resource or prompt goes to, in turn. */
  chainOf(topic: "resources" | "prompts", { key }: EntryRef): string[] {
    if (topic === "prompts") return chainOf(this.compiled.prompts.get(key));
    const templated = listTemplateChain(this.compiled, key);
    return templated.length > 0 ? templated : listResourceChain(this.compiled, key);
  }
}
