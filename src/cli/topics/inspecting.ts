import { type Command, InvalidArgumentError, Option } from "commander";
import { EXPOSURES } from "../../config/model.ts";
import { examples, lazily } from "../action.ts";

function count(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

export function addInspectingCommands(program: Command): void {
  const reporting = (name: string, summary: string): Command =>
    program.command(name).summary(summary).option("--json", "print JSON");

  reporting("list-groups", "list the groups")
    .description("List the groups. Nothing is started.")
    .action(lazily(() => import("../commands/list-groups.ts")));

  reporting("describe-group", "show groups as the agent sees them, with token costs")
    .description(
      "Show each tool as the agent sees it, its tokens before and after, the cost of each mode, and fallback chains.",
    )
    .argument("<group...>", "merged as serve would merge them")
    .addOption(new Option("--exposure <mode>", "show this mode in place of the group's own").choices(EXPOSURES))
    .addHelpText(
      "after",
      examples("mcp-proxy describe-group all", "mcp-proxy describe-group triage --exposure compact"),
    )
    .action(lazily(() => import("../commands/describe-group.ts")));

  reporting("list-backends", "list the backends")
    .description("List the backends and what their snapshots hold. Nothing is started.")
    .action(lazily(() => import("../commands/list-backends.ts")));

  reporting("validate", "report every fault in the config")
    .description(
      "Report every fault and warning in the config. Exits 1 if there is a fault. Only --live starts anything.",
    )
    .option("--live", "also check entries and mappings against the backends")
    .option("--max-tokens <n>", "fail if a group's tool list costs more than this", count)
    .addHelpText("after", examples("mcp-proxy validate", "mcp-proxy validate --project --live --max-tokens 5000"))
    .action(lazily(() => import("../commands/validate.ts")));

  reporting("config-path", "print the config folder")
    .description("Print the config folder.")
    .option("-v, --verbose", "print every file and folder in use")
    .action(lazily(() => import("../commands/config-path.ts")));

  reporting("logs", "show what backends printed, and why they stopped")
    .description("Show the end of what backends printed, and why they stopped. Secrets are masked.")
    .argument("[backend]", "by default, all of them")
    .option("-n, --lines <n>", "lines for each backend (default: 50 for one, 10 for all)", count)
    .action(lazily(() => import("../commands/logs.ts")));

  reporting("refresh", "renew backends' snapshots")
    .description("Start backends and renew the snapshots of their lists.")
    .argument("[backend...]", "by default, every enabled one")
    .action(lazily(() => import("../commands/refresh.ts")));

  program
    .command("clear-cache")
    .summary("drop snapshots and stored summaries")
    .description("Drop every snapshot and stored summary. Config, locks, logins and usage stay.")
    .action(lazily(() => import("../commands/clear-cache.ts")));
}
