import { listContentTerms } from "./words.ts";

/** Words that people and tool authors use for the same action or thing, whatever the product. */
const SYNONYMS = [
  "get show fetch retrieve read view display see",
  "list show enumerate browse",
  "list what which",
  "read open load",
  "create add make new",
  "add insert append attach",
  "write save store persist",
  "update edit modify change patch alter set",
  "delete remove erase drop destroy discard forget",
  "clear reset purge wipe",
  "search find lookup locate query",
  "run execute invoke launch start trigger",
  "stop kill terminate cancel abort end",
  "close quit exit",
  "send post publish submit",
  "move rename relocate",
  "copy duplicate clone",
  "check verify validate test",
  "compare diff difference",
  "convert transform translate",
  "undo revert rollback restore",
  "navigate go visit",
  "describe detail info information metadata",
  "status state",
  "directory folder",
  "file document",
  "image picture photo",
  "url link",
  "web website internet online",
  "user person people member",
  "issue ticket bug",
  "comment note reply",
  "error failure exception",
  "multiple several many batch bulk",
  "current now",
  "recent latest last",
  "log history",
  "cost price",
  "setting configuration preference",
];

const ABBREVIATIONS = [
  "repo repository",
  "dir directory",
  "db database",
  "config configuration",
  "doc documentation",
  "doc document",
  "msg message",
  "env environment",
  "org organization",
  "app application",
  "auth authentication",
  "stats statistics",
  "param parameter",
  "js javascript",
  "k8s kubernetes",
  "mail email",
];

/** Initials that are too short to be guessed from a name. */
const PHRASES = new Map([
  ["pr", "pull request"],
  ["mr", "merge request"],
  ["vm", "virtual machine"],
]);

const SYNONYM_WEIGHT = 0.6;
const ABBREVIATION_WEIGHT = 0.9;

let related: Map<string, Map<string, number>> | undefined;

/** The terms that may stand for a term, each with the share of a direct match that it earns. */
export function synonymsOf(term: string): ReadonlyMap<string, number> {
  related ??= buildSynonymTable();
  return related.get(term) ?? new Map();
}

/** The terms that an abbreviation of several words stands for. */
export function expandInitials(part: string): string[] {
  return listContentTerms(PHRASES.get(part.replace(/s$/, "")) ?? "");
}

function buildSynonymTable(): Map<string, Map<string, number>> {
  const table = new Map<string, Map<string, number>>();
  const enter = (group: string, weight: number): void => {
    const terms = listContentTerms(group);
    for (const term of terms) {
      const others = table.get(term) ?? new Map<string, number>();
      for (const other of terms) if (other !== term) others.set(other, weight);
      table.set(term, others);
    }
  };
  for (const group of SYNONYMS) enter(group, SYNONYM_WEIGHT);
  for (const group of ABBREVIATIONS) enter(group, ABBREVIATION_WEIGHT);
  return table;
}
