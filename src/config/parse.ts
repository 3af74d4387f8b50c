// Parses config values against schema.ts. zod checks single values, but objects are walked key by key here, so that
// each fault gets its own line and column and the valid keys beside it are kept.

import { distance } from "fastest-levenshtein";
import * as z from "zod/mini";
import { isObject, type JsonObject } from "../system/json.ts";
import { didYouMean, findNearest } from "../system/nearest.ts";
import type { Scope } from "./document.ts";
import type { JsonPath } from "./jsonc.ts";
import { backendSchema, groupSchema, groupsFileSchema, notes, type Settings, toolSchema } from "./schema.ts";

type Schema = z.core.$ZodType;

/** An object's valid keys. Its own defaults are not filled in, but those of the objects inside it are. */
export type WrittenKeys<S extends z.ZodMiniObject> = Partial<Settings<S>>;

function definitionOf(schema: Schema): z.core.$ZodTypes["_zod"]["def"] {
  return (schema as z.core.$ZodTypes)._zod.def;
}

/** A key's type, without the wrapper that makes it optional, required or defaulted. */
export function unwrap(schema: Schema): Schema {
  const definition = definitionOf(schema);
  return "innerType" in definition ? definition.innerType : schema;
}

function choicesOf(schema: Schema): string[] | undefined {
  const definition = definitionOf(schema);
  return definition.type === "enum" ? Object.keys(definition.entries) : undefined;
}

/** Ends the sentence `"key" must be …`. */
export function describeType(schema: Schema): string {
  const definition = definitionOf(schema);
  const { expected } = notes.get(schema) ?? {};
  if (expected) return expected;
  if (definition.type === "enum") return `one of "${choicesOf(schema)?.join('", "')}"`;
  if (definition.type === "literal") return definition.values.map((value) => JSON.stringify(value)).join(" or ");
  if (definition.type === "union") return [...new Set(definition.options.map(describeType))].join(", or ");
  return definition.type === "array" ? "a list" : "an object";
}

/** Values are described, never quoted: any of them may be a secret. */
function describeValue(value: unknown): string {
  if (value === null || typeof value === "boolean") return String(value);
  if (Array.isArray(value)) return "a list";
  return isObject(value) ? "an object" : `a ${typeof value}`;
}

function reportMismatch(scope: Scope, schema: Schema, value: unknown, at: JsonPath): undefined {
  const [expected, found, choices] = [describeType(schema), describeValue(value), choicesOf(schema)];
  const isRightKind = choices !== undefined || expected.includes(found.replace(/^an? /, ""));
  const instead = isRightKind && !itemTypeOf(schema) ? "" : `, not ${found}`;
  const help = choices && typeof value === "string" ? didYouMean(value, choices) : "";
  scope.fail(at, `"${at.at(-1)}" must be ${expected}${instead}.${help}`);
}

function reportNoObject(scope: Scope, value: unknown, at: JsonPath, requiredKeys: string[] = []): undefined {
  const members = requiredKeys.map((key) => `"${key}": …`).join(", ") || "…";
  scope.fail(at, `An object ({ ${members} }) was expected, not ${describeValue(value)}.`);
}

/** The known key that `key` equals or is a typo of. */
export function findMisspelt(key: string, known: string[]): string | undefined {
  const tolerance = key.length > 5 ? 2 : 1;
  const near = known.filter(
    (name) =>
      Math.abs(name.length - key.length) <= tolerance && distance(key.toLowerCase(), name.toLowerCase()) <= tolerance,
  );
  return findNearest(key, near, 1)[0];
}

/** The levels of the config whose keys are easily put at another. */
const LEVELS = new Map<z.ZodMiniObject, string>([
  [groupsFileSchema, "at the root of groups.json"],
  [groupSchema, "in a group"],
  [toolSchema, "in a tool's entry"],
  [backendSchema, "in a backend's entry in backend-servers.json"],
]);

function reportUnknownKey(scope: Scope, key: string, known: string[], at: JsonPath, isLevel = false): void {
  const homes = [...LEVELS].flatMap(([{ shape }, where]) => (isLevel && Object.hasOwn(shape, key) ? where : []));
  const help =
    homes.length > 0
      ? ` It belongs ${homes.join(", or ")}.`
      : didYouMean(key, known) || ` The keys here are: ${known.join(", ")}.`;
  scope.fail([...at, key], `Unknown key "${key}".${help}`, "key");
}

function itemTypeOf(schema: Schema): Schema | undefined {
  const definition = definitionOf(schema);
  if (definition.type === "array") return definition.element;
  return definition.type === "record" ? definition.valueType : undefined;
}

/** Whether a schema is an object with keys of ours, or a choice of such objects. */
function hasKeys(schema: Schema): boolean {
  const definition = definitionOf(schema);
  return definition.type === "object" || "discriminator" in definition;
}

/** The keys of each object schema that are required or have a default, found once since a file may have many entries. */
const specialKeys = new WeakMap<Schema, { required: string[]; defaults: Record<string, unknown> }>();

function findSpecialKeys(schema: z.ZodMiniObject): NonNullable<ReturnType<typeof specialKeys.get>> {
  let found = specialKeys.get(schema);
  if (found) return found;
  found = { required: [], defaults: {} };
  for (const [key, type] of Object.entries(schema.def.shape)) {
    const definition = definitionOf(type);
    if (definition.type === "default") found.defaults[key] = definition.defaultValue;
    else if (definition.type !== "optional") found.required.push(key);
  }
  specialKeys.set(schema, found);
  return found;
}

function findMissing(schema: z.ZodMiniObject, value: object): string[] {
  return findSpecialKeys(schema).required.filter((key) => !Object.hasOwn(value, key));
}

