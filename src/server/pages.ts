import { pageOf, showsPages, withUi } from "../groups/apps.ts";
import { type ExposurePlan, withResultRules } from "../groups/exposure/plan.ts";
import { listModelRoutes } from "../groups/exposure/visibility.ts";
import type { CompiledGroup, ToolRoute, UnavailableTool } from "../groups/group.ts";
import type { GroupCall } from "../middleware/rule.ts";
import type { Lists } from "../protocol/catalog.ts";
import type { Outcome } from "../protocol/outcome.ts";
import { decodeString, encode, joinItems, joinMembers } from "../protocol/raw.ts";
import { itemsOf, membersOf } from "../protocol/split.ts";
import { asObject } from "../system/json.ts";

// The extra tools and routes for clients that show the pages of MCP Apps.

const extended = new WeakMap<Lists, Lists>();

/** The tool that a page would mean by this call. Helper tools and clients without pages get only the exposed names. */
export function findPageTool({ pageTools }: CompiledGroup, call: GroupCall): ToolRoute | UnavailableTool | undefined {
  if (pageTools.size === 0 || call.via !== undefined || !showsPages(call.context.capabilities)) return undefined;
  return pageTools.get(call.name);
}

/**
 * Adds the tools that a client must find in the list. It shows a page only for a listed tool, which `search` would
 * leave out, and it may check a page's calls against the list, where they are marked app-only to hide them from the model.
 */
export function listPageTools(plan: ExposurePlan, lists: Lists): Lists {
  if (plan.compiled.pageTools.size === 0 && !plan.isSearched) return lists;
  const known = extended.get(lists);
  if (known) return known;
  const tools = new Map(lists.tools.map((tool) => [tool.name, tool]));
  for (const route of listModelRoutes(plan.compiled))
    if (pageOf(route.original) && !tools.has(route.name)) tools.set(route.name, withResultRules(plan, route));
  for (const [name, route] of plan.compiled.pageTools) {
    if ("cause" in route || tools.has(name)) continue;
    if (asObject(route.original._meta).ui !== undefined || pageOf(route.original))
      tools.set(name, withUi({ ...withResultRules(plan, route), name }, { visibility: ["app"] }));
  }
  const result = { ...lists, tools: [...tools.values()] };
  extended.set(lists, result);
  return result;
}

/** Gives a moved page's contents the address that the client asked for. */
export function readdress(outcome: Outcome, from: string, to: string): Outcome {
  if (outcome.kind === "error") return outcome;
  const contents = itemsOf(outcome.result.get("contents"))?.map((item) => {
    const members = membersOf(item);
    return members && decodeString(members.get("uri")) === from ? joinMembers(members.set("uri", encode(to))) : item;
  });
  if (contents) outcome.result.set("contents", joinItems(contents));
  return outcome;
}
