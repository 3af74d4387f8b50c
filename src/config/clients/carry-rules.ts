import { asObject, type Json, type JsonObject, toCanonicalJson } from "../../system/json.ts";
import { listSome } from "../../system/printable.ts";
import { isPattern } from "../patterns.ts";
import { describeSite, matchRules, type RuledEntry, type RuleSite, readSiteValue } from "./permissions.ts";
import type { NamedTool } from "./record.ts";
import type { RuleVerdict } from "./rule-formats.ts";

// A client's rules refer to entries and tools by name, and an install changes both names. For each key that holds rules
// (a site), a tool's verdict under its old name is compared with that under its new one, and rules are added until they
// agree. If every site gives its old verdicts, so does the client, whatever precedence it gives the sites.

/** A backend's tool that one of our entries serves. */
export interface ServedTool extends NamedTool {
  /** False when only a helper tool reaches it. */
  isListed: boolean;
  /** Set when a pattern brought it in, so that the backend's future tools will be served with this prefix too. */
  prefix?: string;
  /** For a saved script, the tools that it can call. */
  calls?: ServedTool[];
}

/** All that one of our entries offers the agent. */
export interface EntryListing {
  tools: ServedTool[];
  /** The client's rules see only a helper's name, and not the tools that it `calls`. */
  helpers: { name: string; calls: ServedTool[] }[];
}

/** An entry through which the agent reached a backend before. */
export interface FormerEntry extends RuledEntry {
  backend: string;
}

/** Tools that get a different verdict from one site after the install. */
export interface RuleDifference {
  site: string;
  /** As `<backend>/<tool>`. A `*` stands for tools that the backend may add. */
  tools: string[];
  before: RuleVerdict;
  after: RuleVerdict;
  /** The helper tool that reaches them, if they are not called by name. */
  helper?: string;
}

export interface CarriedRules {
  /** Our entry, with the rules that belong in it. */
  written: JsonObject;
  differences: RuleDifference[];
  /** By site: the names that the client blocks without naming them, as an allow list does. */
  blocked: Map<string, string[]>;
}

/** A tool name that the client's rules see, with the verdict that each tool behind it had before. */
interface RuledName {
  name: string;
  isHelper: boolean;
  /** `tool` is absent for a backend that is new to the client. */
  wanted: { tool?: string; verdict: RuleVerdict }[];
}

/** Orders verdicts from the strictest. Any that is not known here restricts, as `ask` does. */
function rank(verdict: RuleVerdict): number {
  return verdict === undefined ? 2 : ({ deny: 0, allow: 3, approve: 3 }[verdict] ?? 1);
}

export function isRestriction(verdict: RuleVerdict): boolean {
  return rank(verdict) < rank(undefined);
}

export function isApproval(verdict: RuleVerdict): boolean {
  return rank(verdict) > rank(undefined);
}

/** The verdict that all share, in a list of one, or else an empty list. */
function findAgreed(verdicts: RuleVerdict[]): RuleVerdict[] {
  return new Set(verdicts).size === 1 ? verdicts.slice(0, 1) : [];
}

/** Placeholders for the tools that a backend may add: one named `*`, and one for each glob in the site's rules. */
function listFutureTools(site: RuleSite, tools: ServedTool[], former: FormerEntry[]): Map<ServedTool, ServedTool[]> {
  const open = new Map(tools.filter(({ prefix }) => prefix !== undefined).map((t) => [`${t.backend}/${t.prefix}`, t]));
  return new Map(
    Array.from(open.values(), (sample) => {
      const globs = former
        .filter(({ backend }) => backend === sample.backend)
        .flatMap((entry) => {
          const start = site.naming.spell(entry.name, "");
          const patterns = site.format.read(readSiteValue(site, entry)).map(({ pattern = "" }) => pattern);
          return patterns.filter((each) => isPattern(each) && each.startsWith(start)).map((g) => g.slice(start.length));
        });
      const future = [...new Set(["*", ...globs.filter(isPattern)])];
      return [sample, future.map((tool) => ({ ...sample, tool, name: sample.prefix + tool }))];
    }),
  );
}

