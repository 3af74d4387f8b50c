import { type ReactNode, useMemo, useState } from "react";
import type { MappingRule } from "../../../config/model.ts";
import { needsConfirmation } from "../../../groups/rules.ts";
import { asObject } from "../../../system/json.ts";
import { formatFigure } from "../../components/figures.ts";
import { useAdmin, useAsync } from "../../components/hooks.ts";
import { List } from "../../components/list.tsx";
import { Checkbox, findMark } from "../../components/marks.tsx";
import { Pane } from "../../components/pane.tsx";
import { Cell, Text } from "../../components/text.tsx";
import { findMatches, type ListState, useList } from "../../components/use-list.ts";
import { editAllowRule } from "../../dialogs/allow-prompts.ts";
import { editAnnotations } from "../../dialogs/annotations.tsx";
import { listParameterActions } from "../../dialogs/parameter-prompts.ts";
import { editExpression, editSchema, editToolDescription, renameTool, setField } from "../../dialogs/tool-prompts.ts";
import type { KeyActions } from "../../keymap.ts";
import { readWrittenRules } from "../../state/draft/rules.ts";
import type { EditedTool, ToolPreview } from "../../state/tool/edited-tool.ts";
import {
  formatExact,
  formatRuleValue,
  formatType,
  parametersOf,
  summarizeAllowRule,
  type ToolParameter,
} from "../../state/tool/parameters.ts";

/** A key of the tool's entry that has a row in the form. */
interface EntryField {
  label: string;
  edit(tool: EditedTool): void;
  /** The row's text. While it is undefined, the row is left out. */
  show(preview: ToolPreview): string | undefined;
}

function createMappingField(key: "argumentMapping" | "resultMapping", label: string): EntryField {
  return {
    label,
    edit: (tool) => editExpression(tool, key),
    show: ({ written }) =>
      asObject(written?.[key]).type === "jsonata" ? String(asObject(written?.[key]).expression) : undefined,
  };
}

const FIELDS: Record<string, EntryField> = {
  name: { label: "name", edit: renameTool, show: ({ definition }) => definition.name },
  description: {
    label: "description",
    edit: editToolDescription,
    show: ({ definition }) => definition.description?.trimStart() ?? "",
  },
  annotations: { label: "annotations", edit: editAnnotations, show: ({ entry }) => JSON.stringify(entry.annotations) },
  inputSchema: {
    label: "schema",
    edit: editSchema,
    show: ({ entry }) => entry.inputSchema && formatExact(entry.inputSchema, entry.exactNumbers),
  },
  argumentMapping: createMappingField("argumentMapping", "arguments"),
  resultMapping: createMappingField("resultMapping", "result"),
};

/** A field, whose id is its key; a parameter; or, with neither, the parameters' heading. */
export interface FormRow {
  id: string;
  field?: EntryField;
  parameter?: ToolParameter;
}

/** The fields, then the parameters, among them any that only a rule names. */
export function useFormRows(tool: EditedTool): ListState<FormRow> {
  const { preview, original } = tool;
  const filter = useState("");
  const declared = useMemo(() => parametersOf(original.inputSchema), [original]);
  const undeclared = [
    ...new Set([...readWrittenRules(preview.written).keys(), ...tool.allowRules.map(({ parameter }) => parameter)]),
  ]
    .filter((name) => !declared.some((parameter) => parameter.name === name))
    .map((name): ToolParameter => ({ name, schema: {}, types: [], isRequired: false }));
  const rows: FormRow[] = [
    ...Object.entries(FIELDS).flatMap(([id, field]) => (field.show(preview) === undefined ? [] : { id, field })),
    { id: "heading" },
    ...[...undeclared, ...declared].map((parameter) => ({ id: `parameter ${parameter.name}`, parameter })),
  ];
  return useList({
    items: findMatches(rows, filter[0], ({ field, parameter }) => field?.label ?? parameter?.name ?? ""),
    idOf: ({ id }) => id,
    isHeading: ({ id }) => id === "heading",
    filter,
  });
}

export function listRowActions(tool: EditedTool, { id, field, parameter }: FormRow): KeyActions {
  if (parameter) return { ...listParameterActions(tool, parameter), allow: () => editAllowRule(tool, parameter) };
  if (!field) return {};
  return {
    open: () => field.edit(tool),
    rename: () => renameTool(tool),
    describe: () => editToolDescription(tool),
    reset: () => tool.change(`Reset the ${field.label}`, setField(id, undefined)),
  };
}

interface ToolFormProps {
  tool: EditedTool;
  list: ListState<FormRow>;
  isFocused: boolean;
  maxHeight: number;
}

