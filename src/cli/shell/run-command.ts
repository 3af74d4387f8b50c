import type { Socket } from "node:net";
import type { RuntimeLease } from "../../frontend/daemon/runtime-cache.ts";
import { sendLine } from "../../frontend/daemon/wire.ts";
import { toOneLine } from "../../system/printable.ts";
import { runCall } from "./call.ts";
import { SHELL } from "./find-tool.ts";
import { runInfo, runSearch, runStats, runTools } from "./look-up.ts";
import { type ShellCommand, type ShellFrame, type ShellJob, type ShellReply, sendReply } from "./reply.ts";

type CommandName = Exclude<ShellCommand["name"], "daemon">;

const HANDLERS: Record<CommandName, (job: ShellJob) => Promise<ShellReply>> = {
  tools: runTools,
  search: runSearch,
  info: runInfo,
  call: runCall,
  stats: runStats,
};

/** Carries out, in the daemon, what `mcp-cli` was asked. */
export async function runCommand(
  sent: unknown,
  input: Buffer,
  { endpoint, warning }: RuntimeLease,
  socket: Socket,
): Promise<void> {
  const command = sent as ShellCommand;
  const disconnect = new AbortController();
  for (const event of ["end", "close"]) socket.on(event, () => disconnect.abort());
  if (socket.resume().destroyed || socket.readableEnded) return;
  const job: ShellJob = {
    ...command,
    input,
    groupServer: endpoint.serverFor(SHELL),
    signal: disconnect.signal,
    // Progress is dropped while the socket is full, since it would be out of date when shown.
    progress: (progress) => {
      if (command.showsProgress && !socket.writableNeedDrain)
        sendLine(socket, { progress: toOneLine(progress) } satisfies ShellFrame);
    },
    warnings: warning === undefined ? [] : [warning],
  };
  const reply = await HANDLERS[command.name as CommandName](job);
  if (!job.signal.aborted) await sendReply(socket, job, reply);
}
