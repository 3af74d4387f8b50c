import type { GroupConfig, PromptEntry, ResourceEntry } from "../config/model.ts";
import { mayMatchAlike } from "../config/patterns.ts";
import { isTemplate, templateMatcher } from "./uri-template.ts";

/** Two entries of a group that can answer the same request. `earlier` is tried first. */
export interface Overlap<Entry> {
  /** `duplicate`: the same thing from the same backend. `fallback`: the same from another. `overlap`: only partly the same. */
  kind: "duplicate" | "fallback" | "overlap";
  earlier: Entry;
  later: Entry;
}

function repeats<Entry extends { serverName: string }>(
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

/** Whether some URI fits both: one covers an instance of the other, or they can agree segment by segment. */
function templatesMeet(a: string, b: string): boolean {
  const instance = (template: string): string =>
    template.replace(/\{[?&#][^}]*\}/g, "").replace(/\{([/.;]?)[^}]*\}/g, "$1x");
  const segments = (template: string): string[] =>
    template
      .replace(/\{[?&#][^}]*\}/g, "")
      .replace(/\{[^}]*\}/g, "*")
      .split("/");
  if (templateMatcher(a)?.(instance(b)) || templateMatcher(b)?.(instance(a))) return true;
  const [first, second] = [segments(a), segments(b)];
  return first.length === second.length && first.every((segment, i) => mayMatchAlike(segment, second[i] ?? ""));
}

export function resourceOverlaps({ resources }: GroupConfig): Overlap<ResourceEntry>[] {
  const partial = resources.flatMap((template, t) => {
    const matches = isTemplate(template.uri) ? templateMatcher(template.uri) : undefined;
    return (matches ? resources : []).flatMap((other, o): Overlap<ResourceEntry>[] => {
      const meets = isTemplate(other.uri) ? o > t && templatesMeet(template.uri, other.uri) : matches?.(other.uri);
      if (!meets || other.uri === template.uri || other.uri === "*") return [];
      return [
        o < t
          ? { kind: "overlap", earlier: other, later: template }
          : { kind: "overlap", earlier: template, later: other },
      ];
    });
  });
  return [...repeats(resources, (entry) => entry.uri), ...partial];
}

export function promptOverlaps({ prompts }: GroupConfig): Overlap<PromptEntry>[] {
  return repeats(prompts, (entry) => entry.name);
}
