import type { GroupDescription } from "../reports/describe.ts";
import { formatPercent } from "../reports/usage.ts";
import { clipLine, drawBar, formatTable } from "../system/columns.ts";
import { plural, toOneLine, withCommas } from "../system/printable.ts";
import { measureOutputWidth, paint } from "./output.ts";

// The report of `describe-group`, as lines for a person.

const BAR_WIDTH = 20;
/** A withheld tool's own message is written for the agent that called it. */
const WITHHELD = 'It is withheld by the lock. "mcp-proxy diff" shows why.';

function formatTokens(count: number): string {
  return `~${withCommas(count)}`;
}

/** A rule is never clipped, since its end may be what matters. */
function formatRule(rule: string): string {
  return `    ${paint("yellow", toOneLine(rule))}`;
}

/** A section with no lines is left out. */
function formatSection(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ["", paint("bold", title), ...lines] : [];
}

/** The bar is solid for the tokens that remain, and shaded for the tokens saved. */
function drawCost(before: number, after: number, most: number): string {
  const paid = drawBar(after, most, BAR_WIDTH);
  return paint("cyan", paid) + paint("dim", drawBar(before, most, BAR_WIDTH, "░").slice(paid.length));
}

function formatDetails(tool: GroupDescription["tools"][number]): string[] {
  const { signature, name, description = "", server, originalName, rules, callRules } = tool;
  const clip = (text: string): string => clipLine(toOneLine(text), Math.max(20, measureOutputWidth() - 4));
  const origin = server === undefined ? "added by the proxy" : `from ${server}/${originalName}`;
  const texts = [signature.slice(name.length), description].filter(Boolean).map(clip);
  texts.push(paint("dim", clip([origin, ...rules].join("; "))));
  return [...texts.map((text) => `    ${text}`), ...callRules.map(formatRule)];
}

function formatTools({ tools }: GroupDescription): string[] {
  if (tools.length === 0) return ["No tools."];
  const most = tools.reduce((largest, tool) => Math.max(largest, tool.tokensBefore, tool.tokensAfter), 0);
  const headings = ["Tool", "before", "", "after"].map((cell) => paint("dim", cell));
  const rows = tools.map(({ name, tokensBefore, tokensAfter }) => [
    paint("bold", toOneLine(name)),
    tokensBefore > 0 ? formatTokens(tokensBefore) : "",
    "->",
    formatTokens(tokensAfter),
    drawCost(tokensBefore, tokensAfter, most),
  ]);
  const [heading = "", ...lines] = formatTable([headings, ...rows], "lrlrl");
  return [heading, ...tools.flatMap((tool, i) => [lines[i] ?? "", ...formatDetails(tool)])];
}

function formatSearchable({ searchable, searchableRules }: GroupDescription): string[] {
  if (searchable.length === 0) return [];
  const names = clipLine(toOneLine(`Found by search: ${searchable.join(", ")}`), 5 * measureOutputWidth());
  const ruled = Object.entries(searchableRules);
  return ["", names, ...ruled.flatMap(([name, rules]) => [`  ${toOneLine(name)}`, ...rules.map(formatRule)])];
}

function formatChains(chains: GroupDescription["resources"]): string[] {
  return formatTable(chains.map(({ key, servers }) => [`  ${toOneLine(key)}`, toOneLine(servers.join(" -> "))]));
}

function formatChange(before: number, after: number): string {
  if (before === 0) return "";
  return (after <= before ? "-" : "+") + formatPercent(Math.abs(after - before), before);
}

function formatCosts({ costs, exposure, backendTokens, backendTools }: GroupDescription): string[] {
  const most = Math.max(backendTokens, ...Object.values(costs));
  const direct = [
    `  its backends' ${plural(backendTools, "tool")}, uncurated`,
    formatTokens(backendTokens),
    "",
    paint("dim", drawBar(backendTokens, most, BAR_WIDTH, "░")),
  ];
  const rows = Object.entries(costs).map(([mode, cost]) => [
    `${mode === exposure ? "*" : " "} ${mode}`,
    formatTokens(cost),
    formatChange(backendTokens, cost),
    paint("cyan", drawBar(cost, most, BAR_WIDTH)),
  ]);
  return formatTable([direct, ...rows], "lrrl");
}

export function formatGroup(described: GroupDescription): string[] {
  const { groups, description, unavailable, leftOut, resources, prompts } = described;
  const missing = [...unavailable, ...leftOut].map(
    ({ name, cause, message }) => `  ${toOneLine(`${name}: ${cause === "withheld" ? WITHHELD : message}`)}`,
  );
  return [
    paint("bold", toOneLine(groups.join(" + "))) + (description ? `: ${toOneLine(description)}` : ""),
    "",
    ...formatTools(described),
    ...formatSearchable(described),
    ...formatSection("Not served", missing),
    ...formatSection("Resources, and the backends tried in turn", formatChains(resources)),
    ...formatSection("Prompts, and the backends tried in turn", formatChains(prompts)),
    ...formatSection("Tokens on every turn, by mode", formatCosts(described)),
  ];
}
