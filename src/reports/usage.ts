import type { ToolUsage, UsageReport } from "../server/usage/report.ts";
import { drawBar, formatTable } from "../system/columns.ts";
import { plural, toOneLine, withCommas } from "../system/printable.ts";

const BAR_WIDTH = 12;
const MAX_UNUSED_SHOWN = 15;

type Paint = (style: "bold" | "dim" | "red" | "cyan" | "yellow", text: string) => string;

function formatDuration(ms: number): string {
  return ms < 1000 ? `${ms < 10 ? ms.toFixed(1) : Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

function formatSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function formatPercent(part: number, whole: number): string {
  return `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`;
}

function formatCalled(called: ToolUsage[], paint: Paint): string[] {
  const most = Math.max(...called.map((tool) => tool.calls));
  const rows = called.map((tool) => [
    toOneLine(tool.name) + (tool.tokens === 0 ? " (not listed now)" : ""),
    withCommas(tool.calls),
    paint("cyan", drawBar(tool.calls, most, BAR_WIDTH)),
    tool.failures > 0 ? paint("red", withCommas(tool.failures)) : "0",
    formatDuration(tool.medianMs),
    formatDuration(tool.p95Ms),
    formatSize(tool.meanBytes),
  ]);
  const heading = ["Called", "calls", "", "failed", "median", "p95", "result"].map((cell) => paint("bold", cell));
  return ["", ...formatTable([heading, ...rows], "lrlrrrr")];
}

function formatUnused(unused: ToolUsage[], { unusedTokens, tokens }: UsageReport, paint: Paint): string[] {
  const most = unused[0]?.tokens ?? 0;
  const shown = unused.slice(0, MAX_UNUSED_SHOWN);
  const rows = shown.map((tool) => [
    toOneLine(tool.name),
    `~${withCommas(tool.tokens)}`,
    paint("yellow", drawBar(tool.tokens, most, BAR_WIDTH)),
  ]);
  const rest = unused.length - shown.length;
  return [
    "",
    ...formatTable([[paint("bold", "Never called"), paint("bold", "tokens")], ...rows], "lr"),
    ...(rest > 0 ? [paint("dim", `and ${withCommas(rest)} more; --json lists all`)] : []),
    "",
    `Never called: ${plural(unused.length, "tool")}, ~${withCommas(unusedTokens)} of ~${withCommas(tokens)} tokens (${formatPercent(unusedTokens, tokens)}).`,
  ];
}

/** The report for a terminal, with bars. */
export function formatUsage(report: UsageReport, paint: Paint = (_style, text) => text): string[] {
  const { calls, failures, firstCalled, tools } = report;
  const called = [...tools.filter((tool) => tool.calls > 0), ...report.unlisted];
  const unused = tools.filter((tool) => tool.calls === 0);
  const summary = firstCalled
    ? `${plural(calls, "call")} since ${firstCalled.slice(0, 10)}, ${withCommas(failures)} failed`
    : "no calls recorded";
  return [
    `${paint("bold", toOneLine(report.groups.join(" + ")))}: ${summary}`,
    ...(report.isRecording ? [] : ['Recording is off ("recordUsage": false).']),
    ...(called.length > 0 ? formatCalled(called, paint) : []),
    ...(unused.length > 0 ? formatUnused(unused, report, paint) : []),
  ];
}
