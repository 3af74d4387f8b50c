import { Option } from "commander";
import {
  fillHeaders,
  type HeaderValues,
  isValidValue,
  listCallerHeaders,
  listMissingHeaders,
} from "../config/caller-headers.ts";
import { markHeader } from "../config/late-values.ts";
import type { Config, GroupConfig } from "../config/model.ts";
import { selectGroups } from "../config/select-groups.ts";
import { GroupServer } from "../server/group-server.ts";
import type { Runtime } from "../server/runtime.ts";
import { ProxyError } from "../system/error.ts";
import { plural, toOneLine } from "../system/printable.ts";
import { registerCallerSecret } from "../system/secrets.ts";
import { collectRepeated } from "./action.ts";
import { expandHeaders } from "./backend-arguments.ts";
import { contactBackends } from "./contact.ts";
import { findEditedFolder } from "./editing.ts";
import { print, printJson, type ReportOptions } from "./output.ts";

/** What `lock` and `diff` cover when no group is named: with a project, only the project's groups. */
export function listGroupsInScope({ groups, location }: Config): GroupConfig[] {
  return [...groups.values()].filter((group) => group.dir === findEditedFolder(location));
}

/** The flags that `lock` and `diff` share. */
export interface LockOptions extends ReportOptions {
  header?: string[];
}

export function createHeaderOption(): Option {
  const help = "your own value for a backend's ${header:Name}; ${VAR} is expanded (repeatable)";
  return new Option("-H, --header <'Name: value'>", help).argParser(collectRepeated);
}

function readHeaderValues(config: Config, lines: string[]): HeaderValues {
  const taken = listCallerHeaders(config);
  const values: HeaderValues = new Map();
  for (const [name, value] of Object.entries(expandHeaders(lines, config.location))) {
    if (!taken.has(markHeader(name))) throw new ProxyError("usage", `No enabled backend uses \${header:${name}}.`);
    if (!isValidValue(value))
      throw new ProxyError("usage", `${name} needs a value of at most 8 KiB of printable ASCII.`);
    registerCallerSecret(value);
    values.set(markHeader(name), value);
  }
  return values;
}

function adviseHeaderFlags(server: string, names: string[]): string {
  const flags = names.map((name) => `--header '${name}: \${VARIABLE}'`).join(" ");
  return `Backend "${server}" lists its tools only with a caller's own key. Give yours with ${flags}.`;
}

/** Refreshes the lists of the groups' backends, since a snapshot may predate an update. Returns the failures. */
export async function refreshGroupBackends(
  runtime: Runtime,
  groups: GroupConfig[],
  { header = [] }: LockOptions,
): Promise<string[]> {
  const values = readHeaderValues(runtime.config, header);
  runtime.apply(fillHeaders(runtime.config, () => values));
  const servers = new Set(groups.flatMap((group) => new GroupServer(runtime, [group.name]).compiled.servers));
  const failures = await contactBackends(runtime, servers, "always");
  for (const [name, backend] of runtime.config.backends) {
    const missing = listMissingHeaders(backend, values);
    if (failures.has(name) && missing.length > 0) failures.set(name, adviseHeaderFlags(name, missing));
  }
  return [...failures.values()];
}

/** `--from` of `lock` and `usage`: gives the one named group what was stored under its old name. */
export async function moveFrom(config: Config, from: string, names: string[], { json }: ReportOptions): Promise<void> {
  const [group] = names.length === 1 ? selectGroups(config, names) : [];
  if (!group) throw new ProxyError("usage", "With --from, name the one group that was renamed.");
  if (config.groups.get(from)?.dir === group.dir)
    throw new ProxyError("config", `Group "${from}" still exists, so it keeps its lock and its usage.`);
  const { moveGroupRecords } = await import("../reports/move-group.ts");
  const { hadLock, calls } = await moveGroupRecords(config.location, from, group);
  const moved = [...(hadLock ? ["the lock"] : []), ...(calls > 0 ? [plural(calls, "recorded call")] : [])];
  if (moved.length === 0) throw new ProxyError("config", `No lock and no usage is stored for group "${from}".`);
  if (json) printJson({ from, to: group.name, lock: hadLock, calls });
  else print(toOneLine(`Moved ${moved.join(" and ")} from "${from}" to "${group.name}".`));
}
