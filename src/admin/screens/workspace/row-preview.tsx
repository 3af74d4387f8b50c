import { Box } from "ink";
import { type ReactNode, useCallback, useMemo } from "react";
import type { GroupConfig, MappingRule } from "../../../config/model.ts";
import { shortenTool } from "../../../groups/exposure/short-tool.ts";
import { locateSummaries } from "../../../groups/exposure/summaries.ts";
import type { ToolRoute } from "../../../groups/group.ts";
import { listAllowRules, needsConfirmation } from "../../../groups/rules.ts";
import { formatSignature } from "../../../groups/shorten/signature.ts";
import type { Tool, Topic } from "../../../protocol/catalog.ts";
import { parseExact } from "../../../protocol/exact.ts";
import { findPromptOverlaps, findResourceOverlaps } from "../../../reports/overlaps.ts";
import { asObject, type JsonObject } from "../../../system/json.ts";
import { plural, toOneLine } from "../../../system/printable.ts";
import { formatFigure, formatRest, shortenPath } from "../../components/figures.ts";
import { useAdmin, useScreenSize, useTokens } from "../../components/hooks.ts";
import { toJsonRows } from "../../components/json.tsx";
import { findMark } from "../../components/marks.tsx";
import { Pane } from "../../components/pane.tsx";
import { PreviewPane, type PreviewProps } from "../../components/preview-pane.tsx";
import { Cell, Text, toRows } from "../../components/text.tsx";
import { type CatalogueRow, isPatternRow } from "../../state/catalogue/rows.ts";
import type { EntryRef } from "../../state/draft/draft.ts";
import { findWrittenEntry, idOf } from "../../state/draft/entries.ts";
import { explainServer } from "../../state/servers.ts";
import { formatExact, formatRuleValue, summarizeAllowRule } from "../../state/tool/parameters.ts";
import { ServerPreview } from "./servers-pane.tsx";

const MAX_CHANGES = 8;

/** What the agent sees of the catalogue's current row. */
export function RowPreview({ row, topic, ...props }: PreviewProps & { row?: CatalogueRow; topic: Topic }): ReactNode {
  const { session } = useAdmin();
  const { runtime, rowStatus } = session;
  const backend = row && runtime.backends.get(row.server);
  const showText = (title: string, text: string): ReactNode => (
    <PreviewPane title={title} isFocused={props.isFocused}>
      {(width) => toRows(text, width)}
    </PreviewPane>
  );
  if (!row) return showText("Agent sees", "");
  if (row.kind === "server") {
    if (!backend) return showText(row.server, "The group names this server, but there is none.");
    return (
      <ServerPreview {...props} backend={backend} hint={`space takes all its ${topic} as a pattern, or stops that.`} />
    );
  }
  if (row.script) {
    const { description, group, path, place, code } = row.script;
    const parts = [
      rowStatus.problemOf(row)?.message,
      description,
      group && `It calls the tools of ${group}.`,
      `Edit it in ${shortenPath(path ?? place.file)}.`,
    ];
    return showText(`Saved script ${row.key}`, `${parts.filter(Boolean).join("\n")}\n\n${code}`);
  }
  const name = `${row.server}/${row.key}`;
  if (isPatternRow(row, topic))
    return showText(
      `Pattern ${name}`,
      `It brings in all ${topic} that match, and those that a server adds later. space removes it.`,
    );
  if (topic !== "tools") return <OfferPreview {...props} row={row} topic={topic} />;
  if (row.definition) return <ToolRowPreview {...props} row={row} />;
  if (backend && !session.catalogs.get(row.server))
    return showText(name, `The entry is kept while ${row.server} has no list.\n${explainServer(session, backend)}`);
  return showText(name, `${rowStatus.problemOf(row)?.message ?? ""}\nspace removes the entry.`.trim());
}

