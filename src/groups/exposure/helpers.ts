import type { Exposure, GroupConfig, Place } from "../../config/model.ts";
import type { Tool } from "../../protocol/catalog.ts";
import type { JsonObject } from "../../system/json.ts";
import { toOneLine } from "../../system/printable.ts";
import { isNamedBy } from "../compile/patterns.ts";
import type { CompiledGroup, ToolRoute } from "../group.ts";

// These definitions are sent in every conversation, so they are as short as they can be.

/** Keeps Claude Code from deferring a tool behind its own search. */
export const ALWAYS_LOAD = { "anthropic/alwaysLoad": true };

const TEXT = { type: "string" };
const COUNT = { type: "integer", minimum: 1 };
const READS = { readOnlyHint: true, openWorldHint: false };
const WRITES = { readOnlyHint: false, destructiveHint: false, openWorldHint: false };
const REMOVES = { ...WRITES, destructiveHint: true };

function createObjectSchema(required: JsonObject, optional: JsonObject = {}): JsonObject {
  const names = Object.keys(required);
  return { type: "object", properties: { ...required, ...optional }, ...(names.length > 0 && { required: names }) };
}

function defineHelper(description: string, inputSchema: JsonObject, annotations: JsonObject): JsonObject {
  return { description, inputSchema, annotations, _meta: ALWAYS_LOAD };
}

const ONE_TOOL = createObjectSchema({ tool_name: TEXT });
// Some models cannot fill in an object that declares no properties, and some APIs refuse a list of types.
const INVOCATION = createObjectSchema({ tool_name: TEXT }, { arguments: { type: "object" }, arguments_json: TEXT });
const HOW_TO_INVOKE = "Give arguments as an object, or arguments_json as JSON text";

// A client may show one of these without the others or our instructions, so each description must stand alone.
const SEARCH = {
  list_tools: defineHelper(
    "Find tools by what they do, or list them with no query",
    createObjectSchema({}, { query: TEXT, server: TEXT, limit: COUNT }),
    READS,
  ),
  get_tool_schema: defineHelper(
    "A tool's full description and schema. Read it when unsure of arguments",
    ONE_TOOL,
    READS,
  ),
  invoke_tool: defineHelper(`Call a tool from list_tools. ${HOW_TO_INVOKE}`, INVOCATION, { readOnlyHint: false }),
  invoke_readonly_tool: defineHelper(`Call a read-only tool from list_tools. ${HOW_TO_INVOKE}`, INVOCATION, {
    readOnlyHint: true,
  }),
  get_server_info: defineHelper(
    "Each server's state, tool count and instructions",
    createObjectSchema({}, { server: TEXT }),
    READS,
  ),
};

const RESULTS = {
  read_result: defineHelper(
    "Read more of a result that was cut: from a character offset, or the lines that contain query",
    createObjectSchema({ id: TEXT }, { offset: { type: "integer", minimum: 0 }, query: TEXT }),
    READS,
  ),
};

const SCRIPTS = {
  run_script: defineHelper(
    `Run JavaScript that calls this server's other tools, to chain calls or filter large results. Only logs and the returned value come back. Example:
const { items } = await tools.list_items({ state: "open" });
const full = await Promise.all(items.map(({ id }) => tools["get-item"]({ id })));
return full.filter(({ content }) => content.includes("TODO"));
Names have no mcp__server__ prefix. A call gives the tool's structuredContent, else its text (parsed if JSON), and throws on failure; tools.x.raw(args) gives the whole result. To learn results' shapes, make the calls and return nothing. No imports, network or timers`,
    createObjectSchema({ code: TEXT }),
    { readOnlyHint: false },
  ),
};