function listRuledNames(
  site: RuleSite,
  { tools, helpers }: EntryListing,
  former: FormerEntry[],
  verdictNow: (name: string) => RuleVerdict,
): RuledName[] {
  const matchers = former.map((entry) => ({ backend: entry.backend, ruleFor: matchRules(site, entry) }));
  // An allow list that names only helper tools gives every other tool the same verdict, so it is no rule about any one.
  const singlesOutTools = tools.some(({ name }) => verdictNow(name) !== verdictNow("*"));
  const listOwnWanted = ({ backend, tool, name: ownName }: ServedTool, name: string): RuledName["wanted"] => {
    const own = matchers.filter((matcher) => matcher.backend === backend);
    if (own.length > 0)
      return own.map(({ ruleFor }) => ({ tool: `${backend}/${tool}`, verdict: ruleFor(tool)?.verdict }));
    // A rule on the tool's own name, such as one from an earlier install, would be bypassed by a call through a helper.
    const direct = verdictNow(ownName);
    if (singlesOutTools && rank(direct) < Math.min(rank(undefined), rank(verdictNow(name))))
      return [{ tool: `${backend}/${tool}`, verdict: direct }];
    // A new backend's tools must not inherit another backend's approval, or be blocked by its allow list.
    return [{ verdict: verdictNow(name) === "deny" ? undefined : verdictNow(name) }];
  };
  // A saved script takes on the strictest restriction of the tools that it calls, but none of their approvals.
  const listWanted = (served: ServedTool, name: string): RuledName["wanted"] => {
    const behind = (served.calls ?? [])
      .flatMap((called) => listOwnWanted(called, name))
      .filter(({ tool, verdict }) => tool !== undefined && isRestriction(verdict));
    const denied = behind.filter(({ verdict }) => verdict === "deny");
    return [denied, behind].find((some) => some.length > 0) ?? listOwnWanted(served, name);
  };
  const future = listFutureTools(site, tools, former);
  // Globs go first, since a later rule wins.
  const withFuture = (some: ServedTool[]): ServedTool[] => [...some.flatMap((tool) => future.get(tool) ?? []), ...some];
  return [
    ...withFuture(tools).flatMap((tool) =>
      !tool.isListed
        ? []
        : { name: tool.name, isHelper: tool.calls !== undefined, wanted: listWanted(tool, tool.name) },
    ),
    ...helpers.map(({ name, calls }) => ({
      name,
      isHelper: true,
      wanted: withFuture(calls).flatMap((tool) => listWanted(tool, name)),
    })),
  ];
}

function addRules(site: RuleSite, ours: RuledEntry, start: Json | undefined, names: RuledName[]): Json | undefined {
  const { format, naming } = site;
  let value = start;
  let ruleFor = matchRules(site, ours, value);
  const done = new Set<string>();
  for (const { name, wanted } of names) {
    const now = ruleFor(name)?.verdict;
    const goals = findAgreed(
      wanted.length > 0 ? wanted.map(({ verdict }) => verdict) : [now === "deny" ? undefined : now],
    );
    const spelt = naming.spell(ours.name, name);
    if (goals.length === 0 || goals[0] === now || done.has(spelt)) continue;
    done.add(spelt);
    const pattern = isPattern(spelt) && !naming.takesGlobs ? undefined : spelt;
    value = format.add?.(value, { pattern, verdict: goals[0], entry: ours.name, tool: name }) ?? value;
    if (isPattern(name)) ruleFor = matchRules(site, ours, value);
  }
  return value;
}

function findDifferences(
  site: RuleSite,
  ours: RuledEntry,
  value: Json | undefined,
  names: RuledName[],
): RuleDifference[] {
  const ruleFor = matchRules(site, ours, value);
  const found = new Map<string, RuleDifference>();
  for (const { name, isHelper, wanted } of names) {
    const after = ruleFor(name)?.verdict;
    for (const { tool, verdict: before } of wanted) {
      if (tool === undefined || before === after) continue;
      const helper = isHelper ? name : undefined;
      const key = JSON.stringify([before, after, helper, isPattern(tool)]);
      const difference = found.get(key) ?? { site: describeSite(site), tools: [], before, after, helper };
      difference.tools.push(tool);
      found.set(key, difference);
    }
  }
  return Array.from(found.values(), (difference) => ({ ...difference, tools: [...new Set(difference.tools)] }));
}

