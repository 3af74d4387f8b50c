import type { Command } from "commander";
import { quote } from "shlex";
import { findWrittenGroup } from "../../config/group-edits.ts";
import { loadConfig } from "../../config/load.ts";
import type { Config, GroupConfig } from "../../config/model.ts";
import { readSourceFile } from "../../config/source-file.ts";
import { locateGroupsFile } from "../../config/sources.ts";
import type { Suggestion } from "../../reports/suggest.ts";
import type { Runtime } from "../../server/runtime.ts";
import type { UsageReport } from "../../server/usage/report.ts";
import { ProxyError } from "../../system/error.ts";
import { listSome, plural, toOneLine, withCommas } from "../../system/printable.ts";
import { formatExamples, toAction } from "../action.ts";
import { compileLive, withRuntime } from "../contact.ts";
import { saveEdits } from "../editing.ts";
import { resolveLocation } from "../location.ts";
import { formatHeadedTable, paint, print, printJson, printWarning, type ReportOptions } from "../output.ts";

export function declareSuggest(program: Command): void {
  program
    .command("suggest")
    .summary("propose the lean group that the usage record supports")
    .description("Propose a group of only the tools that were called, without the optional parameters that never were.")
    .argument("<group>")
    .option("--write <new group>", "save the proposal as a new group")
    .option("--json", "print JSON")
    .addHelpText("after", formatExamples("mcp-proxy suggest all", "mcp-proxy suggest all --write lean"))
    .action(toAction(run));
}

const DAY_MS = 86_400_000;
/** With fewer calls than this, an unused parameter is weak evidence, and the report says so. */
const FEW_CALLS = 5;

function describeEvidence({ calls, firstCalled, lastCalled }: UsageReport): string {
  if (!firstCalled || !lastCalled) return "no calls";
  const days = Math.floor((Date.parse(lastCalled) - Date.parse(firstCalled)) / DAY_MS) + 1;
  return `${plural(calls, "call")} over ${plural(days, "day")}, since ${firstCalled.slice(0, 10)}`;
}

async function formatSuggestion(suggestion: Suggestion, report: UsageReport): Promise<string[]> {
  const { kept, dropped, tokensBefore, tokensAfter } = suggestion;
  const { formatPercent } = await import("../../reports/usage.ts");
  const rows = kept.map(({ route, calls, omitted, tokens }) => [
    toOneLine(route.name),
    withCommas(calls),
    `~${withCommas(tokens)}`,
    toOneLine(omitted.join(", ")) + (omitted.length > 0 && calls < FEW_CALLS ? paint("yellow", " (few calls)") : ""),
  ]);
  const drop = toOneLine(`Drop ${plural(dropped.length, "tool")} never called: ${listSome(dropped, 10)}`);
  const saved = tokensBefore - tokensAfter;
  return [
    `Evidence: ${describeEvidence(report)}.`,
    "",
    ...(await formatHeadedTable(["Keep", "calls", "tokens", "omit"], rows, "lrrl")),
    ...(dropped.length > 0 ? ["", drop] : []),
    "",
    `~${withCommas(tokensBefore)} -> ~${withCommas(tokensAfter)} tokens: saves ~${withCommas(saved)} (${formatPercent(saved, tokensBefore)}).`,
  ];
}

async function write(
  runtime: Runtime,
  suggestion: Suggestion,
  target: string,
  basis: string | undefined,
): Promise<void> {
  const { planSuggestionEdits } = await import("../../reports/suggest.ts");
  await saveEdits(locateGroupsFile(suggestion.group.dir), (root, text) => {
    if (text !== (basis ?? "") || findWrittenGroup(root, target))
      throw new ProxyError("config", "groups.json changed meanwhile. Run this again.");
    return planSuggestionEdits(suggestion, text, target);
  });
  const { copyLock } = await import("../../reports/lock-diff.ts");
  const config = loadConfig(runtime.config.location);
  await copyLock({ config, catalogOf: runtime.catalogOf }, suggestion.group, config.groups.get(target) as GroupConfig);
}

function checkTarget(config: Config, target: string): void {
  if (!target.trim()) throw new ProxyError("usage", "A group needs a name.");
  if (config.groups.has(target))
    throw new ProxyError("config", `There is a group "${target}" already.`, { hint: "Give --write a new name." });
}

function warnOfLeftOut({ untouched }: Suggestion, { unlisted }: UsageReport): void {
  for (const { server, originalName } of unlisted) {
    if (untouched.some((entry) => entry.serverName === server && entry.originalName === originalName)) continue;
    printWarning(`${server}/${originalName} was called, but the group does not list it now, so it is left out.`);
  }
}

function toProposal({ kept, dropped, tokensBefore, tokensAfter }: Suggestion, written: string | undefined): object {
  const keep = kept.map(({ route: { name, server, original }, ...rest }) => {
    return { name, server, originalName: original.name, ...rest };
  });
  return { keep, drop: dropped, tokensBefore, tokensAfter, written };
}

async function run(group: string, options: ReportOptions & { write?: string }): Promise<void> {
  const { buildUsageReport } = await import("../../server/usage/report.ts");
  const { MIN_CALLS, suggest } = await import("../../reports/suggest.ts");
  return withRuntime(resolveLocation(options), async (runtime) => {
    const { config } = runtime;
    const { write: target } = options;
    if (target !== undefined) checkTarget(config, target);
    const basis = readSourceFile(locateGroupsFile(config.groups.get(group)?.dir ?? config.location.dir)).text;
    const compiled = await compileLive(runtime, [group]);
    const report = buildUsageReport(runtime, compiled);
    const suggestion = suggest(compiled, report);
    if (suggestion && target !== undefined) await write(runtime, suggestion, target, basis);
    if (!suggestion && target !== undefined) process.exitCode = 1;
    if (suggestion) warnOfLeftOut(suggestion, report);

    if (options.json) {
      const { calls, firstCalled, lastCalled } = report;
      const proposal = suggestion ? toProposal(suggestion, target) : null;
      printJson({ group, evidence: { calls, firstCalled, lastCalled, needed: MIN_CALLS }, proposal });
    } else if (!suggestion) {
      const needed = `A suggestion takes at least ${MIN_CALLS} calls to the tools it lists.`;
      print(toOneLine(`Too little evidence for "${group}": ${describeEvidence(report)}. ${needed}`));
    } else {
      const next =
        target === undefined
          ? `Save it with: mcp-proxy suggest ${quote(group)} --write <new group>`
          : `Saved as "${target}". Serve it with: mcp-proxy serve ${quote(target)}`;
      print(await formatSuggestion(suggestion, report), toOneLine(next));
    }
  });
}
