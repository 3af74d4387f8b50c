import { isExact } from "../../config/entries.ts";
import type { GroupConfig, ToolEntry } from "../../config/model.ts";
import { matchesPattern, matchesTool } from "../../config/patterns.ts";
import { hasRuleKey } from "../../config/rules.ts";
import type { Tool } from "../../protocol/catalog.ts";
import { didYouMean } from "../../system/nearest.ts";
import { hasUnder } from "../allow/shown.ts";
import { isVisibleTo, pageOf } from "../apps.ts";
import type { CompiledGroup, LeftOutTool, ToolIdentity, ToolRoute, UnavailableTool } from "../group.ts";
import { explainUncovered, hasOwnRules, listAllowRules, UNDER_ON_URL } from "../rules.ts";
import { CompileContext, type CompileInput } from "./context.ts";
import { isNamedBy } from "./patterns.ts";
import { routeScripts, SCRIPTS_SERVER } from "./scripts.ts";
import { shapeTool } from "./shape-tool.ts";
import { appendHash, createPatternNamer, fitName } from "./tool-names.ts";

/** The most "Did you mean" suggestions for one compilation, since each costs a pass over the catalog. */
const MAX_SUGGESTIONS = 50;

function keyOf(server: string, originalName: string): string {
  return `${server}\0${originalName}`;
}

/** Decides which tools the groups expose, under which names. */
class Selection {
  readonly tools = new Map<string, ToolRoute>();
  readonly shadowed: ToolRoute[] = [];
  readonly unavailable = new Map<string, UnavailableTool>();
  readonly leftOut: LeftOutTool[] = [];
  /** Tools whose entry is faulty, each with the position of the first group that has such an entry. */
  private readonly claimed = new Map<string, number>();
  /** By group position. */
  private readonly faultyPatterns: ToolEntry[][];
  private readonly ruledPatterns: Map<GroupConfig, ToolEntry[]>;
  private readonly namer: ReturnType<typeof createPatternNamer>;

  /** `owners` has the group that alone may serve a tool, for the tools that have one. */
  constructor(
    private readonly context: CompileContext,
    private readonly owners = new Map<string, GroupConfig>(),
  ) {
    const { groups, config } = context.input;
    this.namer = createPatternNamer(config.backends.keys());
    this.faultyPatterns = groups.map((group) => group.tools.filter((entry) => entry.fault && !isExact(entry)));
    const isRuledPattern = (entry: ToolEntry): boolean =>
      !isExact(entry) && !entry.fault && (hasRuleKey(entry) || entry.confirm === false);
    this.ruledPatterns = new Map(groups.map((group) => [group, group.tools.filter(isRuledPattern)]));
    // Exact entries come first, so that a faulty one has made its claim before any pattern is tried.
    const resolved = groups.map((group) =>
      group.tools.map((entry) => isExact(entry) && this.resolveExact(group, entry)),
    );
    for (const [g, group] of groups.entries()) {
      const exact = new Set(group.tools.filter(isExact).map((entry) => keyOf(entry.serverName, entry.originalName)));
      for (const [e, entry] of group.tools.entries()) {
        const result = resolved[g]?.[e];
        if (result) this.add(result);
        else if (!isExact(entry) && !entry.fault) this.addPattern(group, entry, exact);
      }
      for (const script of routeScripts(group, this.leftOut)) this.add(script);
    }
  }

  /** A page needs its backend's app-only tools. Those that no entry matches come in under the rules of the page's group. */
  routeUnpickedAppTools(): (ToolRoute | UnavailableTool)[] {
    const { groups, catalogOf } = this.context.input;
    const found = new Map<string, ToolRoute | UnavailableTool>();
    const withPages = [...this.tools.values(), ...this.shadowed].filter((route) => pageOf(route.original));
    const onePerGroup = new Map(withPages.map((route) => [keyOf(route.server, route.group.name), route]));
    for (const { server, group, entry } of onePerGroup.values()) {
      for (const tool of catalogOf(server)?.tools ?? []) {
        const key = keyOf(server, tool.name);
        if (isVisibleTo("model", tool) || found.has(key)) continue;
        const picks = (each: ToolEntry): boolean => matchesTool(each, server, tool.name);
        if (groups.some(({ tools }) => tools.some(picks)) || this.isExcluded(group, server, tool.name, [])) continue;
        // It is routed as if by a pattern, so a lock withholds it if it is new.
        const pattern = { serverName: server, originalName: "*", place: entry.place };
        const result = this.route(group, pattern, server, tool, tool.name);
        if (result) found.set(key, result);
      }
    }
    return [...found.values()];
  }

