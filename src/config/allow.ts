// Reads `allow`. JSON Schema ignores a keyword that is misspelt or has the wrong kind of value, and a rule that is ignored
// lets everything through. So each keyword is checked here.

import { isAbsolute, resolve } from "node:path";
import { isObject, type Json, type JsonObject, SCHEMA_TYPES } from "../system/json.ts";
import { didYouMean } from "../system/nearest.ts";
import type { Scope } from "./document.ts";
import type { JsonPath } from "./jsonc.ts";
import type { AllowRule } from "./model.ts";
import { describeUnset, expand, type Variables } from "./variables.ts";

const FORMATS: Json[] = [
  ...["date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid", "regex"],
  ...["uri", "uri-reference", "uri-template", "url", "json-pointer", "relative-json-pointer"],
];

const VALID_EXPRESSION = "valid regular expression. It has the u flag, which refuses needless escapes such as \\_";

const isText = (value: Json | undefined): value is string => typeof value === "string";
const isTexts = (value: Json | undefined): value is string[] => Array.isArray(value) && value.every(isText);
const isFilledList = (value: Json): value is Json[] => Array.isArray(value) && value.length > 0;

function isExpression(source: Json): boolean {
  try {
    return isText(source) && Boolean(new RegExp(source, "u"));
  } catch {
    return false;
  }
}

/** Each kind of value that a keyword takes: how to end `"keyword" must be …`, and the test. */
const KINDS = {
  any: ["a value", () => true],
  flag: ["true or false", (value) => typeof value === "boolean"],
  number: ["a number", Number.isFinite],
  positive: ["a number above 0", (value) => typeof value === "number" && value > 0],
  count: ["a whole number, 0 or more", (value) => Number.isInteger(value) && Number(value) >= 0],
  values: ["a list that is not empty", isFilledList],
  names: ["a list of strings", isTexts],
  namesByName: ["an object of lists of strings", (value) => isObject(value) && Object.values(value).every(isTexts)],
  types: [
    `one of ${SCHEMA_TYPES.join(", ")}, or a list of them`,
    (value) => [value].flat().every((it) => SCHEMA_TYPES.includes(it)),
  ],
  format: [`one of ${FORMATS.join(", ")}`, (value) => FORMATS.includes(value)],
  expression: [`a ${VALID_EXPRESSION}`, isExpression],
  folders: ["a folder, or a list of them", (value) => isText(value) || (isFilledList(value) && isTexts(value))],
  schema: ["a schema", () => true],
  schemas: ["a list of schemas that is not empty", isFilledList],
  schemasByName: ["an object of schemas", isObject],
  schemasByExpression: [
    `an object of schemas, each under a ${VALID_EXPRESSION}`,
    (value) => isObject(value) && Object.keys(value).every(isExpression),
  ],
} satisfies Record<string, [string, (value: Json) => boolean]>;

/** The keywords of a rule, by the type of value that they apply to. */
const KEYWORDS_BY_TYPE: Record<string, Record<string, keyof typeof KINDS>> = {
  any: {
    ...{ type: "types", enum: "values", const: "any", under: "folders" },
    ...{ allOf: "schemas", anyOf: "schemas", oneOf: "schemas" },
    // biome-ignore lint/suspicious/noThenProperty: this is JSON Schema's keyword, and the table is never awaited.
    ...{ not: "schema", if: "schema", then: "schema", else: "schema" },
    ...{ title: "any", description: "any", examples: "any", $comment: "any" },
  },
  number: {
    ...{ minimum: "number", maximum: "number", exclusiveMinimum: "number", exclusiveMaximum: "number" },
    multipleOf: "positive",
  },
  string: { minLength: "count", maxLength: "count", pattern: "expression", format: "format" },
  array: {
    ...{ items: "schema", prefixItems: "schemas", minItems: "count", maxItems: "count", uniqueItems: "flag" },
    ...{ contains: "schema", minContains: "count", maxContains: "count", unevaluatedItems: "schema" },
  },
  object: {
    ...{ properties: "schemasByName", patternProperties: "schemasByExpression", additionalProperties: "schema" },
    ...{ required: "names", propertyNames: "schema", minProperties: "count", maxProperties: "count" },
    ...{ dependentRequired: "namesByName", dependentSchemas: "schemasByName", unevaluatedProperties: "schema" },
  },
};

