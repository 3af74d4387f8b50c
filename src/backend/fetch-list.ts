import type { BackendConfig } from "../config/model.ts";
import { LISTS, type ListName, type Lists } from "../protocol/catalog.ts";
import { RPC } from "../protocol/eras.ts";
import { findInexactNumbers } from "../protocol/exact.ts";
import { readError } from "../protocol/outcome.ts";
import { decodeString, toText } from "../protocol/raw.ts";
import { elapsedMs } from "../system/clock.ts";
import { ProxyError } from "../system/error.ts";
import type { Json, JsonObject } from "../system/json.ts";
import type { Connection } from "./connection.ts";
import { repairList } from "./repair.ts";

/** Resources are often files, of which there can be many more than tools. */
const MAX_OTHER_ITEMS = 100_000;

export interface FetchedList {
  name: ListName;
  items: Lists[ListName];
  problems: string[];
  exactNumbers: Record<string, string>;
  /** The lowest `ttlMs` of its pages. Undefined when the backend has no such list. */
  ttlMs: number | undefined;
}

function isOffered(name: ListName, capabilities: JsonObject): boolean {
  const { tools, resources, prompts } = capabilities;
  // Hand-written servers often declare nothing and still have tools.
  return Boolean(capabilities[LISTS[name].topic]) || (name === "tools" && !tools && !resources && !prompts);
}

/** Every page of one list, repaired. */
export async function fetchList(
  connection: Connection,
  config: BackendConfig,
  capabilities: JsonObject,
  name: ListName,
): Promise<FetchedList> {
  const { method } = LISTS[name];
  const limit = name === "tools" ? config.maxTools : Math.max(config.maxTools, MAX_OTHER_ITEMS);
  const deadline = elapsedMs() + config.timeout * 1000;
  const items: Json[] = [];
  const exactNumbers: Record<string, string> = {};
  let ttlMs: number | undefined;
  const seen = new Set<string | undefined>();
  for (let cursor: string | undefined; isOffered(name, capabilities) && !seen.has(cursor); ) {
    seen.add(cursor);
    if (elapsedMs() > deadline) throw new ProxyError("timeout", `its ${method} did not end within ${config.timeout} s`);
    const outcome = await connection.ask(method, { cursor });
    if (outcome.kind === "error") {
      const { code, message } = readError(outcome.error);
      if (code === RPC.methodNotFound) break;
      throw outcome.fault ?? new ProxyError("unavailable", `its ${method} failed: ${message}`);
    }
    ttlMs = Math.min(ttlMs ?? Number.MAX_SAFE_INTEGER, Number(outcome.cache?.get("ttlMs") ?? 0));
    const text = toText(outcome.result.get(name) ?? "[]");
    const page: Json = JSON.parse(text);
    // Go writes an empty list as null.
    if (page !== null && !Array.isArray(page)) throw new ProxyError("unavailable", `its "${name}" is not a list`);
    for (const item of page ?? []) items.push(item);
    Object.assign(exactNumbers, findInexactNumbers(text));
    if (items.length > limit) {
      const hint = 'Raise "maxTools" in backend-servers.json to accept them.';
      throw new ProxyError("limit", `it lists more than ${limit} ${name}`, { hint });
    }
    cursor = decodeString(outcome.result.get("nextCursor"));
    // Only 2026-07-28 says that an empty cursor is a cursor. Older servers send one for "no more".
    if (cursor === "" && connection.era === "legacy") break;
  }
  const { kept, problems } = repairList(name, items, { era: connection.era, isRemote: config.launch.type !== "stdio" });
  return { name, items: kept, problems, exactNumbers, ttlMs };
}