  private resolveExact(group: GroupConfig, entry: ToolEntry): ToolRoute | UnavailableTool | undefined {
    const { context } = this;
    const { serverName: server, originalName, name = originalName } = entry;
    const identity = { name, server, originalName, group };
    if (entry.fault) return this.markFaulty(identity, entry.fault);
    const isClaimed = this.isClaimed(server, originalName, context.input.groups.indexOf(group));
    if (isClaimed || this.isExcluded(group, server, originalName, [name])) return undefined;
    if (context.serversFor(server, "tools").length === 0) return undefined;
    const catalog = context.input.catalogOf(server);
    if (!catalog) return { ...identity, cause: "unlisted", message: `Backend "${server}" has not listed its tools.` };
    const original = catalog.findTool(originalName);
    if (original) return this.route(group, entry, server, original, name);
    const names = context.diagnostics.length < MAX_SUGGESTIONS ? catalog.tools.map((tool) => tool.name) : [];
    const message = `Backend "${server}" has no tool "${originalName}".`;
    context.report("error", group, entry.place, message + didYouMean(originalName, names), "originalName");
    return { ...identity, cause: "missing", message };
  }

  private addPattern(group: GroupConfig, entry: ToolEntry, exact: Set<string>): void {
    const { context } = this;
    let mayMatch = false;
    for (const server of context.serversFor(entry.serverName, "tools")) {
      const tools = context.input.catalogOf(server)?.tools;
      const matched = tools?.filter((tool) => matchesPattern(entry.originalName, tool.name)) ?? [];
      mayMatch ||= !tools || matched.length > 0;
      const nameOf = this.namer(server, entry.prefix === undefined ? (tools?.map((tool) => tool.name) ?? []) : []);
      for (const original of matched) {
        const key = keyOf(server, original.name);
        if (exact.has(key) || this.isClaimed(server, original.name, Infinity)) continue;
        const usual = entry.prefix === undefined ? nameOf(original.name) : entry.prefix + original.name;
        const isTaken = entry.prefix === undefined && (this.holderOf(usual) ?? key) !== key;
        const free = isTaken ? appendHash(usual, server, original.name) : usual;
        const { maxNameLength } = context.input;
        const name = entry.prefix === undefined ? fitName(free, server, original.name, maxNameLength) : free;
        const isExcluded = this.isExcluded(group, server, original.name, [usual, free, name]);
        if (isExcluded || this.holderOf(name) === key) continue;
        const result = this.route(group, entry, server, original, name);
        if (result) this.add(result);
      }
    }
    if (!mayMatch && !group.builtIn) {
      const message = `The pattern ${entry.serverName}/${entry.originalName} matches no tool.`;
      context.report("warning", group, entry.place, message);
    }
  }

