import { escapeUnicode } from "../../system/secrets.ts";

/**
 * Replaces the characters that take no space or pass for a plain one, and can carry text that a model reads and a person
 * does not. The expression is not a constant, because building its Unicode classes would slow every start.
 */
function replaceInvisible(text: string, replace: (character: string) => string): string {
  return text.replace(/(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu, replace);
}

/** For JSON text: the same value, with each such character written as an escape. */
export function escapeInvisible(json: string): string {
  return replaceInvisible(json, (character) => character.split("").map(escapeUnicode).join(""));
}

/** For a person: each such character by its code point, and a run of tag characters as the ASCII that it spells. */
export function showInvisible(text: string): string {
  const spelt = (run: string): string =>
    Array.from(run, (tag) => String.fromCodePoint((tag.codePointAt(0) as number) - 0xe0000)).join("");
  const named = (character: string): string =>
    `<U+${(character.codePointAt(0) as number).toString(16).toUpperCase().padStart(4, "0")}>`;
  const tagsShown = text.replace(/[\u{e0020}-\u{e007e}]+/gu, (run) => `<hidden U+E00xx text: ${spelt(run)}>`);
  return replaceInvisible(tagsShown, named);
}
