import type { MappingRule, TemplateMapping } from "../../config/model.ts";
import { pointerOf, pruneDefinitions } from "../../protocol/schema-refs.ts";
import { forEachSchema } from "../../protocol/subschemas.ts";
import { ProxyError } from "../../system/error.ts";
import { asObject, isObject, type Json, type JsonObject, toCanonicalJson, valueAt } from "../../system/json.ts";
import { BRANCH_LISTS, BRANCHES, findShownName, listParameters } from "./parameters.ts";

type Rules = TemplateMapping["rules"];

const NOTHING = { not: {} };
/** How much may be copied from what references point at, in characters, beyond a few times the schema's own size. */
const MAX_COPIED = 1 << 20;
const MAX_CHAIN = 50;

type SchemaCopier = (target: JsonObject) => JsonObject;

/** Copies schemas up to a limit, since references that each lead to two more would double the copies at every step. */
function createBoundedCopier(root: JsonObject): SchemaCopier {
  let left: number | undefined;
  return (target) => {
    const text = JSON.stringify(target);
    left = (left ?? MAX_COPIED + 4 * JSON.stringify(root).length) - text.length;
    if (left < 0) throw new ProxyError("limit", "its references multiply without bound");
    return JSON.parse(text);
  };
}

/**
 * Gives a copy of a tool's schema in which the `ruled` parameters can be changed, renamed or removed. Whatever a
 * reference points at in them is copied into `$defs`.
 */
export function anchorReferences(
  original: JsonObject,
  ruled: { has(parameter: string): boolean },
  copyOf = createBoundedCopier(original),
): JsonObject {
  const root = structuredClone(original);
  const moved = new Map<string, string>();
  const anchor = (schema: JsonObject): void => {
    const pointer = pointerOf(schema.$ref);
    const [section, name = ""] = pointer ?? [];
    const isSafe = section === "$defs" || section === "definitions" || (section === "properties" && !ruled.has(name));
    const target = pointer && !isSafe ? valueAt(original, pointer) : undefined;
    if (!isObject(target)) return;
    const ref = schema.$ref as string;
    if (!moved.has(ref)) {
      const { $defs: _defs, definitions: _definitions, $schema: _dialect, $id: _id, ...copy } = copyOf(target);
      let key = `shared${moved.size + 1}`;
      while (Object.hasOwn(asObject(root.$defs), key)) key += "_";
      moved.set(ref, `#/$defs/${key}`);
      root.$defs = Object.assign(asObject(root.$defs), { [key]: copy });
      forEachSchema(copy, anchor);
    }
    schema.$ref = moved.get(ref);
  };
  const schemas: JsonObject[] = [];
  forEachSchema(root, (schema) => schemas.push(schema));
  for (const schema of schemas) anchor(schema);
  return root;
}

function showProperty(property: Json | undefined, rule: MappingRule | undefined): Json {
  if (!rule || !("source" in rule)) return property ?? {};
  const shown = { ...asObject(property) };
  if (rule.description !== undefined) shown.description = rule.description;
  if (rule.type === "default") {
    delete shown.default;
    if (rule.shown !== undefined) shown.default = rule.shown;
  }
  return shown;
}

/** Whether a branch's `const` or `enum` rules out the constant that the mapping sends, as a discriminator does. */
function excludesConstant(property: Json | undefined, rule: MappingRule | undefined): boolean {
  const { const: only, enum: allowed = only === undefined ? undefined : [only] } = asObject(property);
  if (rule?.type !== "constant" || !Array.isArray(allowed)) return false;
  const value = toCanonicalJson(JSON.parse(rule.json));
  return !allowed.some((each) => toCanonicalJson(each) === value);
}

class Rewriter {
  /** The references being inlined now, to stop at a cycle. */
  private readonly inlining = new Set<Json | undefined>();

  constructor(
    private readonly root: JsonObject,
    private readonly rules: Rules,
    private readonly copyOf: SchemaCopier,
  ) {}

  /** One schema of the arguments object, in the agent's names. */
  rewrite(source: JsonObject): JsonObject {
    const { examples: _examples, default: _default, ...schema } = source;
    if (isObject(schema.properties)) {
      const shown = Object.entries(schema.properties).flatMap(([name, property]) =>
        this.shown([name]).map((as) => [as, showProperty(property, this.rules.get(name))]),
      );
      schema.properties = Object.fromEntries(shown);
    }
    if (Array.isArray(schema.required)) schema.required = this.stillRequired(schema.required);
    if (Array.isArray(schema.required) && schema.required.length === 0) delete schema.required;
    for (const keyword of BRANCHES) if (isObject(schema[keyword])) schema[keyword] = this.branch(schema[keyword]);
    for (const keyword of BRANCH_LISTS) {
      const branches = schema[keyword];
      if (!Array.isArray(branches)) continue;
      const rewritten = branches.map((branch) => this.branch(branch));
      const possible = rewritten.filter((branch) => branch !== NOTHING);
      schema[keyword] = keyword === "allOf" || possible.length === 0 ? rewritten : possible;
    }
    this.rewriteDependencies(schema);
    return this.inlineReference(schema);
  }

