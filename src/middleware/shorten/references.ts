import { isObject, type Json, type JsonObject } from "../../system/json.ts";
import { subschemas } from "./subschemas.ts";

/** Stands in for the address of a schema that gives none, so that relative ones resolve. */
const UNNAMED = "https://schema.invalid/";

/** Where a reference leads. */
export interface Target {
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

  /** Nothing for a reference that leaves the schema or leads nowhere. */
  resolve(from: JsonObject, reference: Json | undefined): Target | undefined {
    if (typeof reference !== "string") return undefined;
    const [address, fragment] = locate(reference, this.#bases.get(from) ?? this.#bases.get(this.#root) ?? UNNAMED);
    const isPointer = fragment === "" || fragment.startsWith("/");
    let schema: Json | undefined = this.#named.get(isPointer ? address : `${address}#${fragment}`);
    const steps: Target["steps"] = [];
    for (const segment of isPointer ? fragment.split("/").slice(1) : []) {
      const key = segment.replaceAll("~1", "/").replaceAll("~0", "~");
      if (typeof schema !== "object" || schema === null || !Object.hasOwn(schema, key)) return undefined;
      steps.push([schema, key]);
      schema = (schema as JsonObject)[key];
    }
    return isObject(schema) || typeof schema === "boolean" ? { schema, steps } : undefined;
  }

  #register(schema: JsonObject, outerBase: string): void {
    const id = schema[this.#idKeyword];
    const [base, fragment] = typeof id === "string" ? locate(id, outerBase) : [outerBase, ""];
    if (base !== outerBase) this.#named.set(base, schema);
    for (const anchor of [fragment, schema.$anchor, schema.$dynamicAnchor]) {
      if (anchor && typeof anchor === "string") this.#named.set(`${base}#${anchor}`, schema);
    }
    this.#bases.set(schema, base);
    for (const keyword in schema) {
      for (const child of subschemas(keyword, schema[keyword])) {
        this.parents.set(child, schema);
        this.#register(child, base);
      }
    }
  }
}

function locate(reference: string, base: string): [address: string, fragment: string] {
  const hash = reference.includes("#") ? reference.indexOf("#") : reference.length;
  const path = reference.slice(0, hash);
  const address = path === "" ? base : URL.canParse(path, base) ? new URL(path, base).href : path;
  const fragment = reference.slice(hash + 1);
  try {
    return [address, decodeURIComponent(fragment)];
  } catch {
    return [address, fragment];
  }
}
