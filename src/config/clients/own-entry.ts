import { existsSync, realpathSync } from "node:fs";
import { delimiter, dirname, isAbsolute } from "node:path";
import { asObject, type Json } from "../../system/json.ts";
import type { ConfigLocation } from "../model.ts";
import { flatten } from "./translate.ts";

export const TOKEN_VARIABLE = "MCP_PROXY_TOKEN";
/** These move the snapshots, logins and logs, and a client may not have them. */
const FOLDER_VARIABLES = ["XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];
/** The variables of our entry that hold only folders. */
export const PLAIN_VARIABLES = ["PATH", "MCP_PROXY_CONFIG_DIR", ...FOLDER_VARIABLES];

const OUR_PACKAGE = /(?:^|[\\/])mcp-group-proxy(?:@[^\\/]*)?(?:[\\/]dist[\\/]cli\.js)?$/;
/** An unrelated package has a command of this name too, but neither of our verbs. */
const OUR_COMMAND = /(?:^|[\\/])mcp-proxy(?:\.cmd|[\\/]dist[\\/]cli\.js)?$/;
const VERBS = ["serve", "wrap"];
const FLAGS_WITH_VALUE = /^--(?:config-dir|project-dir|log-level|exposure|transport|host|port|allow-host|header)$/;

export interface OwnLaunch {
  command: string;
  args: string[];
  env: Record<string, string>;
}

export function ownScript(): string {
  return realpathSync(process.argv[1] ?? ".");
}

/** Homebrew deletes a version's folder when it upgrades, and keeps a link to the current one. */
function ownNode(): string {
  const lasting = process.execPath.replace(/\/Cellar\/(node[^/]*)\/[^/]+\//, "/opt/$1/");
  return existsSync(lasting) ? lasting : process.execPath;
}

/** The PATH that finds the backends now, less what npm adds for one run, and with a Node for `npx`. */
function lastingPath(env: NodeJS.ProcessEnv): string {
  const folders = (env.PATH ?? env.Path ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  const lasting = folders.filter((folder) => !/[\\/](?:_npx[\\/]|node-gyp-bin$)/.test(folder) && existsSync(folder));
  return [...new Set([...lasting, dirname(ownNode())])].join(delimiter);
}

/** Starts this very program whatever the PATH and the working folder are. */
export function ownLaunch(args: string[], { dir, env }: ConfigLocation): OwnLaunch {
  const folders = FOLDER_VARIABLES.flatMap((name) => (env[name] ? [[name, env[name]]] : []));
  return {
    command: ownNode(),
    args: [ownScript(), ...args],
    env: { PATH: lastingPath(env), MCP_PROXY_CONFIG_DIR: dir, ...Object.fromEntries(folders) },
  };
}

/** What an entry that starts this proxy asks of it. */
export interface OwnCommand {
  verb: string;
  /** The groups, after `serve`. */
  operands: string[];
  /** Those that `install` does not write, with their values. */
  flags: string[];
  configDir: string | undefined;
}

export function ownCommandOf(written: Json | undefined): OwnCommand | undefined {
  const { command, args, env, environment } = flatten(written);
  const words = [command, args].flat().map(String);
  const { MCP_PROXY_CONFIG_DIR: variable } = asObject(env ?? environment);
  const flagAt = words.indexOf("--config-dir");
  const configDir = flagAt >= 0 ? words[flagAt + 1] : variable?.toString();
  if (!words.some((word) => VERBS.includes(word))) return undefined;
  const isOurScript = (word: string): boolean =>
    word === ownScript() || (/dist[\\/]cli\.js$/.test(word) && variable !== undefined);
  const at = words.findIndex((word) => OUR_PACKAGE.test(word) || OUR_COMMAND.test(word) || isOurScript(word));
  if (at < 0) return undefined;
  const rest = words.slice(at + 1);
  const [verb, ...operands] = rest.filter(
    (word, i) =>
      !word.startsWith("-") && !FLAGS_WITH_VALUE.test(rest[i - 1] ?? "") && !(i === 0 && word === "mcp-proxy"),
  );
  const flags = rest.flatMap((word, i) => {
    if (!/^--(?!config-dir|project-dir|header)\w/.test(word)) return [];
    return FLAGS_WITH_VALUE.test(word) ? rest.slice(i, i + 2) : word;
  });
  return verb !== undefined && VERBS.includes(verb) ? { verb, operands, flags, configDir } : undefined;
}

/** True for an entry that reaches the service with the token that a project's file only names. */
export function namesOurToken(written: Json | undefined): boolean {
  const { headers, bearer_token_env_var: variable } = flatten(written);
  return new RegExp(`(?<!\\w)${TOKEN_VARIABLE}\\b`).test(`${asObject(headers).Authorization} ${variable}`);
}
