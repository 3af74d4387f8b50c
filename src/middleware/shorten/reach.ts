import { isObject, type JsonObject } from "../../system/json.ts";
import { References } from "./references.ts";
import { DEFINITIONS, subschemas } from "./subschemas.ts";

/** The parts of a schema that can bear on a value. */
export interface Reach {
  schemas: Set<JsonObject>;
  /** The keys that pointers take through each object or list. They have to stay where they are. */
  pointedAt: Map<object, Set<string>>;
}

export function findReach(root: JsonObject): Reach {
  const references = new References(root);
  const schemas = new Set([root]);
  const pointedAt = new Map<object, Set<string>>();
  let isDynamic = false;
  // A set's iterator also visits what is added on the way, so cycles and long chains need no recursion.
  for (const schema of schemas) {
    // A definition is kept whole when a reference leads into it, so its other references count too.
    schemas.add(references.parents.get(schema) ?? root);
    for (const keyword in schema) {
      if (!DEFINITIONS.has(keyword)) for (const child of subschemas(keyword, schema[keyword])) schemas.add(child);
    }
    for (const reference of [schema.$ref, schema.$dynamicRef, schema.$recursiveRef]) {
      const target = references.resolve(schema, reference);
      if (isObject(target?.schema)) schemas.add(target.schema);
      for (const [holder, key] of target?.steps ?? []) {
        pointedAt.set(holder, (pointedAt.get(holder) ?? new Set<string>()).add(key));
      }
    }
    if (schema.$dynamicRef !== undefined && !isDynamic) {
      // Which anchor it lands on depends on the way that validation came.
      isDynamic = true;
      for (const other of references.parents.keys()) if (other.$dynamicAnchor) schemas.add(other);
    }
  }
  return { schemas, pointedAt };
}
