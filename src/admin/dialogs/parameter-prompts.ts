import type { KeyActions } from "../keymap.ts";
import { changeRule } from "../state/draft/rules.ts";
import type { EditedTool } from "../state/tool/edited-tool.ts";
import { findMisfit, formatRuleValue, formatType, readValue, type ToolParameter } from "../state/tool/parameters.ts";
import { askAboutTool, checkName } from "./tool-prompts.ts";

/** The rules that hidden parameters had, as text, so that showing one again brings its rule back. */
const beforeHiding = new Map<string, string>();

/** What the keys do on a parameter's line. */
export function listParameterActions(tool: EditedTool, parameter: ToolParameter): KeyActions {
  const { name, schema } = parameter;
  const { entry, written } = tool.preview;
  const rule = tool.ruleOf(name);
  const isHidden = rule !== undefined && !("source" in rule);
  const memoryKey = `${tool.id}\0${name}`;

  const askValue = (kind: "default" | "constant", label: string): void => {
    const suggestion = rule && formatRuleValue(rule, written, name);
    const text = rule?.type === kind ? suggestion : undefined;
    const placeholder = Array.isArray(schema.enum) ? schema.enum.join(", ") : undefined;
    askAboutTool(tool, { label: `${label} (${formatType(parameter)})`, text, suggestion, placeholder }, (typed) => {
      const json = readValue(typed, parameter);
      const done = kind === "default" ? `Gave ${name} a default` : `Fixed ${name}`;
      return [done, changeRule(name, { kind, json }), findMisfit(JSON.parse(json), parameter)];
    });
  };
  const toggle = (): unknown => {
    if (isHidden) {
      const json = beforeHiding.get(memoryKey);
      return tool.change(`Showed ${name}`, changeRule(name, json ? { kind: "restore", json } : { kind: "reset" }));
    }
    const json = rule && tool.textAt("argumentMapping", "mappings", name);
    if (json) beforeHiding.set(memoryKey, json);
    else beforeHiding.delete(memoryKey);
    if (parameter.isRequired) return askValue("constant", `${name} is required, so it needs a fixed value`);
    return tool.change(`Hid ${name}`, changeRule(name, { kind: "hide" }));
  };
  const shown = rule && "source" in rule ? rule : undefined;
  const rename = (): void =>
    askAboutTool(tool, { label: `Show ${name} as`, text: shown?.name ?? shown?.source ?? name }, (typed) => {
      const text = typed.trim() || name;
      if (text !== name) checkName(text);
      return [`Renamed ${name} to ${text}`, changeRule(name, { kind: "name", text: text === name ? undefined : text })];
    });
  const describe = (): void => {
    const own = String(schema.description ?? "");
    askAboutTool(tool, { label: `Description of ${name}`, text: shown?.description ?? own }, (text) => [
      `Described ${name}`,
      changeRule(name, { kind: "description", text: text.trim() && text.trim() !== own.trim() ? text : undefined }),
    ]);
  };

  const refuse = (why: string) => (): void => tool.admin.say(why, "warn");
  const whileHidden = refuse(`The agent does not see ${name}. space shows it.`);
  const fix = (): void => askValue("constant", `Fixed value for ${name}`);
  const giveDefault = (): void => askValue("default", `Default for ${name}`);
  const actions = {
    toggle,
    open: rule?.type === "constant" ? fix : giveDefault,
    default: giveDefault,
    fix,
    rename: isHidden ? whileHidden : rename,
    describe: isHidden ? whileHidden : describe,
    reset: () => tool.change(`Reset ${name}`, changeRule(name, { kind: "reset" })),
  };
  if (entry.argumentMapping?.type !== "jsonata") return actions;
  const mapped = refuse("JSONata maps these arguments. m edits it, and I says what the agent sees.");
  return Object.fromEntries(Object.keys(actions).map((action) => [action, mapped]));
}
