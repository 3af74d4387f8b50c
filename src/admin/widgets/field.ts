import { stripVTControlCharacters } from "node:util";
import { anyOf, knownSecrets } from "../../system/secrets.ts";
import type { Actions } from "../keymap.ts";
import { cells, graphemes, type Line, type Style, verbatim } from "./text.ts";

/** The parts of a text that must not be shown. */
export type Secrets = (text: string) => string[];

/** A text being edited. It starts selected, so that typing replaces it and an arrow keeps it. */
export class Field {
  isSelected: boolean;
  private caret: number;

  constructor(
    public text = "",
    private readonly options: { isMultiline?: boolean; secrets?: Secrets } = {},
  ) {
    this.caret = text.length;
    this.isSelected = text !== "" && !options.isMultiline;
  }

  get actions(): Actions {
    const { text, caret } = this;
    const before = text.slice(0, caret);
    const start = before.lastIndexOf("\n") + 1;
    const end = caret + text.slice(caret).search(/\n|$/);
    const left = caret - (graphemes(before.slice(-32)).at(-1)?.length ?? 0);
    const right = caret + (graphemes(text.slice(caret, caret + 32))[0]?.length ?? 0);
    const word = before.trimEnd().search(/\S*$/);
    const editing: Actions = {
      left: () => this.moveTo(left),
      right: () => this.moveTo(right),
      lineStart: () => this.moveTo(start),
      lineEnd: () => this.moveTo(end),
      eraseLeft: () => this.replace(left, caret),
      eraseRight: () => this.replace(caret, right),
      eraseWord: () => this.replace(word, caret),
      eraseToStart: () => this.replace(start, caret),
      eraseToEnd: () => this.replace(caret, end),
    };
    if (!this.options.isMultiline) return editing;
    const toLineAt = (from: number): void => {
      const line = graphemes(text.slice(from).split("\n", 1)[0] ?? "");
      this.moveTo(from + line.slice(0, graphemes(before.slice(start)).length).join("").length);
    };
    return {
      ...editing,
      newLine: () => this.type("\n"),
      up: () => toLineAt(text.slice(0, Math.max(0, start - 1)).lastIndexOf("\n") + 1),
      down: () => (end < text.length ? toLineAt(end + 1) : this.moveTo(end)),
    };
  }

  type(typed: string): void {
    const lines = stripVTControlCharacters(typed)
      .replace(/\r\n?/g, "\n")
      .replace(/[^\P{Cc}\t\n]/gu, "");
    const text = this.options.isMultiline ? lines : lines.replace(/^\n+|\n+$/g, "").replace(/[\n\t]/g, " ");
    this.replace(this.caret, this.caret, text);
  }

  set(text: string): void {
    this.text = text;
    this.moveTo(text.length);
  }

  /** Folded to `width`, and of those rows at most `height` around the caret. */
  draw(width: number, height: number): Line[] {
    const { text, caret } = this;
    const secrets = anyOf([...knownSecrets(), ...(this.options.secrets?.(text) ?? [])].filter(Boolean));
    const masked = text.replace(secrets, (secret) => "•".repeat(secret.length));
    // What is further from the caret than fills the field is never on show.
    const from = Math.max(0, caret - 4 * width * height);
    const rows: Line[] = [[]];
    let [at, used, caretRow] = [from, 0, 0];
    for (const grapheme of [...graphemes(masked.slice(from, caret + 2 * width * height)), " "]) {
      const shown = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/u.test(grapheme) ? " " : grapheme;
      if (used + cells(shown) > width) [used] = [0, rows.push([])];
      const isMarked = this.isSelected ? at < text.length : at === caret;
      const style: Style = isMarked ? "caret" : "plain";
      if (at <= caret) caretRow = rows.length - 1;
      rows.at(-1)?.push(verbatim(shown, style));
      used = grapheme.endsWith("\n") ? Infinity : used + cells(shown);
      at += grapheme.length;
    }
    const top = Math.max(0, caretRow - height + 1);
    return rows.slice(top, top + height);
  }

  private moveTo(caret: number): void {
    this.caret = caret;
    this.isSelected = false;
  }

  private replace(from: number, to: number, text = ""): void {
    const [start, end] = this.isSelected ? [0, this.text.length] : [from, to];
    this.text = this.text.slice(0, start) + text + this.text.slice(end);
    this.moveTo(start + text.length);
  }
}
