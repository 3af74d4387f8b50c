import type { ToolIdentity } from "../../groups/group.ts";
import { groupBy } from "../../system/multimap.ts";
import type { Runtime } from "../runtime.ts";
import { readTallies } from "./store.ts";
import { addTally, createTally, estimateQuantile, findProject, mergeTallies, type Tally } from "./tally.ts";

// Reads and sums the usage record. Unlike report.ts it needs no tokenizer, so a service can use it.

/** Times are in milliseconds, and sizes are of successful results. */
export interface Figures {
  calls: number;
  failures: number;
  cancelled: number;
  medianMs: number;
  p95Ms: number;
  meanBytes: number;
  maxBytes: number;
  /** ISO times; absent with no calls. */
  firstCalled?: string;
  lastCalled?: string;
}

/** All that is recorded for a runtime's config, by every process. Read it once to report on several groups. */
export function readRecordedTallies({ config, recorder }: Pick<Runtime, "config" | "recorder">): Tally[] {
  const { dir, projectDir = dir } = config.location;
  // A group that no longer exists counts as the innermost folder's.
  const isOurs = ({ group, project }: Tally): boolean =>
    project === undefined || project === findProject(config.groups.get(group) ?? { dir: projectDir }, dir);
  const stored = recorder.configDir === undefined ? [] : readTallies(dir).filter(isOurs);
  return mergeTallies([...stored, ...recorder.unsaved].map((tally) => ({ ...tally, project: undefined })));
}

export function sumFigures(tallies: Tally[]): Figures {
  const sum = tallies.reduce(addTally, createTally());
  const { calls, failures, cancelled, maxBytes } = sum;
  const meanBytes = Math.round(sum.bytes / Math.max(1, calls - failures - cancelled));
  const times =
    calls > 0 ? { firstCalled: new Date(sum.first).toISOString(), lastCalled: new Date(sum.last).toISOString() } : {};
  return {
    calls,
    failures,
    cancelled,
    medianMs: estimateQuantile(sum, 0.5),
    p95Ms: estimateQuantile(sum, 0.95),
    meanBytes,
    maxBytes,
    ...times,
  };
}

/** Gives each tally to its tool, or to `undefined` when that is not among `tools`. */
export function groupTalliesByTool<Tool extends ToolIdentity>(
  tools: Iterable<Tool>,
  tallies: Tally[],
): Map<Tool | undefined, Tally[]> {
  const byOrigin = groupBy(tools, ({ server, originalName }) => `${server}\0${originalName}`);
  // A record follows its tool through a rename. Only a tool that is exposed twice is told apart by name.
  return groupBy(tallies, ({ server, originalName, name }) => {
    const candidates = byOrigin.get(`${server}\0${originalName}`);
    return candidates?.find((tool) => tool.name === name) ?? candidates?.[0];
  });
}
