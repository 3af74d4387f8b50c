import type { GroupConfig } from "../../config/model.ts";
import { isPattern, matchesPattern } from "../../config/patterns.ts";
import type { CompiledGroup, InstructionSection, ToolRoute } from "../group.ts";
import { CompileContext, type CompileInput } from "./context.ts";
import { Offers } from "./offers.ts";
import { placePages, routePageCalls } from "./pages.ts";
import { listReachedGroups } from "./scripts.ts";
import { hideSecrets } from "./secrets.ts";
import { selectTools } from "./tools.ts";

/** A group's own instructions, else those of each backend that it draws on, as far as its lock accepts them. */
function collectInstructions(
  { config, groups, catalogOf, lockPolicy }: CompileInput,
  serversOf: (group: GroupConfig) => string[],
): InstructionSection[] {
  const sections = new Map<GroupConfig | string, InstructionSection>();
  for (const group of groups) {
    if (group.instructions) sections.set(group, { text: group.instructions });
    for (const server of group.instructions === undefined ? serversOf(group) : []) {
      const current = catalogOf(server)?.instructions;
      const text = (lockPolicy ? lockPolicy.instructions(group, server, current) : current)?.trim();
      // Under `wrap`, which reads no files, the proxy poses as its one backend, so the text gets no heading.
      const heading = config.files.length === 0 ? undefined : `## ${server}`;
      if (text && !sections.has(server)) sections.set(server, { server, heading, text });
    }
  }
  return [...sections.values()];
}

/**
 * Works out what merged groups expose, from the config and what backends list. It is pure, and everything that shows or
 * serves a group goes through it, so that they cannot disagree.
 */
export function compileGroup(input: CompileInput): CompiledGroup {
  const context = new CompileContext(input);
  const selection = selectTools(context);
  const routes: ToolRoute[] = [...selection.tools.values()];
  const offers = new Offers(context);
  const movedPages = placePages(routes, offers);
  for (const route of [...routes, ...selection.shadowed, ...selection.unpickedAppTools])
    if ("definition" in route) route.definition = hideSecrets(route.definition, [route.group]);
  const { tools, resources, prompts } = context.servers;
  const servers = [...new Set([...tools, ...resources, ...prompts])];
  const serversOf = (group: GroupConfig): string[] => {
    const named = [...group.resources, ...group.prompts].map((entry) => entry.serverName);
    const used = new Set([...routes.filter((route) => route.group === group).map((route) => route.server), ...named]);
    const patterns = named.filter(isPattern);
    return servers.filter((server) => used.has(server) || patterns.some((pattern) => matchesPattern(pattern, server)));
  };
  const numberSources = [...servers.map(input.catalogOf), ...new Set(routes.map((route) => route.entry))];
  return {
    groups: input.groups,
    reachedGroups: input.reachedGroups ?? listReachedGroups(input.config, input.groups),
    servers,
    serversByTopic: context.servers,
    ...selection,
    pageTools: routePageCalls(context, selection),
    movedPages,
    resources: offers.resources.offers,
    templates: offers.templateOffers,
    prompts: offers.prompts.offers,
    lists: {
      tools: routes.map((route) => route.definition),
      resources: hideSecrets(offers.resources.items, input.groups),
      resourceTemplates: hideSecrets(offers.templates.items, input.groups),
      prompts: hideSecrets(offers.prompts.items, input.groups),
    },
    instructions: hideSecrets(collectInstructions(input, serversOf), input.groups),
    exactNumbers: Object.fromEntries(numberSources.flatMap((source) => Object.entries(source?.exactNumbers ?? {}))),
    diagnostics: context.diagnostics,
  };
}
