import type { Command } from "commander";
import {
  findWrittenGroup,
  formatRef,
  type GroupEditPlan,
  listWrittenOffers,
  listWrittenTools,
  removeTools,
} from "../../config/group-edits.ts";
import { loadConfig } from "../../config/load.ts";
import type { Config, ConfigLocation } from "../../config/model.ts";
import { createUnknownNameError } from "../../config/select-groups.ts";
import { locateGroupsFile } from "../../config/sources.ts";
import { loadUsers } from "../../config/users.ts";
import { ProxyError } from "../../system/error.ts";
import type { JsonObject } from "../../system/json.ts";
import { didYouMean } from "../../system/nearest.ts";
import { listSome } from "../../system/printable.ts";
import { formatExamples, toAction } from "../action.ts";
import {
  addOfferOptions,
  findEditedFolder,
  loadForEditing,
  type OfferFlags,
  parseOfferRefs,
  parseToolRef,
  saveEditPlan,
  warnOfBrokenClients,
  warnOfLostLock,
} from "../editing.ts";
import { resolveLocation } from "../location.ts";
import { printWarning } from "../output.ts";

export function declareRemove(program: Command): void {
  addOfferOptions(program.command("remove"))
    .summary("remove tools, resources or prompts from a group, or the whole group")
    .description(
      "Remove tools, resources or prompts from a group, or the whole group when none is named. A tool that one of " +
        "the group's patterns would still bring in is added to its excludeTools.",
    )
    .argument("<group>")
    .argument("[server/tool...]", "a pattern removes the entry written just so, or else every entry that it matches")
    .addHelpText(
      "after",
      formatExamples(
        "mcp-proxy remove triage github/create_issue",
        "mcp-proxy remove triage 'github/*'",
        "mcp-proxy remove triage                    the whole group",
      ),
    )
    .action(toAction(run));
}

function planRemoval(
  config: Config,
  root: JsonObject,
  name: string,
  tools: string[],
  flags: OfferFlags,
): GroupEditPlan {
  const group = findWrittenGroup(root, name) ?? {};
  const entries = listWrittenTools(group);
  const named = [...entries, ...listWrittenOffers(group, "resource"), ...listWrittenOffers(group, "prompt")];
  // Backends that only the group's entries name count too, so that entries for a deleted backend can be removed.
  const servers = new Set([...config.backends.keys(), ...named.map((entry) => entry.serverName)].filter(Boolean));
  const written = new Map(entries.map((entry) => [formatRef(entry), entry]));
  const refs = tools.map((tool) => written.get(tool) ?? parseToolRef(tool, servers));

  const { unmatched, ...plan } = removeTools(root, name, refs, parseOfferRefs(flags, servers));
  const [missing] = unmatched;
  if (!missing) return plan;
  const renamed = config.groups.get(name)?.tools.find((tool) => tool.name === missing.originalName);
  const help = renamed
    ? ` That is its new name for "${formatRef(renamed)}".`
    : didYouMean(formatRef(missing), written.keys());
  throw new ProxyError("config", `The group "${name}" has no ${formatRef(missing)}.${help}`, {
    hint: "Nothing was changed.",
  });
}

async function warnOfDependents(location: ConfigLocation, removed: string): Promise<void> {
  const { groups } = loadConfig(location);
  const successor = groups.get(removed);
  if (successor)
    return printWarning(
      successor.builtIn
        ? `The built-in group "${removed}" now takes its place, with every tool of every backend.`
        : `Your own group "${removed}" now takes the place of the project's.`,
    );
  const people = [...loadUsers(location.dir).users].flatMap(([name, user]) =>
    user.groups.includes(removed) ? name : [],
  );
  if (people.length > 0)
    printWarning(`users.json still gives it to ${listSome(people)}, who would get any new group of that name.`);
  for (const { name, scripts } of groups.values())
    for (const script of scripts.filter(({ group }) => group === removed))
      printWarning(`The script "${script.name}" of group "${name}" calls its tools, and can no longer run.`);
  await warnOfBrokenClients(location, (entry) => entry.groups.includes(removed), "uninstall");
}

async function run(name: string, tools: string[], options: OfferFlags): Promise<void> {
  const location = resolveLocation(options);
  const config = await loadForEditing(location);
  const group = config.groups.get(name);
  if (!group) throw createUnknownNameError("group", name, config.groups.keys(), location);
  const isWhole = tools.length === 0 && !options.resource && !options.prompt;
  if (group.builtIn && isWhole)
    throw new ProxyError(
      "config",
      `The group "${name}" is built in, so only tools, resources and prompts can be removed from it.`,
    );
  if (!group.builtIn && group.dir !== findEditedFolder(location))
    throw new ProxyError("config", `The group "${name}" is your own, not the project's. Run this without --project.`);

  warnOfLostLock(config, name);
  await saveEditPlan(locateGroupsFile(findEditedFolder(location)), (root) => {
    if (!isWhole) return planRemoval(config, root, name, tools, options);
    const count = group.tools.length + group.resources.length + group.prompts.length;
    const notes = [`Removed the group "${name}" and its ${count === 1 ? "entry" : `${count} entries`}.`];
    return { edits: [{ op: "remove", path: ["groups", name] }], notes };
  });
  if (isWhole) await warnOfDependents(location, name);
}
