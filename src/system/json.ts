export type Json = null | boolean | number | string | Json[] | JsonObject;

/** A member that is `undefined` is absent once written. */
export interface JsonObject {
  [key: string]: Json | undefined;
}

/** The deepest nesting accepted in a schema or a config file, so that recursive walks are safe. */
export const MAX_DEPTH = 200;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value if it is an object, else an empty one: for reading optional members of what a peer sent. */
export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export function isTooDeep(value: unknown, levels: number = MAX_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => isTooDeep(child, levels - 1));
}

/** JSON text with every object's keys sorted, so that equal values give equal text. */
export function canonicalJson(value: unknown, indent?: number): string {
  const sorted = (_key: string, child: unknown): unknown =>
    isObject(child) ? Object.fromEntries(Object.entries(child).sort(([a], [b]) => (a < b ? -1 : 1))) : child;
  return JSON.stringify(value, sorted, indent);
}
