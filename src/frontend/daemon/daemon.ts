import { existsSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { describeDiagnostic } from "../../config/document.ts";
import { delay, elapsedMs, waitAtMost } from "../../system/clock.ts";
import { explain, ProxyError } from "../../system/error.ts";
import { log } from "../../system/log.ts";
import { redact } from "../../system/secrets.ts";
import { serveStream } from "../stream.ts";
import { handshake } from "./handshake.ts";
import { listenPrivately } from "./listen.ts";
import { type DaemonRecord, identifyBuild, isCurrent, readRecords, removeRecord } from "./record.ts";
import { RootedEndpoint } from "./rooted-endpoint.ts";
import { RuntimeCache, type RuntimeLease } from "./runtime-cache.ts";
import {
  type DaemonRequest,
  type DaemonResponse,
  type DaemonStatus,
  readBytes,
  readLine,
  type ServeOptions,
  sendLine,
} from "./wire.ts";

const REVIEW_MS = 500;
const HANDSHAKE_MS = 10_000;
const FLUSH_MS = 500;
/** More than any system allows a command line and an environment, escaped. */
const MAX_REQUEST_BYTES = 64 << 20;

export interface DaemonOptions {
  idleMs: number;
  logFile: string;
  /** Carries out one `mcp-cli` command and writes its reply. */
  runCommand(command: unknown, input: Buffer, lease: RuntimeLease, socket: Socket): Promise<void>;
}

/** The frontend on a private socket, for `mcp-cli` and for `serve --shared`. */
export class Daemon {
  /** Resolves with the reason when it is time to close. */
  readonly ending: Promise<string>;
  private end: (why: string) => void = () => {};
  private readonly server = createServer({ allowHalfOpen: true }, (socket) => void this.receive(socket));
  private readonly runtimes: RuntimeCache;
  private readonly callers = new Map<Socket, DaemonRequest["kind"]>();
  private lastUsed = elapsedMs();
  /** True once a daemon of another build has started. */
  private isSuperseded = false;
  private isClosing = false;

  constructor(
    private readonly record: DaemonRecord,
    private readonly options: DaemonOptions,
  ) {
    this.runtimes = new RuntimeCache(options.idleMs);
    this.ending = new Promise((resolve) => {
      this.end = resolve;
    });
  }

  async open(): Promise<void> {
    await listenPrivately(this.server, this.record);
    setInterval(() => this.review(), REVIEW_MS);
    const others = readRecords(this.record.configDir).filter(({ id }) => id !== this.record.id);
    for (const other of others) {
      void handshake(other, HANDSHAKE_MS).then((socket) => {
        if (socket === "gone") removeRecord(other);
        else if (socket !== "silent") sendLine(socket.resume(), { kind: "yield" });
      });
    }
  }

  /** Resolves when no backend is left, and callers have had the errors of their unfinished calls. */
  async close(): Promise<void> {
    this.isClosing = true;
    this.server.close();
    removeRecord(this.record);
    const closed = this.runtimes.close();
    await delay(0);
    const ended = [...this.callers.keys()].map((socket) => new Promise<void>((done) => socket.end(done)));
    await Promise.all([closed, waitAtMost(FLUSH_MS, Promise.all(ended))]);
  }

  private review(): void {
    if (this.isClosing) return;
    void this.runtimes.sweep();
    const isBusy = [...this.callers.values()].includes("command") || this.runtimes.running.some(({ isBusy }) => isBusy);
    if (this.callers.size > 0) this.lastUsed = elapsedMs();
    try {
      const why = isBusy ? undefined : this.findReasonToEnd();
      if (why) this.end(why);
    } catch (error) {
      this.end(explain(error));
    }
  }

  private findReasonToEnd(): string | undefined {
    const { record } = this;
    if (process.platform !== "win32" && !existsSync(record.socket)) return "its socket is gone";
    if (!isCurrent(record)) return "its record is gone";
    if (this.callers.size > 0) return undefined;
    if (this.isSuperseded || identifyBuild() !== record.build) return "another build has taken over";
    return elapsedMs() - this.lastUsed > this.options.idleMs ? "it was idle" : undefined;
  }

  private async receive(socket: Socket): Promise<void> {
    socket.on("error", () => {}).setTimeout(HANDSHAKE_MS, () => socket.destroy());
    if ((await readLine(socket, 1024)) !== this.record.knock || this.isClosing) return void socket.destroy();
    sendLine(socket.setTimeout(0), this.record.answer);
    const request = await readLine<DaemonRequest>(socket, MAX_REQUEST_BYTES);
    if (!request || this.isClosing) return void socket.destroy();
    // The connection stays open, so that its closing tells the caller that the daemon has ended.
    if (request.kind === "stop") return this.end("a stop was requested");
    try {
      await this.answer(request, socket);
    } catch (error) {
      const code = error instanceof ProxyError ? error.code : "unavailable";
      if (!(error instanceof ProxyError)) log.error(`A caller's request failed: ${(error as Error)?.stack}`);
      sendLine(socket, { error: { code, message: explain(error) } } satisfies DaemonResponse);
    }
    socket.resume().end(() => {
      if (this.callers.delete(socket)) this.lastUsed = elapsedMs();
      socket.destroy();
    });
  }

  private async answer(request: DaemonRequest, socket: Socket): Promise<void> {
    if (request.kind === "yield") this.isSuperseded = true;
    if (request.kind === "status") sendLine(socket, this.readStatus());
    if (request.kind !== "serve" && request.kind !== "command") return;
    if (!request.target) throw new ProxyError("unavailable", "mcp-proxy has been upgraded. Restart this client.");
    this.callers.set(socket, request.kind);
    socket.on("close", () => this.callers.delete(socket));
    if (request.kind === "serve") return this.serve(request.target, socket);
    const input: Buffer[] = [];
    if (!(await readBytes(socket, request.inputBytes, (chunk) => input.push(chunk)))) return;
    const lease = await this.runtimes.lease(request.target);
    await this.options
      .runCommand(request.command, Buffer.concat(input.splice(0)), lease, socket)
      .finally(lease.release);
  }

  private async serve(options: ServeOptions, socket: Socket): Promise<void> {
    const lease = await this.runtimes.lease(options);
    const endpoint = new RootedEndpoint(lease, (roots) => this.runtimes.lease(options, roots));
    const warnings = [lease.warning ?? [], lease.runtime.config.diagnostics.map(describeDiagnostic)].flat().map(redact);
    sendLine(socket, { warnings } satisfies DaemonResponse);
    if (!socket.destroyed && !socket.readableEnded)
      await serveStream(
        socket,
        socket,
        endpoint,
        lease.runtime.pool,
        { name: "stdio", door: "daemon" },
        endpoint.observe,
      );
    endpoint.close();
  }

  private readStatus(): DaemonStatus {
    const { pid, version, socket } = this.record;
    return {
      pid,
      version,
      socket,
      log: this.options.logFile,
      uptimeSeconds: Math.round(process.uptime()),
      sharedClients: [...this.callers.values()].filter((kind) => kind === "serve").length,
      backends: this.runtimes.running.map(({ config: { name, launch }, state }) => ({
        name,
        state: state.kind,
        pid: state.kind === "ready" ? state.pid : undefined,
        folder: launch.type === "stdio" ? redact(launch.cwd) : undefined,
      })),
    };
  }
}
