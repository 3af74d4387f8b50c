import { explain } from "../../system/error.ts";
import type { Admin, Layer } from "../admin.ts";
import { editText } from "../external-editor.ts";
import type { Actions, Place } from "../keymap.ts";
import { box, padded, type Size } from "../widgets/box.ts";
import { Field, type Secrets } from "../widgets/field.ts";
import { clip, dim, type Line, span, widthOf, wrap } from "../widgets/text.ts";

export interface Question<Value> {
  label: string;
  text?: string;
  /** Shown while the field is empty. */
  placeholder?: string;
  /** With the ending of its file in $EDITOR, the field takes several lines. */
  extension?: string;
  /** A field with secrets is never handed to $EDITOR, which would show them. */
  secrets?: Secrets;
  /** Runs after each key, and throws to say what is wrong with the text. */
  read(text: string): Value | Promise<Value>;
  apply(value: Value): unknown;
  closed?(): void;
}

const MAX_FIELD_ROWS = 8;

/** Asks for a text at the foot of the screen. */
class Prompt<Value> implements Layer {
  readonly places: Place[] = ["field"];
  private readonly field: Field;
  private problem: string | undefined;

  constructor(
    private readonly admin: Admin,
    private readonly question: Question<Value>,
  ) {
    const { text, extension, secrets } = question;
    this.field = new Field(text, { isMultiline: extension !== undefined, secrets });
  }

  get actions(): Actions {
    const editing = Object.entries(this.field.actions).map(([action, run]) => [action, () => this.edit(run)]);
    const external = async (): Promise<void> => {
      const text = await editText(this.admin, this.field.text, this.question.extension ?? "txt");
      await this.edit(() => this.field.set(text));
    };
    return {
      ...Object.fromEntries(editing),
      apply: () => this.apply(),
      cancel: () => this.admin.close(this),
      external: this.question.secrets ? undefined : external,
    };
  }

  type(text: string): Promise<void> {
    return this.edit(() => this.field.type(text));
  }

  closed(): void {
    this.question.closed?.();
  }

  draw({ width, height }: Size, below: (height: number) => Line[]): Line[] {
    const { label, extension, placeholder = "" } = this.question;
    const problem = this.problem === undefined ? [] : padded(wrap(`✗ ${this.problem}`, width - 2, "bad").slice(0, 3));
    const fieldRows = (room: number): Line[] => {
      const rows = this.field.draw(room, Math.min(MAX_FIELD_ROWS, height - 8));
      return this.field.text === "" ? [[...(rows[0] ?? []), dim(placeholder)]] : rows;
    };
    const lead = clip([span(` ${label}: `, "title")], width - 20);
    const inline = extension === undefined ? fieldRows(width - widthOf(lead) - 1) : [];
    const rows = inline.length === 1 ? [] : padded(fieldRows(width - 4));
    const boxed = (): Line[] =>
      box({ title: label, isFocused: true }, { lines: rows }, { width, height: rows.length + 2 });
    const own = [
      ...this.admin.statusLines(width),
      ...problem,
      ...(inline.length === 1 ? [[...lead, ...(inline[0] ?? [])]] : boxed()),
    ];
    // The screen under the field makes room for it, so that a preview stays whole.
    return [...below(height - own.length + 1).slice(0, -1), ...own];
  }

  private async edit(change: () => unknown): Promise<void> {
    const { text } = this.field;
    change();
    if (this.field.text === text) return;
    try {
      await this.question.read(this.field.text);
      this.problem = undefined;
    } catch (error) {
      this.problem = this.field.text === "" ? undefined : explain(error);
    }
  }

  private async apply(): Promise<void> {
    let value: Value;
    try {
      value = await this.question.read(this.field.text);
    } catch (error) {
      this.problem = explain(error);
      return;
    }
    this.admin.close(this);
    await this.question.apply(value);
  }
}

export function prompt<Value>(admin: Admin, question: Question<Value>): void {
  admin.open(new Prompt(admin, question));
}

/** Reads a name for something new. `own` is the name that it has now, if any. */
export function freeName(kind: string, isTaken: (name: string) => boolean, own?: string): (text: string) => string {
  return (text) => {
    const name = text.trim();
    if (!name) throw new Error(`A ${kind} needs a name.`);
    if (name !== own && isTaken(name)) throw new Error(`There is a ${kind} named "${name}" already.`);
    return name;
  };
}