  private route(
    group: GroupConfig,
    entry: ToolEntry,
    server: string,
    listed: Tool,
    name: string,
  ): ToolRoute | UnavailableTool | undefined {
    const { context } = this;
    const original = this.fitToLocks(group, entry, server, listed);
    const originalName = original.name;
    const identity = { name, server, originalName, group };
    const isNamed = isExact(entry);
    const ruleEntries = isNamed ? undefined : this.findRuledPatterns(group, server, originalName);
    const { problems, definition, schemaBeforeAllow } = shapeTool(entry, original, name, ruleEntries);
    const route = { name, server, originalName, group, original, definition, entry, ruleEntries, schemaBeforeAllow };
    const uncovered = explainUncovered(route);
    if (uncovered) return this.leaveOut(identity, "allow", uncovered);
    const launch = context.input.config.backends.get(server)?.launch;
    if (launch && "url" in launch && listAllowRules(route).some((rule) => hasUnder(rule.schema)))
      problems.push({ severity: "fault", path: ["allow"], message: UNDER_ON_URL });
    for (const { severity, path, message } of problems) {
      // A pattern's mapping applies to many tools, and most of them lack some of its parameters.
      if (severity === "warning" && !isNamed) continue;
      const level = severity === "warning" ? severity : "error";
      context.report(level, group, entry.place, `${server}/${originalName}: ${message}`, ...path);
    }
    const fault = problems.find((problem) => problem.severity === "fault");
    const hint = definition.annotations?.readOnlyHint;
    const isDropped = group.readOnly && hint !== true;
    // A lock covers a named tool even while `readOnly` drops it, since a changed hint alone would let it in.
    const withheld = (isNamed || !isDropped) && this.checkLocks(group, entry, server, original);
    if (fault) return this.markFaulty(identity, fault.message);
    if (isDropped) {
      const why = hint === undefined ? 'the tool has no "readOnlyHint"' : "the tool is not read-only";
      return this.leaveOut(identity, "readOnly", `Group "${group.name}" is "readOnly", and ${why}.`);
    }
    if (withheld) return { ...identity, cause: "withheld", message: withheld };
    const owner = this.owners.get(keyOf(server, originalName)) ?? group;
    if (owner === group || (isNamed && this.outranks(group, owner))) return route;
    const message = `Group "${owner.name}" restricts it, so "${group.name}" cannot serve it too.`;
    return this.leaveOut(identity, "merged", message);
  }

  /**
   * Whether the group's exact entry may serve a tool that `owner` restricts. The user must have put the group first, and
   * a project's entry never outranks the user's rules.
   */
  private outranks(group: GroupConfig, owner: GroupConfig): boolean {
    const { groups } = this.context.input;
    if (group.isFromProject && !owner.isFromProject) return false;
    return groups.indexOf(group) < groups.indexOf(owner);
  }

  /** Each pattern of the group that matches the tool and has rules. All their rules apply, whichever brings it in. */
  private findRuledPatterns(group: GroupConfig, server: string, originalName: string): ToolEntry[] | undefined {
    const matching = this.ruledPatterns.get(group)?.filter((pattern) => matchesTool(pattern, server, originalName));
    return matching?.length ? matching : undefined;
  }

  private leaveOut(identity: ToolIdentity, cause: LeftOutTool["cause"], message: string): undefined {
    this.leftOut.push({ ...identity, cause, message });
  }

  /** Earlier releases locked a legacy tool without an output schema that is no object. It is served as it was locked. */
  private fitToLocks(group: GroupConfig, entry: ToolEntry, server: string, tool: Tool): Tool {
    if (!tool.outputSchema || tool.outputSchema.type === "object") return tool;
    const { outputSchema: _, ...bare } = tool;
    return this.checkLocks(group, entry, server, tool) && !this.checkLocks(group, entry, server, bare) ? bare : tool;
  }

  /** Why a lock withholds the tool. The lock of every merged group that picks it counts, so that none is bypassed. */
  private checkLocks(group: GroupConfig, entry: ToolEntry, server: string, tool: Tool): string | undefined {
    const { lockPolicy, groups } = this.context.input;
    if (!lockPolicy) return undefined;
    const picks = (each: ToolEntry): boolean => matchesTool(each, server, tool.name);
    let reason = lockPolicy.withholds(group, server, tool, !isExact(entry));
    for (const other of groups)
      if (other !== group && other.tools.some(picks)) reason ??= lockPolicy.withholds(other, server, tool, false);
    return reason;
  }

  /** An exclusion may also use the name that `all` lists the tool under, whatever this group calls it. */
  private isExcluded({ excludeTools }: GroupConfig, server: string, originalName: string, names: string[]): boolean {
    if (excludeTools.length === 0) return false;
    const listed = this.namer(server, [originalName])(originalName);
    return [...new Set([...names, listed])].some((name) => isNamedBy(excludeTools, name, server, originalName));
  }

  private markFaulty(identity: ToolIdentity, fault: string): UnavailableTool {
    const { server, originalName, group } = identity;
    const key = keyOf(server, originalName);
    if (!this.claimed.has(key)) this.claimed.set(key, this.context.input.groups.indexOf(group));
    const message = `Its entry in group "${group.name}" is faulty: ${fault}\nRun "mcp-proxy validate --live".`;
    return { ...identity, cause: "faulty", message };
  }

