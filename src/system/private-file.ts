import { randomBytes } from "node:crypto";
import { type FileHandle, mkdir, open, rm } from "node:fs/promises";
import { join } from "node:path";
import { listPlatformFolders } from "./folders.ts";
import { removeOldFiles } from "./old-files.ts";

export const MAX_KEPT_BYTES = 512 * 2 ** 20;
export const MAX_KEPT_FILES = 200;
const SAVED_FOR_MS = 24 * 3_600_000;

/** A new, open file that only this user can read, under an `id` that cannot be guessed. */
export async function createPrivateFile(
  folder: string,
  extension = "txt",
): Promise<{ id: string; path: string; file: FileHandle }> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const id = randomBytes(8).toString("hex");
  const path = join(folder, `result-${id}.${extension}`);
  return { id, path, file: await open(path, "wx+", 0o600) };
}

/** Saves output that is too long to print, and returns its path. Older files are removed to make room. */
export async function saveToPrivateFile(content: string | Buffer, extension?: string): Promise<string> {
  const folder = join(listPlatformFolders().cache, "results");
  await removeOldFiles(folder, SAVED_FOR_MS, MAX_KEPT_FILES - 1, MAX_KEPT_BYTES);
  const { path, file } = await createPrivateFile(folder, extension);
  try {
    await file.writeFile(content).finally(() => file.close());
  } catch (error) {
    // A partly written file is of no use, and would keep a full disk full.
    await rm(path, { force: true });
    throw error;
  }
  return path;
}
