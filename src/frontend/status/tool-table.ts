import type { ExposurePlan } from "../../groups/exposure/plan.ts";
import type { ToolRoute } from "../../groups/group.ts";
import { showInvisible } from "../../groups/lock/invisible.ts";
import { describeCallRules, describeReshaping } from "../../reports/tool-rules.ts";
import { groupTalliesByTool, sumFigures } from "../../server/usage/figures.ts";
import type { Tally } from "../../server/usage/tally.ts";
import { takeStart } from "../../system/excerpt.ts";
import { redactServiceSecrets } from "../../system/secrets.ts";
import type { ServedCosts } from "./costs.ts";
import type { LackingTool } from "./health.ts";

const PAGE_SIZE = 50;
const MAX_TEXT = 500;

interface StatusTool {
  name: string;
  /** Absent for a helper tool. */
  origin?: string;
  /** Absent when the tool is not listed, or has not been counted yet. */
  tokens?: number;
  calls: number;
  failures: number;
  rules: string[];
  /** Why the tool is not served, if it is not. */
  problem?: string;
}

export interface ToolPage {
  /** How many tools match the filter. */
  total: number;
  offset: number;
  pageSize: number;
  tools: StatusTool[];
}

/** All that is known of one group's tools. */
export interface ToolSources {
  plan: ExposurePlan;
  lacking: LackingTool[];
  /** The backends that list their tools only with a caller's headers. */
  perCaller: string[];
  /** The group's own. */
  tallies: Tally[];
  costs: ServedCosts | undefined;
}

/** One line of text from a backend, an agent or the config, short enough for a table. */
export function toCell(text: string): string {
  const line = showInvisible(
    redactServiceSecrets(text)
      .replace(/[ \t\r\n]+/g, " ")
      .trim(),
  );
  return line.length > MAX_TEXT ? `${takeStart(line, MAX_TEXT)}…` : line;
}

function isHelper(tool: ToolRoute | LackingTool): boolean {
  return "helper" in tool && tool.helper !== undefined;
}

function explainTool(tool: ToolRoute | LackingTool, perCaller: string[]): Pick<StatusTool, "rules" | "problem"> {
  if (!("cause" in tool)) return { rules: [...describeReshaping(tool), ...describeCallRules(tool)].map(toCell) };
  if (tool.cause === "unlisted" && perCaller.includes(tool.server))
    return { rules: ["Served to each caller whose own key lists it."] };
  return { rules: [], problem: toCell(tool.message) };
}

/**
 * One page of a group's tools, since a group can have thousands. `query` has `filter`, `sort` and `offset`. By default
 * the tools that are not served come first, and the rest in list order.
 */
export function readToolPage(sources: ToolSources, query: URLSearchParams): ToolPage {
  const { plan, lacking, perCaller, tallies, costs } = sources;
  const words = (query.get("filter") ?? "").toLowerCase().split(/\s+/);
  const helpers = [...plan.helpers.values()].filter(({ name }) => costs?.byTool.has(name));
  const all = [...lacking, ...plan.compiled.tools.values(), ...helpers];
  const talliesByTool = groupTalliesByTool(all, tallies);
  const rows = all
    .filter(({ name, server, originalName }) => {
      const text = `${name} ${server}/${originalName}`.toLowerCase();
      return words.every((word) => text.includes(word));
    })
    .map((tool) => {
      const own = talliesByTool.get(tool);
      const { calls, failures } = own ? sumFigures(own) : { calls: 0, failures: 0 };
      return { tool, calls, failures, tokens: "cause" in tool ? undefined : costs?.byTool.get(tool.name) };
    });
  const sort = query.get("sort");
  if (sort === "tokens" || sort === "calls" || sort === "failures")
    rows.sort((a, b) => (b[sort] ?? 0) - (a[sort] ?? 0));

  const lastPage = Math.max(0, Math.ceil(rows.length / PAGE_SIZE) - 1) * PAGE_SIZE;
  const offset = Math.min(lastPage, Math.max(0, Math.floor(Number(query.get("offset"))) || 0));
  const tools = rows.slice(offset, offset + PAGE_SIZE).map(({ tool, ...figures }) => ({
    name: toCell(tool.name),
    origin: isHelper(tool) ? undefined : toCell(`${tool.server}/${tool.originalName}`),
    ...figures,
    ...explainTool(tool, perCaller),
  }));
  return { total: rows.length, offset, pageSize: PAGE_SIZE, tools };
}