/** Reports each fault in an object to `scope`, and returns its valid keys. `at` leads from the scope to the object. */
export function parseObject<S extends z.ZodMiniObject>(
  scope: Scope,
  schema: S,
  value: unknown,
  at: JsonPath = [],
): WrittenKeys<S> {
  if (!isObject(value)) return reportNoObject(scope, value, at, findSpecialKeys(schema).required) ?? {};
  const { shape, catchall } = schema.def;
  // Other programs write to a loose object too, so their keys and nulls are passed over.
  const isLoose = catchall?._zod.def.type === "unknown";
  const valid: Record<string, unknown> = {};
  for (const key of Object.keys(value)) {
    const type = Object.hasOwn(shape, key) ? shape[key] : undefined;
    if (type) {
      if (isLoose && value[key] === null) continue;
      const parsed = parseValue(scope, unwrap(type), value[key], [...at, key]);
      if (parsed !== undefined) valid[key] = parsed;
    } else if (isLoose) {
      const meant = findMisspelt(key, Object.keys(shape));
      if (meant) scope.warn([...at, key], `The key "${key}" is ignored. Did you mean "${meant}"?`, "key");
    } else reportUnknownKey(scope, key, Object.keys(shape), at, LEVELS.has(schema));
  }
  for (const key of findMissing(schema, value)) scope.fail(at, `"${key}" is missing.`);
  return valid as WrittenKeys<S>;
}

/** Lays each of `layers` over the schema's defaults and the layers before it. */
export function withDefaults<S extends z.ZodMiniObject>(schema: S, ...layers: WrittenKeys<S>[]): Settings<S> {
  return Object.assign({}, findSpecialKeys(schema).defaults, ...layers);
}

/** The members of `written` that `keys` declares. */
export function pickKeys<T extends object, K extends object>(written: T, keys: K): Pick<T, keyof T & keyof K> {
  return Object.fromEntries(Object.entries(written).filter(([key]) => Object.hasOwn(keys, key))) as T;
}

/** The members of `written` that `keys` does not declare. */
export function omitKeys<T extends object, K extends object>(written: T, keys: K): Omit<T, keyof K> {
  return Object.fromEntries(Object.entries(written).filter(([key]) => !Object.hasOwn(keys, key))) as T;
}

/** Parses an object by the variant that its `type` names. */
function parseVariant(scope: Scope, variants: z.ZodMiniObject[], value: JsonObject, at: JsonPath): unknown {
  const types = variants.map(({ shape }) => String(...(shape.type?._zod.values ?? [])));
  const variant = variants[types.indexOf(value.type as string)];
  if (variant) return parseValue(scope, variant, value, at);
  const known = [...new Set(variants.flatMap(({ shape }) => Object.keys(shape)))];
  for (const key of Object.keys(value)) if (!known.includes(key)) reportUnknownKey(scope, key, known, at);
  return reportMismatch(scope, z.enum(types), value.type, [...at, "type"]);
}

/** Parses a list or a record. A faulty object in it is dropped alone, but a faulty plain value fails the whole. */
function parseItems(scope: Scope, schema: Schema, itemType: Schema, value: object, at: JsonPath): unknown {
  const items: [string | number, unknown][] = [];
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    if (hasKeys(itemType) && !isObject(item)) reportNoObject(scope, item, [...at, key]);
    else if (isParsedByKey(itemType, item)) {
      const parsed = parseValue(scope, itemType, item, [...at, key]);
      if (parsed !== undefined) items.push([key, parsed]);
    } else {
      const { success, data } = z.safeParse(itemType, item);
      if (success) items.push([key, data]);
      else {
        const message = `"${at.at(-1)}" must be ${describeType(schema)}, but holds ${describeValue(item)}.`;
        return void scope.fail([...at, key], message);
      }
    }
  }
  return Array.isArray(value) ? items.map(([, item]) => item) : Object.fromEntries(items);
}

/** Whether the value is an object that the schema, or one of its options, describes key by key. */
function isParsedByKey(schema: Schema, value: unknown): boolean {
  const definition = definitionOf(schema);
  return isObject(value) && (hasKeys(schema) || (definition.type === "union" && definition.options.some(hasKeys)));
}

/** Reports each fault in a value to `scope`. Returns what can be used of it, with defaults filled in. */
export function parseValue<S extends Schema>(
  scope: Scope,
  schema: S,
  value: unknown,
  at: JsonPath,
): z.output<S> | undefined;
export function parseValue(scope: Scope, schema: Schema, value: unknown, at: JsonPath): unknown {
  const definition = definitionOf(schema);
  const isRightContainer = definition.type === "array" ? Array.isArray(value) : isObject(value);
  if (notes.get(schema)?.isParsedApart) return isRightContainer ? value : reportMismatch(scope, schema, value, at);

  const itemType = itemTypeOf(schema);
  if (itemType && isRightContainer) return parseItems(scope, schema, itemType, value as object, at);
  if (!isParsedByKey(schema, value)) {
    const { success, data } = z.safeParse(schema, value);
    return success ? data : reportMismatch(scope, schema, value, at);
  }

  if (definition.type === "union") {
    const options = definition.options as z.ZodMiniObject[];
    if ("discriminator" in definition) return parseVariant(scope, options, value as JsonObject, at);
    return parseValue(scope, options.find(hasKeys) ?? schema, value, at);
  }
  const object = schema as z.ZodMiniObject;
  const valid = parseObject(scope, object, value, at);
  return findMissing(object, valid).length === 0 ? withDefaults(object, valid) : undefined;
}
