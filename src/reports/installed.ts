import { existsSync, realpathSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { compareRules, type EntryListing, isGain, isOnlyFuture } from "../config/clients/carry-rules.ts";
import { findInheritedApprovals, findLapsedRules } from "../config/clients/lapsed-rules.ts";
import { readSections } from "../config/clients/listing.ts";
import { findOwnScript, type OwnCommand, parseOwnCommand, readListingFlags } from "../config/clients/own-entry.ts";
import { readPermissions } from "../config/clients/permissions.ts";
import { findDisplaced } from "../config/clients/placement.ts";
import { findInstalled, type InstalledEntry } from "../config/clients/recognise.ts";
import { readInstallations } from "../config/clients/record.ts";
import { flattenEntry } from "../config/clients/translate.ts";
import { listUsedVariables } from "../config/clients/variables-used.ts";
import type { Config, Diagnostic } from "../config/model.ts";
import { compileGroup } from "../groups/compile/compile.ts";
import { addScriptGroups } from "../groups/compile/scripts.ts";
import { asObject } from "../system/json.ts";
import { listSome } from "../system/printable.ts";
import { type BackendLists, listEntry } from "./install.ts";

function servesOtherProject({ flags }: OwnCommand, { location: { projectDir } }: Config): boolean {
  return flags.has("--project") || (flags.get("--project-dir") ?? projectDir) !== projectDir;
}

function findProblem({ written, groups, backend }: InstalledEntry, config: Config): string | undefined {
  const own = parseOwnCommand(written);
  // A service has a config of its own, and so has an entry for another project.
  if (own?.verb !== "serve") return undefined;
  const missing = own.program.find((word) => isAbsolute(word) && !existsSync(word));
  if (missing) return `cannot start, because ${missing} is gone. Install it again.`;
  const hasOtherProject = servesOtherProject(own, config);
  const unknown = hasOtherProject ? undefined : groups.find((group) => !config.groups.has(group));
  if (unknown !== undefined) return `cannot start, because there is no group "${unknown}". Uninstall it.`;
  if (!hasOtherProject && backend !== undefined && !config.backends.has(backend))
    return `cannot start, because there is no backend "${backend}". Install it again.`;
  const script = own.program.at(-1) ?? "";
  const isOtherCopy = isAbsolute(script) && script.endsWith(".js") && realpathSync(script) !== findOwnScript();
  return isOtherCopy ? `runs another copy of mcp-proxy, ${script}. Install it again to use this one.` : undefined;
}

/** Adds a tool named `*` for each of these backends, so that one which has never been started is checked too. */
function addPlaceholders({ tools, helpers }: EntryListing, backends: string[]): EntryListing {
  const added = backends.map((backend) => ({ backend, tool: "*", name: `${backend}__*`, isListed: true }));
  return { tools: [...tools, ...added], helpers };
}

/** Finds what edits of the groups have done to the client's rules: tools that slip past them, and helpers that they block. */
function* findRuleProblems(installed: InstalledEntry, config: Config, lists: BackendLists): Generator<string> {
  const own = parseOwnCommand(installed.written);
  const groups = installed.groups.flatMap((name) => config.groups.get(name) ?? []);
  if (groups.length < installed.groups.length || (own && servesOtherProject(own, config))) return;
  // A backend's share has no helper tools, and its tools keep their own names.
  if (installed.backend !== undefined) return;
  const { exposure, maxNameLength } = readListingFlags(own);
  const input = { config, catalogOf: lists.catalogOf, lockPolicy: lists.lockPolicy };
  const compiled = compileGroup({ ...input, groups, maxNameLength });
  const listing = listEntry(compiled, { exposure }, input);
  const helpers = listing.helpers.map(({ name }) => name);
  const { client, recorded } = installed;
  const { sites } = readPermissions(client, config.location);
  if (recorded) {
    const backends = [...compiled.serversByTopic.tools];
    const displaced = findDisplaced(readSections(client, config.location), config, backends, readInstallations());
    for (const { before, tools, site } of findLapsedRules(sites, installed, listing, recorded, displaced))
      yield `serves ${listSome(tools)} without the "${before}" rule set by ${site}, which goes by an earlier name. Write the rule for the new name, take the tool out of the group, or accept this with install --replace --force.`;
    const unlisted = backends.filter((backend) => !lists.catalogOf(backend));
    const expected = addPlaceholders(listing, unlisted);
    for (const { tools, site } of findInheritedApprovals(sites, installed, expected, recorded, displaced))
      yield `lets the agent call ${listSome(tools)} without asking, by ${site}, which now covers a backend that joined the group after the install. Narrow that approval, give the backend a group of its own, or accept this with install --replace --force.`;
  }
  const { differences, blocked } = compareRules(sites, [], installed, listing);
  for (const { helper, before, tools, site } of differences.filter((each) => isGain(each) && !isOnlyFuture(each)))
    yield `offers ${helper}, which gets round the "${before}" rule for ${listSome(tools)}, set by ${site}. Take those tools out of the group, or do without ${helper}.`;
  for (const [site, names] of blocked) {
    const needed = names.filter((name) => helpers.includes(name));
    if (needed.length > 0) yield `blocks ${listSome(needed)}, by ${site}.`;
  }
}

/** An entry holds the variables' names and the PATH of its install, which a backend that came later may not get by with. */
function* findEnvironmentProblems(installed: InstalledEntry, config: Config): Generator<string> {
  const { client, written, backend } = installed;
  const own = parseOwnCommand(written);
  if (own?.verb !== "serve" || servesOtherProject(own, config)) return;
  const groups = addScriptGroups(
    config,
    installed.groups.flatMap((name) => config.groups.get(name) ?? []),
  );
  const backends =
    backend === undefined ? compileGroup({ config, groups, catalogOf: () => undefined }).servers : [backend];
  const { env, environment, env_vars: asked } = flattenEntry(written);
  const given = asObject(env ?? environment);
  const passed = [...Object.keys(given), ...[asked].flat().map((item) => asObject(item).name ?? item)];
  const { needed } = listUsedVariables(config, groups, backends);
  const lacking = client.passesOn ? needed.filter((name) => !passed.includes(name)) : [];
  if (lacking.length > 0) yield `does not ask ${client.title} for ${listSome(lacking)}. Install it again, or use .env.`;
  for (const name of backends) {
    const launch = config.backends.get(name)?.launch;
    if (launch?.type !== "stdio" || launch.env.PATH || typeof given.PATH !== "string") continue;
    const isOn = (path = ""): boolean => path.split(delimiter).some((each) => existsSync(join(each, launch.command)));
    if (!/[${]/.test(given.PATH) && isOn(launch.inherited.PATH) && !isOn(given.PATH))
      yield `has a PATH without ${launch.command}, which the backend "${name}" runs. Install it again.`;
  }
}

function* findEditProblems(installed: InstalledEntry, config: Config, lists: BackendLists): Generator<string> {
  yield* findRuleProblems(installed, config, lists);
  yield* findEnvironmentProblems(installed, config);
}

function describeProblem({ name, client, path }: InstalledEntry, problem: string): string {
  return `The entry "${name}" of ${client.title}, in ${path}, ${problem}`;
}

/**
 * Warns of each entry in a client that serves this config and would not start, would run another copy, or no longer
 * fits the client's rules or its backends' needs.
 */
export function reviewInstalled(config: Config, lists: BackendLists): Diagnostic[] {
  // With a file that does not parse, every group would seem to be missing.
  if (config.faults.length > 0) return [];
  return findInstalled(config.location).flatMap((installed) => {
    const problems = [findProblem(installed, config) ?? [], ...findEditProblems(installed, config, lists)].flat();
    return problems.map((problem) => ({ severity: "warning" as const, message: describeProblem(installed, problem) }));
  });
}

/** The warnings about clients' rules and environments, for the entries that serve any of these groups. */
export function reviewEditedGroups(config: Config, lists: BackendLists, edited: string[]): string[] {
  return findInstalled(config.location)
    .filter(({ groups }) => groups.some((group) => edited.includes(group)))
    .flatMap((entry) =>
      Array.from(findEditProblems(entry, config, lists), (problem) => describeProblem(entry, problem)),
    );
}
