import type { TemplateMapping } from "../../config/model.ts";
import { fromText, joinMembers, type Members, type Raw } from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";
import { ProxyError } from "../../system/error.ts";
import type { JsonObject } from "../../system/json.ts";
import { findShownName, foldName, listParameters } from "./parameters.ts";

/** Maps the agent's arguments to the backend's. Values go on as their bytes. */
export function createArgumentMapper({ rules }: TemplateMapping, backendSchema: JsonObject): (args: Raw) => Raw {
  /** From each name that the agent may send to the backend's name for it; `null` for one that is ignored. */
  const accepted = new Map<string, string | null>();
  /** What the agent is told about names that it was not shown. */
  const refused = new Map<string, string>();
  const defaults: [string, Raw][] = [];
  for (const name of listParameters(backendSchema).keys()) if (!rules.has(name)) accepted.set(name, name);
  for (const [parameter, rule] of rules) {
    const shown = findShownName(rule);
    if (shown !== undefined) accepted.set(shown, parameter);
    else if (rule.type === "constant" && !accepted.has(parameter)) accepted.set(parameter, null);
    const advice = shown === undefined ? "" : ` Use "${shown}".`;
    for (const name of "source" in rule ? [parameter, rule.source] : [parameter]) refused.set(foldName(name), advice);
    if ("json" in rule) defaults.push([parameter, fromText(rule.json)]);
  }
  return (args) => {
    const mapped: Members = new Map();
    for (const [name, value] of membersOf(args) ?? []) {
      const parameter = accepted.get(name);
      const advice = parameter === undefined ? refused.get(foldName(name)) : undefined;
      if (advice !== undefined) throw new ProxyError("refused", `This tool has no parameter "${name}".${advice}`);
      if (parameter !== null) mapped.set(parameter ?? name, value);
    }
    for (const [parameter, value] of defaults) if (!mapped.has(parameter)) mapped.set(parameter, value);
    return joinMembers(mapped);
  };
}
