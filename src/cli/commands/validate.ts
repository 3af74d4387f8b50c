import type { Command } from "commander";
import { describeDiagnostic } from "../../config/document.ts";
import type { Config, Diagnostic, GroupConfig } from "../../config/model.ts";
import { loadUsers } from "../../config/users.ts";
import type { CompiledGroup } from "../../groups/group.ts";
import { readLockPolicy } from "../../groups/lock/policy.ts";
import { LIST_NAMES } from "../../protocol/catalog.ts";
import { GroupServer } from "../../server/group-server.ts";
import type { Runtime } from "../../server/runtime.ts";
import { plural, toOneLine, toPlainText, withCommas } from "../../system/printable.ts";
import { formatExamples, parseCount, toAction } from "../action.ts";
import { contactBackends, selectBackends, withRuntime } from "../contact.ts";
import { resolveLocation } from "../location.ts";
import { listGroupsInScope } from "../locking.ts";
import { paint, print, printJson, type ReportOptions } from "../output.ts";

export function declareValidate(program: Command): void {
  program
    .command("validate")
    .summary("report every fault in the config")
    .option("--json", "print JSON")
    .description(
      "Report every fault and warning in the config. Exits 1 if there is a fault. Only --live starts anything.",
    )
    .option("--live [backend...]", "also start the backends, or only these, and check the groups against them")
    .option("--max-tokens <n>", "fail if a group's tool list costs more than this", parseCount)
    .addHelpText(
      "after",
      formatExamples(
        "mcp-proxy validate",
        "mcp-proxy validate --live github",
        "mcp-proxy validate --project --live --max-tokens 5000",
      ),
    )
    .action(toAction(run));
}

interface ValidateFlags extends ReportOptions {
  live?: true | string[];
  maxTokens?: number;
}

function toError(message: string): Diagnostic {
  return { severity: "error", message };
}

function toWarning(message: string): Diagnostic {
  return { severity: "warning", message };
}

type ReportFindings = (diagnostics: Iterable<Diagnostic>) => void;

/** The backends that `--live` starts. Loading the config has reported those with a faulty entry already. */
function selectLive(config: Config, live: ValidateFlags["live"]): string[] {
  const names = live ? selectBackends(config, live === true ? [] : live) : [];
  return names.filter((name) => config.backends.get(name)?.launch.type !== "broken");
}

async function checkBackends(runtime: Runtime, names: string[], report: ReportFindings): Promise<void> {
  const onDone = (name: string, failure: string | undefined): void => {
    if (failure) report([toError(failure)]);
    const leftOut = LIST_NAMES.flatMap((list) => runtime.catalogOf(name)?.problems[list] ?? []);
    report(leftOut.map((problem) => toWarning(`Backend "${name}": ${problem}`)));
  };
  await contactBackends(runtime, names, "always", { onDone });
}

async function checkBudget(
  runtime: Runtime,
  group: GroupConfig,
  compiled: CompiledGroup,
  maxTokens: number,
): Promise<Diagnostic[]> {
  const unlisted = [...compiled.serversByTopic.tools].filter((server) => !runtime.catalogOf(server));
  if (unlisted.length > 0) {
    const isPerCaller = unlisted.some((server) => runtime.backends.get(server)?.lacksHeaders);
    const why = isPerCaller ? "which depend on the caller's headers" : "which --live asks for";
    return [
      toError(`Group "${group.name}": its cost is not known without the lists of ${unlisted.join(", ")}, ${why}.`),
    ];
  }
  const { measureCostByMode } = await import("../../groups/exposure/cost.ts");
  const tokens = measureCostByMode(compiled)[group.exposure];
  if (tokens <= maxTokens) return [];
  return [
    toError(`Group "${group.name}" costs ~${withCommas(tokens)} tokens, over the limit of ${withCommas(maxTokens)}.`),
  ];
}

async function checkAll(runtime: Runtime, { live, maxTokens }: ValidateFlags, report: ReportFindings): Promise<void> {
  const { reviewCompiled, reviewEntries } = await import("../../reports/validate.ts");
  const { reviewScripts } = await import("../../reports/scripts.ts");
  const { reviewInstalled } = await import("../../reports/installed.ts");
  const { reviewExclusions } = await import("../../reports/exclusions.ts");
  const { config } = runtime;
  const contacted = selectLive(config, live);
  report(config.diagnostics);
  report(loadUsers(config.location.dir).diagnostics);
  const locks = readLockPolicy(runtime);
  report(locks?.faults.map(toError) ?? []);
  report(locks?.listWarnings().map(toWarning) ?? []);
  for (const group of config.groups.values()) report([...reviewEntries(group), ...reviewScripts(group)]);
  await checkBackends(runtime, contacted, report);
  report(reviewInstalled(config, runtime));
  const inScope = listGroupsInScope(config);
  for (const group of config.groups.values()) {
    if (group.faults.length > 0) continue;
    const { compiled } = new GroupServer(runtime, [group.name]);
    // Snapshots may be out of date, so what is found in them is only a warning.
    const isLive = live === true || (live !== undefined && compiled.servers.every((name) => contacted.includes(name)));
    const fromLists = [...compiled.diagnostics, ...reviewCompiled(compiled)];
    report(isLive ? fromLists : fromLists.map((each): Diagnostic => ({ ...each, severity: "warning" })));
    const hasBudget = maxTokens !== undefined && inScope.includes(group) && (!group.builtIn || inScope.length === 1);
    if (hasBudget) report(await checkBudget(runtime, group, compiled, maxTokens));
  }
  report(reviewExclusions(config, (server) => runtime.catalogOf(server)));
}

function printDiagnostic({ severity, at, message }: Diagnostic): void {
  const label = paint(severity === "error" ? "red" : "yellow", `${severity}:`);
  print(`${at ? `${toOneLine(at)}: ` : ""}${label} ${toPlainText(message).replaceAll("\n", "\n  ")}`);
}

function run(options: ValidateFlags): Promise<void> {
  return withRuntime(resolveLocation(options), async (runtime) => {
    const found = new Map<string, Diagnostic>();
    await checkAll(runtime, options, (diagnostics) => {
      for (const diagnostic of diagnostics) {
        const key = describeDiagnostic(diagnostic);
        if (found.has(key)) continue;
        found.set(key, diagnostic);
        if (!options.json) printDiagnostic(diagnostic);
      }
    });
    const diagnostics = [...found.values()];
    const errors = diagnostics.filter(({ severity }) => severity === "error").length;
    if (errors > 0) process.exitCode = 1;
    if (options.json) return printJson({ valid: errors === 0, diagnostics });
    const { backends, groups } = runtime.config;
    const written = [...groups.values()].filter((group) => !group.builtIn);
    const size = `${plural(backends.size, "backend")}, ${plural(written.length, "group")}`;
    const warnings = plural(diagnostics.length - errors, "warning");
    print(errors > 0 ? `${plural(errors, "error")}, ${warnings}.` : `The config is valid: ${size}, ${warnings}.`);
  });
}
