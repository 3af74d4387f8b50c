import { mkdtemp, rm } from "node:fs/promises";
import { pathToFileURL } from "node:url";
import { explain } from "../system/error.ts";
import { log } from "../system/log.ts";
import type { Backend } from "./backend.ts";
import { relocateLaunch } from "./launch-identity.ts";
import { Pool } from "./pool.ts";
import { locateSnapshots } from "./snapshot.ts";

/**
 * Lists a backend again, with an empty folder as its working folder and root, and without this session's variables. If
 * the lists are the same, its snapshot can serve a client in any folder. It is only an optimisation, so it never
 * throws.
 */
export async function listElsewhere(backend: Backend): Promise<void> {
  const { config, configDir, profile, cache, secrets } = backend;
  const { launch } = config;
  // A project's command may be installed only in the project, and `npx` would fetch another package of that name.
  if (launch.type !== "stdio" || config.source?.isProject) return;
  // The first process may hold a port or a lock.
  await backend.stop("it was started only to be listed");
  if (cache.file.isPortable || cache.file.failure) return;
  try {
    // Not in the shared temp folder, where other users could put a `node_modules` above it.
    const folder = await mkdtemp(`${locateSnapshots()}-`);
    const pool = new Pool(true);
    try {
      pool.profile = profile;
      pool.setRoots([{ uri: pathToFileURL(folder).href }]);
      const other = pool.acquire({ ...config, launch: relocateLaunch(launch, folder) }, configDir);
      if (!other.cache.file.isSameProgram(cache.file)) return;
      other.secrets = secrets;
      await other.refresh();
      // A backend may apply its roots only after its first lists.
      await other.refresh();
    } finally {
      await pool.close();
      await rm(folder, { recursive: true, force: true });
    }
  } catch (error) {
    log.debug(`Backend "${config.name}" was not listed in a second folder: ${explain(error)}`);
  }
}
