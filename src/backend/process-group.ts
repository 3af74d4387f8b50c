import type { ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { delay } from "../system/clock.ts";
import { log } from "../system/log.ts";

const TERM_GRACE_MS = 1500;
const POLL_MS = 25;
const LAST_OUTPUT_MS = 100;

/**
 * Reads the current list of process groups a line at a time, and ends the last list when the pipe closes. It is a shell
 * because only another process can act after our SIGKILL, and a second Node would cost 40 MB.
 */
const REAPER = `trap '' HUP INT TERM
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
for group in $groups; do kill -s TERM -- "-$group"; done
sleep 1
for group in $groups; do kill -s KILL -- "-$group"; done`;

const groups = new Set<number>();
let reaper: ChildProcess | undefined;

/** Loaded on first use, because a list that snapshots answer starts no process and the module takes a millisecond. */
export function loadSpawn(): typeof spawn {
  return process.getBuiltinModule("node:child_process").spawn;
}

function updateReaper(): void {
  if (!reaper) {
    const env = { PATH: `/usr/bin:/bin:${process.env.PATH}` };
    reaper = loadSpawn()("/bin/sh", ["-c", REAPER], {
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
      cwd: "/",
      env,
    });
    reaper.on("error", (error) => {
      reaper = undefined;
      log.warn(`Backends may outlive a killed proxy: ${error.message}`);
    });
    reaper.on("exit", (_code, signal) => {
      reaper = undefined;
      // A reaper that failed by itself would fail again, so only a killed one is restarted before the next change.
      if (signal === "SIGKILL" && groups.size > 0) updateReaper();
    });
    reaper.unref();
    (reaper.stdin as Socket | null)?.on("error", () => {}).unref();
  }
  reaper.stdin?.write(`${[...groups].join(" ")}\n`);
}

/** Makes the group led by `pid` end with this process, even at SIGKILL. On Windows, Node's job object does that. */
export function guardGroup(pid: number): void {
  if (process.platform === "win32") return;
  groups.add(pid);
  updateReaper();
}

/** Calls `report`, perhaps twice, once an exited child's output is read. Its own children can hold the pipes open for ever. */
export function afterLastOutput(child: ChildProcess, report: () => void): void {
  child.on("close", report);
  // The extra turn lets output that is already in the pipe be read first, however late the timer fires.
  setTimeout(() => setImmediate(report), LAST_OUTPUT_MS).unref();
}

function signalGroup(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-pid, signal);
  } catch {
    return false;
  }
}

/** Ends a child and its process group with SIGTERM, and then with SIGKILL. */
export async function endGroup(child: ChildProcess): Promise<void> {
  const { pid } = child;
  if (pid === undefined) return;
  if (process.platform === "win32") {
    // Once the child has exited, its id may be another program's.
    if (child.exitCode !== null || child.signalCode !== null) return;
    const killer = loadSpawn()("taskkill", ["/pid", String(pid), "/T", "/F"], { stdio: "ignore", windowsHide: true });
    await new Promise((done) => killer.on("exit", done).on("error", done));
    return;
  }
  let alive = signalGroup(pid, "SIGTERM");
  for (let waited = 0; alive && waited < TERM_GRACE_MS; waited += POLL_MS) {
    await delay(POLL_MS);
    alive = signalGroup(pid, 0);
  }
  if (alive) signalGroup(pid, "SIGKILL");
  if (groups.delete(pid)) updateReaper();
}
