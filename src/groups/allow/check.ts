// Checks a call's arguments against `allow`. The proxy and the backend use different JSON parsers, so anything that two
// parsers could read differently is refused, or written out again in one spelling.

import { isUtf8 } from "node:buffer";
import { resolve } from "node:path";
import { listKeywordTypes } from "../../config/allow.ts";
import type { AllowRule, MappingRule, ToolEntry } from "../../config/model.ts";
import { replaceNumbers } from "../../protocol/exact.ts";
import {
  decode,
  firstByte,
  fromText,
  joinMembers,
  type Members,
  type Raw,
  toBuffer,
  toText,
} from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";
import { forEachSchema, listSubschemas } from "../../protocol/subschemas.ts";
import { explain, ProxyError } from "../../system/error.ts";
import { asObject, isObject, type Json, type JsonObject } from "../../system/json.ts";
import { foldName } from "../mapping/parameters.ts";
import { createSchemaCheck } from "../mapping/schema-check.ts";
import { hasRepeatedKey } from "../mapping/strict-check.ts";
import { findPathFault } from "./paths.ts";
import { describeSchema, findAgentName, hasUnder } from "./shown.ts";

/** Longer than any double written out in full. */
const MAX_NUMBER_LENGTH = 400;

/** Says why a value is refused, or gives undefined when it passes. */
type FaultFinder = (value: Raw) => string | undefined | Promise<string | undefined>;

/** The types of value that a schema inside `not` mentions. */
function listMentionedTypes(schema: JsonObject): string[] {
  const values = [...((schema.enum as Json[]) ?? []), schema.const ?? null].filter((value) => value !== null);
  const branches = ["allOf", "anyOf", "oneOf"].flatMap((keyword) => listSubschemas(keyword, schema[keyword]));
  return [
    ...listKeywordTypes(schema),
    ...values.map((value) => (Array.isArray(value) ? "array" : typeof value)),
    ...branches.flatMap(listMentionedTypes),
  ];
}

/** In JSON Schema `maximum` passes any string. Adds, in place, the `type` that each schema's keywords imply. */
function requireTypes(schema: JsonObject): void {
  const [implied] = listKeywordTypes(schema);
  const written = schema.type === undefined ? undefined : [schema.type].flat();
  if (implied) {
    const fits = (type: Json): boolean => type === "null" || (type === "integer" ? "number" : type) === implied;
    schema.type = written?.filter(fits) ?? implied;
  } else if (!written && !schema.enum && isObject(schema.not)) {
    // A backend may read ["main"] as "main", so a `not` that excludes a string also requires a string.
    const mentioned = [...new Set(listMentionedTypes(schema.not))];
    if (mentioned.length > 0) schema.type = mentioned;
  }
  // A stricter schema inside `not` or `if` would let more through.
  for (const [keyword, value] of Object.entries(schema))
    if (keyword !== "not" && keyword !== "if") listSubschemas(keyword, value).forEach(requireTypes);
}

/** The plain JSON Schema that a rule's values must match. `under` is checked apart. */
export function toStrictSchema({ schema }: AllowRule): JsonObject {
  const strict = structuredClone(schema);
  requireTypes(strict);
  return strict;
}

/** One spelling for each decimal value, so that 1.50 and 15e-1 compare as equal. */
function spellNumber(number: string): string {
  const [mantissa = "", exponent = "0"] = number.toLowerCase().split("e");
  const [whole = "", fraction = ""] = mantissa.split(".");
  const all = (whole + fraction).replace(/^-?0*/, "");
  const digits = all.replace(/0+$/, "");
  const power = Number(exponent) - fraction.length + all.length - digits.length;
  return digits === "" ? "0" : `${whole.startsWith("-") ? "-" : ""}${digits}e${power}`;
}

/**
 * Gives a test for numbers that could pass only because they are rounded to a double. Rounding keeps order, so it can
 * change the verdict only by landing on one of the rule's own numbers, or on a whole number.
 */
