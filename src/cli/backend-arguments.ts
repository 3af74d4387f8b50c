import type { ConfigLocation } from "../config/model.ts";
import { createVariables, expand } from "../config/variables.ts";
import { explain, ProxyError } from "../system/error.ts";
import { splitCommandLine } from "../system/shell-words.ts";

/** A command given as one string is split as a shell would, unless it is the path of a program with a space in it. */
export function splitCommand(
  words: string[],
  isWindows = process.platform === "win32",
): { command: string; args: string[] } {
  const [only = ""] = words;
  let parts = words;
  try {
    if (words.length === 1) parts = splitCommandLine(only, isWindows);
  } catch (cause) {
    throw new ProxyError("usage", `The command cannot be split into words: ${explain(cause)}`, { cause });
  }
  const [command, ...args] = parts;
  if (!command) throw new ProxyError("usage", "The command is empty.");
  return { command, args };
}

/** Reads the values of `--header 'Name: value'`. */
export function parseHeaders(lines: string[]): Record<string, string> {
  return Object.fromEntries(
    lines.map((line) => {
      const colon = line.indexOf(":");
      if (colon < 1) throw new ProxyError("usage", "--header takes 'Name: value'.");
      return [line.slice(0, colon).trim(), line.slice(colon + 1).trim()];
    }),
  );
}

/** Like `parseHeaders`, and expands variables, so that a token need not stand in the command line. */
export function expandHeaders(lines: string[], location: ConfigLocation): Record<string, string> {
  const entries = Object.entries(parseHeaders(lines)).map(([name, value]) => {
    const { text, unset } = expand(value, createVariables(location));
    if (unset.length > 0) throw new ProxyError("config", `The variable ${unset[0]} in --header is not set.`);
    return [name, text];
  });
  return Object.fromEntries(entries);
}