/** The site's value with as many of the former entries' rules as it can express under our names. */
function carrySite(
  site: RuleSite,
  ours: RuledEntry,
  start: Json | undefined,
  names: RuledName[],
  former: FormerEntry[],
): Json | undefined {
  const ofNewTools = names.flatMap(({ wanted }) => wanted.filter(({ tool }) => !tool));
  const defaults = [...former.map((entry) => matchRules(site, entry)("*")), ...ofNewTools];
  const [shared] = findAgreed(defaults.map((rule) => rule?.verdict));
  const value = (shared === undefined ? undefined : site.format.setDefault?.(start, shared)) ?? start;
  const countWrong = (tried: Json | undefined): number =>
    findDifferences(site, ours, tried, names).flatMap(({ tools }) => tools.filter((tool) => !isPattern(tool))).length;
  // Two passes, because starting an allow list denies the names that the first pass has already handled.
  const addAll = (some: RuledName[]): Json | undefined => addRules(site, ours, addRules(site, ours, value, some), some);
  const withGlobs = addAll(names);
  // A glob can catch another backend's tools, as when neither has a prefix. Exact names are then the safe choice.
  const named = names.filter(({ name }) => !isPattern(name));
  const exact = addAll(named);
  const others = named.filter(({ wanted }) => wanted.some(({ tool }) => !tool));
  const [withGlobsFor, exactFor] = [matchRules(site, ours, withGlobs), matchRules(site, ours, exact)];
  const catchesOthers = others.some(({ name }) => withGlobsFor(name)?.verdict !== exactFor(name)?.verdict);
  return catchesOthers || countWrong(withGlobs) > countWrong(exact) ? exact : withGlobs;
}

/**
 * Compares what the client lets its agent do through the `former` entries with what it would through `ours`. With
 * `changed`, rules are carried over first, and the new values of settings files' keys are put there.
 */
export function compareRules(
  sites: RuleSite[],
  former: FormerEntry[],
  ours: RuledEntry,
  listing: EntryListing,
  changed?: Map<RuleSite, Json>,
): CarriedRules {
  const result: CarriedRules = { written: asObject(ours.written), differences: [], blocked: new Map() };
  for (const site of sites.filter(({ isOtherProject }) => !isOtherProject || ours.scope === "user")) {
    const entry = { ...ours, written: result.written };
    const start = changed?.get(site) ?? readSiteValue(site, entry);
    const startFor = matchRules(site, entry, start);
    const names = listRuledNames(site, listing, former, (name) => startFor(name)?.verdict);
    const value = changed && former.length > 0 ? carrySite(site, entry, start, names, former) : start;
    if (value !== undefined && toCanonicalJson(value) !== toCanonicalJson(start)) {
      const [key] = site.path;
      if (site.file) changed?.set(site, value);
      else result.written = key === undefined ? asObject(value) : { ...result.written, [key]: value };
    }
    result.differences.push(...findDifferences(site, entry, value, names));
    const ruleFor = matchRules(site, entry, value);
    const isShutOut = (name: string): boolean => {
      const { verdict, pattern = "" } = ruleFor(name) ?? {};
      return verdict === "deny" && !pattern.includes(name);
    };
    const blocked = names.flatMap(({ name, wanted }) =>
      !isPattern(name) && isShutOut(name) && wanted.every(({ tool }) => !tool) ? name : [],
    );
    if (site.isGeneral && blocked.length > 0) result.blocked.set(describeSite(site), blocked);
  }
  return result;
}

export function isGain({ before, after }: RuleDifference): boolean {
  return rank(after) > rank(before);
}

export function isOnlyFuture({ tools }: RuleDifference): boolean {
  return tools.every(isPattern);
}

export function describeDifference(difference: RuleDifference): string {
  const { site, tools, before, after, helper } = difference;
  const describe = (verdict: RuleVerdict): string => (verdict === undefined ? "no rule" : `"${verdict}"`);
  const subject = isOnlyFuture(difference) ? `Tools added later to ${listSome(tools)}` : listSome(tools);
  const route = helper === undefined ? "" : ` when called through ${helper}`;
  return `${subject} would go from ${describe(before)} to ${describe(after)}${route}, by ${site}.`;
}
