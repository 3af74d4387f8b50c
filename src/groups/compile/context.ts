import type { Config, Diagnostic, GroupConfig, Place } from "../../config/model.ts";
import { isPattern, matchesPattern } from "../../config/patterns.ts";
import type { Catalog, Tool, Topic } from "../../protocol/catalog.ts";

/** Limits locked groups to the definitions that the user accepted. */
export interface LockPolicy {
  /** Why this definition is withheld from the group, or undefined when it may be served. */
  withholds(group: GroupConfig, server: string, tool: Tool, isFromPattern: boolean): string | undefined;
  /** The instructions that the group may pass on for this backend. */
  instructions(group: GroupConfig, server: string, current: string | undefined): string | undefined;
}

export interface CompileInput {
  config: Config;
  groups: GroupConfig[];
  /** For the group that a saved script calls: the `reachedGroups` of the groups that serve the script. */
  reachedGroups?: GroupConfig[];
  /** Undefined for a backend that has not given its lists. */
  catalogOf(server: string): Catalog | undefined;
  lockPolicy?: LockPolicy;
  /** The longest name that a pattern may generate, for a client that puts its own prefix before it. */
  maxNameLength?: number;
}

/** The diagnostics and used backends that the steps of one compilation collect. */
export class CompileContext {
  readonly diagnostics: Diagnostic[] = [];
  readonly servers: Record<Topic, Set<string>> = { tools: new Set(), resources: new Set(), prompts: new Set() };

  constructor(readonly input: CompileInput) {}

  /** The enabled backends that an entry's `serverName` means, which are noted as used for `topic`. */
  serversFor(serverName: string, topic: Topic): string[] {
    const { backends } = this.input.config;
    const named = isPattern(serverName)
      ? [...backends.keys()].filter((name) => matchesPattern(serverName, name))
      : [serverName];
    const enabled = named.filter((name) => backends.get(name)?.enabled);
    for (const name of enabled) this.servers[topic].add(name);
    return enabled;
  }

  report(severity: Diagnostic["severity"], group: GroupConfig, place: Place, message: string, ...path: string[]): void {
    this.diagnostics.push({ severity, at: place.locate(...path), message: `Group "${group.name}": ${message}` });
  }
}
