import { Command, Option } from "commander";
import { errnoOf } from "../system/error.ts";
import { LOG_LEVELS, setLogLevel } from "../system/log.ts";
import { didYouMean } from "../system/nearest.ts";
import { toOneLine } from "../system/printable.ts";
import { PRODUCT } from "../system/product.ts";
import { formatExamples } from "./action.ts";
import { declareAdd } from "./commands/add.ts";
import { declareAddBackend } from "./commands/add-backend.ts";
import { declareAdmin } from "./commands/admin.ts";
import { declareCalls } from "./commands/calls.ts";
import { declareClearCache } from "./commands/clear-cache.ts";
import { declareConfigPath } from "./commands/config-path.ts";
import { declareDescribeGroup } from "./commands/describe-group.ts";
import { declareDiff } from "./commands/diff.ts";
import { declareImport } from "./commands/import.ts";
import { declareInstall } from "./commands/install.ts";
import { declareListBackends } from "./commands/list-backends.ts";
import { declareListGroups } from "./commands/list-groups.ts";
import { declareLock } from "./commands/lock.ts";
import { declareLogin } from "./commands/login.ts";
import { declareLogout } from "./commands/logout.ts";
import { declareLogs } from "./commands/logs.ts";
import { declareRefresh } from "./commands/refresh.ts";
import { declareRemove } from "./commands/remove.ts";
import { declareRemoveBackend } from "./commands/remove-backend.ts";
import { declareServe } from "./commands/serve.ts";
import { declareSuggest } from "./commands/suggest.ts";
import { declareToken } from "./commands/token.ts";
import { declareUninstall } from "./commands/uninstall.ts";
import { declareUsage } from "./commands/usage.ts";
import { declareUser } from "./commands/user.ts";
import { declareValidate } from "./commands/validate.ts";
import { declareWrap } from "./commands/wrap.ts";

/**
 * Every command, under its heading in `--help`. All of these files load for any command, so each one keeps its heavy
 * dependencies behind `import()`: the tokenizer, Ink, OAuth, the file editors, and system/columns.ts, whose emoji
 * pattern alone takes 10 ms to compile.
 */
const COMMANDS = {
  Serve: [declareServe, declareWrap],
  Curate: [declareAdmin, declareAdd, declareRemove, declareAddBackend, declareRemoveBackend],
  Clients: [declareImport, declareInstall, declareUninstall],
  Inspect: [
    declareListGroups,
    declareDescribeGroup,
    declareListBackends,
    declareValidate,
    declareConfigPath,
    declareLogs,
    declareRefresh,
    declareClearCache,
  ],
  Evidence: [declareUsage, declareCalls, declareSuggest, declareLock, declareDiff],
  Access: [declareLogin, declareLogout, declareToken, declareUser],
};

export function createProgram(): Command {
  const program = new Command(PRODUCT.name)
    .description("Choose an agent's MCP tools, set what calls may do, and see what happened, in any client.")
    .version(PRODUCT.version)
    .option("--config-dir <dir>", "the config folder (or set MCP_PROXY_CONFIG_DIR)")
    .option("--project", "lay the nearest .mcp-proxy over the config folder")
    .option("--project-dir <dir>", "lay this folder over the config folder")
    .addOption(new Option("--log-level <level>", "what goes to stderr (or set LOG_LEVEL)").choices(LOG_LEVELS))
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError("(add --help for usage)")
    .exitOverride((error) => process.exit(error.exitCode === 0 ? 0 : 2))
    .hook("preAction", (root) => setLogLevel(root.opts().logLevel))
    .addHelpText(
      "after",
      formatExamples(
        "mcp-proxy admin                    import your servers and pick tools",
        "mcp-proxy describe-group all       see what every tool costs",
        "mcp-proxy serve standard_tools     what a client's config runs",
      ),
    );
  for (const [heading, declarations] of Object.entries(COMMANDS)) {
    program.commandsGroup(`${heading}:`);
    for (const declare of declarations) declare(program);
  }
  // commander suggests a command only for a typo, and not for a part of its name.
  program.on("command:*", ([name]) => {
    const names = program.commands.map((command) => command.name());
    program.error(toOneLine(`error: There is no command "${name}".${didYouMean(name, names, 2)}`));
  });
  return program.helpCommand(false);
}

export async function runProgram(): Promise<void> {
  // EPIPE is not a failure: a reader such as `head` closes the pipe once it has enough.
  process.stdout.on("error", (error) => {
    if (errnoOf(error) !== "EPIPE") process.exitCode = 1;
  });
  await createProgram().parseAsync();
}
