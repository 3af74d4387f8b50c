import type { Pool } from "../backend/pool.ts";
import { loadConfig, readSources, resolveConfig } from "../config/load.ts";
import type { Config, ConfigLocation } from "../config/model.ts";
import { Hub } from "./hub.ts";
import { applyLocks, followLocks } from "./lock/follow.ts";
import { followConfig } from "./reload.ts";
import { Recorder } from "./usage/recorder.ts";
import { vetConfig } from "./vet-config.ts";

function recording(hub: Hub, configDir: string | undefined): Hub {
  const recorder = new Recorder(configDir);
  hub.recorder = recorder;
  hub.observers.add((route, args, outcome, ms) => hub.config.recordUsage && recorder.count(route, args, outcome, ms));
  hub.onClose.add(() => recorder.flush());
  return hub;
}

/** A hub for a command that runs once: it follows no edits and records no calls. */
export async function openHub(location: ConfigLocation, pool: Pool): Promise<Hub> {
  const hub = new Hub(await vetConfig(loadConfig(location)), pool);
  await applyLocks(hub);
  return hub;
}

/** A hub for serving clients from the files at `location`, which it follows as they are edited. */
export async function openServingHub(location: ConfigLocation, pool: Pool): Promise<Hub> {
  const sources = readSources(location);
  const hub = new Hub(await vetConfig(resolveConfig(location, sources)), pool);
  followConfig(hub, sources);
  await followLocks(hub);
  return recording(hub, location.dir);
}

/** A hub for `wrap`. It reads no config that could turn the usage record off, so it writes none. */
export function openWrappingHub(config: Config, pool: Pool): Hub {
  return recording(new Hub(config, pool), undefined);
}
