import type { CompiledGroup } from "../../groups/group.ts";
import { countToolTokens } from "../../groups/tokens.ts";
import { groupBy } from "../../system/multimap.ts";
import type { Runtime } from "../runtime.ts";
import { type Figures, groupTalliesByTool, readRecordedTallies, sumFigures } from "./figures.ts";
import type { Tally } from "./tally.ts";

export interface ToolUsage extends Figures {
  name: string;
  server: string;
  originalName: string;
  /** The parameters that some call gave. */
  parameters: string[];
  /** What its `full` definition costs on every turn; 0 when it is not listed now. */
  tokens: number;
}

export interface UsageReport extends Figures {
  groups: string[];
  isRecording: boolean;
  tokens: number;
  /** The tokens of the tools that were never called. */
  unusedTokens: number;
  /** Every listed tool, the most called first, then the costliest. */
  tools: ToolUsage[];
  /** Tools that were called but that the groups do not list now. */
  unlisted: ToolUsage[];
  servers: ({ server: string } & Figures)[];
}

function summarizeTool(
  { name, server, originalName }: Pick<Tally, "name" | "server" | "originalName">,
  tallies: Tally[],
  tokens: number,
): ToolUsage {
  const parameters = [...new Set(tallies.flatMap((tally) => tally.parameters))];
  return { name, server, originalName, ...sumFigures(tallies), parameters, tokens };
}

/** The one report of what groups' tools cost and how they are used. Loading this module loads the tokenizer. */
export function buildUsageReport(
  runtime: Pick<Runtime, "config" | "recorder">,
  compiled: CompiledGroup,
  recorded: Tally[] = readRecordedTallies(runtime),
): UsageReport {
  const groups = compiled.groups.map((group) => group.name);
  const tallies = recorded.filter((tally) => groups.includes(tally.group));
  const byRoute = groupTalliesByTool(compiled.tools.values(), tallies);
  const tools = [...compiled.tools.values()]
    .map((route) => summarizeTool(route, byRoute.get(route) ?? [], countToolTokens(route.definition)))
    .sort((a, b) => b.calls - a.calls || b.tokens - a.tokens);
  const byServer = groupBy(tallies, (tally) => tally.server);
  const tokensOf = (some: ToolUsage[]): number => some.reduce((sum, tool) => sum + tool.tokens, 0);
  return {
    groups,
    isRecording: runtime.config.recordUsage,
    ...sumFigures(tallies),
    tokens: tokensOf(tools),
    unusedTokens: tokensOf(tools.filter((tool) => tool.calls === 0)),
    tools,
    unlisted: (byRoute.get(undefined) ?? []).map((tally) => summarizeTool(tally, [tally], 0)),
    servers: compiled.servers.map((server) => ({ server, ...sumFigures(byServer.get(server) ?? []) })),
  };
}
