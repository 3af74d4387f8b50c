import type { ConfigLocation } from "../../config/model.ts";
import { type Link, reach } from "./knock.ts";
import { currentBuild, readRecord } from "./record.ts";

/** Whether a daemon is started if there is none: `auto` leaves it to `cli.autoStartDaemon`. */
export type Starting = "never" | "auto" | "always";

/** What marks the daemon among the proxies above a process; see backend/ancestry.ts. */
export function ancestryMark(configDir: string): string {
  return JSON.stringify(["daemon", configDir]);
}

/** A connection to this build's daemon for the config folder, if it is running. */
export async function findDaemon(configDir: string): Promise<Link | undefined> {
  const record = readRecord(configDir, currentBuild());
  const socket = record && (await reach(record));
  return socket && { socket, record };
}

export async function connectToDaemon(location: ConfigLocation, starting: Starting): Promise<Link> {
  const find = (): Promise<Link | undefined> => findDaemon(location.dir);
  return (await find()) ?? (await import("./start.ts")).startDaemon(location, starting, find);
}
