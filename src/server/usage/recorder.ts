import type { ToolRoute, UnavailableTool } from "../../groups/group.ts";
import { listParameters } from "../../groups/mapping/parameters.ts";
import { isFailure, type Outcome } from "../../protocol/outcome.ts";
import { byteLength, type Raw } from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";
import { explain } from "../../system/error.ts";
import { log } from "../../system/log.ts";
import { appendTallies, foldTallies } from "./store.ts";
import { BUCKETS, bucketOf, createTally, findProject, mergeTallies, type Tally } from "./tally.ts";

/** A process that is killed loses the calls of at most this long. */
const FLUSH_MS = 500;
const MAX_SEARCHED = 32;
/** A key that is spelt with an escape, or in UTF-8, is not found by searching for its name. */
const ESCAPED_OR_WIDE = /[\\\u0080-\u00ff]/;

interface PendingTally {
  /** All but its latencies, which are quicker to count in `buckets`. */
  tally: Tally;
  buckets: Uint32Array;
  /** Declared parameters that no call has given yet. Only these are recorded: a key that the agent made up could be a value. */
  unseen: string[];
}

/** False when the arguments surely have none of these keys, which is far quicker to tell than which keys they have. */
function mayHave(args: Raw, names: string[]): boolean {
  if (typeof args !== "string" || names.length > MAX_SEARCHED) return true;
  for (const name of names) if (args.includes(name)) return true;
  return ESCAPED_OR_WIDE.test(args);
}

function noteParameters(pending: PendingTally, args: Raw): void {
  const given = membersOf(args);
  pending.tally.parameters.push(...pending.unseen.filter((name) => given?.has(name)));
  pending.unseen = pending.unseen.filter((name) => !given?.has(name));
}

/** Counts a runtime's calls in memory, and adds them to the record on disk twice a second. */
export class Recorder {
  private readonly pending = new Map<ToolRoute | UnavailableTool, PendingTally>();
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
    const called = [...this.pending.values()].filter(({ tally }) => tally.calls > 0);
    const recent = called.map(({ tally, buckets }) => {
      const latencies = Object.fromEntries([...buckets.entries()].filter(([, count]) => count > 0));
      return { ...tally, latencies, first: now, last: now };
    });
    return [...this.held, ...recent];
  }

  count(route: ToolRoute | UnavailableTool, args: Raw, outcome: Outcome | undefined, ms: number): void {
    const pending = this.pending.get(route) ?? this.open(route);
    const { tally } = pending;
    tally.calls++;
    tally.ms += ms;
    (pending.buckets[bucketOf(ms)] as number)++;
    if (pending.unseen.length > 0 && mayHave(args, pending.unseen)) noteParameters(pending, args);
    if (!outcome) tally.cancelled++;
    else if (isFailure(outcome)) tally.failures++;
    else if (outcome.kind === "result") {
      const bytes =
        byteLength(outcome.result.get("content") ?? "") + byteLength(outcome.result.get("structuredContent") ?? "");
      tally.bytes += bytes;
      if (bytes > tally.maxBytes) tally.maxBytes = bytes;
    }
  }

  private open(route: ToolRoute | UnavailableTool): PendingTally {
    const { name, server, group, originalName } = route;
    const project = findProject(group, this.configDir);
    const tally = createTally({ group: group.name, project, server, originalName, name });
    const pending = {
      tally,
      buckets: new Uint32Array(BUCKETS),
      unseen: "cause" in route ? [] : [...listParameters(route.definition.inputSchema).keys()],
    };
    this.pending.set(route, pending);
    this.timer ??= setInterval(() => this.flush(), FLUSH_MS).unref();
    return pending;
  }

  /** A tool in use keeps its entry, because taking the branch that makes one would deoptimise `count`. */
  private resetPending(): void {
    for (const [route, pending] of this.pending) {
      if (pending.tally.calls === 0) this.pending.delete(route);
      pending.tally = createTally(pending.tally);
      pending.buckets.fill(0);
    }
    if (this.pending.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  async flush(): Promise<void> {
    const { configDir } = this;
    const tallies = mergeTallies(this.unsaved);
    this.resetPending();
    if (configDir === undefined) this.held = tallies;
    if (configDir === undefined || tallies.length === 0) return;
    try {
      // A failed write is not retried: part of it may be on disk, and would then be counted twice.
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
