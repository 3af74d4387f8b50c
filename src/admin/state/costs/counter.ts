import type { Edit } from "../../../config/edits.ts";
import { isExact } from "../../../config/entries.ts";
import { prefixName } from "../../../config/group-edits.ts";
import { resolveConfig } from "../../../config/load.ts";
import type { ConfigLocation, Exposure, GroupConfig } from "../../../config/model.ts";
import { isPattern } from "../../../config/patterns.ts";
import { hasRuleKey } from "../../../config/rules.ts";
import type { Sources } from "../../../config/sources.ts";
import { compileGroup } from "../../../groups/compile/compile.ts";
import { measureCostByMode } from "../../../groups/exposure/cost.ts";
import { describeExposure } from "../../../groups/exposure/plan.ts";
import { locateSummaries } from "../../../groups/exposure/summaries.ts";
import type { CompiledGroup } from "../../../groups/group.ts";
import { readLockPolicy } from "../../../groups/lock/policy.ts";
import { countTokens, countToolTokens, listTokens } from "../../../groups/tokens.ts";
import { verifyConfig } from "../../../groups/verify-config.ts";
import type { Catalog, ListName, Tool } from "../../../protocol/catalog.ts";
import { MIN_CALLS, planSuggestionEdits, suggest } from "../../../reports/suggest.ts";
import type { Runtime } from "../../../server/runtime.ts";
import { readRecordedTallies } from "../../../server/usage/figures.ts";
import { Recorder } from "../../../server/usage/recorder.ts";
import { buildUsageReport } from "../../../server/usage/report.ts";
import { readTallies } from "../../../server/usage/store.ts";
import { type FoundClient, findClients } from "../clients.ts";
import { idOf } from "../draft/entries.ts";

/** One group of a draft. */
export interface DraftGroup {
  location: ConfigLocation;
  sources: Sources;
  group: string;
  /** The backends that have lists now. The counter may still hold the old lists of others. */
  listed: string[];
}

export interface GroupCosts {
  /** All that the agent is shown in the group's own mode. */
  total: number;
  /** The part of that which is instructions, and so on no tool's row. */
  instructions: number;
  /** By exposed name, for the tools that are not just as their backend lists them. */
  tools: Map<string, number>;
  /** Recorded calls and failures, by `idOf` the tool. */
  calls: Map<string, { calls: number; failures: number }>;
}

export type SuggestedCut =
  | { edits: Edit[]; calls: number; kept: number; dropped: string[]; hidden: string[]; saves: number }
  | { edits?: undefined; calls: number; needed: number };

/** Counts tokens, and does the other work that would hold up a key. It runs in a thread, on its own copy of the catalogs. */
export class TokenCounter {
  private readonly catalogs = new Map<string, Catalog>();
  private readonly named = new Map<string, Map<string, Tool>>();
  /** Counts are kept by definition, and each compilation makes new ones. */
  private readonly definitions = new WeakMap<Tool, Map<string, Tool>>();

  text(text: string): number {
    return countTokens(text);
  }

  tool(tool: Tool): number {
    return countToolTokens(tool);
  }

  /** Starts a backend's catalog anew. Its tools follow in `addTools`. */
  setCatalog(
    server: string,
    catalog: Pick<Catalog, "capabilities" | "problems" | "instructions" | Exclude<ListName, "tools">>,
  ): number {
    this.named.set(server, new Map());
    this.catalogs.set(server, { ...catalog, tools: [], findTool: (name) => this.named.get(server)?.get(name) });
    return countTokens(catalog.instructions ?? "");
  }

  addTools(server: string, tools: Tool[]): number[] {
    const catalog = this.catalogs.get(server) as Catalog;
    this.catalogs.set(server, { ...catalog, tools: catalog.tools.concat(tools) });
    for (const tool of tools) {
      this.named.get(server)?.set(tool.name, tool);
      this.definitions.set(tool, new Map([[tool.name, tool]]));
    }
    return tools.map(countToolTokens);
  }

