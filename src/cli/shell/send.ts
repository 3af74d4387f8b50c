import { type DaemonConnection, watchDaemon } from "../../frontend/daemon/handshake.ts";
import { type DaemonRequest, readBytes, readLine, type ServeOptions, sendLine } from "../../frontend/daemon/wire.ts";
import { errnoOf, ProxyError } from "../../system/error.ts";
import { exitOnFailure } from "../failure.ts";
import { type CommandLine, resolveShellLocation } from "./command-line.ts";
import type { ShellCommand, ShellFrame } from "./reply.ts";

/** `| head` closes the pipe once it has what it wants, which is no fault of ours. */
export function quitOnClosedPipe(): void {
  process.stdout.on("error", (error) => (errnoOf(error) === "EPIPE" ? process.exit() : exitOnFailure(error)));
}

/** Has the daemon carry out a command, and prints its reply. If this process ends, the daemon cancels the call. */
export async function sendCommand(line: CommandLine, connection: DaemonConnection): Promise<void> {
  const { name, words, options } = line;
  const { stdout, env } = process;
  const readsStdin = name === "call" && (words.length === 1 || (words.length === 2 && words[1] === "-"));
  const input = readsStdin ? await (await import("./stdin.ts")).readStdin() : [];
  const command: ShellCommand = {
    name,
    words: readsStdin ? words.slice(0, 1) : words,
    options,
    isTerminal: stdout.isTTY === true,
    showsProgress: process.stderr.isTTY === true,
    namesGroup: Boolean(options.group ?? env.MCP_PROXY_GROUP),
  };
  const groups = options.group ?? [env.MCP_PROXY_GROUP || "all"];
  const target: ServeOptions = {
    location: resolveShellLocation(line),
    groups,
    options: { exposure: "full", onlyHelper: "run_script", checksArguments: !options["no-check"] },
  };
  const { socket } = connection;
  watchDaemon(connection, () => true);
  const inputBytes = input.reduce((sum, chunk) => sum + chunk.length, 0);
  sendLine(socket, { kind: "command", target, command, inputBytes } satisfies DaemonRequest);
  for (const chunk of input.splice(0)) socket.write(chunk);

  let frame = await readLine<ShellFrame>(socket);
  if (frame?.progress !== undefined) {
    const { showProgress } = await import("../output.ts");
    process.once("SIGINT", () => {
      showProgress("");
      process.kill(process.pid, "SIGINT");
    });
    for (; frame?.progress !== undefined; frame = await readLine<ShellFrame>(socket)) showProgress(frame.progress);
    showProgress("");
  }
  if (frame?.error) throw new ProxyError(frame.error.code, frame.error.message);
  if (!frame) {
    const hint = name === "call" ? "The call may have run, and was not sent again." : undefined;
    throw new ProxyError("lost", "The daemon ended before it answered.", { hint });
  }

  process.exitCode = frame.status;
  if (frame.stderr) process.stderr.on("error", () => {}).write(frame.stderr);
  // The output is read without backpressure, so that a slow reader cannot keep the daemon from stopping.
  const isWhole = await readBytes(socket, frame.bytes ?? 0, (chunk) => stdout.write(chunk));
  socket.destroy();
  if (!isWhole) throw new ProxyError("lost", "The daemon ended before it had given all of the output.");
}
