import { Command, Option } from "commander";
import { errnoOf } from "../system/error.ts";
import { LOG_LEVELS, setLogLevel } from "../system/log.ts";
import { PRODUCT } from "../system/product.ts";
import { examples } from "./action.ts";
import { addAdminCommands } from "./topics/admin.ts";
import { addClientsCommands } from "./topics/clients.ts";
import { addEditingCommands } from "./topics/editing.ts";
import { addEvidenceCommands } from "./topics/evidence.ts";
import { addInspectingCommands } from "./topics/inspecting.ts";
import { addLoginCommands } from "./topics/login.ts";
import { addServingCommands } from "./topics/serving.ts";
import { addTokenCommands } from "./topics/token.ts";

function createProgram(): Command {
  const program = new Command(PRODUCT.name)
    .description("Curate MCP servers into groups, and serve a group as one MCP server.")
    .version(PRODUCT.version)
    .option("--config-dir <dir>", "the config folder (or set MCP_PROXY_CONFIG_DIR)")
    .option("--project", "lay ./.mcp-proxy over the config folder")
    .option("--project-dir <dir>", "lay this folder over the config folder")
    .addOption(new Option("--log-level <level>", "what goes to stderr (or set LOG_LEVEL)").choices(LOG_LEVELS))
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError("(add --help for usage)")
    .exitOverride((error) => process.exit(error.exitCode === 0 ? 0 : 2))
    .hook("preAction", (root) => setLogLevel(root.opts().logLevel))
    .addHelpText(
      "after",
      examples(
        "mcp-proxy admin                    import your servers and pick tools",
        "mcp-proxy describe-group all       see what every tool costs",
        "mcp-proxy serve standard_tools     what a client's config runs",
      ),
    );
  addServingCommands(program.commandsGroup("Serve:"));
  addAdminCommands(program.commandsGroup("Curate:"));
  addEditingCommands(program);
  addClientsCommands(program.commandsGroup("Clients:"));
  addInspectingCommands(program.commandsGroup("Inspect:"));
  addEvidenceCommands(program.commandsGroup("Evidence:"));
  addLoginCommands(program.commandsGroup("Access:"));
  addTokenCommands(program);
  return program.helpCommand(false);
}

export async function runProgram(): Promise<void> {
  // `| head` closes the pipe once it has what it wants, which is no fault of ours.
  process.stdout.on("error", (error) => {
    if (errnoOf(error) !== "EPIPE") process.exitCode = 1;
  });
  await createProgram().parseAsync();
}
