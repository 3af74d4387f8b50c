import { EXPOSURES, type Exposure } from "../../config/model.ts";
import type { CompiledGroup } from "../group.ts";
import { listTokens } from "../tokens.ts";
import { shownIn } from "./shown.ts";
import { type Summaries, summaryFile } from "./summaries.ts";

const known = new WeakMap<CompiledGroup, { summaries: Summaries; costs: Record<Exposure, number> }>();

/** The tokens of what an agent is shown in each mode, helper tools and instructions included. */
export function costByMode(compiled: CompiledGroup): Record<Exposure, number> {
  const summaries = summaryFile().read();
  const earlier = known.get(compiled);
  if (earlier?.summaries === summaries) return earlier.costs;
  const pairs = EXPOSURES.map((mode) => {
    const { tools, instructions } = shownIn(compiled, mode, summaries);
    return [mode, listTokens(tools, instructions)];
  });
  const costs = Object.fromEntries(pairs);
  known.set(compiled, { summaries, costs });
  return costs;
}
