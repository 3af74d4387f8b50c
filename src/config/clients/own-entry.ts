import { existsSync, realpathSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { asObject, type Json } from "../../system/json.ts";
import type { ConfigLocation, Exposure } from "../model.ts";
import { EXPOSURES } from "../schema.ts";
import { readSourceFile } from "../source-file.ts";
import { flattenEntry } from "./translate.ts";

export const TOKEN_VARIABLE = "MCP_PROXY_TOKEN";
/** These variables locate our snapshots, logins and logs. The entry sets them, since a client may not pass them on. */
const FOLDER_VARIABLES = ["XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];
/** The variables of our entry that hold only folders. */
export const PLAIN_VARIABLES = ["PATH", "MCP_PROXY_CONFIG_DIR", ...FOLDER_VARIABLES];

const OUR_PACKAGE = /(?:^|[\\/])mcp-group-proxy(?:@[^\\/]*)?(?:[\\/]dist[\\/]cli\.js)?$/;
/** An unrelated package also has a command named mcp-proxy, so `serve` or `wrap` must follow it. */
const OUR_COMMAND = /(?:^|[\\/])mcp-proxy(?:\.cmd|[\\/]dist[\\/]cli\.js)?$/;
const VERBS = ["serve", "wrap"];
const FLAGS_WITH_VALUE =
  /^--(?:config-dir|project-dir|log-level|exposure|backend|max-name-length|transport|host|port|allow-host|header)$/;
/** Package managers that keep each version in a folder of its own, and link to the current one. */
const VERSIONED = /[\\/](?:\.pnpm|\.bun|Cellar|nix[\\/]store|store[\\/]v\d+[\\/]links)[\\/]/;

export interface OwnLaunch {
  command: string;
  args: string[];
  env: Record<string, string>;
}

export function findOwnScript(): string {
  return realpathSync(process.argv[1] ?? ".");
}

function leadsTo(path: string, script: string): boolean {
  return existsSync(path) && realpathSync(path) === script;
}

/** Whether a file is the shell script with which pnpm starts `script`. pnpm writes it again at each upgrade. */
function isShimFor(path: string, script: string): boolean {
  const text = process.platform === "win32" ? undefined : readSourceFile(path, 2 ** 16).text;
  const targets = Array.from(text?.matchAll(/"\$basedir\/([^"]+\.js)"/g) ?? [], ([, target = ""]) => target);
  return targets.some((target) => leadsTo(join(dirname(path), target), script));
}

/** A command line for this program that still starts it, in its new version, after an upgrade. */
export function findStableCommand(searchPath: string, started = process.argv[1] ?? "."): [string, ...string[]] {
  const script = realpathSync(started);
  if (!VERSIONED.test(script)) return [findOwnNode(), script];
  const commands = searchPath.split(delimiter).map((folder) => join(folder, "mcp-proxy"));
  const shim = commands.find((path) => isShimFor(path, script));
  if (shim) return [shim];
  const links = ["/", "/node_modules/"].map((top) =>
    script.replace(/[\\/]\.(?:pnpm|bun)[\\/][^\\/]+[\\/]node_modules[\\/]/, top),
  );
  const link = [...links, started, ...commands].find((path) => !VERSIONED.test(path) && leadsTo(path, script));
  return [findOwnNode(), resolve(link ?? script)];
}

/** Homebrew deletes a version's folder when it upgrades, and keeps a link to the current one. */
function findOwnNode(): string {
  const lasting = process.execPath.replace(/\/Cellar\/(node[^/]*)\/[^/]+\//, "/opt/$1/");
  return existsSync(lasting) ? lasting : process.execPath;
}

/** The current PATH, without the folders that npm adds for one run, and with our Node's so that `npx` is found. */
function buildStablePath(env: NodeJS.ProcessEnv): string {
  const folders = (env.PATH ?? env.Path ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  const lasting = folders.filter((folder) => !/[\\/](?:_npx[\\/]|node-gyp-bin$)/.test(folder) && existsSync(folder));
  return [...new Set([...lasting, dirname(findOwnNode())])].join(delimiter);
}

/** How to start this program whatever the client's PATH and working folder are. */
export function buildOwnLaunch(args: string[], { dir, env }: ConfigLocation): OwnLaunch {
  const folders = FOLDER_VARIABLES.flatMap((name) => (env[name] ? [[name, env[name]]] : []));
  const searchPath = buildStablePath(env);
  const [command, ...script] = findStableCommand(searchPath);
  return {
    command,
    args: [...script, ...args],
    env: { PATH: searchPath, MCP_PROXY_CONFIG_DIR: dir, ...Object.fromEntries(folders) },
  };
}

/** The parsed command line of an entry that starts this proxy. */
export interface OwnCommand {
  /** The words up to and including this program's name. */
  program: string[];
  verb: string;
  /** The groups, after `serve`. */
  operands: string[];
  /** Each long flag with its value, if it takes one. */
  flags: Map<string, string | undefined>;
  configDir: string | undefined;
}

export function parseOwnCommand(written: Json | undefined): OwnCommand | undefined {
  const { command, args, env, environment } = flattenEntry(written);
  const words = [command, args].flat().map(String);
  const { MCP_PROXY_CONFIG_DIR: variable } = asObject(env ?? environment);
  const flagAt = words.indexOf("--config-dir");
  const configDir = flagAt >= 0 ? words[flagAt + 1] : variable?.toString();
  if (!words.some((word) => VERBS.includes(word))) return undefined;
  const isOurScript = (word: string): boolean =>
    word === findOwnScript() || (/dist[\\/]cli\.js$/.test(word) && variable !== undefined);
  const at = words.findIndex((word) => OUR_PACKAGE.test(word) || OUR_COMMAND.test(word) || isOurScript(word));
  if (at < 0) return undefined;
  const rest = words.slice(at + 1);
  const [verb, ...operands] = rest.filter(
    (word, i) =>
      !word.startsWith("-") && !FLAGS_WITH_VALUE.test(rest[i - 1] ?? "") && !(i === 0 && word === "mcp-proxy"),
  );
  const flags: OwnCommand["flags"] = new Map();
  for (const [i, word] of rest.entries()) {
    const [, flag, value] = /^(--\w[\w-]*)(?:=(.*))?$/s.exec(word) ?? [];
    if (flag) flags.set(flag, FLAGS_WITH_VALUE.test(word) ? rest[i + 1] : value);
  }
  const program = words.slice(0, at + 1);
  return verb !== undefined && VERBS.includes(verb) ? { program, verb, operands, flags, configDir } : undefined;
}

/** The flags of an entry of ours that change how it lists a group. */
export function readListingFlags(own: OwnCommand | undefined): { exposure?: Exposure; maxNameLength?: number } {
  return {
    exposure: EXPOSURES.find((mode) => mode === own?.flags.get("--exposure")),
    maxNameLength: Number(own?.flags.get("--max-name-length")) || undefined,
  };
}

/** True for an entry that refers to the service's token by its variable, as in a project's file. */
export function namesOurToken(written: Json | undefined): boolean {
  const { headers, bearer_token_env_var: variable } = flattenEntry(written);
  return new RegExp(`(?<!\\w)${TOKEN_VARIABLE}\\b`).test(`${asObject(headers).Authorization} ${variable}`);
}
