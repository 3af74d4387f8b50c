import type { Config, GroupConfig } from "../../config/model.ts";
import type { Tool } from "../../protocol/catalog.ts";
import { explain } from "../../system/error.ts";
import type { Json } from "../../system/json.ts";
import type { LockPolicy } from "../compile/context.ts";
import { findLockedName, type Lock, type LockedGroup, lockFolders, matchesLock, readLock } from "./lock-file.ts";
import { describeOrphanedLock, findOrphanedLocks, type OrphanedLock } from "./orphans.ts";

export interface LoadedLocks extends LockPolicy {
  /** By folder. */
  locks: Map<string, Lock>;
  /** Why lock files cannot be read. */
  faults: string[];
  /** A message for each lock that has lost its group. */
  listWarnings(): string[];
}

/**
 * Reads the lock files. Undefined when nothing is locked. An unreadable file withholds every tool of the groups in its
 * folder, since it is not known which of them are locked. `owner.config` is read at each use, because an edit can
 * rename a group while the locks stay the same. A lock in `kept` stands in for its folder's file.
 */
export function readLockPolicy(owner: { config: Config }, kept?: Map<string, Lock>): LoadedLocks | undefined {
  const { location } = owner.config;
  const faults = new Map<string, string>();
  const locks = new Map<string, Lock>();
  for (const dir of lockFolders(location)) {
    try {
      locks.set(dir, kept?.get(dir) ?? readLock(dir));
    } catch (error) {
      faults.set(dir, explain(error));
    }
  }
  if (faults.size === 0 && [...locks.values()].every((lock) => lock.size === 0)) return undefined;

  // A group is compiled again at each change of any backend, and most definitions are then the same objects.
  const accepted = new WeakMap<Tool, Json>();
  const isAccepted = (locked: Json, tool: Tool): boolean => {
    if (accepted.get(tool) !== locked && matchesLock(locked, tool)) accepted.set(tool, locked);
    return accepted.get(tool) === locked;
  };
  let cached: { config: Config; orphans: OrphanedLock[] } | undefined;
  const listOrphans = (): OrphanedLock[] => {
    const { config } = owner;
    if (cached?.config !== config)
      cached = { config, orphans: [...locks].flatMap(([dir, lock]) => findOrphanedLocks(config, dir, lock)) };
    return cached.orphans;
  };
  const findInherited = ({ name }: GroupConfig): OrphanedLock | undefined =>
    listOrphans().find(({ successors }) => successors.some((successor) => successor.name === name));
  // The user's lock applies to the built-in group in a project too, unless the project has its own.
  const findLock = (group: GroupConfig): LockedGroup | undefined =>
    locks.get(group.dir)?.get(group.name) ??
    (group.builtIn ? locks.get(location.dir)?.get(group.name) : findInherited(group)?.locked);
  const findFault = ({ dir, name, builtIn }: GroupConfig): string | undefined =>
    faults.get(dir) ?? (builtIn && !locks.get(dir)?.has(name) ? faults.get(location.dir) : undefined);

  return {
    locks,
    faults: [...faults.values()],
    listWarnings: () => listOrphans().map(describeOrphanedLock),
    withholds(group, server, tool, isFromPattern) {
      const fault = findFault(group);
      if (fault) return `Group "${group.name}" is withheld, because its lock cannot be read. ${fault}`;
      const lock = findLock(group);
      const backend = lock?.get(server);
      const locked = backend?.tools.get(findLockedName(backend, tool.name) ?? tool.name);
      // An entry that the user added after locking is the user's own choice.
      if (!lock || (locked === undefined ? !isFromPattern : isAccepted(locked, tool))) return undefined;
      const what = locked === undefined ? "is new" : "has changed";
      const inherited = findInherited(group);
      const advice = inherited
        ? describeOrphanedLock(inherited)
        : `The user can review it with "mcp-proxy diff ${group.name}" and accept it with "mcp-proxy lock ${group.name}".`;
      const since = `since group "${(inherited ?? group).name}" was locked`;
      return `The tool ${server}/${tool.name} ${what} ${since}, so it is withheld and nothing ran. ${advice}`;
    },
    instructions(group, server, current) {
      if (findFault(group)) return undefined;
      const lock = findLock(group);
      const locked = lock?.get(server)?.instructions;
      return !lock || current === undefined || matchesLock(locked, current) ? current : locked;
    },
  };
}
