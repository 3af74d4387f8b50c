import type { GroupConfig } from "../../config/model.ts";

/** Latency is kept as counts in buckets this many to a doubling, so a quantile is right to within 10%. */
const BUCKETS_PER_DOUBLING = 4;
const SHORTEST_MS = 0.05;
/** The last is for calls of two days and more. */
export const BUCKETS = 128;

/** What is known of the calls to one tool in one group. Sums only: never a value, and never a single call. */
export interface Tally {
  group: string;
  /** See `findProject`. The first release did not record it, so a tally without it counts for any group of its name. */
  project?: string;
  server: string;
  originalName: string;
  /** The exposed name. */
  name: string;
  calls: number;
  failures: number;
  cancelled: number;
  ms: number;
  /** Calls by latency bucket. */
  latencies: Record<number, number>;
  bytes: number;
  maxBytes: number;
  /** The parameters that some call gave. */
  parameters: string[];
  /** `Date.now()` times. */
  first: number;
  last: number;
}

type TallyKey = Pick<Tally, "group" | "project" | "server" | "originalName" | "name">;

/** The project folder that defines a group, or "" for the user's own. Two projects can have groups of one name. */
export function findProject({ dir }: Pick<GroupConfig, "dir">, configDir: string | undefined): string {
  return dir === configDir ? "" : dir;
}

const NO_KEY: TallyKey = { group: "", server: "", originalName: "", name: "" };

export function createTally({ group, project, server, originalName, name }: TallyKey = NO_KEY): Tally {
  const sums = { calls: 0, failures: 0, cancelled: 0, ms: 0, bytes: 0, maxBytes: 0, first: 0, last: 0 };
  return { group, project, server, originalName, name, ...sums, latencies: {}, parameters: [] };
}

export function bucketOf(ms: number): number {
  return ms > SHORTEST_MS ? Math.min(BUCKETS - 1, Math.round(Math.log2(ms / SHORTEST_MS) * BUCKETS_PER_DOUBLING)) : 0;
}

/** The latency in ms that this share of the calls stayed within. */
export function estimateQuantile({ latencies, calls }: Tally, share: number): number {
  let seen = 0;
  for (const [bucket, count] of Object.entries(latencies)) {
    seen += count;
    if (seen >= calls * share)
      return Number((SHORTEST_MS * 2 ** (Number(bucket) / BUCKETS_PER_DOUBLING)).toPrecision(2));
  }
  return 0;
}

export function addTally(sum: Tally, more: Tally): Tally {
  for (const key of ["calls", "failures", "cancelled", "ms", "bytes"] as const) sum[key] += more[key];
  for (const [bucket, count] of Object.entries(more.latencies)) {
    sum.latencies[Number(bucket)] = (sum.latencies[Number(bucket)] ?? 0) + count;
  }
  sum.parameters = [...new Set([...sum.parameters, ...more.parameters])];
  sum.maxBytes = Math.max(sum.maxBytes, more.maxBytes);
  sum.first = Math.min(sum.first || more.first, more.first);
  sum.last = Math.max(sum.last, more.last);
  return sum;
}

/** One tally for each tool. */
export function mergeTallies(tallies: Iterable<Tally>): Tally[] {
  const merged = new Map<string, Tally>();
  for (const tally of tallies) {
    const key = JSON.stringify([tally.group, tally.project, tally.server, tally.originalName, tally.name]);
    merged.set(key, addTally(merged.get(key) ?? createTally(tally), tally));
  }
  return [...merged.values()];
}
