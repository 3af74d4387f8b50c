import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Json } from "../../tests/support/client.ts";
import { syntheticCatalog } from "../../tests/support/synthetic-catalog.ts";

/** Tool counts like those of popular servers: most are small, and a few are large. */
const SIZES = [14, 9, 26, 22, 24, 3, 27, 29, 120];

/** Catalogs by name: each `{"tools": [...]}` file in the folder, or else nine synthetic ones. */
export function loadCatalogs(folder: string | undefined): Record<string, { tools: Json[] }> {
  if (folder === undefined) {
    return Object.fromEntries(SIZES.map((size, index) => [`server${index + 1}`, syntheticCatalog(size, index + 1)]));
  }
  const files = readdirSync(folder).filter((file) => file.endsWith(".json"));
  if (files.length === 0) throw new Error(`${folder} holds no .json catalog.`);
  return Object.fromEntries(
    files.sort().map((file) => [basename(file, ".json"), JSON.parse(readFileSync(join(folder, file), "utf8"))]),
  );
}
