import { describeDiagnostic } from "../../config/document.ts";
import type { Diagnostic, GroupConfig } from "../../config/model.ts";
import type { CompiledGroup } from "../../middleware/group.ts";
import type { Hub } from "../../middleware/hub.ts";
import { readGuard } from "../../middleware/lock/guard.ts";
import { reviewCompiled, reviewEntries } from "../../middleware/review-group.ts";
import { View } from "../../middleware/view.ts";
import { LIST_NAMES } from "../../protocol/catalog.ts";
import { oneLine, plural, printable, withCommas } from "../../system/printable.ts";
import { contactBackends, withHub } from "../contact.ts";
import { locationOf } from "../location.ts";
import { groupsInScope } from "../locking.ts";
import { paint, print, printJson, type ReportOptions } from "../output.ts";

interface Options extends ReportOptions {
  live?: boolean;
  maxTokens?: number;
}

function error(message: string): Diagnostic {
  return { severity: "error", message };
}

async function askBackends(hub: Hub): Promise<Diagnostic[]> {
  // A faulty entry has its diagnostic already.
  const names = [...hub.config.backends.values()]
    .filter(({ launch }) => launch.type !== "broken")
    .map(({ name }) => name);
  const failures = await contactBackends(hub, names, "always");
  const leftOut = names.flatMap((name) =>
    LIST_NAMES.flatMap((list) => hub.catalogOf(name)?.problems[list] ?? []).map(
      (problem): Diagnostic => ({ severity: "warning", message: `Backend "${name}": ${problem}` }),
    ),
  );
  return [...[...failures.values()].map(error), ...leftOut];
}

async function checkBudget(
  hub: Hub,
  group: GroupConfig,
  compiled: CompiledGroup,
  maxTokens: number,
): Promise<Diagnostic[]> {
  const unlisted = [...compiled.serversByTopic.tools].filter((server) => !hub.catalogOf(server));
  if (unlisted.length > 0) {
    return [
      error(
        `Group "${group.name}": its cost is not known without the lists of ${unlisted.join(", ")}, which --live asks for.`,
      ),
    ];
  }
  const { costByMode } = await import("../../middleware/exposure/cost.ts");
  const tokens = costByMode(compiled)[group.exposure];
  return tokens > maxTokens
    ? [error(`Group "${group.name}" costs ~${withCommas(tokens)} tokens, over the limit of ${withCommas(maxTokens)}.`)]
    : [];
}

async function findAll(hub: Hub, { live, maxTokens }: Options): Promise<Diagnostic[]> {
  const { config } = hub;
  const found = [config.diagnostics, readGuard(config.location).faults.map(error), live ? await askBackends(hub) : []];
  const inScope = groupsInScope(config);
  for (const group of config.groups.values()) {
    found.push([...reviewEntries(group)]);
    if (group.faults.length > 0) continue;
    const { compiled } = new View(hub, [group.name]);
    // Without --live only snapshots are at hand, and an old one must not fail the config.
    const fromLists = [...compiled.diagnostics, ...reviewCompiled(compiled)];
    found.push(live ? fromLists : fromLists.map((each): Diagnostic => ({ ...each, severity: "warning" })));
    const hasBudget = maxTokens !== undefined && inScope.includes(group) && (!group.builtIn || inScope.length === 1);
    if (hasBudget) found.push(await checkBudget(hub, group, compiled, maxTokens));
  }
  return [...new Map(found.flat().map((diagnostic) => [describeDiagnostic(diagnostic), diagnostic])).values()];
}

export function run(options: Options): Promise<void> {
  return withHub(locationOf(options), async (hub) => {
    const diagnostics = await findAll(hub, options);
    const errors = diagnostics.filter(({ severity }) => severity === "error").length;
    if (errors > 0) process.exitCode = 1;
    if (options.json) return printJson({ valid: errors === 0, diagnostics });
    for (const { severity, at, message } of diagnostics) {
      const label = paint(severity === "error" ? "red" : "yellow", `${severity}:`);
      print(`${at ? `${oneLine(at)}: ` : ""}${label} ${printable(message).replaceAll("\n", "\n  ")}`);
    }
    const { backends, groups } = hub.config;
    const size = `${plural(backends.size, "backend")}, ${plural([...groups.values()].filter((group) => !group.builtIn).length, "group")}`;
    const warnings = plural(diagnostics.length - errors, "warning");
    print(errors > 0 ? `${plural(errors, "error")}, ${warnings}.` : `The config is valid: ${size}, ${warnings}.`);
  });
}