  /** Whether a faulty entry of a group before position `before` stands for this tool. */
  private isClaimed(server: string, originalName: string, before: number): boolean {
    if ((this.claimed.get(keyOf(server, originalName)) ?? Infinity) < before) return true;
    return this.faultyPatterns.some(
      (patterns, position) =>
        position < before && patterns.some((pattern) => matchesTool(pattern, server, originalName)),
    );
  }

  private holderOf(name: string): string | undefined {
    const holder = this.tools.get(name) ?? this.unavailable.get(name);
    return holder && keyOf(holder.server, holder.originalName);
  }

  /** An unavailable tool keeps its name. Otherwise the name would lead to another tool whenever a backend is down. */
  private add(result: ToolRoute | UnavailableTool): void {
    const { name } = result;
    const holder = this.holderOf(name);
    if (holder === undefined) {
      if ("cause" in result) this.unavailable.set(name, result);
      else this.tools.set(name, result);
    } else if (!("cause" in result)) this.shadowed.push(result);
  }
}

export type SelectedTools = Pick<CompiledGroup, "tools" | "shadowed" | "unavailable" | "leftOut" | "unpickedAppTools">;

/**
 * The groups that compete for tools, the user's before a project's. A saved script's group is compiled by itself, but
 * a project's script must not get round the user's groups that are served beside it.
 */
function listRivalGroups({ groups, reachedGroups = [] }: CompileInput): GroupConfig[] {
  const involvesProject = groups
    .flatMap((group) => [group, ...(group.outerGroups ?? [])])
    .some((group) => group.isFromProject);
  const names = groups.map((group) => group.name);
  const beside = involvesProject ? reachedGroups.filter(({ name }) => !names.includes(name)) : [];
  const users = [...groups, ...beside].filter((group) => !group.isFromProject);
  return [...users, ...groups.filter((group) => group.isFromProject)];
}

/** For each tool that one of the merged groups has rules for or withholds, the first such group. */
function findOwners(input: CompileInput): Map<string, GroupConfig> {
  const owners = new Map<string, GroupConfig>();
  const rivals = listRivalGroups(input);
  const restricting = rivals.length > 1 ? rivals.filter((group) => group.hasRules || input.lockPolicy) : [];
  for (const group of restricting.toReversed()) {
    const { tools, shadowed, unavailable, leftOut } = new Selection(new CompileContext({ ...input, groups: [group] }));
    const restricted = [
      ...[...tools.values(), ...shadowed].filter(hasOwnRules),
      ...[...unavailable.values(), ...leftOut].filter(({ cause }) => cause === "withheld" || cause === "allow"),
    ];
    for (const { server, originalName } of restricted) owners.set(keyOf(server, originalName), group);
  }
  return owners;
}

/** A server that annotates nothing loses every tool to `readOnly`, which is rarely what the user meant. */
function warnOfDroppedServers(context: CompileContext, rows: ToolIdentity[], leftOut: LeftOutTool[]): void {
  const seen = new Set([SCRIPTS_SERVER, ...rows.map((row) => row.server)]);
  for (const { cause, server, group } of leftOut) {
    if (cause !== "readOnly" || seen.has(server)) continue;
    seen.add(server);
    const { place } = group.tools.find((entry) => matchesPattern(entry.serverName, server)) as ToolEntry;
    const advice = 'If some only read, give their entries "annotations": { "readOnlyHint": true }.';
    context.report("warning", group, place, `"readOnly" drops every tool of "${server}". ${advice}`);
  }
}

export function selectTools(context: CompileContext): SelectedTools {
  const selection = new Selection(context, findOwners(context.input));
  const { tools, shadowed, unavailable } = selection;
  const rows = selection.leftOut.length > 0 ? [...tools.values(), ...shadowed, ...unavailable.values()] : [];
  // A tool that one entry leaves out may be left out again, or served, by another. It is reported at most once.
  const seen = new Set(rows.map((row) => keyOf(row.server, row.originalName)));
  const leftOut = selection.leftOut.filter(({ cause, name, server, originalName }) => {
    const key = keyOf(server, originalName);
    if (cause === "merged") return !tools.has(name) && !unavailable.has(name);
    return !seen.has(key) && seen.add(key);
  });
  warnOfDroppedServers(context, rows, leftOut);
  return { tools, shadowed, unavailable, leftOut, unpickedAppTools: selection.routeUnpickedAppTools() };
}