/** What a tool's entry changes, as pairs of what and how. */
function listChanges(route: ToolRoute, written: JsonObject | undefined): string[][] {
  const { entry, name, original } = route;
  const { argumentMapping: mapping } = entry;
  const describeRule = (parameter: string, rule: MappingRule): string => {
    const value = formatRuleValue(rule, written, parameter);
    if (!("source" in rule)) return rule.type === "omit" ? "hidden" : `fixed ${value}`;
    const shown = rule.name ?? rule.source;
    const parts = [
      shown !== parameter && `shown as ${shown}`,
      rule.type === "default" && `default ${value}`,
      rule.description !== undefined && "described",
    ];
    return parts.filter(Boolean).join(", ") || "as is";
  };
  const changes = [
    // The prefix that a pattern gives by itself is no change of the user's.
    name !== original.name && (entry.name ?? entry.prefix) !== undefined && ["name", `was ${original.name}`],
    ...listAllowRules(route).map((rule) => [rule.parameter, summarizeAllowRule(rule)]),
    needsConfirmation(route) && ["calls", "a person approves each"],
    entry.rateLimit && ["rate", `${plural(entry.rateLimit.calls, "call")} in ${entry.rateLimit.seconds} s`],
    entry.description !== undefined && ["description", "rewritten"],
    entry.inputSchema && ["schema", "replaced"],
    entry.annotations && ["annotations", Object.keys(entry.annotations).join(", ")],
    mapping?.type === "jsonata" && ["arguments", "mapped with JSONata"],
    ...(mapping?.type === "template" ? Array.from(mapping.rules, ([key, rule]) => [key, describeRule(key, rule)]) : []),
    entry.resultMapping && ["result", "mapped with JSONata"],
  ];
  return changes.filter((change) => Array.isArray(change));
}

function ToolRowPreview({ row, isFocused, isRoomy }: PreviewProps & { row: CatalogueRow }): ReactNode {
  const { rows } = useScreenSize();
  const { session, costs } = useAdmin();
  const { exposure } = session.group;
  const { exactNumbers } = session.compiled;
  const status = session.rowStatus;
  const original = row.definition as Tool;
  const route = status.routeOf(original);
  const warning = status.problemOf(row)?.message ?? (route ? undefined : status.findBlockingRule(row));
  const isShortened = route !== undefined && exposure !== "full";
  const tool = useMemo(
    () => (isShortened ? shortenTool(route, exposure, locateSummaries().read()) : (route?.definition ?? original)),
    [isShortened, route, exposure, original],
  );
  const shortTokens = useTokens(isShortened ? tool : undefined);
  const before = costs.original(original);
  const after = isShortened ? shortTokens : route ? costs.route(route) : before;
  const usage = costs.group()?.calls.get(row.id);
  const changes = route ? listChanges(route, findWrittenEntry(session.written, "tools", row)) : [];
  const summary = changes.flatMap((change) => (change[0] === "name" ? [] : change.join(": "))).join(" · ");

  const makeRows = useCallback(
    (width: number): ReactNode[] => {
      const { name, description, inputSchema } = tool;
      const warned = warning ? toRows(warning, width, "warn") : [];
      if (isRoomy) {
        const json = formatExact({ name, description, inputSchema }, exactNumbers);
        return [...warned, ...toJsonRows(parseExact(json), width)];
      }
      return [
        ...warned,
        ...toRows(formatSignature(tool), width, "bold").slice(0, 2),
        ...(summary ? [<Text tone="warn">{summary}</Text>] : []),
        ...toRows(toOneLine(description ?? "").slice(0, 1000), width),
      ];
    },
    [tool, warning, summary, isRoomy, exactNumbers],
  );
  const isSearched = exposure === "search" && !route?.entry.pinned;
  const seen = isSearched ? "Agent finds by search" : `Agent sees${isShortened ? ` (${exposure})` : ""}`;
  const mark = findMark(route?.definition ?? original);
  const note = (
    <>
      {/* The border has no room for both, and the tool's row has its mark too. */}
      {mark && !usage && <Text tone={mark.tone}>{`${mark.name} `}</Text>}
      {usage && (
        <Text tone="dim">{`${plural(usage.calls, "call")}${usage.failures ? `, ${usage.failures} failed` : ""} · `}</Text>
      )}
      {after !== before && <Text tone="dim">{`${formatFigure(before)} → `}</Text>}
      {`~${formatFigure(after)} tokens`}
    </>
  );
  const labelWidth = Math.min(18, Math.max(0, ...changes.map(([what = ""]) => what.length)) + 2);
  return (
    <>
      <PreviewPane title={!route || warning ? "Not seen by the agent" : seen} note={note} isFocused={isFocused}>
        {makeRows}
      </PreviewPane>
      {isRoomy && rows >= 24 && changes.length > 0 && (
        <Pane title="Your changes" note={formatRest(changes.length, MAX_CHANGES)} flexShrink={0}>
          {changes.slice(0, MAX_CHANGES).map(([what, how]) => (
            <Box key={`${what} ${how}`} paddingX={1}>
              <Cell width={labelWidth} paddingRight={1} tone="dim">
                {what}
              </Cell>
              <Cell grow>{how}</Cell>
            </Box>
          ))}
        </Pane>
      )}
    </>
  );
}

