import type { Command } from "commander";
import { isExact } from "../../config/entries.ts";
import { loadConfig } from "../../config/load.ts";
import type { GroupConfig } from "../../config/model.ts";
import { verifyConfig } from "../../groups/verify-config.ts";
import { plural, toOneLine } from "../../system/printable.ts";
import { toAction } from "../action.ts";
import { requireReadable } from "../contact.ts";
import { resolveLocation } from "../location.ts";
import { formatHeadedTable, paint, print, printJson, printWarning, type ReportOptions } from "../output.ts";

export function declareListGroups(program: Command): void {
  program
    .command("list-groups")
    .summary("list the groups")
    .option("--json", "print JSON")
    .description("List the groups. Nothing is started.")
    .action(toAction(run));
}

const DESCRIPTION_WIDTH = 60;

type GroupSummary = Pick<GroupConfig, "name" | "description" | "exposure" | "builtIn"> &
  Record<"tools" | "patterns" | "resources" | "prompts" | "faults", number>;

function summarize(group: GroupConfig): GroupSummary {
  const { name, description, exposure, builtIn, tools, resources, prompts } = group;
  const patterns = tools.filter((entry) => !isExact(entry)).length;
  const counts = { tools: tools.length - patterns, patterns, resources: resources.length, prompts: prompts.length };
  const faults = group.faults.length + tools.filter((entry) => entry.fault).length;
  return { name, description, exposure, builtIn, ...counts, faults };
}

function describeContents({ tools, patterns, resources, prompts, builtIn }: GroupSummary): string {
  if (builtIn) return "built in";
  const counts = Object.entries({ tool: tools, pattern: patterns, resource: resources, prompt: prompts });
  return counts.flatMap(([noun, count]) => (count > 0 ? plural(count, noun) : [])).join(", ") || "empty";
}

async function run(options: ReportOptions): Promise<void> {
  const { clipLine } = await import("../../system/columns.ts");
  const config = await verifyConfig(loadConfig(resolveLocation(options)));
  requireReadable(config);
  const groups = [...config.groups.values()].map(summarize);
  if (options.json) return printJson(groups);
  const rows = groups.map((group) => [
    toOneLine(group.name),
    describeContents(group) + (group.faults > 0 ? paint("red", ` (${plural(group.faults, "fault")})`) : ""),
    group.exposure,
    clipLine(toOneLine(group.description ?? ""), DESCRIPTION_WIDTH),
  ]);
  print(await formatHeadedTable(["Group", "Holds", "Exposure", "Description"], rows));
  if (groups.some((group) => group.faults > 0)) printWarning('"mcp-proxy validate" explains the faults.');
}
