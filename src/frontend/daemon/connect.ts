import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { parse } from "node:path";
import { ANCESTRY_VARIABLE } from "../../backend/ancestry.ts";
import { inheritBasics } from "../../config/environment.ts";
import { loadConfig } from "../../config/load.ts";
import type { ConfigLocation } from "../../config/model.ts";
import { ProxyError } from "../../system/error.ts";
import { withLock } from "../../system/write-file.ts";
import { type DaemonConnection, findDaemon } from "./handshake.ts";
import { DAEMON_SCRIPT, identifyBuild, locateDaemonRecord, readRecord, removeRecord } from "./record.ts";

const START_MS = 20_000;

/** Whether a daemon is started if there is none: `auto` leaves it to `cli.autoStartDaemon`. */
type StartPolicy = "never" | "auto" | "always";

/** The daemon serves every caller from that caller's environment, so it gets none of its starter's secrets. */
function buildEnvironment({ env }: ConfigLocation): NodeJS.ProcessEnv {
  const kept = [ANCESTRY_VARIABLE, "MCP_PROXY_DAEMON_IDLE"].map((name) => [name, env[name]]);
  return { ...inheritBasics(env), ...Object.fromEntries(kept) };
}

/** Resolves when it listens. It inherits no stdio, working folder or terminal, so it keeps none of them open. */
function spawnDaemon(location: ConfigLocation): Promise<void> {
  const args = [DAEMON_SCRIPT, "daemon", "run", randomBytes(5).toString("hex"), location.dir];
  const child = spawn(process.execPath, args, {
    cwd: parse(process.execPath).root,
    env: buildEnvironment(location),
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    detached: true,
    windowsHide: true,
  });
  let timer: NodeJS.Timeout;
  return new Promise<void>((resolve, reject) => {
    const fail = (why: string): void => {
      child.kill("SIGKILL");
      reject(new ProxyError("unavailable", `The daemon did not start: ${why}`));
    };
    timer = setTimeout(() => fail(`it was not ready within ${START_MS / 1000} s.`), START_MS);
    child.on("message", ({ error }: { error?: string }) => (error ? fail(error) : resolve()));
    child.on("error", (error) => fail(error.message));
    child.on("close", (code, signal) => fail(`it ended with ${signal ?? `status ${code}`}.`));
  }).finally(() => {
    clearTimeout(timer);
    if (child.connected) child.disconnect();
    child.unref();
  });
}

/** Starts a daemon, unless another caller does so first. */
function startDaemon(location: ConfigLocation, policy: StartPolicy): Promise<DaemonConnection> {
  if (policy === "never" || (policy === "auto" && !loadConfig(location).cli.autoStartDaemon)) {
    const why = policy === "never" ? "" : ', and "cli.autoStartDaemon" is off';
    throw new ProxyError("unavailable", `The daemon is not running${why}.`, {
      hint: 'Start it with "mcp-cli daemon start".',
    });
  }
  const build = identifyBuild();
  const start = async (): Promise<DaemonConnection> => {
    const stale = readRecord(location.dir, build);
    let connection = await findDaemon(location.dir);
    if (connection) return connection;
    if (stale) removeRecord(stale);
    await spawnDaemon(location);
    connection = await findDaemon(location.dir);
    if (!connection) throw new ProxyError("unavailable", "The daemon ended as soon as it had started.");
    return connection;
  };
  return withLock(locateDaemonRecord(location.dir, build), start, 2 * START_MS);
}

export async function connectToDaemon(location: ConfigLocation, policy: StartPolicy): Promise<DaemonConnection> {
  return (await findDaemon(location.dir)) ?? startDaemon(location, policy);
}

/** What marks the daemon among the proxies above a process; see backend/ancestry.ts. */
export function hashAncestry(configDir: string): string {
  return JSON.stringify(["daemon", configDir]);
}
