import type { Socket } from "node:net";
import { type Link, watchLink } from "../../frontend/daemon/knock.ts";
import { type Hello, type Order, readLine, sendLine } from "../../frontend/daemon/wire.ts";
import { errnoOf, ProxyError } from "../../system/error.ts";
import { exitOnFailure } from "../failure.ts";
import { type CommandLine, shellLocation } from "./command-line.ts";
import type { Command, Frame } from "./reply.ts";

/** `| head` closes the pipe once it has what it wants, which is no fault of ours. */
export function quitOnClosedPipe(): void {
  process.stdout.on("error", (error) => (errnoOf(error) === "EPIPE" ? process.exit() : exitOnFailure(error)));
}

/** Has the daemon carry out a command, and prints its reply. If this process ends, the daemon cancels the call. */
export async function sendCommand(line: CommandLine, link: Link): Promise<void> {
  const { name, words, options } = line;
  const { stdout, env } = process;
  const readsStdin = name === "call" && (words.length === 1 || (words.length === 2 && words[1] === "-"));
  const input = readsStdin ? await (await import("./stdin.ts")).readStdin() : undefined;
  const command: Command = {
    name,
    words: readsStdin ? words.slice(0, 1) : words,
    options,
    input,
    isTerminal: stdout.isTTY === true,
    showsProgress: process.stderr.isTTY === true,
  };
  const groups = options.group ?? [env.MCP_PROXY_GROUP || "all"];
  const order: Order = { location: shellLocation(line), groups, options: { exposure: "full", wholeResults: true } };
  const { socket } = link;
  watchLink(link, () => true);
  sendLine(socket, { kind: "command", order, command } satisfies Hello);

  let frame = await readLine<Frame>(socket);
  if (frame?.progress !== undefined) {
    const { showProgress } = await import("../output.ts");
    process.once("SIGINT", () => {
      showProgress("");
      process.kill(process.pid, "SIGINT");
    });
    for (; frame?.progress !== undefined; frame = await readLine<Frame>(socket)) showProgress(frame.progress);
    showProgress("");
  }
  if (frame?.error) throw new ProxyError(frame.error.code, frame.error.message);
  if (!frame) {
    const hint = name === "call" ? "The call may have run, and was not sent again." : undefined;
    throw new ProxyError("lost", "The daemon ended before it answered.", { hint });
  }

  process.exitCode = frame.status;
  if (frame.stderr) process.stderr.on("error", () => {}).write(frame.stderr);
  await copyOutput(socket, frame.bytes ?? 0);
}

/** Resolves once stdout has been handed all of it. The process then lasts until a slow reader has taken it. */
function copyOutput(socket: Socket, bytes: number): Promise<void> {
  let missing = bytes;
  return new Promise((resolve, reject) => {
    const take = (chunk: Buffer): void => {
      // The daemon is not made to wait for our reader, so that it holds no output and can stop at any time.
      if (chunk.length > 0) process.stdout.write(chunk);
      missing -= chunk.length;
      if (missing > 0) return;
      socket.destroy();
      resolve();
    };
    const cutShort = (): void => {
      if (missing > 0) reject(new ProxyError("lost", "The daemon ended before it had given all of the output."));
    };
    take(socket.read() ?? Buffer.alloc(0));
    if (socket.destroyed) cutShort();
    else socket.on("data", take).on("close", cutShort).resume();
  });
}
