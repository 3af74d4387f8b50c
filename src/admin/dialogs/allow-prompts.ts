import { listTextsAt, readTextAt } from "../../config/edits.ts";
import { parseJsonc } from "../../config/jsonc.ts";
import { asObject, asString, isObject } from "../../system/json.ts";
import type { EntryPlan } from "../state/draft/rules.ts";
import { removeMember } from "../state/draft/rules.ts";
import type { EditedTool } from "../state/tool/edited-tool.ts";
import { readValue, summarizeAllowRule, type ToolParameter } from "../state/tool/parameters.ts";
import { ask } from "./question.tsx";
import { askAboutTool } from "./tool-prompts.ts";

/** Sets a parameter's rule, or the keyword at `inside` it. Where the rule lacks that keyword, it is replaced whole. */
function setAllowRule(parameter: string, written: string, inside: string[], json: string): EntryPlan {
  if (readTextAt(written, inside) !== undefined)
    return (_entry, path) => [{ op: "set", path: [...path, "allow", parameter, ...inside], json }];
  const rule = inside.reduceRight((inner, keyword) => `{ "${keyword}": ${inner} }`, json);
  return (_entry, path) => [{ op: "set", path: [...path, "allow", parameter], json: rule }];
}

/** The items of a list's JSON text. They are cut from the text, so that numbers keep their digits. */
function listItems(json = "[]"): string[] {
  const { value } = parseJsonc(json);
  return listTextsAt(json, Array.isArray(value) ? value.map((_value, i) => [i]) : []) as string[];
}

/** Splits at the commas between values, which may be JSON or bare words. */
function splitValues(text: string): string[] {
  try {
    return listItems(`[${text}]`);
  } catch {
    return (text.match(/(?:"(?:\\.|[^"\\])*"|[^,])+/g) ?? []).map((value) => value.trim()).filter(Boolean);
  }
}

/**
 * Reads values with commas between them as a list in JSON text. For a list, they are what its items may be. The `written`
 * ones keep their type, even if the parameter declares another.
 */
function readValues(text: string, parameter: ToolParameter, written: string[]): string {
  const each = parameter.types.includes("array")
    ? {
        ...parameter,
        name: `Each of ${parameter.name}`,
        types: [asObject(parameter.schema.items).type ?? []].flat().map(String),
      }
    : parameter;
  const values = splitValues(text);
  if (values.length === 0) throw new Error("Type the values, with commas between them.");
  return `[${values.map((value) => (written.includes(value) ? value : readValue(value, each))).join(", ")}]`;
}

/** Reads one folder, or a list of them with one to a line, as JSON text. */
function readFolders(text: string): string {
  const folders = text.trim().split(/\s*\n\s*/);
  return JSON.stringify(folders.length > 1 ? folders : folders[0]);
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
  const rule = written ?? "{}";
  const { under } = asObject(parseJsonc(rule).value);
  const valuesAt = parameter.types.includes("array") ? ["items", "enum"] : ["enum"];
  const values = listItems(readTextAt(rule, valuesAt));
  const askFor =
    (inside: string[], options: Parameters<typeof askAboutTool>[1], read: (text: string) => string) => (): void => {
      const label = `${options.label}${readTextAt(rule, inside) === undefined && written ? ", in place of its whole rule" : ""}`;
      askAboutTool(tool, { ...options, label }, (text) => [
        `Restricted ${name}`,
        setAllowRule(name, rule, inside, read(text)),
      ]);
    };
  const rules = tool.allowRulesOf(name);
  const now = rules.length > 0 ? `\n\nThe rule is now: ${rules.map(summarizeAllowRule).join(" and ")}` : "";
  ask(
    tool.admin,
    `Allow for ${name}`,
    `What may ${name} be? A call with anything else, or without it, is refused.${now}`,
    {
      allowValues: askFor(
        valuesAt,
        {
          label: `Values of ${name}`,
          text: values.join(", ") || undefined,
          placeholder: "web, api",
        },
        (text) => readValues(text, parameter, values),
      ),
      allowFolder: askFor(
        ["under"],
        Array.isArray(under)
          ? { label: `Folders for ${name}, one to a line`, text: under.join("\n"), extension: "txt" }
          : { label: `Folder for ${name}`, text: asString(under) || undefined, placeholder: "~/project/out" },
        readFolders,
      ),
      allowSchema: askFor(
        [],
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
