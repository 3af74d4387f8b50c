import type { ReactNode } from "react";
import type { Edit } from "../../config/edits.ts";
import { findHeaderFault } from "../../config/launch.ts";
import { locateBackendsFile } from "../../config/sources.ts";
import { asObject, type Json, type JsonObject } from "../../system/json.ts";
import { listKnownSecrets, registerCallerSecret } from "../../system/secrets.ts";
import { Dialog } from "../components/dialog.tsx";
import { shortenPath } from "../components/figures.ts";
import { useAdmin, useCloseWhen } from "../components/hooks.ts";
import { List } from "../components/list.tsx";
import { Cell } from "../components/text.tsx";
import { useList } from "../components/use-list.ts";
import type { KeyActions } from "../keymap.ts";
import type { Admin } from "../state/admin.ts";
import { readDisk } from "../state/disk.ts";
import { findMissingVariables, saveVariable } from "../state/dot-env.ts";
import { applyStages } from "../state/draft/draft.ts";
import { assign } from "../state/draft/entries.ts";
import {
  findLineSecrets,
  findValueSecrets,
  formatTarget,
  readTarget,
  replaceVariable,
} from "../state/draft/server-entry.ts";
import { summarizeServer } from "../state/servers.ts";
import { prompt, readFreeName } from "./prompt.tsx";

interface ServerRow {
  id: string;
  label: string;
  value: string;
  isDefault?: boolean;
  edit(): void;
  /** Where the value is in the server's entry, if it can be removed. */
  path?: string[];
}

/** Edits a backend-servers.json. A project's is meant to be committed, so a secret that goes into it is warned of. */
async function changeBackends(
  admin: Admin,
  label: string,
  file: string,
  edits: Edit[],
  remark?: string,
): Promise<void> {
  const { session } = admin;
  const before = session.draft.texts[file] ?? "";
  await admin.change(label, [{ file, plan: () => edits }], remark);
  const isNew = (secret: string): boolean => !!session.draft.texts[file]?.includes(secret) && !before.includes(secret);
  if (file !== locateBackendsFile(session.location.dir) && listKnownSecrets().some(isNew))
    admin.say(`${label}. That puts a secret in the project's file: use a \${VARIABLE} before you commit it.`, "warn");
}

export function addServer(admin: Admin, onClose?: () => void): void {
  const { session } = admin;
  const askName = (entry: JsonObject): void =>
    prompt(admin, {
      label: "Name of the server",
      placeholder: "a short one, such as github",
      read: (text) => {
        if (text.includes("*")) throw new Error('In a group, a name with "*" would be a pattern.');
        return readFreeName(text, "server", (name) => session.config.backends.has(name));
      },
      apply: async (name) => {
        const edits = [assign(["mcpServers", name], entry)];
        await changeBackends(admin, `Added ${name}`, locateBackendsFile(session.folder), edits, "esc goes on.");
        admin.open("dialog", <ServerDialog name={name} />, onClose);
      },
    });
  prompt(admin, {
    label: "Command or URL",
    placeholder: "npx -y some-mcp-server, or https://…",
    findSecrets: findLineSecrets(""),
    read: readTarget,
    apply: askName,
  });
}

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

function changeServer(admin: Admin, server: string, what: string, values: [string[], Json | undefined][]): unknown {
  const edits = values.map(([path, value]) => assign(["mcpServers", server, ...path], value));
  return changeBackends(admin, `${what} ${server}`, admin.session.findServerEntry(server).file, edits);
}

function editTarget(admin: Admin, server: string, entry: JsonObject): void {
  const wasRemote = entry.url !== undefined;
  const line = formatTarget(entry);
  prompt(admin, {
    label: "Command or URL",
    text: line,
    findSecrets: findLineSecrets(line),
    read: (text) => readTarget(text, wasRemote),
    apply: (target) => {
      const keys = ["url", "command", "args", ...(wasRemote === "url" in target ? [] : ["type", "transport"])];
      return changeServer(
        admin,
        server,
        "Changed",
        keys.map((key) => [[key], target[key]]),
      );
    },
  });
}

