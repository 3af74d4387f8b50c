// The limits that no config changes. docs/reference/limits.md states them.

export const MAX_MEMORY_BYTES = 64 * 2 ** 20;
/** A result is in the script's memory twice while the engine reads it. */
export const MAX_RESULT_BYTES = MAX_MEMORY_BYTES / 2;
export const MAX_CALLS_AT_ONCE = 16;
/** Counts the outermost script too. */
export const MAX_SCRIPT_DEPTH = 4;
export const MAX_ACTIVE_PER_CALLER = 8;
/** Counts the scripts that wait for a modern client to come back with an answer too. */
export const MAX_THREADS_PER_CALLER = 16;
export const MAX_THREADS = 32;
/** How long such a script is sure to keep its thread. */
export const ANSWER_PATIENCE_MS = 30_000;
export const MAX_CODE_CHARS = 2 ** 20;
export const MAX_LOG_CHARS = 2 ** 20;
export const MAX_VALUE_CHARS = 2 ** 24;
export const MAX_MESSAGE_CHARS = 10_000;

export const OUT_OF_MEMORY = "It ran out of its 64 MiB of memory. Fetch less at once, and keep only what you need.";

export function describeTimeout(seconds: number): string {
  return `It ran for over its limit of ${seconds} s, not counting waits for calls.`;
}
