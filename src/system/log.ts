import { printable } from "./printable.ts";

export const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** A client that never reads our stderr must not make it pile up in memory. */
const MAX_UNREAD_BYTES = 1 << 20;

let threshold = LOG_LEVELS.indexOf("info");
let isChosen = false;
let sink = (line: string): void => {
  if (process.stderr.listenerCount("error") === 0) process.stderr.on("error", () => {});
  if (process.stderr.writableLength < MAX_UNREAD_BYTES) process.stderr.write(line);
};

/** An unknown name leaves the level as it is: other programs read LOG_LEVEL too, with names of their own. */
export function setLogLevel(name: string | undefined): void {
  const index = LOG_LEVELS.indexOf(name?.toLowerCase() as LogLevel);
  if (index < 0) return;
  threshold = index;
  isChosen = true;
}

/** Keeps only errors, unless the user chose a level. */
export function silenceLog(): void {
  if (!isChosen) threshold = LOG_LEVELS.indexOf("error");
}

/** Sends the log elsewhere than stderr, for a process that has none or draws on it. */
export function redirectLog(write: (line: string) => void): void {
  sink = write;
}

function createWriter(level: LogLevel): (message: string) => void {
  const index = LOG_LEVELS.indexOf(level);
  return (message) => {
    // Later lines are indented so that a backend's text cannot pass for a line of ours.
    if (index >= threshold) sink(`mcp-proxy ${level}: ${printable(message).replaceAll("\n", "\n  ")}\n`);
  };
}

export const log = {
  debug: createWriter("debug"),
  info: createWriter("info"),
  warn: createWriter("warn"),
  error: createWriter("error"),
};