function readSeconds(text: string): number | undefined {
  if (!text.trim()) return undefined;
  if (!(Number(text) > 0 && Number(text) <= 86_400)) throw new Error("Type a number of seconds, up to 86400.");
  return Number(text);
}

function listRows(admin: Admin, server: string): ServerRow[] {
  const { entry } = admin.session.findServerEntry(server);
  const config = admin.session.config.backends.get(server);
  const isRemote = entry.url !== undefined;
  const [section, noun] = isRemote ? ["headers", "header"] : ["env", "variable"];
  const members = new Map(Object.entries(asObject(entry[section])).map(([name, value]) => [name, String(value)]));

  const editMember = (name: string): void =>
    prompt(admin, {
      label: `Value of ${name}`,
      text: members.get(name),
      placeholder: "hidden as you type; ${NAME} reads a variable",
      findSecrets: findValueSecrets,
      read: (value) => value,
      apply: (value) => changeServer(admin, server, `Set ${name} for`, [[[section, name], value]]),
    });
  const addMember = (): void =>
    prompt(admin, {
      label: `Name of the ${noun}`,
      findSecrets: (text) => [text.replace(/^[^=:]*[=:]?/, "")],
      read: (text) => {
        const name = text.trim();
        if (/[=:]/.test(name) || !name) throw new Error("Type only the name. Its value comes next.");
        const fault = isRemote && findHeaderFault(name, "");
        if (fault) throw new Error(fault);
        return name;
      },
      apply: editMember,
    });
  const keyRow = (
    key: string,
    label: string,
    value: string,
    question: string,
    read: (text: string) => Json | undefined,
  ): ServerRow => ({
    id: key,
    label,
    value,
    isDefault: entry[key] === undefined,
    path: [key],
    edit: () =>
      prompt(admin, {
        label: question,
        text: String(entry[key] ?? ""),
        read,
        apply: (next) => changeServer(admin, server, `Changed the ${label} of`, [[[key], next]]),
      }),
  });
  const folder = String(entry.cwd ?? "wherever the proxy runs");
  return [
    {
      id: "target",
      label: isRemote ? "url" : "command",
      value: config?.display ?? "",
      edit: () => editTarget(admin, server, entry),
    },
    ...(isRemote ? [] : [keyRow("cwd", "folder", folder, "Folder", (text) => text.trim() || undefined)]),
    ...Array.from(members, ([name, value]) => ({
      id: `${section} ${name}`,
      label: noun,
      value: `${name} = ${value && findValueSecrets(value).length > 0 ? "••••••••" : value}`,
      path: [section, name],
      edit: () => editMember(name),
    })),
    { id: "add", label: "", value: `+ add a ${noun}`, isDefault: true, edit: addMember },
    keyRow("timeout", "timeout", `${config?.timeout} s to start`, "Seconds that it may take to start", readSeconds),
  ];
}

/** One server's entry. Each change restarts the server, so that its state shows whether the change helped. */
export function ServerDialog({ name }: { name: string }): ReactNode {
  const admin = useAdmin();
  const backend = admin.session.runtime.backends.get(name);
  useCloseWhen(!backend);
  const list = useList({ items: listRows(admin, name), idOf: ({ id }) => id });
  const { edit, path } = list.current as ServerRow;
  const summary = backend && summarizeServer(backend);
  const actions = {
    ...list.actions,
    open: edit,
    add: list.items.find(({ id }) => id === "add")?.edit,
    remove: path && (() => changeServer(admin, name, `Removed ${path.at(-1)} from`, [[path, undefined]])),
    ...listVariableActions(admin, name),
  };
  return (
    <Dialog title={`Server ${name}`} place="server" actions={actions}>
      <List list={list}>
        {({ id, label, value, isDefault }) => (
          <>
            <Cell width={11} paddingLeft={1} tone="dim">
              {label}
            </Cell>
            <Cell grow tone={isDefault ? "dim" : "plain"} wrap={id === "target" ? "truncate-middle" : "truncate"}>
              {value}
            </Cell>
          </>
        )}
      </List>
      <Cell marginTop={1} paddingX={1} maxHeight={3} overflowY="hidden" tone={summary?.tone} wrap="wrap">
        {summary?.phrase}
      </Cell>
    </Dialog>
  );
}
