import type { ReactNode } from "react";
import { asObject } from "../../system/json.ts";
import { useAdmin, useCloseWhen } from "../components/hooks.ts";
import { assign } from "../state/draft/entries.ts";
import { removeMember } from "../state/draft/rules.ts";
import type { EditedTool } from "../state/tool/edited-tool.ts";
import { type SettingRow, SettingsDialog } from "./settings.tsx";

const HINTS = [
  [
    "readOnlyHint",
    "Read-only",
    "Yes means that it changes nothing. A read-only group has only such tools, and clients may call them without asking.",
  ],
  ["destructiveHint", "Destructive", "Yes means that it may delete or overwrite. Clients may then ask first."],
  ["idempotentHint", "Idempotent", "Yes means that repeating a call changes nothing more."],
  ["openWorldHint", "Open world", "Yes means that it reaches outside its system, as a web search does."],
] as const;

function toRow(tool: EditedTool, [key, label, about]: (typeof HINTS)[number]): SettingRow {
  const { entry, definition } = tool.preview;
  const [own, declared] = [entry.annotations?.[key], asObject(tool.original.annotations)[key]];
  const reset = (): Promise<unknown> =>
    tool.change(`Reset ${key} of ${definition.name}`, removeMember("annotations", key));
  const set = (hint: boolean): Promise<unknown> =>
    tool.change(`Set ${key} of ${definition.name}`, (_entry, path) => [assign([...path, "annotations", key], hint)]);
  const inWords = (hint: unknown): string => (hint === undefined ? "nothing" : hint ? "yes" : "no");
  const next = !(own ?? declared);
  return {
    label,
    about,
    value: `${own === undefined ? "" : `${inWords(own)}; `}the server says ${inWords(declared)}`,
    isSet: own !== undefined,
    change: () => (next === declared ? reset() : set(next)),
    reset,
  };
}

export function editAnnotations(tool: EditedTool): void {
  // Marking a tool read-only is how it gets into a read-only group.
  tool.assertChangeable({ readOnlyHint: true });
  tool.admin.open("dialog", <AnnotationsDialog tool={tool} />);
}

function AnnotationsDialog({ tool }: { tool: EditedTool }): ReactNode {
  useCloseWhen(!useAdmin().session.catalogs.has(tool.row.server));
  return (
    <SettingsDialog
      title={`Annotations of ${tool.preview.definition.name}`}
      rows={HINTS.map((hint) => toRow(tool, hint))}
    />
  );
}
