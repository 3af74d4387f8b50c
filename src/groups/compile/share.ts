import type { GroupConfig } from "../../config/model.ts";
import { matchesPattern } from "../../config/patterns.ts";
import type { CompiledGroup, ToolRoute } from "../group.ts";
import { compileGroup } from "./compile.ts";
import { CompileContext, type CompileInput } from "./context.ts";
import { routePageCalls } from "./pages.ts";
import { hideSecrets } from "./secrets.ts";

/**
 * One backend's share of merged groups, for a client that wants an entry for each backend: its tools under their own
 * names, with every rule still applied. Tools that lost their name to another backend's are included.
 */
export function compileShare(input: CompileInput, server: string): CompiledGroup {
  const whole = compileGroup(input);
  const own = <Entry extends { serverName: string }>(entries: Entry[]): Entry[] =>
    entries
      .filter((entry) => matchesPattern(entry.serverName, server))
      .map((entry) => ({ ...entry, serverName: server }));
  const narrow = (group: GroupConfig): GroupConfig => ({
    ...group,
    tools: own(group.tools.filter((entry) => !entry.fault)),
    resources: own(group.resources),
    prompts: own(group.prompts),
  });
  // Resources and prompts are compiled again for this backend alone. Tools are not, since an exclusion may use the name
  // that a tool has in the merged groups.
  const rest = compileGroup({ ...input, groups: input.groups.map(narrow) });
  const tools = new Map<string, ToolRoute>();
  for (const route of [...whole.tools.values(), ...whole.shadowed]) {
    const { name, _meta } = route.original;
    if (route.server !== server || tools.has(name)) continue;
    // A page gets its original address back, since no other backend can clash with it here.
    const restored = hideSecrets(_meta ? { _meta } : {}, [route.group]);
    tools.set(name, { ...route, name, definition: { ...route.definition, name, ...restored } });
  }
  const unavailable = [...whole.unavailable.values()].filter((tool) => tool.server === server);
  const selected = {
    tools,
    shadowed: [],
    unavailable: new Map(unavailable.map((tool) => [tool.originalName, { ...tool, name: tool.originalName }])),
    leftOut: whole.leftOut
      .filter((tool) => tool.server === server)
      .map((tool) => ({ ...tool, name: tool.originalName })),
    unpickedAppTools: whole.unpickedAppTools.filter((tool) => tool.server === server),
  };
  return {
    ...rest,
    ...selected,
    groups: whole.groups,
    reachedGroups: whole.reachedGroups,
    pageTools: routePageCalls(new CompileContext(input), selected),
    lists: { ...rest.lists, tools: [...tools.values()].map((route) => route.definition) },
    // The entry stands in for its backend, so the text needs no heading.
    instructions: rest.instructions.map(({ server, text }) => ({ server, text })),
    diagnostics: [],
  };
}
