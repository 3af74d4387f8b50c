import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { LineReader } from "../../protocol/line-reader.ts";
import { MAX_SENT_BYTES, type Message } from "../../protocol/message.ts";
import type { Raw } from "../../protocol/raw.ts";
import { explain, ProxyError } from "../../system/error.ts";
import { log } from "../../system/log.ts";
import { connectToDaemon } from "./connect.ts";
import { type DaemonConnection, findDaemon, watchDaemon } from "./handshake.ts";
import { isCurrent } from "./record.ts";
import { type Forwarding, SessionState } from "./session-state.ts";
import { type DaemonRequest, type DaemonResponse, readLine, type ServeOptions, sendLine } from "./wire.ts";

/** How often a client with no daemon looks for one that someone else has started. */
const POLL_MS = 1000;
/** How soon a client with subscriptions replaces a daemon that died. */
const RESTART_MS = 200;
const NEWLINE = Buffer.from("\n");
/** This process keeps running the build that it started with, while a new daemon runs the one on disk. */
const UPGRADE_HINT = "If mcp-proxy has been upgraded since this client started it, restart the client.";
const LOST = "The shared daemon ended before it answered. The request may have run, and was not sent again.";

/** A client's message, and the bytes that it came as. */
type ClientLine = [Message, Buffer[]];

/** Carries one client's bytes to the daemon and back, and on to the next daemon when that one ends. */
export class Relay {
  private readonly state = new SessionState();
  private socket: Socket | undefined;
  /** Set while a daemon is being found: what the client has sent meanwhile. */
  private queue: ClientLine[] | undefined;
  /** What was last written to the socket. */
  private last: ClientLine | undefined;
  /** Drops the current socket, and fails the requests that were in flight on it. */
  private disconnect = (): void => {};
  private attaching: Promise<void> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;
  private isEnding = false;

  constructor(
    private readonly options: ServeOptions,
    private readonly input: Readable,
    private readonly output: Writable,
  ) {}

  /** Resolves when the client has gone. Rejects if the groups cannot be served at all. */
  async run(): Promise<void> {
    const { input, output } = this;
    await this.join(await connectToDaemon(this.options.location, "auto"));
    const takeLastLine = readLines(input, (message, line) => this.fromClient(message, line));
    await new Promise<void>((resolve) => {
      output.on("error", () => resolve()).on("close", resolve);
      input.on("error", () => resolve());
      input.on("end", async () => {
        takeLastLine();
        this.isEnding = true;
        await this.attaching;
        if (this.socket) this.socket.on("close", () => resolve()).end();
        else resolve();
      });
    });
  }

  private async join(connection: DaemonConnection): Promise<void> {
    const { socket, record } = connection;
    const { state, output } = this;
    watchDaemon(connection, () => this.socket !== socket || state.isWaiting);
    sendLine(socket, { kind: "serve", target: this.options } satisfies DaemonRequest);
    const response = await readLine<DaemonResponse>(socket);
    if (!response || response.error || socket.destroyed) {
      socket.destroy();
      throw new ProxyError(response?.error?.code ?? "unavailable", response?.error?.message ?? "The daemon has ended.");
    }
    for (const warning of response.warnings ?? []) log.warn(warning);
    this.socket = socket;
    this.disconnect = () => {
      if (this.socket !== socket) return;
      const unread = leftLastLineUnread(socket) ? this.last : undefined;
      const mustResend = unread?.[0].kind === "request" && state.withdraw(unread[0].id);
      this.socket = this.last = undefined;
      socket.destroy();
      this.send(state.abandon(LOST), socket, output);
      if (this.isEnding) return;
      if (mustResend) this.attach(true, [unread]);
      // A daemon that was stopped on purpose has removed its record. Only a request may then start another.
      else this.reconnectLater(state.isSubscribed && isCurrent(record));
    };
    socket.on("close", this.disconnect);
    readLines(socket, (message, line) => {
      this.send(state.fromDaemon(message), socket, output, line);
      if (!state.isWaiting) this.last = undefined;
    });
    this.send(state.replay(), this.input, socket);
  }

