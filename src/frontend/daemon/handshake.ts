import { connect, type Socket } from "node:net";
import { dirname } from "node:path";
import { delay, elapsedMs } from "../../system/clock.ts";
import { claimFolder, type DaemonRecord, identifyBuild, readRecord, removeRecord } from "./record.ts";
import { readLine, sendLine } from "./wire.ts";

/** After this long a daemon may be paused. Resuming one that is only busy does no harm. */
const SLOW_MS = 1000;
/** After this much longer it is hung. */
const HUNG_MS = 8000;
const WATCH_MS = 2000;

/** Connects and exchanges the two tokens of the record. Resolves with the socket, or with why that failed. */
export function handshake(record: DaemonRecord, waitMs = SLOW_MS): Promise<Socket | "gone" | "silent"> {
  if (process.platform !== "win32" && !claimFolder(dirname(record.socket))) return Promise.resolve("gone");
  return new Promise((resolve) => {
    const socket = connect(record.socket);
    const fail = (why: "gone" | "silent"): void => {
      resolve(why);
      socket.destroy();
    };
    const timer = setTimeout(() => fail("silent"), waitMs);
    // EAGAIN means that its queue of callers is full.
    socket.on("error", (error: NodeJS.ErrnoException) => fail(error.code === "EAGAIN" ? "silent" : "gone"));
    sendLine(socket, record.knock);
    void readLine(socket, 1024).then((answer) => {
      clearTimeout(timer);
      if (answer === record.answer) resolve(socket);
      else fail("gone");
    });
  });
}

/** Connects, resuming a daemon that is paused and killing one that is hung. Undefined when it is no longer there. */
async function reach(record: DaemonRecord): Promise<Socket | undefined> {
  let reached = await handshake(record);
  if (reached === "silent") {
    const { signalDaemon } = await import("./signal.ts");
    signalDaemon(record, "SIGCONT");
    for (const deadline = elapsedMs() + HUNG_MS; reached === "silent" && elapsedMs() < deadline; await delay(50))
      reached = await handshake(record, deadline - elapsedMs());
    if (reached === "silent") {
      signalDaemon(record, "SIGKILL");
      removeRecord(record);
    }
  }
  return typeof reached === "string" ? undefined : reached;
}

export interface DaemonConnection {
  socket: Socket;
  record: DaemonRecord;
}

/** A connection to this build's daemon for the config folder, if it is running. */
export async function findDaemon(configDir: string): Promise<DaemonConnection | undefined> {
  const record = readRecord(configDir, identifyBuild());
  const socket = record && (await reach(record));
  return socket && { socket, record };
}

/** Checks the daemon while an answer is overdue, so that a stalled daemon cannot hang its caller. */
export function watchDaemon({ socket, record }: DaemonConnection, isWaiting: () => boolean): void {
  let bytesRead = socket.bytesRead;
  const check = async (): Promise<void> => {
    if (isWaiting() && socket.bytesRead === bytesRead) (await reach(record).catch(() => undefined))?.destroy();
    bytesRead = socket.bytesRead;
    if (!socket.destroyed) timer.refresh();
  };
  const timer = setTimeout(check, WATCH_MS).unref();
}
