import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import type { ConfigLocation } from "../../config/model.ts";
import { ProxyError } from "../../system/error.ts";
import { didYouMean } from "../../system/nearest.ts";
import { resolveLocation } from "../location.ts";

/** `only` names the commands that take an option, if not all do. */
export const OPTIONS = {
  group: { type: "string", short: "g", multiple: true },
  json: { type: "boolean" },
  full: { type: "boolean" },
  "max-chars": { type: "string" },
  server: { type: "string", only: ["tools", "search"] },
  limit: { type: "string", only: ["search"] },
  "no-check": { type: "boolean", only: ["call"] },
  "no-auto-start": { type: "boolean" },
  "config-dir": { type: "string" },
  project: { type: "boolean" },
  "project-dir": { type: "string" },
  version: { type: "boolean", short: "V" },
  help: { type: "boolean", short: "h" },
} as const;

/** Each command's usage text, and the fewest and the most words that it takes. */
export const COMMANDS = {
  tools: ["", 0, 0],
  search: ["<query>", 1, Number.POSITIVE_INFINITY],
  info: ["<tool>", 1, 1],
  call: ["<tool> ['<json>' | key=value...]", 1, Number.POSITIVE_INFINITY],
  stats: ["", 0, 0],
  daemon: ["start|status|stop", 1, 1],
} as const;

export interface CommandLine {
  name: keyof typeof COMMANDS;
  words: string[];
  options: ReturnType<typeof parseArgs<{ options: typeof OPTIONS }>>["values"];
}

export function createCommandLineError(message: string): ProxyError {
  return new ProxyError("usage", message, { hint: "(add --help for usage)" });
}

function parse(args: string[]): { values: CommandLine["options"]; positionals: string[] } {
  try {
    return parseArgs({ args, options: OPTIONS, allowPositionals: true });
  } catch (error) {
    const { message } = error as Error;
    const unknown = /^Unknown option '(.*?)'/.exec(message)?.[1];
    const flags = Object.keys(OPTIONS).map((name) => `--${name}`);
    const advice = didYouMean(unknown ?? "", flags) || " A tool's arguments are written key=value.";
    throw createCommandLineError(unknown ? `Unknown option ${unknown}.${advice}` : message);
  }
}

export function readCommandLine(args: string[]): CommandLine {
  const { values: options, positionals } = parse(args);
  const [word, ...words] = positionals;
  const name = word as CommandLine["name"];
  if (word === "help") options.help = true;
  if (options.help || options.version) return { name, words, options };
  const names = Object.keys(COMMANDS);
  if (word === undefined) throw createCommandLineError(`Name a command: ${names.join(", ")}.`);
  if (!names.includes(word))
    throw createCommandLineError(
      `Unknown command "${word}".${didYouMean(word, names) || ` The commands are ${names.join(", ")}.`}`,
    );
  const [usage, least, most] = COMMANDS[name];
  if (words.length < least || words.length > most)
    throw createCommandLineError(`Usage: mcp-cli ${name} ${usage}`.trim());
  for (const [flag, option] of Object.entries(OPTIONS)) {
    if ("only" in option && flag in options && !(option.only as readonly string[]).includes(name))
      throw createCommandLineError(`--${flag} is only for ${option.only.join(" and ")}.`);
  }
  for (const flag of ["limit", "max-chars"] as const)
    if (!/^[1-9]\d*$/.test(options[flag] ?? "1"))
      throw createCommandLineError(`--${flag} takes a whole number above 0.`);
  return { name, words, options };
}

/** The root of the repository, so that an agent gets the same backends from any folder in it. */
function findWorkTree(start: string): string {
  for (let folder = start; ; folder = dirname(folder)) {
    if (existsSync(join(folder, ".git"))) return folder;
    if (folder === dirname(folder)) return start;
  }
}

export function resolveShellLocation({ options }: CommandLine): ConfigLocation {
  const { "config-dir": configDir, "project-dir": projectDir, project } = options;
  const location = resolveLocation({ configDir, projectDir, project });
  return { ...location, cwd: findWorkTree(location.cwd) };
}
