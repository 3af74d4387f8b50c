export type Json = null | boolean | number | string | Json[] | JsonObject;

/** A member that is `undefined` is absent once written. */
export interface JsonObject {
  [key: string]: Json | undefined;
}

/** The deepest nesting accepted in a schema or a config file, so that recursive walks are safe. */
export const MAX_DEPTH = 200;

/** The names that JSON Schema's `type` takes. */
export const SCHEMA_TYPES: Json[] = ["null", "boolean", "object", "array", "number", "integer", "string"];

/** A value's type by JSON Schema's names, without "integer". */
export function typeOf(value: Json): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value if it is an object, else an empty one: for reading optional members of what a peer sent. */
export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

/** The value if it is a string, else an empty one. */
export function asString(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** True for a value that sets nothing: one that is missing or falsy, or an empty list or object. */
export function isEmpty(value: unknown): boolean {
  return !value || (typeof value === "object" && Object.keys(value).length === 0);
}

/** The value that a list of keys and indexes leads to. Inherited members, such as `constructor`, do not count. */
export function valueAt(root: Json | undefined, path: string[]): Json | undefined {
  let node = root;
  for (const key of path)
    node =
      typeof node === "object" && node !== null && Object.hasOwn(node, key) ? (node as JsonObject)[key] : undefined;
  return node;
}

/** The offset after the closing quote of the string that opens at `start` in a JSON text. */
export function findStringEnd(json: string, start: number): number {
  for (let quote = json.indexOf('"', start + 1); quote >= 0; quote = json.indexOf('"', quote + 1)) {
    let before = quote - 1;
    while (json[before] === "\\") before--;
    if ((quote - before) % 2 === 1) return quote + 1;
  }
  throw new Error("A string in the JSON has no end.");
}

export function isTooDeep(value: unknown, levels: number = MAX_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => isTooDeep(child, levels - 1));
}

/** JSON text with every object's keys sorted, so that equal values give equal text. */
export function toCanonicalJson(value: unknown, indent?: number): string {
  const sorted = (_key: string, child: unknown): unknown =>
    isObject(child) ? Object.fromEntries(Object.entries(child).sort(([a], [b]) => (a < b ? -1 : 1))) : child;
  return JSON.stringify(value, sorted, indent);
}
