import { Box } from "ink";
import { type ReactNode, useState } from "react";
import type { GroupConfig } from "../../../config/model.ts";
import { EXPOSURES } from "../../../config/schema.ts";
import { countByTopic, describeCounts } from "../../../protocol/catalog.ts";
import { formatFigure, formatRest, formatShortFigure } from "../../components/figures.ts";
import { useAdmin, useKeys, useModeCosts } from "../../components/hooks.ts";
import { List } from "../../components/list.tsx";
import { Pane } from "../../components/pane.tsx";
import { PreviewPane, type PreviewProps } from "../../components/preview-pane.tsx";
import { Cell, toRows } from "../../components/text.tsx";
import { findMatches, useList } from "../../components/use-list.ts";
import { addGroup, editGroupDescription, removeGroup, renameOrCopyGroup } from "../../dialogs/group-prompts.ts";
import { ModeCells } from "../../dialogs/modes.tsx";

const MAX_CLIENTS = 6;

/** The groups. The one under the cursor is the one that the whole workspace shows. */
export function GroupsPane({ isFocused, onOpen }: { isFocused: boolean; onOpen(): void }): ReactNode {
  const admin = useAdmin();
  const { session, costs } = admin;
  const [query, setQuery] = useState("");
  const find = (text: string): GroupConfig[] =>
    findMatches([...session.config.groups.values()], text, ({ name }) => name);
  const choose = (group: GroupConfig | undefined): void => {
    session.chosen = group?.name ?? session.chosen;
  };
  const search = (text: string): void => {
    setQuery(text);
    if (text) choose(find(text)[0]);
  };
  const list = useList({
    items: find(query),
    idOf: ({ name }) => name,
    filter: [query, search],
    selection: [session.group.name, choose],
  });
  const open = (): void => {
    setQuery("");
    onOpen();
  };
  useKeys(
    isFocused && {
      places: ["groups"],
      actions: {
        ...list.actions,
        open,
        add: () => addGroup(admin, open),
        rename: () => renameOrCopyGroup(admin, "rename"),
        copy: () => renameOrCopyGroup(admin, "copy"),
        describe: () => editGroupDescription(admin),
        remove: () => removeGroup(admin),
      },
    },
  );
  return (
    <Pane title="1 Groups" note={list.filterNote} isFocused={isFocused} flexGrow={1} flexBasis={0}>
      <List list={list} onOpen={open} empty="No match.">
        {({ name, builtIn, faults }) => (
          <>
            <Cell grow marginX={1} tone={name === session.group.name ? "bold" : builtIn ? "dim" : "plain"}>
              {name}
            </Cell>
            {faults.length > 0 ? (
              <Cell tone="bad">fault</Cell>
            ) : (
              <Cell tone="dim">{formatShortFigure(costs.group(name)?.total)}</Cell>
            )}
          </>
        )}
      </List>
    </Pane>
  );
}

export function InstalledPane(): ReactNode {
  const { clients, installedIn } = useAdmin();
  const sorted = [...new Set([...installedIn, ...(clients ?? [])])];
  return (
    <Pane title="Installed in" note={formatRest(sorted.length, MAX_CLIENTS)} flexShrink={0}>
      {sorted.length === 0 && (
        <Cell paddingX={1} tone="dim">
          {clients ? "no client found" : "…"}
        </Cell>
      )}
      {sorted.slice(0, MAX_CLIENTS).map((client) => (
        <Box key={client.id} paddingX={1} gap={1}>
          <Cell grow>{client.title}</Cell>
          {installedIn.includes(client) ? <Cell tone="good">yes</Cell> : <Cell tone="dim">no</Cell>}
        </Box>
      ))}
    </Pane>
  );
}

export function GroupPreview({ isFocused, isRoomy }: PreviewProps): ReactNode {
  const { session, costs } = useAdmin();
  const modeCosts = useModeCosts();
  const { name, description, builtIn } = session.group;
  const counts = describeCounts(countByTopic(session.compiled.lists));
  const instructions = costs.group()?.instructions;
  const makeRows = (width: number): ReactNode[] => {
    const about = toRows(description ?? "No description. e writes one.", width, description ? "plain" : "dim");
    const modes = EXPOSURES.map((mode) => <ModeCells mode={mode} costs={modeCosts} width={width} />);
    if (!isRoomy) return [about[0], ...modes];
    return [...about, ...toRows(`\n${counts}\nServe it: mcp-proxy serve ${name}\n`, width), ...modes];
  };
  return (
    <PreviewPane
      title={`Group ${name}${builtIn ? " (built in)" : ""}`}
      note={!!instructions && `with ~${formatFigure(instructions)} of instructions`}
      isFocused={isFocused}
    >
      {makeRows}
    </PreviewPane>
  );
}
