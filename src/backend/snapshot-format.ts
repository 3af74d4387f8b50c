import type { Catalog, Tool } from "../protocol/catalog.ts";
import { digest } from "../system/digest.ts";
import { toCanonicalJson } from "../system/json.ts";
import { compileAnyOf, listKnownSecrets, listKnownSettings } from "../system/secrets.ts";
import type { EraSupport } from "./handshake.ts";

// A heading line, then a line for each tool. A group takes a few tools from backends that have hundreds, and the rest are
// then never parsed.

const FORMAT_VERSION = 2;

export interface Snapshot {
  catalog: Catalog;
  /** The client capabilities that the backend was given, on which its lists may depend. */
  profileHash: string;
  eras?: EraSupport;
  /** The scripts' modification times when the process that gave these lists was started. */
  stamp: string;
}

export function formatSnapshot({ catalog: { tools, findTool: _, ...rest }, profileHash, eras, stamp }: Snapshot): {
  text: string;
  listsHash: string;
} {
  const lines = tools.map((tool) => JSON.stringify(tool));
  const index = { names: tools.map((tool) => tool.name), lengths: lines.map((line) => line.length) };
  const listsHash = digest([toCanonicalJson({ ...rest, ttlMs: undefined }), ...lines].join("\n"));
  const heading = { version: FORMAT_VERSION, stamp, profileHash, eras, listsHash, ...index, catalog: rest };
  return { text: [JSON.stringify(heading), ...lines].join("\n"), listsHash };
}

/** Throws, or gives undefined, for a text that is not a whole snapshot of this format. */
export function parseSnapshot(text: string): (Snapshot & { listsHash: string }) | undefined {
  const [heading = "", ...lines] = text.split("\n");
  const { version, stamp, profileHash, eras, listsHash, names, lengths, catalog } = JSON.parse(heading);
  const isWhole = version === FORMAT_VERSION && String(lines.map((line) => line.length)) === String(lengths);
  if (!isWhole) return undefined;
  const parsed: Tool[] = [];
  const toolAt = (index: number): Tool => {
    parsed[index] ??= JSON.parse(lines[index] as string) as Tool;
    return parsed[index];
  };
  const positions = new Map((names as string[]).map((name, index) => [name, index]));
  let all: Tool[] | undefined;
  const lazy: Catalog = {
    ...catalog,
    get tools(): Tool[] {
      all ??= lines.map((_line, index) => toolAt(index));
      return all;
    },
    findTool: (name) => (positions.has(name) ? toolAt(positions.get(name) as number) : undefined),
  };
  return { stamp, profileHash, eras, listsHash, catalog: lazy };
}

/** Private-use characters around a secret's fingerprint. */
const PLACEHOLDER = /\uf8f2\w+\uf8f3/g;

function listValuesAsJson(): string[] {
  return [...listKnownSecrets(), ...listKnownSettings()].map((secret) => JSON.stringify(secret).slice(1, -1));
}

function placeholderOf(secret: string): string {
  return `\uf8f2${digest(secret, 10)}\uf8f3`;
}

/**
 * Takes every configured value out of JSON text that goes to the cache. A fingerprint stands in for each, because the
 * value must come back exactly when the cache is read.
 */
export function insertPlaceholders(json: string): string {
  return json.replace(compileAnyOf(listValuesAsJson()), placeholderOf);
}

/** Undoes `insertPlaceholders`. Undefined when the text held a secret that this process does not know. */
export function restoreSecrets(json: string): string | undefined {
  if (!json.includes("\uf8f2")) return json;
  const secrets = new Map(listValuesAsJson().map((secret) => [placeholderOf(secret), secret]));
  const restored = json.replace(PLACEHOLDER, (slot) => secrets.get(slot) ?? slot);
  return restored.search(PLACEHOLDER) < 0 ? restored : undefined;
}