export function ToolForm({ tool, list, isFocused, maxHeight }: ToolFormProps): ReactNode {
  const { costs } = useAdmin();
  const { server, key } = tool.row;
  const { inputSchema } = tool.preview.definition;
  const { value: tokens } = useAsync(async () => {
    const counts = Object.entries(asObject(inputSchema.properties)).map(
      async ([name, schema]) => [name, await costs.count(`${JSON.stringify(name)}:${JSON.stringify(schema)}`)] as const,
    );
    return new Map(await Promise.all(counts));
  }, [inputSchema]);
  const longestName = Math.max(0, ...list.items.map(({ parameter }) => parameter?.name.length ?? 0));
  const note = list.filterNote && <Text tone="warn">{list.filterNote}</Text>;
  return (
    <Pane title={`Tool ${server}/${key}`} note={note} isFocused={isFocused} maxHeight={maxHeight}>
      <List list={list} empty="No match.">
        {({ id, field, parameter }, width) => {
          const layout = { nameWidth: Math.min(26, width >> 2, Math.max(10, longestName + 2)), hasType: width >= 60 };
          if (field) return <FieldCells tool={tool} id={id} field={field} />;
          if (parameter) return <ParameterCells tool={tool} parameter={parameter} tokens={tokens} {...layout} />;
          return longestName > 0 ? (
            <HeadingCells {...layout} />
          ) : (
            <Cell marginLeft={5} tone="dim">
              It takes no parameters.
            </Cell>
          );
        }}
      </List>
    </Pane>
  );
}

function FieldCells({
  tool: { preview, previewRoute, original },
  id,
  field,
}: {
  tool: EditedTool;
  id: string;
  field: EntryField;
}): ReactNode {
  const text = field.show(preview);
  const mark = findMark(preview.definition);
  return (
    <>
      <Cell width={14} paddingLeft={1} tone="dim">
        {field.label}
      </Cell>
      {id === "name" ? (
        <Cell grow>
          <Text tone="bold">{text}</Text>
          {text !== original.name && <Text tone="dim">{` ← ${original.name}`}</Text>}
          {mark && <Text tone={mark.tone}>{`  ${mark.name}`}</Text>}
          {needsConfirmation(previewRoute) && <Text tone="warn">{"  asks first"}</Text>}
          {preview.entry.pinned && <Text tone="accent">{"  pinned"}</Text>}
        </Cell>
      ) : (
        <Cell grow>
          {preview.written?.[id] !== undefined && <Text tone="warn">* </Text>}
          {text || <Text tone="dim">none</Text>}
        </Cell>
      )}
    </>
  );
}

interface ParameterLayout {
  nameWidth: number;
  hasType: boolean;
}

function HeadingCells({ nameWidth, hasType }: ParameterLayout): ReactNode {
  return (
    <>
      <Cell marginLeft={5} width={nameWidth} tone="dim">
        parameter
      </Cell>
      {hasType && (
        <Cell width={10} paddingLeft={1} tone="dim">
          type
        </Cell>
      )}
      <Cell width={11} paddingLeft={1} tone="dim">
        rule
      </Cell>
      <Cell grow tone="dim">
        value
      </Cell>
      <Cell marginLeft={1} tone="dim">
        tokens
      </Cell>
    </>
  );
}

interface ParameterCellsProps extends ParameterLayout {
  tool: EditedTool;
  parameter: ToolParameter;
  /** By the agent's name for each parameter. */
  tokens: Map<string, number> | undefined;
}

const RULE_NAMES = { omit: "hidden", constant: "fixed", default: "default", passthrough: "described" };

function nameRule(rule: MappingRule | undefined, isRenamed: boolean): string | undefined {
  return rule?.type === "passthrough" && isRenamed ? "renamed" : rule && RULE_NAMES[rule.type];
}

function ParameterCells({ tool, parameter, tokens, nameWidth, hasType }: ParameterCellsProps): ReactNode {
  const { name, isRequired, schema } = parameter;
  const { definition, written, entry } = tool.preview;
  const rule = tool.ruleOf(name);
  const shown = tool.shownNameOf(name);
  const isInSchema = shown !== undefined && Object.hasOwn(asObject(definition.inputSchema.properties), shown);
  const isSeen = entry.inputSchema ? isInSchema : shown !== undefined;
  const allowed = tool.allowRulesOf(name).map(summarizeAllowRule).join(" and ");
  const isRenamed = shown !== undefined && shown !== name;
  const ownDescription = rule && "source" in rule ? rule.description : undefined;
  const about = isSeen ? (ownDescription ?? String(schema.description ?? "")) : rule?.type === "omit" ? "not sent" : "";
  return (
    <>
      <Checkbox state={isSeen ? "x" : " "} />
      <Cell width={nameWidth} tone={isSeen ? "plain" : "dim"}>{`${name}${isRequired ? "*" : ""}`}</Cell>
      {hasType && (
        <Cell width={10} paddingLeft={1} tone="dim">
          {formatType(parameter)}
        </Cell>
      )}
      <Cell width={11} paddingLeft={1} tone={rule || allowed ? "warn" : "dim"}>
        {nameRule(rule, isRenamed) ?? (allowed ? "allow" : "as is")}
      </Cell>
      <Cell grow>
        {allowed && `${allowed}  `}
        {isRenamed && `→ ${shown}  `}
        {rule && "json" in rule && `${formatRuleValue(rule, written, name)}  `}
        <Text tone={ownDescription === undefined ? "dim" : "plain"}>{about}</Text>
      </Cell>
      <Cell tone="dim">{formatFigure(isInSchema ? tokens?.get(shown) : 0).padStart(5)}</Cell>
    </>
  );
}
