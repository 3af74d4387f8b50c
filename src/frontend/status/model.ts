import type { Backend } from "../../backend/backend.ts";
import type { Exposure } from "../../config/model.ts";
import { addScriptGroups, SCRIPTS_SERVER } from "../../groups/compile/scripts.ts";
import { type ExposurePlan, planExposure } from "../../groups/exposure/plan.ts";
import type { CompiledGroup } from "../../groups/group.ts";
import type { LoggedCall } from "../../reports/calls.ts";
import type { Runtime } from "../../server/runtime.ts";
import { type Figures, readRecordedTallies, sumFigures } from "../../server/usage/figures.ts";
import { Recorder } from "../../server/usage/recorder.ts";
import type { Tally } from "../../server/usage/tally.ts";
import { elapsedMs, waitAtMost } from "../../system/clock.ts";
import { explain } from "../../system/error.ts";
import { log } from "../../system/log.ts";
import { groupBy } from "../../system/multimap.ts";
import { printable, toPlainText } from "../../system/printable.ts";
import { PRODUCT } from "../../system/product.ts";
import type { ServiceState } from "../http/context.ts";
import { CostCounter } from "./costs.ts";
import { type BackendHealth, type Health, needsLogin } from "./health.ts";
import { readToolPage, type ToolPage, toCell } from "./tool-table.ts";

/** How long an answer waits for a group's first count of tokens. */
const FIRST_COUNT_MS = 5000;
const MAX_MESSAGES = 10;
const RECENT_CALLS = 30;
/** The audit log also has calls to groups that are not served here. This many are searched for ours. */
const SEARCHED_CALLS = 300;
/** Reading the usage record blocks calls, so a record of more tools than this is cached between polls. */
const LARGE_RECORD = 500;
const LARGE_RECORD_INTERVAL_MS = 10_000;

type CallFigures = Pick<Figures, "calls" | "failures" | "medianMs" | "p95Ms">;

interface StatusBackend extends CallFigures, Pick<BackendHealth, "name" | "callsInFlight" | "failedProcesses"> {
  /** The name without control characters or secrets. */
  label: string;
  launch: string;
  state: BackendHealth["state"]["kind"];
  needsLogin: boolean;
  isRetrying: boolean;
  since: number | undefined;
  pids: number[];
  /** How many callers have a running process or connection of their own. */
  isolated: number;
  /** True when it takes headers from its callers, so that each has lists of their own. */
  isPerCaller: boolean;
  /** How many tools it lists, if it has listed them, and how many of those the groups serve. */
  tools: number | undefined;
  servedTools: number;
  lastError: { at?: number; error: string } | undefined;
}

interface StatusGroup {
  name: string;
  label: string;
  description: string;
  path: string;
  tools: number;
  /** The backends whose tools differ from caller to caller. `tools` and `tokens` leave those out. */
  perCaller: string[];
  exposure: Exposure;
  /** Absent until they have been counted, and when every tool depends on the caller. */
  tokens: Record<Exposure, number> | undefined;
  problems: string[];
}

/** All that the status page shows, apart from groups' tools. Times are in milliseconds since 1970. */
export interface Status {
  version: string;
  now: number;
  startedAt: number;
  isDraining: boolean;
  isRecording: boolean;
  /** Why `/readyz` fails. */
  faults: string[];
  sessions: number;
  /** The calls of `backends` and of saved scripts. */
  total: CallFigures;
  backends: StatusBackend[];
  groups: StatusGroup[];
  /** Absent when there is no audit log. The newest call is first, and `whyEmpty` is shown if there is none. */
  audit: { calls: LoggedCall[]; whyEmpty: string } | undefined;
}

function sumCalls(tallies: Tally[]): CallFigures {
  const { calls, failures, medianMs, p95Ms } = sumFigures(tallies);
  return { calls, failures, medianMs, p95Ms };
}

function limitMessages(messages: string[]): string[] {
  const more = messages.length - MAX_MESSAGES;
  const rest = more > 0 ? [`And ${more} more. "mcp-proxy validate" lists them all.`] : [];
  return [...messages.slice(0, MAX_MESSAGES).map(printable), ...rest];
}

