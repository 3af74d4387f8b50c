import { Box } from "ink";
import { type ReactNode, useMemo, useState } from "react";
import { locateGroupsFile } from "../../config/sources.ts";
import { followCalls, type LoggedCall } from "../../reports/calls.ts";
import { plural, withCommas } from "../../system/printable.ts";
import { Breadcrumb, Header, Notice } from "../components/bars.tsx";
import { useAdmin, useClose, useKeys, useScreenSize } from "../components/hooks.ts";
import { List } from "../components/list.tsx";
import { Pane } from "../components/pane.tsx";
import { PreviewPane } from "../components/preview-pane.tsx";
import { Cell, Text, type Tone, toRows } from "../components/text.tsx";
import { useList } from "../components/use-list.ts";
import { save } from "../dialogs/save.ts";
import type { Admin } from "../state/admin.ts";
import { getListedRows } from "../state/catalogue/rows.ts";
import { assign } from "../state/draft/entries.ts";
import { EditedTool } from "../state/tool/edited-tool.ts";
import { ToolEditor } from "./editor/editor.tsx";

const MAX_CALLS = 1000;
const TONES: Record<LoggedCall["outcome"], Tone> = {
  ok: "good",
  error: "bad",
  refused: "warn",
  cancelled: "dim",
  unknown: "dim",
};

/** The latest calls of the audit log. */
class CallFeed {
  /** The newest first. */
  calls: LoggedCall[] = [];
  private readonly byId = new Map<string, LoggedCall>();

  add(changed: LoggedCall[]): void {
    for (const call of changed) this.byId.set(call.id, call);
    for (const id of this.byId.keys()) {
      if (this.byId.size <= MAX_CALLS) break;
      this.byId.delete(id);
    }
    this.calls = [...this.byId.values()].reverse();
  }
}

/** Opens the screen once the log has been read, so that keys typed ahead meet its rows. */
export function openCalls(admin: Admin): Promise<void> {
  const abort = new AbortController();
  const feed = new CallFeed();
  return new Promise<void>((resolve, reject) => {
    const show = (changed: LoggedCall[]): void => {
      feed.add(changed);
      admin.redraw();
      resolve();
    };
    followCalls(admin.session.location.dir, { count: MAX_CALLS }, abort.signal, show).catch(reject);
  }).then(() => admin.open("screen", <CallsScreen feed={feed} />, () => abort.abort()));
}

function nameOutcome({ outcome, isRunning }: LoggedCall): string {
  return isRunning ? "running" : outcome;
}

