import { isAppOnly } from "../groups/exposure/visibility.ts";
import { refusal } from "../protocol/outcome.ts";
import type { Middleware } from "./rule.ts";

/** The client cannot see which tool a helper calls, so the limits that it would apply itself are applied here. */
export const restrictInvoke: Middleware = (route, { plan }) => {
  if (route.helper || plan.helpers.size === 0) return undefined;
  const { name, definition } = route;
  const isForApp = isAppOnly(route);
  const isReadOnly = definition.annotations?.readOnlyHint === true;
  return (next) => (call, settle) => {
    if (isForApp && call.via !== undefined) return settle(refusal(`${name} is only for its app to call.`));
    if (!isReadOnly && call.via === "invoke_readonly_tool")
      return settle(refusal(`${name} is not annotated as read-only, so it was not called. It needs invoke_tool.`));
    next(call, settle);
  };
};
