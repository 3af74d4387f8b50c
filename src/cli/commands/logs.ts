import type { Command } from "commander";
import { readOutputLog } from "../../backend/output-log.ts";
import { describeDiagnostic } from "../../config/document.ts";
import { loadConfig } from "../../config/load.ts";
import { createUnknownNameError } from "../../config/select-groups.ts";
import { toOneLine } from "../../system/printable.ts";
import { parseCount, toAction } from "../action.ts";
import { resolveLocation } from "../location.ts";
import { paint, print, printJson, printWarning, type ReportOptions } from "../output.ts";

export function declareLogs(program: Command): void {
  program
    .command("logs")
    .summary("show what backends printed, and why they stopped")
    .option("--json", "print JSON")
    .description("Show the end of what backends printed, and why they stopped. Secrets are masked.")
    .argument("[backend]", "by default, all of them")
    .option("-n, --lines <n>", "lines for each backend (default: 50 for one, 10 for all)", parseCount)
    .action(toAction(run));
}

function run(backend: string | undefined, options: ReportOptions & { lines?: number }): void {
  const { backends, groups, location } = loadConfig(resolveLocation(options));
  const count = Math.max(1, options.lines ?? (backend === undefined ? 10 : 50));
  const logs = (backend === undefined ? [...backends.keys()] : [backend]).map((name) => ({
    backend: name,
    lines: readOutputLog(location.dir, name, count),
  }));
  // A backend or group with a faulty entry has never started, so the fault is shown in place of a log.
  for (const fault of new Set([...groups.values()].flatMap(({ faults }) => faults)))
    printWarning(describeDiagnostic(fault));
  for (const { name, enabled, launch, perCaller } of logs.flatMap((each) => backends.get(each.backend) ?? []))
    if (enabled && !perCaller && launch.type === "broken")
      printWarning(`Backend "${name}" cannot start: ${launch.reason}`);
  const written = logs.filter(({ lines }) => lines.length > 0);
  // A wrapped or a removed backend is in no config, and may still have a log.
  if (backend !== undefined && !backends.has(backend) && written.length === 0)
    throw createUnknownNameError("backend", backend, backends.keys(), location);
  if (options.json) printJson(logs);
  else if (written.length === 0) print("Nothing is logged yet.");
  else if (backend !== undefined) print(written.flatMap(({ lines }) => lines));
  else {
    const blocks = written.map(({ backend: name, lines }) => [paint("bold", toOneLine(name)), ...lines].join("\n  "));
    print(blocks.join("\n\n"));
  }
}
