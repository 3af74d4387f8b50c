import { type Command, Option } from "commander";
import { describeDiagnostic } from "../../config/document.ts";
import type { Exposure } from "../../config/model.ts";
import { EXPOSURES } from "../../config/schema.ts";
import { qualifyName } from "../../groups/exposure/visibility.ts";
import { toOneLine } from "../../system/printable.ts";
import { formatExamples, toAction } from "../action.ts";
import { compileLive, withRuntime } from "../contact.ts";
import { resolveLocation } from "../location.ts";
import { print, printJson, printWarning, type ReportOptions } from "../output.ts";

export function declareDescribeGroup(program: Command): void {
  program
    .command("describe-group")
    .summary("show groups as the agent sees them, with token costs")
    .option("--json", "print JSON")
    .description(
      "Show each tool as the agent sees it, its tokens before and after, the cost of each mode, and fallback chains.",
    )
    .argument("<group...>", "merged as serve would merge them")
    .addOption(new Option("--exposure <mode>", "show this mode in place of the group's own").choices(EXPOSURES))
    .addOption(new Option("--names", "print only each tool's <server>/<tool>, as add takes it").conflicts("json"))
    .addHelpText(
      "after",
      formatExamples("mcp-proxy describe-group all", "mcp-proxy describe-group triage --exposure compact"),
    )
    .action(toAction(run));
}

async function run(groups: string[], options: ReportOptions & { exposure?: Exposure; names?: boolean }): Promise<void> {
  return withRuntime(resolveLocation(options), async (runtime) => {
    const compiled = await compileLive(runtime, groups);
    for (const diagnostic of compiled.diagnostics) printWarning(describeDiagnostic(diagnostic));
    if (options.names) return print(Array.from(compiled.tools.values(), (route) => toOneLine(qualifyName(route))));
    const { describeGroup } = await import("../../reports/describe.ts");
    const described = describeGroup(compiled, runtime.catalogOf, options.exposure);
    if (options.json) return printJson(described, compiled.exactNumbers);
    const { formatGroup } = await import("../group-text.ts");
    print(formatGroup(described));
  });
}