/** What to say of each entry that overlaps another, by its id. */
function describeOverlaps(group: GroupConfig, topic: "resources" | "prompts"): [id: string, text: string][] {
  return (topic === "resources" ? findResourceOverlaps(group) : findPromptOverlaps(group)).flatMap(
    ({ kind, earlier, later }) => {
      const [first, second] = [earlier, later].map((entry) => ({
        server: entry.serverName,
        key: "uri" in entry ? entry.uri : entry.name,
      })) as [EntryRef, EntryRef];
      if (kind === "fallback") return [];
      if (kind === "duplicate") return [[idOf(second), "The group has this entry twice."]];
      return [
        [idOf(second), `Overlaps ${first.key} from ${first.server}, which is tried first.`],
        [idOf(first), `Overlaps ${second.key} from ${second.server}, which is tried later.`],
      ];
    },
  );
}

function OfferPreview({
  row,
  topic,
  isFocused,
}: PreviewProps & { row: CatalogueRow; topic: "resources" | "prompts" }): ReactNode {
  const { rowStatus: status, written, group } = useAdmin().session;
  const isPicked = status.isPicked(topic, row);
  const chain = status.chainOf(topic, row);
  const {
    name,
    description,
    mimeType,
    arguments: parameters,
  } = { ...row.definition, ...findWrittenEntry(written, topic, row) };
  const overlaps = useMemo(() => describeOverlaps(group, topic), [group, topic]);
  const warnings = overlaps.flatMap(([id, text]) => (id === row.id ? text : []));
  if (chain.length > 0 && !isPicked) warnings.unshift(`${chain[0]} answers this already. Picking it adds a fallback.`);
  else if (chain.length > 0 && !chain.includes(row.server))
    warnings.unshift(`${chain[0]} answers this, and what comes from a * entry is never a fallback.`);
  const names = [parameters ?? []].flat().map((each) => `${asObject(each).name}${asObject(each).required ? "" : "?"}`);
  return (
    <PreviewPane
      title={isPicked ? "Agent sees" : "Not seen by the agent"}
      note={String(mimeType ?? "")}
      isFocused={isFocused}
    >
      {(width) => [
        ...toRows(topic === "prompts" ? `${row.key}(${names.join(", ")})` : row.key, width, "bold"),
        ...(isPicked && chain.length > 1 ? toRows(`Tried in turn: ${chain.join(" → ")}`, width, "accent") : []),
        ...warnings.flatMap((warning) => toRows(warning, width, "warn")),
        ...(description ? toRows(String(description), width) : []),
        ...toRows(`${topic === "resources" && name ? `"${name}" from` : "From"} ${row.server}`, width, "dim"),
      ]}
    </PreviewPane>
  );
}
