import type { Exposure } from "../../../config/model.ts";
import { locateGroupsFile } from "../../../config/sources.ts";
import type { ToolRoute } from "../../../groups/group.ts";
import type { Catalog, Tool } from "../../../protocol/catalog.ts";
import { delay } from "../../../system/clock.ts";
import type { FoundClient } from "../clients.ts";
import type { AdminSession } from "../session.ts";
import type { DraftGroup, GroupCosts, SuggestedCut } from "./counter.ts";
import { CounterClient } from "./counter-client.ts";

/** Copying this many tools to the thread does not hold up a key. */
const TOOLS_PER_MESSAGE = 100;
/** Groups other than the current one are counted once the edits pause for this long. */
const PAUSE_MS = 150;

/** Token counts for the screen. Reading one never waits: it gives the last count, which `update` keeps current. */
export class Costs {
  /** Goes up whenever another backend's own tools have been counted. */
  version = 0;
  private readonly counter = new CounterClient();
  private readonly tools = new WeakMap<Tool, number>();
  private readonly totals = new WeakMap<Catalog, number>();
  private readonly sent = new Map<string, Catalog>();
  private readonly groups = new Map<string, { inputs: unknown[]; costs: GroupCosts | undefined }>();
  private recordedCalls = 0;
  private counting: Promise<void> | undefined;

  constructor(
    private readonly session: AdminSession,
    private readonly onChange: () => void,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** A tool as its backend lists it. */
  original(tool: Tool): number | undefined {
    return this.tools.get(tool);
  }

  route({ group, name, original }: ToolRoute): number | undefined {
    return this.group(group.name)?.tools.get(name) ?? this.original(original);
  }

  /** All of one backend, as a client that starts it directly is shown it. */
  catalog(catalog: Catalog | undefined): number | undefined {
    return catalog && this.totals.get(catalog);
  }

  /** All of every backend that has listed its tools. */
  get everything(): number | undefined {
    const totals = [...this.session.catalogs.values()].map((catalog) => (catalog ? this.catalog(catalog) : 0));
    return totals.includes(undefined) ? undefined : totals.reduce<number>((sum, total = 0) => sum + total, 0);
  }

  group(name = this.session.group.name): GroupCosts | undefined {
    return this.groups.get(name)?.costs;
  }

  /** Starts counting whatever is out of date. */
  update(): void {
    if (this.counting || (!this.findUnsent() && this.findStaleGroups().length === 0)) return;
    // A failure leaves `counting` set, so that it is reported only once.
    this.counting = delay(0)
      .then(() => this.countAll())
      .catch(this.onError);
  }

  /** Counts again if calls have been recorded since the last look. */
  async checkUsage(): Promise<void> {
    this.recordedCalls = await this.counter.call("countRecordedCalls", this.session.location.dir);
    this.update();
  }

  count(content: Tool | string): Promise<number> {
    return typeof content === "string" ? this.counter.call("text", content) : this.counter.call("tool", content);
  }

  async countModes(): Promise<Record<Exposure, number>> {
    await this.waitForCatalogs();
    return this.counter.call("modes", this.draftOf(this.session.group.name));
  }

  async suggest(): Promise<SuggestedCut> {
    await this.waitForCatalogs();
    const { group, draft } = this.session;
    return this.counter.call("suggest", this.draftOf(group.name), draft.texts[locateGroupsFile(group.dir)] ?? "");
  }

  findClients(): Promise<FoundClient[]> {
    return this.counter.call("clients", this.draftOf(""));
  }

  /** All that a group's count depends on. */
  private get inputs(): unknown[] {
    const { config, catalogs, runtime } = this.session;
    return [config, catalogs, runtime.lockPolicy, this.recordedCalls];
  }

  private draftOf(group: string): DraftGroup {
    const { location, sources, catalogs } = this.session;
    const listed = [...catalogs].flatMap(([server, catalog]) => (catalog ? server : []));
    return { location: { ...location, env: { ...location.env } }, sources, group, listed };
  }

  private async waitForCatalogs(): Promise<void> {
    this.update();
    if (this.findUnsent()) await this.counting;
  }

  private findUnsent(): [string, Catalog | undefined] | undefined {
    return [...this.session.catalogs].find(([name, catalog]) => catalog && this.sent.get(name) !== catalog);
  }

  private findStaleGroups(): string[] {
    const { inputs } = this;
    const isCurrent = (name: string): unknown => this.groups.get(name)?.inputs.every((each, i) => each === inputs[i]);
    return [...this.session.config.groups.keys()].filter((name) => !isCurrent(name));
  }

  private async countAll(): Promise<void> {
    for (let pausedAt: unknown; ; ) {
      const [server, catalog] = this.findUnsent() ?? [];
      const stale = this.findStaleGroups();
      const { config, group } = this.session;
      if (server !== undefined && catalog) await this.send(server, catalog);
      else if (stale[0] === undefined) break;
      else if (stale.includes(group.name)) await this.countGroup(group.name);
      else if (pausedAt === config) await this.countGroup(stale[0]);
      else {
        pausedAt = config;
        await delay(PAUSE_MS);
      }
    }
    this.counting = undefined;
  }

  private async countGroup(name: string): Promise<void> {
    const { inputs } = this;
    // A group that cannot be counted shows no figure, and its fault is listed among the problems.
    const costs = await this.counter.call("group", this.draftOf(name)).catch(() => undefined);
    this.groups.set(name, { inputs, costs });
    this.onChange();
  }

  private async send(server: string, catalog: Catalog): Promise<void> {
    const { tools: _tools, findTool: _findTool, ...rest } = catalog;
    let total = await this.counter.call("setCatalog", server, rest);
    for (let from = 0; from < catalog.tools.length; from += TOOLS_PER_MESSAGE) {
      const tools = catalog.tools.slice(from, from + TOOLS_PER_MESSAGE);
      for (const [i, count] of (await this.counter.call("addTools", server, tools)).entries()) {
        this.tools.set(tools[i] as Tool, count);
        total += count;
      }
    }
    this.sent.set(server, catalog);
    this.totals.set(catalog, total);
    this.version++;
    this.onChange();
  }
}
