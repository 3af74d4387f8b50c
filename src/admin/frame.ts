import { explain } from "../system/error.ts";
import type { Admin } from "./admin.ts";
import type { Binding } from "./keymap.ts";
import type { Size } from "./widgets/box.ts";
import { dim, fit, type Line, span, widthOf, wrap } from "./widgets/text.ts";

const SMALLEST: Size = { width: 40, height: 12 };

export function hintOf({ keys, hint, label }: Binding): Line {
  return [" ", span(label ?? keys[0] ?? "", "title"), dim(` ${hint} `)];
}

/** The keys that apply everywhere always show; those of the place take the room that is left. */
function footer(admin: Admin, width: number): Line {
  const hinted = admin.bindings().filter(({ hint }) => hint);
  const isGeneral = ({ place }: Binding): boolean => place === "everywhere" || place === "sheet";
  // Some places have more to offer than the filter.
  const minor =
    width < 70
      ? ["filter", "install"]
      : width < 100 && admin.top.places[0] !== "catalogue" && admin.top.places.includes("everywhere")
        ? ["filter"]
        : [];
  const general = hinted.filter((binding) => isGeneral(binding) && !minor.includes(binding.action)).flatMap(hintOf);
  const line: Line = [];
  for (const binding of hinted.filter((each) => !isGeneral(each))) {
    if (widthOf([...line, ...hintOf(binding), ...general]) > width + 1) break;
    line.push(...hintOf(binding));
  }
  const all = [...line, ...general];
  const last = all.at(-1);
  return typeof last === "object" ? all.with(-1, dim(last.text.trimEnd())) : all;
}

/** The whole screen. Layers leave their last line free for the status, and make room for a longer one. */
export function drawFrame(admin: Admin, { width, height }: Size): Line[] {
  const filled = (lines: Line[]): Line[] => Array.from({ length: height }, (_, y) => fit(lines[y] ?? [], width));
  if (width < SMALLEST.width || height < SMALLEST.height)
    return filled(wrap(`The admin needs at least ${SMALLEST.width} columns and ${SMALLEST.height} rows.`, width));

  const drawFrom = (depth: number, room: number): Line[] => {
    let lines: Line[];
    try {
      lines = admin.layers[depth]?.draw({ width, height: room }, (less = room) => drawFrom(depth - 1, less)) ?? [];
    } catch (error) {
      // The keys go on working, so the draft can still be saved.
      lines = wrap(`This cannot be shown: ${explain(error)}`, width, "bad");
    }
    return Array.from({ length: room }, (_, y) => lines[y] ?? []);
  };

  // A layer with a field on its last line finds another place for the status.
  const said = admin.top.type ? [] : admin.statusLines(width);
  const lines = drawFrom(admin.layers.length - 1, height - Math.max(1, said.length));
  if (said.length > 0) lines.splice(-1, 1, ...said);
  admin.frames++;
  return filled([...lines, footer(admin, width)]);
}
