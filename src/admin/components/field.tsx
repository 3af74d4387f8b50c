import { Box } from "ink";
import { type ReactNode, useState } from "react";
import type { KeyActions } from "../keymap.ts";
import { type FieldValue, type FindSecrets, foldField, listEdits, typeInto } from "../state/field.ts";
import { useBoxSize, useScreenSize } from "./hooks.ts";
import { Text } from "./text.tsx";

export interface FieldState {
  value: FieldValue;
  /** The editing keys, for `useKeys`. */
  actions: KeyActions;
  type(text: string): unknown;
  set(value: FieldValue): unknown;
}

/** A text field's state. Later keys wait for a promise that `onChange` returns. */
export function useField(initial: FieldValue, onChange?: (text: string) => unknown, isMultiline = false): FieldState {
  const [value, setValue] = useState(initial);
  const set = (next: FieldValue): unknown => {
    setValue(next);
    return next.text === value.text || onChange?.(next.text);
  };
  const edits = Object.entries(listEdits(value, isMultiline));
  return {
    value,
    set,
    type: (typed) => set(typeInto(value, typed, isMultiline)),
    actions: Object.fromEntries(edits.map(([action, edit]) => [action, () => set(edit())])),
  };
}

interface FieldProps {
  field: FieldState;
  maxRows?: number;
  /** Shown while the field is empty. */
  placeholder?: string;
  findSecrets?: FindSecrets;
}

export function Field({ field: { value }, maxRows = 1, placeholder, findSecrets }: FieldProps): ReactNode {
  const { width, box } = useBoxSize();
  const { columns } = useScreenSize();
  return (
    <Box ref={box} flexDirection="column" flexGrow={1} flexBasis={0}>
      {foldField(value, width || columns, maxRows, findSecrets).map(({ before, marked, after }, y) => (
        <Text key={y}>
          {before}
          <Text tone="caret">{marked}</Text>
          {after}
          {value.text === "" && <Text tone="dim">{placeholder}</Text>}
        </Text>
      ))}
    </Box>
  );
}
