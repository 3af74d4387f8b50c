import { EXPOSURES, type Exposure } from "../../config/model.ts";
import type { Admin } from "../admin.ts";
import { assign } from "../draft/entries.ts";
import type { Actions, Place } from "../keymap.ts";
import { padded, type Size, type Window } from "../widgets/box.ts";
import { List } from "../widgets/list.ts";
import { figure, gauge, saving } from "../widgets/numbers.ts";
import { dim, type Line, span, wrap } from "../widgets/text.ts";
import { Sheet } from "./sheet.ts";

const MODES = [...EXPOSURES];
const ABOUT: Record<Exposure, string> = {
  full: "Each tool as its backend and your rules give it.",
  compact: "Short prose, and schemas without noise that accept the same values.",
  stub: "Names, one line each and bare parameters. The agent fetches a schema when it needs one.",
  search: "A few helper tools that find and call the rest. Pinned tools (P) stay listed.",
};

function modeLine({ costs, session }: Admin, mode: Exposure, width: number): Line {
  const { modes } = costs;
  const isCurrent = mode === session.group.exposure;
  const bar = gauge(modes?.[mode] ?? 0, Math.max(...Object.values(modes ?? {})), Math.max(0, width - 27));
  return [
    span(`${isCurrent ? "●" : "○"} ${mode.padEnd(8)}`, isCurrent ? "bold" : "plain"),
    `~${figure(modes?.[mode])}`.padStart(10),
    span(`${saving(modes?.[mode], modes?.full).padStart(5)}  `, "good"),
    span(bar, isCurrent ? "accent" : "dim"),
  ];
}

/** The current group's cost in each mode. */
export function modeLines(admin: Admin, width: number): Line[] {
  return MODES.map((mode) => modeLine(admin, mode, width));
}

export class ModeSheet extends Sheet {
  readonly places: Place[] = ["choice", "moving", "sheet"];
  readonly title: string;
  private readonly list = new List(() => MODES, String);

  constructor(admin: Admin) {
    super(admin);
    const { name, exposure } = admin.session.group;
    this.title = `Tokens of ${name} in each mode`;
    this.list.select((mode) => mode === exposure);
  }

  override get actions(): Actions {
    const { admin } = this;
    const open = async (): Promise<void> => {
      const mode = this.list.current;
      const { name, exposure } = admin.session.group;
      this.close();
      if (mode === exposure) return;
      await admin.changeGroup(`Switched ${name} to ${mode}`, [
        ({ path }) => [assign([...path, "exposure"], mode === "full" ? undefined : mode)],
      ]);
    };
    return { ...super.actions, ...this.list.moves, open };
  }

  protected content(room: Size): Window {
    const { lines } = this.list.window(room, true, (mode, width) => [" ", ...modeLine(this.admin, mode, width - 1)]);
    const [first = [], second = [dim("")]] = wrap(ABOUT[this.list.current ?? "full"], room.width - 2, "dim");
    return { lines: [...lines, ...padded([[], first, second])] };
  }
}
