import type { Socket } from "node:net";
import { type DaemonResponse, sendLine } from "../../frontend/daemon/wire.ts";
import type { GroupServer } from "../../server/group-server.ts";
import { explain } from "../../system/error.ts";
import { takeStart } from "../../system/excerpt.ts";
import { plural, toPlainText, toPrintableJson } from "../../system/printable.ts";
import { saveToPrivateFile } from "../../system/private-file.ts";
import type { CommandLine } from "./command-line.ts";

/** What `mcp-cli` asks of the daemon. */
export interface ShellCommand extends CommandLine {
  /** Whether stdout is a terminal. */
  isTerminal: boolean;
  showsProgress: boolean;
  /** False when the command fell back to the group `all`. */
  namesGroup: boolean;
}

/** A line from the daemon: progress, or the last one, after which come `bytes` of output. */
export interface ShellFrame extends DaemonResponse {
  progress?: string;
  status?: number;
  stderr?: string;
  bytes?: number;
}

/** A command as the daemon carries it out. */
export interface ShellJob extends ShellCommand {
  /** What was on stdin. */
  input: Buffer;
  groupServer: GroupServer;
  /** Aborts when the caller has gone. */
  signal: AbortSignal;
  progress(text: string): void;
  warnings: string[];
}

export interface ShellReply {
  text?: string;
  /** JSON text, printed whole. */
  json?: string;
  /** Goes to stderr, and makes the exit status 1. */
  failure?: string;
  /** Follows the failure, and is never cut. */
  advice?: string;
  /** The group's `maxResultChars`. */
  limit?: number;
}

const TERMINAL_LIMIT = 4000;

/** A pipe or a file is cut only by a limit that the user set, because a program would take the part for the whole. */
function findLimit({ options, isTerminal, groupServer }: ShellJob, { limit = Infinity }: ShellReply): number {
  if (options.full) return Infinity;
  const chosen = options["max-chars"] ?? groupServer.runtime.config.cli.payloadThreshold;
  return Math.min(limit, Number(chosen ?? (isTerminal ? TERMINAL_LIMIT : Infinity)));
}

function withNewline(text: string): string {
  return text === "" || text.endsWith("\n") ? text : `${text}\n`;
}

/** The text, or if it is over `limit`, its start and where the whole is. */
async function cutToLimit(text: string, limit: number, warnings: string[]): Promise<string> {
  if (text.length <= limit) return text;
  const path = await saveToPrivateFile(text).catch((error) => {
    warnings.push(`The output is printed whole, since it could not be saved: ${explain(error)}`);
  });
  if (!path) return text;
  warnings.push(`The output was cut, as it is over ${plural(limit, "character")}. --full prints all of it.`);
  const half = takeStart(text, Math.ceil(limit / 2));
  const lineEnd = half.lastIndexOf("\n") + 1;
  const start = lineEnd > half.length / 2 ? half.slice(0, lineEnd) : half;
  return `${withNewline(start)}[${plural(text.length - start.length, "more character")}]\nsaved to ${path}`;
}

export async function sendReply(socket: Socket, job: ShellJob, reply: ShellReply): Promise<void> {
  const { text = "", json, failure, advice } = reply;
  const limit = findLimit(job, reply);
  // A pipe gets a result as the tool gave it, since it may be a file's content.
  const shown = json === undefined ? await cutToLimit(text, limit, job.warnings) : toPrintableJson(json);
  const output = Buffer.from(withNewline(job.isTerminal ? toPlainText(shown) : shown));
  const error =
    failure === undefined ? undefined : await cutToLimit(toPlainText(failure).trimEnd(), limit, job.warnings);
  const notes = job.warnings.map((warning) => `warning: ${warning}`);
  if (error !== undefined) notes.push(`error: ${error}`);
  if (advice !== undefined) notes.push(advice);
  const stderr = withNewline(toPlainText(notes.join("\n")));
  socket.cork();
  sendLine(socket, { status: failure === undefined ? 0 : 1, stderr, bytes: output.length } satisfies ShellFrame);
  socket.write(output);
  socket.uncork();
}
