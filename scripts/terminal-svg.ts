import type { IBufferCell, Terminal } from "@xterm/headless";

const CELL = { width: 8.4, height: 18 };
const MARGIN = 14;
const BACKGROUND = "#14171f";
const FOREGROUND = "#d5dae4";
const PALETTE = ["#14171f", "#f07178", "#8fd18a", "#e8c170", "#2c4f8f", "#c792ea", "#62c6dc", FOREGROUND];
const FONTS = "ui-monospace,SFMono-Regular,Menlo,Consolas,'DejaVu Sans Mono',monospace";

/**
 * Fonts leave gaps between box characters, so these are drawn: each as the points of a line, in halves of a cell from
 * its corner, and that line's width.
 */
const STROKES: Record<string, [points: string, width: number]> = {
  "─": ["01 21", 1],
  "│": ["10 12", 1],
  "╭": ["21 11 12", 1],
  "╮": ["01 11 12", 1],
  "╰": ["21 11 10", 1],
  "╯": ["01 11 10", 1],
  "━": ["01 21", 2.2],
  "╸": ["01 11", 2.2],
  "┃": ["10 12", 2.2],
  "┏": ["21 11 12", 2.2],
  "┓": ["01 11 12", 2.2],
  "┗": ["21 11 10", 2.2],
  "┛": ["01 11 10", 2.2],
  "█": ["10 12", 6],
};

const left = (x: number): number => Number((MARGIN + x * CELL.width).toFixed(1));
const top = (y: number): number => MARGIN + y * CELL.height;

function colourOf(cell: IBufferCell): string {
  if (cell.isDim()) return "#7d8698";
  return cell.isFgDefault() ? FOREGROUND : (PALETTE[cell.getFgColor()] ?? "#ffffff");
}

function escaped(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}

/** What a terminal shows, as a picture that needs no script and no particular font. */
export function terminalSvg({ buffer, cols, rows }: Terminal, title: string): string {
  const paths = new Map<string, string>();
  const texts: string[] = [];
  const draw = (attributes: string, path: string): unknown =>
    paths.set(attributes, (paths.get(attributes) ?? "") + path);
  for (let y = 0; y < rows; y++) {
    const words: { x: number; style: string; text: string }[] = [];
    for (let x = 0; x < cols; x++) {
      const cell = buffer.active.getLine(y)?.getCell(x) as IBufferCell;
      const character = cell.getChars().trim();
      const stroke = STROKES[character];
      if (!cell.isBgDefault())
        draw(
          `fill="${PALETTE[cell.getBgColor()]}"`,
          `M${left(x)} ${top(y)}h${CELL.width + 0.3}v${CELL.height}H${left(x)}z`,
        );
      if (stroke) {
        const points = stroke[0].split(" ").map(([dx, dy]) => `${left(x + Number(dx) / 2)} ${top(y + Number(dy) / 2)}`);
        draw(`fill="none" stroke="${colourOf(cell)}" stroke-width="${stroke[1]}"`, `M${points.join(" ")}`);
      } else if (character) {
        const style = `fill="${colourOf(cell)}"${cell.isBold() ? ' font-weight="bold"' : ""}`;
        // A word is placed by its first cell, so a font of another width cannot shift a column.
        const word = words.at(-1);
        if (word?.style === style && word.x + word.text.length === x) word.text += character;
        else words.push({ x, style, text: character });
      }
    }
    for (const { x, style, text } of words)
      texts.push(`<text x="${left(x)}" y="${top(y) + 13.5}" ${style}>${escaped(text)}</text>`);
  }
  const [width, height] = [left(cols) + MARGIN, top(rows) + MARGIN];
  // Backgrounds go under the lines.
  const shapes = [...paths].sort(([a], [b]) => Number(a.includes("stroke")) - Number(b.includes("stroke")));
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img" font-family="${FONTS}" font-size="13.9">`,
    `<title>${escaped(title)}</title>`,
    `<rect width="${width}" height="${height}" rx="8" fill="${BACKGROUND}"/>`,
    ...shapes.map(([attributes, path]) => `<path ${attributes} d="${path}"/>`),
    ...texts,
    "</svg>\n",
  ].join("\n");
}
