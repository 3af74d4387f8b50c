import { unescape as unescapeQuery } from "node:querystring";
import { isObject, type Json, type JsonObject, valueAt } from "../system/json.ts";
import { DEFINITIONS, forEachSchema, listSubschemas } from "./subschemas.ts";

/** The keys that a `#/…` reference walks, or undefined for any other kind of reference. */
export function pointerOf(ref: Json | undefined): string[] | undefined {
  if (typeof ref !== "string" || !/^#(\/|$)/.test(ref)) return undefined;
  const keys = unescapeQuery(ref).split("/").slice(1);
  return keys.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** False when a validator could not compile the schema: a reference leads nowhere, or a pattern is not JavaScript's. */
export function isResolvable(root: JsonObject): boolean {
  let resolvable = true;
  let hasInnerRoots = false;
  forEachSchema(root, (schema) => {
    hasInnerRoots ||= schema !== root && schema.$id !== undefined;
    const pointer = pointerOf(schema.$ref);
    if (pointer && valueAt(root, pointer) === undefined) resolvable = false;
    try {
      if (typeof schema.pattern === "string") new RegExp(schema.pattern, "u");
    } catch {
      resolvable = false;
    }
  });
  return resolvable || hasInnerRoots;
}

/** Stands in for the address of a schema that gives none, so that relative ones resolve. */
const UNNAMED = "https://schema.invalid/";

/** Where a reference leads. */
export interface ReferenceTarget {
  schema: Json;
  /** Each object or list that the pointer passes through, with the key that it takes there. */
  steps: [object, string][];
}

/** Resolves the references within one schema: https://json-schema.org/draft/2020-12/json-schema-core#section-8.2 */
export class References {
  readonly parents = new Map<JsonObject, JsonObject>();
  readonly #bases = new Map<JsonObject, string>();
  readonly #named = new Map<string, JsonObject>();
  readonly #root: JsonObject;
  readonly #idKeyword: string;

  constructor(root: JsonObject) {
    this.#root = root;
    this.#idKeyword = String(root.$schema).includes("draft-04") ? "id" : "$id";
    this.#named.set(UNNAMED, root);
    this.#register(root, UNNAMED);
  }

  /** Undefined for a reference that leaves the schema or leads nowhere. */
  resolve(from: JsonObject, reference: Json | undefined): ReferenceTarget | undefined {
    if (typeof reference !== "string") return undefined;
    const [address, fragment] = splitReference(
      reference,
      this.#bases.get(from) ?? this.#bases.get(this.#root) ?? UNNAMED,
    );
    const pointer = pointerOf(`#${fragment}`);
    let schema: Json | undefined = this.#named.get(pointer ? address : `${address}#${fragment}`);
    const steps: ReferenceTarget["steps"] = [];
    for (const key of pointer ?? []) {
      steps.push([schema as object, key]);
      schema = valueAt(schema as JsonObject, [key]);
    }
    return isObject(schema) || typeof schema === "boolean" ? { schema, steps } : undefined;
  }

  #register(schema: JsonObject, outerBase: string): void {
    const id = schema[this.#idKeyword];
    const [base, fragment] = typeof id === "string" ? splitReference(id, outerBase) : [outerBase, ""];
    if (base !== outerBase) this.#named.set(base, schema);
    for (const anchor of [fragment, schema.$anchor, schema.$dynamicAnchor]) {
      if (anchor && typeof anchor === "string") this.#named.set(`${base}#${anchor}`, schema);
    }
    this.#bases.set(schema, base);
    for (const keyword in schema) {
      for (const child of listSubschemas(keyword, schema[keyword])) {
        this.parents.set(child, schema);
        this.#register(child, base);
      }
    }
  }
}

function splitReference(reference: string, base: string): [address: string, fragment: string] {
  const hash = reference.includes("#") ? reference.indexOf("#") : reference.length;
  const path = reference.slice(0, hash);
  const address = path === "" ? base : URL.canParse(path, base) ? new URL(path, base).href : path;
  return [address, reference.slice(hash + 1)];
}

/** The parts of a schema that validation can reach. */
export interface ReachedSchemas {
  schemas: Set<JsonObject>;
  /** For each object or list, the keys that pointers pass through. Removing or moving one would break a reference. */
  pointedAt: Map<object, Set<string>>;
}

export function findReachedSchemas(root: JsonObject): ReachedSchemas {
  const references = new References(root);
  const schemas = new Set([root]);
  const pointedAt = new Map<object, Set<string>>();
  let isDynamic = false;
  // A set's iterator also visits what is added on the way, so cycles and long chains need no recursion.
  for (const schema of schemas) {
    // A definition is kept whole when a reference leads into it, so its other references count too.
    schemas.add(references.parents.get(schema) ?? root);
    for (const keyword in schema) {
      if (!DEFINITIONS.has(keyword)) for (const child of listSubschemas(keyword, schema[keyword])) schemas.add(child);
    }
    for (const reference of [schema.$ref, schema.$dynamicRef, schema.$recursiveRef]) {
      const target = references.resolve(schema, reference);
      if (isObject(target?.schema)) schemas.add(target.schema);
      for (const [holder, key] of target?.steps ?? []) {
        pointedAt.set(holder, (pointedAt.get(holder) ?? new Set<string>()).add(key));
      }
    }
    if (schema.$dynamicRef !== undefined && !isDynamic) {
      // A dynamic reference's target depends on the path that validation took, so every candidate counts.
      isDynamic = true;
      for (const other of references.parents.keys()) if (other.$dynamicAnchor) schemas.add(other);
    }
  }
  return { schemas, pointedAt };
}

/** The entries of a `$defs` or `definitions` object that a reference reaches. */
export function listReachedDefinitions(
  all: JsonObject,
  { schemas, pointedAt }: ReachedSchemas,
): [string, Json | undefined][] {
  return Object.entries(all).filter(
    ([name, schema]) => schemas.has(schema as JsonObject) || pointedAt.get(all)?.has(name),
  );
}

/** Drops, in place, the root's `$defs` and `definitions` that no reference reaches. Cycles are fine. */
export function pruneDefinitions(root: JsonObject): void {
  let reach: ReachedSchemas | undefined;
  for (const section of DEFINITIONS) {
    const all = root[section];
    if (!isObject(all)) continue;
    reach ??= findReachedSchemas(root);
    const kept = listReachedDefinitions(all, reach);
    if (kept.length > 0) root[section] = Object.fromEntries(kept);
    else delete root[section];
  }
}
