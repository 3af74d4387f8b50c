import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { explain } from "../../system/error.ts";
import { asObject, type Json, valueAt } from "../../system/json.ts";
import { matchesPattern } from "../patterns.ts";
import { type ClientScope, identifyFile, type Machine, resolveTemplates } from "./files.ts";
import { findProjectKeys, listEnclosingFolders } from "./listing.ts";
import { type ClientRule, makeReadOnly, type RuleFormat, type RuleVerdict } from "./rule-formats.ts";
import { COMMON_ENTRY_KEYS, ENTRY, RULES, type RuleKey, type RuleNaming } from "./rule-table.ts";
import { readFrontMatter, readServerFile, type ServerFile } from "./server-file.ts";
import type { ClientApp } from "./table.ts";

// Reads the rules that rule-table.ts locates, and finds the rule that applies to a tool.

/** One key that holds rules: in a settings file, or without `file`, in every entry. */
export interface RuleSite {
  path: string[];
  format: RuleFormat;
  naming: RuleNaming;
  scope?: ClientScope;
  file?: ServerFile;
  /** False when the rules hold only for some agents, profiles or other folders. */
  isGeneral: boolean;
  isOtherProject?: boolean;
}

export interface ClientPermissions {
  sites: RuleSite[];
  /** Why some settings files could not be read. */
  faults: string[];
}

/** An entry as rules see it. */
export interface RuledEntry {
  name: string;
  scope: ClientScope;
  written: Json | undefined;
}

/** Like `matchesPattern`, with `?` for any one character. */
function matchesGlob(pattern: string, name: string): boolean {
  if (!pattern.includes("?")) return matchesPattern(pattern, name);
  const source = pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&").replace(/\*+/g, ".*");
  return new RegExp(`^${source.replaceAll("?", ".")}$`, "s").test(name);
}

/** A hook's matcher is a list of whole names with `|` between them, or else a regular expression. */
function matchesMatcher(pattern: string, name: string): boolean {
  if (/^[\w|-]+$/.test(pattern)) return pattern.split("|").includes(name);
  try {
    return new RegExp(pattern).test(name);
  } catch {
    return false;
  }
}

function expandFiles(path: string): string[] {
  if (!basename(path).includes("*")) return [path];
  try {
    const names = readdirSync(dirname(path)).filter((name) => matchesPattern(basename(path), name));
    return names.sort().map((name) => join(dirname(path), name));
  } catch {
    return [];
  }
}

/** Every path in a file that fits `steps` and has a value. */
function expandPath(file: ServerFile, steps: string[]): string[][] {
  const follow = (paths: string[][], step: string): string[][] =>
    paths.flatMap((path) => {
      const keys = step === "*" ? Object.keys(Object(valueAt(file.root, path))) : [step];
      return keys.map((key) => [...path, key]).filter((longer) => valueAt(file.root, longer) !== undefined);
    });
  return steps.reduce(follow, [[]]);
}

function listSites(file: ServerFile, keys: RuleKey[], cwd: string): RuleSite[] {
  const projects = file.root.projects ? findProjectKeys(file, cwd) : [];
  return keys.flatMap(([dotted, format, naming, scope]) =>
    expandPath(file, dotted.split(".").filter(Boolean))
      .filter((path) => format.read(valueAt(file.root, path)).length > 0)
      .map((path) => {
        const isPerProject = path[0] === "projects";
        const isOtherProject = isPerProject && !projects.includes(path[1] ?? "");
        const isGeneral = isPerProject ? !isOtherProject : !dotted.includes("*") && !file.path.endsWith(".md");
        return { path, format, naming, scope, file, isGeneral, isOtherProject };
      }),
  );
}

/**
 * Reads the rules that hold when the client runs in `machine.cwd` or above it in its repository, and those of
 * `otherFolders`. Rules can be added only to the JSON files of the user and of this project.
 */
