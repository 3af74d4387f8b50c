import type { MappingRule } from "../../config/model.ts";
import { pointerOf } from "../../protocol/schema-refs.ts";
import { asObject, isObject, type Json, type JsonObject, valueAt } from "../../system/json.ts";

/** The keywords whose schemas apply to the same object as the schema that holds them. */
export const BRANCH_LISTS = ["allOf", "anyOf", "oneOf"];
export const BRANCHES = ["if", "then", "else", "not"];

/** Every schema that describes the arguments object itself: the root, its branches, and what they refer to. */
export function listRootSchemas(root: JsonObject): Set<JsonObject> {
  const found = new Set([root]);
  for (const schema of found) {
    const pointer = pointerOf(schema.$ref);
    const branches = [...BRANCH_LISTS, ...BRANCHES].flatMap((keyword) => schema[keyword] ?? []);
    const others = [pointer && valueAt(root, pointer), ...Object.values(asObject(schema.dependentSchemas))];
    for (const child of [...branches, ...others]) if (isObject(child)) found.add(child);
  }
  return found;
}

/** A tool's parameters, each with the first schema given for it. */
export function listParameters(inputSchema: JsonObject): Map<string, Json> {
  const declared = new Map<string, Json>();
  for (const schema of listRootSchemas(inputSchema)) {
    for (const [name, property] of Object.entries(asObject(schema.properties))) {
      if (!declared.has(name)) declared.set(name, property ?? {});
    }
  }
  return declared;
}

/** The name under which the agent sees a parameter, or undefined when it is hidden. */
export function findShownName(rule: MappingRule): string | undefined {
  return "source" in rule ? (rule.name ?? rule.source) : undefined;
}

/**
 * A form that is equal for names that some backend takes as one. Go and .NET match keys in any case, some frameworks take
 * snake_case for camelCase or trim a key, and C ends one at NUL.
 */
export function foldName(name: string): string {
  if (/^[a-z\d]*$/.test(name)) return name;
  const caseless = name.normalize("NFKC").toUpperCase().toLowerCase();
  return caseless.replace(/\0.*|[^\p{L}\p{N}]/gsu, "");
}