/** The calls that have every word of the query, still in order of time. */
function filterCalls(calls: LoggedCall[], query: string): LoggedCall[] {
  const words = query.toLowerCase().match(/\S+/g);
  if (!words) return calls;
  return calls.filter((call) => {
    const { caller, group, server, tool, reason } = call;
    const text = [nameOutcome(call), caller, group, server, tool, reason, call.arguments].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** Opens the editor of a call's tool, in the group that served it. */
function editTool(admin: Admin, { group, tool, method }: LoggedCall): void {
  const { session } = admin;
  if (method) return admin.say("Only a tool has an editor.", "warn");
  const before = session.chosen;
  for (const name of group.split(",").filter((each) => session.config.groups.has(each))) {
    session.chosen = name;
    const { server = "", originalName } =
      session.compiled.tools.get(tool) ?? session.compiled.unavailable.get(tool) ?? {};
    const row = getListedRows(server, session.catalogs.get(server), "tools").find(({ key }) => key === originalName);
    if (row) return admin.open("screen", <ToolEditor tool={new EditedTool(admin, row)} />);
  }
  session.chosen = before;
  return admin.say(`${group} has no server's tool named ${tool} now.`, "warn");
}

async function switchAuditOn(admin: Admin): Promise<void> {
  const file = locateGroupsFile(admin.session.location.dir);
  await admin.change("Set audit", [{ file, plan: () => [assign(["audit"], true)] }]);
  await save(admin);
}

const AUDIT_OFF = "The audit log is off. a switches it on for every group, and saves.";

/** The audit log as it grows, the newest call first. */
function CallsScreen({ feed: { calls } }: { feed: CallFeed }): ReactNode {
  const admin = useAdmin();
  const close = useClose();
  const { rows } = useScreenSize();
  const filter = useState("");
  const [query] = filter;
  const [isInDetails, setIsInDetails] = useState(false);
  const items = useMemo(() => filterCalls(calls, query), [calls, query]);
  const list = useList({ items, idOf: ({ id }) => id, filter });
  const { current } = list;
  const isOn = admin.session.config.auditLog !== undefined;
  const open = current && (() => editTool(admin, current));
  const switchPane = current && (() => setIsInDetails(!isInDetails));
  useKeys({
    places: ["calls", "moving", "everywhere"],
    actions: {
      install: undefined,
      back: isInDetails ? switchPane : close,
      nextPane: switchPane,
      previousPane: switchPane,
      open,
      apply: isOn ? undefined : () => switchAuditOn(admin),
      // At the top, the cursor stays on whichever call is the newest.
      ...(!isInDetails && { ...list.actions, top: list.reset }),
    },
  });

  const refused = calls.filter(({ outcome }) => outcome === "refused").length;
  const counts = `${calls.length === MAX_CALLS ? "the last " : ""}${plural(calls.length, "call")}`;
  const empty = query
    ? `No call matches "${query}".`
    : isOn
      ? "No calls yet. They appear here as agents make them."
      : `${AUDIT_OFF}\nIt keeps each call and its arguments on this machine, and never a result.`;
  const longestTool = Math.max(0, ...items.map(({ tool }) => tool.length));
  return (
    <>
      <Header figures={<Text tone="dim">{refused > 0 ? `${counts}, ${withCommas(refused)} refused` : counts}</Text>}>
        <Breadcrumb parent="mcp-proxy" name="Calls" />
      </Header>
      <Pane
        title="Calls, newest first"
        note={list.filterNote && <Text tone="warn">{list.filterNote}</Text>}
        isFocused={!isInDetails}
        flexGrow={1}
        flexBasis={0}
      >
        <List list={list} onOpen={open} empty={`\n${empty}`}>
          {(call, width) => <CallCells call={call} width={width} toolWidth={Math.min(longestTool + 2, width >> 2)} />}
        </List>
      </Pane>
      {current && (
        <Box flexShrink={0} height={Math.floor(rows * (isInDetails ? 0.6 : 0.35))}>
          <CallDetails call={current} isFocused={isInDetails} />
        </Box>
      )}
      {!isOn && calls.length > 0 ? (
        <Notice tone="warn">{AUDIT_OFF}</Notice>
      ) : (
        <Notice tone="dim">esc goes back.</Notice>
      )}
    </>
  );
}

/** In local time, such as "Jan 02" and "14:14:21". */
function splitTime(time: string): { day: string; clock: string; isToday: boolean } {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return { day: date.toDateString().slice(4, 10), clock: date.toTimeString().slice(0, 8), isToday };
}

function CallCells({ call, width, toolWidth }: { call: LoggedCall; width: number; toolWidth: number }): ReactNode {
  const { day, clock, isToday } = splitTime(call.time);
  return (
    <>
      <Cell width={10} paddingLeft={1} tone="dim">
        {isToday ? clock : day}
      </Cell>
      <Cell width={10} tone={TONES[call.outcome]}>
        {nameOutcome(call)}
      </Cell>
      {width >= 70 && (
        <Cell width={12} paddingRight={1} tone="dim">
          {call.group}
        </Cell>
      )}
      <Cell width={toolWidth} paddingRight={1}>
        {call.tool}
      </Cell>
      <Cell grow tone="dim">
        {call.arguments?.slice(0, 2 * width)}
      </Cell>
      {width >= 100 && call.ms !== undefined && <Cell marginLeft={1} tone="dim">{`${withCommas(call.ms)} ms`}</Cell>}
    </>
  );
}

function CallDetails({ call, isFocused }: { call: LoggedCall; isFocused: boolean }): ReactNode {
  const { caller, group, server, tool, via, reason, outcome, time, ms } = call;
  const route = [caller, group, via, server].filter(Boolean).join(" → ");
  const { day, clock } = splitTime(time);
  const note = `${day} ${clock}`;
  return (
    <PreviewPane title={tool} note={ms === undefined ? note : `${note} · ${withCommas(ms)} ms`} isFocused={isFocused}>
      {(width) => [
        ...(reason ? toRows(reason, width, TONES[outcome]) : []),
        ...toRows(route, width, "dim"),
        ...(call.arguments ? toRows(call.arguments, width) : []),
      ]}
    </PreviewPane>
  );
}
