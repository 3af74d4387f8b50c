import { listTextsAt } from "../../config/edits.ts";
import { parseJsonc } from "../../config/jsonc.ts";
import { asObject, isObject } from "../../system/json.ts";
import { listOf } from "../state/draft/entries.ts";
import type { EntryPlan } from "../state/draft/rules.ts";
import { removeMember } from "../state/draft/rules.ts";
import type { EditedTool } from "../state/tool/edited-tool.ts";
import { readValue, summarizeAllowRule, type ToolParameter } from "../state/tool/parameters.ts";
import { ask } from "./question.tsx";
import { askAboutTool } from "./tool-prompts.ts";

function setAllowRule(parameter: string, json: string): EntryPlan {
  return (_entry, path) => [{ op: "set", path: [...path, "allow", parameter], json }];
}

/** Reads values with commas between them as the rule's JSON text. For a list, they are what its items may be. */
function readValues(text: string, parameter: ToolParameter): string {
  const isList = parameter.types.includes("array");
  const each = isList
    ? {
        ...parameter,
        name: `Each of ${parameter.name}`,
        types: [asObject(parameter.schema.items).type ?? []].flat().map(String),
      }
    : parameter;
  const values = (text.match(/(?:"(?:\\.|[^"\\])*"|[^,])+/g) ?? []).map((value) => value.trim()).filter(Boolean);
  if (values.length === 0) throw new Error("Type the values, with commas between them.");
  const json = `{ "enum": [${values.map((value) => readValue(value, each)).join(", ")}] }`;
  return isList ? `{ "items": ${json} }` : json;
}

/** The values of a rule's JSON text as they are typed. They are cut from the text, so that numbers keep their digits. */
function formatValues(json: string): string {
  const rule = asObject(parseJsonc(json).value);
  const at = rule.items ? ["items", "enum"] : ["enum"];
  const paths = listOf(asObject(rule.items ?? rule), "enum").map((_value, i) => [...at, i]);
  return listTextsAt(json, paths).join(", ");
}

/** A rule that suits the parameter's type. One for another type would refuse every call. */
function suggestSchema({ types }: ToolParameter): string {
  if (types.includes("array")) return '{ "maxItems": 5 }';
  if (types.includes("object")) return '{ "required": ["id"] }';
  if (types.includes("boolean")) return '{ "const": false }';
  return types.includes("number") || types.includes("integer") ? '{ "maximum": 50 }' : '{ "pattern": "^docs/" }';
}

/** Asks what `allow` lets through for one parameter. */
export function editAllowRule(tool: EditedTool, parameter: ToolParameter): void {
  tool.assertChangeable();
  const { name } = parameter;
  const written = tool.textAt("allow", name);
  const rule = asObject(parseJsonc(written ?? "{}").value);
  const askFor = (options: Parameters<typeof askAboutTool>[1], read: (text: string) => string) => (): void =>
    askAboutTool(tool, options, (text) => [`Restricted ${name}`, setAllowRule(name, read(text))]);
  const rules = tool.allowRulesOf(name);
  const now = rules.length > 0 ? `\n\nThe rule is now: ${rules.map(summarizeAllowRule).join(" and ")}` : "";
  ask(
    tool.admin,
    `Allow for ${name}`,
    `What may ${name} be? A call with anything else, or without it, is refused.${now}`,
    {
      allowValues: askFor(
        { label: `Values of ${name}`, text: formatValues(written ?? "{}"), placeholder: "web, api" },
        (text) => readValues(text, parameter),
      ),
      allowFolder: askFor(
        {
          label: `Folder for ${name}`,
          text: typeof rule.under === "string" ? rule.under : "",
          placeholder: "~/project/out",
        },
        (text) => `{ "under": ${JSON.stringify(text.trim())} }`,
      ),
      allowSchema: askFor(
        { label: `Schema for ${name}`, text: written, placeholder: suggestSchema(parameter), extension: "json" },
        (text) => {
          if (!isObject(parseJsonc(text).value)) throw new Error("A schema is an object: { … }.");
          return text;
        },
      ),
      ...(rules.length > 0 && {
        allowAny: () => tool.change(`Removed the rule of ${name}`, removeMember("allow", name)),
      }),
    },
  );
}