  private shown(names: Json[]): string[] {
    return names.flatMap((name) => {
      const rule = this.rules.get(String(name));
      return (rule ? findShownName(rule) : String(name)) ?? [];
    });
  }

  private isSupplied(name: Json): boolean {
    return "json" in (this.rules.get(String(name)) ?? {});
  }

  private stillRequired(names: Json[]): string[] {
    return this.shown(names.filter((name) => !this.isSupplied(name)));
  }

  private branch(schema: Json): Json {
    if (!isObject(schema)) return schema;
    const needsOmitted = [schema.required ?? []].flat().some((name) => this.rules.get(String(name))?.type === "omit");
    const properties = Object.entries(asObject(schema.properties));
    const isRuledOut = properties.some(([name, property]) => excludesConstant(property, this.rules.get(name)));
    return needsOmitted || isRuledOut ? NOTHING : this.rewrite(schema);
  }

  /** A dependency on a parameter that is always sent becomes unconditional. */
  private rewriteDependencies(schema: JsonObject): void {
    for (const keyword of ["dependentRequired", "dependentSchemas", "dependencies"]) {
      if (!isObject(schema[keyword])) continue;
      const kept: [string, Json][] = [];
      for (const [name, needs = {}] of Object.entries(schema[keyword])) {
        const rewritten = this.branch(Array.isArray(needs) ? { required: needs } : needs);
        if (this.isSupplied(name)) schema.allOf = [schema.allOf ?? [], rewritten].flat();
        else
          for (const as of this.shown([name])) {
            if (!Array.isArray(needs)) kept.push([as, rewritten]);
            else if (rewritten !== NOTHING) kept.push([as, this.stillRequired(needs)]);
            else schema.allOf = [schema.allOf ?? [], { not: { required: [as] } }].flat();
          }
      }
      schema[keyword] = Object.fromEntries(kept);
    }
  }

  /** A definition may be used elsewhere too, so the rules go on a copy of it. */
  private inlineReference(schema: JsonObject): JsonObject {
    const { $ref, ...rest } = schema;
    const pointer = pointerOf($ref);
    const target = pointer && valueAt(this.root, pointer);
    if (!isObject(target) || this.inlining.has($ref)) return schema;
    if (this.inlining.size >= MAX_CHAIN)
      throw new ProxyError("limit", `its references chain more than ${MAX_CHAIN} deep`);
    this.inlining.add($ref);
    const inlined = asObject(this.branch(this.copyOf(target)));
    this.inlining.delete($ref);
    const isEmpty = (value: Json | undefined): boolean => value === undefined || toCanonicalJson(value) === "{}";
    if (inlined === NOTHING) return NOTHING;
    const clashes = Object.keys(inlined).some((key) => !isEmpty(rest[key]) && rest[key] !== inlined[key]);
    return clashes ? { ...rest, allOf: [rest.allOf ?? [], inlined].flat() } : { ...rest, ...inlined };
  }
}

/** The schema that the agent sees for a template mapping. The backend's schema is left as it is. */
export function buildTemplateSchema({ rules }: TemplateMapping, backendSchema: JsonObject): JsonObject {
  const copyOf = createBoundedCopier(backendSchema);
  const root = anchorReferences(backendSchema, rules, copyOf);
  const schema: JsonObject = { type: "object", ...new Rewriter(root, rules, copyOf).rewrite(root) };
  const declared = listParameters(root);
  const all = [...rules];
  const added = all.flatMap(([name, rule]) =>
    declared.has(name) || !findShownName(rule) ? [] : [[findShownName(rule), showProperty({}, rule)]],
  );
  schema.properties = { ...asObject(schema.properties), ...Object.fromEntries(added) };
  const count = (type: string): number => all.filter(([, rule]) => rule.type === type).length;
  if (typeof schema.minProperties === "number")
    schema.minProperties = Math.max(0, schema.minProperties - count("constant"));
  if (typeof schema.maxProperties === "number") {
    schema.maxProperties = Math.max(0, schema.maxProperties - count("constant") - count("default"));
  }
  pruneDefinitions(schema);
  return schema;
}
