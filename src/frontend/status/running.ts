import { readdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { explain } from "../../system/error.ts";
import { locateDataFolder } from "../../system/folders.ts";
import { asString } from "../../system/json.ts";
import { log } from "../../system/log.ts";
import { isAlive } from "../../system/processes.ts";
import { writeAtomically } from "../../system/write-file.ts";
import { formatServiceFile, readServiceFile } from "../http/record.ts";
import type { LinkSource } from "./sign-in.ts";

const SERVICES = "services";

/** The files of live services. Those that a killed service left behind are removed. */
async function listLiveFiles(dataDir: string): Promise<string[]> {
  const folder = join(dataDir, SERVICES);
  const live: string[] = [];
  for (const name of await readdir(folder).catch(() => [])) {
    if (!/^\d+\.json$/.test(name)) continue;
    if (isAlive(Number.parseInt(name, 10))) live.push(join(folder, name));
    else await rm(join(folder, name), { force: true });
  }
  return live;
}

/** Writes a private file from which `token --link` makes links to this process. Returns a function that removes it. */
export async function recordService(configDir: string, source: LinkSource): Promise<() => Promise<void>> {
  const path = join(locateDataFolder(configDir), SERVICES, `${process.pid}.json`);
  try {
    await listLiveFiles(locateDataFolder(configDir));
    await writeAtomically(path, formatServiceFile({ ...source }), false);
  } catch (error) {
    log.warn(`"token --link" will not find this service. ${explain(error)}`);
  }
  return () => rm(path, { force: true }).catch(() => {});
}

/** The running services of a config. With `includesOthers`, those of this user's other configs follow. */
export async function findServices(configDir: string, includesOthers: boolean): Promise<LinkSource[]> {
  const own = locateDataFolder(configDir);
  const others = includesOthers ? await readdir(dirname(own)).catch(() => []) : [];
  const dataDirs = new Set([own, ...others.map((name) => join(dirname(own), name))]);
  return (await Promise.all(Array.from(dataDirs, listLiveFiles))).flat().flatMap((path) => {
    const { origin, key, replica } = readServiceFile(path) ?? {};
    return typeof origin === "string" ? [{ origin, key: asString(key), replica: asString(replica) }] : [];
  });
}
