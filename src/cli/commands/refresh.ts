import type { Command } from "commander";
import { countByTopic, describeCounts } from "../../protocol/catalog.ts";
import { toOneLine, toPlainText } from "../../system/printable.ts";
import { toAction } from "../action.ts";
import { contactBackends, requireReadable, selectBackends, withRuntime } from "../contact.ts";
import { resolveLocation } from "../location.ts";
import { paint, print, printJson, type ReportOptions } from "../output.ts";

export function declareRefresh(program: Command): void {
  program
    .command("refresh")
    .summary("renew backends' snapshots")
    .option("--json", "print JSON")
    .description("Start backends and renew the snapshots of their lists.")
    .argument("[backend...]", "by default, every enabled one")
    .action(toAction(run));
}

async function run(named: string[], options: ReportOptions): Promise<void> {
  const { formatTable } = await import("../../system/columns.ts");
  return withRuntime(resolveLocation(options), async (runtime) => {
    requireReadable(runtime.config);
    const names = selectBackends(runtime.config, named);
    const failures = await contactBackends(runtime, names, "always", { forAnyFolder: true });
    for (const name of names) {
      const file = runtime.backends.get(name)?.cache.file;
      await file?.settled();
      if (file?.failure) failures.set(name, file.failure);
    }
    if (failures.size > 0) process.exitCode = 1;
    const results = names.map((name) => ({
      backend: name,
      error: failures.get(name),
      ...countByTopic(runtime.catalogOf(name)),
    }));
    if (options.json) return printJson(results);
    if (results.length === 0) return print("There are no enabled backends that keep a snapshot.");
    const rows = results.map(({ backend, error, ...counts }) =>
      error
        ? [paint("red", "FAIL"), toOneLine(backend)]
        : [paint("green", "ok"), toOneLine(backend), describeCounts(counts)],
    );
    print(formatTable(rows));
    for (const failure of failures.values()) process.stderr.write(`\n${toPlainText(failure)}\n`);
  });
}
