import type { ReactNode } from "react";
import { locateGroupsFile } from "../../config/sources.ts";
import { asObject, isObject, type Json } from "../../system/json.ts";
import { withCommas } from "../../system/printable.ts";
import { useAdmin, useCloseWhen, useIsOtherGroup } from "../components/hooks.ts";
import type { Admin } from "../state/admin.ts";
import { applyStages, type DraftStage } from "../state/draft/draft.ts";
import { assign, groupStages, setGroupKey } from "../state/draft/entries.ts";
import { ModesDialog } from "./modes.tsx";
import { prompt } from "./prompt.tsx";
import { askYesOrNo } from "./question.tsx";
import { type SettingRow, SettingsDialog } from "./settings.tsx";

/** A key of groups.json that the dialog edits. */
interface GroupSetting {
  key: string;
  label: string;
  about: string;
  /** What applies while the key is absent. */
  unset: string;
  /** True for a key at the root of the user's own file, which applies to every group. */
  isRoot?: boolean;
  /** Enter steps through a list of values, reads a typed text with a function, or opens a dialog. */
  edit: Json[] | { read(text: string): Json; placeholder: string; extension?: string } | { dialog: ReactNode };
  /** The value as it is typed, for one that is no plain text or number. */
  format?(value: Json): string;
}

/** To offer another setting, add its row here. */
const SETTINGS: GroupSetting[] = [
  {
    key: "readOnly",
    label: "Read-only",
    about: "Leaves out every tool that is not marked read-only (ro). In a tool's editor, A changes its mark.",
    unset: "no",
    edit: [true],
  },
  {
    key: "exposure",
    label: "Exposure",
    about: "How much of each tool's definition the agent is shown. Enter compares the cost of the modes.",
    unset: "full",
    edit: { dialog: <ModesDialog /> },
  },
  {
    key: "maxResultChars",
    label: "Longest result",
    about: "A result with more characters is cut, and the agent gets a tool that reads the rest.",
    unset: "no limit",
    edit: { read: readWholeNumber, placeholder: "characters, such as 20000" },
  },
  {
    key: "instructions",
    label: "Instructions",
    about: "What the agent is told about the group, in place of the servers' own instructions.",
    unset: "the servers' own",
    edit: { read: String, placeholder: "the servers' own", extension: "md" },
  },
  {
    key: "confirm",
    label: "Ask first",
    about:
      "The calls that you approve in the client: destructive ones, all that may write, or all. C in a tool's editor overrides it.",
    unset: "never",
    edit: ["destructive", "writes", "all"],
  },
  {
    key: "rateLimit",
    label: "Rate limit",
    about: "The most calls that one caller may make to all of the group's tools together.",
    unset: "no limit",
    edit: { read: readRate, placeholder: "such as 120/min, or 5/10s" },
    format: (value) => `${asObject(value).calls}/${asObject(value).seconds}s`,
  },
  {
    key: "redact",
    label: "Redact",
    about:
      'What is hidden in all text that comes back, one to a line: "secrets" for the credentials that the proxy knows, or a /regular expression/.',
    unset: "nothing",
    edit: { read: (text) => text.split(/\s*\n\s*/), placeholder: "secrets", extension: "txt" },
    format: (value) => [value].flat().join("\n"),
  },
  {
    key: "runScript",
    label: "Scripts",
    about: "Gives the agent run_script, with which it chains the group's tools and returns only what it needs.",
    unset: "no",
    edit: [true],
  },
  {
    key: "audit",
    label: "Audit log",
    about: "For every group: keeps a private log of calls and their arguments. C in the workspace shows it.",
    unset: "no",
    isRoot: true,
    edit: [true],
  },
];

function readWholeNumber(text: string): number {
  if (!/^\d[\d,]*$/.test(text)) throw new Error("Type a whole number, or nothing for no limit.");
  return Number(text.replaceAll(",", ""));
}

const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };

function readRate(text: string): Json {
  const [, calls, count = "1", unit = "s"] =
    /^(\d+) *\/ *(?=\w)(\d+(?:\.\d+)?)? *(?:([smhd])(?:(?:ec|econd|in|inute|our|ay)s?)?)?$/.exec(text) ?? [];
  if (!calls) throw new Error("Type calls and a period, such as 120/min or 5/10s.");
  return { calls: Number(calls), seconds: Number(count) * (SECONDS[unit] as number) };
}

function formatValue(value: Json): string {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return withCommas(value);
  return typeof value === "string" ? value || "none" : JSON.stringify(value);
}

function toRow(admin: Admin, { key, label, about, unset, isRoot, edit, format }: GroupSetting): SettingRow {
  const { session } = admin;
  const { group } = session;
  const file = locateGroupsFile(isRoot ? session.location.dir : group.dir);
  const value = (isRoot ? session.root(file) : session.written)[key];
  const stagesFor = (next: Json | undefined): DraftStage[] =>
    isRoot ? [{ file, plan: () => [assign([key], next)] }] : groupStages(group, [setGroupKey(key, next)]);
  const write = (next: Json | undefined): unknown =>
    admin.change(`${next === undefined ? "Reset" : "Set"} ${key}`, stagesFor(next));
  // The config's own schema judges a value, here in a file that holds nothing else.
  const check = async (next: Json | undefined): Promise<Json | undefined> => {
    const texts = applyStages({ [file]: JSON.stringify({ groups: { [group.name]: {} } }) }, stagesFor(next));
    const [fault] = (await session.resolve(texts)).groups.get(group.name)?.faults ?? [];
    if (fault) throw new Error(fault.message);
    return next;
  };
  const change = (): unknown => {
    // Switching it on again would write `true`, which is looser than the object was.
    if (Array.isArray(edit) && isObject(value))
      return askYesOrNo(admin, `Switch off ${key}?`, `Its settings would go with it: ${formatValue(value)}`, () =>
        write(undefined),
      );
    // A value that the list lacks counts as its last.
    if (Array.isArray(edit)) return write(value ? edit[edit.indexOf(value) + 1 || edit.length] : edit[0]);
    if ("dialog" in edit) return admin.open("dialog", edit.dialog);
    return prompt(admin, {
      ...edit,
      label,
      text: value === undefined ? "" : (format ?? String)(value),
      read: (text) => check(text.trim() ? edit.read(text.trim()) : undefined),
      apply: write,
    });
  };
  const isSet = value !== undefined;
  const show = format ?? formatValue;
  const { projectDir } = session.location;
  const roots = isRoot && projectDir ? [session.root(locateGroupsFile(projectDir))] : group.rootRules;
  const inherited = roots.flatMap((root) => (asObject(root)[key] ? [asObject(root)[key] as Json] : []));
  const shown = [
    ...(isSet ? [show(value)] : inherited.length > 0 ? [] : [unset]),
    ...(inherited.length > 0
      ? [`${isRoot ? "in this project" : "for every group"}: ${inherited.map(show).join(", ")}`]
      : []),
  ];
  return { label, about, value: shown.join("; "), isSet, change, reset: () => write(undefined) };
}

export function GroupSettingsDialog(): ReactNode {
  const admin = useAdmin();
  const { name } = admin.session.group;
  useCloseWhen(useIsOtherGroup());
  return <SettingsDialog title={`Settings of ${name}`} rows={SETTINGS.map((setting) => toRow(admin, setting))} />;
}
