import { useMemo } from "react";
import type { Catalog, Tool, Topic } from "../../../protocol/catalog.ts";
import type { JsonObject } from "../../../system/json.ts";
import type { Admin } from "../admin.ts";
import type { EntryRef } from "../draft/draft.ts";
import { idOf, listRefsIn } from "../draft/entries.ts";
import type { RowStatus } from "./row-status.ts";
import {
  type CatalogueRow,
  collectListedKeys,
  createEntryRow,
  createScriptRow,
  createServerRow,
  getListedRows,
  search,
} from "./rows.ts";

/** Which rows the catalogue shows, and in which order. */
export interface CatalogueView {
  topic: Topic;
  query: string;
  isPickedOnly: boolean;
  isByCost: boolean;
}

type CatalogsByServer = Map<string, Catalog | undefined>;

/** Whether rows are shown under their servers' rows. */
export function isGrouped({ query, isPickedOnly, isByCost }: CatalogueView): boolean {
  return !query.trim() && !isPickedOnly && !isByCost;
}

/** The group's entries that no backend lists. A server's own row stands for its `*` entry. */
function findUnlisted(written: JsonObject, listed: Map<string, Set<string>>, topic: Topic): EntryRef[] {
  const isListed = ({ server, key }: EntryRef): unknown =>
    key === "*" ? listed.has(server) : listed.get(server)?.has(key);
  const refs = listRefsIn(written, topic).filter((ref) => !isListed(ref));
  return [...new Map(refs.map((ref) => [idOf(ref), ref])).values()];
}

function groupByServer(catalogs: CatalogsByServer, topic: Topic, unlisted: EntryRef[]): CatalogueRow[] {
  const entries = unlisted.map(createEntryRow);
  const named = entries.map(({ server }) => server);
  const servers = new Set([...named.filter((server) => server.includes("*")), ...catalogs.keys(), ...named]);
  return [...servers].flatMap((server) => {
    const rows = [
      ...entries.filter((row) => row.server === server),
      ...getListedRows(server, catalogs.get(server), topic),
    ];
    return server.includes("*") ? rows : [createServerRow(server), ...rows];
  });
}

/** The picked rows, in order of priority. */
function keepPicked(rows: CatalogueRow[], status: RowStatus, written: JsonObject, topic: Topic): CatalogueRow[] {
  const positions = new Map(listRefsIn(written, topic).map((ref, i) => [idOf(ref), i]));
  const positionOf = (row: CatalogueRow): number => {
    const ofPattern = status.routeOf(row.definition)?.entry.place.path.at(-1);
    return positions.get(row.id) ?? Number(ofPattern ?? positions.get(idOf({ ...row, key: "*" })) ?? positions.size);
  };
  return rows.filter((row) => status.isPicked(topic, row)).sort((a, b) => positionOf(a) - positionOf(b));
}

export function useCatalogueRows({ session, costs }: Admin, view: CatalogueView): CatalogueRow[] {
  const { topic, query, isPickedOnly, isByCost } = view;
  const { catalogs, written, group, rowStatus: status } = session;
  const listed = useMemo(() => collectListedKeys(catalogs.keys(), catalogs, topic), [catalogs, topic]);
  // As text, so that picking a listed row leaves the rows as they are.
  const unlisted = useMemo(() => JSON.stringify(findUnlisted(written, listed, topic)), [written, listed, topic]);
  const scripts = topic === "tools" && group.scripts.length > 0 ? group.scripts : undefined;
  const grouped = useMemo(
    () => (scripts ?? []).map(createScriptRow).concat(groupByServer(catalogs, topic, JSON.parse(unlisted))),
    [scripts, catalogs, topic, unlisted],
  );
  const flat = useMemo(() => grouped.filter(({ kind }) => kind !== "server"), [grouped]);
  const shown = useMemo(
    () => (isPickedOnly ? keepPicked(flat, status, written, topic) : flat),
    [isPickedOnly, flat, status, written, topic],
  );
  const ordered = useMemo(() => {
    // The best match comes first in any order, since Tab and Enter take it.
    if (query.trim()) return search(shown, query, status.aliases);
    const costOf = ({ definition }: CatalogueRow): number => (definition && costs.original(definition as Tool)) ?? 0;
    return isByCost ? shown.toSorted((a, b) => costOf(b) - costOf(a)) : shown;
  }, [shown, query, status, isByCost, costs, isByCost && costs.version]);
  return isGrouped(view) ? grouped : ordered;
}
