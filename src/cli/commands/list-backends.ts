import type { Command } from "commander";
import type { Backend } from "../../backend/backend.ts";
import { toOneLine } from "../../system/printable.ts";
import { toAction } from "../action.ts";
import { requireReadable, withRuntime } from "../contact.ts";
import { resolveLocation } from "../location.ts";
import { formatHeadedTable, paint, print, printJson, printWarning, type ReportOptions } from "../output.ts";

export function declareListBackends(program: Command): void {
  program
    .command("list-backends")
    .summary("list the backends")
    .option("--json", "print JSON")
    .description("List the backends and what their snapshots hold. Nothing is started.")
    .action(toAction(run));
}

const LAUNCH_WIDTH = 100;

function describeStatus({ config, cache }: Backend): string {
  if (!config.enabled) return "disabled";
  if (config.perCaller) return "per caller";
  if (config.launch.type === "broken") return "faulty";
  if (cache.file.lastStartFailed) return "last start failed";
  return cache.catalog ? "listed" : "not listed yet";
}

async function run(options: ReportOptions): Promise<void> {
  const { clipLine } = await import("../../system/columns.ts");
  return withRuntime(resolveLocation(options), async (runtime) => {
    requireReadable(runtime.config);
    const backends = [...runtime.backends.values()].map((backend) => {
      const { name, enabled, display, perCaller } = backend.config;
      const { launch } = perCaller ?? backend.config;
      const { tools, resources, prompts } = backend.catalog ?? {};
      const fault = enabled && launch.type === "broken" ? launch.reason : undefined;
      const counts = { tools: tools?.length, resources: resources?.length, prompts: prompts?.length };
      return { name, enabled, type: launch.type, launch: display, status: describeStatus(backend), fault, ...counts };
    });
    if (options.json) return printJson(backends);
    if (backends.length === 0)
      return print('There are no backends yet. "mcp-proxy import" copies them from your clients.');
    const rows = backends.map(({ name, status, tools, launch }) => [
      toOneLine(name),
      status === "faulty" || status === "last start failed" ? paint("red", status) : status,
      String(tools ?? "-"),
      clipLine(toOneLine(launch), LAUNCH_WIDTH),
    ]);
    print(await formatHeadedTable(["Backend", "Status", "Tools", "Command or URL"], rows, "llr"));
    for (const { name, fault } of backends) if (fault) printWarning(`Backend "${name}": ${fault}`);
  });
}
