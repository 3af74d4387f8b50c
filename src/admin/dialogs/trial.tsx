import { type ReactNode, useCallback, useEffect, useState } from "react";
import { isFailure, readError } from "../../protocol/outcome.ts";
import { fromText } from "../../protocol/raw.ts";
import { explain } from "../../system/error.ts";
import { isObject } from "../../system/json.ts";
import { plural, withCommas } from "../../system/printable.ts";
import { Dialog } from "../components/dialog.tsx";
import { useClock } from "../components/hooks.ts";
import { ScrollView } from "../components/scroll-view.tsx";
import { Cell, Text, toRows } from "../components/text.tsx";
import type { EditedTool } from "../state/tool/edited-tool.ts";
import { prompt } from "./prompt.tsx";
import { askYesOrNo } from "./question.tsx";

interface TrialReport {
  isFailed: boolean;
  text: string;
  size?: string;
}

/** The previews follow each key. Cancelling brings the earlier sample back. */
export function editSample(tool: EditedTool, then?: () => unknown): void {
  const earlier = tool.ownSample;
  prompt(tool.admin, {
    label: `Arguments for ${tool.preview.definition.name}`,
    suggestion: tool.sample,
    extension: "json",
    read: (text) => {
      if (text.trim() && !isObject(JSON.parse(text))) throw new Error("The arguments are an object: { … }.");
      tool.ownSample = text.trim().replace(/\s*\n\s*/g, " ") || undefined;
      return tool.ownSample;
    },
    onClose: () => {
      tool.ownSample = earlier;
    },
    apply: (sample) => {
      tool.ownSample = sample;
      return then?.();
    },
  });
}

/** Makes the sample call for real, after asking unless the tool is read-only. */
export function tryTool(tool: EditedTool): void {
  const { admin, preview, sample, row } = tool;
  const { name, annotations } = preview.definition;
  const start = (): void => admin.open("dialog", <TrialDialog tool={tool} />);
  if (annotations?.readOnlyHint === true) return start();
  const text = `${name} is not marked read-only, so it may change something. The arguments:\n\n${sample}`;
  askYesOrNo(admin, `Call ${row.server} for real?`, text, start);
}

/** For the catalogue, where the sample is not on the screen. */
export function askAndTry(tool: EditedTool): void {
  if (tool.sample === "{}") tryTool(tool);
  else editSample(tool, () => tryTool(tool));
}

async function runTrial(tool: EditedTool, signal: AbortSignal): Promise<TrialReport> {
  const [{ callForTrial }, { showResult }] = await Promise.all([
    import("../state/tool/trial-call.ts"),
    import("../state/tool/result.ts"),
  ]);
  const { runtime, group, compiled } = tool.admin.session;
  const { route, preview, row } = tool;
  const { name } = preview.definition;
  const isServed = route !== undefined && compiled.tools.get(route.name) === route;
  const entry = isServed ? undefined : { ...preview.entry, serverName: row.server, originalName: row.key, name };
  const { outcome, unmapped } = await callForTrial(
    runtime,
    { group: group.name, name, entry },
    fromText(tool.sample),
    signal,
  );
  if (outcome.kind === "error") return { isFailed: true, text: readError(outcome.error).message };
  const isFailed = isFailure(outcome);
  if (unmapped || !isFailed) tool.keepResult((unmapped ?? outcome).result);
  const { text, bytes } = showResult(outcome.result);
  const before = unmapped && !isFailed ? `${withCommas(showResult(unmapped.result).bytes)} → ` : "";
  return { isFailed, text, size: before + plural(bytes, "byte") };
}

/** Calls the tool when it opens, and cancels the call if it is closed first. */
function TrialDialog({ tool }: { tool: EditedTool }): ReactNode {
  const [started] = useState(Date.now);
  const [report, setReport] = useState<TrialReport & { ms: number }>();
  const now = useClock(!report);
  useEffect(() => {
    const abort = new AbortController();
    runTrial(tool, abort.signal)
      .catch((error) => ({ isFailed: true, text: explain(error) }))
      .then((result) => setReport({ ...result, ms: Date.now() - started }));
    return () => abort.abort();
  }, [tool, started]);
  const makeRows = useCallback((width: number) => (report ? toRows(`\n${report.text}`, width) : []), [report]);
  return (
    <Dialog title={`Trial of ${tool.preview.definition.name}`} width={116}>
      <Cell paddingX={1} tone="dim">
        {tool.sample}
      </Cell>
      {report ? (
        <Cell paddingX={1}>
          {report.isFailed ? <Text tone="bad">✗ failed</Text> : <Text tone="good">✓ ok</Text>}
          <Text tone="dim">{` in ${report.ms} ms${report.size ? `, ${report.size}` : ""}`}</Text>
        </Cell>
      ) : (
        <Cell paddingX={1} tone="warn">{`Calling… ${Math.round((now - started) / 1000)} s. esc cancels.`}</Cell>
      )}
      <ScrollView>{makeRows}</ScrollView>
    </Dialog>
  );
}
