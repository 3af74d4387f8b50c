import { countTokens as count } from "gpt-tokenizer/encoding/o200k_base";
import type { Tool } from "../protocol/catalog.ts";
import type { JsonObject } from "../system/json.ts";

// The tokenizer takes over 100 ms to load, so this module is imported only when a count is wanted.

/** Its merging is quadratic in the length of one unbroken run, so such a run is counted in pieces. */
const LONG_RUN = /(\p{L}{200}|[^\p{L}\p{N}]{200})/u;
const HALF_RUN = /\p{L}{100}|[^\p{L}\p{N}]{100}/uy;
const OPTIONS = { disallowedSpecial: new Set<string>() };
const OPENING_TOKENS = count('{"name');

/** By schema, which stays the same object when a group is compiled or shortened again. */
const counted = new WeakMap<JsonObject, { schemaTokens: number; byText: Map<string, number> }>();

/** Searching every offset for a run takes as long as counting. A long run shows at some hundredth offset too. */
function mayHaveLongRun(text: string): boolean {
  for (let at = 0; at < text.length; at += 100) {
    HALF_RUN.lastIndex = at;
    if (HALF_RUN.test(text)) return true;
  }
  return false;
}

/** In o200k_base, which for other models is an estimate: show it with `~`. */
export function countTokens(text: string): number {
  const pieces = mayHaveLongRun(text) ? text.split(LONG_RUN) : [text];
  return pieces.reduce((sum, piece) => sum + count(piece, OPTIONS), 0);
}

/**
 * What a model is shown of a tool: the JSON of its name, description and input schema. A token always ends with the last
 * letter of a key, so the three are counted apart, and a renamed tool costs only its new name.
 */
export function countToolTokens({ name, description, inputSchema }: Tool): number {
  const known = counted.get(inputSchema) ?? {
    schemaTokens: countTokens(`":${JSON.stringify(inputSchema)}}`),
    byText: new Map<string, number>(),
  };
  counted.set(inputSchema, known);
  const countMember = (text: string | undefined, nextKey: string): number => {
    if (text === undefined) return 0;
    const key = `${nextKey} ${text}`;
    const tokens = known.byText.get(key) ?? countTokens(`":${JSON.stringify(text)},"${nextKey}`);
    known.byText.set(key, tokens);
    return tokens;
  };
  const afterName = description === undefined ? "inputSchema" : "description";
  return OPENING_TOKENS + countMember(name, afterName) + countMember(description, "inputSchema") + known.schemaTokens;
}

export function listTokens(tools: Iterable<Tool>, instructions = ""): number {
  return [...tools].reduce((sum, tool) => sum + countToolTokens(tool), countTokens(instructions));
}
