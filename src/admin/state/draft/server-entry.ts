import { quote, split } from "shlex";
import { findArgumentSecrets } from "../../../config/credentials.ts";
import type { Edit } from "../../../config/edits.ts";
import type { JsonPath } from "../../../config/jsonc.ts";
import { isWebUrl } from "../../../config/launch.ts";
import type { Json, JsonObject } from "../../../system/json.ts";

/** A reference to a variable, a command or a header gives nothing away. */
const REFERENCE = /^(?:\w+ )?\$(?:\{(?:(?:cmd|header):[^}]*|[\w:]*)\}?)?$/;

export function findValueSecrets(value: string): string[] {
  return REFERENCE.test(value) ? [] : [value];
}

/** A command line's secrets. Those of the `earlier` line stay hidden when the flag before them is erased. */
export function findLineSecrets(earlier: string): (line: string) => string[] {
  const secretsOf = (line: string): string[] => {
    // The line may stop inside a quotation.
    for (const closing of ["", "'", '"']) {
      try {
        return findArgumentSecrets(split(line + closing)).flatMap(findValueSecrets);
      } catch {}
    }
    return [line];
  };
  return (line) => [...secretsOf(earlier), ...secretsOf(line)].filter((secret) => secret.length > 2);
}

/** The edits that put `text` in place of each use of a variable in `value`, which is at `path`. */
export function replaceVariable(value: Json | undefined, path: JsonPath, name: string, text: string): Edit[] {
  if (typeof value === "object" && value !== null)
    return Object.entries(value).flatMap(([key, member]) =>
      replaceVariable(member, [...path, Array.isArray(value) ? Number(key) : key], name, text),
    );
  if (typeof value !== "string") return [];
  const replaced = value.replace(/(?<!\$)\$\{(?:env:)?([^{}]+)\}/g, (use, used) => (used === name ? text : use));
  return replaced === value ? [] : [{ op: "set", path, value: replaced }];
}

export function formatTarget({ url, command, args = [] }: JsonObject): string {
  if (typeof url === "string") return url;
  const words = [command ?? [], args].flat().map(String);
  return words.map((word) => (/^[^\s'"\\]+$/.test(word) ? word : quote(word))).join(" ");
}

/** Reads a URL, or a command line as a shell would split it. */
export function readTarget(text: string, wasRemote = false): JsonObject {
  const line = text.trim();
  if (/^[a-z][\w+.-]+:\/\//i.test(line) || (wasRemote && /^\$\{\S+$/.test(line))) {
    if (!isWebUrl(line) && !line.includes("${"))
      throw new Error("A URL must be a valid one, with http:// or https://.");
    return { url: line };
  }
  const [command, ...args] = split(line);
  if (!command) throw new Error("Type the command that starts the server, or its URL.");
  if (command.startsWith("{")) throw new Error("This looks like JSON. Type only the command, or import the file.");
  if (/^\w+=/.test(command)) throw new Error("Leave the variables out of the command: each has a line of its own.");
  return { command, args: args.length > 0 ? args : undefined };
}
