import QuickLRU from "quick-lru";
import { applyEdits, type Edit, readTextAt } from "../../../config/edits.ts";
import { type JsonPath, parseJsonc, withoutBom } from "../../../config/jsonc.ts";
import { asObject, isObject, type Json, type JsonObject, toCanonicalJson } from "../../../system/json.ts";

export type MergeSide = "mine" | "theirs";

interface Versions<T> {
  base: T;
  mine: T;
  theirs: T;
}

/** Lists whose items are independent of each other, unlike a command's arguments. */
const SETS = new Set<unknown>(["tools", "resources", "prompts", "excludeTools", "noCompressTools"]);

const roots = new QuickLRU<string, JsonObject>({ maxSize: 4 });

/** A file's top level, which must not be changed: the latest few are kept, since every frame and edit asks for them. */
export function rootOf(text: string): JsonObject {
  const root = roots.get(text) ?? asObject(parseJsonc(withoutBom(text)).value);
  roots.set(text, root);
  return root;
}

function isSame(a: Json | undefined, b: Json | undefined): boolean {
  return toCanonicalJson(a) === toCanonicalJson(b);
}

/** Each item's index by what it names. A repeat gets a key of its own. */
function indexByName(items: Json[]): Map<string, number> {
  const indexes = new Map<string, number>();
  for (const [i, item] of items.entries()) {
    const { serverName, originalName, uri, originalUri, name } = asObject(item);
    let key = JSON.stringify(isObject(item) ? [serverName, originalName ?? uri ?? originalUri ?? name] : item);
    while (indexes.has(key)) key += "+";
    indexes.set(key, i);
  }
  return indexes;
}

/** Works out the edits that carry my changes over to their text. */
class Merger {
  readonly edits: Edit[] = [];
  readonly conflicts: string[] = [];

  constructor(
    private readonly myText: string,
    private readonly winner: MergeSide,
  ) {}

  /** `path` leads to the value in their text, and `myPath` in mine. */
  value({ base, mine, theirs }: Versions<Json | undefined>, path: JsonPath, myPath: JsonPath): void {
    if (isSame(base, mine) || isSame(mine, theirs)) return;
    // A top-level section that I removed counts as emptied, so that whatever they have added to it stays.
    if (isObject(theirs) && isObject(mine ?? (path.length < 2 ? {} : 0)) && isObject(base ?? {})) {
      const versions = [base, mine, theirs].map((each) => new Map(Object.entries(asObject(each))));
      for (const key of Object.keys({ ...asObject(base), ...asObject(mine) })) {
        const [inBase, inMine, inTheirs] = versions.map((members) => members.get(key));
        this.value({ base: inBase, mine: inMine, theirs: inTheirs }, [...path, key], [...myPath, key]);
      }
    } else if (SETS.has(path.at(-1)) && Array.isArray(mine) && Array.isArray(theirs)) {
      this.list({ base: Array.isArray(base) ? base : [], mine, theirs }, path, myPath);
    } else if (isSame(base, theirs) || this.winsAt(path)) {
      const json = readTextAt(this.myText, myPath);
      this.edits.push(json === undefined ? { op: "remove", path } : { op: "set", path, json });
    }
  }

  private list({ base, mine, theirs }: Versions<Json[]>, path: JsonPath, myPath: JsonPath): void {
    const [inBase, inMine, inTheirs] = [indexByName(base), indexByName(mine), indexByName(theirs)];
    const order: string[] = [];
    // From the end, so that a removal moves no item that is still to come.
    for (const [key, at] of [...inTheirs].reverse()) {
      const [was, now] = [base[inBase.get(key) ?? -1], inMine.get(key)];
      if (now !== undefined)
        this.value({ base: was, mine: mine[now], theirs: theirs[at] }, [...path, at], [...myPath, now]);
      const goes = now === undefined && was !== undefined && (isSame(was, theirs[at]) || this.winsAt([...path, at]));
      if (goes) this.edits.push({ op: "remove", path: [...path, at] });
      else order.push(key);
    }
    order.reverse();
    for (const [key, at] of inMine) {
      const [was, value = null] = [base[inBase.get(key) ?? -1], mine[at]];
      if (inTheirs.has(key) || (was !== undefined && (isSame(was, value) || !this.winsAt([...path, at])))) continue;
      const json = Object.keys(asObject(value)).length > 2 ? readTextAt(this.myText, [...myPath, at]) : undefined;
      this.edits.push(json === undefined ? { op: "append", path, value } : { op: "append", path, json });
      order.push(key);
    }

    const keptOf = (side: Map<string, number>, other: Map<string, number>): string[] =>
      [...side.keys()].filter((key) => other.has(key));
    const unmoved = [...keptOf(inBase, inMine), ...[...inMine.keys()].filter((key) => !inBase.has(key))];
    if (isSame(unmoved, [...inMine.keys()])) return;
    if (!isSame(keptOf(inBase, inTheirs), keptOf(inTheirs, inBase)) && !this.winsAt(path)) return;
    this.reorder(order, inMine, path);
  }

  /** Puts my items in my order, in the places that they hold among theirs. */
  private reorder(order: string[], inMine: Map<string, number>, path: JsonPath): void {
    const present = new Set(order);
    const queue = [...inMine.keys()].filter((key) => present.has(key)).reverse();
    const wanted = order.map((key) => (inMine.has(key) ? (queue.pop() as string) : key));
    for (const [to, key] of wanted.entries()) {
      const from = order.indexOf(key, to);
      if (from === to) continue;
      order.splice(to, 0, ...order.splice(from, 1));
      this.edits.push({ op: "move", path: [...path, from], to });
    }
  }

  private winsAt(path: JsonPath): boolean {
    this.conflicts.push(path.join("."));
    return this.winner === "mine";
  }
}

/**
 * Merges two texts that grew from `base`, value by value. The result is their text with my changes in it, so their
 * comments and layout stay. `conflicts` names the values that both changed, which go to `winner`.
 */
export function merge(
  { base, mine, theirs }: Versions<string>,
  winner: MergeSide,
): { text: string; conflicts: string[] } {
  if (theirs === base) return { text: mine, conflicts: [] };
  const merger = new Merger(mine, winner);
  merger.value({ base: rootOf(base), mine: rootOf(mine), theirs: rootOf(theirs) }, [], []);
  return { text: applyEdits(theirs, merger.edits), conflicts: merger.conflicts };
}
