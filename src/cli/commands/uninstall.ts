import type { Command } from "commander";
import { findClientById } from "../../config/clients/table.ts";
import { toOneLine } from "../../system/printable.ts";
import { formatExamples, toAction } from "../action.ts";
import { addClientOptions, type ClientOptions, printChange, printOutcome } from "../client-change.ts";
import { resolveLocation } from "../location.ts";
import { print, printJson, printWarning } from "../output.ts";

export function declareUninstall(program: Command): void {
  addClientOptions(program.command("uninstall"), "every one that has the groups")
    .summary("take groups out of a client")
    .description("Take groups out of a client, and put back the entries that install --replace took out.")
    .argument("<group...>", "the groups, as they were given to install")
    .addHelpText("after", formatExamples("mcp-proxy uninstall triage --client cursor"))
    .action(toAction(run));
}

async function run(groups: string[], options: ClientOptions): Promise<void> {
  const { applyUninstall, isNothingToUndo, planUninstall } = await import("../../config/clients/uninstall.ts");
  const client = findClientById(options.client);
  const plan = planUninstall([...new Set(groups)], client, options.scope, resolveLocation(options));
  const { target, names, restored, blocked, otherScopes, diff } = plan;
  const changed = !isNothingToUndo(plan);
  const backups = changed && !options.dryRun ? await applyUninstall(plan) : undefined;

  for (const name of blocked)
    printWarning(
      `"${name}" was not put back, because another entry has its name. Rename that one, and uninstall again.`,
    );
  for (const name of plan.staying)
    printWarning(
      `"${name}" still serves ${plan.groups.join("-")}. Its name is not one that install gave, so remove it by hand.`,
    );
  for (const sentence of plan.dropped) printWarning(`Not carried back: ${sentence}`);
  for (const scope of otherScopes)
    printWarning(
      `${client.title} still has ${plan.groups.join("-")} in its ${scope} scope. Uninstall without --scope.`,
    );
  for (const { groups, file, project, replaced } of plan.similar) {
    const taken = replaced.length > 0 ? `, which took out ${replaced.map(({ path }) => path.at(-1)).join(", ")}` : "";
    printWarning(`On record is "install ${groups.join(" ")}" for ${project ?? file}${taken}.`);
  }
  if (options.json) {
    const { dryRun = false } = options;
    const effects = { entries: names, restored, blocked, otherScopes };
    printJson({
      client: client.id,
      file: target.path,
      dryRun,
      changed,
      ...effects,
      backup: backups?.[0],
      otherBackups: backups?.slice(1),
      diff,
    });
  } else if (changed) {
    printChange(plan);
    const back = restored.length > 0 ? `, and put back ${restored.join(", ")}` : "";
    printOutcome(
      `Took ${plan.groups.join("-")} out of ${client.title}${back}. Restart it to finish.`,
      backups,
      options,
    );
  } else print(toOneLine(`${plan.groups.join("-")} is not installed in ${target.path}. Nothing was changed.`));
}
