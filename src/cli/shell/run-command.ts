import type { Socket } from "node:net";
import type { Lease } from "../../frontend/daemon/warm-hubs.ts";
import { sendLine } from "../../frontend/daemon/wire.ts";
import { oneLine } from "../../system/printable.ts";
import { call } from "./call.ts";
import { info, search, stats, tools } from "./look-up.ts";
import { type Command, type Frame, type Job, type Reply, sendReply } from "./reply.ts";

const HANDLERS: Record<string, (job: Job) => Promise<Reply>> = { tools, search, info, call, stats };

/** Carries out, in the daemon, what `mcp-cli` was asked. */
export async function runCommand(
  sent: unknown,
  input: Buffer,
  { surface, warning }: Lease,
  socket: Socket,
): Promise<void> {
  const command = sent as Command;
  const departure = new AbortController();
  for (const event of ["end", "close"]) socket.on(event, () => departure.abort());
  if (socket.resume().destroyed || socket.readableEnded) return;
  const job: Job = {
    ...command,
    input,
    view: surface,
    signal: departure.signal,
    // A terminal that is not keeping up has no use for old progress.
    progress: (progress) => {
      if (command.showsProgress && !socket.writableNeedDrain)
        sendLine(socket, { progress: oneLine(progress) } satisfies Frame);
    },
    warnings: warning === undefined ? [] : [warning],
  };
  const reply = await HANDLERS[command.name]?.(job);
  if (reply && !job.signal.aborted) await sendReply(socket, job, reply);
}
