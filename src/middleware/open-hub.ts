import type { Pool } from "../backend/pool.ts";
import { loadConfig, readSources, resolveConfig } from "../config/load.ts";
import type { Config, ConfigLocation } from "../config/model.ts";
import { Hub } from "./hub.ts";
import { followConfig } from "./reload.ts";
import { vetConfig } from "./vet-config.ts";

/** A hub for a command that runs once: it follows no edits and records no calls. */
export async function openHub(location: ConfigLocation, pool: Pool): Promise<Hub> {
  return new Hub(await vetConfig(loadConfig(location)), pool);
}

/** A hub for serving clients from the files at `location`, which it follows as they are edited. */
export async function openServingHub(location: ConfigLocation, pool: Pool, scope?: string): Promise<Hub> {
  const sources = readSources(location);
  const hub = new Hub(await vetConfig(resolveConfig(location, sources)), pool, scope);
  followConfig(hub, sources);
  return hub;
}

/** A hub for serving clients from a config that has no files, as `wrap` does. */
export function openWrappingHub(config: Config, pool: Pool): Hub {
  return new Hub(config, pool);
}
