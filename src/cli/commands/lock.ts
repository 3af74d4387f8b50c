import { type Command, Option } from "commander";
import { quote } from "shlex";
import type { Config, GroupConfig } from "../../config/model.ts";
import { selectGroups } from "../../config/select-groups.ts";
import { addScriptGroups } from "../../groups/compile/scripts.ts";
import { lockFile, readLock, updateLock } from "../../groups/lock/lock-file.ts";
import { readLockPolicy } from "../../groups/lock/policy.ts";
import { GroupServer } from "../../server/group-server.ts";
import type { Runtime } from "../../server/runtime.ts";
import { ProxyError } from "../../system/error.ts";
import { plural, toOneLine } from "../../system/printable.ts";
import { toAction } from "../action.ts";
import { requireReadable, withRuntime } from "../contact.ts";
import { resolveLocation } from "../location.ts";
import { createHeaderOption, type LockOptions, listGroupsInScope, moveFrom, refreshGroupBackends } from "../locking.ts";
import { print, printJson, printWarning, type ReportOptions } from "../output.ts";

export function declareLock(program: Command): void {
  program
    .command("lock")
    .summary("hold groups to the tool definitions that backends give now")
    .description(
      "Record the backends' definitions in groups.lock.json. A tool that changes later is withheld until you lock again.",
    )
    .argument("[group...]", "by default, every group")
    .addOption(createHeaderOption())
    .addOption(new Option("--remove", "unlock the groups instead").conflicts("from"))
    .option("--from <old name>", "give a renamed group the lock and the usage of its old name, accepting no change")
    .option("--json", "print JSON")
    .action(toAction(run));
}

/** The built-in group is locked only by name, when it is locked already, or when there is no other. */
function listDefaultGroups(config: Config): GroupConfig[] {
  const groups = listGroupsInScope(config);
  return groups.filter((group) => !group.builtIn || groups.length === 1 || readLock(group.dir).has(group.name));
}

async function unlock(config: Config, names: string[], options: ReportOptions): Promise<void> {
  if (names.length === 0) throw new ProxyError("usage", "Name the groups to unlock.");
  const locks = [...new Set(names)].map((name) => {
    // A lock can outlive its group, and the project's comes first.
    const dirs = [config.location.projectDir, config.groups.get(name)?.dir ?? config.location.dir];
    const dir = dirs.find((folder) => folder !== undefined && readLock(folder).has(name));
    if (dir === undefined) throw new ProxyError("config", `Group "${name}" is not locked.`);
    return { name, dir };
  });
  for (const { name, dir } of locks) {
    await updateLock(dir, (lock) => lock.delete(name));
    if (!options.json) print(toOneLine(`Unlocked "${name}".`));
  }
  if (options.json) printJson({ unlocked: names });
  const unlocked = names.flatMap((name) => config.groups.get(name) ?? []);
  for (const { name, dir } of addScriptGroups(config, unlocked))
    if (!names.includes(name) && readLock(dir).has(name))
      printWarning(
        `"${name}", whose tools a saved script calls, stays locked. To unlock it: mcp-proxy lock --remove ${quote(name)}`,
      );
}

/** A lock lets through a named tool that it has no record of, and another caller's key may list what ours does not. */
function explainUnseenTools(runtime: Runtime, group: GroupConfig): string[] {
  const { unavailable } = new GroupServer(runtime, [group.name]).compiled;
  return [...unavailable.values()]
    .filter(({ cause, server }) => cause === "missing" && runtime.config.backends.get(server)?.perCaller)
    .map(
      ({ server, originalName }) =>
        `Your key does not list ${server}/${originalName}, so a lock could not hold it. Give a key that does, or remove it from "${group.name}".`,
    );
}

async function run(names: string[], options: LockOptions & { remove?: boolean; from?: string }): Promise<void> {
  const { acceptLock, reviewLock } = await import("../../reports/lock-diff.ts");
  return withRuntime(resolveLocation(options), async (runtime) => {
    const { config } = runtime;
    requireReadable(config);
    if (options.remove) return unlock(config, names, options);
    if (options.from !== undefined) return moveFrom(config, options.from, names, options);
    const named = selectGroups(config, names.length > 0 ? names : listDefaultGroups(config).map((group) => group.name));
    // A lock that exists is renewed only by name, since that accepts changes which nobody may have reviewed.
    const groups = addScriptGroups(config, named).filter(
      (group) => named.includes(group) || !readLock(group.dir).has(group.name),
    );
    const failures = await refreshGroupBackends(runtime, groups, options);
    failures.push(...groups.flatMap((group) => explainUnseenTools(runtime, group)));
    if (failures.length > 0) throw new ProxyError("unavailable", failures.join("\n"), { hint: "Nothing was locked." });
    const locked = [];
    for (const group of groups) {
      const accepted = reviewLock(runtime, group)?.length ?? 0;
      locked.push({ group: group.name, file: lockFile(group.dir), accepted, tools: await acceptLock(runtime, group) });
    }
    for (const warning of readLockPolicy(runtime)?.listWarnings() ?? []) printWarning(warning);
    if (options.header)
      printWarning("The lock holds every caller to the definitions and instructions that your own key was given.");
    if (options.json) return printJson(locked);
    for (const { group, file, accepted, tools } of locked) {
      const changes = accepted > 0 ? `, accepting ${plural(accepted, "change")}` : "";
      print(toOneLine(`Locked "${group}": ${plural(tools, "tool")}${changes}, in ${file}`));
    }
    if (groups.some(({ scripts }) => scripts.length > 0))
      print("Saved scripts are not counted: a lock holds the tools that they call, in those tools' own group.");
  });
}
