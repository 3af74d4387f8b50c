import type { JsonObject } from "../../system/json.ts";
import { contentTerms } from "../search/words.ts";
import { clip, size, withoutFullStop } from "./clip.ts";
import { readSentences } from "./sentences.ts";

const MAX_MEANING = 70;
const MAX_FACT = 70;
const MAX_PROSE = 130;

/** Words that add nothing to a parameter's name and type. */
const FILLER = new Set(
  contentTerms(
    "name id identifier unique value parameter field option optional required string number array list object boolean " +
      "flag whether true use specify given provide set filter include return get new",
  ),
);

const DEFAULT =
  /\bdefault|\bomit|\bif (?:not (?:set|given|provided|specified|supplied)|unset|empty)|默认|デフォルト|既定|기본|défaut|defecto|standard(?:wert|mäßig)|умолчани/i;
const FORMAT =
  /\b(?:format(?:ted)?\b|ISO[ -]?\d|RFC ?\d|YYYY|HH:MM|UTC\b|unix\b|epoch|base64|(?:comma|space)[- ](?:separated|delimited)|[01]-(?:based|indexed)|zero-based|(?:url|json)[- ]encoded|absolute\b|glob\b|regex|e\.g\.|(?:for )?example\b)|格式|形式/i;
const UNIT =
  /\b(?:(?:milli|micro|nano)?seconds|ms|minutes|hours|days|(?:kilo|mega|giga)?bytes|[KMG]i?B|pixels|px|percent|cents|met(?:er|re)s|degrees)\b|单位|単位|秒/i;
const RULE =
  /\b(?:max(?:imum)?|min(?:imum)?|at most|up to):? \d|\bmutually exclusive|\bcannot be (?:combined|used)|\bdeprecated|\brequired (?:if|when|unless|for)|\bone of\b|\b(?:options|values):/i;

/**
 * What is worth keeping of a parameter's prose: its meaning, unless the name already gives that, and any format, unit,
 * default or rule that is stated briefly. Empty when nothing is.
 */
export function shortenParameterProse(schema: JsonObject, name: string): string {
  const prose = schema.description ?? schema.title;
  if (typeof prose !== "string") return "";
  const [first = "", ...rest] = readSentences(prose).map(({ text }) => withoutFullStop(text));
  const hasDefault = schema.default !== undefined && schema.default !== null;
  const isFact = (text: string): boolean =>
    FORMAT.test(text) || UNIT.test(text) || RULE.test(text) || (!hasDefault && DEFAULT.test(text));

  const opening = first.replace(/^(?:optional[:,]? )?(?:(?:the|an?) )?/i, "");
  const meaning = clip(opening, isFact(opening) ? MAX_PROSE : MAX_MEANING);
  const choices = Array.isArray(schema.enum) ? schema.enum.slice(0, 50).join(" ") : "";
  const known = new Set(contentTerms(`${name} ${choices}`));
  const parts = contentTerms(meaning).every((term) => known.has(term) || FILLER.has(term)) ? [] : [meaning];

  const clipped = meaning === opening ? [] : opening.split(/[();（）；]|, (?=default|e\.g\.|in )/).slice(1);
  for (const fact of [...clipped, ...rest].map((text) => text.trim())) {
    const fits = size(fact) <= MAX_FACT && size([...parts, fact].join(". ")) <= MAX_PROSE;
    if (fits && isFact(fact) && !meaning.includes(fact)) parts.push(fact);
  }
  return parts.join(". ");
}
