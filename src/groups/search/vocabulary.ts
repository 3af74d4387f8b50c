import { distance } from "fastest-levenshtein";
import { isStopWord, partsOf, splitWords, stem } from "./words.ts";

const MIN_FRAGMENT = 4;
const MAX_SIMILAR = 12;
const TYPO_WEIGHT = 0.8;

/** Numbers the terms of a catalog, and finds those that are spelt like a word. */
export class Vocabulary {
  readonly #ids = new Map<string, number>();
  /** Most words recur, and splitting and stemming are the costly part of indexing. */
  readonly #words = new Map<string, number[]>();
  /** Each word as it is spelt, with its term's id. Typos are compared with spellings, which are nearer than stems. */
  readonly #spellings = new Map<string, number>();
  readonly #trigrams = new Map<string, string[]>();

  get size(): number {
    return this.#ids.size;
  }

  idOf(term: string): number | undefined {
    return this.#ids.get(term);
  }

  /** The terms of a text, in order. New ones are added. */
  read(text: string): number[] {
    const ids: number[] = [];
    for (const word of splitWords(text)) {
      const known = this.#words.get(word) ?? this.#learn(word);
      for (let i = 0; i < known.length; i++) ids.push(known[i] as number);
    }
    return ids;
  }

  /** The terms that overlap the word, each with its weight. An unknown word also matches terms that are a typo away. */
  findSimilar(word: string): [id: number, weight: number][] {
    if (word.length < MIN_FRAGMENT - 1 || /\d/.test(word)) return [];
    const term = stem(word);
    const isKnown = this.#ids.has(term);
    const candidates = new Set<string>();
    // A term that contains a known word, or shares its root, also contains its first three letters.
    for (const trigram of isKnown ? [word.slice(0, 3)] : trigramsOf(word)) {
      for (const spelling of this.#trigrams.get(trigram) ?? []) candidates.add(spelling);
    }
    const found: [number, number][] = [];
    for (const spelling of candidates) {
      const weight = !isKnown && isTypo(word, spelling) ? TYPO_WEIGHT : weighOverlap(word, term, spelling, isKnown);
      if (weight > 0) found.push([this.#spellings.get(spelling) as number, weight]);
    }
    return found.sort((a, b) => b[1] - a[1]).slice(0, MAX_SIMILAR);
  }

  #learn(word: string): number[] {
    const parts = partsOf(word);
    // "GitHub" and "createIssue" are also sought as one word.
    if (parts.length === 2 && /^[a-z]+$/i.test(word)) parts.push(word.toLowerCase());
    const ids = parts.filter((part) => !isStopWord(part)).map((part) => this.#spellings.get(part) ?? this.#add(part));
    this.#words.set(word, ids);
    return ids;
  }

  #add(spelling: string): number {
    const term = stem(spelling);
    const id = this.#ids.get(term) ?? this.#ids.size;
    this.#ids.set(term, id);
    this.#spellings.set(spelling, id);
    if (spelling.length < MIN_FRAGMENT || /\d/.test(spelling)) return id;
    for (const trigram of trigramsOf(spelling)) {
      const holders = this.#trigrams.get(trigram);
      if (holders) holders.push(spelling);
      else this.#trigrams.set(trigram, [spelling]);
    }
    return id;
  }
}

/** The word is padded, so that a short one with two letters swapped still shares a trigram with it. */
function trigramsOf(word: string): string[] {
  const padded = `  ${word} `;
  return Array.from({ length: word.length + 1 }, (_, i) => padded.slice(i, i + 3));
}

function isTypo(word: string, spelling: string): boolean {
  const allowed = word.length >= 8 ? 2 : word.length >= MIN_FRAGMENT ? 1 : 0;
  if (Math.abs(word.length - spelling.length) > allowed) return false;
  const edits = distance(word, spelling);
  return edits <= allowed || (edits === 2 && allowed === 1 && isSwap(word, spelling));
}

function isSwap(word: string, spelling: string): boolean {
  const at = [...word].findIndex((letter, i) => letter !== spelling[i]);
  return word.slice(0, at) + word.charAt(at + 1) + word.charAt(at) + word.slice(at + 2) === spelling;
}

/** The weight of a partial match: a compound, or an ending that the English stemmer does not know. */
function weighOverlap(word: string, term: string, spelling: string, isKnown: boolean): number {
  let common = 0;
  while (common < word.length && word[common] === spelling[common]) common++;
  const shorter = Math.min(word.length, spelling.length);
  const holds = term.length >= MIN_FRAGMENT && spelling.includes(term);
  const isHeld = !isKnown && (word.startsWith(spelling) || word.endsWith(spelling));
  const sharesRoot = common >= 5 && common >= shorter - 2;
  if (!holds && !isHeld && !sharesRoot) return 0;
  return 0.2 + (0.5 * (holds || isHeld ? shorter : common)) / Math.max(word.length, spelling.length);
}