  async group(draft: DraftGroup): Promise<GroupCosts> {
    const { runtime, group, compiled } = await this.compile(draft);
    const shown = describeExposure(compiled, group.exposure, locateSummaries().read());
    const changed = [...compiled.tools.values()].filter((route) => route.script || route.definition !== route.original);
    const tallies = readRecordedTallies(runtime).filter((tally) => tally.group === group.name);
    const report = tallies.length > 0 ? buildUsageReport(runtime, compiled, tallies) : undefined;
    const called = [...(report?.tools ?? []), ...(report?.unlisted ?? [])].filter(({ calls }) => calls > 0);
    return {
      total: listTokens(shown.tools, shown.instructions),
      instructions: countTokens(shown.instructions ?? ""),
      tools: new Map(changed.map((route) => [route.name, countToolTokens(route.definition)])),
      calls: new Map(
        called.map(({ server, originalName: key, calls, failures }) => [idOf({ server, key }), { calls, failures }]),
      ),
    };
  }

  /** How many calls the usage record holds, which tells when to report on it again. */
  countRecordedCalls(configDir: string): number {
    return readTallies(configDir).reduce((sum, { calls }) => sum + calls, 0);
  }

  clients({ location, sources }: DraftGroup): FoundClient[] {
    return findClients(resolveConfig(location, sources));
  }

  async modes(draft: DraftGroup): Promise<Record<Exposure, number>> {
    return measureCostByMode((await this.compile(draft)).compiled);
  }

  /** `text` is the group's file. */
  async suggest(draft: DraftGroup, text: string): Promise<SuggestedCut> {
    const { runtime, compiled } = await this.compile(draft);
    const report = buildUsageReport(runtime, compiled);
    const found = suggest(compiled, report);
    if (!found) return { calls: report.tools.reduce((sum, tool) => sum + tool.calls, 0), needed: MIN_CALLS };
    // An entry with rules on calls stays and is excluded, as when it is unpicked, so that picking it brings them back.
    const ruled = found.group.tools.filter((entry) => isExact(entry) && hasRuleKey(entry));
    const exclusions = found.dropped.flatMap((name): Edit | [] => {
      const entry = compiled.tools.get(name)?.entry;
      const path = ["groups", draft.group, "excludeTools"];
      return entry && ruled.includes(entry) ? { op: "append", path, value: prefixName(entry) } : [];
    });
    // The record cannot tell which tools of a backend without lists are unused.
    const unlisted = found.group.tools.filter(
      ({ serverName }) => !isPattern(serverName) && !draft.listed.includes(serverName),
    );
    const untouched = [...found.untouched, ...ruled, ...unlisted];
    return {
      edits: [...planSuggestionEdits({ ...found, untouched }, text), ...exclusions],
      calls: report.calls,
      kept: found.kept.length,
      dropped: found.dropped,
      hidden: found.kept.flatMap(({ route, omitted }) => omitted.map((parameter) => `${route.name}.${parameter}`)),
      saves: found.tokensBefore - found.tokensAfter,
    };
  }

  private async compile(
    draft: DraftGroup,
  ): Promise<{ runtime: Pick<Runtime, "config" | "recorder">; group: GroupConfig; compiled: CompiledGroup }> {
    const config = await verifyConfig(resolveConfig(draft.location, draft.sources));
    const runtime = { config, recorder: new Recorder(config.location.dir) };
    const group = config.groups.get(draft.group) as GroupConfig;
    const catalogOf = (server: string): Catalog | undefined =>
      draft.listed.includes(server) ? this.catalogs.get(server) : undefined;
    const compiled = compileGroup({ config, groups: [group], lockPolicy: readLockPolicy(runtime), catalogOf });
    for (const route of compiled.tools.values()) {
      const { original, definition, name } = route;
      if (definition.inputSchema !== original.inputSchema || definition.description !== original.description) continue;
      if (definition.annotations !== original.annotations) continue;
      const known = this.definitions.get(original);
      route.definition = known?.get(name) ?? definition;
      known?.set(name, route.definition);
    }
    return { runtime, group, compiled };
  }
}