const MANAGEMENT = {
  get_uncompressed_tools: defineHelper(
    "The full descriptions of tools that have no stored summary yet",
    createObjectSchema({}, { limit: COUNT }),
    READS,
  ),
  cache_compressed_tools: defineHelper(
    "Store one-line summaries, to be shown in place of these tools' descriptions",
    createObjectSchema({
      descriptions: { type: "array", items: createObjectSchema({ tool_name: TEXT, description: TEXT }) },
    }),
    WRITES,
  ),
  compress_via_sampling: defineHelper(
    "Have the client's model write the missing summaries, and store them",
    createObjectSchema({}, { limit: COUNT }),
    WRITES,
  ),
  clear_compressed_tools_cache: defineHelper(
    "Drop the stored summaries of these tools",
    createObjectSchema({}),
    REMOVES,
  ),
  expand_tool: defineHelper("Give a tool's full definition, and list it in full from now on", ONE_TOOL, WRITES),
  collapse_tool: defineHelper("List an expanded tool in short again", ONE_TOOL, WRITES),
  create_session: defineHelper(
    "Start a named, saved set of expanded tools, and switch to it",
    createObjectSchema({}, { name: { ...TEXT, minLength: 1, maxLength: 100 } }),
    WRITES,
  ),
  set_session: defineHelper("Switch to a saved set of expanded tools", createObjectSchema({ name: TEXT }), WRITES),
  delete_session: defineHelper("Delete a saved set of expanded tools", createObjectSchema({ name: TEXT }), REMOVES),
  stats: defineHelper(
    "Token costs, summaries and calls, by server; with detailLevel full, by tool",
    createObjectSchema({}, { serverName: TEXT, detailLevel: { type: "string", enum: ["summary", "full"] } }),
    READS,
  ),
};

const DEFINITIONS = { ...SEARCH, ...RESULTS, ...SCRIPTS, ...MANAGEMENT };

export type ManagementHelper = keyof typeof MANAGEMENT;
export type Helper = keyof typeof DEFINITIONS;

/** The routes of the helper tools on offer. */
export type Helpers = ReadonlyMap<Helper, ToolRoute>;

export function createHelperTool(id: Helper, name: string = id): Tool {
  return { name, ...DEFINITIONS[id] } as Tool;
}

/** The token budget for the list of servers. `search` shows the list twice, and must stay within 450 tokens in all. */
const NAME_TOKENS = 65;

/** The tokens of a name and its comma, estimated because the tokenizer is too slow to load for a handshake. */
function estimateTokens(name: string): number {
  return Buffer.byteLength(name.replace(/[a-z]{1,4}|\d{1,3}/g, ".")) + 1;
}

/** The backends that have tools, as many as fit in `NAME_TOKENS`. */
export function nameServers({ serversByTopic: { tools: servers } }: CompiledGroup): string {
  let left = NAME_TOKENS;
  const named = [...servers].filter((server) => {
    const fits = estimateTokens(server) <= left;
    if (fits) left -= estimateTokens(server);
    return fits;
  });
  const others = servers.size - named.length;
  return toOneLine([...named, ...(others > 0 ? [`${others} more`] : [])].join(", ")) || "none";
}

const NOWHERE: Place = { file: "", path: [], locate: () => "" };

function createHelperRoute(id: Helper, name: string, group: GroupConfig, compiled: CompiledGroup): ToolRoute {
  const definition = createHelperTool(id, name);
  if (id === "list_tools") definition.description += `. Servers: ${nameServers(compiled)}`;
  const entry = { serverName: "", originalName: id, place: NOWHERE };
  return { name, server: "", originalName: id, group, original: definition, definition, entry, helper: id };
}

function listHelperIds(group: GroupConfig, mode: Exposure, extra: Helper[]): Helper[] {
  const ofMode = mode === "search" ? Object.keys(SEARCH) : ["get_tool_schema"];
  const ids = [
    ...(mode === "full" ? [] : ofMode),
    ...extra,
    ...(group.maxResultChars === undefined ? [] : Object.keys(RESULTS)),
    ...(group.runScript ? Object.keys(SCRIPTS) : []),
    ...(group.managementTools ? Object.keys(MANAGEMENT) : []),
  ];
  return ids.filter((id) => !isNamedBy(group.excludeTools, id)) as Helper[];
}

/**
 * The first group adds the mode's helpers, and each group adds those that its settings ask for. A listed tool keeps its
 * name, which a client's permissions may use, so a helper of the same name gets the prefix `proxy_`.
 */
export function routeHelpers(compiled: CompiledGroup, mode: Exposure, extra: Helper[] = []): Helpers {
  const { groups, tools, unavailable } = compiled;
  const isTaken = (name: string): boolean =>
    mode === "search" ? tools.get(name)?.entry.pinned === true : tools.has(name) || unavailable.has(name);
  const helpers = new Map<Helper, ToolRoute>();
  for (const [position, group] of groups.entries()) {
    for (const id of listHelperIds(group, position === 0 ? mode : "full", extra)) {
      let name: string = id;
      while (isTaken(name)) name = `proxy_${name}`;
      if (!helpers.has(id)) helpers.set(id, createHelperRoute(id, name, group, compiled));
    }
  }
  return helpers;
}
