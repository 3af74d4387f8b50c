import { type Command, Option } from "commander";
import { EXPOSURES } from "../../config/model.ts";
import { examples, lazily, port, repeated } from "../action.ts";

function withServeOptions(command: Command): Command {
  return command
    .addOption(new Option("--exposure <mode>", "how much of each tool is listed").choices(EXPOSURES))
    .addOption(
      new Option("--transport <kind>", "stdio by default; the others all mean HTTP").choices([
        "stdio",
        "http",
        "sse",
        "streamable-http",
      ]),
    )
    .option("--host <address>", "HTTP: the address to listen on (default: 127.0.0.1)")
    .option("--port <number>", "HTTP: the port, or 0 for any free one (default: 8000)", port)
    .option("--allow-host <host>", "HTTP: accept this Host and Origin too (repeatable)", repeated)
    .option("--no-auth", "HTTP: ask for no token (loopback only)");
}

export function addServingCommands(program: Command): void {
  withServeOptions(program.command("serve"))
    .summary("serve groups as one MCP server")
    .description("Serve one or more groups as one MCP server. For a name that two groups use, the first wins.")
    .argument("<group...>", 'groups from groups.json, or "all"')
    .option("--shared", "share backends with other clients through the daemon")
    .addHelpText(
      "after",
      examples(
        "mcp-proxy serve standard_tools",
        "mcp-proxy serve all --exposure search",
        "mcp-proxy serve team --transport http --port 8000",
      ),
    )
    .action(lazily(() => import("../commands/serve.ts")));

  withServeOptions(program.command("wrap"))
    .summary("serve all of one server, with no config")
    .description("Serve all of one server under its own names. It gets this process's whole environment.")
    .usage("[options] -- <command...> | <url>")
    .argument("<command...>", "a command line, or a URL")
    .option("--header <line>", "send this 'Name: value' header to a URL; ${VAR} is expanded (repeatable)", repeated)
    .addHelpText(
      "after",
      examples(
        "mcp-proxy wrap --exposure compact -- npx -y @modelcontextprotocol/server-memory",
        "mcp-proxy wrap https://mcp.example.com/mcp",
      ),
    )
    .action(lazily(() => import("../commands/wrap.ts")));
}
