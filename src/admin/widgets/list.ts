import fuzzysort from "fuzzysort";
import type { Actions } from "../keymap.ts";
import { padded, type Size, type Window } from "./box.ts";
import { fit, highlight, type Line, span } from "./text.ts";

function clamp(value: number, most: number): number {
  return Math.max(0, Math.min(value, most));
}

function movesOf(by: (steps: number) => void, page: number): Actions {
  return {
    up: () => by(-1),
    down: () => by(1),
    pageUp: () => by(-page),
    pageDown: () => by(page),
    top: () => by(-Infinity),
    bottom: () => by(Infinity),
  };
}

/** Text that scrolls. */
export class Scroll {
  top = 0;
  /** While the last line is on show, so are lines that come after it. */
  followsEnd = false;
  private page = 1;
  private last = 0;

  get moves(): Actions {
    return movesOf((steps) => {
      this.top = clamp(this.top + steps, this.last);
    }, this.page);
  }

  /** `keep` is a line that must be on show. */
  window(lines: Line[], height: number, keep = -1): Window {
    this.page = height;
    if (this.followsEnd && this.top >= this.last) this.top = lines.length;
    this.last = lines.length - height;
    const top = keep < 0 ? this.top : Math.max(keep - height + 1, Math.min(this.top, keep));
    this.top = clamp(top, this.last);
    return { lines: padded(lines.slice(this.top, this.top + height)), top: this.top, total: lines.length };
  }
}

/** The items that fit a query, the best first. */
export function matching<Item>(items: Item[], query: string, textOf: (item: Item) => string): Item[] {
  if (!query.trim()) return items;
  return fuzzysort.go(query, items, { key: textOf, limit: 0, threshold: 0.2 }).map(({ obj }) => obj);
}

/** Rows with a cursor, which stays on its row while others come and go. Only the rows on show are drawn. */
export class List<Item> {
  query = "";
  /** Until the user moves the cursor, it stays on the first row that this accepts. */
  prefer: (item: Item) => boolean = () => true;
  private isMoved = false;
  private index = 0;
  private top = 0;
  private page = 10;
  private known: Item[] = [];

  constructor(
    private readonly source: (query: string) => Item[],
    private readonly idOf: (item: Item) => unknown,
  ) {}

  get items(): Item[] {
    const items = this.source(this.query);
    if (items === this.known) return items;
    const current = this.known[this.index];
    const id = current === undefined ? undefined : this.idOf(current);
    const found = id === undefined ? -1 : items.findIndex((item) => this.idOf(item) === id);
    if (!this.isMoved) this.index = Math.max(0, items.findIndex(this.prefer));
    else this.index = found < 0 ? clamp(this.index, items.length - 1) : found;
    this.known = items;
    return items;
  }

  get current(): Item | undefined {
    return this.items[this.index];
  }

  get moves(): Actions {
    return movesOf((steps) => this.move(steps), this.page);
  }

  move(steps: number): void {
    const { length } = this.items;
    this.index = clamp(this.index + steps, length - 1);
    this.hold();
  }

  select(wanted: (item: Item) => boolean): void {
    const found = this.items.findIndex(wanted);
    if (found >= 0) this.index = found;
    this.hold();
  }

  /** Keeps the cursor on its row from now on. */
  hold(): void {
    this.isMoved = true;
  }

  restart(): void {
    this.known = [];
    this.isMoved = false;
  }

  /** A new query starts at its best match. Clearing it keeps the row. */
  filter(query: string): void {
    if (query !== "") this.restart();
    else if (this.query !== "") this.hold();
    this.query = query;
  }

  window({ width, height }: Size, isFocused: boolean, draw: (item: Item, width: number) => Line): Window {
    const { items, index } = this;
    const margin = height > 6 ? 2 : 0;
    this.page = Math.max(1, height - 1);
    const top = Math.max(index + margin - height + 1, Math.min(this.top, index - margin));
    this.top = clamp(top, items.length - height);
    const lines = items.slice(this.top, this.top + height).map((item, y): Line => {
      const row = [...fit(draw(item, width - 2), width - 2), " "];
      if (this.top + y !== index) return [" ", ...row];
      return isFocused ? highlight([">", ...row]) : [span("›", "accent"), ...row];
    });
    return { lines, top: this.top, total: items.length };
  }
}