  private fromClient(message: Message, line: Buffer[]): void {
    if (this.socket?.writable === false) this.disconnect();
    if (this.queue) this.queue.push([message, line]);
    else if (this.socket) {
      this.last = [message, line];
      this.send(this.state.fromClient(message), this.input, this.socket, line);
    } else if (needsDaemon(message)) this.attach(true, [[message, line]]);
    else this.state.fromClient(message);
  }

  private reconnectLater(mayStart: boolean): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(
      () => this.socket || this.queue || this.attach(mayStart, []),
      mayStart ? RESTART_MS : POLL_MS,
    );
  }

  private attach(mayStart: boolean, queue: ClientLine[]): void {
    const { location } = this.options;
    const attempt = async (): Promise<void> => {
      let connection = await findDaemon(location.dir);
      if (mayStart || queue.some(([message]) => needsDaemon(message)))
        connection ??= await connectToDaemon(location, "auto");
      if (connection) await this.join(connection);
    };
    const flush = (why: string): void => {
      this.queue = undefined;
      if (this.socket) {
        for (const [message, line] of queue) this.fromClient(message, line);
        return;
      }
      for (const [message] of queue) this.state.fromClient(message);
      this.send(this.state.abandon(`${why}\nThe request was not sent.`), this.input, this.output);
      this.reconnectLater(false);
    };
    this.queue = queue;
    this.attaching = attempt().then(
      () => flush("The daemon is not running."),
      (error) => flush(`${explain(error)}\n${UPGRADE_HINT}`),
    );
  }

  private send(forwarding: Forwarding, source: Readable, sink: Writable, line: Buffer[] = []): void {
    if (forwarding === "pass") passOn(line, source, sink);
    else for (const message of forwarding) passOn(asLine(message), source, sink);
  }
}

/**
 * A request can be written in the instant between a daemon's death and the socket's close event. The write then fails, or Linux
 * reports a reset, which it does only for a peer that left bytes unread. Either way the last line never arrived whole.
 */
function leftLastLineUnread(socket: Socket): boolean {
  const { code, syscall } = (socket.errored ?? {}) as NodeJS.ErrnoException;
  return code === "EPIPE" ? syscall === "write" : code === "ECONNRESET" && process.platform === "linux";
}

function needsDaemon({ kind }: Message): boolean {
  return kind === "request" || kind === "batch" || kind === "invalid";
}

function asLine(message: Raw): (Buffer | string)[] {
  return [message, "\n"].flat();
}

/**
 * Delivers each whole message with the bytes of its line, so that half a message is never passed on. Returns a function
 * that delivers a last line which has no newline.
 */
function readLines(source: Readable, deliver: (message: Message, line: Buffer[]) => void): () => void {
  let line: Buffer[] = [];
  let size = 0;
  const reader = new LineReader((message) => deliver(message, line), MAX_SENT_BYTES);
  const take = (chunk: Buffer): void => {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf(0x0a, start) + 1;
      const piece = chunk.subarray(start, end || chunk.length);
      // A line that is too long loses its middle. What is left is still refused, and has the id at one of its ends.
      if (size > MAX_SENT_BYTES) size -= line.splice(-2, 1)[0]?.length ?? 0;
      size += piece.length;
      line.push(piece);
      reader.push(piece);
      if (end === 0) return;
      line = [];
      size = 0;
      start = end;
    }
  };
  source.on("data", take).resume();
  return () => take(NEWLINE);
}

/** Writes a line, joined with the others of this tick, and holds `source` back while `sink` is full. */
function passOn(line: readonly (Buffer | string)[], source: Readable, sink: Writable): void {
  if (!sink.writable) return;
  if (!sink.writableCorked) {
    sink.cork();
    process.nextTick(() => sink.uncork());
  }
  for (const piece of line) sink.write(piece, "latin1");
  if (sink.writableLength < 1 << 20 || source.isPaused()) return;
  source.pause();
  const resume = (): void => {
    sink.off("drain", resume).off("close", resume);
    source.resume();
  };
  sink.on("drain", resume).on("close", resume);
}