function findLastError({ state, processes }: BackendHealth): StatusBackend["lastError"] {
  const [latest] = processes.flatMap(({ lastError }) => lastError ?? []).sort((a, b) => b.at - a.at);
  if (latest) return { at: latest.at, error: printable(latest.error) };
  return state.kind === "failed" ? { error: printable(state.error) } : undefined;
}

function describeBackend(backend: BackendHealth, servedTools: number, tallies: Tally[]): StatusBackend {
  const { name, state, processes, callsInFlight, failedProcesses } = backend;
  const main: Backend | undefined = processes[0];
  return {
    name,
    label: toPlainText(name),
    launch: toPlainText(main?.config.display ?? ""),
    state: state.kind,
    needsLogin: needsLogin(backend),
    isRetrying: state.kind === "failed" && processes.some((each) => each.state.kind === "starting"),
    since: "since" in state ? state.since : undefined,
    pids: processes.flatMap(({ state: each }) => (each.kind === "ready" && each.pid) || []),
    isolated: processes.filter((each) => each.isCallersOwn && each.state.kind === "ready").length,
    failedProcesses,
    callsInFlight,
    isPerCaller: Boolean(main?.config.enabled && main.lacksHeaders),
    tools: main?.config.enabled ? main.catalog?.tools.length : undefined,
    servedTools,
    lastError: findLastError(backend),
    ...sumCalls(tallies),
  };
}

/** The backends' own names of the tools that the groups serve, by backend. A tool in two groups counts once. */
function collectServedTools(groups: Iterable<CompiledGroup>): Map<string, Set<string>> {
  const served = new Map<string, Set<string>>();
  for (const { tools } of groups)
    for (const { server, originalName } of tools.values())
      served.set(server, (served.get(server) ?? new Set<string>()).add(originalName));
  return served;
}

function cleanCall(call: LoggedCall): LoggedCall {
  const pairs = Object.entries(call).map(([key, value]) => [key, typeof value === "string" ? toCell(value) : value]);
  return Object.fromEntries(pairs);
}

/** Gathers what the status page shows, and restarts backends for it. */
export class StatusModel {
  private readonly runtime: Runtime;
  private readonly counter = new CostCounter((compiled) => this.findExposure(compiled));
  private readonly plans = new WeakMap<CompiledGroup, ExposurePlan>();
  /** Counts in memory while the usage record is turned off. */
  private readonly unrecorded = new Recorder(undefined);
  private largeRecord: { tallies: Tally[]; until: number } | undefined;

  /** `exposure` replaces each group's own. */
  constructor(
    private readonly health: Health,
    private readonly service: ServiceState,
    private readonly exposure: Exposure | undefined,
  ) {
    this.runtime = health.runtime;
    this.runtime.observers.add((...call) => this.runtime.config.recordUsage || this.unrecorded.count(...call));
  }

  /** Waits for the first count of tokens. Later counts show in a later answer. */
  async waitForCosts(): Promise<void> {
    const groups = this.health.compileGroups();
    const counting = this.counter.update(groups);
    if (this.counter.costs.size < groups.size) await waitAtMost(FIRST_COUNT_MS, counting);
  }

  async read(): Promise<Status> {
    const { health, service, runtime } = this;
    const groups = health.compileGroups();
    void this.counter.update(groups);
    const audit = runtime.config.auditLog && (await this.readRecentCalls(groups));
    const served = collectServedTools(groups.values());
    const used = addScriptGroups(
      runtime.config,
      [...groups.values()].flatMap((compiled) => compiled.groups),
    );
    const usedNames = new Set(used.map(({ name }) => name));
    const tallies = groupBy(
      this.readTallies().filter(({ group }) => usedNames.has(group)),
      ({ server }) => server,
    );
    const backends = health.listBackends();
    return {
      version: PRODUCT.version,
      now: Date.now(),
      startedAt: Math.round(performance.timeOrigin),
      isDraining: service.isDraining,
      isRecording: runtime.config.recordUsage && runtime.recorder.configDir !== undefined,
      faults: limitMessages(health.listFaults().map(({ message }) => message)),
      sessions: service.sessions.size,
      total: sumCalls([...backends.map(({ name }) => name), SCRIPTS_SERVER].flatMap((name) => tallies.get(name) ?? [])),
      backends: backends.map((each) =>
        describeBackend(each, served.get(each.name)?.size ?? 0, tallies.get(each.name) ?? []),
      ),
      groups: Array.from(groups, ([name, compiled]) => this.describeGroup(name, compiled)),
      audit,
    };
  }

