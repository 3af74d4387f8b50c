import { addTo } from "../../system/multimap.ts";
import { dropServerPrefix, FIELDS, type SearchDocument } from "./fields.ts";
import { type Concept, readQuery } from "./query.ts";
import { Vocabulary } from "./vocabulary.ts";

// BM25F: https://doi.org/10.1561/1500000019

/** How slowly repeats of a word stop adding to a score: BM25's `k1`. */
const SATURATION = 2;

/** The gain for a tool whose every name word is asked for, which sets `list_issues` above `list_issue_links`. */
const NAME_COVERAGE = 0.5;

/** The score for a query that is a tool's exact name, higher than any match of words. */
const EXACT_NAME = 1e6;

/** The tools that hold one term. */
interface Postings {
  positions: number[];
  /** How strongly each tool matches the term, from 0 to 1. */
  strengths: number[];
}

export interface SearchIndex {
  vocabulary: Vocabulary;
  postings: Postings[];
  /** The terms of each tool's name. */
  nameTerms: number[][];
  /** Positions by name in lower case, with and without the server's prefix. */
  named: Map<string, number[]>;
  names: string[];
}

export interface SearchOptions {
  limit: number;
  accept?: (position: number) => boolean;
}

export function createIndex(documents: SearchDocument[]): SearchIndex {
  const vocabulary = new Vocabulary();
  const fields = FIELDS.map((field) => {
    const texts = documents.map((document) => vocabulary.read(field.text(document)));
    const total = texts.reduce((sum, terms) => sum + terms.length, 0);
    return { ...field, texts, average: total / texts.filter((terms) => terms.length > 0).length };
  });
  const postings = Array.from({ length: vocabulary.size }, (): Postings => ({ positions: [], strengths: [] }));
  const counts = new Float64Array(vocabulary.size);
  const named = new Map<string, number[]>();
  for (const [position, document] of documents.entries()) {
    const held: number[] = [];
    for (const { texts, weight, dilution, average } of fields) {
      const terms = texts[position] as number[];
      const count = weight / (1 - dilution + (dilution * terms.length) / average);
      for (const id of terms) {
        if (counts[id] === 0) held.push(id);
        counts[id] = (counts[id] as number) + count;
      }
    }
    for (const id of held) {
      const count = counts[id] as number;
      postings[id]?.positions.push(position);
      postings[id]?.strengths.push(count / (count + SATURATION));
      counts[id] = 0;
    }
    for (const name of new Set([document.tool.name.toLowerCase(), dropServerPrefix(document).toLowerCase()])) {
      addTo(named, name, position);
    }
  }
  return {
    vocabulary,
    postings,
    nameTerms: fields[0]?.texts ?? [],
    named,
    names: documents.map(({ tool }) => tool.name),
  };
}

/** The positions of the documents that match, the best first. */
export function rankDocuments(index: SearchIndex, query: string, { limit, accept }: SearchOptions): number[] {
  const scores = scoreDocuments(index, readQuery(query, index.vocabulary));
  const name = query.trim();
  for (const position of index.named.get(name.toLowerCase()) ?? []) {
    scores[position] = (scores[position] as number) + EXACT_NAME * (index.names[position] === name ? 2 : 1);
  }
  const keepBest = (positions: number[]): number[] =>
    positions.sort((a, b) => (scores[b] as number) - (scores[a] as number)).slice(0, limit);
  let found: number[] = [];
  let floor = 0;
  for (let position = 0; position < scores.length; position++) {
    if ((scores[position] as number) <= floor || (accept && !accept(position))) continue;
    if (found.push(position) < 2 * limit) continue;
    // A common word matches thousands of tools, and sorting them all would cost more than scoring them.
    found = keepBest(found);
    floor = scores[found.at(-1) ?? position] as number;
  }
  return keepBest(found);
}

function scoreDocuments({ postings, nameTerms }: SearchIndex, concepts: Concept[]): Float64Array {
  const total = nameTerms.length;
  const rarity = (id: number): number => {
    const holders = postings[id]?.positions.length ?? 0;
    return Math.log(1 + (total - holders + 0.5) / (holders + 0.5));
  };
  const scores = new Float64Array(total);
  const best = new Float64Array(total);
  const asked = new Float64Array(postings.length);
  for (const concept of concepts) {
    // A rare synonym of a common word must not score higher than the word itself.
    const [[first, firstShare] = [0, 0]] = concept;
    const ceiling = firstShare === 1 ? rarity(first) : Number.POSITIVE_INFINITY;
    best.fill(0);
    for (const [id, share] of concept) {
      asked[id] = Math.max(asked[id] as number, share);
      const { positions, strengths } = postings[id] as Postings;
      const weight = share * (share === 1 ? rarity(id) : Math.min(rarity(id), ceiling));
      for (let i = 0; i < positions.length; i++) {
        const position = positions[i] as number;
        const gain = weight * (strengths[i] as number) - (best[position] as number);
        if (gain <= 0) continue;
        best[position] = (best[position] as number) + gain;
        scores[position] = (scores[position] as number) + gain;
      }
    }
  }
  for (let position = 0; position < total; position++) {
    const terms = nameTerms[position] as number[];
    if (scores[position] === 0 || terms.length === 0) continue;
    let covered = 0;
    for (const id of terms) covered += asked[id] as number;
    scores[position] = (scores[position] as number) * (1 + (NAME_COVERAGE * covered) / terms.length);
  }
  return scores;
}
