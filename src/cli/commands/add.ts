import { addTools, qualifiedName, refText, writtenGroup } from "../../config/group-edits.ts";
import { loadConfig } from "../../config/load.ts";
import { matchesPattern } from "../../config/patterns.ts";
import { groupsFile } from "../../config/sources.ts";
import { ProxyError } from "../../system/error.ts";
import { carryOut, checkServer, editedFolder, loadForEditing, parseToolRef, warn } from "../editing.ts";
import { type GlobalOptions, locationOf } from "../location.ts";

export async function run(name: string, tools: string[], options: GlobalOptions): Promise<void> {
  if (!name.trim()) throw new ProxyError("usage", "A group needs a name.");
  const location = locationOf(options);
  const config = loadForEditing(location);
  const servers = new Set(config.backends.keys());
  const refs = tools.map((tool) => parseToolRef(tool, servers));
  for (const ref of refs) checkServer(ref, servers);

  await carryOut(groupsFile(editedFolder(location)), (root) => {
    if (location.projectDir && !writtenGroup(root, name) && config.groups.get(name)?.builtIn === false)
      warn(`With --project, this new group takes the place of your own "${name}".`);
    return addTools(root, name, refs);
  });

  const exclusions = loadConfig(location).groups.get(name)?.excludeTools ?? [];
  for (const ref of refs) {
    const names = [qualifiedName(ref), ref.originalName].map((text) => text.toLowerCase());
    const exclusion = exclusions.find((pattern) => names.some((text) => matchesPattern(pattern.toLowerCase(), text)));
    if (exclusion) warn(`${refText(ref)} stays hidden by "${exclusion}" in "excludeTools".`);
    else if (config.backends.get(ref.serverName)?.enabled === false)
      warn(`${refText(ref)} stays hidden while its backend is disabled.`);
  }
}
