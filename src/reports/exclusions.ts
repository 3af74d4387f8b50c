import type { Config, Diagnostic, GroupConfig } from "../config/model.ts";
import { isPattern, matchesPattern } from "../config/patterns.ts";
import { compileGroup } from "../groups/compile/compile.ts";
import type { CompileInput } from "../groups/compile/context.ts";
import { listSpellings } from "../groups/compile/patterns.ts";
import { createPatternNamer } from "../groups/compile/tool-names.ts";
import { routeHelpers } from "../groups/exposure/helpers.ts";
import { addTo } from "../system/multimap.ts";
import { didYouMean } from "../system/nearest.ts";

type CatalogLookup = CompileInput["catalogOf"];

/** Looking for the nearest name costs a pass over every tool, so only this many warnings get a suggestion. */
const MAX_SUGGESTIONS = 50;

function listBackendSpellings({ backends }: Config, catalogOf: CatalogLookup): Set<string> {
  const namer = createPatternNamer(backends.keys());
  return new Set(
    [...backends.keys()].flatMap((server) => {
      const names = catalogOf(server)?.tools.map((tool) => tool.name) ?? [];
      const nameOf = namer(server, names);
      return names.flatMap((name) => listSpellings(nameOf(name), server, name));
    }),
  );
}

/** The names that the group would show without its exclusions, helper tools included. */
function listExposedNames(config: Config, group: GroupConfig, catalogOf: CatalogLookup): Set<string> {
  const compiled = compileGroup({ config, groups: [{ ...group, excludeTools: [], readOnly: false }], catalogOf });
  const helpers = [...routeHelpers(compiled, "search").keys(), ...routeHelpers(compiled, "stub").keys()];
  return new Set(
    [...compiled.tools.keys(), ...compiled.unavailable.keys(), ...helpers].map((name) => name.toLowerCase()),
  );
}

function matchesAny(pattern: string, names: Set<string>): boolean {
  return names.has(pattern) || (isPattern(pattern) && [...names].some((name) => matchesPattern(pattern, name)));
}

/** Whether every backend that the pattern could be about has listed its tools. */
function canJudge(pattern: string, { backends }: Config, catalogOf: CatalogLookup): boolean {
  const isNamed = (server: string): boolean =>
    ["/", "__"].some((mark) => pattern.startsWith(server.toLowerCase() + mark));
  const named = [...backends.values()].filter(({ name }) => isNamed(name));
  const meant = named.length > 0 ? named : [...backends.values()].filter(({ enabled }) => enabled);
  return meant.every(({ name }) => catalogOf(name));
}

/** Warns of each exclusion that matches no tool, since the tool that it was meant to hide is then served. */
export function reviewExclusions(config: Config, catalogOf: CatalogLookup): Diagnostic[] {
  const spellings = listBackendSpellings(config, catalogOf);
  /** The groups in which each exclusion matches nothing. */
  const idleIn = new Map<string, string[]>();
  const uses = new Map<string, number>();
  for (const group of config.groups.values()) {
    let exposed: Set<string> | undefined;
    for (const written of new Set(group.excludeTools)) {
      uses.set(written, (uses.get(written) ?? 0) + 1);
      const pattern = written.toLowerCase();
      if (matchesAny(pattern, spellings) || !canJudge(pattern, config, catalogOf)) continue;
      exposed ??= listExposedNames(config, group, catalogOf);
      if (!matchesAny(pattern, exposed)) addTo(idleIn, written, group.name);
    }
  }
  return [...idleIn].flatMap(([written, groups], i): Diagnostic[] => {
    const help = i < MAX_SUGGESTIONS ? didYouMean(written, spellings) : "";
    const warn = (label: string): Diagnostic => ({
      severity: "warning",
      message: `${label}The exclusion "${written}" matches no tool, so it hides nothing.${help}`,
    });
    // An exclusion that every group has was written at the file's root, so it needs to match in only one group.
    if (uses.get(written) === config.groups.size) return groups.length === config.groups.size ? [warn("")] : [];
    return groups.map((name) => warn(`Group "${name}": `));
  });
}
