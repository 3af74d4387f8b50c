import { Box } from "ink";
import type { ReactNode } from "react";
import { KeyHint } from "../components/bars.tsx";
import { Dialog } from "../components/dialog.tsx";
import { useClose, useCloseWhen, useIsOtherGroup } from "../components/hooks.ts";
import { ScrollView } from "../components/scroll-view.tsx";
import { toRows } from "../components/text.tsx";
import { bindingsOf, type KeyActions } from "../keymap.ts";
import type { Admin } from "../state/admin.ts";

/** Asks a question. Any answer closes the dialog, and Esc closes it with no answer. */
export function ask(admin: Admin, title: string, text: string, answers: KeyActions): void {
  admin.open("dialog", <QuestionDialog title={title} text={text} answers={answers} />);
}

export function askYesOrNo(admin: Admin, title: string, text: string, yes: () => unknown): void {
  ask(admin, title, text, { yes, no: () => {} });
}

function QuestionDialog({ title, text, answers }: { title: string; text: string; answers: KeyActions }): ReactNode {
  const close = useClose();
  useCloseWhen(useIsOtherGroup());
  const closing = Object.entries(answers).map(([action, answer]) => [
    action,
    () => {
      close();
      return answer();
    },
  ]);
  const choices = bindingsOf(["question"]).filter(({ action }) => answers[action]);
  return (
    <Dialog title={title} place="question" actions={Object.fromEntries(closing)}>
      <ScrollView>{(width) => toRows(`\n${text}`, width)}</ScrollView>
      <Box flexDirection="column" flexShrink={0} padding={1}>
        {choices.map((binding) => (
          <KeyHint key={binding.action} binding={binding} />
        ))}
      </Box>
    </Dialog>
  );
}
