import { describeDiagnostic } from "../../config/document.ts";
import type { Diagnostic } from "../../config/model.ts";
import { plural } from "../../system/printable.ts";
import type { Admin } from "../admin.ts";
import { TextSheet } from "../sheets/sheet.ts";
import { dim, type Line, span, wrap } from "../widgets/text.ts";

function problemsOf({ session: { config, compiled, unreadable } }: Admin): Diagnostic[] {
  return [...(unreadable ? [unreadable.fault] : []), ...config.diagnostics, ...compiled.diagnostics];
}

/** What stands in the status line while there is nothing else to say. */
export function notice(admin: Admin): Line {
  const { compiled, config, group } = admin.session;
  const withheld = [...compiled.unavailable.values()].filter(({ cause }) => cause === "withheld").length;
  const { length } = problemsOf(admin);
  if (group.faults.length > 0) return [span(" ✗ This group has a fault, and cannot be served. ! shows it.", "bad")];
  if (withheld > 0) return [span(` The lock withholds ${plural(withheld, "changed tool")}. L reviews that.`, "warn")];
  if (length > 0)
    return [span(` ${plural(length, "problem")} in the config. ! shows ${length > 1 ? "them" : "it"}.`, "warn")];
  const isUncurated = group.builtIn && config.groups.size === 1 && config.backends.size > 0;
  return isUncurated ? [dim(` "${group.name}" has everything. 1 then n starts a group of your own.`)] : [];
}

export function showProblems(admin: Admin): void {
  const problems = problemsOf(admin).slice(0, 200);
  const lines = (width: number): Line[] =>
    problems.flatMap((problem) => {
      const isError = problem.severity === "error";
      const text = wrap(describeDiagnostic(problem), width - 2);
      return text.map((line, i) => [i > 0 ? "  " : span(isError ? "✗ " : "! ", isError ? "bad" : "warn"), ...line]);
    });
  const none = (): Line[] => [[dim("The config and this group have no problems.")]];
  admin.open(new TextSheet(admin, "Problems", problems.length > 0 ? lines : none).widen());
}
