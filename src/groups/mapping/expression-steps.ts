import jsonata from "jsonata";
import { findInexactNumbers, parseExact, unmarkNumbers } from "../../protocol/exact.ts";
import { toText } from "../../protocol/raw.ts";
import type { Json } from "../../system/json.ts";

/** Takes what the step before it gave. The first takes a `Raw`, and the last gives JSON text. Undefined ends the work. */
export type WorkStep = (value: never) => unknown;

/** JSONata's functions are objects with these marks, and would otherwise be written out as data. */
function isFunction(value: unknown): boolean {
  const marks = value as { _jsonata_lambda?: true; _jsonata_function?: true } | null;
  return typeof value === "function" || Boolean(marks?._jsonata_lambda ?? marks?._jsonata_function);
}

/** Undefined for prose, such as "No matches", which holds nothing to map. */
function parseEmbedded(text: string): Json | undefined {
  try {
    const value = JSON.parse(text);
    return Object.keys(findInexactNumbers(text)).length > 0 ? parseExact(text) : value;
  } catch {
    if (/^(?:\[\s*)?\{/.test(text)) throw new Error("The result's text is not whole, valid JSON.");
    return undefined;
  }
}

const BUILT_IN_STRING = jsonata("$string($value, $indents)");

/** Replaces JSONata's `$string`, which would hand a marked number back to be sent as a number. */
async function stringExact(value: unknown, indents = false): Promise<string | undefined> {
  const isPlain = typeof value === "string" || Number.isInteger(value);
  const text = isPlain ? String(value) : await BUILT_IN_STRING.evaluate(undefined, { value, indents });
  return text && unmarkNumbers(text);
}

/** Replaces JSONata's `$clone`, which every transform calls, and which rounds fractions to 15 digits. */
function cloneExact(value?: { outerWrapper?: true; 0?: unknown }): unknown {
  // JSONata wraps an input that is a list in another list.
  const json = JSON.stringify(value?.outerWrapper ? value[0] : value, (_, each) => (isFunction(each) ? "" : each));
  return json && JSON.parse(json);
}

/**
 * The steps that evaluate a JSONata expression. They are separate so that a thread can free each one's input. An
 * undefined result becomes `null`. With `isEmbedded` the input is a string, and the expression gets the JSON in it.
 */
export function listExpressionSteps(source: string, isEmbedded: boolean): WorkStep[] {
  const expression = jsonata(source);
  expression.registerFunction("string", stringExact, "<x-b?:s>");
  expression.registerFunction("clone", cloneExact, "<(oa)-:o>");
  const stringify = (value: Json | undefined): string => JSON.stringify(isFunction(value) ? null : (value ?? null));
  return [
    toText,
    ...(isEmbedded ? [(json: string) => JSON.parse(json).trim(), parseEmbedded] : [parseExact]),
    (value: Json) => expression.evaluate(value).then(stringify),
    unmarkNumbers,
  ];
}
