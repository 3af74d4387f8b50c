import type { Tool } from "../../protocol/catalog.ts";
import type { Success } from "../../protocol/outcome.ts";
import {
  decodeString,
  enclose,
  encode,
  firstByte,
  joinItems,
  joinMembers,
  type Members,
  mentions,
  type Raw,
  toText,
} from "../../protocol/raw.ts";
import { pointerOf } from "../../protocol/schema-refs.ts";
import { itemsOf, membersOf } from "../../protocol/split.ts";
import { forEachSchema } from "../../protocol/subschemas.ts";
import type { JsonObject } from "../../system/json.ts";

// A client refuses a whole result over one block of a kind that its revision lacks, so such a block is converted.

const AUDIO_SINCE = "2025-03-26";
const LINKS_SINCE = "2025-06-18";

function convertBlock(raw: Raw, version: string): Raw {
  const block = membersOf(raw);
  const type = decodeString(block?.get("type"));
  if (block && type === "resource_link") return `{"type":"text","text":${encode(toText(raw))}}`;
  if (!block || type !== "audio" || version >= AUDIO_SINCE) return raw;
  const head = `{"uri":"audio:inline","mimeType":${encode(decodeString(block.get("mimeType")) ?? "audio/*")},"blob":`;
  const resource = enclose(head, block.get("data") ?? '""', "}");
  for (const key of ["mimeType", "data"]) block.delete(key);
  return joinMembers(block.set("type", '"resource"').set("resource", resource));
}

function convertMessage(raw: Raw, version: string): Raw {
  const message = membersOf(raw);
  const content = message?.get("content");
  return message && content !== undefined ? joinMembers(message.set("content", convertBlock(content, version))) : raw;
}

/** In a tool's result or a prompt, a link becomes its own JSON as text, and audio an embedded resource. */
export function fitContent(result: Members, version: string): void {
  if (version >= LINKS_SINCE) return;
  for (const [key, fit] of [
    ["content", convertBlock],
    ["messages", convertMessage],
  ] as const) {
    const list = result.get(key);
    const items = list && (mentions(list, "resource_link") || mentions(list, '"audio"')) ? itemsOf(list) : undefined;
    if (items) result.set(key, joinItems(items.map((item) => fit(item, version))));
  }
}

// Legacy clients take only objects as structured output, so anything else reaches them as `{"result": …}`.

const adapted = new WeakMap<Tool[], Tool[]>();

function needsWrapping(tool: Tool | undefined): tool is Tool & { outputSchema: JsonObject } {
  return tool?.outputSchema !== undefined && tool.outputSchema.type !== "object";
}

function wrapSchema(schema: JsonObject): JsonObject {
  const { $schema, ...result } = structuredClone(schema);
  if (result.$id === undefined) {
    forEachSchema(result, (each) => {
      if (pointerOf(each.$ref)) each.$ref = `#/properties/result${String(each.$ref).slice(1)}`;
    });
  }
  return { $schema, type: "object", properties: { result }, required: ["result"] };
}

export function toLegacyTools(tools: Tool[]): Tool[] {
  let list = adapted.get(tools);
  if (!list) {
    const wrap = (tool: Tool): Tool =>
      needsWrapping(tool) ? { ...tool, outputSchema: wrapSchema(tool.outputSchema) } : tool;
    list = tools.some(needsWrapping) ? tools.map(wrap) : tools;
    adapted.set(tools, list);
  }
  return list;
}

export function wrapOutput({ result, cache }: Success, tool: () => Tool | undefined): void {
  const output = result.get("structuredContent");
  if (output === undefined) return;
  // From a legacy backend, `null` only means that there is none.
  const isFit = firstByte(output) === "{" || (output === "null" && !cache);
  if (!isFit || needsWrapping(tool())) result.set("structuredContent", enclose('{"result":', output, "}"));
}
