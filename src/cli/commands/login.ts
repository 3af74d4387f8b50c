import { createInterface } from "node:readline";
import type { Command } from "commander";
import { toOneLine } from "../../system/printable.ts";
import { formatExamples, parsePort, toAction } from "../action.ts";
import type { GlobalOptions } from "../location.ts";
import { findLoginTarget } from "../login-target.ts";
import { paint, print } from "../output.ts";

export function declareLogin(program: Command): void {
  program
    .command("login")
    .description("log in to a remote backend by OAuth")
    .argument("<backend>", "a backend's name, or a URL")
    .option("--no-browser", "only print the address to open")
    .option("--scope <scopes...>", "the scopes to ask for, in place of oauth.scopes and the server's choice")
    .option(
      "--port <port>",
      "the port of the redirect URI, in place of 28641 or the one in oauth.redirectUri",
      parsePort,
    )
    .addHelpText(
      "after",
      formatExamples(
        "mcp-proxy login tracker",
        "mcp-proxy login https://mcp.example.com/mcp     for a server that you wrap",
        "mcp-proxy login tracker --no-browser            over SSH: open the address elsewhere, paste the answer",
      ),
    )
    .action(toAction(run));
}

interface LoginFlags extends GlobalOptions {
  browser: boolean;
  scope?: string[];
  port?: number;
}

function printNotice(...lines: string[]): void {
  process.stderr.write(`${lines.join("\n")}\n`);
}

async function run(target: string, options: LoginFlags): Promise<void> {
  const { login } = await import("../../backend/oauth/login.ts");
  const { openBrowser } = await import("../../backend/oauth/browser.ts");
  const { backend, atUrl } = findLoginTarget(target, options);
  const name = toOneLine(backend.name);
  const sharers = toOneLine(atUrl.map((each) => each.name).join(", "));
  if (sharers) printNotice(`The login of a URL also serves each backend there that has none of its own: ${sharers}.`);
  // A terminal's own line editing would cut a long address short: at 1,024 characters on macOS.
  const terminal = Boolean(process.stdin.isTTY && process.stderr.isTTY);
  const input = createInterface({ input: process.stdin, output: process.stderr, terminal, prompt: "" });
  const interruption = new AbortController();
  input.on("SIGINT", () => interruption.abort());
  const lines = input[Symbol.asyncIterator]();
  const pasted = async (): Promise<string> => {
    const { value, done } = await lines.next();
    if (done) throw new Error("Nothing more will be pasted.");
    return value;
  };
  const onUrl = (url: string): void => {
    // The URL is printed as it is: parsing escaped its control characters, and masking could hide its client id.
    print(`To log in to ${name}, open:`, "", `  ${url}`, "");
    print("On another machine the browser ends at a page that does not load. Paste that page's address here.");
    if (!options.browser) return;
    void openBrowser(url).then(
      (opened) => opened || printNotice("No browser could be started, so open the address yourself."),
    );
  };
  try {
    const { scope, advice } = await login(backend, {
      onUrl,
      pasted,
      onProblem: printNotice,
      signal: interruption.signal,
      port: options.port,
      scopes: options.scope,
    });
    print(`${paint("green", "Logged in")} to ${name}${scope ? ` (scope: ${toOneLine(scope)})` : ""}.`);
    if (advice) printNotice(advice);
  } finally {
    input.close();
    process.stdin.destroy();
  }
}
