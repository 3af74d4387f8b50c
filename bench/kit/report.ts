import type { Figures } from "./rounds.ts";

export interface Ratio {
  what: string;
  ratio: number;
  /** A ratio with neither bound is only reported. */
  atMost?: number;
  atLeast?: number;
}

type Cell = string | number | undefined;

function show(cell: Cell): string {
  if (typeof cell !== "number") return cell ?? "";
  return cell.toLocaleString("en-US", cell >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

/** Prints a Markdown table, aligned so that it also reads well in a terminal. */
export function printTable(header: string[], rows: Cell[][]): void {
  const texts = [header, ...rows].map((row) => row.map(show));
  const widths = header.map((_, column) => Math.max(3, ...texts.map((row) => row[column]?.length ?? 0)));
  const rule = widths.map((width, column) => (column === 0 ? "-" : ":").padStart(width, "-"));
  const line = (row: string[]): string =>
    `| ${widths.map((width, column) => (row[column] ?? "")[column === 0 ? "padEnd" : "padStart"](width)).join(" | ")} |`;
  console.log(`\n${texts.toSpliced(1, 0, rule).map(line).join("\n")}`);
}

/** A row for each contender. `columns` gives each figure's heading. */
export function printFigures(results: Record<string, Figures>, columns: Record<string, string>): void {
  const rows = Object.entries(results).map(([name, figures]) => [name, ...Object.keys(columns).map((k) => figures[k])]);
  printTable(["", ...Object.values(columns)], rows);
}

/** A missed target makes the run exit with 1. */
export function printRatios(ratios: Ratio[]): void {
  const rows = ratios.map(({ what, ratio, atMost, atLeast }) => {
    if (atMost === undefined && atLeast === undefined) return [what, ratio];
    const met = ratio <= (atMost ?? ratio) && ratio >= (atLeast ?? ratio);
    if (!met) process.exitCode = 1;
    return [what, ratio, atMost === undefined ? `≥ ${atLeast}` : `≤ ${atMost}`, met ? "met" : "MISSED"];
  });
  printTable(["", "Ratio", "Target", ""], rows);
}