function createRoundingTest({ schema, exactNumbers }: AllowRule): (number: string) => boolean {
  const ruleNumbers = new Set<number>();
  const text = JSON.stringify(schema, (_key, value) => {
    if (typeof value === "number") ruleNumbers.add(value);
    return value;
  });
  const divides = text.includes('"multipleOf":');
  return (number) => {
    const value = Number(number);
    if (number.length > MAX_NUMBER_LENGTH || !Number.isFinite(value)) return true;
    if (divides && Math.abs(value) > Number.MAX_SAFE_INTEGER) return true;
    const spelt = spellNumber(number);
    if (spelt === spellNumber(exactNumbers[String(value)] ?? String(value))) return false;
    return ruleNumbers.has(value) || (Number.isInteger(value) && spelt.includes("e-"));
  };
}

/** Gives a function that finds, among an object's keys, another spelling of one of `names`. */
function createSpellingTest(names: Set<string>): (keys: Iterable<string>) => [key: string, name: string] | undefined {
  const byFolded = new Map(Array.from(names, (name) => [foldName(name), name]));
  return (keys) => {
    for (const key of keys) {
      const name = names.has(key) ? undefined : byFolded.get(foldName(key));
      if (name !== undefined) return [key, name];
    }
    return undefined;
  };
}

/** Finds what a backend might read differently from `JSON.parse`. */
function createAmbiguityFinder(rule: AllowRule): (value: Raw) => string | undefined {
  const isRounded = createRoundingTest(rule);
  const names = new Set<string>();
  forEachSchema(rule.schema, ({ properties, required = [] }) => {
    for (const name of [...Object.keys(asObject(properties)), ...(required as string[])]) names.add(name);
  });
  const findSpelling = createSpellingTest(names);
  return (raw) => {
    if (!isUtf8(toBuffer(raw))) return "It is not valid UTF-8.";
    if (firstByte(raw) === '"') return undefined;
    const text = toText(raw);
    if (replaceNumbers(text, (number) => (isRounded(number) ? "" : undefined)) !== text)
      return "It has a number with too many digits to be checked.";
    if (!text.includes("{")) return undefined;
    const values: (Json | undefined)[] = [JSON.parse(text)];
    if (hasRepeatedKey(text, values[0] as Json)) return "It has the same key twice.";
    for (const value of names.size > 0 ? values : []) {
      const [key, name] = (isObject(value) && findSpelling(Object.keys(value))) || [];
      if (key !== undefined) return `Its key "${key.slice(0, 200)}" is another spelling of "${name}".`;
      if (typeof value === "object" && value !== null) for (const child of Object.values(value)) values.push(child);
    }
    return undefined;
  };
}

/** Adds each value that an `under` of the schema applies to, to the list for those folders. */
function collectPaths(schema: JsonObject, value: Json | undefined, found: Map<string[], (Json | undefined)[]>): void {
  const { under, items, properties, allOf } = schema;
  if (under) {
    const paths = found.get(under as string[]) ?? [];
    found.set(under as string[], paths);
    for (const path of Array.isArray(value) && value.length > 0 ? value : [value]) paths.push(path);
  }
  for (const branch of listSubschemas("allOf", allOf)) collectPaths(branch, value, found);
  // An empty list stands for one missing path, since a backend may take it to mean "all".
  if (isObject(items) && Array.isArray(value))
    for (const item of value.length > 0 ? value : [undefined]) collectPaths(items, item, found);
  for (const [name, child] of Object.entries(asObject(properties)))
    if (isObject(child) && isObject(value) && Object.hasOwn(value, name)) collectPaths(child, value[name], found);
}

