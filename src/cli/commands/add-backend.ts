import { statSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { type Command, Option } from "commander";
import { quote } from "shlex";
import { listWrittenSecrets } from "../../config/credentials.ts";
import { loadConfig } from "../../config/load.ts";
import type { ConfigLocation } from "../../config/model.ts";
import { locateBackendsFile } from "../../config/sources.ts";
import { checkRemote } from "../../config/wrapped.ts";
import { ProxyError } from "../../system/error.ts";
import { asObject, toCanonicalJson } from "../../system/json.ts";
import { collectRepeated, formatExamples, toAction } from "../action.ts";
import { DASHES_HINT, parseHeaders, splitCommand } from "../backend-arguments.ts";
import { findEditedFolder, listOpenGroups, saveEditPlan, warnOfOutdatedClients } from "../editing.ts";
import { type GlobalOptions, resolveLocation } from "../location.ts";
import { printWarning } from "../output.ts";

export function declareAddBackend(program: Command): void {
  program
    .command("add-backend")
    .summary("add a server, by its URL or its command")
    .description("Add a backend. Nothing is started, and ${VARIABLES} are saved as they are written.")
    .usage("[options] <name> (<url> | -- <command...>)")
    .argument("<name>")
    .argument("<url-or-command...>", "a URL, or a command and its arguments after --")
    .option("-e, --env <KEY=value>", "a variable for the command (repeatable)", collectRepeated)
    .option("--cwd <dir>", "the folder to run the command in")
    .option("-H, --header <'Name: value'>", "a header for the URL (repeatable)", collectRepeated)
    .addOption(new Option("--transport <type>", "the URL's transport; found out by default").choices(["http", "sse"]))
    .showSuggestionAfterError(false)
    .showHelpAfterError(DASHES_HINT)
    .addHelpText(
      "after",
      formatExamples(
        "mcp-proxy add-backend files -- npx -y @modelcontextprotocol/server-filesystem ~/notes",
        "mcp-proxy add-backend search --env 'API_KEY=${SEARCH_KEY}' -- uvx search-server",
        "mcp-proxy add-backend docs https://example.com/mcp --header 'Authorization: Bearer ${DOCS_TOKEN}'",
      ),
    )
    .action(toAction(run));
}

interface AddBackendFlags extends GlobalOptions {
  env?: string[];
  cwd?: string;
  header?: string[];
  transport?: string;
}

type NewBackend = {
  type?: string;
  url?: string;
  headers?: Record<string, string>;
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
};

function refuseFlags(options: AddBackendFlags, flags: (keyof AddBackendFlags)[], kind: string): void {
  const flag = flags.find((name) => options[name] !== undefined);
  if (flag) throw new ProxyError("usage", `--${flag} is not for a backend that is ${kind}.`);
}

function buildRemoteEntry([url = "", ...rest]: string[], options: AddBackendFlags): NewBackend {
  refuseFlags(options, ["env", "cwd"], "a URL");
  if (rest.length > 0) throw new ProxyError("usage", "A URL takes no arguments. Give headers with --header.");
  const headers = options.header && parseHeaders(options.header);
  // A URL with a variable cannot be checked until the config is loaded, so only the headers are checked.
  checkRemote({ url: url.includes("${") ? "http://localhost" : url, headers: headers ?? {} });
  return { type: options.transport, url, headers };
}

function parseVariable(pair: string): [string, string] {
  const equals = pair.indexOf("=");
  if (equals < 1)
    throw new ProxyError("usage", "--env takes KEY=value.", {
      hint: "To pass one of yours on, write --env 'KEY=${KEY}'.",
    });
  return [pair.slice(0, equals), pair.slice(equals + 1)];
}

/** Whether a word is a relative path that exists. A word with no dot or slash is probably a package's name. */
function isLocalPath(word: string): boolean {
  try {
    return !isAbsolute(word) && /[./\\]/.test(word) && statSync(word, { throwIfNoEntry: false }) !== undefined;
  } catch {
    return false;
  }
}

/** Picks the `cwd` to save. Clients start the proxy in any folder, which would break relative paths. */
function chooseFolder(words: string[], cwd: string | undefined, location: ConfigLocation): string | undefined {
  if (cwd !== undefined && /^~|\$\{/.test(cwd)) return cwd;
  // A project's file is shared between checkouts, and is used from the project's folder.
  if (location.projectDir) return cwd;
  return cwd !== undefined || words.some(isLocalPath) ? resolve(cwd ?? "") : undefined;
}

function buildStdioEntry(target: string[], options: AddBackendFlags, location: ConfigLocation): NewBackend {
  const { command, args } = splitCommand(target);
  refuseFlags(options, ["header", "transport"], "a command");
  return {
    command,
    args: args.length > 0 ? args : undefined,
    env: options.env && Object.fromEntries(options.env.map(parseVariable)),
    cwd: chooseFolder([command, ...args], options.cwd, location),
  };
}

async function run(name: string, target: string[], options: AddBackendFlags): Promise<void> {
  if (!name.trim()) throw new ProxyError("usage", "A backend needs a name.");
  // commander drops the `--`, and takes the first word after it for a missing name.
  const isNameAfterDashes = process.argv.slice(0, -target.length - 1).includes("--");
  if (isNameAfterDashes || target[0]?.startsWith("-"))
    throw new ProxyError("usage", "The backend's name comes before --, and its whole command after it.", {
      hint: "mcp-proxy add-backend <name> -- <command...>",
    });
  const location = resolveLocation(options);
  const isUrl =
    /^[a-z][\w+.-]+:\/\//i.test(target[0] ?? "") ||
    (target[0]?.startsWith("${") && (options.header ?? options.transport));
  const entry = isUrl ? buildRemoteEntry(target, options) : buildStdioEntry(target, options, location);

  await saveEditPlan(locateBackendsFile(findEditedFolder(location)), (root) => {
    const servers = asObject(root.mcpServers);
    if (!Object.hasOwn(servers, name)) {
      const notes = [`Added the backend "${name}"${entry.cwd ? `, to run in ${entry.cwd}` : ""}.`];
      return { edits: [{ op: "set", path: ["mcpServers", name], value: entry }], notes };
    }
    if (toCanonicalJson(servers[name]) === toCanonicalJson(entry))
      return { edits: [], notes: [`The backend "${name}" is there already.`] };
    const hint = `To replace it, first run: mcp-proxy remove-backend ${quote(name)}`;
    throw new ProxyError("config", `There is a different backend named "${name}" already.`, { hint });
  });

  const config = loadConfig(location);
  const { launch, perCaller } = config.backends.get(name) ?? {};
  if (launch?.type === "broken" && !perCaller) printWarning(`It cannot start yet. ${launch.reason}`);
  if (location.projectDir && listWrittenSecrets(entry).length > 0)
    printWarning(
      "The project's file now holds what looks like a secret. Put a ${VARIABLE} in its place before you commit it.",
    );
  await warnOfOutdatedClients(config, listOpenGroups(config));
}
