import { contentTerms } from "../search/words.ts";
import { clip, size, withoutFullStop } from "./clip.ts";
import { readSentences, type Sentence } from "./sentences.ts";

const MAX_SUMMARY = 120;
const MAX_WARNING = 70;

const PURPOSE =
  "purpose|description|summary|overview|goal|function(?:ality)?|what it does|use[ _-]?case|zweck|beschreibung|objectif|descripción|propósito|описание|назначение|功能|用途|描述|说明|目的|概要|機能|説明|설명|기능";
const PURPOSE_SECTION = new RegExp(`^(?:tool )?(?:${PURPOSE})[:：]?$`, "i");
const PURPOSE_LABEL = new RegExp(
  `^(?:(?:tool )?(?:${PURPOSE}) ?[:：]|[[【](?:${PURPOSE})[\\]】]) ?(?:\\d[.)、] ?|- )?`,
  "i",
);

/** Opens a section or a sentence that is about something other than what the tool does. */
const SIDE_TOPIC =
  "important|critical|warning|caution|danger|attention|notes?|tips?|examples?|prerequisites?|requirements?|args|arguments|parameters|returns|errors?|error responses|when not to use|tool|name|category|version|achtung|hinweis|wichtig|importante|nota|внимание|注意|警告|重要|参数|示例|주의";
const SIDE_SECTION = new RegExp(`^(?:${SIDE_TOPIC})[:：]?$`, "i");
const SIDE_REMARK = new RegExp(
  `^[[(【]?(?:${SIDE_TOPIC}) ?[:：!\\]】]|^(?:you must|always|never|do not|don't|requires|must|before (?:using|calling)|use with (?:care|caution))\\b`,
  "i",
);
const STATUS_ONLY = /^[[(]?(?:beta|alpha|experimental|preview|new|read-only|destructive)[\])]?[.!]?$/i;

const PREAMBLE =
  /^(?:(?:use|call) this(?: tool| function| command)? to|this (?:tool|function|command|endpoint|operation|method) (?:(?:allows|enables) (?:you|users) to|lets you|(?:is|can be) used to|will|(?=(?!is |has )\w+s ))|an? tool (?:to|that)) ?/i;

/** What a caller must hear even when it comes late in the description, and the words for it when that is long. */
const WARNINGS: [pattern: RegExp, brief: string][] = [
  [
    /^\W?(?:\w+: )?(?:deprecated|obsolete|veraltet|obsolète|obsoleto)\s?(?:[^\w\s]|$|use |in |since )|\b(?:this|tool|endpoint|command) (?:is|has been) (?:now )?deprecated|[[(]deprecated[\])]|已弃用|已废弃|非推奨/i,
    "Deprecated",
  ],
  [
    /\b(?:cannot|can't|can not) be (?:undone|reverted|reversed|recovered)|\birreversibl[ey]|\bnot reversible|irréversible|unwiderruflich|不可(?:撤销|恢复|逆)|无法(?:撤销|恢复)|元に戻せ|取り消せ/i,
    "Cannot be undone",
  ],
];

/** One short line that says what a tool does, taken from its description. Empty if that holds no words. */
export function summarize(description: string, toolName: string): string {
  const sentences = readSentences(description);
  const main = findStatement(sentences, toolName);
  if (!main) return "";
  const parts = [clip(withoutFullStop(stated(main, sentences.slice(sentences.indexOf(main) + 1))), MAX_SUMMARY)];
  for (const [pattern, brief] of WARNINGS) {
    const at = sentences.findIndex(({ text }) => pattern.test(text));
    if (at < 0 || parts.some((part) => pattern.test(part))) continue;
    const warning = withoutFullStop(sentences[at]?.text ?? "");
    parts.push(size(warning) <= MAX_WARNING ? warning : brief);
    const next = sentences[at + 1]?.text ?? "";
    if (isRedirection(next) && size(next) <= MAX_WARNING) parts.push(withoutFullStop(next));
  }
  return [...new Set(parts)].reduce((line, part) => `${line}${/[.!?…！？]$/.test(line) ? "" : "."} ${part}`);
}

function findStatement(sentences: Sentence[], toolName: string): Sentence | undefined {
  const body = sentences.filter(({ isHeading }) => !isHeading);
  const statements = body.filter(({ text, section }) => !SIDE_SECTION.test(section) && !isSideRemark(text));
  const named = new Set(contentTerms(toolName));
  // Such as "Search Issues" on a line of its own, above the real description.
  const isTitle = ({ text }: Sentence): boolean =>
    !/[.。]$/.test(text) && !/ \p{Ll}/u.test(text) && contentTerms(text).every((term) => named.has(term));
  const first = statements.find((sentence) => !isTitle(sentence)) ?? statements[0];
  const purpose = statements.find(({ text, section }) => PURPOSE_SECTION.test(section) || PURPOSE_LABEL.test(text));
  if (purpose && !(first?.section === "" && /[.。]$/.test(first.text))) return purpose;
  return first ?? sentences.find(({ text, isHeading }) => isHeading && !SIDE_SECTION.test(text)) ?? body[0];
}

function isSideRemark(text: string): boolean {
  if (SIDE_REMARK.test(text) || STATUS_ONLY.test(text) || isRedirection(text)) return true;
  return /^\W?(?:this|deprecated|irreversible|cannot)/i.test(text) && WARNINGS.some(([pattern]) => pattern.test(text));
}

function isRedirection(text: string): boolean {
  return /^(?:please )?(?:use|prefer|call) .{1,60} instead\b/i.test(text);
}

/** The sentence without its lead-in, and with the list that it announces. */
function stated({ text, section }: Sentence, following: Sentence[]): string {
  const bare = text.replace(PURPOSE_LABEL, "");
  const direct = bare.replace(PREAMBLE, "") || bare;
  const line = direct === bare ? bare : direct.charAt(0).toUpperCase() + direct.slice(1);
  if (!/[:：]$/.test(line)) return line;
  const items = following.slice(0, 4).filter((item) => !item.isHeading && item.section === section);
  return `${line} ${items.map((item) => withoutFullStop(item.text)).join(", ")}`.trim();
}
