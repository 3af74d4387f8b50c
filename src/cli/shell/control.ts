import { connectToDaemon } from "../../frontend/daemon/connect.ts";
import { fetchStatus, stopDaemon } from "../../frontend/daemon/control.ts";
import { identifyBuild, readRecords } from "../../frontend/daemon/record.ts";
import type { DaemonStatus } from "../../frontend/daemon/wire.ts";
import { formatTable } from "../../system/columns.ts";
import { didYouMean } from "../../system/nearest.ts";
import { plural, toOneLine } from "../../system/printable.ts";
import { print, printJson } from "../output.ts";
import { type CommandLine, createCommandLineError, resolveShellLocation } from "./command-line.ts";

function describeStatus({ pid, version, uptimeSeconds, sharedClients, backends, socket, log }: DaemonStatus): string[] {
  const uptime = uptimeSeconds < 120 ? `${uptimeSeconds} s` : `${Math.round(uptimeSeconds / 60)} min`;
  const rows = backends.map(({ name, state, pid, folder = "" }) => [
    `  ${toOneLine(name)}`,
    state,
    pid === undefined ? "" : `pid ${pid}`,
    toOneLine(folder),
  ]);
  return [
    `The daemon is running: pid ${pid}, version ${version}, up ${uptime}, ${plural(sharedClients, "shared client")}.`,
    `Socket: ${toOneLine(socket)}`,
    `Log: ${toOneLine(log)}`,
    `Backends running: ${backends.length}`,
    ...formatTable(rows),
  ];
}

/** Prints this build's daemon first. Another build's keeps running until its clients have left. */
async function printStatus(configDir: string, json: boolean | undefined): Promise<void> {
  const build = identifyBuild();
  const records = readRecords(configDir).sort((a, b) => Number(b.build === build) - Number(a.build === build));
  const answers = await Promise.all(records.map(fetchStatus));
  const running = answers.filter((answer) => typeof answer === "object");
  const silent = records.filter((_record, i) => answers[i] === "silent").map(({ pid }) => pid);
  const [first, ...others] = running;
  if (!first) process.exitCode = 1;
  if (json) return printJson({ running: first !== undefined, ...first, others, notAnswering: silent });
  const lines = [
    ...running.flatMap(describeStatus),
    ...silent.map((pid) => `The daemon (pid ${pid}) is not answering. The next command will resume or replace it.`),
  ];
  print(lines.join("\n") || "The daemon is not running.");
}

async function stop(configDir: string, json: boolean | undefined): Promise<void> {
  const stopped = (await Promise.all(readRecords(configDir).map(stopDaemon))).includes(true);
  if (json) printJson({ running: false, stopped });
  else print(stopped ? "The daemon has stopped." : "The daemon is not running.");
}

export async function controlDaemon(line: CommandLine): Promise<void> {
  const [action = ""] = line.words;
  const { json } = line.options;
  const location = resolveShellLocation(line);
  if (action === "stop") return stop(location.dir, json);
  if (action === "start") (await connectToDaemon(location, "always")).socket.destroy();
  else if (action !== "status")
    throw createCommandLineError(
      `Unknown command "daemon ${action}".${didYouMean(action, ["start", "status", "stop"])}`,
    );
  await printStatus(location.dir, json);
}