const KEYWORDS = new Map(
  Object.entries(KEYWORDS_BY_TYPE).flatMap(([type, keywords]) =>
    Object.entries(keywords).map(([keyword, kind]) => [keyword, { type, kind }] as const),
  ),
);

/** The types of value that a schema's own keywords apply to, such as `number` for `maximum`. */
export function listKeywordTypes(schema: JsonObject): string[] {
  const types = Object.keys(schema).map((keyword) => KEYWORDS.get(keyword)?.type ?? "any");
  return [...new Set(types)].filter((type) => type !== "any");
}

class RuleReader {
  constructor(
    private readonly scope: Scope,
    private readonly variables: Variables,
  ) {}

  /**
   * `takesUnder` is false inside keywords such as `not` and `anyOf`, where a failed `under` would not refuse the call.
   */
  readSchema(written: Json | undefined, at: JsonPath, takesUnder: boolean): Json {
    if (typeof written === "boolean") return written;
    if (!isObject(written)) {
      this.scope.fail(at, 'A JSON Schema was expected here, such as { "enum": [ … ] }.');
      return false;
    }
    const schema: JsonObject = {};
    for (const [keyword, value = null] of Object.entries(written)) {
      const kind = KEYWORDS.get(keyword)?.kind;
      const path = [...at, keyword];
      if (!kind)
        this.scope.fail(path, `"allow" has no keyword "${keyword}".${didYouMean(keyword, KEYWORDS.keys())}`, "key");
      else if (!KINDS[kind][1](value)) this.scope.fail(path, `"${keyword}" must be ${KINDS[kind][0]}.`);
      else if (kind === "folders" && !takesUnder)
        this.scope.fail(
          path,
          '"under" can stand only in a rule itself, and in "items", "properties" and "allOf".',
          "key",
        );
      else
        schema[keyword] = this.readValue(
          kind,
          value,
          path,
          takesUnder && ["items", "properties", "allOf"].includes(keyword),
        );
    }
    this.checkTypes(schema, at);
    return schema;
  }

  private readValue(kind: keyof typeof KINDS, value: Json, at: JsonPath, takesUnder: boolean): Json {
    const read = (child: Json | undefined, ...key: JsonPath): Json =>
      this.readSchema(child, [...at, ...key], takesUnder);
    if (kind === "folders") return [value].flat().map((folder) => this.readFolder(folder as string, at));
    if (kind === "schema") return read(value);
    if (kind === "schemas") return (value as Json[]).map((child, i) => read(child, i));
    if (!kind.startsWith("schemasBy")) return value;
    return Object.fromEntries(Object.entries(value as JsonObject).map(([key, child]) => [key, read(child, key)]));
  }

  private readFolder(written: string, at: JsonPath): string {
    const { text, names, unset } = expand(written === "~" ? "~/" : written, this.variables);
    // An empty variable would turn `${OUT}/` into the whole disk.
    const empty = names.filter((name) => !this.variables.get(name) && written.includes(`${name}}`));
    const missing = unset[0] ?? empty[0];
    if (missing !== undefined) this.scope.fail(at, describeUnset(missing, "under", this.variables));
    else if (!isAbsolute(text))
      this.scope.fail(at, 'A folder in "under" must be absolute. Start it with /, ~/ or ${workspaceFolder}.');
    return resolve(text);
  }

  /** A keyword for one type refuses the others, so keywords for two types could never pass. */
  private checkTypes(schema: JsonObject, at: JsonPath): void {
    const [type, other] = listKeywordTypes(schema);
    const written = [schema.type ?? type].flat().map((each) => (each === "integer" ? "number" : each));
    const clash = other ?? (written.includes(type) ? undefined : written[0]);
    if (type && clash)
      this.scope.fail(at, `No value is of both types ${type} and ${clash}. Use "anyOf" to allow either.`);
  }
}

export function readAllowRules(scope: Scope, written: JsonObject, variables: Variables): AllowRule[] {
  const reader = new RuleReader(scope, variables);
  return Object.entries(written).map(([parameter, rule]) => {
    const at = ["allow", parameter];
    const schema = reader.readSchema(rule, at, true);
    if (rule === false)
      scope.fail(at, 'No call could pass this rule. To hide a parameter, use "omit" in "argumentMapping".');
    const exactNumbers = Object.fromEntries(scope.findLongNumbers(rule, at));
    return { parameter, schema: isObject(schema) ? schema : {}, exactNumbers };
  });
}
