import { homedir } from "node:os";
import { withCommas } from "../../system/printable.ts";

/** A count that is still being made shows as dots. */
export function formatFigure(count: number | undefined): string {
  return count === undefined ? "…" : withCommas(count);
}

/** In at most five cells. */
export function formatShortFigure(count: number | undefined): string {
  if (count === undefined || count < 1000) return formatFigure(count);
  const [unit, size] = count < 999_500 ? ["k", 1e3] : ["M", 1e6];
  return (count / size).toFixed(count < 99.95 * size ? 1 : 0) + unit;
}

/** What `now` saves on `before`, or nothing when it saves nothing. */
export function formatSaving(now: number | undefined, before: number | undefined): string {
  const percent = now && before ? Math.min(99, Math.round(100 * (1 - now / before))) : 0;
  return percent > 0 ? `-${percent}%` : "";
}

/** What a list that stops at `shown` items leaves out, or nothing. */
export function formatRest(total: number, shown: number): string {
  return total > shown ? `and ${withCommas(total - shown)} more` : "";
}

/** A bar of exactly `width` cells, in steps of half a cell. */
export function drawGauge(value: number, most: number, width: number): string {
  const halves = value > 0 ? Math.max(1, Math.round(Math.min(1, value / most) * width * 2)) : 0;
  return ("━".repeat(halves >> 1) + (halves % 2 ? "╸" : "")).padEnd(width);
}

export function shortenPath(path: string): string {
  return path.startsWith(`${homedir()}/`) ? `~${path.slice(homedir().length)}` : path;
}
