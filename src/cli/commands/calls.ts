import type { Command } from "commander";
import { loadConfig } from "../../config/load.ts";
import { createUnknownNameError } from "../../config/select-groups.ts";
import { escapeInvisible, showInvisible } from "../../groups/lock/invisible.ts";
import type { LoggedCall } from "../../reports/calls.ts";
import { takeStart } from "../../system/excerpt.ts";
import { withCommas } from "../../system/printable.ts";
import { formatExamples, parseCount, toAction } from "../action.ts";
import { resolveLocation } from "../location.ts";
import { measureOutputWidth, paint, print, printWarning, type ReportOptions } from "../output.ts";

const DEFAULT_COUNT = 50;
/** With `--follow`, a call that ends sooner than this is shown only once, with its outcome. */
const LONG_CALL_MS = 1000;
const COLOURS = { ok: "green", error: "red", refused: "yellow", cancelled: "magenta", unknown: "cyan" } as const;
const OFF = 'The audit log is off. To keep one, put "audit": true at the root of groups.json.';

type Clip = (line: string, width: number) => string;

export function declareCalls(program: Command): void {
  program
    .command("calls")
    .summary("show the audit log: what was called, by whom, and what was refused")
    .description("Show the newest calls, reads and prompts in the audit log, oldest first. Secrets are masked.")
    .argument("[group]", "by default, all of them")
    .option("-n, --lines <n>", `how many calls (default: ${DEFAULT_COUNT})`, parseCount)
    .option("--failed", "leave out the calls that succeeded")
    .option("-f, --follow", "go on showing calls as they are made")
    .option("--json", "print a line of JSON for each call, with its arguments as they are stored")
    .addHelpText(
      "after",
      formatExamples(
        "mcp-proxy calls overnight --failed",
        "mcp-proxy calls overnight -f",
        `mcp-proxy calls -n 1000 --json | jq 'select(.outcome == "refused")'`,
      ),
    )
    .action(toAction(run));
}

function formatJson(call: LoggedCall): string {
  const { time, caller, group, server, tool, method, via, viaGroup, outcome, reason, ms } = call;
  const before = JSON.stringify({ time, caller, group, server, tool, method, via, viaGroup }).slice(0, -1);
  // A tab can only stand between tokens, where an escape would not be JSON.
  const args = call.arguments === undefined ? "" : `"arguments":${call.arguments.replaceAll("\t", " ")},`;
  return escapeInvisible(`${before},${args}${JSON.stringify({ outcome, reason, ms }).slice(1)}`);
}

function formatTime(iso: string): string {
  const date = new Date(iso);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toJSON() ?? "";
  return local.slice(0, 19).replace("T", " ");
}

function formatDuration(ms: number | undefined): string {
  if (ms === undefined) return "";
  return ms < 1000 ? `${ms} ms` : `${ms < 100_000 ? (ms / 1000).toFixed(1) : withCommas(Math.round(ms / 1000))} s`;
}

/** A heading, and under it the arguments and any reason. No text from outside can start a line or move the cursor. */
function formatCall(call: LoggedCall, clip: Clip): string {
  const { outcome, server, via, method } = call;
  const width = Math.max(40, measureOutputWidth() - 4);
  const fit = (text: string, columns = width): string =>
    clip(showInvisible(takeStart(text, 4 * columns + 1).replace(/\r?\n/g, " ")), columns);
  const kind = method === undefined ? "" : method === "prompts/get" ? "prompt " : "read ";
  const source = [server ? `${call.group}/${server}` : call.group, call.caller, ...(via ? [`via ${via}`] : [])];
  const heading = [
    paint("dim", formatTime(call.time)),
    paint(COLOURS[outcome], (call.isRunning ? "running" : outcome).padEnd(9)),
    paint("dim", formatDuration(call.ms).padStart(7)),
    kind + paint("bold", fit(call.tool, 80)),
    paint("dim", source.map((text) => fit(text, 60)).join(" · ")),
  ];
  const args = call.arguments === undefined || call.arguments === "{}" ? [] : [fit(call.arguments)];
  const reason = call.reason === undefined ? [] : [paint(COLOURS[outcome], fit(call.reason, 2 * width))];
  return [heading.join("  "), ...args, ...reason].join("\n    ");
}

/** Prints each call when it ends. For a person, a long call is also shown while it runs. */
function createFollower(format: (call: LoggedCall) => string, showsRunning: boolean): (calls: LoggedCall[]) => void {
  const timers = new Map<string, NodeJS.Timeout>();
  return (calls) => {
    for (const call of calls) {
      clearTimeout(timers.get(call.id));
      timers.delete(call.id);
      const show = (): void => print(format(call));
      const wait = Date.parse(call.time) + LONG_CALL_MS - Date.now();
      if (!call.isRunning || (showsRunning && wait <= 0)) show();
      else if (showsRunning) timers.set(call.id, setTimeout(show, wait));
    }
  };
}

async function run(
  group: string | undefined,
  options: ReportOptions & { lines?: number; follow?: boolean; failed?: boolean },
): Promise<void> {
  const { followCalls, readCalls } = await import("../../reports/calls.ts");
  const { auditLog, groups, location, faults } = loadConfig(resolveLocation(options));
  const query = { count: options.lines ?? DEFAULT_COUNT, group, onlyFailed: options.failed };
  // A group that was removed is in no config, and may still be in the log.
  if (group !== undefined && !groups.has(group) && (await readCalls(location.dir, { count: 1, group })).length === 0)
    throw createUnknownNameError("group", group, groups.keys(), location);
  if (!auditLog && faults.length === 0) printWarning(OFF);
  const clip = options.json ? undefined : (await import("../../system/columns.ts")).clipLine;
  const format = (call: LoggedCall): string => (clip ? formatCall(call, clip) : formatJson(call));
  if (options.follow) {
    const stop = new AbortController();
    process.stdout.on("error", () => stop.abort());
    return followCalls(location.dir, query, stop.signal, createFollower(format, !options.json));
  }
  // One more is read, so that the newest calls are not taken for all of them.
  const calls = await readCalls(location.dir, { ...query, count: query.count + 1 });
  const earlier = calls.length > query.count ? calls.shift() : undefined;
  if (earlier && options.lines === undefined && !options.json) {
    const advice = options.failed ? "-n shows more" : "-n shows more, and --failed only the failures";
    print(paint("dim", `These are the newest ${DEFAULT_COUNT} calls. ${advice}.`));
  }
  for (const call of calls) print(format(call));
  if (calls.length === 0 && !earlier && auditLog && !options.json)
    print(`No ${options.failed ? "failed " : ""}calls are logged yet.`);
}
