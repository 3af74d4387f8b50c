import { isObject, type Json, type JsonObject } from "../system/json.ts";
import { HOLDS_NAMED, HOLDS_SCHEMAS } from "./subschemas.ts";

// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#schema-extension

const ANNOTATION = "x-mcp-header";
const TOKEN = /^[!#$%&'*+.^_`|~0-9A-Za-z-]+$/;
const MIRRORED_TYPES = ["string", "integer", "boolean"];

/** A tool parameter that travels in an HTTP header as well as in the body. */
export interface HeaderParam {
  header: string;
  /** The keys that lead to it from `arguments`. */
  path: string[];
}

interface HeaderScan {
  params: HeaderParam[];
  problem?: string;
}

/** Nullable parameters count, since a null only leaves the header out. */
function isMirrorable(type: Json | undefined): boolean {
  const types = (Array.isArray(type) ? type : [type]).filter((name) => name !== "null");
  return types.length > 0 && types.every((name) => MIRRORED_TYPES.includes(name as string));
}

function findAnnotationFault(schema: JsonObject, path: string[] | undefined, found: HeaderParam[]): string | undefined {
  const name = schema[ANNOTATION];
  if (!path?.length) return 'is not on a parameter that "properties" keys alone lead to';
  if (typeof name !== "string" || !TOKEN.test(name)) return "is no valid header name";
  if (!isMirrorable(schema.type)) return "is on a parameter that is no string, integer or boolean";
  const lower = `mcp-param-${name.toLowerCase()}`;
  return found.some(({ header }) => header.toLowerCase() === lower) ? "is used twice" : undefined;
}

/** `path` is undefined once the walk has passed through anything but `properties`. */
function visit(schema: Json | undefined, path: string[] | undefined, scan: HeaderScan): void {
  if (Array.isArray(schema)) for (const branch of schema) visit(branch, undefined, scan);
  if (!isObject(schema)) return;
  if (schema[ANNOTATION] !== undefined) {
    const problem = findAnnotationFault(schema, path, scan.params);
    if (problem) scan.problem ??= `${ANNOTATION} ${JSON.stringify(schema[ANNOTATION])} ${problem}`;
    else scan.params.push({ header: `Mcp-Param-${schema[ANNOTATION]}`, path: path as string[] });
  }
  for (const [keyword, value] of Object.entries(schema)) {
    if (HOLDS_SCHEMAS.has(keyword)) visit(value, undefined, scan);
    else if (isObject(value) && HOLDS_NAMED.has(keyword)) {
      const parent = keyword === "properties" ? path : undefined;
      for (const [key, child] of Object.entries(value)) visit(child, parent && [...parent, key], scan);
    }
  }
}

const scans = new WeakMap<JsonObject, HeaderScan>();

function scanSchema(inputSchema: JsonObject): HeaderScan {
  let scan = scans.get(inputSchema);
  if (!scan) {
    scan = { params: [] };
    visit(inputSchema, [], scan);
    scans.set(inputSchema, scan);
  }
  return scan;
}

/** Why a tool's use of `x-mcp-header` is invalid. The schema's depth must have been checked. */
export function findHeaderProblem(inputSchema: JsonObject): string | undefined {
  return scanSchema(inputSchema).problem;
}

export function listHeaderParams(inputSchema: JsonObject): HeaderParam[] {
  return scanSchema(inputSchema).params;
}
