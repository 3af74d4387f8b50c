import { stripVTControlCharacters, styleText } from "node:util";
import stringWidth from "string-width";
import { oneLine } from "../system/printable.ts";
import { redact } from "../system/secrets.ts";

type Style = Parameters<typeof styleText>[0];

const hasColour = process.stdout.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== "dumb";

/** Text from users or backends must go through `printable` or `oneLine` first. */
export function paint(style: Style, text: string): string {
  return hasColour ? styleText(style, text) : text;
}

export function print(...lines: string[]): void {
  process.stdout.write(`${lines.join("\n")}\n`);
}

export function printJson(value: unknown): void {
  const json = JSON.stringify(value, (_key, child) => (typeof child === "string" ? redact(child) : child), 2);
  // JSON leaves these bare, and a terminal obeys them.
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  print(json.replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escaped));
}

/** Lines up cells in columns. `align` has an `l` or `r` for each column; the default is left. */
export function table(rows: string[][], align = ""): string[] {
  const measured = rows.map((row) => row.map((cell) => stringWidth(stripVTControlCharacters(cell))));
  const widths: number[] = [];
  for (const row of measured) for (const [i, width] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, width);
  return rows.map((row, r) =>
    row
      .map((cell, i) => {
        const gap = " ".repeat((widths[i] ?? 0) - (measured[r]?.[i] ?? 0));
        return align[i] === "r" ? gap + cell : cell + gap;
      })
      .join("  ")
      .trimEnd(),
  );
}

/** A bar of up to `width` cells. Anything above zero shows. */
export function bar(value: number, most: number, width: number, cell = "█"): string {
  return cell.repeat(value > 0 ? Math.max(1, Math.round((value / most) * width)) : 0);
}

/** Shows a line on a terminal's stderr in place of the last one; an empty text clears it. */
export function showProgress(text: string): void {
  if (process.stderr.isTTY)
    process.stderr.write(`\r\x1b[K${oneLine(text).slice(0, (process.stderr.columns || 80) - 1)}`);
}
