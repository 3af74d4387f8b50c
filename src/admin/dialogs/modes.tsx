import type { ReactNode } from "react";
import type { Exposure } from "../../config/model.ts";
import { EXPOSURES } from "../../config/schema.ts";
import { Dialog } from "../components/dialog.tsx";
import { drawGauge, formatFigure, formatSaving } from "../components/figures.ts";
import { useAdmin, useClose, useCloseWhen, useIsOtherGroup, useModeCosts } from "../components/hooks.ts";
import { List } from "../components/list.tsx";
import { Cell } from "../components/text.tsx";
import { useList } from "../components/use-list.ts";
import { setGroupKey } from "../state/draft/entries.ts";

const MODES: Exposure[] = [...EXPOSURES];
const ABOUT: Record<Exposure, string> = {
  full: "Each tool as its backend and your rules give it.",
  compact: "Short prose, and schemas without noise that accept the same values.",
  stub: "Names, one line each and bare parameters. The agent fetches a schema when it needs one.",
  search: "A few helper tools that find and call the rest. Pinned tools (P) stay listed.",
};

interface ModeCellsProps {
  mode: Exposure;
  costs: Record<Exposure, number> | undefined;
  width: number;
}

/** One row that gives the current group's cost in a mode. */
export function ModeCells({ mode, costs, width }: ModeCellsProps): ReactNode {
  const isCurrent = mode === useAdmin().session.group.exposure;
  return (
    <>
      <Cell width={10} tone={isCurrent ? "bold" : "plain"}>{`${isCurrent ? "●" : "○"} ${mode}`}</Cell>
      <Cell width={10} justifyContent="flex-end">{`~${formatFigure(costs?.[mode])}`}</Cell>
      <Cell width={7} paddingRight={2} justifyContent="flex-end" tone="good">
        {formatSaving(costs?.[mode], costs?.full)}
      </Cell>
      <Cell grow tone={isCurrent ? "accent" : "dim"}>
        {drawGauge(costs?.[mode] ?? 0, Math.max(...Object.values(costs ?? {})), Math.max(0, width - 27))}
      </Cell>
    </>
  );
}

export function ModesDialog(): ReactNode {
  const admin = useAdmin();
  const close = useClose();
  useCloseWhen(useIsOtherGroup());
  const costs = useModeCosts();
  const { name, exposure } = admin.session.group;
  const list = useList<Exposure>({ items: MODES, idOf: String, prefer: (mode) => mode === exposure });
  const chosen = list.current ?? exposure;
  const open = async (): Promise<void> => {
    close();
    if (chosen === exposure) return;
    await admin.changeGroup(`Switched ${name} to ${chosen}`, [
      setGroupKey("exposure", chosen === "full" ? undefined : chosen),
    ]);
  };
  return (
    <Dialog title={`Tokens of ${name} in each mode`} place="choice" actions={{ ...list.actions, open }}>
      <List list={list}>
        {(mode, width) => (
          <>
            <Cell width={1} />
            <ModeCells mode={mode} costs={costs} width={width - 1} />
          </>
        )}
      </List>
      <Cell height={2} marginTop={1} paddingX={1} overflowY="hidden" tone="dim" wrap="wrap">
        {ABOUT[chosen]}
      </Cell>
    </Dialog>
  );
}
