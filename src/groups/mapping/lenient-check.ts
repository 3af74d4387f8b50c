import { findInexactNumbers } from "../../protocol/exact.ts";
import { byteLength, type Raw, toText } from "../../protocol/raw.ts";
import { pointerOf } from "../../protocol/schema-refs.ts";
import { forEachSchema } from "../../protocol/subschemas.ts";
import { elapsedMs } from "../../system/clock.ts";
import { ProxyError } from "../../system/error.ts";
import { asObject, type Json, type JsonObject, SCHEMA_TYPES, valueAt } from "../../system/json.ts";
import { createSchemaCheck, type SchemaCheck } from "./schema-check.ts";

// This check only helps the agent, and the backend still makes its own. So it passes whatever real servers are known to
// take, and whatever cannot be checked.

/** After running out of time, a schema is left unchecked for this long. */
const PAUSE_MS = 60_000;
const MAX_CHECKED_BYTES = 8 * 2 ** 20;
const NEEDS_EXACT_NUMBERS = /"(?:multipleOf|exclusiveM(?:in|ax)imum|uniqueItems)":/;
/** Pydantic, and zod with `coerce`, read these strings as the values that they spell. */
const QUOTED: Record<string, string> = {
  number: "^\\s*[-+]?[\\d.]+(e[-+]?\\d+)?\\s*$",
  integer: "^\\s*[-+]?\\d+(\\.0*)?\\s*$",
  boolean: "^([Tt]rue|[Ff]alse)$",
};

/** Draft-04 marks a bound as exclusive with a boolean beside it. */
function updateBounds(schema: JsonObject): void {
  for (const [flag, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (typeof schema[flag] === "boolean") schema[flag] = schema[flag] ? schema[bound] : undefined;
  }
}

/** Passes `null` and quoted scalars. The type moves under `else`, so that a refusal still names only the real type. */
function admitOtherSpellings(schema: JsonObject, takesNull: boolean): void {
  const types = [schema.type ?? []].flat();
  const strict = {
    type: types.every((type) => SCHEMA_TYPES.includes(type)) ? schema.type : undefined,
    enum: schema.enum,
    const: schema.const,
  };
  const quoted = types.flatMap((type) => QUOTED[String(type)] ?? []).map((pattern) => ({ type: "string", pattern }));
  const others = [...(takesNull ? [{ type: "null" }] : []), ...quoted];
  const relaxed =
    others.length > 0 ? { if: { anyOf: others }, else: strict } : { if: undefined, else: undefined, ...strict };
  Object.assign(schema, { type: undefined, enum: undefined, const: undefined }, relaxed);
}

function relax(original: JsonObject): JsonObject {
  const root = structuredClone(original);
  const schemas: JsonObject[] = [];
  forEachSchema(root, (schema) => schemas.push(schema));
  const hasDefault = (property: Json | undefined): boolean => {
    const pointer = pointerOf(asObject(property).$ref);
    return [property, pointer && valueAt(root, pointer)].some((each) => "default" in asObject(each));
  };
  const needed = new Set<Json | undefined>([root]);
  for (const schema of schemas) {
    const properties = asObject(schema.properties);
    // Draft-03 puts `required: true` on the property itself.
    const required = Array.isArray(schema.required) ? schema.required.map(String) : [];
    schema.required = required.filter((name) => !hasDefault(properties[name]));
    for (const name of schema.required) needed.add(properties[name as string]);
  }
  for (const schema of schemas) {
    updateBounds(schema);
    // Relaxing the schemas inside these keywords would make them refuse more, so they are removed.
    schema.anyOf ??= schema.oneOf;
    for (const keyword of ["oneOf", "not", "then", "maxContains", "$schema"]) delete schema[keyword];
    admitOtherSpellings(schema, schema.nullable === true || !needed.has(schema));
  }
  return JSON.parse(JSON.stringify(root));
}

/** Returns a check that throws, or rejects, for arguments that the tool's server would surely refuse. */
export function createLenientCheck(
  schema: JsonObject,
  describe: (problems: string[]) => string,
): (args: Raw) => void | Promise<void> {
  let check: SchemaCheck | undefined;
  let pausedUntil = 0;
  const judge = (args: Raw, problems: string[]): void => {
    if (problems.length === 0) return;
    const wasRounded = Object.keys(findInexactNumbers(toText(args))).length > 0;
    if (!wasRounded || !NEEDS_EXACT_NUMBERS.test(JSON.stringify(schema)))
      throw new ProxyError("refused", describe(problems));
  };
  const pauseIfSlow = (error: ProxyError): void => {
    if (error.code === "timeout") pausedUntil = elapsedMs() + PAUSE_MS;
  };
  return (args) => {
    if (byteLength(args) > MAX_CHECKED_BYTES || (pausedUntil > 0 && elapsedMs() < pausedUntil)) return;
    let problems: ReturnType<SchemaCheck>;
    try {
      check ??= createSchemaCheck(relax(schema), false);
      problems = check(args);
    } catch {
      return;
    }
    return problems instanceof Promise
      ? problems.then((found) => judge(args, found), pauseIfSlow)
      : judge(args, problems);
  };
}
