import { ProxyError } from "../system/error.ts";
import { asObject } from "../system/json.ts";
import { didYouMean } from "../system/nearest.ts";
import { ConfigDocument, describeDiagnostic } from "./document.ts";
import type { Config, ConfigLocation, Diagnostic, GroupConfig } from "./model.ts";
import { findProjectFolder } from "./project-folder.ts";
import { readSourceFile } from "./source-file.ts";
import { locateBackendsFile, locateGroupsFile } from "./sources.ts";

function throwFaults(faults: Diagnostic[]): void {
  if (faults.length > 0) throw new ProxyError("config", [...new Set(faults)].map(describeDiagnostic).join("\n"));
}

/** The file of the project around `cwd`, if it defines the name. */
function findProjectFile(kind: "group" | "backend", name: string, cwd: string): string | undefined {
  try {
    const file = (kind === "group" ? locateGroupsFile : locateBackendsFile)(findProjectFolder(cwd));
    const { groups, mcpServers } = new ConfigDocument(readSourceFile(file)).root;
    return Object.hasOwn(asObject(kind === "group" ? groups : mcpServers), name) ? file : undefined;
  } catch {
    // `--project` could not read that folder either.
    return undefined;
  }
}

/** With the config's `location`, it also tells of a name that only `--project` would bring in. */
export function createUnknownNameError(
  kind: "group" | "backend",
  name: string,
  known: Iterable<string>,
  location?: ConfigLocation,
): ProxyError {
  const file = location && !location.projectDir && findProjectFile(kind, name, location.cwd);
  if (file)
    return new ProxyError("config", `There is no ${kind} "${name}".`, { hint: `It is in ${file}. Add --project.` });
  const names = [...known];
  const hint = names.length > 0 ? `The ${kind}s are: ${names.join(", ")}` : undefined;
  return new ProxyError("config", `There is no ${kind} "${name}".${didYouMean(name, names)}`, { hint });
}

/** The named groups in order, each once. Throws when one is unknown or cannot be served. */
export function selectGroups(config: Config, names: string[]): GroupConfig[] {
  const groups = [...new Set(names)].map((name) => {
    const group = config.groups.get(name);
    if (group) return group;
    // A file that did not parse is the likelier cause, so it is reported first.
    throwFaults(config.faults);
    throw createUnknownNameError("group", name, config.groups.keys(), config.location);
  });
  throwFaults(groups.flatMap((group) => group.faults));
  return groups;
}
