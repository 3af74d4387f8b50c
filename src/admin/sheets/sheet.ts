import type { Admin, Layer } from "../admin.ts";
import { hintOf } from "../frame.ts";
import type { Actions, Place } from "../keymap.ts";
import { box, inside, overlay, type Size, type Window } from "../widgets/box.ts";
import { Scroll } from "../widgets/list.ts";
import { type Line, wrap } from "../widgets/text.ts";

/** A box over whatever is on the screen. */
export abstract class Sheet implements Layer {
  abstract places: Place[];
  abstract title: string;
  protected widest = 70;
  protected readonly scroll = new Scroll();

  constructor(protected readonly admin: Admin) {}

  get actions(): Actions {
    return { ...this.scroll.moves, filter: undefined, back: this.close };
  }

  readonly close = (): void => this.admin.close(this);

  draw(size: Size, below: () => Line[]): Line[] {
    const lines = below();
    const most = { width: size.width < this.widest + 8 ? size.width : this.widest, height: size.height - 2 };
    const content = this.content(inside(most));
    const sheet = box({ title: this.title, isFocused: true }, content, { ...most, height: content.lines.length + 2 });
    return [lines[0] ?? [], ...overlay(lines.slice(1, -1), sheet, size.width)];
  }

  /** At most `room.height` lines. The box is as high as they are. */
  protected abstract content(room: Size): Window;
}

/** A sheet of text that scrolls. */
export class TextSheet extends Sheet {
  constructor(
    admin: Admin,
    readonly title: string,
    private readonly lines: (width: number) => Line[],
    readonly places: Place[] = ["moving", "sheet"],
    private readonly own: Actions = {},
  ) {
    super(admin);
  }

  override get actions(): Actions {
    return { ...super.actions, ...this.own };
  }

  widen(): this {
    this.widest = 116;
    return this;
  }

  fromEnd(): this {
    this.scroll.followsEnd = true;
    return this;
  }

  protected content({ width, height }: Size): Window {
    return this.scroll.window(this.lines(width - 2), height);
  }
}

/** Asks something. Any answer closes the sheet, and Esc is no answer. */
export function ask(admin: Admin, title: string, text: string, answers: Actions): void {
  const closing = Object.entries(answers).map(([action, run]) => [
    action,
    () => {
      sheet.close();
      return run();
    },
  ]);
  const choices = (): Line[] =>
    admin.bindings(sheet).flatMap((binding) => (binding.place === "question" ? [hintOf(binding)] : []));
  const lines = (width: number): Line[] => [[], ...wrap(text, width), [], ...choices(), []];
  const sheet: TextSheet = new TextSheet(
    admin,
    title,
    lines,
    ["question", "moving", "sheet"],
    Object.fromEntries(closing),
  );
  admin.open(sheet);
}

export function confirm(admin: Admin, title: string, text: string, yes: () => unknown): void {
  ask(admin, title, text, { yes, no: () => {} });
}
