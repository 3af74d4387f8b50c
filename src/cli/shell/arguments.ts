import { isUtf8 } from "node:buffer";
import { ITEM, Outline, type PathStep } from "../../groups/shorten/outline.ts";
import { encode, fromText, joinItems, joinMembers, type Raw, toText } from "../../protocol/raw.ts";
import { ProxyError } from "../../system/error.ts";
import { isObject, type JsonObject } from "../../system/json.ts";
import { addTo } from "../../system/multimap.ts";

/** Numbers as people type them, which JSON would refuse: `+5`, `007`, `.5`, `5.`. */
const LOOSE_NUMBER = /^(?:\+|(-))?(?=\.?\d)0*(\d*)(?:\.(\d*))?([eE][+-]?\d+)?$/;

function createUsageError(message: string): ProxyError {
  return new ProxyError("usage", message);
}

/** Valid JSON has line breaks only between its tokens, and a message must fit on one line. */
function joinJsonLines(json: string): Raw {
  return json.trim().replace(/[\r\n]/g, " ");
}

/** The schema types that a text has if it is read as JSON. */
function findJsonTypes(text: string): string[] {
  try {
    const value = JSON.parse(text);
    if (typeof value === "number") return Number.isInteger(value) ? ["number", "integer"] : ["number"];
    return [value === null ? "null" : Array.isArray(value) ? "array" : typeof value];
  } catch {
    return [];
  }
}

/** The text as a value that the schema allows at `path`, or undefined. Numbers are never parsed, so they stay exact. */
function coerceValue(outline: Outline, path: PathStep[], text: string): Raw | undefined {
  const allowed = outline.typesAt(path);
  const fits = (type: string): boolean => allowed.length === 0 || allowed.includes(type);
  if (findJsonTypes(text).some((type) => type !== "string" && fits(type))) return joinJsonLines(fromText(text));
  if (fits("string")) return encode(text);
  const number = LOOSE_NUMBER.exec(text);
  if (number && (fits("number") || fits("integer"))) {
    const [, sign = "", whole, fraction, exponent = ""] = number;
    return `${sign}${whole || "0"}${fraction ? `.${fraction}` : ""}${exponent}`;
  }
  return fits("boolean") && /^(?:true|false)$/i.test(text) ? text.toLowerCase() : undefined;
}

/** A text that fits none of the parameter's types is sent as a string, so that the schema check explains the error. */
function readParameterValue(outline: Outline, key: string, texts: string[]): Raw {
  const [first = ""] = texts;
  const whole = texts.length === 1 ? coerceValue(outline, [key], first) : undefined;
  if (whole !== undefined) return whole;
  const allowed = outline.typesAt([key]);
  if (allowed.length > 0 && !allowed.includes("array")) {
    if (texts.length > 1) throw createUsageError(`"${key}" is given more than once, but takes one value.`);
    return encode(first);
  }
  if (texts.length === 1 && first.trimStart().startsWith("["))
    throw createUsageError(
      `The value of "${key}" starts like a JSON array but is not one. Quote it for the shell: '${key}=["a"]'.`,
    );
  return joinItems(texts.map((text) => coerceValue(outline, [key, ITEM], text) ?? encode(text)));
}

function readPairs(words: string[], schema: JsonObject): Raw {
  const outline = new Outline(schema);
  const given = new Map<string, string[]>();
  for (const word of words) {
    const equals = word.indexOf("=");
    if (equals < 1) throw createUsageError(`"${word.slice(0, 80)}" is neither key=value nor a JSON object.`);
    const [key, text] = [word.slice(0, equals), word.slice(equals + 1)];
    addTo(given, key, text);
  }
  return joinMembers(new Map([...given].map(([key, texts]) => [key, readParameterValue(outline, key, texts)])));
}

/** Checks for a JSON object, and passes it on with only a byte-order mark and line breaks taken out. */
function readJsonObject(bytes: Buffer): Raw {
  if (!isUtf8(bytes)) throw createUsageError("The arguments on stdin are not UTF-8 text.");
  // JSON's syntax is all ASCII, and latin1 is several times quicker to read than UTF-8.
  const text = bytes.toString("latin1").replace(/^\xef\xbb\xbf/, "");
  if (/^[ \t\r\n]*$/.test(text)) return "{}";
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw createUsageError(`The arguments are not valid JSON: ${toText((error as Error).message)}`);
  }
  if (!isObject(value)) throw createUsageError("The arguments must be a JSON object.");
  return joinJsonLines(text);
}

/** A call's arguments as JSON text: from one JSON object, from `key=value` words, or else from stdin. */
export function readArguments(words: string[], input: Buffer, schema: JsonObject): Raw {
  const [first] = words;
  if (first === undefined) return readJsonObject(input);
  if (!/^\s*[{[]/.test(first)) return readPairs(words, schema);
  if (words.length > 1)
    throw createUsageError("Give the arguments as one quoted JSON object or as key=value words, not both.");
  return readJsonObject(Buffer.from(first));
}
