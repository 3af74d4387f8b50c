import { type ReactNode, useState } from "react";
import { countByTopic, TOPICS, type Topic } from "../../../protocol/catalog.ts";
import { formatFigure } from "../../components/figures.ts";
import { useAdmin, useKeys, useLatest } from "../../components/hooks.ts";
import { List } from "../../components/list.tsx";
import { Pane } from "../../components/pane.tsx";
import { Text } from "../../components/text.tsx";
import { cycle, type ListState, useList } from "../../components/use-list.ts";
import { addEntry, editEntryDescription } from "../../dialogs/entry-prompts.ts";
import { openImport } from "../../dialogs/import.tsx";
import { LogDialog } from "../../dialogs/log.tsx";
import { askYesOrNo } from "../../dialogs/question.tsx";
import { editToolDescription, pinTool, renameTool } from "../../dialogs/tool-prompts.ts";
import { askAndTry } from "../../dialogs/trial.tsx";
import type { KeyActions } from "../../keymap.ts";
import type { Admin } from "../../state/admin.ts";
import { awaitMatch } from "../../state/catalogue/await-match.ts";
import { listKeysAtRisk, move, toggleWhole } from "../../state/catalogue/picking.ts";
import { type CatalogueRow, prepareSearch, toolOf } from "../../state/catalogue/rows.ts";
import { isPickedNow, toggleAll, toggleRow } from "../../state/catalogue/toggle.ts";
import { type CatalogueView, useCatalogueRows } from "../../state/catalogue/use-rows.ts";
import { idOf, indexIn } from "../../state/draft/entries.ts";
import { EditedTool } from "../../state/tool/edited-tool.ts";
import { ToolEditor } from "../editor/editor.tsx";
import { CatalogueCells } from "./catalogue-cells.tsx";

export interface CatalogueState {
  view: CatalogueView;
  list: ListState<CatalogueRow>;
  /** The keys that change the view. */
  actions: KeyActions;
}

export function useCatalogue(): CatalogueState {
  const admin = useAdmin();
  const [topic, setTopic] = useState<Topic>("tools");
  const [query, setQuery] = useState("");
  const [isPickedOnly, setIsPickedOnly] = useState(false);
  const [isByCost, setIsByCost] = useState(false);
  const view = { topic, query, isPickedOnly, isByCost: isByCost && topic === "tools" };
  const list = useList({
    items: useCatalogueRows(admin, view),
    idOf: ({ id }) => id,
    filter: [query, setQuery],
    prefer: ({ kind }) => kind === "listed" || (kind !== "server" && query !== ""),
  });
  const switchTab = (by: number): void => {
    setTopic(cycle(TOPICS, topic, by));
    setQuery("");
    list.reset();
  };
  const orderByCost = (): void => {
    setIsByCost(!isByCost);
    if (!isByCost) list.reset();
  };
  const actions = {
    ...list.actions,
    filter: () => {
      list.actions.filter?.();
      admin.runInBackground(prepareSearch(list.items, admin.session.rowStatus.aliases));
    },
    nextTab: () => switchTab(1),
    previousTab: () => switchTab(-1),
    pickedOnly: () => setIsPickedOnly(!isPickedOnly),
    byCost: topic === "tools" ? orderByCost : undefined,
  };
  return { view, list, actions };
}

/** What the keys do on the row under the cursor. */
function listRowActions(admin: Admin, { view, list }: CatalogueState, row: CatalogueRow): KeyActions {
  const { topic } = view;
  const { catalogs, written } = admin.session;
  const hasServer = catalogs.has(row.server);
  const shared: KeyActions = {
    toggleAll: () => toggleAll(admin, topic, list.items),
    ...(hasServer &&
      topic !== "prompts" && { add: () => addEntry(admin, topic, row.server, (ref) => list.select(idOf(ref))) }),
  };
  if (row.kind === "server") {
    const log = (): void => admin.open("dialog", <LogDialog server={row.server} />);
    return { ...shared, ...(hasServer && { takeWhole: () => toggleWhole(admin, topic, row.server), log }) };
  }

  const reorder = (direction: 1 | -1): Promise<void> => {
    list.select();
    return move(admin, topic, row, direction, !view.isPickedOnly);
  };
  const actions = {
    ...shared,
    toggle: () => {
      const keys = listKeysAtRisk(admin, topic, row);
      const warning = `Its ${keys.join(" and ")} would go with it, and no longer hold for anything that is picked again or by a pattern.`;
      if (keys.length > 0)
        return askYesOrNo(admin, `Remove the entry ${row.server}/${row.key}?`, warning, () =>
          toggleRow(admin, view, row),
        );
      list.move(1);
      return toggleRow(admin, view, row);
    },
    later: () => reorder(1),
    earlier: () => reorder(-1),
  };
  if (row.script) return { ...shared, toggle: actions.toggle };
  if (topic !== "tools")
    return {
      ...actions,
      describe: indexIn(written, topic, row) < 0 ? undefined : () => editEntryDescription(admin, topic, row),
    };
  if (!toolOf(row, topic)) return actions;
  const tool = new EditedTool(admin, row);
  return {
    ...actions,
    open: () => admin.open("screen", <ToolEditor tool={tool} />),
    rename: () => renameTool(tool),
    describe: () => editToolDescription(tool),
    try: () => askAndTry(tool),
    pin: () => pinTool(tool),
  };
}

