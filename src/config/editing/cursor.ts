import { findLastIndent, type LayoutStyle, LINE_WIDTH } from "./layout.ts";
import {
  type Container,
  hasLineBreak,
  type Item,
  type JsonSlot,
  listCommentsIn,
  openContainer,
  render,
} from "./syntax.ts";

/** Makes a value's text for a line with this indentation, or for the middle of a line when given none. */
export type Writer = (indent: string | undefined) => string;

/** A value in a text that is being edited, and what can be done to the items in it. */
export class Cursor {
  readonly slot: JsonSlot;
  readonly #style: LayoutStyle;
  /** The indentation of the line on which the value starts. */
  readonly #indent: string;
  /** False when the value shares its line with its neighbours, and so should not grow more lines. */
  readonly #hasOwnLine: boolean;

  constructor(slot: JsonSlot, style: LayoutStyle, indent = "", hasOwnLine = true) {
    this.slot = slot;
    this.#style = style;
    this.#indent = indent;
    this.#hasOwnLine = hasOwnLine;
  }

  get text(): string {
    return render(this.slot.value, this.#style.eol);
  }

  /** The value split into its items. Undefined when it is neither an object nor an array. */
  get container(): Container | undefined {
    if (typeof this.slot.value !== "string") return this.slot.value;
    if (!/^[[{]/.test(this.slot.value)) return undefined;
    this.slot.value = openContainer(this.slot.value);
    return this.slot.value;
  }

  child(step: string | number): Cursor | undefined {
    const { container } = this;
    const item = container?.isArray ? container.items[Number(step)] : container?.byKey.get(String(step));
    return item && this.#cursorAt(item);
  }

  replace(write: Writer): void {
    this.slot.value = write(this.#hasOwnLine ? this.#indent : undefined);
  }

  /** Adds an item before the one at `index`. Only an object's items have a `key`. */
  insert(container: Container, index: number, key: string | undefined, write: Writer): Cursor {
    const { items } = container;
    const keyText = key === undefined ? "" : JSON.stringify(key);
    const indent = this.#itemIndent(container) ?? this.#spreadIfCrowded(container, keyText, write);
    const lead = indent === undefined ? " " : this.#style.eol + indent;
    const item: Item = {
      orphans: "",
      lead,
      key,
      keyText,
      colon: keyText && ": ",
      value: write(indent),
      beforeComma: "",
      trail: "",
    };
    if (index === items.length) {
      item.orphans = container.orphans;
      container.orphans = "";
    }
    if (indent === undefined && items.length === 0) {
      if (container.isArray) item.lead = "";
      else container.tail ||= " ";
    }
    keepFirstLead(container, () => items.splice(index, 0, item));
    if (key !== undefined) container.byKey.set(key, item);
    return this.#cursorAt(item);
  }

  /** Removes an item but keeps the comments around it, since one of them may be the heading of a section. */
  remove(container: Container, item: Item, index: number): void {
    const { items } = container;
    const indent = findLastIndent(item.lead);
    const comments = [item.lead, item.colon, item.beforeComma, item.trail].flatMap(listCommentsIn);
    const lineStart = this.#style.eol + (indent ?? this.#indent + this.#style.unit);
    const next = items[index + 1] ?? container;
    next.orphans = item.orphans + comments.map((comment) => lineStart + comment).join("") + next.orphans;
    keepFirstLead(container, () => items.splice(index, 1));
    if (item.key !== undefined) container.byKey.delete(item.key);
    if (items.length > 0) return;
    container.hasTrailingComma = false;
    if (`${container.head}${container.orphans}${container.tail}`.trim() === "") container.head = container.tail = "";
  }

  /** Removes members in one pass. The list is rebuilt item by item, so that no removal has to shift the rest. */
  removeMembers(container: Container, keys: ReadonlySet<string | undefined>): void {
    const { items } = container;
    const removeIfNamed = (index: number): void => {
      const item = items[index];
      if (item && keys.has(item.key)) this.remove(container, item, index);
    };
    for (const item of items.splice(0)) removeIfNamed(items.push(item) - 2);
    removeIfNamed(items.length - 1);
  }

  move(container: Container, from: number, to: number): void {
    const { items } = container;
    keepFirstLead(container, () => items.splice(to, 0, ...items.splice(from, 1)));
  }

  #cursorAt(item: Item): Cursor {
    const indent = findLastIndent(item.lead);
    return new Cursor(item, this.#style, indent ?? this.#indent, indent !== undefined);
  }

  /** The indentation of the items, or undefined when they share a line. */
  #itemIndent({ items, head, orphans, tail }: Container): string | undefined {
    const last = items.at(-1);
    if (last) return findLastIndent(last.lead) ?? findLastIndent(items[0]?.lead ?? "");
    return hasLineBreak(head + orphans + tail) ? this.#indent + this.#style.unit : undefined;
  }

  /** If the new item would not fit on the shared line, gives each item its own line and returns their indentation. */
  #spreadIfCrowded(container: Container, keyText: string, write: Writer): string | undefined {
    const { items } = container;
    if (!this.#hasOwnLine) return undefined;
    const indent = this.#indent + this.#style.unit;
    const added = write(indent);
    const width = indent.length + this.text.length + keyText.length + added.length;
    if (items.length > 0 && !hasLineBreak(added) && width <= LINE_WIDTH) return undefined;
    for (const item of items) item.lead = this.#style.eol + indent + item.lead.trimStart();
    if (!hasLineBreak(container.tail)) container.tail = container.tail.trimEnd() + this.#style.eol + this.#indent;
    return indent;
  }
}

/** Runs `change`, and keeps the first item of a list such as `[1, 2]` free of a leading space. */
function keepFirstLead({ items }: Container, change: () => void): void {
  const [first] = items;
  change();
  const [now] = items;
  if (first && now && first.lead === "" && now.lead === " ") [first.lead, now.lead] = [" ", ""];
}
