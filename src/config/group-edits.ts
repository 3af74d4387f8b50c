import { ProxyError } from "../system/error.ts";
import { asObject, asString, type Json, type JsonObject } from "../system/json.ts";
import { didYouMean } from "../system/nearest.ts";
import type { Edit } from "./edits.ts";
import { isExact } from "./entries.ts";
import { ALL } from "./groups.ts";
import { canPatternsOverlap, matchesPattern, matchesTool } from "./patterns.ts";

/** A tool or a pattern of tools. */
export interface ToolRef {
  serverName: string;
  originalName: string;
}

/** A resource's URI or template, or a prompt's name. `*` stands for all of a backend's. */
export interface OfferRef {
  kind: "resource" | "prompt";
  serverName: string;
  key: string;
}

/** Edits to groups.json, with a sentence for the user about each. */
export interface GroupEditPlan {
  edits: Edit[];
  notes: string[];
}

/** The exact entry for a tool that patterns brought in. */
export interface DetachedTool {
  json: string;
  /** The keys that were copied from the patterns. */
  copied: string[];
  warning?: string;
}

/** The built-in group, as it would stand in groups.json. */
export const WRITTEN_ALL: JsonObject = {
  tools: [{ serverName: "*", originalName: "*" }],
  resources: [{ serverName: "*", uri: "*" }],
  prompts: [{ serverName: "*", name: "*" }],
};

export function formatRef({ serverName, originalName }: ToolRef): string {
  return `${serverName}/${originalName}`;
}

/** `<server>__<tool>`: a tool's default exposed name, and the form that is written to `excludeTools`. */
export function prefixName({ serverName, originalName }: ToolRef): string {
  return `${serverName}__${originalName}`;
}

function keyOf({ serverName, originalName }: ToolRef): string {
  return JSON.stringify([serverName, originalName]);
}

function overlaps(a: ToolRef, b: ToolRef): boolean {
  return canPatternsOverlap(a.serverName, b.serverName) && canPatternsOverlap(a.originalName, b.originalName);
}

export function coversTool(pattern: ToolRef, ref: ToolRef): boolean {
  return matchesTool(pattern, ref.serverName, ref.originalName);
}

function listIn(group: JsonObject, key: string): Json[] {
  return Array.isArray(group[key]) ? group[key] : [];
}

/** A group as it is written. `root` is the parsed groups.json. */
export function findWrittenGroup(root: JsonObject, name: string): JsonObject | undefined {
  const groups = asObject(root.groups);
  return Object.hasOwn(groups, name) ? asObject(groups[name]) : undefined;
}

/** What each of a group's tool entries names, faulty ones included. */
export function listWrittenTools(group: JsonObject): ToolRef[] {
  return listIn(group, "tools")
    .map(asObject)
    .map((entry) => ({ serverName: asString(entry.serverName), originalName: asString(entry.originalName) }));
}

type StartedPlan = GroupEditPlan & { group: JsonObject };

/** Starts a plan. The built-in group is written out first, or one change to it would drop all the rest. */
function startPlan(root: JsonObject, name: string): StartedPlan {
  const written = findWrittenGroup(root, name);
  if (written || name !== ALL)
    return { group: written ?? {}, edits: [], notes: written ? [] : [`Made the group "${name}".`] };
  const notes = [`Wrote out the built-in group "${ALL}", so that it can be changed.`];
  return { group: WRITTEN_ALL, edits: [{ op: "set", path: ["groups", name], value: WRITTEN_ALL }], notes };
}

/** What each of a group's resource or prompt entries names. */
export function listWrittenOffers(group: JsonObject, kind: OfferRef["kind"]): OfferRef[] {
  return listIn(group, `${kind}s`)
    .map(asObject)
    .map(({ serverName = "", uri, originalUri, name }) => ({
      kind,
      serverName: String(serverName),
      key: String((kind === "prompt" ? name : (uri ?? originalUri)) ?? ""),
    }));
}

