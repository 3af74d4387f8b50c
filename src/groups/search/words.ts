import { stemmer } from "stemmer";

/** Scripts that put no spaces between words. Korean does, but joins its particles on. */
const UNSPACED = "\\u0e00-\\u0eff\\u3040-\\u30ff\\u3400-\\u9fff\\uac00-\\ud7af";
const UNSPACED_RUN = new RegExp(`([${UNSPACED}]+)`);
const HAN = /[\u3400-\u9fff]/;
const WORD = /[\p{L}\p{M}\p{N}]+/gu;
const ASCII_WORD = /[A-Za-z0-9]+/g;
const CASE_CHANGE = /(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;

/** Anything longer is a key or encoded data, and not a word. */
const MAX_WORD = 40;

const STOP_WORDS = new Set(
  `a an the of to in on at by for from with into as and or is are was were be been it its this that these those there
  i me we us our you your they them their do does did can could would should will please s t if so than then some any`.split(
    /\s+/,
  ),
);

/** Runs of letters and digits, as written. */
export function splitWords(text: string): string[] {
  // The plain pattern is several times faster, and most catalogs need no other.
  return text.match(/[\u00c0-\u1fff\u3040-\uffdc]/.test(text) ? WORD : ASCII_WORD) ?? [];
}

/** The parts of a word or an identifier in lower case and without accents; for unspaced scripts, character pairs. */
export function partsOf(word: string): string[] {
  if (/^[A-Z]?[a-z]*$/.test(word)) return word.length > MAX_WORD ? [] : [word.toLowerCase()];
  return word
    .normalize("NFKC")
    .split(UNSPACED_RUN)
    .flatMap((run, i) => (i % 2 === 1 ? splitIntoPairs(run) : run.split(CASE_CHANGE).map(fold)))
    .filter((part) => part !== "" && part.length <= MAX_WORD);
}

export function isStopWord(part: string): boolean {
  return STOP_WORDS.has(part);
}

export function stem(part: string): string {
  return part === "ids" ? "id" : stemmer(part);
}

/** The stems of the words that carry a text's meaning. */
export function listContentTerms(text: string): string[] {
  return splitWords(text)
    .flatMap(partsOf)
    .filter((part) => !isStopWord(part))
    .map(stem);
}

function fold(part: string): string {
  return part
    .toLowerCase()
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "");
}

function splitIntoPairs(run: string): string[] {
  return [...run].flatMap((character, i) => {
    const pair = i + 1 < run.length ? [run.slice(i, i + 2)] : [];
    // A Chinese character is often a word by itself.
    return HAN.test(character) || run.length === 1 ? [character, ...pair] : pair;
  });
}