  /** Undefined when no such group is served. */
  readTools(name: string, query: URLSearchParams): ToolPage | undefined {
    const compiled = this.health.compileGroups().get(name);
    if (!compiled) return undefined;
    const plan = this.plans.get(compiled) ?? planExposure(compiled, { exposure: this.exposure });
    this.plans.set(compiled, plan);
    const lacking = this.health.listLackingTools(compiled);
    const tallies = this.readTallies().filter(({ group }) => group === name);
    const perCaller = this.listPerCaller(compiled);
    return readToolPage({ plan, lacking, perCaller, tallies, costs: this.counter.costs.get(name) }, query);
  }

  /** Undefined unless a served group uses an enabled backend of this name. */
  findBackend(name: string): BackendHealth | undefined {
    return this.health.listBackends().find((each) => each.name === name && each.processes[0]?.config.enabled);
  }

  /** Where callers have processes of their own, those restart. An idle one starts at its caller's next call anyway. */
  restart({ name, processes }: BackendHealth): void {
    log.info(`Backend "${name}" is restarted from the status page.`);
    const own = processes.filter((each) => each.isCallersOwn && each.state.kind !== "stopped");
    const common = processes.filter((each) => !each.isCallersOwn && !each.lacksHeaders);
    for (const each of own.length > 0 ? own : common) each.restart();
  }

  private findExposure({ groups }: CompiledGroup): Exposure {
    return this.exposure ?? groups[0]?.exposure ?? "full";
  }

  private listPerCaller({ serversByTopic }: CompiledGroup): string[] {
    return [...serversByTopic.tools].filter((server) => this.runtime.backends.get(server)?.lacksHeaders);
  }

  private describeGroup(name: string, compiled: CompiledGroup): StatusGroup {
    const perCaller = this.listPerCaller(compiled);
    const isCountable = perCaller.length === 0 || compiled.tools.size > 0;
    return {
      name,
      label: toPlainText(name),
      description: toPlainText(compiled.groups[0]?.description ?? ""),
      path: `/groups/${encodeURIComponent(name)}/mcp`,
      tools: compiled.tools.size,
      perCaller: perCaller.map(toPlainText),
      exposure: this.findExposure(compiled),
      tokens: isCountable ? this.counter.costs.get(name)?.byMode : undefined,
      problems: limitMessages(this.health.listProblems(name, compiled)),
    };
  }

  private readTallies(): Tally[] {
    if (!this.runtime.config.recordUsage) return this.unrecorded.unsaved;
    if (this.largeRecord && elapsedMs() < this.largeRecord.until) return this.largeRecord.tallies;
    const tallies = readRecordedTallies(this.runtime);
    if (tallies.length > LARGE_RECORD) this.largeRecord = { tallies, until: elapsedMs() + LARGE_RECORD_INTERVAL_MS };
    return tallies;
  }

  private async readRecentCalls(groups: Map<string, CompiledGroup>): Promise<Status["audit"]> {
    try {
      const { isInGroup, readCalls } = await import("../../reports/calls.ts");
      const logged = await readCalls(this.runtime.config.location.dir, { count: SEARCHED_CALLS });
      const names = [...groups.keys()];
      const ours = logged.filter((call) => names.some((name) => isInGroup(call, name)));
      const whyEmpty =
        logged.length < SEARCHED_CALLS
          ? "No calls yet."
          : `The log's newest ${SEARCHED_CALLS} calls are all to other groups. "mcp-proxy calls <group>" finds older ones.`;
      return { calls: ours.slice(-RECENT_CALLS).reverse().map(cleanCall), whyEmpty };
    } catch (error) {
      return { calls: [], whyEmpty: printable(`The audit log cannot be read. ${explain(error)}`) };
    }
  }
}
