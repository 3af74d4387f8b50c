// The rows above and below a screen's panes.

import { Box } from "ink";
import { memo, type ReactNode, useLayoutEffect, useState } from "react";
import type { KeyBinding } from "../keymap.ts";
import { listUnsavedFiles } from "../state/draft/draft.ts";
import { useAdmin } from "./hooks.ts";
import { Cell, Text, type Tone } from "./text.tsx";

const MAX_STATUS_ROWS = 5;

/** A screen's first row. It says when the draft is unsaved. */
export function Header({ figures, children }: { figures?: ReactNode; children: ReactNode }): ReactNode {
  const { draft } = useAdmin().session;
  const isUnsaved = listUnsavedFiles(draft).length > 0;
  return (
    <Box flexShrink={0} paddingX={1} gap={1}>
      <Text>{children}</Text>
      {isUnsaved && <Cell tone="warn">(unsaved)</Cell>}
      <Cell flexGrow={1} justifyContent="flex-end">
        {figures}
      </Cell>
    </Box>
  );
}

export function Breadcrumb({ parent, name }: { parent: string | undefined; name: string }): ReactNode {
  return (
    <>
      {parent && <Text tone="title">{parent}</Text>}
      {parent && <Text tone="dim"> › </Text>}
      <Text tone="bold">{name}</Text>
    </>
  );
}

/** What a screen shows in the status line, which is the row under it, while nothing else is there. */
export function Notice({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  const { status, layers } = useAdmin();
  if (status || layers.at(-1)?.kind !== "screen") return null;
  return (
    <Cell position="absolute" bottom={-1} left={1} right={1} tone={tone}>
      {children}
    </Cell>
  );
}

export function StatusLine(): ReactNode {
  const { status, layers, keys } = useAdmin();
  if (!status) return layers.at(-1)?.kind !== "prompt" && <Box height={1} flexShrink={0} />;
  const canUndo = status.offersUndo && keys.bindings.some(({ action }) => action === "undo");
  return (
    <Cell paddingX={1} maxHeight={MAX_STATUS_ROWS} overflowY="hidden" tone={status.tone} wrap="wrap">
      {canUndo ? `${status.text} u undoes it.` : status.text}
    </Cell>
  );
}

export const KeyHint = memo(({ binding: { keys, hint } }: { binding: KeyBinding }): ReactNode => {
  return (
    <Cell>
      <Text tone="title">{keys[0]}</Text> <Text tone="dim">{hint}</Text>
    </Cell>
  );
});

/** The few keys that matter here. Help and the way out always show, and the others as far as there is room. */
export function Footer(): ReactNode {
  const admin = useAdmin();
  const [bindings, setBindings] = useState<KeyBinding[]>([]);
  // Components register their keys in layout effects, and those of the footer's earlier siblings have run by now.
  useLayoutEffect(() => {
    const hinted = admin.keys.bindings.filter(({ hint }) => hint);
    if (JSON.stringify(hinted) !== JSON.stringify(bindings)) setBindings(hinted);
  });
  const isFixed = ({ action }: KeyBinding): boolean => ["help", "quit", "back"].includes(action);
  const toHint = (binding: KeyBinding): ReactNode => <KeyHint key={binding.action} binding={binding} />;
  const others = bindings.filter((binding) => !isFixed(binding));
  return (
    <Box height={1} flexShrink={0} paddingLeft={1} columnGap={2}>
      <Box flexGrow={1} flexWrap="wrap" overflowY="hidden" columnGap={2}>
        {others.map(toHint)}
      </Box>
      {bindings.filter(isFixed).map(toHint)}
    </Box>
  );
}
