import { Box } from "ink";
import { type ReactNode, useState } from "react";
import { Breadcrumb, Header, Notice } from "../../components/bars.tsx";
import { formatFigure } from "../../components/figures.ts";
import {
  useAdmin,
  useClose,
  useCloseWhen,
  useIsOtherGroup,
  useKeys,
  useScreenSize,
  useTokens,
} from "../../components/hooks.ts";
import { Text } from "../../components/text.tsx";
import { cycle } from "../../components/use-list.ts";
import { editAnnotations } from "../../dialogs/annotations.tsx";
import { editExpression, editSchema, pinTool, toggleConfirm } from "../../dialogs/tool-prompts.ts";
import { editSample, tryTool } from "../../dialogs/trial.tsx";
import type { EditedTool } from "../../state/tool/edited-tool.ts";
import { listRowActions, ToolForm, useFormRows } from "./form.tsx";
import { AgentPreview, BackendPreview, ResultPreview } from "./previews.tsx";

const PANES = ["form", "agent", "backend", "result"] as const;
type EditorPane = (typeof PANES)[number];

/** One tool's name, description and parameters, over previews of both sides of the proxy. */
export function ToolEditor({ tool }: { tool: EditedTool }): ReactNode {
  const { session } = useAdmin();
  const close = useClose();
  const { columns, rows } = useScreenSize();
  useCloseWhen(useIsOtherGroup() || !session.catalogs.has(tool.row.server));
  const [focus, setFocus] = useState<EditorPane>("form");
  const list = useFormRows(tool);
  const { current } = list;

  const reachable = tool.lastResult ? PANES : PANES.slice(0, -1);
  const step = (by: number): void => setFocus(cycle(reachable, focus, by));
  useKeys({
    places: ["editor", "moving", "everywhere"],
    actions: {
      back: focus === "form" ? close : () => setFocus("form"),
      nextPane: () => step(1),
      previousPane: () => step(-1),
      formPane: () => setFocus("form"),
      agentPane: () => setFocus("agent"),
      backendPane: () => setFocus("backend"),
      resultPane: () => setFocus("result"),
      try: () => tryTool(tool),
      sample: () => editSample(tool),
      mapArguments: () => editExpression(tool, "argumentMapping"),
      mapResult: () => editExpression(tool, "resultMapping"),
      annotations: () => editAnnotations(tool),
      schema: () => editSchema(tool),
      confirm: () => toggleConfirm(tool),
      pin: () => pinTool(tool),
      ...(focus === "form" && { ...list.actions, ...(current && listRowActions(tool, current)) }),
    },
  });

  const isOnResult = tool.isMappingResult || (focus === "form" ? current?.id === "resultMapping" : focus === "result");
  const shown = choosePreviews(columns, isOnResult ? "result" : focus, tool.lastResult !== undefined);
  const parameter = current?.parameter?.name;
  const { entry, problems } = tool.preview;
  const problem = entry.fault ?? problems[0]?.message;
  return (
    <>
      <EditorHeader tool={tool} />
      <ToolForm
        tool={tool}
        list={list}
        isFocused={focus === "form"}
        maxHeight={focus === "form" && !tool.isMappingResult ? Math.round(rows * 0.55) : 6}
      />
      <Box flexGrow={1} flexBasis={0} minHeight={Math.min(7, rows - 9)}>
        {shown.includes("agent") && <AgentPreview tool={tool} parameter={parameter} isFocused={focus === "agent"} />}
        {shown.includes("backend") && (
          <BackendPreview tool={tool} parameter={parameter} isFocused={focus === "backend"} />
        )}
        {shown.includes("result") && (
          <ResultPreview tool={tool} isFocused={focus === "result"} hasBefore={isOnResult && columns >= 80} />
        )}
      </Box>
      {problem ? <Notice tone="bad">{`✗ ${problem}`}</Notice> : <Notice tone="dim">{chooseHint(tool)}</Notice>}
    </>
  );
}

function chooseHint(tool: EditedTool): string {
  const rule = tool.findBlockingRule();
  if (rule) return tool.findBlockingRule({ readOnlyHint: true }) ? rule : `${rule} A changes its mark.`;
  if (!tool.isPicked) return "This tool is not picked. Changing it picks it; esc goes back.";
  return tool.lastResult ? "4 shows the last result, and M maps it. esc goes back." : "esc goes back.";
}

/** The previews that there is room for, given the pane that the user is working in. */
function choosePreviews(columns: number, active: EditorPane, hasResult: boolean): EditorPane[] {
  if (active === "result") return ["result"];
  if (columns < 80) return [active === "form" ? "agent" : active];
  return columns >= 120 && hasResult ? ["agent", "backend", "result"] : ["agent", "backend"];
}

function EditorHeader({ tool }: { tool: EditedTool }): ReactNode {
  const { session, costs } = useAdmin();
  const { columns } = useScreenSize();
  const { definition } = tool.preview;
  const [before, after] = [costs.original(tool.original), useTokens(definition)];
  const figures = (
    <>
      <Text tone="dim">{before === after ? "tool " : `tool ${formatFigure(before)} → `}</Text>
      <Text tone="bold">{`~${formatFigure(after)}`}</Text>
      {columns >= 70 && <Text tone="dim">{"   group "}</Text>}
      {columns >= 70 && <Text tone="bold">{`~${formatFigure(costs.group()?.total)}`}</Text>}
      {columns >= 70 && <Text tone="dim"> tokens</Text>}
    </>
  );
  return (
    <Header figures={figures}>
      <Breadcrumb parent={session.group.name} name={definition.name} />
    </Header>
  );
}
