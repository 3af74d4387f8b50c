import { type ReactNode, useState } from "react";
import type { Backend } from "../../../backend/backend.ts";
import { countByTopic, describeCounts } from "../../../protocol/catalog.ts";
import { formatFigure } from "../../components/figures.ts";
import { useAdmin, useKeys } from "../../components/hooks.ts";
import { List } from "../../components/list.tsx";
import { Pane } from "../../components/pane.tsx";
import { PreviewPane, type PreviewProps } from "../../components/preview-pane.tsx";
import { Cell, toRows } from "../../components/text.tsx";
import { findMatches, type ListState, useList } from "../../components/use-list.ts";
import { openImport } from "../../dialogs/import.tsx";
import { LogDialog } from "../../dialogs/log.tsx";
import { ServerDialog } from "../../dialogs/server.tsx";
import { listVariableActions } from "../../dialogs/variable-prompts.ts";
import type { KeyActions } from "../../keymap.ts";
import type { Admin } from "../../state/admin.ts";
import { readDisk } from "../../state/disk.ts";
import { explainServer, needsSignIn, removeServer, summarizeServer, toggleServer } from "../../state/servers.ts";
import { signIn, signOut } from "../sign-in.tsx";

export function useServerList(): ListState<Backend> {
  const { backends } = useAdmin().session.runtime;
  const filter = useState("");
  const nameOf = ({ config }: Backend): string => config.name;
  return useList({ items: findMatches([...backends.values()], filter[0], nameOf), idOf: nameOf, filter });
}

async function reconnect(admin: Admin, { config: { name, launch } }: Backend): Promise<void> {
  // A missing variable may have just been put in .env.
  if (launch.type === "broken") await readDisk(admin);
  const backend = admin.session.runtime.backends.get(name);
  if (!backend) return;
  const { state, config } = backend;
  if (state.kind === "disabled") return admin.say(`${name} is disabled. space enables it.`, "warn");
  if (backend.lacksHeaders) return admin.say(explainServer(admin.session, backend), "warn");
  if (needsSignIn(backend)) return signIn(admin, backend);
  if (config.launch.type === "broken") return admin.say(`${config.launch.reason} e edits the server.`, "bad");
  backend.restart();
  admin.say(`Reconnecting to ${name}.`);
}

function listActions(admin: Admin, backend: Backend): KeyActions {
  const { name, launch, perCaller } = backend.config;
  const canSignIn = "url" in launch && !perCaller;
  return {
    open: () => admin.open("dialog", <LogDialog server={name} />),
    edit: () => admin.open("dialog", <ServerDialog name={name} />),
    reconnect: () => reconnect(admin, backend),
    toggle: () => toggleServer(admin, backend),
    remove: () => removeServer(admin, name),
    ...listVariableActions(admin, name),
    ...(canSignIn && { signIn: () => signIn(admin, backend), signOut: () => signOut(admin, backend) }),
  };
}

export function ServersPane({ isFocused, list }: { isFocused: boolean; list: ListState<Backend> }): ReactNode {
  const admin = useAdmin();
  const { current, query } = list;
  useKeys(
    isFocused && {
      places: ["servers"],
      actions: {
        ...list.actions,
        add: () => openImport(admin, list.select),
        ...(current && listActions(admin, current)),
      },
    },
  );
  return (
    <Pane title="2 Servers" note={list.filterNote} isFocused={isFocused} flexGrow={1} flexBasis={0}>
      <List list={list} empty={query ? "No match." : "None yet."}>
        {(backend) => {
          const { word, tone } = summarizeServer(backend);
          const { name, enabled } = backend.config;
          return (
            <>
              <Cell width={5} tone={tone}>
                {word}
              </Cell>
              <Cell grow marginRight={1} tone={enabled ? "plain" : "dim"}>
                {name}
              </Cell>
              <Cell tone="dim">{backend.catalog && enabled ? formatFigure(backend.catalog.tools.length) : "-"}</Cell>
            </>
          );
        }}
      </List>
    </Pane>
  );
}

/** A server's state, which for a failed one starts with the cause. `hint` comes before it. */
export function ServerPreview({
  backend,
  hint,
  isFocused,
}: PreviewProps & { backend?: Backend; hint?: string }): ReactNode {
  const { costs, session } = useAdmin();
  if (!backend)
    return (
      <PreviewPane title="Server" isFocused={isFocused}>
        {(width) => toRows("n adds a server, or imports those that your clients have.", width, "dim")}
      </PreviewPane>
    );
  const { config, state, catalog } = backend;
  const { phrase, tone } = summarizeServer(backend);
  const failure = state.kind === "failed" && !needsSignIn(backend) && !backend.lacksHeaders ? state : undefined;
  const details = failure?.error.split("\n").slice(1).join("\n");
  const makeRows = (width: number): ReactNode[] => [
    ...(hint && catalog ? toRows(hint, width, "accent") : []),
    ...toRows(explainServer(session, backend), width, tone),
    ...(failure && failure.reason !== phrase ? toRows(failure.reason, width) : []),
    ...(catalog ? toRows(describeCounts(countByTopic(catalog)), width) : []),
    ...toRows(config.display, width, "dim"),
    ...(details ? toRows(details, width) : []),
    ...Object.values(catalog?.problems ?? {}).flatMap((problems) => toRows(problems.join("\n"), width, "warn")),
    ...(catalog?.instructions
      ? [...toRows("\nIts instructions to the agent:", width, "dim"), ...toRows(catalog.instructions, width)]
      : []),
  ];
  return (
    <PreviewPane
      title={`Server ${config.name}`}
      note={catalog && `~${formatFigure(costs.catalog(catalog))} tokens in all`}
      isFocused={isFocused}
    >
      {makeRows}
    </PreviewPane>
  );
}
