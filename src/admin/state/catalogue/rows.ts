import { setImmediate as turn } from "node:timers/promises";
import fuzzysort from "fuzzysort";
import type { SavedScript } from "../../../config/model.ts";
import { isPattern } from "../../../config/patterns.ts";
import { SCRIPTS_SERVER } from "../../../groups/compile/scripts.ts";
import type { Catalog, Tool, Topic } from "../../../protocol/catalog.ts";
import type { JsonObject } from "../../../system/json.ts";
import type { EntryRef } from "../draft/draft.ts";
import { idOf } from "../draft/entries.ts";

export interface CatalogueRow extends EntryRef {
  id: string;
  /** An `entry` is in the group but in no backend's list: a pattern, a typed template, or something that is gone. */
  kind: "server" | "listed" | "entry" | "script";
  /** Only for a saved script. */
  script?: SavedScript;
  definition?: JsonObject;
  /** Made by the first search that needs them. */
  target?: ReturnType<typeof fuzzysort.prepare>;
  aliasTarget?: ReturnType<typeof fuzzysort.prepare>;
  prose?: string;
}

/** Below this, a fuzzy match is letters scattered by chance. */
const MIN_SCORE = 0.25;
const MIN_PROSE_QUERY = 3;
/** Preparing this many rows does not hold up a key. */
const SLICE = 200;

const known = new WeakMap<Catalog, Partial<Record<Topic, CatalogueRow[]>>>();

export function toolOf(row: CatalogueRow | undefined, topic: Topic): Tool | undefined {
  return topic === "tools" ? (row?.definition as Tool | undefined) : undefined;
}

export function createServerRow(server: string): CatalogueRow {
  return { id: server, kind: "server", server, key: "" };
}

export function createEntryRow(ref: EntryRef): CatalogueRow {
  return { ...ref, id: idOf(ref), kind: "entry" };
}

export function createScriptRow(script: SavedScript): CatalogueRow {
  const ref = { server: SCRIPTS_SERVER, key: script.name };
  return { ...ref, id: idOf(ref), kind: "script", script };
}

export function isPatternRow({ kind, server, key }: CatalogueRow, topic: Topic): boolean {
  return kind === "entry" && (isPattern(server) || (topic === "tools" ? isPattern(key) : key === "*"));
}

function createListedRows(server: string, catalog: Catalog, topic: Topic): CatalogueRow[] {
  const definitions: JsonObject[] =
    topic === "resources" ? [...catalog.resources, ...catalog.resourceTemplates] : catalog[topic];
  return definitions.map((definition) => {
    const key = String(topic === "resources" ? (definition.uri ?? definition.uriTemplate) : definition.name);
    return {
      id: idOf({ server, key }),
      kind: "listed",
      server,
      key,
      definition,
      target: undefined,
      aliasTarget: undefined,
      prose: undefined,
    };
  });
}

/** What one backend lists. The rows last as long as its catalog does. */
export function getListedRows(server: string, catalog: Catalog | undefined, topic: Topic): CatalogueRow[] {
  if (!catalog) return [];
  const byTopic = known.get(catalog) ?? {};
  known.set(catalog, byTopic);
  byTopic[topic] ??= createListedRows(server, catalog, topic);
  return byTopic[topic];
}

/** The keys of all that each server lists. */
export function collectListedKeys(
  servers: Iterable<string>,
  catalogs: Map<string, Catalog | undefined>,
  topic: Topic,
): Map<string, Set<string>> {
  const keysOf = (server: string): string[] => getListedRows(server, catalogs.get(server), topic).map(({ key }) => key);
  return new Map(Array.from(servers, (server) => [server, new Set(keysOf(server))]));
}

function proseOf(row: CatalogueRow): string {
  row.prose ??= `${row.server} ${row.key} ${(row.script ?? row.definition)?.description ?? ""}`.toLowerCase();
  return row.prose;
}

function scoreOf(words: string, row: CatalogueRow): number {
  row.target ??= fuzzysort.prepare(row.key);
  return fuzzysort.single(words, row.target)?.score ?? 0;
}

function aliasScoreOf(words: string, row: CatalogueRow, alias: string): number {
  if (row.aliasTarget?.target !== alias) row.aliasTarget = fuzzysort.prepare(alias);
  return fuzzysort.single(words, row.aliasTarget)?.score ?? 0;
}

/**
 * The best first: fuzzy matches of the name, then rows whose description has every word. A first word that starts a
 * server's name may also narrow the search to that server. `aliases` has the names that the user gave, by row id.
 */
export function search(rows: CatalogueRow[], query: string, aliases: Map<string, string>): CatalogueRow[] {
  const whole = query.trim().toLowerCase();
  const words = whole.split(/\s+/);
  const [, first = "", rest = ""] = /^([^\s/]+?)(?:[\s/]+|__)(.+)$/.exec(whole) ?? [];
  const scored: [number, CatalogueRow][] = [];
  const described: CatalogueRow[] = [];
  for (const row of rows) {
    const alias = aliases.size > 0 ? aliases.get(row.id) : undefined;
    const score = Math.max(
      scoreOf(whole, row),
      rest && row.server.toLowerCase().startsWith(first) ? scoreOf(rest, row) : 0,
      alias ? aliasScoreOf(whole, row, alias) : 0,
    );
    if (score >= MIN_SCORE) scored.push([score, row]);
    else if (whole.length >= MIN_PROSE_QUERY && words.every((word) => proseOf(row).includes(word))) described.push(row);
  }
  return [...scored.sort((a, b) => b[0] - a[0]).map(([, row]) => row), ...described];
}

/** Does between keys what the first letter of a search would otherwise wait for. */
export async function prepareSearch(rows: CatalogueRow[], aliases: Map<string, string>): Promise<void> {
  for (let from = 0; from < rows.length; from += SLICE) {
    await turn();
    search(rows.slice(from, from + SLICE), "set", aliases);
  }
}

/** Which characters of a name a query matches. */
export function findMatchIn(name: string, query: string): Set<number> {
  const words = query.trim().split(/[\s/]+/);
  const found = words.map((word) => fuzzysort.single(word, name)).filter((match) => match && match.score >= MIN_SCORE);
  return new Set(found.flatMap((match) => match?.indexes ?? []));
}
