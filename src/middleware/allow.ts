import { hasUnder } from "../groups/allow/shown.ts";
import { listAllowRules } from "../groups/rules.ts";
import { mayAsk } from "./confirm.ts";
import { beforeCall, loadRule, type Middleware } from "./rule.ts";

/** `allow`: the arguments that the backend would get must pass each parameter's rule. */
export const allow: Middleware = (route) => {
  const rules = listAllowRules(route);
  if (rules.length === 0) return undefined;
  return loadRule(async () => {
    const { createAllowCheck } = await import("../groups/allow/check.ts");
    const check = createAllowCheck(rules, route.entry);
    return beforeCall((call) => {
      const checked = check(call.args);
      if (checked instanceof Promise) return checked.then((args) => (call.args = args));
      call.args = checked;
      return undefined;
    });
  });
};

/** Checks paths again after a confirmation, because a link may have been made while the question was open. */
export const allowAgain: Middleware = (route, scope) =>
  mayAsk(route) && listAllowRules(route).some((rule) => hasUnder(rule.schema)) ? allow(route, scope) : undefined;
