import fuzzysort from "fuzzysort";
import { type RefObject, useMemo, useRef, useState } from "react";
import type { KeyActions } from "../keymap.ts";

export interface ListOptions<Item> {
  items: Item[];
  idOf(item: Item): unknown;
  /** The query that `items` were found with. Without it, the list has no filter. */
  filter?: [query: string, setQuery: (query: string) => void];
  /** Until the user moves the cursor, it stays on the first item that this accepts. */
  prefer?(item: Item): boolean;
  /** The cursor passes over a heading. */
  isHeading?(item: Item): boolean;
  /** For a cursor that is kept elsewhere: the id of its item, and what to do when it moves. */
  selection?: [id: unknown, select: (item: Item) => void];
}

export interface ListState<Item> {
  items: Item[];
  index: number;
  current: Item | undefined;
  query: string;
  /** True while the filter's field is open. */
  isTyping: boolean;
  /** For the pane's border: the query, once its field is closed. */
  filterNote: string | undefined;
  /** The number of rows on the screen, which `<List>` reports. */
  height: RefObject<number>;
  /** Moving, opening the filter and clearing it, for `useKeys`. */
  actions: KeyActions;
  move(steps: number): void;
  /** Keeps the cursor on this id, or on the current item. */
  select(id?: unknown): void;
  /** Sends the cursor back to the preferred item. */
  reset(): void;
  search(query: string): void;
  stopTyping(): void;
}

export function clamp(value: number, max: number): number {
  return Math.max(0, Math.min(value, max));
}

/** The item `steps` away from `from`. The last item is followed by the first. */
export function cycle<Item>(items: readonly Item[], from: Item, steps: number): Item {
  return items.at((items.indexOf(from) + steps) % items.length) as Item;
}

export function makeMoves(move: (steps: number) => void, height: RefObject<number>): KeyActions {
  const page = (): number => Math.max(1, height.current - 1);
  return {
    up: () => move(-1),
    down: () => move(1),
    pageUp: () => move(-page()),
    pageDown: () => move(page()),
    top: () => move(-Infinity),
    bottom: () => move(Infinity),
  };
}

/** The items that match a query, the best first. */
export function findMatches<Item>(items: Item[], query: string, textOf: (item: Item) => string): Item[] {
  if (!query.trim()) return items;
  return fuzzysort.go(query, items, { key: textOf, limit: 0, threshold: 0.2 }).map(({ obj }) => obj);
}

/** A list's cursor and filter. The cursor follows its item while others come and go. */
export function useList<Item>({
  items,
  idOf,
  filter,
  prefer,
  isHeading,
  selection,
}: ListOptions<Item>): ListState<Item> {
  const [query = "", setQuery] = filter ?? [];
  const [cursor, setCursor] = useState<{ id: unknown; index: number }>();
  const [isTyping, setIsTyping] = useState(false);
  const height = useRef(0);

  const id = selection ? selection[0] : cursor?.id;
  const index = useMemo(() => {
    const found = items.findIndex((item) => (id === undefined ? (prefer?.(item) ?? true) : idOf(item) === id));
    return found < 0 ? clamp(cursor?.index ?? 0, items.length - 1) : found;
  }, [items, id, cursor]);
  const current = items[index];

  const select = (wanted = current && idOf(current)): void => setCursor({ id: wanted, index });
  const reset = (): void => setCursor(undefined);
  const move = (steps: number): void => {
    let to = clamp(index + steps, items.length - 1);
    if (items[to] && isHeading?.(items[to] as Item)) to += to === items.length - 1 ? -1 : Math.sign(steps);
    const item = items[to];
    if (item === undefined) return;
    setCursor({ id: idOf(item), index: to });
    selection?.[1](item);
  };
  // A new query starts at its best match, and clearing it keeps the current item.
  const search = (next: string): void => {
    if (next !== "") reset();
    else if (query !== "") select();
    setQuery?.(next);
  };
  const actions = {
    ...makeMoves(move, height),
    ...(filter && { filter: () => setIsTyping(true) }),
    ...(query !== "" && { back: () => search("") }),
  };
  const stopTyping = (): void => setIsTyping(false);
  const filterNote = query && !isTyping ? `/${query}` : undefined;
  return {
    items,
    index,
    current,
    query,
    isTyping,
    filterNote,
    height,
    actions,
    move,
    select,
    reset,
    search,
    stopTyping,
  };
}
