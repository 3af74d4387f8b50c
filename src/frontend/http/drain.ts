import type { Server } from "node:http";
import type { Runtime } from "../../server/runtime.ts";
import { delay, elapsedMs } from "../../system/clock.ts";
import { log } from "../../system/log.ts";
import { plural } from "../../system/printable.ts";
import { heldCalls } from "../session/modern-exchange.ts";
import type { ServiceState } from "./context.ts";
import { ModernReply } from "./reply.ts";

const POLL_MS = 20;
/** How long to wait for a call whose client is not connected. It may be between rounds, or gone for good. */
const UNATTENDED_MS = 3000;
/** The port closes only after this long without a request, because a load balancer can retry a 503 but not a reset. */
const QUIET_MS = 100;
const LONGEST_QUIET_WAIT_MS = 1000;
const FLUSH_MS = 1000;
const STOPPED = "The request was cancelled, because the service stopped. It may have run.";

function countAwaitedCalls({ responses, sessions }: ServiceState): number {
  const replies = responses.streams.filter((stream) => stream.isAwaited).length;
  return [...sessions].reduce((sum, { isSse, connection }) => sum + (isSse ? connection.inFlight.size : 0), replies);
}

async function waitWhile(condition: () => boolean, deadline: number): Promise<void> {
  while (condition() && elapsedMs() < deadline) await delay(POLL_MS);
}

/**
 * Refuses new calls and lets those in flight finish, then ends every backend and stream. The port stays open meanwhile,
 * because a running call may still need its client's answer to a question.
 */
export async function drain(server: Server, runtime: Runtime, service: ServiceState, limitMs: number): Promise<void> {
  const { pool, sessions, responses } = service;
  const start = elapsedMs();
  let lastRequest = start;
  let lastAwaited = start;
  server.on("request", () => (lastRequest = elapsedMs()));
  service.isDraining = true;
  for (const connection of service.listens) connection.endListens();
  const calls = countAwaitedCalls(service);
  if (calls > 0)
    log.info(`Waiting up to ${limitMs / 1000} s for ${plural(calls, "call")}. A second signal stops at once.`);

  const isBusy = (): boolean =>
    heldCalls.size > 0 || [...runtime.backends.values()].some((each) => pool.processesOf(each).some((p) => p.isBusy));
  await waitWhile(() => {
    const now = elapsedMs();
    if (countAwaitedCalls(service) > 0) lastAwaited = now;
    return lastAwaited === now || (now - lastAwaited < UNATTENDED_MS && isBusy());
  }, start + limitMs);
  await waitWhile(() => elapsedMs() - lastRequest < QUIET_MS, elapsedMs() + LONGEST_QUIET_WAIT_MS);

  server.close();
  // Calls that are still running fail now, while their errors can still reach their clients.
  void pool.close();
  await delay(0);
  // The calls that are left are not at a backend: they run a script, or wait for an approval.
  for (const session of sessions) sessions.end(session, STOPPED);
  for (const stream of responses.streams) if (stream instanceof ModernReply) stream.connection.abort(STOPPED);
  heldCalls.close(STOPPED);
  await waitWhile(() => responses.streams.length > 0, elapsedMs() + FLUSH_MS);
}