function explainEmpty({ session: { config, catalogs } }: Admin, { topic, query, isPickedOnly }: CatalogueView): string {
  if (config.backends.size === 0)
    return "There are no servers yet. n adds one, or imports those that your clients have.";
  if (catalogs.size === 0) return "Every server is disabled. In the servers pane (2), space enables one.";
  if (!query) return isPickedOnly ? `No ${topic} are picked. v shows them all again.` : `There are no ${topic}.`;
  const unlisted = [...catalogs].flatMap(([server, catalog]) => (catalog ? [] : server));
  const why = unlisted.length > 0 ? `\nThere is no list from ${unlisted.join(", ")}: see the servers pane.` : "";
  return `No ${topic} match "${query}".${why}`;
}

/** Everything that the backends offer, with a checkbox for whether the agent sees it. */
export function CataloguePane({ isFocused, catalogue }: { isFocused: boolean; catalogue: CatalogueState }): ReactNode {
  const admin = useAdmin();
  const { view, list } = catalogue;
  const { topic, query } = view;
  const latest = useLatest(list);
  const actions: KeyActions = {
    ...catalogue.actions,
    ...(admin.session.catalogs.size === 0 && { add: () => openImport(admin) }),
    ...(list.current && listRowActions(admin, catalogue, list.current)),
  };
  useKeys(isFocused && { places: ["catalogue"], actions });

  const pickMatch = async (): Promise<boolean> => {
    await awaitMatch(admin, topic, query, () => latest.current.current);
    const { current: row, select } = latest.current;
    if (!row || row.kind === "server") {
      admin.say(query.trim() ? `No ${topic} match "${query}".` : "Type part of a name first.", "warn");
      return false;
    }
    select();
    if (isPickedNow(admin, topic, row)) admin.say(`${row.key} is picked already.`);
    else await toggleRow(admin, view, row);
    return true;
  };
  const notes = [list.filterNote, view.isPickedOnly && "picked only", view.isByCost && !query && "by cost"];
  const note = notes.filter(Boolean).join(" · ");
  return (
    <Pane
      title={<TopicTabs topic={topic} isFocused={isFocused} />}
      note={note && <Text tone="warn">{note}</Text>}
      isFocused={isFocused}
      flexGrow={1}
      flexBasis={0}
    >
      <List list={list} onPick={pickMatch} onOpen={actions.open} empty={`\n${explainEmpty(admin, view)}`}>
        {(row, width) => <CatalogueCells row={row} view={view} width={width} />}
      </List>
    </Pane>
  );
}

const TAB_NAMES: Record<Topic, string> = { tools: "Tools", resources: "Resources", prompts: "Prompts" };

function TopicTabs({ topic, isFocused }: { topic: Topic; isFocused: boolean }): ReactNode {
  const { session } = useAdmin();
  const counts = countByTopic(session.compiled.lists);
  counts.tools += session.countAhead();
  const label = (each: Topic): string => `${TAB_NAMES[each]} ${formatFigure(counts[each])}`;
  return (
    <>
      <Text tone={isFocused ? "title" : "plain"}>3 </Text>
      {TOPICS.map((each) => (
        <Text key={each} tone={each !== topic ? "dim" : isFocused ? "title" : "bold"}>
          {each === topic ? `[${label(each)}]` : ` ${label(each)} `}
        </Text>
      ))}
    </>
  );
}
