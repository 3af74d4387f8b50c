import { type ReactNode, useState } from "react";
import { Dialog } from "../components/dialog.tsx";
import { useClose } from "../components/hooks.ts";
import { List } from "../components/list.tsx";
import { Cell } from "../components/text.tsx";
import { findMatches, useList } from "../components/use-list.ts";
import { KEYMAP } from "../keymap.ts";
import type { ActiveBinding } from "../state/key-queue.ts";

function textOf({ keys, does, hint = "" }: ActiveBinding): string {
  return `${does} ${hint} ${keys.join(" ")}`;
}

/** The keys of the place that it was opened from. Enter runs one. */
export function HelpDialog({ bindings }: { bindings: ActiveBinding[] }): ReactNode {
  const close = useClose();
  const filter = useState("");
  const items = findMatches(bindings, filter[0], textOf);
  const list = useList({ items, idOf: textOf, filter });
  const open = (): unknown => {
    close();
    return list.current?.run();
  };
  return (
    <Dialog title="Keys" width={110} place="choice" actions={{ ...list.actions, open, help: close }}>
      <List list={list} onOpen={open} empty="No key matches.">
        {(binding) => (
          <>
            <Cell width={15} paddingX={1} tone="title">
              {binding.keys.join(", ")}
            </Cell>
            <Cell grow>{binding.does}</Cell>
            {items[items.indexOf(binding) - 1]?.place !== binding.place && (
              <Cell marginLeft={2} tone="dim">
                {KEYMAP[binding.place].title}
              </Cell>
            )}
          </>
        )}
      </List>
    </Dialog>
  );
}
