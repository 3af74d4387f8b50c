import { References } from "../../protocol/schema-refs.ts";
import { listSubschemas } from "../../protocol/subschemas.ts";
import { asObject, isObject, type Json, type JsonObject, MAX_DEPTH, typeOf } from "../../system/json.ts";
import { ignoresRefSiblings } from "./dialects.ts";

/** A step from a value to a part of it: a member's name, or `ITEM` for any item of a list. */
export type PathStep = string | typeof ITEM;
export const ITEM = Symbol("item");

// The types that a value may have are a bit set, so that `allOf` is a bitwise "and" and `anyOf` a bitwise "or".
const BITS = { string: 1, number: 6, integer: 2, boolean: 8, array: 16, object: 32, null: 64 };
const TYPES = Object.keys(BITS) as (keyof typeof BITS)[];
const ANY_TYPE = 127;
const ABSENT = 128;
const ANYTHING = ANY_TYPE | ABSENT;

/** Keywords whose schemas describe the same value as the schema that holds them. */
const IN_PLACE = ["allOf", "anyOf", "oneOf", "then", "else"];

/** The names and types in a schema, seen through references and unions. In doubt it allows more, never less. */
export class Outline {
  readonly #root: JsonObject;
  readonly #refStandsAlone: boolean;
  readonly #required = new Map<JsonObject, Set<Json>>();
  #references?: References;

  constructor(root: JsonObject) {
    this.#root = root;
    this.#refStandsAlone = ignoresRefSiblings(root);
  }

  /** The top-level parameters in the order of their declaration, each with the first schema given for it. */
  parameters(): Map<string, JsonObject> {
    const found = new Map<string, JsonObject>();
    const schemas = new Set([this.#root]);
    for (const schema of schemas) {
      for (const [name, child] of Object.entries(asObject(schema.properties))) {
        if (!found.has(name)) found.set(name, asObject(child));
      }
      const target = this.follow(schema);
      if (isObject(target)) schemas.add(target);
      for (const keyword of IN_PLACE) for (const child of listSubschemas(keyword, schema[keyword])) schemas.add(child);
    }
    for (const name of [...schemas].flatMap((schema) => [...this.#requiredBy(schema)])) {
      if (typeof name === "string" && !found.has(name)) found.set(name, {});
    }
    return found;
  }

  isRequired(name: string): boolean {
    return (this.#allowed([name]) & ABSENT) === 0;
  }

  /** The types that the value at a path may have; none if that cannot be narrowed. */
  typesAt(path: PathStep[]): string[] {
    const bits = this.#allowed(path) & ANY_TYPE;
    if (bits === ANY_TYPE) return [];
    const types = TYPES.filter((type) => (bits & BITS[type]) === BITS[type]);
    return types.includes("number") ? types.filter((type) => type !== "integer") : types;
  }

  /** The values that a top-level parameter may have, if a schema that always applies to it lists them. */
  choicesOf(name: string): Json[] | undefined {
    for (const holder of this.#conjuncts(this.#root)) {
      const properties = asObject(holder.properties);
      if (!Object.hasOwn(properties, name)) continue;
      for (const schema of this.#conjuncts(asObject(properties[name]))) {
        const own = findListedValues(schema);
        if (own) return own;
        const union = schema.anyOf ?? schema.oneOf;
        const lists = Array.isArray(union)
          ? union.map((child) => (isObject(child) && !("$ref" in child) ? findListedValues(child) : undefined))
          : [];
        if (lists.length > 0 && lists.every((list) => list !== undefined)) return [...new Set(lists.flat())];
      }
    }
    return undefined;
  }

  /** A schema and all that apply together with it, through `$ref` and `allOf`. */
  #conjuncts(start: JsonObject): JsonObject[] {
    const applies = (schema: JsonObject): boolean => !(this.#refStandsAlone && "$ref" in schema);
    const schemas = new Set([start]);
    for (const schema of schemas) {
      const target = this.follow(schema);
      if (isObject(target)) schemas.add(target);
      if (applies(schema)) for (const child of listSubschemas("allOf", schema.allOf)) schemas.add(child);
    }
    return [...schemas].filter(applies);
  }

  #allowed(path: PathStep[]): number {
    const known = [...path, undefined].map(() => new Map<JsonObject, number>());
    const visit = (schema: Json | undefined, at: number, depth: number): number => {
      if (schema === false) return 0;
      if (!isObject(schema) || depth > MAX_DEPTH) return ANYTHING;
      const seen = known[at]?.get(schema);
      if (seen !== undefined) return seen;
      // A reference cycle that returns to this schema must not narrow the types.
      known[at]?.set(schema, ANYTHING);
      const same = (child: Json | undefined): number => visit(child, at, depth + 1);
      let bits = same(this.follow(schema));
      if (!(this.#refStandsAlone && "$ref" in schema)) {
        bits &= this.#ownBits(schema, path[at], (child) => visit(child, at + 1, depth + 1));
        if (Array.isArray(schema.allOf)) for (const child of schema.allOf) bits &= same(child);
        for (const union of [schema.anyOf, schema.oneOf]) {
          if (Array.isArray(union)) bits &= union.reduce<number>((sum, child) => sum | same(child), 0);
        }
      }
      if (schema.nullable === true && at === path.length) bits |= BITS.null;
      known[at]?.set(schema, bits);
      return bits;
    };
    return visit(this.#root, 0, 0);
  }

  /** What a schema's own keywords allow one step further on, or with no step, in the value itself. */
  #ownBits(schema: JsonObject, step: PathStep | undefined, inner: (child: Json | undefined) => number): number {
    const own = readTypeBits(schema);
    if (step === undefined) return own;
    if ((own & (step === ITEM ? BITS.array : BITS.object)) === 0) return 0;
    if (step === ITEM) return schema.prefixItems ? ANYTHING : inner(schema.items);
    const properties = asObject(schema.properties);
    const rest = schema.patternProperties ? true : schema.additionalProperties;
    const types = inner(Object.hasOwn(properties, step) ? properties[step] : rest) & ANY_TYPE;
    return this.#requiredBy(schema).has(step) ? types : types | ABSENT;
  }

  #requiredBy(schema: JsonObject): Set<Json> {
    const names = this.#required.get(schema) ?? new Set(Array.isArray(schema.required) ? schema.required : []);
    this.#required.set(schema, names);
    return names;
  }

  /** The schema that a `$ref` leads to. */
  follow(schema: JsonObject): Json | undefined {
    if (schema.$ref === undefined) return undefined;
    this.#references ??= new References(this.#root);
    return this.#references.resolve(schema, schema.$ref)?.schema;
  }
}

function readTypeBits(schema: JsonObject): number {
  const union = (types: Json[]): number =>
    types.reduce<number>((sum, type) => sum | (isTypeName(type) ? BITS[type] : ANY_TYPE), 0);
  if (schema.type !== undefined) return union(Array.isArray(schema.type) ? schema.type : [schema.type]);
  const values = findListedValues(schema);
  return values ? union(values.map(typeOf)) : ANY_TYPE;
}

function findListedValues(schema: JsonObject): Json[] | undefined {
  if (schema.const !== undefined) return [schema.const];
  return Array.isArray(schema.enum) ? schema.enum : undefined;
}

function isTypeName(type: Json): type is keyof typeof BITS {
  return typeof type === "string" && Object.hasOwn(BITS, type);
}
