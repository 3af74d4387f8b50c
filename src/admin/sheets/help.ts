import type { Admin } from "../admin.ts";
import { type Actions, KEYMAP, type Place } from "../keymap.ts";
import type { Size, Window } from "../widgets/box.ts";
import { List, matching } from "../widgets/list.ts";
import { dim, fit, type Line, span, spread } from "../widgets/text.ts";
import { FilterBar } from "./filter-bar.ts";
import { Sheet } from "./sheet.ts";

type Entry = ReturnType<Admin["bindings"]>[number];

/** The keys of the place that it was opened from. Enter runs one. */
export class HelpSheet extends Sheet {
  readonly places: Place[] = ["choice", "moving", "sheet"];
  readonly title = "Keys";
  protected override widest = 110;
  private readonly list: List<Entry>;

  constructor(admin: Admin) {
    super(admin);
    const entries = admin.bindings().toSorted((a, b) => Number(a.place === "moving") - Number(b.place === "moving"));
    const textOf = ({ keys, does, hint = "" }: Entry): string => `${does} ${hint} ${keys.join(" ")}`;
    this.list = new List((query) => matching(entries, query, textOf), textOf);
  }

  override get actions(): Actions {
    const { admin, list } = this;
    const open = (): unknown => {
      this.close();
      return list.current?.run();
    };
    const filter = (): void => admin.open(new FilterBar(admin, list, { open }));
    return { ...list.moves, open, filter, help: this.close, back: () => (list.query ? list.filter("") : this.close()) };
  }

  protected content(room: Size): Window {
    const { items } = this.list;
    if (items.length === 0) return { lines: [[dim(" No key matches.")]] };
    return this.list.window(room, true, (entry, width): Line => {
      const isFirst = items[items.indexOf(entry) - 1]?.place !== entry.place;
      const keys = fit([" ", span(entry.keys.join(", "), "title")], 12);
      return spread([...keys, entry.does], isFirst ? [dim(`  ${KEYMAP[entry.place].title}`)] : [], width);
    });
  }
}
