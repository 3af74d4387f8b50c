import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";
import { plainText } from "../../system/printable.ts";

/** Each style's SGR parameters with colour, and without. */
const STYLES = {
  plain: ["", ""],
  bold: ["1", "1"],
  dim: ["2", "2"],
  accent: ["36", ""],
  title: ["1;36", "1"],
  good: ["32", ""],
  warn: ["33", ""],
  bad: ["31", "1"],
  match: ["1;4;33", "1;4"],
  caret: ["7", "7"],
  selected: ["97;44", "7"],
  selectedMatch: ["1;4;97;44", "1;4;7"],
} as const;

export type Style = keyof typeof STYLES;

/** Text that is safe to draw, and the cells that it takes. */
export interface Span {
  text: string;
  width: number;
  style: Style;
}

export type Line = (Span | string)[];

/** Latin, punctuation, arrows and box drawing take one cell each, and need no segmenter. */
const NARROW = /^[\x20-\x7e\xae-\u024f·›←-↓\u2010-\u2027\u2500-\u259f●○◐✓✗]*$/;
/** No terminal is wider, so nothing past this is measured. */
const MAX_CELLS = 1000;
let segmenter: Intl.Segmenter | undefined;

export function graphemes(text: string): string[] {
  if (NARROW.test(text)) return text.split("");
  segmenter ??= new Intl.Segmenter();
  return Array.from(segmenter.segment(text), ({ segment }) => segment);
}

export function cells(text: string): number {
  return NARROW.test(text) ? text.length : stringWidth(text);
}

/** For text that is known to hold no control character, and must not be masked. */
export function verbatim(text: string, style: Style = "plain"): Span {
  return { text, width: cells(text), style };
}

/** All other text reaches the screen through here, so none carries a secret or a control sequence. */
export function span(text: string, style: Style = "plain"): Span {
  return verbatim(
    plainText(text)
      .slice(0, MAX_CELLS)
      .replace(/[\t\n\u2028\u2029]/g, " "),
    style,
  );
}

export const dim = (text: string): Span => span(text, "dim");
export const bold = (text: string): Span => span(text, "bold");

function spansOf(line: Line): Span[] {
  return line.map((part) => (typeof part === "string" ? span(part) : part));
}

export function widthOf(line: Line): number {
  return spansOf(line).reduce((sum, { width }) => sum + width, 0);
}

function blank(width: number): Span {
  return { text: " ".repeat(width), width, style: "plain" };
}

/** Half of a wide character becomes a space. */
function cut({ text, style }: Span, from: number, to: number): Span {
  if (NARROW.test(text)) return { text: text.slice(from, to), width: to - from, style };
  let [kept, at] = ["", 0];
  for (const grapheme of graphemes(text.slice(0, 12 * to))) {
    const end = at + cells(grapheme);
    kept += at >= from && end <= to ? grapheme : " ".repeat(Math.max(0, Math.min(end, to) - Math.max(at, from)));
    at = end;
    if (at >= to) break;
  }
  return { text: kept, width: to - from, style };
}

/** The cells from `from` up to `to`. */
export function slice(line: Line, from: number, to: number): Span[] {
  let at = 0;
  return spansOf(line).flatMap((part) => {
    const [start, end] = [Math.max(0, from - at), Math.min(part.width, to - at)];
    at += part.width;
    if (start >= end) return [];
    return end - start === part.width ? part : cut(part, start, end);
  });
}

/** At most `width` cells, with an ellipsis where something is left out. */
export function clip(line: Line, width: number): Span[] {
  const spans = spansOf(line);
  if (widthOf(spans) <= width) return spans;
  const kept = slice(spans, 0, width - 1);
  return width > 0 ? [...kept, verbatim("…", kept.at(-1)?.style)] : [];
}

/** Exactly `width` cells. */
export function fit(line: Line, width: number): Span[] {
  const kept = clip(line, width);
  return [...kept, blank(Math.max(0, width - widthOf(kept)))];
}

/** `right` at the right edge, and as much of `left` as there is room for. */
export function spread(left: Line, right: Line, width: number): Span[] {
  const end = clip(right, width);
  return [...fit(left, width - widthOf(end)), ...end];
}

export function highlight(line: Line): Span[] {
  return spansOf(line).map((part) => ({ ...part, style: part.style === "match" ? "selectedMatch" : "selected" }));
}

/** More than anyone scrolls through, and quick to wrap. */
const MAX_WRAPPED = 60_000;

export function wrap(text: string, width: number, style: Style = "plain"): Line[] {
  const safe = plainText(text).replaceAll("\t", "  ");
  const shown = safe.length > MAX_WRAPPED ? `${safe.slice(0, MAX_WRAPPED)}\n… the rest is not shown` : safe;
  const fold = (line: string): string[] => {
    if (cells(line) <= width) return [line];
    const indent = " ".repeat(Math.min(line.search(/\S|$/), width >> 1));
    const folded = wrapAnsi(line.trim(), Math.max(1, width - indent.length), { hard: true });
    return folded.split("\n").map((part) => indent + part);
  };
  return shown.split("\n").flatMap((line) => fold(line).map((part) => [span(part, style)]));
}

/** Wraps text of several styles. Nothing is left out, however long it is. */
export function flow(parts: { text: string; style?: Style }[], width: number): Line[] {
  const lines: Line[] = [[]];
  let used = 0;
  for (const { text, style } of parts) {
    for (const word of plainText(text).match(new RegExp(`\\n|\\S{1,${width >> 1}}|\\s`, "gu")) ?? []) {
      const part = span(word, style);
      if (word === "\n" || used + part.width > width) [used] = [0, lines.push([])];
      if (word === "\n") continue;
      lines.at(-1)?.push(part);
      used += part.width;
    }
  }
  return lines;
}

export function toAnsi(line: Line, hasColour: boolean): string {
  const painted = spansOf(line).map(({ text, style }) => {
    const codes = STYLES[style][hasColour ? 0 : 1];
    return codes && text ? `\x1b[${codes}m${text}\x1b[0m` : text;
  });
  return painted.join("");
}
