// biome-ignore lint/style/noRestrictedImports: this is the component that wraps it
import { Box, type BoxProps, Text as InkText, type TextProps, Transform } from "ink";
import { createContext, memo, type ReactElement, type ReactNode, use } from "react";
import wrapAnsi from "wrap-ansi";
import { toPlainText } from "../../system/printable.ts";

export const HAS_COLOUR = !process.env.NO_COLOR;

/** Each tone's look with colour, and without. */
const TONES = {
  plain: [{}, {}],
  bold: [{ bold: true }, { bold: true }],
  dim: [{ dimColor: true }, { dimColor: true }],
  accent: [{ color: "cyan" }, {}],
  title: [{ color: "cyan", bold: true }, { bold: true }],
  good: [{ color: "green" }, {}],
  warn: [{ color: "yellow" }, {}],
  bad: [{ color: "red" }, { bold: true }],
  match: [
    { color: "yellow", bold: true, underline: true },
    { bold: true, underline: true },
  ],
  caret: [{ inverse: true }, { inverse: true }],
  selected: [{ color: "whiteBright" }, { inverse: true }],
} satisfies Record<string, [TextProps, TextProps]>;

export type Tone = keyof typeof TONES;

/** Gives all the text inside one tone: `selected` for the row under the cursor, and `dim` behind a dialog. */
export const ToneOverride = createContext<Tone | undefined>(undefined);

/** No terminal is wider, and Ink measures every character that it is given. */
const MAX_LINE_LENGTH = 500;
/** More than anyone scrolls through, and quick to wrap. */
const MAX_WRAPPED_LENGTH = 60_000;

function clean(node: ReactNode, wraps: boolean): ReactNode {
  if (Array.isArray(node)) return node.map((child) => clean(child, wraps));
  if (typeof node !== "string") return node;
  const text = toPlainText(node);
  return wraps ? text : text.slice(0, MAX_LINE_LENGTH).replace(/[\t\n\u2028\u2029]/g, " ");
}

/** When a word ends exactly at the edge, Ink starts the next line with the space that followed it. */
function dropCarriedSpace(line: string): string {
  return line.replace(/^((?:\p{Cc}\[[\d;]*m)*) (?=\S)/u, "$1");
}

interface ToneTextProps {
  tone?: Tone;
  /** Unless this says otherwise, the text is one line and is cut at its end. */
  wrap?: TextProps["wrap"];
  children?: ReactNode;
}

/** The one way to put text on the screen. It strips control sequences and masks secrets, which Ink's `Text` does not. */
export const Text = memo(({ tone = "plain", wrap = "truncate", children }: ToneTextProps): ReactNode => {
  const override = use(ToneOverride);
  const shown = override === "selected" && tone === "match" ? tone : (override ?? tone);
  const text = (
    <InkText {...TONES[shown][HAS_COLOUR ? 0 : 1]} wrap={wrap}>
      {clean(children, wrap === "wrap")}
    </InkText>
  );
  return wrap === "wrap" ? <Transform transform={dropCarriedSpace}>{text}</Transform> : text;
});

/** For a sign-in address, which must keep a client id that came from a variable. A URL holds no control character. */
export function UnmaskedUrl({ url }: { url: URL }): ReactNode {
  return (
    <InkText {...TONES.accent[HAS_COLOUR ? 0 : 1]} wrap="hard">
      {url.href}
    </InkText>
  );
}

type CellProps = ToneTextProps & BoxProps & { grow?: boolean };

/** Text in a row that keeps its width. With `grow`, it takes the room that the other cells leave. */
export const Cell = memo(({ tone, wrap, children, grow, ...box }: CellProps): ReactNode => {
  return (
    <Box flexShrink={0} {...(grow && { flexGrow: 1, flexBasis: 0 })} {...box}>
      <Text tone={tone} wrap={wrap}>
        {children}
      </Text>
    </Box>
  );
});

/** Breaks a text into rows of at most `width` cells. A line that is broken keeps its indent. */
export function wrapText(text: string, width: number): string[] {
  const safe = toPlainText(text).replaceAll("\t", "  ");
  const shown =
    safe.length > MAX_WRAPPED_LENGTH ? `${safe.slice(0, MAX_WRAPPED_LENGTH)}\n… the rest is not shown` : safe;
  return shown.split("\n").flatMap((line) => {
    if (line.length <= width && /^[ -~]*$/.test(line)) return line;
    const indent = " ".repeat(Math.min(line.search(/\S|$/), width >> 1));
    const rows = wrapAnsi(line.trim(), Math.max(1, width - indent.length), { hard: true }).split("\n");
    return rows.map((row) => indent + row);
  });
}

/** A text as rows for a `ScrollView`. */
export function toRows(text: string, width: number, tone?: Tone): ReactElement[] {
  return wrapText(text, width).map((row) => <Text tone={tone}>{row}</Text>);
}
