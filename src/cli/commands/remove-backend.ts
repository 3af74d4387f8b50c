import type { Command } from "commander";
import { quote } from "shlex";
import { listExclusions } from "../../config/backends.ts";
import { ConfigDocument } from "../../config/document.ts";
import { planBackendRemoval } from "../../config/group-edits.ts";
import { loadConfig } from "../../config/load.ts";
import { createUnknownNameError } from "../../config/select-groups.ts";
import { layersOf, locateBackendsFile, locateGroupsFile, readSources } from "../../config/sources.ts";
import { ProxyError } from "../../system/error.ts";
import { asObject } from "../../system/json.ts";
import { formatExamples, toAction } from "../action.ts";
import { findEditedFolder, loadForEditing, saveEditPlan, warnOfBrokenClients } from "../editing.ts";
import { type GlobalOptions, resolveLocation } from "../location.ts";
import { printWarning } from "../output.ts";

export function declareRemoveBackend(program: Command): void {
  program
    .command("remove-backend")
    .summary("remove a server")
    .description("Remove a backend. Groups keep their entries for it, rules and all, unless --prune is given.")
    .argument("<name>")
    .option("--prune", "also remove the groups' entries that name it, even when the backend is gone already")
    .addHelpText("after", formatExamples("mcp-proxy remove-backend search", "mcp-proxy remove-backend search --prune"))
    .action(toAction(run));
}

async function run(name: string, options: GlobalOptions & { prune?: boolean }): Promise<void> {
  const location = resolveLocation(options);
  const folder = findEditedFolder(location);
  const { backends } = await loadForEditing(location);
  const groupsNamingIt = (): string[] =>
    layersOf(readSources(location)).flatMap(({ groups }) => [
      ...planBackendRemoval(new ConfigDocument(groups).root, name).keys(),
    ]);

  if (backends.has(name))
    await saveEditPlan(locateBackendsFile(folder), (root) => {
      if (location.projectDir && !Object.hasOwn(asObject(root.mcpServers), name))
        throw new ProxyError(
          "config",
          `The backend "${name}" is your own, not the project's. Run this without --project.`,
        );
      const hidden = listExclusions(name, asObject(root.mcpServers)[name]);
      const notes = [`Removed the backend "${name}".`];
      if (hidden.length > 0) notes.push(`Its entry excluded ${hidden.join(", ")}. A new one of that name will not.`);
      return { edits: [{ op: "remove", path: ["mcpServers", name] }], notes };
    });
  else if (!options.prune || groupsNamingIt().length === 0)
    throw createUnknownNameError("backend", name, backends.keys(), location);

  if (options.prune)
    await saveEditPlan(locateGroupsFile(folder), (root) => {
      const removals = [...planBackendRemoval(root, name)];
      const notes = removals.map(
        ([group, { length }]) => `Removed ${length === 1 ? "its entry" : `its ${length} entries`} from "${group}".`,
      );
      return { edits: removals.flatMap(([, edits]) => edits), notes };
    });

  const groups = groupsNamingIt();
  if (loadConfig(location).backends.has(name))
    return printWarning(`Your own backend "${name}" now takes the place of the project's.`);
  await warnOfBrokenClients(location, ({ backend }) => backend === name, "install --per-backend");
  if (groups.length > 0)
    printWarning(
      `Entries in "${groups.join('", "')}" still name it. They are kept, but serve nothing until it is added again. ` +
        `To remove them: mcp-proxy remove-backend ${quote(name)} --prune`,
    );
}
