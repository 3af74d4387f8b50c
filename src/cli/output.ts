import { styleText } from "node:util";
import { restoreNumbers } from "../protocol/exact.ts";
import { toOneLine, toPlainText, toPrintableJson } from "../system/printable.ts";
import { redactMember } from "../system/secrets.ts";
import type { GlobalOptions } from "./location.ts";

type OutputStyle = Parameters<typeof styleText>[0];

const hasColour = process.stdout.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== "dumb";

/** Text from users or backends must go through `toPlainText` or `toOneLine` first. */
export function paint(style: OutputStyle, text: string): string {
  return hasColour ? styleText(style, text) : text;
}

/** Prints lines. Pass a long list as an array, because spreading it into arguments can overflow the stack. */
export function print(...lines: (string | string[])[]): void {
  process.stdout.write(`${lines.flat().join("\n")}\n`);
}

/** A table under bold headings. For `align`, see `formatTable`, which is slow to load. */
export async function formatHeadedTable(headings: string[], rows: string[][], align?: string): Promise<string[]> {
  const { formatTable } = await import("../system/columns.ts");
  return formatTable([headings.map((cell) => paint("bold", cell)), ...rows], align);
}

/** For `exactNumbers`, see `Catalog.exactNumbers`. */
export function printJson(value: unknown, exactNumbers: Record<string, string> = {}): void {
  print(toPrintableJson(restoreNumbers(JSON.stringify(value, redactMember, 2), exactNumbers)));
}

/** Shows a line on a terminal's stderr in place of the last one; an empty text clears it. */
export function showProgress(text: string): void {
  if (process.stderr.isTTY)
    process.stderr.write(`\r\x1b[K${toOneLine(text).slice(0, (process.stderr.columns || 80) - 1)}`);
}

/** Warnings go to stderr, so that they stay out of a piped report. */
export function printWarning(message: string): void {
  process.stderr.write(`warning: ${toPlainText(message).replaceAll("\n", "\n  ")}\n`);
}

/** The width of the terminal. A pipe or a file has none, and gets every line whole. */
export function measureOutputWidth(): number {
  return process.stdout.isTTY ? process.stdout.columns || 160 : Infinity;
}

/** The flags of a command that reports. */
export interface ReportOptions extends GlobalOptions {
  json?: boolean;
}
