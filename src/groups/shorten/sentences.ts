// Intl.Segmenter is not used here: it ends a sentence at "e.g." and at every wrapped line, and on Node 20 its time
// grows with the square of the text.

export interface Sentence {
  text: string;
  /** A title or a label such as "Examples:", which states nothing by itself. */
  isHeading: boolean;
  /** True when it introduces the list or the line that follows. */
  isLeadIn?: boolean;
  /** The heading, or the sentence ending in a colon, that introduces this one. */
  leadIn?: Sentence;
  /** The earlier sentence of its line without which this one would say something else. */
  antecedent?: Sentence;
}

/** Most descriptions are one line without these, and need no more than splitting. */
const MARKUP = /[^ -~]|[*<#]|\]\(| {2}|^[- \d]|[ :]$/;
const CODE_BLOCK = /```[\w-]{0,20}\r?\n([\s\S]*?)```/g;
/** A longer code block is a worked example, and not a format. */
const MAX_CODE = 120;
const LINK = /!?\[([^[\]]{1,200})\]\([^()\s[]{1,500}\)/g;
const BOLD = /(?<![\w/*])\*\*(?![\s/*])([^*]{1,500})\*\*(?!\/)/g;
/** Only a tag at the start of a line or after another opens a section. Others are placeholders, as in "a <table>". */
const SECTION_TAG = /(?<=^|[>\n] {0,20})<([a-zA-Z_]{1,30})>(?=[\s\p{Lu}])|<\/([a-zA-Z_]{1,30})>/gu;
const LIST_MARK = /^(?:[-*+•·▪]|\(?\d{1,2}[.)]) |^\d{1,2}[、．]/;
const HEADING = /^#{1,6} |^(?:\S{1,20} )?\S{1,20}[:：]$|^[^a-z]{1,60}:$/;
const MAX_LABEL = 16;
/** A list item's label, as in "By air: up to 2 kg.", covers the rest of the item. */
const LABELLED = /^(?:[^\s:]{1,30} ){0,2}[^\s:]{1,30}: /;
/** A sentence that opens like this goes on from the one before it. */
const CONTINUES =
  /^(?:otherwise|if (?:so|not),|in (?:that|this|such a) case|so|therefore|doing (?:so|this|that)|instead,)(?!\w)/i;
const HAS_WORD = /[\p{L}\p{N}]/u;

/** A full stop that ends no abbreviation, or a short aside or piece of code, which is skipped whole. */
const SENTENCE_END =
  /\([^()]{0,300}\)|`[^`]{1,120}`|(?:\.(?<!\.\.|\b(?:[a-z]\.[a-z]|[a-z]\. [a-z]|vs|approx|incl|excl|cf|ca|bzw|ggf|ex|ej)\.|: \d\.|\b(?:max|min|no)\.(?= \d)|\betc\.(?= (?![A-Z]))| [a-z]\.(?= [a-z]\.))|[!?؟।])["')”]?(?= )|[。！？][」）”]?/gi;

/** Splits prose that may be Markdown, tagged, indented or hard-wrapped into sentences without line breaks. */
export function splitSentences(prose: string): Sentence[] {
  if (!MARKUP.test(prose)) return readSentences(prose, false, false);
  const sentences: Sentence[] = [];
  let leadIn: Sentence | undefined;
  for (const line of readLines(prose)) {
    const isItem = LIST_MARK.test(line);
    // A lead-in covers the list under it, or else the next line.
    if (!isItem && sentences.at(-1) !== leadIn) leadIn = undefined;
    const isHeading = !isItem && HEADING.test(line);
    const unmarked = line.replace(isItem ? LIST_MARK : /^#{1,6} /, "");
    for (const [i, sentence] of readSentences(unmarked, isItem, isHeading).entries()) {
      if (!isHeading && (i === 0 || !isItem)) sentence.leadIn = leadIn;
      sentences.push(sentence);
    }
    const last = sentences.at(-1);
    if (last && (isHeading || (!(isItem && leadIn) && /[:：]$/.test(line)))) {
      last.isLeadIn = true;
      leadIn = last;
    }
  }
  return sentences;
}

function readSentences(line: string, isItem: boolean, isHeading: boolean): Sentence[] {
  const sentences: Sentence[] = [];
  const isLabelled = isItem && LABELLED.test(line);
  for (const text of splitLine(line)) {
    const antecedent = CONTINUES.test(text) ? sentences.at(-1) : isLabelled ? sentences[0] : undefined;
    sentences.push({ text, isHeading, antecedent });
  }
  return sentences;
}

/** The lines that hold words, without markup, and with wrapped ones joined. */
function readLines(prose: string): string[] {
  const sections = new Set<string | undefined>();
  const plain = prose
    // Terminal colours, control characters and characters that take no space.
    .replace(/\p{Cc}\[[\d;]{0,20}m|[^\P{Cc}\s]|[\p{Cs}\u200b\u202a-\u202e\u2066-\u2069\ufeff]/gu, "")
    .replace(CODE_BLOCK, (_, code: string) => (code.length > MAX_CODE ? "\n" : `\`${collapse(code)}\`\n`))
    .replace(LINK, "$1")
    .replace(BOLD, "$1")
    .replace(SECTION_TAG, (tag, opens?: string, closes?: string) => {
      if (opens) sections.add(opens);
      return opens ? `\n\n${opens}:\n` : sections.has(closes) ? "\n\n" : tag;
    });
  const lines: string[] = [];
  let previous = "";
  for (const raw of plain.split(/\r\n?|\n/)) {
    const line = HAS_WORD.test(raw) ? collapse(raw) : "";
    if (line && isWrapped(previous, line)) lines[lines.length - 1] += ` ${line}`;
    else if (line) lines.push(line);
    previous = line;
  }
  return lines;
}

function collapse(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}

function isWrapped(previous: string, line: string): boolean {
  if (previous === "" || HEADING.test(previous) || LIST_MARK.test(line)) return false;
  if (/(?:[,(，、]|\b(?:an?|the|of|to|in|for|and|or|with|by|from|not|never))$/i.test(previous.slice(-7))) return true;
  if (/^[^\s:]{1,30}(?: [^\s:]{1,30})?:(?: |$)/.test(line)) return false;
  return /^[\p{Ll}(]/u.test(line) || (previous.length >= 60 && HAS_WORD.test(previous.slice(-1)));
}

function splitLine(line: string): string[] {
  const sentences: string[] = [];
  let start = 0;
  SENTENCE_END.lastIndex = 0;
  for (let found = SENTENCE_END.exec(line); found; found = SENTENCE_END.exec(line)) {
    // A word that is exclaimed, such as "Warning!", is a label of what follows.
    if (/^[(`]/.test(found[0]) || (found[0] === "!" && found.index - start < MAX_LABEL)) continue;
    sentences.push(line.slice(start, SENTENCE_END.lastIndex).trim());
    start = SENTENCE_END.lastIndex;
  }
  const rest = line.slice(start).trim();
  if (rest) sentences.push(rest);
  return sentences;
}
