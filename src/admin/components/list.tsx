import { Box } from "ink";
import { type ReactNode, use, useLayoutEffect, useRef } from "react";
import { withCommas } from "../../system/printable.ts";
import { selectAll } from "../state/field.ts";
import { Field, useField } from "./field.tsx";
import { useAdmin, useBoxSize, useKeys, useLatest, useScreenSize } from "./hooks.ts";
import { PaneFocus, Scrollbar } from "./pane.tsx";
import { Cell, HAS_COLOUR, ToneOverride } from "./text.tsx";
import { clamp, type ListState } from "./use-list.ts";

interface FilterProps<Item> {
  list: ListState<Item>;
  /** What Tab in the filter does, and Enter before `onOpen`. Returns false when there was nothing to pick. */
  onPick?(): Promise<boolean>;
  /** What Enter in the filter does. */
  onOpen?(): unknown;
}

interface ListProps<Item> extends FilterProps<Item> {
  /** The cells of an item's row, which is one line high and `width` wide. */
  children(item: Item, width: number): ReactNode;
  /** Shown when there are no items. */
  empty?: string;
}

/** Rows with a cursor. It takes the height that it is given, and renders only the rows that fit. */
export function List<Item>({ list, children: renderItem, empty, onPick, onOpen }: ListProps<Item>): ReactNode {
  const { items, index } = list;
  const { columns, rows } = useScreenSize();
  // With a guess, the first frame has rows in it. Those that do not fit are clipped.
  const { width, height, box } = useBoxSize({ width: columns >> 1, height: rows });
  const lastTop = useRef(0);
  // The window moves only when the cursor comes near its edge.
  const margin = height > 6 ? 2 : 0;
  const top = clamp(
    Math.max(index + margin - height + 1, Math.min(lastTop.current, index - margin)),
    items.length - height,
  );
  useLayoutEffect(() => {
    if (height === 0) return;
    lastTop.current = top;
    list.height.current = height;
  });
  return (
    <>
      <Box
        ref={box}
        flexDirection="column"
        flexGrow={1}
        height={items.length || undefined}
        minHeight={1}
        overflowY="hidden"
      >
        {items.slice(top, top + height).map((item, y) => (
          <ListRow key={top + y} isCurrent={top + y === index}>
            {renderItem(item, width - 2)}
          </ListRow>
        ))}
        {items.length === 0 && (
          <Cell paddingX={1} tone="dim" wrap="wrap">
            {empty}
          </Cell>
        )}
        <Scrollbar top={top} height={height} total={items.length} />
      </Box>
      {list.isTyping && <Filter list={list} onPick={onPick} onOpen={onOpen} />}
    </>
  );
}

function ListRow({ isCurrent, children }: { isCurrent: boolean; children: ReactNode }): ReactNode {
  const override = use(ToneOverride);
  const isFocused = use(PaneFocus);
  const isLit = isCurrent && isFocused && !override;
  return (
    <Box height={1} flexShrink={0} paddingX={1} backgroundColor={isLit && HAS_COLOUR ? "blue" : undefined}>
      <ToneOverride value={isLit ? "selected" : override}>
        {isCurrent && (
          <Cell position="absolute" left={0} tone="accent">
            {isFocused ? ">" : "›"}
          </Cell>
        )}
        {children}
      </ToneOverride>
    </Box>
  );
}

/** The field that filters a list as its query is typed. */
function Filter<Item>({ list, onPick, onOpen }: FilterProps<Item>): ReactNode {
  const admin = useAdmin();
  const field = useField(selectAll(list.query), list.search);
  const latestOnOpen = useLatest(onOpen);
  const pickAndSearch = async (): Promise<void> => {
    await onPick?.();
    field.set(selectAll(field.value.text));
  };
  const open = async (): Promise<void> => {
    if (onPick && !(await onPick())) return;
    list.stopTyping();
    // The pick may have waited for a backend, and changed the current item.
    if (onPick) await admin.session.catchUp().then(() => admin.draw());
    await latestOnOpen.current?.();
  };
  useKeys({
    places: ["filter", "field"],
    type: field.type,
    actions: { ...field.actions, ...list.actions, back: list.stopTyping, pickAndSearch: onPick && pickAndSearch, open },
  });
  const { length } = list.items;
  return (
    <Box flexShrink={0} paddingX={1} gap={1}>
      <Cell tone="title">/</Cell>
      <Field field={field} />
      {list.query.trim() !== "" && <Cell tone="dim">{length > 0 ? `${withCommas(length)} found` : "none"}</Cell>}
    </Box>
  );
}
