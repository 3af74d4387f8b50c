import { type Command, Option } from "commander";
import { CLIENT_IDS } from "../../config/clients/table.ts";
import { examples, lazily } from "../action.ts";

function withTarget(command: Command): Command {
  return command
    .requiredOption("--client <id>", `one of ${CLIENT_IDS.join(", ")}`)
    .addOption(
      new Option("--scope <scope>", "the user's file, or this project's").choices(["user", "project"]).default("user"),
    )
    .option("--dry-run", "show what would change, and write nothing")
    .option("--json", "print JSON");
}

export function addClientsCommands(program: Command): void {
  program
    .command("import")
    .summary("copy backends from clients and other proxies")
    .description("Copy backends from clients and other proxies. No entry is overwritten, and nothing is started.")
    .argument("[source...]", `a file, or one of ${CLIENT_IDS.join(", ")}; with none, all that can be found`)
    .option("--dry-run", "show what would be copied, and write nothing")
    .option("--json", "print JSON")
    .addHelpText("after", examples("mcp-proxy import", "mcp-proxy import cursor ./servers.json --dry-run"))
    .action(lazily(() => import("../commands/import.ts")));

  withTarget(program.command("install"))
    .summary("add groups to a client")
    .description("Add groups to a client as one server, after a backup of its file.")
    .argument("<group...>", "the groups, merged in this order")
    .option("--replace", "take out the client's own entries for the groups' backends")
    .option("--url <url>", "point the client at a running service instead of starting the proxy")
    .option("--per-backend", "with --url: an entry for each backend, and one for the schemas")
    .addHelpText(
      "after",
      examples(
        "mcp-proxy install triage --client cursor --replace",
        "mcp-proxy install triage --client vscode --url http://127.0.0.1:8000/mcp",
      ),
    )
    .action(lazily(() => import("../commands/install.ts")));

  withTarget(program.command("uninstall"))
    .summary("take groups out of a client")
    .description("Take groups out of a client, and put back the entries that install --replace took out.")
    .argument("<group...>", "the groups, as they were given to install")
    .addHelpText("after", examples("mcp-proxy uninstall triage --client cursor"))
    .action(lazily(() => import("../commands/uninstall.ts")));
}
