import { isFailure, type Outcome } from "../../protocol/outcome.ts";
import { byteLength, type Raw } from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";
import { explain } from "../../system/error.ts";
import { log } from "../../system/log.ts";
import type { ToolRoute } from "../group.ts";
import { declaredParameters } from "../mapping/parameters.ts";
import { appendTallies, foldTallies } from "./store.ts";
import { bucketOf, emptyTally, mergeTallies, type Tally } from "./tally.ts";

/** What a kill can lose. */
const FLUSH_MS = 500;

interface Pending {
  tally: Tally;
  /** Only these names are recorded: a key that the agent made up could be a value. */
  declared: Map<string, unknown>;
}

/** Counts a hub's calls in memory, and adds them to the record on disk twice a second. */
export class Recorder {
  private pending = new Map<ToolRoute, Pending>();
  /** The whole record, when there is none on disk. */
  private held: Tally[] = [];
  private timer: NodeJS.Timeout | undefined;
  private hasWarned = false;
  private isFolding = false;

  /** With no `configDir`, as under `wrap`, the record lasts only as long as the process. */
  constructor(readonly configDir: string | undefined) {}

  /** The calls that `readTallies` does not have yet. */
  get unsaved(): Tally[] {
    const now = Date.now();
    return [...this.held, ...[...this.pending.values()].map(({ tally }) => ({ ...tally, first: now, last: now }))];
  }

  count(route: ToolRoute, args: Raw, outcome: Outcome | undefined, ms: number): void {
    const { tally, declared } = this.pending.get(route) ?? this.open(route);
    const bucket = bucketOf(ms);
    tally.calls++;
    tally.ms += ms;
    tally.latencies[bucket] = (tally.latencies[bucket] ?? 0) + 1;
    for (const name of declared.size > 0 ? (membersOf(args)?.keys() ?? []) : []) {
      if (declared.has(name)) tally.parameters[name] = (tally.parameters[name] ?? 0) + 1;
    }
    if (!outcome) tally.cancelled++;
    else if (isFailure(outcome)) tally.failures++;
    else if (outcome.kind === "result") {
      const bytes =
        byteLength(outcome.result.get("content") ?? "") + byteLength(outcome.result.get("structuredContent") ?? "");
      tally.bytes += bytes;
      if (bytes > tally.maxBytes) tally.maxBytes = bytes;
    }
  }

  private open(route: ToolRoute): Pending {
    const { name, server, group, original, definition } = route;
    const tally = emptyTally({ group: group.name, server, originalName: original.name, name });
    const pending = { tally, declared: declaredParameters(definition.inputSchema) };
    this.pending.set(route, pending);
    this.timer ??= setTimeout(() => this.flush(), FLUSH_MS).unref();
    return pending;
  }

  async flush(): Promise<void> {
    const { configDir } = this;
    clearTimeout(this.timer);
    this.timer = undefined;
    const tallies = mergeTallies(this.unsaved);
    this.pending = new Map();
    if (configDir === undefined) this.held = tallies;
    if (configDir === undefined || tallies.length === 0) return;
    try {
      // What fails to be written is let go: part of it may be on disk, and a second try would count that twice.
      if (!appendTallies(configDir, tallies) || this.isFolding) return;
      this.isFolding = true;
      await foldTallies(configDir);
    } catch (error) {
      if (!this.hasWarned) log.warn(`Usage is not being recorded: ${explain(error)}`);
      this.hasWarned = true;
    }
    this.isFolding = false;
  }
}
