import { Fragment, type ReactNode, useCallback } from "react";
import { explain } from "../../../system/error.ts";
import { plural, toOneLine } from "../../../system/printable.ts";
import { formatFigure, formatSaving } from "../../components/figures.ts";
import { useAsync, useScreenSize } from "../../components/hooks.ts";
import { PreviewPane } from "../../components/preview-pane.tsx";
import { Cell, Text, toRows } from "../../components/text.tsx";
import type { EditedTool } from "../../state/tool/edited-tool.ts";
import { formatType, parametersOf } from "../../state/tool/parameters.ts";

interface ToolPreviewProps {
  tool: EditedTool;
  /** The backend's name for the parameter under the form's cursor. */
  parameter: string | undefined;
  isFocused: boolean;
}

const SHORT_DESCRIPTION_ROWS = 3;

function Pointer({ isShown }: { isShown: boolean }): ReactNode {
  return (
    <Cell width={2} tone="accent">
      {isShown && "›"}
    </Cell>
  );
}

/** The tool's definition in short. */
export function AgentPreview({ tool, parameter, isFocused }: ToolPreviewProps): ReactNode {
  const { rows } = useScreenSize();
  const { name, description = "", inputSchema } = tool.preview.definition;
  const current = parameter && tool.shownNameOf(parameter);
  const parameters = parametersOf(inputSchema);
  const longestName = Math.max(0, ...parameters.map((each) => each.name.length));
  const isWhole = isFocused || rows >= 32;
  const makeRows = (width: number): ReactNode[] => {
    const prose = description ? toRows(isWhole ? description : toOneLine(description), width) : [];
    const isCut = !isWhole && prose.length > SHORT_DESCRIPTION_ROWS;
    return [
      ...toRows(name, width, "bold"),
      ...(isCut ? [...prose.slice(0, SHORT_DESCRIPTION_ROWS - 1), ...toRows("…", width, "dim")] : prose),
      ...(parameters.length === 0 ? toRows("  no parameters", width, "dim") : []),
      ...parameters.map((each) => (
        <Fragment key={each.name}>
          <Pointer isShown={each.name === current} />
          <Cell width={Math.min(width >> 1, longestName + 2)}>{`${each.name}${each.isRequired ? "*" : ""}`}</Cell>
          <Cell grow>
            <Text tone="accent">{formatType(each).padEnd(each.schema.default === undefined ? 7 : 0)}</Text>
            {each.schema.default !== undefined && ` = ${tool.formatJson(each.schema.default)}`}
            {!!each.schema.description && <Text tone="dim">{`  ${each.schema.description}`}</Text>}
          </Cell>
        </Fragment>
      )),
    ];
  };
  return (
    <PreviewPane title="Agent sees" isFocused={isFocused} reveal={current}>
      {makeRows}
    </PreviewPane>
  );
}

/** What the backend gets for the sample call. The last one stays while the next is worked out. */
export function BackendPreview({ tool, parameter, isFocused }: ToolPreviewProps): ReactNode {
  const { value: call, error } = useAsync(
    async () => (await import("../../state/tool/sample-call.ts")).mapSample(tool),
    [tool.preview, tool.sample],
  );
  const { members = [], problems = [] } = call ?? {};
  const passed = tool.allowRules.length > 0 ? "✓ allowed, and valid" : "✓ valid for the backend";
  const fault = error ? "✗ refused" : problems.length > 0 && "✗ not valid";
  const makeRefusalRows = (width: number): ReactNode[] => [
    ...toRows(explain(error), width, "bad"),
    ...toRows(`p edits the sample: ${tool.sample}`, width, "dim"),
  ];
  const makeCallRows = (width: number): ReactNode[] => [
    ...problems.flatMap((problem) => toRows(problem, width, "bad")),
    <Text key=" name">
      <Text tone="bold">{tool.row.key}</Text>
      {members.length > 0 ? " {" : " {}"}
    </Text>,
    ...members.map(({ name, json, from }, i) => (
      <Fragment key={name}>
        <Pointer isShown={name === parameter} />
        <Cell grow>
          <Text tone="accent">{JSON.stringify(name)}</Text>
          {`: ${json}${i < members.length - 1 ? "," : ""}`}
        </Cell>
        {from && (
          <Cell marginLeft={1} tone="warn">
            {from}
          </Cell>
        )}
      </Fragment>
    )),
    ...(members.length > 0 ? toRows("}", width) : []),
  ];
  const note = !!(call ?? error) && <Text tone={fault ? "bad" : "good"}>{fault || passed}</Text>;
  return (
    <PreviewPane title="Backend gets (sample call)" note={note} isFocused={isFocused} reveal={parameter}>
      {error ? makeRefusalRows : makeCallRows}
    </PreviewPane>
  );
}

const NO_TRIAL = "No result yet. t calls the tool, and its result is then shown here as your mapping changes it.";

/** The last trial's result under the present mapping. `hasBefore` puts the backend's own result beside it. */
export function ResultPreview({
  tool,
  isFocused,
  hasBefore,
}: {
  tool: EditedTool;
  isFocused: boolean;
  hasBefore: boolean;
}): ReactNode {
  const { lastResult } = tool;
  const expression = tool.preview.entry.resultMapping?.expression;
  const { value, error } = useAsync(
    async () => lastResult && (await import("../../state/tool/result.ts")).previewResult(lastResult, expression),
    [lastResult, expression],
  );
  const { before, after } = value ?? {};
  const makeBefore = useCallback((width: number) => toRows(before?.text ?? "", width), [before?.text]);
  const makeAfter = useCallback(
    (width: number) => [
      ...(error ? toRows(explain(error), width, "bad") : []),
      ...(lastResult ? toRows(after?.text ?? "", width) : toRows(NO_TRIAL, width, "dim")),
    ],
    [error, lastResult, after?.text],
  );
  const sizes = before && after && (
    <>
      {before.bytes !== after.bytes && <Text tone="dim">{`${formatFigure(before.bytes)} → `}</Text>}
      {plural(after.bytes, "byte")}
      <Text tone="good">{` ${formatSaving(after.bytes, before.bytes)}`.trimEnd()}</Text>
    </>
  );
  return (
    <>
      {hasBefore && before && (
        <PreviewPane title="Backend sent (last trial)" note={plural(before.bytes, "byte")} isFocused={false}>
          {makeBefore}
        </PreviewPane>
      )}
      <PreviewPane title="Agent gets (last trial)" note={sizes} isFocused={isFocused}>
        {makeAfter}
      </PreviewPane>
    </>
  );
}
