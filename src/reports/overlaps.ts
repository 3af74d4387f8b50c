import type { GroupConfig, PromptEntry, ResourceEntry } from "../config/model.ts";
import { canPatternsOverlap } from "../config/patterns.ts";
import { createTemplateMatcher, isTemplate } from "../groups/uri-template.ts";

/** Two entries of a group that can answer the same request. `earlier` is tried first. */
export interface Overlap<Entry> {
  /** `duplicate`: the same thing from the same backend. `fallback`: the same from another. `overlap`: only partly the same. */
  kind: "duplicate" | "fallback" | "overlap";
  earlier: Entry;
  later: Entry;
}

function findRepeats<Entry extends { serverName: string }>(
  entries: Entry[],
  keyOf: (entry: Entry) => string,
): Overlap<Entry>[] {
  const seen = new Map<string, Entry[]>();
  return entries.flatMap((later): Overlap<Entry>[] => {
    const before = seen.get(keyOf(later)) ?? [];
    const twin = before.find((entry) => entry.serverName === later.serverName);
    if (twin) return [{ kind: "duplicate", earlier: twin, later }];
    seen.set(keyOf(later), [...before, later]);
    return before[0] && keyOf(later) !== "*" ? [{ kind: "fallback", earlier: before[0], later }] : [];
  });
}

/** A resource entry, taken apart once for all the comparisons. */
interface UriPattern {
  entry: ResourceEntry;
  position: number;
  /** The text that every URI it matches starts with. */
  prefix: string;
  /** One URI that it matches. */
  example: string;
  segments: string[];
  /** Absent for a plain URI. */
  matches?: (uri: string) => boolean;
}

function parsePattern(entry: ResourceEntry, position: number): UriPattern {
  const { uri } = entry;
  const path = uri.replace(/\{[?&#][^}]*\}/g, "");
  return {
    entry,
    position,
    prefix: uri.replace(/\{.*/s, ""),
    example: path.replace(/\{([/.;]?)[^}]*\}/g, "$1x"),
    segments: path.replace(/\{[^}]*\}/g, "*").split("/"),
    matches: isTemplate(uri) ? createTemplateMatcher(uri) : undefined,
  };
}

/** Whether some URI fits both: one covers an instance of the other, or two templates agree segment by segment. */
function canMatchSameUri(a: UriPattern, b: UriPattern): boolean {
  if (a.matches?.(b.example) || b.matches?.(a.example)) return true;
  if (!a.matches || !b.matches || a.segments.length !== b.segments.length) return false;
  return a.segments.every((segment, i) => canPatternsOverlap(segment, b.segments[i] ?? ""));
}

export function findResourceOverlaps({ resources }: GroupConfig): Overlap<ResourceEntry>[] {
  const patterns = resources.map(parsePattern).filter(({ entry }) => entry.uri !== "*");
  // Two patterns can match one URI only if one's prefix starts the other's. Sorting by prefix puts such patterns side
  // by side.
  patterns.sort((a, b) => (a.prefix === b.prefix ? 0 : a.prefix < b.prefix ? -1 : 1));
  const pairs: [UriPattern, UriPattern][] = [];
  for (const [i, a] of patterns.entries()) {
    for (let j = i + 1; patterns[j]?.prefix.startsWith(a.prefix); j++) {
      const b = patterns[j] as UriPattern;
      if (a.entry.uri !== b.entry.uri && canMatchSameUri(a, b)) pairs.push(a.position < b.position ? [a, b] : [b, a]);
    }
  }
  const partial = pairs
    .sort(([a, b], [c, d]) => a.position - c.position || b.position - d.position)
    .map(
      ([earlier, later]): Overlap<ResourceEntry> => ({ kind: "overlap", earlier: earlier.entry, later: later.entry }),
    );
  return [...findRepeats(resources, (entry) => entry.uri), ...partial];
}

export function findPromptOverlaps({ prompts }: GroupConfig): Overlap<PromptEntry>[] {
  return findRepeats(prompts, (entry) => entry.name);
}
