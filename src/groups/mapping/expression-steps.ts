import { findInexactNumbers, parseExact, unmarkNumbers } from "../../protocol/exact.ts";
import { toText } from "../../protocol/raw.ts";
import type { Json } from "../../system/json.ts";
import { compileExact, isFunction } from "./exact-expression.ts";

/** Takes what the step before it gave. The first takes a `Raw`, and the last gives JSON text. Undefined ends the work. */
export type WorkStep = (value: never) => unknown;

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

/**
 * The steps that evaluate a JSONata expression. They are separate so that a thread can free each one's input. An
 * undefined result becomes `null`. With `isEmbedded` the input is a string, and the expression gets the JSON in it.
 */
export function listExpressionSteps(source: string, isEmbedded: boolean): WorkStep[] {
  const expression = compileExact(source);
  const stringify = (value: Json | undefined): string => JSON.stringify(isFunction(value) ? null : (value ?? null));
  return [
    toText,
    ...(isEmbedded ? [(json: string) => JSON.parse(json).trim(), parseEmbedded] : [parseExact]),
    (value: Json) => expression.evaluate(value).then(stringify),
    unmarkNumbers,
  ];
}
