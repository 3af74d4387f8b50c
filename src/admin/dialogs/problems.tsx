import type { ReactNode } from "react";
import { describeDiagnostic } from "../../config/document.ts";
import type { Diagnostic } from "../../config/model.ts";
import { Dialog } from "../components/dialog.tsx";
import { formatRest } from "../components/figures.ts";
import { useAdmin } from "../components/hooks.ts";
import { ScrollView } from "../components/scroll-view.tsx";
import { Cell, Text, toRows, wrapText } from "../components/text.tsx";
import { summarizeServer } from "../state/servers.ts";
import type { AdminSession } from "../state/session.ts";

const MAX_LISTED = 200;

/** What is wrong with the config and the current group, and each server that has failed. */
export function listProblems({ config, compiled, unreadable, runtime }: AdminSession): Diagnostic[] {
  // A server whose entry is broken is among the config's diagnostics already.
  const failures = [...runtime.backends.values()]
    .filter(({ state, config: { launch } }) => state.kind === "failed" && launch.type !== "broken")
    .map(
      (backend): Diagnostic => ({
        severity: "error",
        message: `Server ${backend.config.name}: ${summarizeServer(backend).phrase}`,
      }),
    );
  return [...(unreadable ? [unreadable.fault] : []), ...failures, ...config.diagnostics, ...compiled.diagnostics];
}

export function ProblemsDialog(): ReactNode {
  const { session } = useAdmin();
  const withheld = session.rowStatus.withheld.map(
    ({ name }): Diagnostic => ({ severity: "warning", message: `The lock withholds ${name}. L shows why.` }),
  );
  const problems = [...listProblems(session), ...withheld];
  const rest = formatRest(problems.length, MAX_LISTED);
  const toProblemRows = (problem: Diagnostic, width: number): ReactNode[] =>
    wrapText(describeDiagnostic(problem), width - 2).map((row, y) => (
      <>
        <Cell width={2} tone={problem.severity === "error" ? "bad" : "warn"}>
          {y === 0 && (problem.severity === "error" ? "✗" : "!")}
        </Cell>
        <Text>{row}</Text>
      </>
    ));
  return (
    <Dialog title="Problems" width={116}>
      <ScrollView>
        {(width) =>
          problems.length > 0
            ? [
                ...problems.slice(0, MAX_LISTED).flatMap((problem) => toProblemRows(problem, width)),
                ...(rest ? toRows(rest, width, "dim") : []),
              ]
            : toRows("The config, the servers and this group have no problems.", width, "dim")
        }
      </ScrollView>
    </Dialog>
  );
}
