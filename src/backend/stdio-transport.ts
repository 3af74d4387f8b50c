import type { ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { BackendConfig, StdioLaunch } from "../config/model.ts";
import { FairReader } from "../protocol/fair-reader.ts";
import { LineReader } from "../protocol/line-reader.ts";
import { LineWriter } from "../protocol/line-writer.ts";
import { type Id, MAX_MESSAGE_BYTES, type Message } from "../protocol/message.ts";
import type { Raw } from "../protocol/raw.ts";
import { waitAtMost } from "../system/clock.ts";
import { errnoOf, explain, ProxyError } from "../system/error.ts";
import { ANCESTRY_VARIABLE } from "./ancestry.ts";
import type { OutputLog } from "./output-log.ts";
import { afterLastOutput, endGroup, guardGroup, loadSpawn } from "./process-group.ts";
import { StrayOutput } from "./stray-output.ts";
import type { Envelope, Transport, TransportEvents } from "./transport.ts";

/** How long a backend has to exit once its input ends. */
const EXIT_GRACE_MS = 500;
/** Bounds the replies and notifications that a backend leaves unread. Unlike requests, they cannot be refused. */
const MAX_UNREAD_REPLY_BYTES = 16 << 20;
/** How long a well-framed message has to show that what looked like a badly framed one was only a log. */
const FRAMING_GRACE_MS = 1000;
const FRAMING_HINT = "Over stdio, MCP takes each message as one line of JSON. Update the server, or tell its author.";
const QUIT_HINT =
  'It never answered. Check that its "args" start an MCP server in stdio mode. "docker run" needs -i, and no -d or -t.';

/** The hint for a `command` that holds a whole command line, unless it is a path with a space in it. */
function suggestSplit({ command, args, cwd }: StdioLaunch): string | undefined {
  const words = Array.from(command.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g), ([, a, b, c]) => a ?? b ?? c ?? "");
  const [program = "", ...rest] = words;
  const isPath = /[\\/]/.test(program);
  if (rest.length === 0 || (isPath && !existsSync(resolve(cwd, program)))) return undefined;
  const entry = JSON.stringify({ command: program, args: [...rest, ...args] });
  return `"command" is the program alone, and its arguments go in "args": ${entry}`;
}

/** The system also says "not found" of a script that is there, when the interpreter on its first line is not. */
function findScript({ command, cwd, env, inherited }: StdioLaunch): string | undefined {
  const folders = command.includes("/") ? [""] : (env.PATH ?? inherited.PATH ?? "").split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(cwd, folder, command)).find((path) => existsSync(path));
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

/** What to do about a program that was not found, by where it was looked for. */
function adviseOnMissing({ command, env }: StdioLaunch): string {
  if (/^https?:/.test(command)) return 'The address of a remote server goes in "url", in place of "command".';
  if (/^cmd(?:\.exe)?$/i.test(command) && process.platform !== "win32")
    return 'This entry is for Windows. Drop "cmd" and "/c", so that the next argument is the "command".';
  if (command !== command.trim()) return 'Remove the space around its "command".';
  if (/^\w+=/.test(command)) return 'No shell runs the command, so a variable for it goes in "env".';
  const isSearched = !command.includes("/") && env.PATH !== undefined;
  if (/\$\w/.test(isSearched ? (env.PATH ?? "") : command))
    return `$NAME in its ${isSearched ? "PATH" : '"command"'} is plain text, since no shell reads it. Write \${NAME}.`;
  return isSearched
    ? 'The PATH in its "env" replaces yours. Install it there, add ${PATH} to that, or give its full path.'
    : "Install it or give its full path. Desktop apps start the proxy with a short PATH.";
}

function explainSpawnError(launch: StdioLaunch, cause: unknown): ProxyError {
  const fault = (message: string, hint?: string): ProxyError => new ProxyError("config", message, { hint, cause });
  const { command, cwd } = launch;
  if (!isFolder(cwd))
    return fault(`its working folder ${cwd} ${existsSync(cwd) ? "is a file" : "does not exist"}`, 'Correct its "cwd".');
  const program = `the program "${command}"`;
  if (errnoOf(cause) === "EACCES" && isFolder(resolve(cwd, command)))
    return fault(`${program} is a folder`, 'Name the program that starts the server as the "command".');
  if (errnoOf(cause) === "EACCES")
    return fault(`${program} is not executable`, 'Run "chmod +x" on it, or name its interpreter as the "command".');
  if (errnoOf(cause) !== "ENOENT") return fault(explain(cause));
  const script = findScript(launch);
  if (script)
    return fault(
      `the interpreter that ${script} names was not found`,
      "Install the program again, or correct its first line. A moved Python or Windows line ends can break that.",
    );
  return fault(`${program} was not found`, suggestSplit(launch) ?? adviseOnMissing(launch));
}

class StdioTransport implements Transport {
  private readonly writer: LineWriter;
  private readonly reader: LineReader;
  private readonly stdout: FairReader;
  private readonly exited: Promise<void>;
  private ending: Promise<void> | undefined;
  private unreadReplyBytes = 0;
  /** The first message that ends its own line shows that the framing works, whatever was printed before it. */
  private hasSpoken = false;
  private hasHeader = false;
  /** True while a line is ended by us, for want of a newline. */
  private isEndingLine = false;

  constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    launch: StdioLaunch,
    private readonly output: OutputLog,
    private readonly events: TransportEvents,
  ) {
    this.writer = new LineWriter(child.stdin);
    const stray = new StrayOutput(output, {
      salvaged: (message) => this.ending || events.salvaged(message),
      spread: (id) => this.refuseSpreadAnswer(id),
      header: () => this.suspectHeaders(),
    });
    // The exit that cut a message short explains more than its syntax would.
    const isCutShort = (message: Message): boolean => message.kind === "invalid" && child.stdout.readableEnded;
    const deliver = (message: Message): void => {
      if (message.kind === "invalid" && message.id === undefined) stray.log(message.excerpt ?? "");
      else if (this.ending || isCutShort(message)) return;
      else if (this.hasSpoken || this.acceptFirstMessage(message)) events.message(message);
    };
    const reader = new LineReader(deliver, MAX_MESSAGE_BYTES, stray);
    this.reader = reader;
    const hungUp = (stream: string) => () =>
      setTimeout(() => this.lose(`it closed its ${stream}`), EXIT_GRACE_MS).unref();
    child.stdin.on("error", hungUp("input"));
    this.stdout = new FairReader(child.stdout, (chunk) => this.ending || reader.push(chunk));
    for (const stream of [child.stdout, child.stderr]) stream.on("error", () => {});
    child.stdout.on("end", () => reader.end()).on("close", hungUp("output"));
    child.stderr.setEncoding("utf8").on("data", (text: string) => output.write(text));
    this.exited = new Promise((done) => {
      child.on("error", (error) => {
        done();
        this.lose(explainSpawnError(launch, error));
      });
      child.on("exit", (code, signal) => {
        done();
        const report = (): void => this.lose(signal ? `it was killed by ${signal}` : `it exited with code ${code}`);
        afterLastOutput(child, report);
        this.stdout.readRest();
      });
    });
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  get backlog(): number {
    return this.writer.backlog;
  }

  send(message: Raw, { id }: Envelope): void {
    if (id === undefined && typeof message === "string") {
      if (this.unreadReplyBytes > MAX_UNREAD_REPLY_BYTES) return;
      this.unreadReplyBytes = Math.min(this.unreadReplyBytes, this.backlog) + message.length;
      if (this.unreadReplyBytes > MAX_UNREAD_REPLY_BYTES) setImmediate(() => this.lose("it stopped reading its input"));
    }
    this.writer.write(message);
  }

  abandon(): boolean {
    return false;
  }

  setFlowing(flowing: boolean): void {
    this.stdout.setFlowing(flowing || this.ending !== undefined);
  }

  logUnfinishedLine(): void {
    this.isEndingLine = true;
    this.reader.end();
    this.isEndingLine = false;
  }

  close(): Promise<void> {
    this.ending ??= this.end();
    return this.ending;
  }

  /** Failing a request that has been answered meanwhile does nothing. */
  private refuseSpreadAnswer(id: Id): void {
    const error = new ProxyError("lost", "it pretty-printed its answer over several lines.", { hint: FRAMING_HINT });
    setTimeout(() => this.events.failed(id, error), FRAMING_GRACE_MS).unref();
  }

  /** The body after a header has no newline, so the reader gives it up only when its line is ended here. */
  private suspectHeaders(): void {
    if (this.hasSpoken || this.hasHeader) return;
    this.hasHeader = true;
    setTimeout(() => this.hasSpoken || this.logUnfinishedLine(), FRAMING_GRACE_MS).unref();
  }

  /** A body that runs into the next header is invalid. A server that ends each body with a newline works. */
  private acceptFirstMessage({ kind }: Message): boolean {
    this.hasSpoken = !(kind === "invalid" ? this.hasHeader : this.isEndingLine);
    const reason = this.hasHeader
      ? "it frames its messages with Content-Length headers, as a language server does"
      : "it did not end its answer with a newline";
    if (!this.hasSpoken) this.lose(new ProxyError("unavailable", reason, { hint: FRAMING_HINT }));
    return this.hasSpoken;
  }

  private async end(): Promise<void> {
    const { child } = this;
    this.writer.flush();
    this.stdout.setFlowing(true);
    child.stdin.end();
    await waitAtMost(EXIT_GRACE_MS, this.exited);
    await endGroup(child);
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
  }

  private lose(why: string | ProxyError): void {
    if (this.ending) return;
    void this.close();
    this.logUnfinishedLine();
    if (typeof why !== "string") return this.events.closed(why);
    const hasQuit = this.child.exitCode === 0 && !this.hasSpoken;
    const hint = this.output.explain(false, hasQuit ? QUIT_HINT : undefined);
    this.events.closed(new ProxyError("lost", why, { hint }));
  }
}

export async function openStdio(
  config: BackendConfig,
  launch: StdioLaunch,
  output: OutputLog,
  events: TransportEvents,
): Promise<Transport> {
  const isWindows = process.platform === "win32";
  // Windows needs help to run the .cmd files that npm installs.
  const start = isWindows ? ((await import("cross-spawn")).default as typeof spawn) : loadSpawn();
  const env = { ...launch.inherited, ...launch.env, [ANCESTRY_VARIABLE]: process.env[ANCESTRY_VARIABLE] };
  let child: ChildProcessWithoutNullStreams;
  try {
    child = start(launch.command, launch.args, { cwd: launch.cwd, env, detached: !isWindows, windowsHide: true });
  } catch (error) {
    throw explainSpawnError(launch, error);
  }
  // Out of file descriptors, Node gives a child with no pipes and reports why on the next tick.
  if (!child.stdin) throw explainSpawnError(launch, await new Promise((done) => child.on("error", done)));
  if (child.pid !== undefined) {
    guardGroup(child.pid);
    output.note(`started ${config.display}`);
  }
  return new StdioTransport(child, launch, output, events);
}
