import type { Command } from "commander";
import { examples, lazily } from "../action.ts";

export function addTokenCommands(program: Command): void {
  program
    .command("token")
    .summary("print the HTTP service's token")
    .description("Print the token of the HTTP service: MCP_PROXY_TOKEN, or else one that is made once and stored.")
    .argument("[group]", "print a token that opens only /groups/<group>/mcp")
    .option("--link", "print a one-time link to the status page of the running service")
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      examples(
        'curl -H "Authorization: Bearer $(mcp-proxy token)" http://127.0.0.1:8000/metrics',
        "mcp-proxy token standard_tools",
        "mcp-proxy token --link",
      ),
    )
    .action(lazily(() => import("../commands/token.ts")));
}
