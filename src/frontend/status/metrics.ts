import { isFailure, type Outcome } from "../../protocol/outcome.ts";
import { PRODUCT } from "../../system/product.ts";
import { redactServiceSecrets } from "../../system/secrets.ts";
import type { ServiceState } from "../http/context.ts";
import { type BackendHealth, FAULT_KINDS, type Health, type LackingTool, needsLogin } from "./health.ts";

// https://prometheus.io/docs/instrumenting/exposition_formats/#text-based-format

const BUCKET_SECONDS = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300, Number.POSITIVE_INFINITY];
const STATES: BackendHealth["state"]["kind"][] = ["stopped", "starting", "ready", "failed", "disabled", "missing"];
const LACKING_CAUSES: LackingTool["cause"][] = ["withheld", "disabled", "missing", "faulty", "unlisted"];

type OutcomeLabel = "ok" | "error" | "refused" | "cancelled";
type Labels = Record<string, string>;
type Sample = [labels: Labels, value: number, suffix?: string];

/** One backend's calls. Tools go by the backend's own names, which are the same on every path. */
class CallMetrics {
  private readonly tools = new Map<string, Record<OutcomeLabel, number>>();
  private readonly buckets = BUCKET_SECONDS.map(() => 0);
  private seconds = 0;

  add(tool: string, outcome: OutcomeLabel, seconds: number): void {
    const counts = this.tools.get(tool) ?? { ok: 0, error: 0, refused: 0, cancelled: 0 };
    this.tools.set(tool, counts);
    counts[outcome]++;
    (this.buckets[BUCKET_SECONDS.findIndex((bound) => seconds <= bound)] as number)++;
    this.seconds += seconds;
  }

  listCounts(backend: string): Sample[] {
    return [...this.tools].flatMap(([tool, counts]) =>
      Object.entries(counts).map(([outcome, count]): Sample => [{ backend, tool, outcome }, count]),
    );
  }

  listDurations(backend: string): Sample[] {
    let count = 0;
    const buckets = BUCKET_SECONDS.map((bound, i): Sample => {
      count += this.buckets[i] as number;
      return [{ backend, le: Number.isFinite(bound) ? String(bound) : "+Inf" }, count, "_bucket"];
    });
    return [...buckets, [{ backend }, this.seconds, "_sum"], [{ backend }, count, "_count"]];
  }
}

function labelOutcome(outcome: Outcome | undefined): OutcomeLabel {
  if (!outcome) return "cancelled";
  if (outcome.isRefusal) return "refused";
  return isFailure(outcome) ? "error" : "ok";
}

function formatLabels(labels: Labels): string {
  const pairs = Object.entries(labels).map(
    ([name, value]) => `${name}="${redactServiceSecrets(value).replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`,
  );
  return pairs.length > 0 ? `{${pairs.join(",")}}` : "";
}

function formatFamily(name: string, type: string, help: string, samples: Sample[]): string {
  const lines = samples.map(([labels, value, suffix = ""]) => `${name}${suffix}${formatLabels(labels)} ${value}\n`);
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}

function formatGauge(name: string, help: string, value: number | Sample[]): string {
  return formatFamily(name, "gauge", help, typeof value === "number" ? [[{}, value]] : value);
}

/** The service's state, and what it has done since it started, for Prometheus. */
export class Metrics {
  /** A backend's counters stay when it is disabled or removed, so that sums over backends never fall. */
  private readonly calls = new Map<string, CallMetrics>();

  constructor(
    private readonly health: Health,
    private readonly service: ServiceState,
  ) {
    health.runtime.observers.add((route, _args, outcome, ms) =>
      this.openCalls(route.server).add(route.originalName, labelOutcome(outcome), ms / 1000),
    );
  }

  render(): string {
    const backends = this.health.listBackends();
    for (const { name } of backends) this.openCalls(name);
    const families = [this.formatService(), this.formatCalls(), this.formatBackends(backends), this.formatGroups()];
    return families.flat().join("");
  }

  private formatService(): string[] {
    const { sessions, responses, isDraining } = this.service;
    const faults = this.health.listFaults();
    const faultCounts = FAULT_KINDS.map(
      (kind): Sample => [{ kind }, faults.filter((each) => each.kind === kind).length],
    );
    const { user, system } = process.cpuUsage();
    return [
      formatGauge("mcp_proxy_info", "The running version.", [[{ version: PRODUCT.version }, 1]]),
      formatGauge("mcp_proxy_ready", "1 while /readyz answers 200.", Number(faults.length === 0 && !isDraining)),
      formatGauge("mcp_proxy_config_faults", "Parts of the files on disk that are not in use.", faultCounts),
      formatGauge("mcp_proxy_sessions", "Open sessions of legacy clients.", sessions.size),
      formatGauge("mcp_proxy_open_responses", "Streams, and requests not yet answered.", responses.streams.length),
      formatGauge(
        "process_resident_memory_bytes",
        "Resident memory, without the backends'.",
        process.memoryUsage.rss(),
      ),
      formatGauge("process_start_time_seconds", "When the process started.", Math.round(performance.timeOrigin / 1000)),
      formatFamily("process_cpu_seconds_total", "counter", "Processor time used.", [[{}, (user + system) / 1e6]]),
    ];
  }

  private formatCalls(): string[] {
    const counts = [...this.calls].flatMap(([backend, calls]) => calls.listCounts(backend));
    const durations = [...this.calls].flatMap(([backend, calls]) => calls.listDurations(backend));
    return [
      formatFamily("mcp_proxy_tool_calls_total", "counter", "Tool calls that ended.", counts),
      formatFamily("mcp_proxy_tool_call_duration_seconds", "histogram", "How long tool calls took.", durations),
    ];
  }

  private formatBackends(backends: BackendHealth[]): string[] {
    const states = backends.flatMap(({ name, state }) =>
      STATES.map((kind): Sample => [{ backend: name, state: kind }, Number(state.kind === kind)]),
    );
    const format = (name: string, help: string, read: (backend: BackendHealth) => number | boolean): string => {
      const samples = backends.map((backend): Sample => [{ backend: backend.name }, Number(read(backend))]);
      return formatGauge(`mcp_proxy_backend_${name}`, help, samples);
    };
    return [
      formatGauge("mcp_proxy_backend_state", "1 for the state that a backend is in.", states),
      format("needs_login", "1 when a backend has failed for want of a login.", needsLogin),
      format("failed_processes", "Callers' own processes that have failed.", (each) => each.failedProcesses),
      format("calls_in_flight", "Requests that a backend has yet to answer.", (each) => each.callsInFlight),
    ];
  }

  private formatGroups(): string[] {
    const groups = [...this.health.compileGroups()];
    const tools = groups.flatMap(([group, compiled]): Sample[] => {
      const lacking = this.health.listLackingTools(compiled);
      const count = (state: string): Sample => [
        { group, state },
        lacking.filter(({ cause }) => cause === state).length,
      ];
      return [[{ group, state: "served" }, compiled.tools.size], ...LACKING_CAUSES.map(count)];
    });
    const problems = groups.map(
      ([group, compiled]): Sample => [{ group }, this.health.listProblems(group, compiled).length],
    );
    return [
      formatGauge("mcp_proxy_group_tools", "A group's tools that are served, and those that are not, by cause.", tools),
      formatGauge("mcp_proxy_group_problems", "Causes for which a group serves less than it should.", problems),
    ];
  }

  private openCalls(backend: string): CallMetrics {
    const calls = this.calls.get(backend) ?? new CallMetrics();
    this.calls.set(backend, calls);
    return calls;
  }
}