function describeOffer({ kind, serverName, key }: OfferRef): string {
  return `${kind} ${serverName}/${key}`;
}

function addOffers({ group, edits, notes }: StartedPlan, name: string, offers: OfferRef[]): void {
  const present = new Set(
    [...listWrittenOffers(group, "resource"), ...listWrittenOffers(group, "prompt")].map(describeOffer),
  );
  for (const offer of offers) {
    const { kind, serverName, key } = offer;
    if (present.has(describeOffer(offer))) notes.push(`The ${describeOffer(offer)} is in "${name}" already.`);
    else {
      const value = { serverName, [kind === "prompt" ? "name" : "uri"]: key };
      edits.push({ op: "append", path: ["groups", name, `${kind}s`], value });
      notes.push(`Added the ${describeOffer(offer)} to "${name}".`);
      present.add(describeOffer(offer));
    }
  }
}

/** Removes the entries that `offers` name or cover. Throws if one matches none, or a `*` entry would still serve it. */
function removeOffers({ group, edits, notes }: StartedPlan, name: string, offers: OfferRef[]): void {
  const includes = (outer: OfferRef, inner: OfferRef): boolean =>
    outer.kind === inner.kind &&
    matchesPattern(outer.serverName, inner.serverName) &&
    [inner.key, "*"].includes(outer.key);
  for (const kind of ["resource", "prompt"] as const) {
    const entries = listWrittenOffers(group, kind);
    const going = entries.filter((entry) => offers.some((offer) => includes(offer, entry)));
    for (const offer of offers.filter((each) => each.kind === kind)) {
      const source = entries.find((entry) => !going.includes(entry) && includes(entry, offer));
      if (source)
        throw new ProxyError(
          "config",
          `The ${describeOffer(offer)} comes into "${name}" with the ${describeOffer(source)}.`,
          {
            hint: `Nothing was changed. Remove that entry, and add the ${kind}s that you want.`,
          },
        );
      if (!going.some((entry) => includes(offer, entry))) {
        const meant = didYouMean(describeOffer(offer), entries.map(describeOffer));
        throw new ProxyError("config", `The group "${name}" has no ${describeOffer(offer)}.${meant}`, {
          hint: "Nothing was changed.",
        });
      }
    }
    for (const entry of going.toReversed())
      edits.push({ op: "remove", path: ["groups", name, `${kind}s`, entries.indexOf(entry)] });
    for (const entry of going) notes.push(`Removed the ${describeOffer(entry)} from "${name}".`);
  }
}

/**
 * Adds an entry for each tool, pattern, resource or prompt that has none, and lifts the exclusion that `removeTools` may
 * have left. `detach` gives the entry for a tool that a pattern covers, so that it keeps that pattern's rules.
 */
export function addTools(
  root: JsonObject,
  name: string,
  refs: ToolRef[],
  offers: OfferRef[] = [],
  detach?: (ref: ToolRef) => DetachedTool,
): GroupEditPlan {
  const { group, edits, notes } = startPlan(root, name);
  const present = new Set(listWrittenTools(group).map(keyOf));
  for (const ref of refs) {
    const value = { serverName: ref.serverName, originalName: ref.originalName };
    if (present.has(keyOf(ref))) notes.push(`${formatRef(ref)} is in "${name}" already.`);
    else {
      const { json = "", copied = [], warning = [] } = (isExact(ref) && detach?.(ref)) || {};
      edits.push({ op: "append", path: ["groups", name, "tools"], ...(copied.length > 0 ? { json } : { value }) });
      const rules = copied.length > 0 ? `, with its pattern's ${copied.join(", ")}` : "";
      notes.push(`Added ${formatRef(ref)} to "${name}"${rules}.`, ...[warning].flat());
      present.add(keyOf(ref));
    }
  }
  addOffers({ group, edits, notes }, name, offers);
  // An exclusion with a `*` also hides tools that were not named here, so it stays.
  const added = new Set(refs.filter((ref) => isExact(ref)).map((ref) => prefixName(ref).toLowerCase()));
  for (const [i, excluded] of [...listIn(group, "excludeTools").entries()].reverse()) {
    if (typeof excluded !== "string" || !added.has(excluded.toLowerCase())) continue;
    edits.push({ op: "remove", path: ["groups", name, "excludeTools", i] });
    notes.push(`Took "${excluded}" out of the group's "excludeTools".`);
  }
  return { edits, notes };
}

