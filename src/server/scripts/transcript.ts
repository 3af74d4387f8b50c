import { takeStart } from "../../system/excerpt.ts";
import { plural } from "../../system/printable.ts";

const MAX_REPORTED_TOOLS = 30;
const MAX_REPORTED_LOG_CHARS = 4000;
const NO_VALUE = "The script returned nothing. Its code is a function's body: await each call, and return a value.";
const OPEN_CALLS = "The script ended with calls still open. Await each call: forEach does not wait, and for…of does.";

export type CallEnding = "ok" | "failed" | "refused";

interface ToolHistory extends Record<CallEnding | "open", number> {
  shapes: string[];
}

function describeHistory(name: string, { ok, failed, refused, open, shapes }: ToolHistory): string {
  const parts = [
    ok > 0 && `${plural(ok, "call")} succeeded${shapes.length > 0 ? `, giving ${shapes.join(" or ")}` : ""}`,
    failed > 0 && `${plural(failed, "call")} failed`,
    refused > 0 && `${plural(refused, "call")} refused`,
    open > 0 && `${plural(open, "call")} cancelled while open, perhaps after taking effect`,
  ];
  return `- ${name}: ${parts.filter(Boolean).join("; ")}`;
}

/** What one script has logged and called, and the text of its result that is made from that. */
export class Transcript {
  readonly logs: string[] = [];
  private readonly tools = new Map<string, ToolHistory>();

  noteCall(name: string): void {
    this.historyOf(name).open++;
  }

  noteEnding(name: string, ending: CallEnding): void {
    const history = this.historyOf(name);
    history.open--;
    history[ending]++;
  }

  noteShape(name: string, shape: string): void {
    this.historyOf(name).shapes.push(shape);
  }

  /**
   * The result's texts. A script such as `list.forEach(async …); return "done"` succeeds with its work undone, and gets a
   * warning. That is a text of its own, so that the script's value can still be parsed.
   */
  describeSuccess(value: string | undefined, uncaught: string[]): string[] {
    const output = value === undefined ? this.logs : [...this.logs, value];
    const report = (warnings: string[]): string => [...warnings, ...this.describeCalls()].join("\n");
    if (output.length === 0) return [report([NO_VALUE, ...uncaught])];
    const hasOpenCalls = [...this.tools.values()].some(({ open }) => open > 0);
    const warnings = hasOpenCalls ? [...uncaught, OPEN_CALLS] : uncaught;
    return warnings.length > 0 ? [output.join("\n"), report(warnings)] : [output.join("\n")];
  }

  /** Lists the calls that ran and their results' shapes, which the agent needs to write its next script. */
  describeFailure(headline: string[]): string {
    const logged = this.logs.join("\n");
    const shown = takeStart(logged, MAX_REPORTED_LOG_CHARS);
    const logs = logged ? ["Logged:", shown.length < logged.length ? `${shown}…` : shown] : [];
    return [...headline, ...this.describeCalls(), ...logs].join("\n");
  }

  private describeCalls(): string[] {
    if (this.tools.size === 0) return ["No tool was called."];
    const lines = Array.from(this.tools, ([name, history]) => describeHistory(name, history));
    const more = lines.splice(MAX_REPORTED_TOOLS).length;
    return ["Calls made, which are not undone:", ...lines, ...(more > 0 ? [`- and ${plural(more, "more tool")}`] : [])];
  }

  private historyOf(name: string): ToolHistory {
    const history = this.tools.get(name) ?? { ok: 0, failed: 0, refused: 0, open: 0, shapes: [] };
    this.tools.set(name, history);
    return history;
  }
}
