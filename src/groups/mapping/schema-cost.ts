import { pointerOf } from "../../protocol/schema-refs.ts";
import { forEachSchema } from "../../protocol/subschemas.ts";
import { asObject, type Json, type JsonObject, valueAt } from "../../system/json.ts";

// Each of these limits is some tens of milliseconds of work.
const MAX_EVALUATIONS = 50_000;
const MAX_MATCHING_STEPS = 5_000_000;

/** How many schemas there would be with every reference written out: endless for one that leads back to itself. */
function countExpandedSchemas(root: JsonObject): number {
  const sizes = new Map<Json | undefined, number>();
  const sizeOf = (start: Json | undefined): number => {
    const known = sizes.get(start);
    if (known !== undefined) return known;
    sizes.set(start, Infinity);
    let size = 0;
    forEachSchema(start, (schema) => {
      const pointer = pointerOf(schema.$ref);
      const isOpaque = (!pointer && schema.$ref) || schema.$dynamicRef || schema.$recursiveRef;
      if (isOpaque || (schema !== root && (schema.$id ?? schema.id))) size = Infinity;
      else size += 1 + (pointer ? sizeOf(valueAt(root, pointer)) : 0);
    });
    sizes.set(start, size);
    return size;
  };
  return sizeOf(root);
}

/** The longest text that a pattern surely matches within `steps`. Each repeat can multiply them by the length. */
function estimateSafeLength(pattern: string, steps: number): number {
  if (/\\[1-9k]/.test(pattern)) return 0;
  const shape = pattern.replace(/\\[pPu]\{\w*\}|\\./gs, "x").replace(/\[[^[\]]*\]/g, "x");
  if (/\)[*+{]/.test(shape)) return 0;
  const count = (operator: RegExp): number => shape.match(operator)?.length ?? 0;
  const starts = shape.startsWith("^") && !shape.includes("|") ? 0 : 1;
  const repeats = count(/[*+]|\{\d+,/g) + starts;
  return (steps / pattern.length / 2 ** count(/(?<!\()\?|\|/g)) ** (1 / Math.max(1, repeats));
}

/** A low estimate of the size, in bytes, up to which any value is quick to check against the schema. */
export function estimateQuickLength(root: JsonObject, assertsFormats = false): number {
  const size = countExpandedSchemas(root);
  const steps = MAX_MATCHING_STEPS / size;
  let length = MAX_EVALUATIONS / size;
  forEachSchema(root, ({ pattern, patternProperties, uniqueItems, format }) => {
    // The validator checks formats with regular expressions of its own, and some of them backtrack.
    if (assertsFormats && format !== undefined) length = 0;
    for (const each of [pattern, ...Object.keys(asObject(patternProperties))]) {
      if (typeof each === "string" && each !== "") length = Math.min(length, estimateSafeLength(each, steps));
    }
    if (uniqueItems) length = Math.min(length, Math.sqrt(steps));
  });
  return length;
}
