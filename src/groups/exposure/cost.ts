import { setImmediate as nextTurn } from "node:timers/promises";
import type { Exposure } from "../../config/model.ts";
import { EXPOSURES } from "../../config/schema.ts";
import { elapsedMs } from "../../system/clock.ts";
import type { CompiledGroup } from "../group.ts";
import { countToolTokens, listTokens } from "../tokens.ts";
import { describeExposure } from "./plan.ts";
import { shortenTool } from "./short-tool.ts";
import { locateSummaries, type Summaries } from "./summaries.ts";

const TURN_MS = 5;

const known = new WeakMap<CompiledGroup, { summaries: Summaries; costs: Record<Exposure, number> }>();

/** The tokens of what an agent is shown in each mode, helper tools and instructions included. */
export function measureCostByMode(compiled: CompiledGroup): Record<Exposure, number> {
  const summaries = locateSummaries().read();
  const earlier = known.get(compiled);
  if (earlier?.summaries === summaries) return earlier.costs;
  const pairs = EXPOSURES.map((mode) => {
    const { tools, instructions } = describeExposure(compiled, mode, summaries);
    return [mode, listTokens(tools, instructions)];
  });
  const costs = Object.fromEntries(pairs);
  known.set(compiled, { summaries, costs });
  return costs;
}

/** Does the slow part of `measureCostByMode` a few milliseconds at a time, for a process that has calls to relay meanwhile. */
export async function countInTurns(compiled: CompiledGroup, modes: readonly Exposure[] = EXPOSURES): Promise<void> {
  const summaries = locateSummaries().read();
  if (known.get(compiled)?.summaries === summaries) return;
  let turnEnd = 0;
  for (const route of compiled.tools.values()) {
    for (const mode of modes) countToolTokens(shortenTool(route, mode, summaries));
    if (elapsedMs() < turnEnd) continue;
    await nextTurn();
    turnEnd = elapsedMs() + TURN_MS;
  }
}
