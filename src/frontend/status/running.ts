import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { errnoOf, explain } from "../../system/error.ts";
import { dataFolder } from "../../system/folders.ts";
import { log } from "../../system/log.ts";
import { writeAtomically } from "../../system/write-file.ts";
import { readRecord, recordText } from "../http/record.ts";
import type { LinkSource } from "./sign-in.ts";

function folderOf(configDir: string): string {
  return join(dataFolder(configDir), "services");
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errnoOf(error) === "EPERM";
  }
}

/** The files of live services. Those that a killed service left behind are removed. */
async function liveFiles(configDir: string): Promise<string[]> {
  const folder = folderOf(configDir);
  const live: string[] = [];
  for (const name of await readdir(folder).catch(() => [])) {
    if (!/^\d+\.json$/.test(name)) continue;
    if (isAlive(Number.parseInt(name, 10))) live.push(join(folder, name));
    else await rm(join(folder, name), { force: true });
  }
  return live;
}

/** Leaves a private note from which `token --link` makes links to this process. Returns a function that removes it. */
export async function recordService(configDir: string, source: LinkSource): Promise<() => Promise<void>> {
  const path = join(folderOf(configDir), `${process.pid}.json`);
  try {
    await liveFiles(configDir);
    await writeAtomically(path, recordText({ ...source }), false);
  } catch (error) {
    log.warn(`"token --link" will not find this service. ${explain(error)}`);
  }
  return () => rm(path, { force: true }).catch(() => {});
}

export async function runningServices(configDir: string): Promise<LinkSource[]> {
  return (await liveFiles(configDir)).flatMap((path) => {
    const { origin, key } = readRecord(path) ?? {};
    return typeof origin === "string" ? [{ origin, key: typeof key === "string" ? key : undefined }] : [];
  });
}
