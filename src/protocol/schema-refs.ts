import { unescape as unescapeQuery } from "node:querystring";
import { isObject, type Json, type JsonObject } from "../system/json.ts";

const ONE_OR_LIST = new Set(
  `additionalItems additionalProperties allOf anyOf contains contentSchema else if items not oneOf prefixItems
  propertyNames then unevaluatedItems unevaluatedProperties`.split(/\s+/),
);
const BY_NAME = new Set([
  "$defs",
  "definitions",
  "dependencies",
  "dependentSchemas",
  "patternProperties",
  "properties",
]);

/** Visits a schema and each one inside it. By position: real tools have parameters named `$ref` or `pattern`. */
export function eachSchema(schema: Json | undefined, visit: (schema: JsonObject) => void): void {
  if (!isObject(schema)) return;
  visit(schema);
  for (const [keyword, value] of Object.entries(schema)) {
    if (ONE_OR_LIST.has(keyword)) for (const child of [value].flat()) eachSchema(child, visit);
    else if (BY_NAME.has(keyword) && isObject(value))
      for (const child of Object.values(value)) eachSchema(child, visit);
  }
}

/** The keys that a `#/…` reference walks, or undefined for any other kind of reference. */
export function pointerOf(ref: Json | undefined): string[] | undefined {
  if (typeof ref !== "string" || !/^#(\/|$)/.test(ref)) return undefined;
  const keys = unescapeQuery(ref).split("/").slice(1);
  return keys.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function resolvePointer(root: JsonObject, pointer: string[]): Json | undefined {
  let node: Json | undefined = root;
  for (const key of pointer) {
    node =
      typeof node === "object" && node !== null && Object.hasOwn(node, key) ? (node as JsonObject)[key] : undefined;
  }
  return node;
}

/** False when a validator could not compile the schema: a reference leads nowhere, or a pattern is not JavaScript's. */
export function isResolvable(root: JsonObject): boolean {
  let resolvable = true;
  let hasInnerRoots = false;
  eachSchema(root, (schema) => {
    hasInnerRoots ||= schema !== root && schema.$id !== undefined;
    const pointer = pointerOf(schema.$ref);
    if (pointer && resolvePointer(root, pointer) === undefined) resolvable = false;
    try {
      if (typeof schema.pattern === "string") new RegExp(schema.pattern, "u");
    } catch {
      resolvable = false;
    }
  });
  return resolvable || hasInnerRoots;
}

/** Drops, in place, the root's `$defs` and `definitions` that no reference reaches. Cycles are fine. */
export function pruneDefinitions(root: JsonObject): void {
  const { $defs, definitions, ...body } = root;
  const reached = new Set<Json | undefined>([body]);
  let isCertain = true;
  for (const start of reached) {
    eachSchema(start, (schema) => {
      const pointer = pointerOf(schema.$ref);
      // An anchor or a URI could lead to any of them.
      if (!pointer && (schema.$ref ?? schema.$dynamicRef) !== undefined) isCertain = false;
      if (pointer?.[0] === "$defs" || pointer?.[0] === "definitions")
        reached.add(resolvePointer(root, pointer.slice(0, 2)));
    });
  }
  for (const [section, all] of Object.entries({ $defs, definitions })) {
    if (!isObject(all) || !isCertain) continue;
    const kept = Object.entries(all).filter(([, schema]) => reached.has(schema));
    if (kept.length > 0) root[section] = Object.fromEntries(kept);
    else delete root[section];
  }
}
