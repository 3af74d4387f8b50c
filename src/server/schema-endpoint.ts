import { createHelperTool } from "../groups/exposure/helpers.ts";
import { planExposure } from "../groups/exposure/plan.ts";
import { explainUnknownTool, qualifyName } from "../groups/exposure/visibility.ts";
import type { CompiledGroup } from "../groups/group.ts";
import { dropClientArgument } from "../middleware/drop-client-arguments.ts";
import type { Call, Settle } from "../protocol/call.ts";
import type { Lists, Tool } from "../protocol/catalog.ts";
import { RPC } from "../protocol/eras.ts";
import { failure, textResult, toolError } from "../protocol/outcome.ts";
import { decodeString } from "../protocol/raw.ts";
import { explain } from "../system/error.ts";
import { PRODUCT } from "../system/product.ts";
import { GroupServer, type ServerEndpoint } from "./group-server.ts";
import { formatFullDefinition, readHelperArguments, refused } from "./helpers/helper.ts";
import { resourceNotFound } from "./read-router.ts";
import type { Runtime } from "./runtime.ts";

const TOOL: Tool = {
  ...createHelperTool("get_tool_schema"),
  description: "A tool's full description and schema, by its name or as <backend>/<tool>",
};
const LISTS: Lists = { tools: [TOOL], resources: [], resourceTemplates: [], prompts: [] };

/** A name that the merged groups expose comes first; any other is looked for in the backends' own shares. */
function findDefinition(compiled: CompiledGroup, name: string): string {
  const exposed = compiled.tools.get(name);
  if (exposed) return formatFullDefinition(planExposure(compiled, { exposure: "full" }), exposed);
  const routes = [...compiled.tools.values(), ...compiled.shadowed];
  const route = routes.find((each) => qualifyName(each) === name);
  const namesakes = route
    ? [route]
    : routes.filter((each) => [each.original.name, `${each.server}/${each.name}`].includes(name));
  const choices = new Set(namesakes.map(qualifyName));
  if (choices.size > 1) throw refused(`Several backends have that tool. Ask for one of: ${[...choices].join(", ")}.`);
  const [found] = namesakes;
  if (found) {
    const definition = { ...found.definition, name: found.original.name };
    return formatFullDefinition(planExposure(compiled, { exposure: "full", hasNoHelpers: true }), {
      ...found,
      definition,
    });
  }
  const [, unavailable] =
    [...compiled.unavailable].find(([key, { server, originalName }]) =>
      [key, originalName, `${server}/${originalName}`].includes(name),
    ) ?? [];
  throw refused(explainUnknownTool(routes, name, unavailable));
}

function answerCall(groupServer: GroupServer, call: Call, settle: Settle): void {
  if (call.method === "resources/read") return settle(resourceNotFound(decodeString(call.params.get("uri")) ?? ""));
  if (call.method !== "tools/call" || decodeString(call.params.get("name")) !== TOOL.name)
    return settle(failure(RPC.invalidParams, `This server has only the tool ${TOOL.name}.`));
  Promise.resolve(groupServer.whenListed("tools"))
    .then(() => readHelperArguments(TOOL, dropClientArgument(call.params.get("arguments") ?? "{}")).tool_name as string)
    .then((name) => textResult([findDefinition(groupServer.compiled, name)]))
    .then(settle, (error) => settle(toolError(explain(error))));
}

/** One `get_tool_schema` for merged groups and for each backend's share of them. It calls nothing. */
export function openSchemaEndpoint(runtime: Runtime, groupNames: string[]): ServerEndpoint {
  const groupServer = new GroupServer(runtime, groupNames);
  return {
    name: `${PRODUCT.name}-schemas`,
    instructions: () => undefined,
    exactNumbers: {},
    ttlMs: () => 0,
    watchers: new Set(),
    whenListed: () => undefined,
    lists: () => LISTS,
    tool: (name) => (name === TOOL.name ? TOOL : undefined),
    handle: (call, settle) => answerCall(groupServer, call, settle),
    subscribe: (uri) => ({ answer: Promise.resolve(resourceNotFound(uri)), end: () => {} }),
    close: () => groupServer.close(),
  };
}
