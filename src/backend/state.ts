import type { BackendConfig } from "../config/model.ts";
import type { ErrorCode } from "../system/error.ts";

interface BackendFailure {
  code: ErrorCode;
  /** One redacted line. */
  reason: string;
  /** The whole message, with its hint and the end of stderr. */
  error: string;
}

/** `at` is a `Date.now()` time. */
export type FailedStart = BackendFailure & { at: number };

export type BackendState =
  | { kind: "disabled" }
  | { kind: "stopped" }
  /** `since` is a `Date.now()` time. */
  | { kind: "starting"; since: number }
  | { kind: "ready"; since: number; pid: number | undefined }
  | ({ kind: "failed" } & BackendFailure);

export function createInitialState({ name, enabled, launch }: BackendConfig): BackendState {
  if (!enabled) return { kind: "disabled" };
  if (launch.type !== "broken") return { kind: "stopped" };
  const { reason } = launch;
  return { kind: "failed", code: "config", reason, error: `Backend "${name}" cannot start: ${reason}` };
}

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 30_000;

/** How long to wait before a start, after this many failures in a row. One failure costs no wait. */
export function computeBackOffMs(failures: number): number {
  return failures < 2 ? 0 : Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** (failures - 2));
}
