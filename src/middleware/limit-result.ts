import { isVisibleTo, pageOf, showsPages } from "../groups/apps.ts";
import { findResultLimit } from "../groups/exposure/plan.ts";
import type { CompiledGroup } from "../groups/group.ts";
import type { Success } from "../protocol/outcome.ts";
import { byteLength } from "../protocol/raw.ts";
import { explain } from "../system/error.ts";
import { log } from "../system/log.ts";
import { afterCall, loadRule, type Middleware, type ToolCall } from "./rule.ts";

/** No text has more characters than its JSON has bytes, so most results need not be parsed. */
function mayBeLong({ result }: Success, limit: number): boolean {
  return Math.max(byteLength(result.get("content") ?? ""), byteLength(result.get("structuredContent") ?? "")) > limit;
}

/** How much of a result is data for the page of an MCP App, which cannot call `read_result` for the rest. */
function findPageData(
  { pageTools }: CompiledGroup,
  call: ToolCall,
  { result }: Success,
): "all" | "structured" | "none" {
  const { route, name, via, context } = call;
  if (via !== undefined || !showsPages(context.capabilities)) return "none";
  // The model does not make these calls.
  if (name !== route.name || !isVisibleTo("model", route.definition)) return "all";
  if (pageOf(route.definition) !== undefined) return result.has("structuredContent") ? "structured" : "all";
  return pageTools.get(name) === route ? "structured" : "none";
}

/** `maxResultChars`: cuts a long result, and keeps the whole for `read_result`. */
export const limitResult: Middleware = (route, { plan }) => {
  const limit = findResultLimit(plan, route);
  const reader = plan.helpers.get("read_result")?.name;
  if (limit === undefined || reader === undefined) return undefined;
  return loadRule(async () => {
    const { cutResult } = await import("./results/cut-result.ts");
    return afterCall((outcome, call) => {
      // What a script gets does not enter the agent's context.
      if (call.via === "run_script" || outcome.kind === "error" || outcome.isRefusal || !mayBeLong(outcome, limit))
        return outcome;
      const pageData = findPageData(plan.compiled, call, outcome);
      if (pageData === "all") return outcome;
      const kept = pageData === "structured" ? outcome.result.get("structuredContent") : undefined;
      const toCut = new Map(outcome.result);
      if (kept !== undefined) toCut.delete("structuredContent");
      return cutResult(toCut, { limit, reader }, call.context.session).then(
        (result) => ({ ...outcome, result: kept === undefined ? result : result.set("structuredContent", kept) }),
        (error) => {
          log.warn(`A long result is sent whole, since it could not be stored: ${explain(error)}`);
          return outcome;
        },
      );
    });
  });
};
