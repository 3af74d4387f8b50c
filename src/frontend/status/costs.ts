import { fork } from "node:child_process";
import { setImmediate as nextTurn } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { Exposure } from "../../config/model.ts";
import { EXPOSURES } from "../../config/schema.ts";
import { describeExposure } from "../../groups/exposure/plan.ts";
import { shortenTool } from "../../groups/exposure/short-tool.ts";
import { locateSummaries, type Summaries } from "../../groups/exposure/summaries.ts";
import type { CompiledGroup } from "../../groups/group.ts";
import type { Tool } from "../../protocol/catalog.ts";
import { elapsedMs } from "../../system/clock.ts";
import { explain } from "../../system/error.ts";
import { log } from "../../system/log.ts";

/** How long shortening may block the event loop at a time. */
const TURN_MS = 3;
const TOOLS_PER_MESSAGE = 100;

/** In tokens, helper tools and instructions included. */
export interface ServedCosts {
  byMode: Record<Exposure, number>;
  /** By the name of each tool that is listed in the served mode. */
  byTool: Map<string, number>;
}

/** The tokenizer takes 50 MB, which a process never gives back, so it runs in one that ends after the count. */
class TokenizerProcess {
  private readonly child = fork(fileURLToPath(new URL("./token-worker.js", import.meta.url)), {
    execArgv: [],
    stdio: "ignore",
  });
  private readonly ended = new Promise<never>((_, reject) => {
    this.child.on("error", reject).on("exit", () => reject(new Error("The tokenizer's process ended.")));
  });

  constructor() {
    this.ended.catch(() => {});
  }

  async count(items: (Tool | string)[]): Promise<number[]> {
    const counts: number[] = [];
    for (let at = 0; at < items.length; at += TOOLS_PER_MESSAGE) {
      const answer = new Promise<number[]>((resolve) => this.child.once("message", resolve));
      this.child.send(items.slice(at, at + TOOLS_PER_MESSAGE));
      counts.push(...(await Promise.race([answer, this.ended])));
    }
    return counts;
  }

  close(): void {
    this.child.kill();
  }
}

/** Fills the cache of shortened tools a few milliseconds at a time, so that calls go on meanwhile. */
async function shortenInTurns({ tools }: CompiledGroup, mode: Exposure, summaries: Summaries): Promise<void> {
  let turnEnd = 0;
  for (const route of tools.values()) {
    shortenTool(route, mode, summaries);
    if (elapsedMs() < turnEnd) continue;
    await nextTurn();
    turnEnd = elapsedMs() + TURN_MS;
  }
}

/** Keeps the served groups' token costs, and counts a group again when it has changed. */
export class CostCounter {
  /** By group. A group's last costs stay here while it is counted again. */
  readonly costs = new Map<string, ServedCosts>();
  private readonly tried = new WeakMap<CompiledGroup, Summaries>();
  private counting: Promise<void> | undefined;

  constructor(private readonly findExposure: (group: CompiledGroup) => Exposure) {}

  /** Resolves when the count that is under way has ended, and never rejects. */
  update(groups: Map<string, CompiledGroup>): Promise<void> {
    const summaries = locateSummaries().read();
    const changed = [...groups].filter(([, compiled]) => this.tried.get(compiled) !== summaries);
    if (changed.length > 0) {
      this.counting ??= this.countGroups(changed, summaries)
        .catch((error) => log.warn(`The status page cannot count tokens. ${explain(error)}`))
        .finally(() => (this.counting = undefined));
    }
    return this.counting ?? Promise.resolve();
  }

  private async countGroups(groups: [string, CompiledGroup][], summaries: Summaries): Promise<void> {
    // A count that fails is not repeated at every poll.
    for (const [, compiled] of groups) this.tried.set(compiled, summaries);
    const tokenizer = new TokenizerProcess();
    try {
      for (const [name, compiled] of groups)
        this.costs.set(name, await this.countGroup(tokenizer, compiled, summaries));
    } catch (error) {
      for (const [name] of groups) this.costs.delete(name);
      throw error;
    } finally {
      tokenizer.close();
    }
  }

  private async countGroup(
    tokenizer: TokenizerProcess,
    compiled: CompiledGroup,
    summaries: Summaries,
  ): Promise<ServedCosts> {
    const costs = { byMode: {}, byTool: new Map() } as ServedCosts;
    for (const mode of EXPOSURES) {
      await shortenInTurns(compiled, mode, summaries);
      const { tools, instructions = "" } = describeExposure(compiled, mode, summaries);
      const counts = await tokenizer.count([...tools, instructions]);
      costs.byMode[mode] = counts.reduce((sum, count) => sum + count, 0);
      if (mode === this.findExposure(compiled))
        costs.byTool = new Map(tools.map(({ name }, i) => [name, counts[i] as number]));
    }
    return costs;
  }
}
