import { joinAncestry } from "../../backend/ancestry.ts";
import { locateOutputLog, OutputLog } from "../../backend/output-log.ts";
import { loadConfig } from "../../config/load.ts";
import { hashAncestry } from "../../frontend/daemon/connect.ts";
import { Daemon } from "../../frontend/daemon/daemon.ts";
import { createRecord } from "../../frontend/daemon/listen.ts";
import { explain } from "../../system/error.ts";
import { log, redirectLog, setLogLevel } from "../../system/log.ts";
import { resolveLocation } from "../location.ts";
import { exitAfter, surviveFaults, whenSignalled } from "../shutdown.ts";
import { runCommand } from "./run-command.ts";

const LOG_NAME = "mcp-proxy daemon";
const IDLE_SECONDS = 3600;

async function open(id: string, configDir: string): Promise<Daemon> {
  const output = new OutputLog(configDir, LOG_NAME);
  redirectLog((line) => output.note(line.replace(/^mcp-proxy /, "").trimEnd()));
  setLogLevel(loadConfig(resolveLocation({ configDir })).cli.daemonLogLevel);
  try {
    joinAncestry(hashAncestry(configDir));
  } catch {
    // The `serve --shared` that started us has put the mark there already.
  }
  const daemon = new Daemon(createRecord(configDir, id), {
    idleMs: 1000 * (Number(process.env.MCP_PROXY_DAEMON_IDLE) || IDLE_SECONDS),
    logFile: locateOutputLog(configDir, LOG_NAME),
    runCommand,
  });
  await daemon.open();
  return daemon;
}

/** Runs the daemon until it ends, and reports to the parent process whether it could listen. */
export async function runDaemon(id: string, configDir: string): Promise<void> {
  const report = (message: object): unknown => process.send?.(message, undefined, undefined, () => {});
  const signalled = whenSignalled().then(() => "it was sent a signal");
  const daemon = await open(id, configDir).catch((error) => {
    report({ error: explain(error) });
    throw error;
  });
  surviveFaults();
  report({});
  log.info(`The daemon has started, with pid ${process.pid}.`);
  log.info(`The daemon is stopping: ${await Promise.race([daemon.ending, signalled])}.`);
  await exitAfter(daemon.close());
}
