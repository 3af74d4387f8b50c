import { existsSync } from "node:fs";
import type { ConfigLocation } from "../config/model.ts";
import { createVariables, expand } from "../config/variables.ts";
import { explain, ProxyError } from "../system/error.ts";
import { splitCommandLine } from "../system/shell-words.ts";

/** What follows a usage error in a command that takes another program's command line. */
export const DASHES_HINT = "(put -- before the server's command, or add --help for usage)";

/** A host with a port, or a domain with a path. */
const ADDRESS = /^(?:[\w.-]+|\[[\da-f:]+\]):\d+(?:\/|$)|^(?:localhost|[\d.]{7,}|(?:[\w-]+\.)+[a-z]{2,})\//i;

/** A program that is quoted with its arguments is split as a shell would, unless it is a path with a space in it. */
export function splitCommand(
  words: string[],
  isWindows = process.platform === "win32",
): { command: string; args: string[] } {
  const [first = "", ...rest] = words;
  let parts = words;
  try {
    if (rest.length === 0 || /^[\w.-]+\s/.test(first)) parts = [...splitCommandLine(first, isWindows), ...rest];
  } catch (cause) {
    throw new ProxyError("usage", `The command cannot be split into words: ${explain(cause)}`, { cause });
  }
  const [command, ...args] = parts;
  if (!command) throw new ProxyError("usage", "The command is empty.");
  if (ADDRESS.test(command) && !existsSync(command))
    throw new ProxyError("usage", "A URL starts with http:// or https://.", {
      hint: "If that is the path of a program, start it with ./",
    });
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