/** A backend opens `a/./.env/` as `a/.env`, so the rule's other keywords must pass the paths in that spelling too. */
async function findUnderFault(
  { schema }: AllowRule,
  raw: Raw,
  findSchemaFault: FaultFinder,
): Promise<string | undefined> {
  const value = decode(raw);
  const found = new Map<string[], (Json | undefined)[]>();
  collectPaths(schema, value, found);
  for (const [folders, paths] of found) {
    const fault = await findPathFault(paths, folders);
    if (fault) return fault;
  }
  const respelt = new Set([...found.values()].flat().filter((path) => resolve(path as string) !== path));
  if (respelt.size === 0) return undefined;
  return findSchemaFault(fromText(JSON.stringify(value, (_key, each) => (respelt.has(each) ? resolve(each) : each))));
}

function createFaultFinder(rule: AllowRule): FaultFinder {
  const findAmbiguity = createAmbiguityFinder(rule);
  const hasKeywords = Object.keys(rule.schema).some((keyword) => keyword !== "under");
  const check = hasKeywords ? createSchemaCheck(toStrictSchema(rule), true) : () => [];
  const pickFirst = ([problem]: string[]): string | undefined => problem?.replace(/^arguments: /, "");
  const findSchemaFault: FaultFinder = (value) => {
    const problems = check(value);
    return problems instanceof Promise ? problems.then(pickFirst, explain) : pickFirst(problems);
  };
  if (!hasUnder(rule.schema)) return (value) => findAmbiguity(value) ?? findSchemaFault(value);
  return async (value) =>
    findAmbiguity(value) ?? (await findSchemaFault(value)) ?? findUnderFault(rule, value, findSchemaFault);
}

/** A fault can quote its value, so this stands for it when the mapping gave a value that the agent is not shown. */
function explainHiddenValue(rule: MappingRule | undefined, value: Raw | undefined): string | undefined {
  const isHidden = rule?.type === "constant" || (rule?.type === "default" && rule.shown === undefined);
  if (!isHidden || value === undefined || toText(value) !== rule.json) return undefined;
  return `The ${rule.type} that the config gives it does not pass.`;
}

/**
 * Gives a function that takes the arguments after the entry's mapping, and returns them as the backend must get them. It
 * throws or rejects unless they pass every rule.
 */
export function createAllowCheck(rules: AllowRule[], entry: ToolEntry): (args: Raw) => Raw | Promise<Raw> {
  const mappings = entry.argumentMapping?.type === "template" ? entry.argumentMapping.rules : undefined;
  const findSpelling = createSpellingTest(new Set(rules.map((rule) => rule.parameter)));
  const finders = rules.map((rule) => ({ rule, findFault: createFaultFinder(rule) }));
  const refuse = (rule: AllowRule, fault: string, value?: Raw): never => {
    const subject = `The "allow" rule for "${findAgentName(entry, rule.parameter) ?? rule.parameter}"`;
    const why = explainHiddenValue(mappings?.get(rule.parameter), value) ?? fault;
    throw new ProxyError("refused", `${subject} refused this call. ${why} ${describeSchema(rule.schema, rule)}`.trim());
  };
  const checkFrom = (first: number, members: Members): Raw | Promise<Raw> => {
    for (let i = first; i < finders.length; i++) {
      const { rule, findFault } = finders[i] as (typeof finders)[number];
      const value = members.get(rule.parameter);
      // `null` is how many clients leave a parameter out.
      const isMissing = value === undefined || (value === "null" && Object.keys(rule.schema).length === 0);
      const fault = isMissing ? "The parameter must be given." : findFault(value);
      if (fault instanceof Promise)
        return fault.then((found) => (found ? refuse(rule, found, value) : checkFrom(i + 1, members)));
      if (fault) refuse(rule, fault, value);
    }
    // Joining writes each key once and without escapes, so the backend cannot read a value that was not checked.
    return joinMembers(members);
  };
  return (args) => {
    const members: Members = membersOf(args) ?? new Map();
    const [key, name] = findSpelling(members.keys()) ?? [];
    const misspelt = key !== undefined && rules.find((rule) => rule.parameter === name);
    if (misspelt) refuse(misspelt, `"${key.slice(0, 200)}" is another spelling of its name.`);
    return checkFrom(0, members);
  };
}
