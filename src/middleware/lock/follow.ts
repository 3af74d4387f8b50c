import { existsSync } from "node:fs";
import type { Hub } from "../hub.ts";
import { followFiles } from "../reload.ts";
import { lockFile, lockFolders } from "./paths.ts";

function filesOf(hub: Hub): string[] {
  return lockFolders(hub.config.location).map(lockFile);
}

/** Holds the hub's groups to the lock files as they are now. With none, no lock code is loaded. */
export async function applyLocks(hub: Hub): Promise<void> {
  const guard = filesOf(hub).some(existsSync) ? (await import("./guard.ts")).readGuard(hub.config.location) : undefined;
  if (guard === hub.guard) return;
  hub.guard = guard;
  hub.announce();
}

/** Applies the locks, and again whenever they are written. */
export async function followLocks(hub: Hub): Promise<void> {
  const files = filesOf(hub);
  followFiles(
    hub,
    () => files,
    () => void applyLocks(hub),
    true,
  );
  await applyLocks(hub);
}
