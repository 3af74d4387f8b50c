import type { Command } from "commander";
import { isExact } from "../../config/entries.ts";
import { addTools, findWrittenGroup, formatRef, type ToolRef } from "../../config/group-edits.ts";
import { loadConfig } from "../../config/load.ts";
import type { Config } from "../../config/model.ts";
import { matchesPattern, matchesTool } from "../../config/patterns.ts";
import { locateGroupsFile } from "../../config/sources.ts";
import { isNamedBy } from "../../groups/compile/patterns.ts";
import { listParameters } from "../../groups/mapping/parameters.ts";
import { ProxyError } from "../../system/error.ts";
import { didYouMean } from "../../system/nearest.ts";
import { formatExamples, toAction } from "../action.ts";
import {
  addOfferOptions,
  createSnapshotReader,
  findEditedFolder,
  loadForEditing,
  type OfferFlags,
  parseOfferRefs,
  parseToolRef,
  saveEditPlan,
  warnOfLostLock,
  warnOfOutdatedClients,
} from "../editing.ts";
import { resolveLocation } from "../location.ts";
import { printWarning } from "../output.ts";

export function declareAdd(program: Command): void {
  addOfferOptions(program.command("add"))
    .summary("add tools, resources or prompts to a group")
    .description(
      "Add tools, resources or prompts to a group, which is made if it is new. With --project, the project's groups.json is edited.",
    )
    .argument("<group>")
    .argument("[server/tool...]", "a backend's name, a slash and a tool's name; * matches any text in either")
    .addHelpText(
      "after",
      formatExamples(
        "mcp-proxy add triage github/get_issue github/create_issue",
        "mcp-proxy add triage 'github/list_*'       quote a pattern, or the shell expands it",
        "mcp-proxy add research 'my docs/*'         every tool of one backend",
        "mcp-proxy add research --resource 'notes/*' --prompt notes/summarise",
      ),
    )
    .action(toAction(run));
}

/** An unlisted tool is only a warning, because the backend may have gained it since the snapshot. */
function warnIfUnlisted(server: string, kind: string, name: string, listed: { name: string }[] | undefined): void {
  const names = listed?.map((each) => each.name);
  if (!names || names.some((each) => matchesPattern(name, each))) return;
  printWarning(`When last asked, "${server}" had no ${kind} "${name}".${didYouMean(name, names)}`);
}

/** A tool's own entry takes only those of a pattern's `allow` rules that fit its parameters, so these must be known. */
async function listRuledBackends(config: Config, group: string, refs: ToolRef[]): Promise<void> {
  const entries = config.groups.get(group)?.tools ?? [];
  const readSnapshot = createSnapshotReader(config);
  const unlisted = refs
    .filter(isExact)
    .filter(({ serverName, originalName }) => {
      const matching = entries.filter((entry) => matchesTool(entry, serverName, originalName));
      const isRuled = !matching.some(isExact) && matching.some(({ allow }) => allow);
      return isRuled && !readSnapshot(serverName)?.findTool(originalName);
    })
    .map(({ serverName }) => serverName);
  if (unlisted.length === 0) return;
  const { contactBackends, withRuntime } = await import("../contact.ts");
  const [failure] = await withRuntime(config.location, async (runtime) =>
    (await contactBackends(runtime, new Set(unlisted), "always")).values(),
  );
  if (failure)
    throw new ProxyError("config", failure, {
      hint: 'Nothing was changed, because copying the "allow" rules of a pattern takes the tool\'s parameters.',
    });
}

async function run(name: string, tools: string[], options: OfferFlags): Promise<void> {
  if (!name.trim()) throw new ProxyError("usage", "A group needs a name.");
  const location = resolveLocation(options);
  const config = await loadForEditing(location);
  const servers = new Set(config.backends.keys());
  if (!config.groups.has(name) && [...servers].some((server) => name.startsWith(`${server}/`)))
    throw new ProxyError("usage", `"${name}" names a tool, not a group.`, {
      hint: "The group comes first: mcp-proxy add <group> <server/tool...>",
    });
  const refs = tools.map((tool) => parseToolRef(tool, servers));
  const offers = parseOfferRefs(options, servers);
  if (refs.length + offers.length === 0)
    throw new ProxyError("usage", "Name a <server/tool>, a --resource or a --prompt to add.");

  await listRuledBackends(config, name, refs);
  const readSnapshot = createSnapshotReader(config);
  const { detachTool } = await import("../../config/detach-tool.ts");
  await saveEditPlan(locateGroupsFile(findEditedFolder(location)), (root, text) => {
    const replaced = location.projectDir && !findWrittenGroup(root, name) ? config.groups.get(name) : undefined;
    if (replaced?.hasRules)
      throw new ProxyError("config", `Your own group "${name}" has rules, so a project cannot replace it.`);
    if (replaced?.builtIn === false)
      printWarning(`With --project, this new group takes the place of your own "${name}".`);
    warnOfLostLock(config, name);
    return addTools(root, name, refs, offers, (ref) =>
      detachTool(text, root, name, ref, () => {
        const tool = readSnapshot(ref.serverName)?.findTool(ref.originalName);
        return tool && listParameters(tool.inputSchema);
      }),
    );
  });

  const edited = loadConfig(location);
  const exclusions = edited.groups.get(name)?.excludeTools ?? [];
  for (const ref of refs) {
    const { serverName, originalName } = ref;
    const exclusion = exclusions.find((pattern) => isNamedBy([pattern], originalName, serverName, originalName));
    if (exclusion) printWarning(`${formatRef(ref)} stays hidden by "${exclusion}" in "excludeTools".`);
    else if (config.backends.get(serverName)?.enabled === false)
      printWarning(`${formatRef(ref)} stays hidden while its backend is disabled.`);
    else warnIfUnlisted(serverName, "tool", originalName, readSnapshot(serverName)?.tools);
  }
  for (const { kind, serverName, key } of offers)
    if (kind === "prompt") warnIfUnlisted(serverName, kind, key, readSnapshot(serverName)?.prompts);
  await warnOfOutdatedClients(edited, [name]);
}
