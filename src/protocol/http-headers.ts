import type { Tool } from "./catalog.ts";
import { listHeaderParams } from "./header-params.ts";
import { decodeString, firstByte, type Members, type Raw, toText } from "./raw.ts";
import { membersOf } from "./split.ts";

// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#request-metadata

const NAMED_BY = new Map([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
  ["tasks/get", "taskId"],
  ["tasks/update", "taskId"],
  ["tasks/cancel", "taskId"],
]);
const SENTINEL = /^=\?base64\?(.*)\?=$/s;
const PLAIN = /^[\t -~]*$/;
const PLAIN_NAME = /^[\w./-]+$/;
const DECIMAL = /^-?\d+(\.\d+)?$/;

export function encodeHeaderValue(text: string): string {
  const isSafe = PLAIN.test(text) && text === text.trim() && !(text.startsWith("=?base64?") && text.endsWith("?="));
  return isSafe ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}

/** Undefined when the value has characters that a header may not, or is not the Base64 of a text. */
export function decodeHeaderValue(value: string): string | undefined {
  if (!PLAIN.test(value)) return undefined;
  const base64 = SENTINEL.exec(value)?.[1];
  if (base64 === undefined) return value;
  // Node skips what it cannot decode, so only a value that comes back the same was well formed.
  const text = Buffer.from(base64, "base64").toString();
  return Buffer.from(text).toString("base64") === base64 ? text : undefined;
}

/** A part of a request's body that has a header. `text` is undefined when that header must be left out. */
interface MirroredValue {
  header: string;
  text: string | undefined;
  isNumber?: boolean;
}

function mirrorValue(header: string, value: Raw | undefined): MirroredValue {
  const first = value === undefined ? "n" : firstByte(value);
  if (value === undefined || "n{[".includes(first)) return { header, text: undefined };
  if (first === '"') return { header, text: decodeString(value) };
  const text = toText(value);
  if (first === "t" || first === "f") return { header, text };
  // `42.0` and `4.2e1` are integers too. Anything else keeps its digits, which a double might not.
  return { header, text: Number.isSafeInteger(Number(text)) ? String(Number(text)) : text, isNumber: true };
}

function listMirroredValues(method: string, params: Members | undefined, tool: Tool | undefined): MirroredValue[] {
  const found: MirroredValue[] = [{ header: "Mcp-Method", text: method }];
  const nameKey = NAMED_BY.get(method);
  if (nameKey) found.push(mirrorValue("Mcp-Name", params?.get(nameKey)));
  const declared = method === "tools/call" && tool ? listHeaderParams(tool.inputSchema) : [];
  if (declared.length === 0) return found;
  const args = membersOf(params?.get("arguments"));
  for (const { header, path } of declared) {
    let value = args?.get(path[0] as string);
    for (const key of path.slice(1)) value = membersOf(value)?.get(key);
    found.push(mirrorValue(header, value));
  }
  return found;
}

/** `Mcp-Method`, `Mcp-Name` and `Mcp-Param-*` for a modern request, encoded. */
export function requestHeaders(method: string, params?: Members, tool?: Tool): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const { header, text } of listMirroredValues(method, params, tool)) {
    if (text !== undefined) headers[header] = encodeHeaderValue(text);
  }
  return headers;
}

/** The fast path: a call whose tool mirrors no argument, and whose name needs no encoding. */
function isPlainMatch(
  received: Record<string, unknown>,
  method: string,
  params: Members,
  tool: Tool | undefined,
): boolean {
  if (
    method !== "tools/call" ||
    !tool ||
    received["mcp-method"] !== method ||
    listHeaderParams(tool.inputSchema).length > 0
  )
    return false;
  const name = received["mcp-name"];
  return typeof name === "string" && PLAIN_NAME.test(name) && params.get("name") === `"${name}"`;
}

/**
 * How the headers of a modern request disagree with its body, for error -32020; undefined when they agree. `received`
 * has lower-case names, as Node gives them. Values are not quoted, because arguments must stay out of logs.
 */
export function findHeaderMismatch(
  received: Record<string, string | string[] | undefined>,
  method: string,
  params: Members,
  tool?: Tool,
): string | undefined {
  if (isPlainMatch(received, method, params, tool)) return undefined;
  for (const { header, text, isNumber } of listMirroredValues(method, params, tool)) {
    const value = received[header.toLowerCase()]?.toString();
    if (value === undefined) {
      if (text !== undefined) return `the ${header} header is missing`;
      continue;
    }
    const decoded = header === "Mcp-Method" ? value : decodeHeaderValue(value);
    if (decoded === undefined) return `the ${header} header is not validly encoded`;
    const isSameNumber = isNumber && DECIMAL.test(decoded) && Number(decoded) === Number(text);
    if (decoded !== text && !isSameNumber) return `the ${header} header does not match the body`;
  }
  return undefined;
}
