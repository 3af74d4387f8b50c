import type { ReactNode } from "react";
import type { Edit } from "../../config/edits.ts";
import { findHeaderFault } from "../../config/launch.ts";
import { locateBackendsFile } from "../../config/sources.ts";
import { asObject, type Json, type JsonObject } from "../../system/json.ts";
import { listKnownSecrets } from "../../system/secrets.ts";
import { Dialog } from "../components/dialog.tsx";
import { useAdmin, useCloseWhen } from "../components/hooks.ts";
import { List } from "../components/list.tsx";
import { Cell } from "../components/text.tsx";
import { useList } from "../components/use-list.ts";
import type { Admin } from "../state/admin.ts";
import { assign } from "../state/draft/entries.ts";
import { findLineSecrets, findValueSecrets, formatTarget, readTarget } from "../state/draft/server-entry.ts";
import { summarizeServer } from "../state/servers.ts";
import { prompt, readFreeName } from "./prompt.tsx";
import { listVariableActions } from "./variable-prompts.ts";

interface ServerRow {
  id: string;
  label: string;
  value: string;
  isDefault?: boolean;
  edit(): void;
  remove?(): unknown;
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

/** `then` runs when the new server's dialog closes. */
export function addServer(admin: Admin, then: (name: string) => void): void {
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
        admin.open("dialog", <ServerDialog name={name} />, () => then(name));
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

/** Sets keys of a server's entry, or of one of its sections. An undefined value removes its key. */
function changeServer(admin: Admin, server: string, what: string, values: JsonObject, section: string[] = []): unknown {
  const edits = Object.entries(values).map(([key, value]) => assign(["mcpServers", server, ...section, key], value));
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
    apply: ({ url, command, args }) => {
      const isSameKind = wasRemote === (url !== undefined);
      const transport = isSameKind ? {} : { type: undefined, transport: undefined };
      return changeServer(admin, server, "Changed", { url, command, args, ...transport });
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
      apply: (value) => changeServer(admin, server, `Set ${name} for`, { [name]: value }, [section]),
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
    remove: key in entry ? () => changeServer(admin, server, `Removed ${key} from`, { [key]: undefined }) : undefined,
    edit: () =>
      prompt(admin, {
        label: question,
        text: String(entry[key] ?? ""),
        read,
        apply: (next) => changeServer(admin, server, `Changed the ${label} of`, { [key]: next }),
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
      edit: () => editMember(name),
      remove: () => changeServer(admin, server, `Removed ${name} from`, { [name]: undefined }, [section]),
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
  const { edit, remove } = list.current as ServerRow;
  const summary = backend && summarizeServer(backend);
  const actions = {
    ...list.actions,
    open: edit,
    add: list.items.find(({ id }) => id === "add")?.edit,
    remove,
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
