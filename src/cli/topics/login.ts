import type { Command } from "commander";
import { examples, lazily, port } from "../action.ts";

export function addLoginCommands(program: Command): void {
  program
    .command("login")
    .description("log in to a remote backend by OAuth")
    .argument("<backend>", "a backend's name, or a URL")
    .option("--no-browser", "only print the address to open")
    .option("--scope <scopes...>", "the scopes to ask for, in place of oauth.scopes and the server's choice")
    .option("--port <port>", "the port of the redirect URI, http://127.0.0.1:<port>/callback", port)
    .addHelpText(
      "after",
      examples(
        "mcp-proxy login tracker",
        "mcp-proxy login https://mcp.example.com/mcp     for a server that you wrap",
        "mcp-proxy login tracker --no-browser            over SSH: open the address elsewhere, paste the answer",
      ),
    )
    .action(lazily(() => import("../commands/login.ts")));
  program
    .command("logout")
    .description("delete and revoke a remote backend's tokens")
    .argument("<backend>", "a backend's name, or a URL")
    .action(lazily(() => import("../commands/logout.ts")));
}
