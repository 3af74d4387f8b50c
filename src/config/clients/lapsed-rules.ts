import {
  type EntryListing,
  type FormerEntry,
  isApproval,
  isGain,
  isRestriction,
  type RuleDifference,
  type ServedTool,
} from "./carry-rules.ts";
import { describeSite, matchRules, type RuledEntry, type RuleSite } from "./permissions.ts";
import type { NamedTool } from "./record.ts";

// An install carries a client's rules to the names that tools have at that time. A tool's name changes again when its
// group is edited or uninstalled, and a rule that went by the earlier name then stops applying. The reverse
// happens too: an approval of a whole entry comes to cover a backend that joins the group.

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

/** The tools that the agent can do more with after their moves, and for which that `matters`. */
function findGains(site: RuleSite, moves: ToolMove[], matters: (gain: RuleDifference) => boolean): RuleDifference[] {
  const entries = new Set(moves.flatMap(({ from, to }) => [from.entry, to.entry]));
  const matchers = new Map(Array.from(entries, (entry) => [entry, matchRules(site, entry)]));
  const found = new Map<string, RuleDifference>();
  for (const { served, from, to, helper, isForward } of moves) {
    const [before, after] = [from, to].map(({ entry, name }) => matchers.get(entry)?.(name));
    const change = { site: describeSite(site), before: before?.verdict, after: after?.verdict, helper, tools: [] };
    const isChosen = isForward && !helper && after?.pattern === site.naming.spell(to.entry.name, to.name);
    if (!isGain(change) || !matters(change) || isChosen) continue;
    const key = JSON.stringify(change);
    const difference: RuleDifference = found.get(key) ?? change;
    difference.tools.push(`${served.backend}/${served.tool}`);
    found.set(key, difference);
  }
  return [...found.values()];
}

function isLapse({ before }: RuleDifference): boolean {
  return isRestriction(before);
}

/** Compares each tool of our entry, by every name that reaches it, with the addresses that it came from. */
function compareWithOrigins(
  sites: RuleSite[],
  ours: RuledEntry,
  { tools, helpers }: EntryListing,
  listOrigins: (served: ServedTool) => ToolAddress[],
  matters: (gain: RuleDifference) => boolean,
): RuleDifference[] {
  const callers = [...helpers, ...tools.filter(({ calls }) => calls)];
  const moves = tools.flatMap((served) =>
    listOrigins(served).flatMap((from) =>
      [...(served.isListed ? [served] : []), ...callers.filter(({ calls }) => calls?.includes(served))].map(
        ({ name }) => {
          const helper = name === served.name ? undefined : name;
          return { served, from, to: { entry: ours, name }, helper, isForward: true };
        },
      ),
    ),
  );
  return sites
    .filter(({ isOtherProject }) => !isOtherProject || ours.scope === "user")
    .flatMap((site) => findGains(site, moves, matters));
}

function listAddresses(entries: FormerEntry[], served: NamedTool): ToolAddress[] {
  return entries.filter(({ backend }) => backend === served.backend).map((entry) => ({ entry, name: served.tool }));
}

/**
 * The restrictions that no longer reach tools which were renamed or added since the install that `recorded` its tools.
 * A renamed tool is compared with its earlier name, and an added one with the `displaced` entry of its backend.
 */
export function findLapsedRules(
  sites: RuleSite[],
  ours: RuledEntry,
  listing: EntryListing,
  recorded: NamedTool[],
  displaced: FormerEntry[],
): RuleDifference[] {
  const keyOf = ({ backend, tool }: NamedTool): string => JSON.stringify([backend, tool]);
  const known = new Set(recorded.map((each) => keyOf(each) + each.name));
  const oldNames = new Map(recorded.map((each) => [keyOf(each), each.name]));
  const listOrigins = (served: ServedTool): ToolAddress[] => {
    if (known.has(keyOf(served) + served.name)) return [];
    const name = oldNames.get(keyOf(served));
    return name === undefined ? listAddresses(displaced, served) : [{ entry: ours, name }];
  };
  return compareWithOrigins(sites, ours, listing, listOrigins, isLapse);
}

/** The approvals that backends other than the `known` ones get from our entry, and would not get in one of their own. */
export function findInheritedApprovals(
  sites: RuleSite[],
  ours: RuledEntry,
  listing: EntryListing,
  known: { backend: string }[],
  displaced: FormerEntry[],
): RuleDifference[] {
  // A saved script is no backend. It is compared as a route to the tools that it calls.
  const backends = new Set(listing.tools.flatMap(({ backend, calls }) => (calls ? [] : backend)));
  for (const { backend } of known) backends.delete(backend);
  const entries = [...backends].flatMap((backend): FormerEntry[] => {
    const own = displaced.filter((entry) => entry.backend === backend);
    return own.length > 0 ? own : [{ backend, name: backend, scope: ours.scope, written: {} }];
  });
  const listOrigins = (served: ServedTool): ToolAddress[] => listAddresses(entries, served);
  return compareWithOrigins(sites, ours, listing, listOrigins, ({ after }) => isApproval(after));
}

/** The restrictions on the `recorded` tools of our entry that the `restored` entries do not have. */
export function findDroppedRules(
  sites: RuleSite[],
  ours: RuledEntry,
  recorded: NamedTool[],
  restored: FormerEntry[],
): RuleDifference[] {
  const moves = recorded.flatMap((served) =>
    listAddresses(restored, served).map((to) => ({
      served,
      from: { entry: ours, name: served.name },
      to,
      isForward: false,
    })),
  );
  return sites.flatMap((site) => findGains(site, moves, isLapse));
}
