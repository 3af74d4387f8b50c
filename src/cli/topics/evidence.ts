import type { Command } from "commander";
import { examples, lazily } from "../action.ts";

export function addEvidenceCommands(program: Command): void {
  program
    .command("usage")
    .summary("show what is called, what fails, and what only costs tokens")
    .description("Show each tool's calls, failures, latency and result size, from the local usage record.")
    .argument("[group]", "one group; by default, every group that has had calls")
    .option("--json", "print JSON")
    .action(lazily(() => import("../commands/usage.ts")));

  program
    .command("suggest")
    .summary("propose the lean group that the usage record supports")
    .description("Propose a group of only the tools that were called, without the optional parameters that never were.")
    .argument("<group>")
    .option("--write <new group>", "save the proposal as a new group")
    .option("--json", "print JSON")
    .addHelpText("after", examples("mcp-proxy suggest all", "mcp-proxy suggest all --write lean"))
    .action(lazily(() => import("../commands/suggest.ts")));

  program
    .command("lock")
    .summary("hold groups to the tool definitions that backends give now")
    .description(
      "Record the backends' definitions in groups.lock.json. A tool that changes later is withheld until you lock again.",
    )
    .argument("[group...]", "by default, every group")
    .option("--remove", "unlock the groups instead")
    .option("--json", "print JSON")
    .action(lazily(() => import("../commands/lock.ts")));

  program
    .command("diff")
    .summary("show how backends differ from the lock")
    .description("Ask the backends and show what changed since the groups were locked. Exits 1 if anything did.")
    .argument("[group...]", "by default, every locked group")
    .option("--json", "print JSON")
    .action(lazily(() => import("../commands/diff.ts")));
}
