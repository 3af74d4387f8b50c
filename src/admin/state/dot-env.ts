import { parseEnvFile } from "../../config/environment.ts";
import { readEnvFile } from "../../config/source-file.ts";
import { createVariables, expand } from "../../config/variables.ts";
import { withLock, writeAtomically } from "../../system/write-file.ts";
import type { AdminSession } from "./session.ts";

/** The variables that keep a server from starting because they have no value. */
export function findMissingVariables(session: AdminSession, server: string): string[] {
  const { launch } = session.config.backends.get(server) ?? {};
  if (launch?.type !== "broken") return [];
  const variables = createVariables(session.location, parseEnvFile(session.sources.dotEnv.text));
  const { unset } = expand(JSON.stringify(session.findServerEntry(server).entry), variables);
  // A name such as `input:token` is an editor's, and .env cannot hold it.
  return [...new Set(unset)].filter((name) => !name.includes(":") && launch.reason.includes(name));
}

/** The text of a .env file with one more variable. The format has no escapes, so each way of quoting is tried. */
export function appendVariable(text: string, name: string, value: string): string {
  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  const start = text === "" || text.endsWith("\n") ? text : text + eol;
  const appended = ["", "'", '"', "`"]
    .map((quote) => `${start}${name}=${quote}${value}${quote}${eol}`)
    .find((candidate) => parseEnvFile(candidate)[name] === value);
  if (appended === undefined) throw new Error("A .env file cannot hold this value. Set it in the environment.");
  return appended;
}

export function saveVariable(path: string, name: string, value: string): Promise<void> {
  return withLock(path, async () => {
    const { text = "", fault } = readEnvFile(path);
    if (fault) throw new Error(`${path}: ${fault}`);
    await writeAtomically(path, appendVariable(text, name, value));
  });
}
