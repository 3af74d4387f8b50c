import type { TemplateMapping } from "../../config/model.ts";
import type { Tool } from "../../protocol/catalog.ts";
import { didYouMean } from "../../system/nearest.ts";
import { findShownName, listParameters } from "./parameters.ts";

/** A way in which an entry does not fit its backend's tool. */
export interface EntryProblem {
  /** A `fault` keeps the tool from being served. An `error` makes its calls fail at the backend. */
  severity: "fault" | "error" | "warning";
  /** Leads from the entry to the key at fault. */
  path: string[];
  message: string;
}

/** What does not fit between a template's rules and the backend's own schema. */
export function checkTemplate({ rules }: TemplateMapping, { inputSchema }: Tool): EntryProblem[] {
  const declared = listParameters(inputSchema);
  const required = [inputSchema.required ?? []].flat();
  const problems: EntryProblem[] = [];
  for (const [parameter, rule] of rules) {
    const report = (severity: EntryProblem["severity"], message: string): number =>
      problems.push({ severity, path: ["argumentMapping", "mappings", parameter], message });
    const shown = findShownName(rule);
    if (!declared.has(parameter) && !(rule.type === "constant" && rule.undeclared)) {
      const message = `The backend has no parameter "${parameter}".${didYouMean(parameter, declared.keys())}`;
      // If the backend renamed it, serving the tool would hand the agent a choice that the user had fixed.
      if (rule.type === "constant") report("fault", `${message} To send it all the same, add "undeclared": true.`);
      else report("warning", message);
    }
    if (rule.type === "omit" && required.includes(parameter)) {
      report("error", `"${parameter}" is required, so it cannot be omitted. Give it a constant.`);
    }
    if (shown !== undefined && declared.has(shown) && !rules.has(shown)) {
      report("fault", `"${parameter}" is shown as "${shown}", which is another of the backend's parameters.`);
    }
  }
  return problems;
}
