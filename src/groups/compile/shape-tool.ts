import type { AllowRule, ToolEntry } from "../../config/model.ts";
import type { Tool } from "../../protocol/catalog.ts";
import { explain } from "../../system/error.ts";
import { asObject, type JsonObject } from "../../system/json.ts";
import { didYouMean } from "../../system/nearest.ts";
import { findAgentName, showAllowRule } from "../allow/shown.ts";
import { listParameters } from "../mapping/parameters.ts";
import { checkTemplate, type EntryProblem } from "../mapping/template-check.ts";
import { anchorReferences, buildTemplateSchema } from "../mapping/template-schema.ts";
import { listAllowRules } from "../rules.ts";

export interface ShapedTool {
  definition: Tool;
  /** See `ToolRoute.schemaBeforeAllow`. */
  schemaBeforeAllow?: JsonObject;
  /** With a `fault` among them, the tool is not served. */
  problems: EntryProblem[];
}

/** Finds the rules of `allow` that no call could pass. */
function checkAllowRules(rules: AllowRule[], { argumentMapping: mapping }: ToolEntry, original: Tool): EntryProblem[] {
  const declared = listParameters(original.inputSchema);
  return rules.flatMap(({ parameter }): EntryProblem[] => {
    const fail = (message: string): EntryProblem[] => [{ severity: "fault", path: ["allow", parameter], message }];
    if (!declared.has(parameter))
      return fail(
        `"allow" names "${parameter}", but the backend has no such parameter.${didYouMean(parameter, declared.keys())}`,
      );
    const isOmitted = mapping?.type === "template" && mapping.rules.get(parameter)?.type === "omit";
    return isOmitted ? fail(`"allow" needs "${parameter}" to be given, so it cannot be omitted.`) : [];
  });
}

function toSchemaFault(key: string, error: unknown): EntryProblem {
  const message = `The rules cannot be applied to the backend's schema: ${explain(error)}.`;
  return { severity: "fault", path: [key], message };
}

/** What the agent sees of one backend tool, after an entry's overrides and rules. */
export function shapeTool(entry: ToolEntry, original: Tool, name: string, ruleEntries?: ToolEntry[]): ShapedTool {
  const { description, annotations, argumentMapping: mapping, inputSchema: override } = entry;
  const definition: Tool = { ...original, name };
  if (original.execution) {
    // The proxy runs a required task itself, so to the client this is a plain tool.
    const { taskSupport: _, ...execution } = asObject(original.execution);
    if (Object.keys(execution).length > 0) definition.execution = execution;
    else delete definition.execution;
  }
  if (description !== undefined) definition.description = description;
  if (annotations) definition.annotations = { ...original.annotations, ...annotations };

  let problems: EntryProblem[] = [];
  if (mapping?.type === "template") {
    try {
      problems = checkTemplate(mapping, original);
      definition.inputSchema = buildTemplateSchema(mapping, original.inputSchema);
    } catch (error) {
      problems = [toSchemaFault("argumentMapping", error)];
    }
  }
  if (override) definition.inputSchema = { type: "object", ...override };

  const rules = listAllowRules({ entry, ruleEntries, original });
  if (rules.length === 0) return { definition, problems };
  const schemaBeforeAllow = definition.inputSchema;
  try {
    // Zod writes a schema that two parameters share as a reference to the first, and a rule is for one of them only.
    const ruled = new Set(rules.map(({ parameter }) => findAgentName(entry, parameter)));
    definition.inputSchema = anchorReferences(schemaBeforeAllow, ruled);
  } catch (error) {
    problems.push(toSchemaFault("allow", error));
  }
  return {
    definition: rules.reduce((shown, rule) => showAllowRule(shown, entry, rule), definition),
    schemaBeforeAllow,
    problems: [...problems, ...checkAllowRules(rules, entry, original)],
  };
}
