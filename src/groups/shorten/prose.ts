import { takeStart } from "../../system/excerpt.ts";
import type { Json, JsonObject } from "../../system/json.ts";
import { describesResult, directs, givesDefault, givesExample, headsDirections, listsChoices, warns } from "./cues.ts";
import { type Sentence, splitSentences } from "./sentences.ts";

/**
 * A first sentence with no warning or direction is cut to this length, since text without full stops can be very long.
 */
const MAX_OPENING = 240;

/**
 * A sentence that repeats a parameter's name is dropped if it has at most this many other words, which nearly always
 * name the tool's subject ("Issue title"). Optional parameters get more, as `get_tool_schema` still gives their prose.
 */
const SPARE_WORDS = { required: 2, optional: 6 };

/** Words that add nothing to a parameter's name and type. */
const FILLER = new Set(
  `a an the of to in on for from with by or and is be this that id ids name identifier unique value optional required
  string number array list object whether use filter include return new existing given specified
  get fetch retrieve which you want will should true if when specific at as it its are set create update add`.split(
    /\s+/,
  ),
);

/** Signs that a short sentence says more than the parameter's name: digits, code, an acronym, a negation or a unit. */
const INFORMATIVE =
  /[^a-zA-Z .,'/()_-]|(?:^|\b(?:in|as|an?|or|The|An?|valid) |\()[A-Z]{3,9}\b|\b(?:not?|only|non|except|without|AND|OR)\b|\((?:true|false)\b|(?:^\w{1,20} in \w{1,20}|\bin \w{1,20}s)\.?$|'\w{1,30}'/;

/** The opening words of a parameter's prose that cost tokens and say nothing. */
const PADDING =
  /^(?:Optional[:.]? (?!if|when|unless|for|only))?(?:Whether to |If true, |(?:The|An?) (?!or |and |to |= ))?/;

const LAST_FULL_STOP = /(?<!\.|\betc)[.。]$/;

const TITLE = /^\W{0,4}[A-Z]\w{0,20}(?: [A-Z]\w{0,20}){0,2}$/;
const NOTICE =
  /^\W{0,4}(?:(?:important|warning|caution|note|deprecated|beta)\b ?(?:[:!.\]]|\W?$)|(?:\w{1,20} ){1,2}warning:|only (?:use|call) |do not |never |you must |use \S{1,60} instead)/i;

/** The first sentence of a tool's description and its warnings, and in `compact` also what directs the caller. */
export function shortenDescription(description: string, mode: "compact" | "stub"): string {
  const sentences = splitSentences(description);
  const isDirection = ({ text, isHeading }: Sentence): boolean =>
    isHeading ? headsDirections(text) : (directs(text) || listsChoices(text)) && !describesResult(text);
  // A description can open with a warning or a title, and say what the tool does only after it.
  const statements = sentences.filter((each) => !each.isHeading && !isNotice(each));
  const [first, second] = statements;
  const opening = first && second && !second.leadIn && TITLE.test(first.text) ? second : first;
  return keepSentences(sentences, opening ?? sentences[0], mode === "compact" ? isDirection : undefined);
}

/** Shortens a parameter's description for `compact`, dropping what its name and schema already say. */
export function shortenParameterProse(schema: JsonObject, name: string, isOptional: boolean): string {
  const prose = schema.description ?? schema.title;
  if (typeof prose !== "string") return "";
  const sentences = splitSentences(prose);
  const isDirection = ({ text, isHeading }: Sentence): boolean =>
    isHeading
      ? schema.enum === undefined && headsDirections(text)
      : directs(text) ||
        (schema.enum === undefined && (listsChoices(text) || givesExample(text))) ||
        ((schema.default ?? null) === null && givesDefault(text));
  const [first] = sentences;
  const known = Array.isArray(schema.enum) ? `${name} ${JSON.stringify(schema.enum.slice(0, 20))}` : name;
  const spare = isOptional ? SPARE_WORDS.optional : SPARE_WORDS.required;
  const opening = first && (first.isLeadIn || !repeats(first.text, known, spare)) ? first : undefined;
  return keepSentences(sentences, opening, isDirection).replace(PADDING, "");
}

/** Only the sentences that warn. */
export function extractWarnings(prose: Json | undefined): string {
  return typeof prose === "string" ? keepSentences(splitSentences(prose)) : "";
}

/** The warnings, the opening and the directions, each with the sentences that it needs to keep its meaning. */
function keepSentences(
  sentences: Sentence[],
  opening?: Sentence,
  isDirection?: (sentence: Sentence) => boolean,
): string {
  const kept = new Set<Sentence>();
  for (const sentence of sentences) {
    const { text, leadIn } = sentence;
    const isWanted =
      (sentence === opening && text.length <= MAX_OPENING) ||
      (leadIn !== undefined && kept.has(leadIn)) ||
      warns(text) ||
      isDirection?.(sentence);
    if (isWanted) kept.add(sentence);
  }
  // A set's loop also visits what is added to it, so the context of a sentence gets its own.
  for (const sentence of kept) {
    if (sentence.antecedent) kept.add(sentence.antecedent);
    // An item needs its lead-in: under "When not to use:", it would say the opposite alone.
    if (sentence.leadIn && sentence !== opening) kept.add(sentence.leadIn);
  }
  const texts = sentences.flatMap((each) => (kept.has(each) ? each.text : each === opening ? cut(each.text) : []));
  return joinSentences(texts).replace(LAST_FULL_STOP, "");
}

function isNotice({ text, leadIn, antecedent }: Sentence): boolean {
  const continuesNotice = antecedent !== undefined && NOTICE.test(antecedent.text) && !/^otherwise/i.test(text);
  return NOTICE.test(text) || continuesNotice || (leadIn !== undefined && warns(leadIn.text));
}

/** Whether a sentence repeats the `known` text, with at most `spare` other words. */
function repeats(sentence: string, known: string, spare: number): boolean {
  if (sentence.length > MAX_OPENING || INFORMATIVE.test(sentence)) return false;
  const lower = known.toLowerCase();
  let added = 0;
  let isRepeated = false;
  for (const word of sentence.toLowerCase().match(/[a-z]{2,}/g) ?? []) {
    if (FILLER.has(word)) continue;
    // Four letters are enough to see `repo` in "repository", and `label` in "labels".
    if (lower.includes(word.slice(0, 4))) isRepeated = true;
    else if (++added > spare) return false;
  }
  return isRepeated || added === 0;
}

function cut(text: string): string {
  const space = text.lastIndexOf(" ", MAX_OPENING);
  return `${takeStart(text, space > MAX_OPENING / 2 ? space : MAX_OPENING)}…`;
}

/** List items and titles have no full stop, so a semicolon keeps them apart. */
export function joinSentences(sentences: string[]): string {
  if (sentences.length < 2) return sentences[0] ?? "";
  return sentences
    .map((text, i) => (i === sentences.length - 1 || /[.!?:;,…。！？：]/.test(text.slice(-1)) ? text : `${text};`))
    .join(" ");
}
