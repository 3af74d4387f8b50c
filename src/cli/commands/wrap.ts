import { existsSync } from "node:fs";
import { split } from "shlex";
import { Pool } from "../../backend/pool.ts";
import { ALL } from "../../config/groups.ts";
import type { Config, ConfigLocation } from "../../config/model.ts";
import { expand, variablesOf } from "../../config/variables.ts";
import { wrappedConfig } from "../../config/wrapped.ts";
import { openWrappingHub } from "../../middleware/open-hub.ts";
import { explain, ProxyError } from "../../system/error.ts";
import { locationOf } from "../location.ts";
import { isHttp, type ServeOptions, serveHub } from "../serve-hub.ts";

/** A header's value may name variables, so that a token need not stand in the command line. */
function headersOf(lines: string[], location: ConfigLocation): Record<string, string> {
  const entries = lines.map((line) => {
    const colon = line.indexOf(":");
    if (colon < 1) throw new ProxyError("usage", 'Write a header as "Name: value".');
    const { text, unset } = expand(line.slice(colon + 1).trim(), variablesOf(location, {}));
    if (unset.length > 0) throw new ProxyError("config", `The variable ${unset[0]} in --header is not set.`);
    return [line.slice(0, colon).trim(), text];
  });
  return Object.fromEntries(entries);
}

function splitCommand(line: string): string[] {
  try {
    // On Windows a backslash separates folders and escapes nothing.
    return existsSync(line) ? [line] : split(process.platform === "win32" ? line.replaceAll("\\", "/") : line);
  } catch (cause) {
    throw new ProxyError("usage", `The command cannot be split into words: ${explain(cause)}`, { cause });
  }
}

function commandConfig(given: string[], location: ConfigLocation): Config {
  const words = given.length === 1 ? given.flatMap(splitCommand) : given;
  // As in a shell, assignments before the program are its environment.
  const start = words.findIndex((word) => !/^[A-Za-z_]\w*=/.test(word));
  const [command, ...args] = start < 0 ? [] : words.slice(start);
  if (!command) throw new ProxyError("usage", "There is no command to wrap.");
  const assigned = Object.fromEntries(words.slice(0, start).map((word) => word.split(/=(.*)/s)));
  return wrappedConfig({ command, args }, { ...location, env: { ...location.env, ...assigned } });
}

export async function run(words: string[], options: ServeOptions & { header?: string[] }): Promise<void> {
  const location = locationOf(options);
  const [url = ""] = words;
  const isUrl = words.length === 1 && /^https?:\/\//i.test(url);
  if (options.header && !isUrl) throw new ProxyError("usage", "--header goes with a URL, not with a command.");
  const config = isUrl
    ? wrappedConfig({ url, headers: headersOf(options.header ?? [], location) }, location)
    : commandConfig(words, location);
  await serveHub(openWrappingHub(config, new Pool(isHttp(options))), [ALL], options);
}
