import { expandInitials, synonymsOf } from "./synonyms.ts";
import type { Vocabulary } from "./vocabulary.ts";
import { isStopWord, partsOf, splitWords, stem } from "./words.ts";

/** A query is cut here, so that a very long one cannot block other calls. */
const MAX_QUERY = 1000;
const MAX_CONCEPTS = 64;

/** Before "a" or "an" these can mean to create: "open a ticket", but not "open tickets". */
const CREATING = new Set(["open", "file", "raise", "start"]);
const CREATING_WEIGHT = 0.8;

/** One word of a query: the terms that can stand for it, each with the share of a direct match that it earns. */
export type Concept = Map<number, number>;

export function readQuery(query: string, vocabulary: Vocabulary): Concept[] {
  const parts = splitWords(query.slice(0, MAX_QUERY)).flatMap(partsOf);
  const concepts = new Map<string, Concept>();
  const allow = (key: string, id: number | undefined, weight: number): void => {
    if (id === undefined) return;
    const concept: Concept = concepts.get(key) ?? new Map();
    concepts.set(key, concept.set(id, Math.max(weight, concept.get(id) ?? 0)));
  };
  for (const [i, part] of parts.entries()) {
    if (concepts.size >= MAX_CONCEPTS) break;
    if (isStopWord(part)) continue;
    const term = stem(part);
    allow(term, vocabulary.idOf(term), 1);
    for (const [synonym, weight] of synonymsOf(term)) allow(term, vocabulary.idOf(synonym), weight);
    if (CREATING.has(part) && /^an?$/.test(parts[i + 1] ?? ""))
      allow(term, vocabulary.idOf(stem("create")), CREATING_WEIGHT);
    for (const [id, weight] of vocabulary.findSimilar(part)) allow(term, id, weight);
    for (const word of expandInitials(part)) allow(word, vocabulary.idOf(word), 1);
    // Names often run words together: "work space" finds `workspace`.
    for (const neighbour of [parts[i - 1] && parts[i - 1] + part, parts[i + 1] && part + parts[i + 1]]) {
      if (neighbour) allow(term, vocabulary.idOf(stem(neighbour)), 1);
    }
  }
  return [...concepts.values()];
}
