import { registerCallerSecret } from "../../system/secrets.ts";
import { shortenPath } from "../components/figures.ts";
import type { KeyActions } from "../keymap.ts";
import type { Admin } from "../state/admin.ts";
import { readDisk } from "../state/disk.ts";
import { findMissingVariables, saveVariable } from "../state/dot-env.ts";
import { applyStages } from "../state/draft/draft.ts";
import { replaceVariable } from "../state/draft/server-entry.ts";
import { prompt } from "./prompt.tsx";

function readSecret(text: string): string {
  if (!text.trim()) throw new Error("Type or paste the value.");
  return text.trim();
}

/** Asks for each variable that a server is missing. They go straight to .env, which is no part of the draft. */
function askForVariables(admin: Admin, server: string): void {
  const [name] = findMissingVariables(admin.session, server);
  if (name === undefined) return;
  const { path } = admin.session.sources.dotEnv;
  prompt(admin, {
    label: `Value of ${name}`,
    placeholder: "hidden as you type, and saved in .env",
    findSecrets: (text) => [text],
    read: readSecret,
    apply: async (value) => {
      await saveVariable(path, name, value);
      await readDisk(admin);
      admin.say(`Saved ${name} in ${shortenPath(path)}.`, "good");
      askForVariables(admin, server);
    },
  });
}

/** Asks for a command that prints a missing variable's value, and puts `${cmd:…}` wherever the entry reads the variable. */
function askForCommand(admin: Admin, server: string): void {
  const { session } = admin;
  const [name, ...others] = findMissingVariables(session, server);
  if (name === undefined) return;
  prompt(admin, {
    label: `Command that prints ${name}`,
    placeholder: "op read op://vault/item/token",
    read: async (text) => {
      if (!text.trim()) throw new Error("Type the command. It runs, with no shell, whenever the server starts.");
      const { file, entry } = session.findServerEntry(server);
      const edits = replaceVariable(entry, ["mcpServers", server], name, `\${cmd:${text.trim()}}`);
      const stages = [{ file, plan: () => edits }];
      const { launch } = (await session.resolve(applyStages(session.draft.texts, stages))).backends.get(server) ?? {};
      const isOnlyMissing = (reason: string): boolean => others.some((other) => reason.includes(other));
      if (launch?.type === "broken" && !isOnlyMissing(launch.reason)) throw new Error(launch.reason);
      return stages;
    },
    apply: async (stages) => {
      await admin.change(`Took ${name} of ${server} from a command`, stages);
      askForCommand(admin, server);
    },
  });
}

/** Asks for the user's own value of each header, given by its marker and name, and then starts the server with them. */
async function askForHeaders(admin: Admin, server: string, [header, ...others]: [string, string][]): Promise<void> {
  const { session } = admin;
  if (!header) {
    await session.refresh();
    return admin.say(`${server} runs with your key until you quit. Callers still send their own.`);
  }
  const [marker, name] = header;
  prompt(admin, {
    label: `Your ${name}`,
    placeholder: "hidden as you type, and never saved",
    findSecrets: (text) => [text],
    read: readSecret,
    apply: (value) => {
      registerCallerSecret(value);
      session.headerValues.set(server, new Map(session.headerValues.get(server)).set(marker, value));
      return askForHeaders(admin, server, others);
    },
  });
}

/** The keys that give a server a variable or a caller's header that it is missing. */
export function listVariableActions(admin: Admin, server: string): KeyActions {
  const { perCaller } = admin.session.config.backends.get(server) ?? {};
  if (perCaller) return { setHeaders: () => askForHeaders(admin, server, [...perCaller.headers]) };
  if (findMissingVariables(admin.session, server).length === 0) return {};
  return { setVariable: () => askForVariables(admin, server), fromCommand: () => askForCommand(admin, server) };
}
