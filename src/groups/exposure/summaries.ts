import { join } from "node:path";
import type { Tool } from "../../protocol/catalog.ts";
import { digest } from "../../system/digest.ts";
import { listPlatformFolders } from "../../system/folders.ts";
import { toOneLine } from "../../system/printable.ts";
import { StoredFile } from "../../system/stored-file.ts";
import type { ToolRoute } from "../group.ts";

const MAX_SUMMARIES = 20_000;
export const MAX_SUMMARY_LENGTH = 1000;

export type Summaries = ReadonlyMap<string, string>;

const keys = new WeakMap<Tool, { server: string; key: string }>();
let file: StoredFile<string> | undefined;

export function locateSummaries(): StoredFile<string> {
  const path = join(listPlatformFolders().cache, "summaries.json");
  if (file?.path !== path) file = new StoredFile(path, (value) => typeof value === "string");
  return file;
}

/** The original text is part of the key, so a summary lapses when that text changes. */
function keyOf({ server, original }: ToolRoute): string {
  const known = keys.get(original);
  if (known?.server === server) return known.key;
  const key = digest(JSON.stringify([server, original.name, original.description ?? ""]));
  keys.set(original, { server, key });
  return key;
}

export function findStoredSummary(route: ToolRoute, summaries: Summaries): string | undefined {
  return summaries.size > 0 ? summaries.get(keyOf(route)) : undefined;
}

export function saveSummaries(written: Map<ToolRoute, string>): Promise<void> {
  return locateSummaries().update((summaries) => {
    for (const [route, text] of written) {
      summaries.delete(keyOf(route));
      summaries.set(keyOf(route), toOneLine(text));
    }
    for (const oldest of summaries.keys()) if (summaries.size > MAX_SUMMARIES) summaries.delete(oldest);
  });
}

/** Drops the summaries of these tools, or every one. Gives how many there were. */
export async function clearSummaries(routes?: ToolRoute[]): Promise<number> {
  if (locateSummaries().read().size === 0) return 0;
  return locateSummaries().update(
    (summaries) => (routes?.map(keyOf) ?? [...summaries.keys()]).filter((key) => summaries.delete(key)).length,
  );
}
