import { stripVTControlCharacters } from "node:util";
import stringWidth from "string-width";
import { compileAnyOf, listKnownSecrets } from "../../system/secrets.ts";
import type { KeyAction } from "../keymap.ts";

/** The parts of a text that must not be shown. */
export type FindSecrets = (text: string) => string[];

/** A text being edited. While it is selected, typing replaces it and an arrow keeps it. */
export interface FieldValue {
  text: string;
  caret: number;
  isSelected: boolean;
}

/** One row of a field on the screen. `marked` is the selection, or the character under the caret. */
export interface FieldRow {
  before: string;
  marked: string;
  after: string;
}

let segmenter: Intl.Segmenter | undefined;

function splitGraphemes(text: string): string[] {
  if (/^[\n -~]*$/.test(text)) return text.split("");
  segmenter ??= new Intl.Segmenter();
  return Array.from(segmenter.segment(text), ({ segment }) => segment);
}

export function selectAll(text: string): FieldValue {
  return { text, caret: text.length, isSelected: text !== "" };
}

function replace({ text, isSelected }: FieldValue, from: number, to: number, typed = ""): FieldValue {
  const [start, end] = isSelected ? [0, text.length] : [from, to];
  return { text: text.slice(0, start) + typed + text.slice(end), caret: start + typed.length, isSelected: false };
}

export function typeInto(value: FieldValue, typed: string, isMultiline = false): FieldValue {
  const lines = stripVTControlCharacters(typed)
    .replace(/\r\n?/g, "\n")
    .replace(/[^\P{Cc}\t\n]/gu, "");
  const text = isMultiline ? lines : lines.replace(/^\n+|\n+$/g, "").replace(/[\n\t]/g, " ");
  return replace(value, value.caret, value.caret, text);
}

/** What each editing key would make of the value. */
export function listEdits(value: FieldValue, isMultiline = false): Partial<Record<KeyAction, () => FieldValue>> {
  const { text, caret } = value;
  const before = text.slice(0, caret);
  const start = before.lastIndexOf("\n") + 1;
  const end = caret + text.slice(caret).search(/\n|$/);
  const left = caret - (splitGraphemes(before.slice(-32)).at(-1)?.length ?? 0);
  const right = caret + (splitGraphemes(text.slice(caret, caret + 32))[0]?.length ?? 0);
  const moveTo = (to: number): FieldValue => ({ text, caret: to, isSelected: false });
  const moveToLineAt = (from: number): FieldValue => {
    const line = splitGraphemes(text.slice(from).split("\n", 1)[0] ?? "");
    return moveTo(from + line.slice(0, splitGraphemes(before.slice(start)).length).join("").length);
  };
  return {
    left: () => moveTo(left),
    right: () => moveTo(right),
    lineStart: () => moveTo(start),
    lineEnd: () => moveTo(end),
    eraseLeft: () => replace(value, left, caret),
    eraseRight: () => replace(value, caret, right),
    eraseWord: () => replace(value, before.trimEnd().search(/\S*$/), caret),
    eraseToStart: () => replace(value, start, caret),
    eraseToEnd: () => replace(value, caret, end),
    ...(isMultiline && {
      newLine: () => typeInto(moveTo(caret), "\n", true),
      up: () => moveToLineAt(text.slice(0, Math.max(0, start - 1)).lastIndexOf("\n") + 1),
      down: () => (end < text.length ? moveToLineAt(end + 1) : moveTo(end)),
    }),
  };
}

/** Masks the text, folds it to `width`, and gives at most `height` rows around the caret. */
export function foldField(value: FieldValue, width: number, height: number, findSecrets?: FindSecrets): FieldRow[] {
  const { text, caret, isSelected } = value;
  const secrets = compileAnyOf([...listKnownSecrets(), ...(findSecrets?.(text) ?? [])].filter(Boolean));
  const masked = text.replace(secrets, (secret) => "•".repeat(secret.length));
  // Text this far from the caret cannot be on the screen.
  const from = Math.max(0, caret - 4 * width * height);
  const rows: FieldRow[] = [];
  let [at, used, caretRow] = [from, Infinity, 0];
  for (const grapheme of [...splitGraphemes(masked.slice(from, caret + 2 * width * height)), " "]) {
    const shown = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/u.test(grapheme) ? " " : grapheme;
    const cells = stringWidth(shown);
    if (used + cells > width) {
      rows.push({ before: "", marked: "", after: "" });
      used = 0;
    }
    const isMarked = isSelected ? at < text.length : at === caret;
    (rows.at(-1) as FieldRow)[isMarked ? "marked" : at < caret ? "before" : "after"] += shown;
    if (at <= caret) caretRow = rows.length - 1;
    used = grapheme.endsWith("\n") ? Infinity : used + cells;
    at += grapheme.length;
  }
  const top = Math.max(0, caretRow - height + 1);
  return rows.slice(top, top + height);
}
