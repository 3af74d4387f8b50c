import { clip, fit, type Line, type Span, slice, span, verbatim, widthOf } from "./text.ts";

export interface Size {
  width: number;
  height: number;
}

/** The part of a longer content that is on show. */
export interface Window {
  lines: Line[];
  top?: number;
  total?: number;
}

interface Trim {
  title: Line | string;
  /** Set into the bottom border. */
  note?: Line;
  isFocused?: boolean;
}

/** The room inside a box's border. */
export function inside({ width, height }: Size): Size {
  return { width: width - 2, height: Math.max(0, height - 2) };
}

/** Leaves a cell free at the left of each line. Content for it is two cells narrower than the box's inside. */
export function padded(lines: Line[]): Line[] {
  return lines.map((line) => [" ", ...line]);
}

/** A framed pane with a scroll bar. The focused one has a heavier frame, so that it stands out without colour. */
export function box({ title, note = [], isFocused }: Trim, { lines, top = 0, total = 0 }: Window, size: Size): Line[] {
  const { width, height } = inside(size);
  const [topLeft, topRight, bottomLeft, bottomRight, across = "", down = ""] = isFocused ? "┏┓┗┛━┃" : "╭╮╰╯─│";
  const edge = (text = ""): Span => verbatim(text, isFocused ? "accent" : "dim");
  const label = (line: Line): Line => (widthOf(line) > 0 ? [" ", ...clip(line, width - 4), " "] : []);
  const rule = (beside: Line): Span => edge(across.repeat(Math.max(0, width - 1 - widthOf(beside))));
  const head = label(typeof title === "string" ? [span(title, isFocused ? "title" : "plain")] : title);
  const foot = label(note);

  const thumb = total > height ? Math.max(1, Math.round((height * height) / total)) : 0;
  const thumbAt = Math.ceil((top / (total - height)) * (height - thumb));
  const body = Array.from({ length: height }, (_, y): Line => {
    const isThumb = y >= thumbAt && y < thumbAt + thumb;
    return [edge(down), ...fit(lines[y] ?? [], width), edge(isThumb ? (isFocused ? "█" : "┃") : down)];
  });
  return [
    [edge(topLeft + across), ...head, rule(head), edge(topRight)],
    ...body,
    [edge(bottomLeft), rule(foot), ...foot, edge(across + bottomRight)],
  ];
}

export function beside(...columns: Line[][]): Line[] {
  return (columns[0] ?? []).map((_, y) => columns.flatMap((column) => column[y] ?? []));
}

/** Lays `sheet` over the middle of `lines`, which fade. */
export function overlay(lines: Line[], sheet: Line[], width: number): Line[] {
  const sheetWidth = widthOf(sheet[0] ?? []);
  const [left, top] = [(width - sheetWidth) >> 1, Math.max(0, (lines.length - sheet.length) >> 1)];
  const faded = (line: Line, from: number, to: number): Line =>
    slice(fit(line, width), from, to).map((part) => ({ ...part, style: "dim" }));
  return lines.map((line, y) => {
    const over = sheet[y - top];
    if (!over) return faded(line, 0, width);
    if (left === 0) return over;
    return [...faded(line, 0, left - 1), " ", ...over, " ", ...faded(line, left + sheetWidth + 1, width)];
  });
}
