import type { Admin, Layer } from "../admin.ts";
import type { Actions, Place } from "../keymap.ts";
import type { Size } from "../widgets/box.ts";
import { Field } from "../widgets/field.ts";
import type { List } from "../widgets/list.ts";
import { clip, dim, type Line, span, spread, widthOf } from "../widgets/text.ts";

/** What Tab and Enter do with the row that a search found. */
interface Uses {
  /** Gives false when there was nothing to pick. `isSeen` says whether the matches have been on the screen. */
  pick?(isSeen: boolean): Promise<boolean>;
  open?(): unknown;
}

/** Filters a list as the query is typed. */
export class FilterBar<Item> implements Layer {
  readonly places: Place[] = ["filter", "field"];
  private readonly field: Field;
  private typedAt = 0;

  constructor(
    private readonly admin: Admin,
    private readonly list: List<Item>,
    private readonly uses: Uses = {},
  ) {
    this.field = new Field(list.query);
  }

  get actions(): Actions {
    const { admin, list, field } = this;
    const { pick, open } = this.uses;
    const editing = Object.entries(field.actions).map(([action, run]) => [action, () => this.edit(run)]);
    const isSeen = admin.frames > this.typedAt;
    const pickAndSearch = async (): Promise<void> => {
      await pick?.(isSeen);
      field.isSelected = true;
    };
    return {
      ...Object.fromEntries(editing),
      ...list.moves,
      back: () => admin.close(this),
      pickAndSearch: pick && pickAndSearch,
      open: async () => {
        if (pick && !(await pick(isSeen))) return;
        admin.close(this);
        await open?.();
      },
    };
  }

  type(text: string): void {
    this.edit(() => this.field.type(text));
  }

  draw({ width }: Size, below: () => Line[]): Line[] {
    const { length } = this.list.items;
    const count = this.field.text.trim() === "" ? "" : `${length || "no"} ${length === 1 ? "match" : "matches"} `;
    const query = [span(" / ", "title"), ...(this.field.draw(width - 18, 1)[0] ?? [])];
    const { status } = this.admin;
    const remark = status ? span(`  ${status.text} `, status.style) : dim(count);
    return below().with(-1, spread(query, clip([remark], width - widthOf(query)), width));
  }

  private edit(change: () => unknown): void {
    change();
    if (this.field.text === this.list.query) return;
    this.list.filter(this.field.text);
    this.typedAt = this.admin.frames;
  }
}
