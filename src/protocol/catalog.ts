import type { JsonObject } from "../system/json.ts";
import { plural } from "../system/printable.ts";

// Definitions keep every field that their backend sent; only those that the proxy reads are typed.

export interface Tool extends JsonObject {
  name: string;
  description?: string;
  inputSchema: JsonObject;
  outputSchema?: JsonObject;
  annotations?: JsonObject;
}

export interface Resource extends JsonObject {
  uri: string;
  name: string;
}

export interface ResourceTemplate extends JsonObject {
  uriTemplate: string;
  name: string;
}

export interface Prompt extends JsonObject {
  name: string;
}

export interface Lists {
  tools: Tool[];
  resources: Resource[];
  resourceTemplates: ResourceTemplate[];
  prompts: Prompt[];
}

export type ListName = keyof Lists;

/** The kinds of list change that the protocol announces; templates count as resources. */
export type Topic = "tools" | "resources" | "prompts";

export const LISTS: Record<ListName, { method: string; topic: Topic }> = {
  tools: { method: "tools/list", topic: "tools" },
  resources: { method: "resources/list", topic: "resources" },
  resourceTemplates: { method: "resources/templates/list", topic: "resources" },
  prompts: { method: "prompts/list", topic: "prompts" },
};

export const LIST_NAMES = Object.keys(LISTS) as ListName[];
export const TOPICS: Topic[] = ["tools", "resources", "prompts"];

export function countByTopic(lists: Lists | undefined): Record<Topic, number> {
  const { tools = [], resources = [], resourceTemplates = [], prompts = [] } = lists ?? {};
  return { tools: tools.length, resources: resources.length + resourceTemplates.length, prompts: prompts.length };
}

/** Such as "3 tools, 0 resources, 1 prompt". */
export function describeCounts(counts: Record<Topic, number>): string {
  return TOPICS.map((topic) => plural(counts[topic], topic.slice(0, -1))).join(", ");
}

/** All that one backend offers, repaired so that any client accepts it. Never changed in place. */
export interface Catalog extends Lists {
  /** One of `tools` by name. From a snapshot, the others are not even parsed. */
  findTool(name: string): Tool | undefined;
  capabilities: JsonObject;
  instructions?: string;
  /** Why definitions were left out, by list. */
  problems: Partial<Record<ListName, string[]>>;
  /** For how long a modern backend says that each of its lists may be cached. */
  ttlMs?: Partial<Record<ListName, number>>;
  /** The digits of any numbers in the definitions that parsing rounded, by their rounded value. */
  exactNumbers?: Record<string, string>;
}
