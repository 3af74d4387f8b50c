import { type EntryListing, type FormerEntry, isGain, isRestriction, type RuleDifference } from "./carry-rules.ts";
import { describeSite, matchRules, type RuledEntry, type RuleSite } from "./permissions.ts";
import type { NamedTool } from "./record.ts";

// An install carries a client's rules to the names that tools have at that time. A tool's name changes again when its
// group is edited or uninstalled, and a rule that went by the earlier name then stops applying.

/** What a client's rules know a tool by. */
interface ToolAddress {
  entry: RuledEntry;
  name: string;
}

interface ToolMove extends Pick<RuleDifference, "helper"> {
  served: NamedTool;
  from: ToolAddress;
  to: ToolAddress;
  /** True when a rule that names the tool at `to` is the newer one, and so is the user's decision. */
  isForward: boolean;
}

function findLapses(site: RuleSite, moves: ToolMove[]): RuleDifference[] {
  const entries = new Set(moves.flatMap(({ from, to }) => [from.entry, to.entry]));
  const matchers = new Map(Array.from(entries, (entry) => [entry, matchRules(site, entry)]));
  const found = new Map<string, RuleDifference>();
  for (const { served, from, to, helper, isForward } of moves) {
    const [before, after] = [from, to].map(({ entry, name }) => matchers.get(entry)?.(name));
    const change = { site: describeSite(site), before: before?.verdict, after: after?.verdict, helper, tools: [] };
    const isChosen = isForward && !helper && after?.pattern === site.naming.spell(to.entry.name, to.name);
    if (!isRestriction(change.before) || !isGain(change) || isChosen) continue;
    const key = JSON.stringify(change);
    const difference: RuleDifference = found.get(key) ?? change;
    difference.tools.push(`${served.backend}/${served.tool}`);
    found.set(key, difference);
  }
  return [...found.values()];
}

/**
 * The restrictions that no longer reach tools which were renamed or added since the install that `recorded` its tools.
 * A renamed tool is compared with its earlier name, and an added one with the `displaced` entry of its backend.
 */
export function findLapsedRules(
  sites: RuleSite[],
  ours: RuledEntry,
  { tools, helpers }: EntryListing,
  recorded: NamedTool[],
  displaced: FormerEntry[],
): RuleDifference[] {
  const keyOf = ({ backend, tool }: NamedTool): string => JSON.stringify([backend, tool]);
  const known = new Set(recorded.map((each) => keyOf(each) + each.name));
  const oldNames = new Map(recorded.map((each) => [keyOf(each), each.name]));
  const callers = [...helpers, ...tools.filter(({ calls }) => calls)];
  const moves = tools
    .filter((served) => !known.has(keyOf(served) + served.name))
    .flatMap((served) => {
      const oldName = oldNames.get(keyOf(served));
      const origins =
        oldName === undefined
          ? displaced.filter(({ backend }) => backend === served.backend).map((entry) => ({ entry, name: served.tool }))
          : [{ entry: ours, name: oldName }];
      const routes = [...(served.isListed ? [served] : []), ...callers.filter(({ calls }) => calls?.includes(served))];
      return origins.flatMap((from) =>
        routes.map(({ name }) => {
          const helper = name === served.name ? undefined : name;
          return { served, from, to: { entry: ours, name }, helper, isForward: true };
        }),
      );
    });
  return sites
    .filter(({ isOtherProject }) => !isOtherProject || ours.scope === "user")
    .flatMap((site) => findLapses(site, moves));
}

/** The restrictions on the `recorded` tools of our entry that the `restored` entries do not have. */
export function findDroppedRules(
  sites: RuleSite[],
  ours: RuledEntry,
  recorded: NamedTool[],
  restored: FormerEntry[],
): RuleDifference[] {
  const moves = recorded.flatMap((served) =>
    restored
      .filter(({ backend }) => backend === served.backend)
      .map((entry) => ({
        served,
        from: { entry: ours, name: served.name },
        to: { entry, name: served.tool },
        isForward: false,
      })),
  );
  return sites.flatMap((site) => findLapses(site, moves));
}
