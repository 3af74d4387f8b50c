import { createValidator } from "../../../groups/mapping/validate.ts";
import { decode, fromText, toText } from "../../../protocol/raw.ts";
import { membersOf } from "../../../protocol/split.ts";
import type { EditedTool } from "./edited-tool.ts";
import { formatRuleValue } from "./parameters.ts";
import { previewArguments } from "./trial-call.ts";

export interface SampleCall {
  /** Each argument as JSON text, and the kind of rule that supplied it if one did. */
  members: { name: string; json: string; from?: string }[];
  /** How the arguments fail the backend's schema. */
  problems: string[];
}

/** What the backend would get for a sample call, by the code that serves. Throws when the call would be refused. */
export async function mapSample({
  admin,
  preview,
  previewRoute: route,
  original,
  sample,
}: EditedTool): Promise<SampleCall> {
  const { runtime, compiled } = admin.session;
  const { entry, written } = preview;
  const given = fromText(sample);
  const mapped = await previewArguments(runtime, compiled, route, given);
  const rules = entry.argumentMapping?.type === "template" ? entry.argumentMapping.rules : undefined;
  const members = Array.from(membersOf(mapped) ?? [], ([name, value]) => {
    const rule = rules?.get(name);
    const isSupplied =
      rule?.type === "constant" || (rule?.type === "default" && !membersOf(given)?.has(rule.name ?? rule.source));
    if (!isSupplied) return { name, json: toText(value) };
    return {
      name,
      json: formatRuleValue(rule, written, name),
      from: rule.type === "constant" ? "fixed" : "default",
    };
  });
  try {
    return { members, problems: createValidator(original.inputSchema, false)(decode(mapped)) };
  } catch {
    return { members, problems: ["The backend's schema cannot be checked."] };
  }
}
