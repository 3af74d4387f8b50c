import { memo, type ReactNode } from "react";
import { needsConfirmation } from "../../../groups/rules.ts";
import type { Tool } from "../../../protocol/catalog.ts";
import { toOneLine, toPlainText } from "../../../system/printable.ts";
import { drawGauge, formatFigure, formatShortFigure } from "../../components/figures.ts";
import { useAdmin } from "../../components/hooks.ts";
import { Checkbox, type CheckState, findMark, SCRIPT, type ToolMark } from "../../components/marks.tsx";
import { Cell, Text, type Tone, wrapText } from "../../components/text.tsx";
import { type CatalogueRow, findMatchIn, getListedRows, isPatternRow } from "../../state/catalogue/rows.ts";
import { type CatalogueView, isGrouped } from "../../state/catalogue/use-rows.ts";
import { takesWhole } from "../../state/draft/picks.ts";
import { summarizeServer } from "../../state/servers.ts";

interface CatalogueCellsProps {
  row: CatalogueRow;
  view: CatalogueView;
  width: number;
}

/** A bar is full at this many tokens, so that it means the same in every list. */
const FULL_BAR = 1000;
/** In a narrower row, a bar would take the description's room. */
const BARS_FROM = 76;
/** About what a row's checkbox, marks and figures take. */
const MARKS_WIDTH = 20;

export function CatalogueCells(props: CatalogueCellsProps): ReactNode {
  if (props.row.kind === "server") return <ServerCells {...props} />;
  if (props.row.script) return <ScriptCells {...props} />;
  return props.view.topic === "tools" ? <ToolCells {...props} /> : <OfferCells {...props} />;
}

/** The server's name, for a row that no heading gives it to. A long one is cut, so that the row's own name shows. */
function formatPrefix({ row: { server, key }, view, width }: CatalogueCellsProps, separator: string): string {
  if (isGrouped(view) && !server.includes("*")) return "";
  const [start, ...rest] = wrapText(server, Math.max(width >> 2, width - MARKS_WIDTH - key.length));
  return `${start}${rest.length > 0 ? "…" : ""}${separator}`;
}

function ServerCells({ row: { server }, view: { topic } }: CatalogueCellsProps): ReactNode {
  const { session, costs } = useAdmin();
  const backend = session.runtime.backends.get(server);
  const catalog = session.catalogs.get(server);
  const { word, phrase, tone } = backend
    ? summarizeServer(backend)
    : ({ word: "", phrase: "there is no such server", tone: "bad" } as const);
  const status = session.rowStatus;
  const rows = getListedRows(server, catalog, topic);
  const picked =
    topic === "tools"
      ? (status.counts.get(server) ?? 0) + session.countAhead(server)
      : rows.filter((row) => status.isPicked(topic, row)).length;
  const isWhole = session.group.builtIn || takesWhole(session.written, topic, server);
  const tokens = rows.reduce((sum, { definition }) => {
    const route = status.routes.get(definition);
    return route ? sum + (costs.route(route) ?? Number.NaN) : sum;
  }, 0);
  return (
    <>
      <Cell grow>
        <Text tone="title">{server}</Text>
        {catalog && (
          <Text tone="dim">
            {rows.length > 0 ? `  ${formatFigure(picked)} of ${formatFigure(rows.length)}` : `  no ${topic}`}
          </Text>
        )}
        {catalog && isWhole && <Text tone="good">{"  * takes all"}</Text>}
        {word !== "ok" && <Text tone={tone}>{`  ${phrase}`}</Text>}
      </Cell>
      {tokens !== 0 && (
        <Cell marginLeft={1} tone="bold">
          {formatShortFigure(tokens || undefined)}
        </Cell>
      )}
    </>
  );
}

function ToolCells({ row, view, width }: CatalogueCellsProps): ReactNode {
  const { session, costs } = useAdmin();
  const shared = { prefix: formatPrefix({ row, view, width }, "/"), name: row.key, query: view.query, width };
  if (isPatternRow(row, "tools")) return <EntryCells {...shared} check="x" about="a pattern" />;

  const status = session.rowStatus;
  const tool = row.definition as Tool | undefined;
  const route = status.routeOf(tool);
  const problem = status.problemOf(row);
  const ahead = session.rowsAhead.get(row.id);
  const alias = ahead ? ahead.name : (tool ? route?.entry : status.entryOf(row))?.name;
  const isSeen = ahead?.isPicked ?? (route !== undefined && !problem);
  const { description, inputSchema, argumentMapping, resultMapping, annotations, allow, pinned } = route?.entry ?? {};
  const definition = route?.definition ?? tool;
  const cost = tool && (route ? costs.route(route) : costs.original(tool));
  const recorded = costs.group()?.calls;
  const calls = recorded?.get(row.id)?.calls ?? 0;
  return (
    <EntryCells
      {...shared}
      check={isSeen ? "x" : problem || !tool ? "!" : !route && status.findBlockingRule(row) ? "-" : " "}
      alias={alias === row.key || (ahead && !isSeen) ? undefined : alias}
      isChanged={(description ?? inputSchema ?? argumentMapping ?? resultMapping ?? annotations ?? allow) !== undefined}
      isPinned={pinned}
      isConfirmed={route && needsConfirmation(route)}
      about={problem?.word ?? status.leftOutOf(row)?.message ?? definition?.description}
      mark={definition && findMark(definition)}
      extra={recorded?.size ? (calls > 0 || isSeen ? ` ${formatShortFigure(calls)}×` : "").padStart(4) : undefined}
      bar={tool && width >= BARS_FROM ? drawGauge(cost ?? 0, FULL_BAR, 8) : undefined}
      cost={tool && formatShortFigure(cost)}
    />
  );
}

