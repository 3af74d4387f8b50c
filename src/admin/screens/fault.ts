import { dirname } from "node:path";
import { describeDiagnostic } from "../../config/document.ts";
import { backendsFile } from "../../config/sources.ts";
import { printable } from "../../system/printable.ts";
import type { Admin, Layer } from "../admin.ts";
import { editFile } from "../external-editor.ts";
import type { Actions, Place } from "../keymap.ts";
import { readDisk } from "../saving.ts";
import type { Unreadable } from "../session.ts";
import { box, padded, type Size } from "../widgets/box.ts";
import { bold, dim, type Line, span, wrap } from "../widgets/text.ts";

const GUTTER = 8;

/** Nothing says which values of a backends file that does not parse are secrets, so only its keys and punctuation show. */
function masked(line: string): string {
  return line.replace(/("[\w.$-]*"\s*:)|[^\s{}[\]",:]/g, (_other, key) => key ?? "•");
}

function excerpt({ source, fault }: Unreadable, width: number): Line[] {
  const [row = 1, column = 1] = (fault.at ?? "").split(":").slice(-2).map(Number);
  const first = Math.max(1, row - 4);
  const shift = Math.max(0, column - (width - GUTTER) + 4);
  const hasSecrets = source.path === backendsFile(dirname(source.path));
  return (source.text?.split(/\r?\n/) ?? []).slice(first - 1, row + 2).flatMap((whole, i): Line[] => {
    const text = whole.slice(0, shift + 2 * width);
    const line = [
      dim(`${String(first + i).padStart(5)} │ `),
      (hasSecrets ? masked(text) : printable(text)).slice(shift),
    ];
    return first + i === row ? [line, [dim("      │ "), span(`${" ".repeat(column - 1 - shift)}^`, "bad")]] : [line];
  });
}

/** Stands in for the workspace until the files parse. */
export class FaultScreen implements Layer {
  readonly places: Place[] = ["fault", "everywhere"];

  constructor(private readonly admin: Admin) {}

  get actions(): Actions {
    const { admin } = this;
    const edit = async (): Promise<void> => {
      await editFile(admin, admin.session.unreadable?.source.path ?? "");
      await readDisk(admin);
    };
    return { edit, save: undefined, install: undefined, undo: undefined, redo: undefined };
  }

  draw({ width, height }: Size): Line[] {
    const { unreadable } = this.admin.session;
    if (!unreadable) return [];
    const lines = padded([
      [],
      ...wrap(describeDiagnostic(unreadable.fault), width - 4, "bad"),
      [],
      ...excerpt(unreadable, width - 4),
      [],
      ...wrap("The file is left as it is. Mend it here or anywhere else, and the admin goes on by itself.", width - 4),
    ]);
    const title = "This file cannot be read";
    return [[bold(" mcp-proxy")], ...box({ title, isFocused: true }, { lines }, { width, height: height - 2 })];
  }
}
