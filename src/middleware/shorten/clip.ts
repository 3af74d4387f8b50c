const ASIDE = / ?\([^()]{12,}\)|（[^（）]{6,}）/g;
/** Where a sentence can stop and still be true, the better kind first. */
const STOPS = [
  /[;:] | [-–—]+ |[—；：]/g,
  /,? (?:including|such as|e\.g\.|for example|which|so that|allowing|providing|returning|ensuring|useful)\b|, (?:with|and return|optionally|\w+ing)\b/g,
];
const DANGLING = /(?:[\s,;:，、]|\b(?:a|an|the|of|to|in|for|and|or|with|by|from|on|as|that|is|are)\b)+$/;

/** Roughly proportional to tokens in any script: a Chinese, Japanese or Korean character says as much as a few letters. */
export function size(text: string): number {
  return text.length + 1.5 * (text.match(/[\u2e80-\ud7af\uff00-\uffef]/g)?.length ?? 0);
}

export function withoutFullStop(sentence: string): string {
  return sentence.replace(/(?<!\.|\betc)[.。:：]$/, "");
}

/** A sentence within a size: without its asides, else up to the end of a clause, else cut and marked so. */
export function clip(sentence: string, limit: number): string {
  if (size(sentence) <= limit) return sentence;
  const text = sentence.replace(ASIDE, "");
  if (size(text) <= limit) return text;
  const room = Math.floor((limit * limit) / size(text.slice(0, limit)));
  const start = text.slice(0, Math.min(room, limit) + 1);
  for (const stop of STOPS) {
    const end = [...start.matchAll(stop)].at(-1)?.index ?? 0;
    if (end >= start.length / 4 && isBalanced(start.slice(0, end))) return start.slice(0, end);
  }
  const space = Math.max(start.lastIndexOf(" "), start.lastIndexOf("，"), start.lastIndexOf("、"));
  const cut = space > start.length / 2 ? start.slice(0, space) : start.slice(0, -1);
  return `${cut.replace(/\([^()]*$|[\ud800-\udbff]$/, "").replace(DANGLING, "")}…`;
}

function isBalanced(text: string): boolean {
  return text.lastIndexOf("(") <= text.lastIndexOf(")") && text.split('"').length % 2 === 1;
}
