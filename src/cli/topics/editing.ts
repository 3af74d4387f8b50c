import { type Command, Option } from "commander";
import { examples, lazily, repeated } from "../action.ts";

export function addEditingCommands(program: Command): void {
  program
    .command("add")
    .summary("add tools to a group")
    .description(
      "Add tools to a group, which is made if it is new. With --project, the project's groups.json is edited.",
    )
    .argument("<group>")
    .argument("<server/tool...>", "a backend's name, a slash and a tool's name; * matches any text in either")
    .addHelpText(
      "after",
      examples(
        "mcp-proxy add triage github/get_issue github/create_issue",
        "mcp-proxy add triage 'github/list_*'       quote a pattern, or the shell expands it",
        "mcp-proxy add research 'my docs/*'         every tool of one backend",
      ),
    )
    .action(lazily(() => import("../commands/add.ts")));

  program
    .command("remove")
    .summary("remove tools from a group, or the whole group")
    .description(
      "Remove tools from a group, or the whole group when no tool is named. A tool that one of the group's patterns " +
        "would still bring in is added to its excludeTools.",
    )
    .argument("<group>")
    .argument("[server/tool...]", "a pattern removes the entry written just so, or else every entry that it matches")
    .addHelpText(
      "after",
      examples(
        "mcp-proxy remove triage github/create_issue",
        "mcp-proxy remove triage 'github/*'",
        "mcp-proxy remove triage                    the whole group",
      ),
    )
    .action(lazily(() => import("../commands/remove.ts")));

  program
    .command("add-backend")
    .summary("add a server, by its URL or its command")
    .description("Add a backend. Nothing is started, and ${VARIABLES} are saved as they are written.")
    .usage("[options] <name> (<url> | -- <command...>)")
    .argument("<name>")
    .argument("<url-or-command...>", "a URL, or a command and its arguments after --")
    .option("-e, --env <KEY=value>", "a variable for the command (repeatable)", repeated)
    .option("--cwd <dir>", "the folder to run the command in")
    .option("-H, --header <'Name: value'>", "a header for the URL (repeatable)", repeated)
    .addOption(new Option("--transport <type>", "the URL's transport; found out by default").choices(["http", "sse"]))
    .addHelpText(
      "after",
      examples(
        "mcp-proxy add-backend files -- npx -y @modelcontextprotocol/server-filesystem ~/notes",
        "mcp-proxy add-backend search --env 'API_KEY=${SEARCH_KEY}' -- uvx search-server",
        "mcp-proxy add-backend docs https://example.com/mcp --header 'Authorization: Bearer ${DOCS_TOKEN}'",
      ),
    )
    .action(lazily(() => import("../commands/add-backend.ts")));

  program
    .command("remove-backend")
    .summary("remove a server")
    .description("Remove a backend. Groups keep their entries for it, rules and all, unless --prune is given.")
    .argument("<name>")
    .option("--prune", "also remove the groups' entries that name it, even when the backend is gone already")
    .addHelpText("after", examples("mcp-proxy remove-backend search", "mcp-proxy remove-backend search --prune"))
    .action(lazily(() => import("../commands/remove-backend.ts")));
}