function ScriptCells({ row, view, width }: CatalogueCellsProps): ReactNode {
  const { session, costs } = useAdmin();
  const status = session.rowStatus;
  const problem = status.problemOf(row);
  const route = status.isServed(row) ? session.compiled.tools.get(row.key) : undefined;
  return (
    <EntryCells
      check={route ? "x" : problem ? "!" : " "}
      prefix=""
      name={row.key}
      query={view.query}
      width={width}
      about={problem?.word ?? row.script?.description}
      isConfirmed={route && needsConfirmation(route)}
      mark={SCRIPT}
      cost={route ? formatShortFigure(costs.route(route)) : " "}
    />
  );
}

/** A resource or a prompt. */
function OfferCells({ row, view, width }: CatalogueCellsProps): ReactNode {
  const status = useAdmin().session.rowStatus;
  const topic = view.topic as "resources" | "prompts";
  const isPicked = status.isPicked(topic, row);
  const isPattern = isPatternRow(row, topic);
  const chain = isPicked && !isPattern ? status.chainOf(topic, row) : [];
  const rank = chain.indexOf(row.server);
  const isUnused = isPicked && !isPattern && rank < 0;
  const about = row.definition?.description ?? (topic === "resources" ? row.definition?.name : "");
  return (
    <EntryCells
      check={isUnused ? "!" : isPicked ? "x" : " "}
      prefix={formatPrefix({ row, view, width }, ": ")}
      name={row.key}
      query={view.query}
      width={width}
      about={isUnused ? "not used" : isPattern ? "a pattern" : String(about ?? "")}
      extra={isUnused || chain.length < 2 ? undefined : rank === 0 ? ` first of ${chain.length}` : ` fallback ${rank}`}
    />
  );
}

interface EntryCellsProps {
  check: CheckState;
  prefix: string;
  name: string;
  alias?: string;
  isChanged?: boolean;
  isPinned?: boolean;
  isConfirmed?: boolean;
  about?: string;
  mark?: ToolMark;
  /** The number of calls, or the place in a chain of fallbacks. */
  extra?: string;
  bar?: string;
  cost?: string;
  query: string;
  width: number;
}

/** Its props are all plain values, so a key redraws only the rows that it changed. */
const EntryCells = memo((props: EntryCellsProps): ReactNode => {
  const { check, prefix, name, alias, isChanged, isPinned, about, mark, extra, bar, cost, query, width } = props;
  const isSeen = check === "x";
  return (
    <>
      <Checkbox state={check} />
      <Cell flexShrink={1} minWidth={Math.min(30, Math.round(width * 0.35))} marginRight={1}>
        {alias !== undefined && <MatchedText text={alias} query={query} tone="plain" />}
        <Text tone="dim">{alias === undefined ? prefix : ` ← ${prefix}`}</Text>
        <MatchedText text={name} query={query} tone={alias === undefined && check !== "-" ? "plain" : "dim"} />
        {isChanged && <Text tone="warn"> *</Text>}
        {props.isConfirmed && <Text tone="warn"> asks</Text>}
        {isPinned && <Text tone="accent"> pinned</Text>}
      </Cell>
      <Cell grow tone={check === "!" ? "warn" : "dim"}>
        {toOneLine(String(about ?? "")).slice(0, width)}
      </Cell>
      {mark && (
        <Cell marginLeft={1} tone={mark.tone}>
          {mark.sign}
        </Cell>
      )}
      {extra && <Cell tone="accent">{extra}</Cell>}
      {bar && (
        <Cell marginLeft={1} tone={isSeen ? "accent" : "dim"}>
          {bar}
        </Cell>
      )}
      {cost && <Cell tone={isSeen ? "plain" : "dim"}>{cost.padStart(5)}</Cell>}
    </>
  );
});

/** A name, with the characters that the query matches highlighted. */
function MatchedText({ text, query, tone }: { text: string; query: string; tone: Tone }): ReactNode {
  // Masked first, since a secret that is split into runs would not be recognised.
  const safe = toPlainText(text);
  const matched = query && /^[ -~]*$/.test(safe) ? findMatchIn(safe, query) : new Set<number>();
  const starts = [...Array(safe.length).keys()].filter((i) => i === 0 || matched.has(i) !== matched.has(i - 1));
  return starts.map((start, i) => (
    <Text key={start} tone={matched.has(start) ? "match" : tone}>
      {safe.slice(start, starts[i + 1])}
    </Text>
  ));
}
