import { readSourceFile } from "../../config/source-file.ts";
import { ProxyError } from "../../system/error.ts";
import { asObject, type JsonObject } from "../../system/json.ts";

const FORMAT_VERSION = 1;

function parsed(text: string): JsonObject {
  try {
    return asObject(JSON.parse(text.trim()));
  } catch {
    // The parser's message would quote a piece of a secret.
    return {};
  }
}

export function recordText(record: JsonObject): string {
  return `${JSON.stringify({ version: FORMAT_VERSION, ...record }, undefined, 2)}\n`;
}

/** One of the service's private files: undefined when there is none, and empty when it is damaged. */
export function readRecord(path: string): JsonObject | undefined {
  const { text, fault } = readSourceFile(path);
  if (fault) throw new ProxyError("config", `${path}: ${fault}`);
  const record = text === undefined ? undefined : parsed(text);
  if (Number(record?.version) > FORMAT_VERSION)
    throw new ProxyError("config", `${path} was written by a newer mcp-proxy.`, { hint: "Upgrade mcp-proxy." });
  return record;
}
