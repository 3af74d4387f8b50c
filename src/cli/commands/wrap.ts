import type { Command } from "commander";
import { Pool } from "../../backend/pool.ts";
import { registerValues } from "../../config/credentials.ts";
import { ALL } from "../../config/groups.ts";
import type { Config, ConfigLocation } from "../../config/model.ts";
import { buildWrappedConfig } from "../../config/wrapped.ts";
import { Runtime } from "../../server/runtime.ts";
import { ProxyError } from "../../system/error.ts";
import { collectRepeated, formatExamples, toAction } from "../action.ts";
import { DASHES_HINT, expandHeaders, splitCommand } from "../backend-arguments.ts";
import { resolveLocation } from "../location.ts";
import { isHttp, type ServeFlags, serveRuntime } from "../serve-runtime.ts";
import { addServeOptions } from "./serve.ts";

export function declareWrap(program: Command): void {
  addServeOptions(program.command("wrap"))
    .summary("serve all of one server, with no config")
    .description("Serve all of one server under its own names. It gets this process's whole environment.")
    .usage("[options] -- <command...> | <url>")
    .argument("<command...>", "a command line, or a URL")
    .option(
      "--header <line>",
      "send this 'Name: value' header to a URL; ${VAR} is expanded (repeatable)",
      collectRepeated,
    )
    .showSuggestionAfterError(false)
    .showHelpAfterError(DASHES_HINT)
    .addHelpText(
      "after",
      formatExamples(
        "mcp-proxy wrap --exposure compact -- npx -y @modelcontextprotocol/server-memory",
        "mcp-proxy wrap https://mcp.example.com/mcp",
      ),
    )
    .action(toAction(run));
}

function buildCommandConfig(given: string[], location: ConfigLocation): Config {
  const line = splitCommand(given);
  const words = [line.command, ...line.args];
  // As in a shell, assignments before the program are its environment.
  const start = words.findIndex((word) => !/^[A-Za-z_]\w*=/.test(word));
  const [command, ...args] = start < 0 ? [] : words.slice(start);
  if (!command) throw new ProxyError("usage", "There is no command to wrap.");
  const assigned = Object.fromEntries(words.slice(0, start).map((word) => word.split(/=(.*)/s)));
  registerValues(assigned);
  return buildWrappedConfig({ command, args }, { ...location, env: { ...location.env, ...assigned } });
}

async function run(words: string[], options: ServeFlags & { header?: string[] }): Promise<void> {
  const location = resolveLocation(options);
  const [url = ""] = words;
  const isUrl = words.length === 1 && /^https?:\/\//i.test(url);
  if (options.header && !isUrl) throw new ProxyError("usage", "--header goes with a URL, not with a command.");
  const config = isUrl
    ? buildWrappedConfig({ url, headers: expandHeaders(options.header ?? [], location) }, location)
    : buildCommandConfig(words, location);
  await serveRuntime(new Runtime(config, new Pool(isHttp(options))), [ALL], options);
}
