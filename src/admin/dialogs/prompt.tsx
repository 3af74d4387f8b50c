import { Box } from "ink";
import { type ReactNode, useState } from "react";
import { explain } from "../../system/error.ts";
import { Field, useField } from "../components/field.tsx";
import { useAdmin, useClose, useIsOtherGroup, useKeys, useScreenSize } from "../components/hooks.ts";
import { Pane } from "../components/pane.tsx";
import { Cell } from "../components/text.tsx";
import type { Admin } from "../state/admin.ts";
import { editText } from "../state/external-editor.ts";
import { type FieldValue, type FindSecrets, selectAll } from "../state/field.ts";

export interface PromptOptions<Value> {
  label: string;
  /** The value as it is now. Left unchanged, it is not applied, since reading it back could respell or drop it. */
  text?: string;
  /** What the field starts with when there is no `text`. */
  suggestion?: string;
  placeholder?: string;
  /** The ending of its file in $EDITOR. With one, the field takes several lines. */
  extension?: string;
  /** A field with secrets is never handed to $EDITOR, which would show them. */
  findSecrets?: FindSecrets;
  /** Runs after each key, and throws to say what is wrong with the text. */
  read(text: string): Value | Promise<Value>;
  /** Runs once the prompt has closed. If it throws, the prompt comes back with its text. */
  apply(value: Value): unknown;
  onClose?(): void;
}

interface RefusedInput {
  typed: FieldValue;
  problem: string;
}

const MAX_ROWS = 8;

/** Asks for a text at the bottom of the screen. */
export function prompt<Value>(admin: Admin, options: PromptOptions<Value>, failed?: RefusedInput): void {
  admin.open("prompt", <Prompt options={options} failed={failed} />, options.onClose);
}

function Prompt<Value>({ options, failed }: { options: PromptOptions<Value>; failed?: RefusedInput }): ReactNode {
  const { label, text, suggestion = "", placeholder, extension, findSecrets, read, apply } = options;
  const admin = useAdmin();
  const close = useClose();
  const { columns, rows } = useScreenSize();
  const [problem, setProblem] = useState(failed?.problem);
  const isOtherGroup = useIsOtherGroup();
  // The prompt refuses and stays open, because closing it would turn the rest of the typing into commands.
  const readForGroup = (typed: string): Value | Promise<Value> => {
    if (isOtherGroup) throw new Error("Another group is open now, because groups.json changed on disk. esc cancels.");
    return read(typed);
  };
  const check = async (typed: string): Promise<void> => {
    try {
      await readForGroup(typed);
      setProblem(undefined);
    } catch (error) {
      setProblem(typed === "" ? undefined : explain(error));
    }
  };
  const field = useField(failed?.typed ?? selectAll(text ?? suggestion), check, extension !== undefined);
  const submit = async (): Promise<void> => {
    if (field.value.text === text) {
      close();
      return admin.say("Nothing changed.");
    }
    let value: Value;
    try {
      value = await readForGroup(field.value.text);
    } catch (error) {
      return setProblem(explain(error));
    }
    close();
    try {
      await apply(value);
    } catch (error) {
      prompt(admin, options, { typed: field.value, problem: explain(error) });
    }
  };
  const editExternally = async (): Promise<unknown> => {
    const edited = await editText(admin, field.value.text, extension ?? "txt");
    return field.set({ text: edited, caret: edited.length, isSelected: false });
  };
  useKeys({
    places: ["field"],
    type: field.type,
    actions: { ...field.actions, apply: submit, cancel: close, external: findSecrets ? undefined : editExternally },
  });

  const input = (
    <Field field={field} maxRows={Math.min(MAX_ROWS, rows - 9)} placeholder={placeholder} findSecrets={findSecrets} />
  );
  const fitsBesideLabel = extension === undefined && label.length + Math.max(16, field.value.text.length) + 5 < columns;
  return (
    <>
      {problem && <Cell paddingX={1} maxHeight={3} overflowY="hidden" tone="bad" wrap="wrap">{`✗ ${problem}`}</Cell>}
      {fitsBesideLabel ? (
        <Box paddingX={1} gap={1}>
          <Cell tone="title">{`${label}:`}</Cell>
          {input}
        </Box>
      ) : (
        <Pane title={label} isFocused>
          <Box paddingX={1}>{input}</Box>
        </Pane>
      )}
    </>
  );
}

/** Reads a name that nothing of this kind has yet. */
export function readFreeName(text: string, kind: string, isTaken: (name: string) => boolean): string {
  const name = text.trim();
  if (!name) throw new Error(`A ${kind} needs a name.`);
  if (isTaken(name)) throw new Error(`There is a ${kind} named "${name}" already.`);
  return name;
}
