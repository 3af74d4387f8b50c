import type { Actions, Place } from "../keymap.ts";
import type { Size } from "../widgets/box.ts";
import type { Line } from "../widgets/text.ts";

/** What the preview shows of a pane's current row. */
export interface Detail {
  title: string;
  lines: Line[];
  note?: Line;
  /** A second box, where there is room for one. */
  more?: Omit<Detail, "more">;
}

/** One of the workspace's three lists. */
export interface Pane {
  place: Place;
  actions: Actions;
  /** `isWide` when the preview stands beside it. */
  draw(size: Size, isFocused: boolean, isWide: boolean): Line[];
  /** `isRoomy` when the preview has a column of its own. */
  detail(width: number, isRoomy: boolean): Detail;
}