export function readPermissions(
  client: ClientApp,
  machine: Machine,
  otherFolders: string[] = [],
  read: (path: string) => ServerFile = readServerFile,
): ClientPermissions {
  const { entry = [], settings = [] } = RULES[client.id] ?? {};
  const sites = [...COMMON_ENTRY_KEYS, ...entry].map(
    ([key, format, naming]): RuleSite => ({ path: key ? [key] : [], format, naming, isGeneral: true }),
  );
  const faults: string[] = [];
  const seen = new Set<string>();
  const ownFolders = [machine.cwd, ...listEnclosingFolders(machine.cwd)];
  for (const cwd of [...ownFolders, ...otherFolders]) {
    const isOtherProject = !ownFolders.includes(cwd);
    for (const { files, keys } of settings) {
      for (const template of files.filter((file) => !isOtherProject || !file.startsWith("<"))) {
        for (const path of resolveTemplates([template], { ...machine, cwd }).flatMap(expandFiles)) {
          const identity = identifyFile(path);
          if (seen.has(identity)) continue;
          seen.add(identity);
          const isWritable = !isOtherProject && !/managed|\.(?:md|toml)$/.test(template);
          try {
            for (const site of listSites(path.endsWith(".md") ? readFrontMatter(path) : read(path), keys, cwd)) {
              const format = isWritable ? site.format : makeReadOnly(site.format);
              sites.push({ ...site, format, ...(cwd !== machine.cwd && { isOtherProject, isGeneral: false }) });
            }
          } catch (error) {
            // Another project's broken file gives the client no rules either, and is no reason to stop here.
            if (!isOtherProject) faults.push(explain(error));
          }
        }
      }
    }
  }
  return { sites, faults };
}

/** The value that holds a site's rules for an entry. */
export function readSiteValue({ file, path }: RuleSite, entry: RuledEntry): Json | undefined {
  return valueAt(file?.root ?? asObject(entry.written), path);
}

/** Returns a function that finds the rule, if any, that decides on each of an entry's tools. */
export function matchRules(
  site: RuleSite,
  entry: RuledEntry,
  value: Json | undefined = readSiteValue(site, entry),
): (tool: string) => ClientRule | undefined {
  const rules = site.scope && site.scope !== entry.scope ? [] : site.format.read(value);
  const { spell, listAliases, normalize = String, syntax } = site.naming;
  // Clients save a rule for each approved tool, so there can be thousands. Those that are plain names are looked up.
  const byName = new Map<string, number>();
  const others: { index: number; pattern?: string }[] = [];
  for (const [index, rule] of rules.entries()) {
    const pattern = rule.pattern === undefined ? undefined : normalize(rule.pattern);
    if (pattern !== undefined && (syntax ? syntax === "names" : !/[*?]/.test(pattern))) byName.set(pattern, index);
    else others.push({ index, pattern });
  }
  const matches = syntax === "matcher" ? matchesMatcher : matchesGlob;
  return (tool) => {
    const name = normalize(spell(entry.name, tool));
    const aliases = listAliases?.(entry.name, tool).map(normalize) ?? [];
    const other = others.findLast(({ pattern }) => pattern === undefined || matches(pattern, name));
    return rules[Math.max(other?.index ?? -1, ...[name, ...aliases].map((each) => byName.get(each) ?? -1))];
  };
}

export function describeSite({ path, file }: RuleSite): string {
  if (!file) return `the entry's "${path[0] ?? "approval_mode"}"`;
  return path.length > 0 ? `"${path.join(".")}" in ${file.path}` : file.path;
}

/** Whether the client does not start an entry at all. */
export function isSwitchedOff({ sites }: ClientPermissions, entry: RuledEntry): boolean {
  const verdictOf = (site: RuleSite): RuleVerdict => matchRules(site, entry)("*")?.verdict;
  return sites.some((site) => site.naming === ENTRY && site.isGeneral && verdictOf(site) === "deny");
}

/** Whether a rule keeps every agent from calling an entry's tool. */
export function isDenied({ sites }: ClientPermissions, entry: RuledEntry, tool: string): boolean {
  return sites.some((site) => site.isGeneral && matchRules(site, entry)(tool)?.verdict === "deny");
}

/** Each site whose rules single out an entry's tools, with the patterns that do. */
export function describeClientRules({ sites }: ClientPermissions, entry: RuledEntry): string[] {
  return sites.flatMap((site) => {
    const prefix = site.naming.spell(entry.name, "").replace(/_+$/, "");
    const rules = site.format.read(readSiteValue(site, entry));
    const own = rules.filter(({ pattern, verdict }) => (site.file ? pattern?.startsWith(prefix) : pattern || verdict));
    if (own.length === 0 || (site.naming === ENTRY && (site.file || own[0]?.verdict === "deny"))) return [];
    const patterns = own.flatMap(({ pattern }) => pattern ?? []);
    return describeSite(site) + (patterns.length > 0 ? ` (${patterns.join(", ")})` : "");
  });
}

/** The keys of an entry that hold rules. */
export function listEntryRuleKeys({ id }: ClientApp): string[] {
  const keys = [...COMMON_ENTRY_KEYS, ...(RULES[id]?.entry ?? [])];
  return keys.flatMap(([key]) => key || ["default_tools_approval_mode", "tools"]);
}