/**
 * Takes tools out of a group: their entries go, and what a remaining pattern would still bring in is excluded. A
 * pattern removes the entry with exactly that text, or else every entry that it covers.
 */
export function removeTools(
  root: JsonObject,
  name: string,
  refs: ToolRef[],
  offers: OfferRef[] = [],
): GroupEditPlan & { unmatched: ToolRef[] } {
  const { group, edits, notes } = startPlan(root, name);
  removeOffers({ group, edits, notes }, name, offers);
  const entries = listWrittenTools(group);
  const written = new Set(entries.map(keyOf));
  const named = new Set(refs.map(keyOf));
  const sweeps = refs.filter((ref) => !isExact(ref) && !written.has(keyOf(ref)));
  const goes = (entry: ToolRef): boolean => named.has(keyOf(entry)) || sweeps.some((sweep) => coversTool(sweep, entry));

  for (const [i, entry] of [...entries.entries()].reverse())
    if (goes(entry)) edits.push({ op: "remove", path: ["groups", name, "tools", i] });
  for (const [i, entry] of entries.entries()) {
    if (!goes(entry)) continue;
    const keys = Object.keys(asObject(listIn(group, "tools")[i])).filter((key) => !Object.hasOwn(entry, key));
    notes.push(`Removed ${formatRef(entry)} from "${name}"${keys.length > 0 ? `, with its ${keys.join(", ")}` : ""}.`);
  }

  const patterns = entries.filter((entry) => !isExact(entry) && !goes(entry));
  const excluded = new Set(listIn(group, "excludeTools").map((text) => String(text).toLowerCase()));
  const unmatched: ToolRef[] = [];
  for (const ref of refs) {
    const isWritten = written.has(keyOf(ref));
    const source = patterns.find((pattern) => overlaps(pattern, ref));
    const exclusion = prefixName(ref);
    if (!source) {
      if (!isWritten && !entries.some((entry) => coversTool(ref, entry))) unmatched.push(ref);
    } else if (excluded.has(exclusion.toLowerCase()))
      notes.push(`${formatRef(ref)} is excluded from "${name}" already.`);
    else if (isWritten && !isExact(ref))
      notes.push(
        `${formatRef(source)} still brings in tools that match it, and the removed entry's rules no longer hold for them. To take them out, remove ${formatRef(ref)} again.`,
      );
    else {
      excluded.add(exclusion.toLowerCase());
      edits.push({ op: "append", path: ["groups", name, "excludeTools"], value: exclusion });
      notes.push(
        `Added "${exclusion}" to the "excludeTools" of "${name}", since ${formatRef(source)} would bring it in.`,
      );
    }
  }
  return { edits, notes, unmatched };
}

/** The removal of every tool, resource and prompt entry that names a backend, by group. */
export function planBackendRemoval(root: JsonObject, backend: string): Map<string, Edit[]> {
  const removals = Object.entries(asObject(root.groups)).map(([name, group]): [string, Edit[]] => [
    name,
    ["tools", "resources", "prompts"].flatMap((key) =>
      listIn(asObject(group), key)
        .flatMap((entry, i): Edit[] =>
          asObject(entry).serverName === backend ? [{ op: "remove", path: ["groups", name, key, i] }] : [],
        )
        .reverse(),
    ),
  ]);
  return new Map(removals.filter(([, edits]) => edits.length > 0));
}
