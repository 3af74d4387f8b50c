import type { Backend } from "../backend/backend.ts";
import type { Call, Settle } from "../protocol/call.ts";
import { RPC } from "../protocol/eras.ts";
import { setMeta } from "../protocol/meta.ts";
import { failure, type Outcome, readError } from "../protocol/outcome.ts";
import { encode } from "../protocol/raw.ts";
import { readBackendState } from "../protocol/request-state.ts";
import { toTimerMs } from "../system/clock.ts";
import type { Json } from "../system/json.ts";
import { log } from "../system/log.ts";
import type { Runtime } from "./runtime.ts";

/** The key in a result's `_meta` that names the backend which answered in place of the first. */
const FALLBACK_KEY = "mcp-proxy/backend";
/** How long to wait for a backend that is down to restart, when no other is left to try. */
const LAST_CHANCE_MS = 1000;

interface FailedAttempt {
  server: string;
  code: number;
  message: string;
  data?: Json;
}

function explainDown(backend: Backend): string {
  return backend.lastError?.error ?? "it is down";
}

/** One attempt, which ends in an error if the backend takes longer than its `timeout`, or is down and stays so. */
function attempt(backend: Backend, call: Call, settle: Settle): void {
  const { context } = call;
  const { timeout } = backend.config;
  const cancel = call.cancel.child();
  const giveUp = (why: string): void => {
    cancel.cancel("timed out");
    settle(failure(RPC.internal, why));
  };
  const late = setTimeout(
    () => (context.isAsked ? late.refresh() : giveUp(`no answer within ${timeout} s`)),
    toTimerMs(timeout),
  ).unref();
  const lastChance = backend.isDown
    ? setTimeout(() => backend.isDown && giveUp(explainDown(backend)), LAST_CHANCE_MS)
    : undefined;
  const stopTimers = (): void => {
    clearTimeout(late);
    clearTimeout(lastChance);
  };
  cancel.onCancel(stopTimers);
  backend.handle({ ...call, cancel }, (outcome) => {
    cancel.detach();
    stopTimers();
    settle(outcome);
  });
}

/** Joins the backends' errors. If they all have one code, that code and the first error's data are kept. */
function joinFailures(failures: FailedAttempt[]): Outcome {
  const [first] = failures;
  const shared = failures.every(({ code }) => code === first?.code) ? first : undefined;
  const reasons = failures.map(({ server, message }) => `${server}: ${message}`);
  return failure(shared?.code ?? RPC.internal, `Every backend failed.\n${reasons.join("\n")}`, shared?.data);
}

/** Sends a read, a prompt or a completion to each backend in turn until one answers. None of these has effects. */
export function tryInTurn(
  runtime: Runtime,
  servers: string[],
  call: Call,
  settle: Settle,
  onTry: (server: string) => void,
): void {
  const backends = servers.map((server) =>
    runtime.pool.chooseProcess(runtime.backends.get(server) as Backend, call.context),
  );
  if (backends.length === 1) return backends[0]?.handle(call, settle);
  const failures: FailedAttempt[] = [];

  const tryFrom = (position: number): void => {
    const backend = backends[position];
    if (!backend) return settle(joinFailures(failures));
    const server = backend.config.name;
    if (backend.isDown && backends.slice(position + 1).some((later) => !later.isDown)) {
      failures.push({ server, code: RPC.internal, message: explainDown(backend) });
      // The skipped backend is started in the background, so that it may serve the next request.
      backend.start();
      return tryFrom(position + 1);
    }
    onTry(server);
    attempt(backend, call, (outcome) => {
      if (outcome.kind === "error") {
        failures.push({ server, ...readError(outcome.error) });
        return tryFrom(position + 1);
      }
      if (position > 0) {
        setMeta(outcome.result, FALLBACK_KEY, encode(server));
        // Error texts stay out of the log: they can quote the request's arguments.
        log.warn(
          `${call.method} was answered by the fallback "${server}", after ${servers.slice(0, position).join(", ")} failed.`,
        );
      }
      settle(outcome);
    });
  };
  // A retry with answers goes straight to the backend that asked.
  tryFrom(Math.max(0, servers.indexOf(readBackendState(call.params)?.server ?? "")));
}
