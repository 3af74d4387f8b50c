import type { Exposure } from "../config/model.ts";
import { chainOf, listResourceChain, listTemplateChain } from "../groups/compile/chains.ts";
import { measureCostByMode } from "../groups/exposure/cost.ts";
import { describeExposure } from "../groups/exposure/plan.ts";
import { locateSummaries } from "../groups/exposure/summaries.ts";
import type { CompiledGroup, LeftOutTool, UnavailableTool } from "../groups/group.ts";
import { formatSignature } from "../groups/shorten/signature.ts";
import { countToolTokens, listTokens } from "../groups/tokens.ts";
import type { Catalog, Tool } from "../protocol/catalog.ts";
import { describeCallRules, describeReshaping } from "./tool-rules.ts";

interface DescribedTool extends Pick<Tool, "name" | "description" | "inputSchema" | "annotations"> {
  signature: string;
  /** Absent for a helper tool. */
  server?: string;
  originalName?: string;
  /** What the entry does to it, in words and with no values. */
  rules: string[];
  /** Its rules on calls, one line each. */
  callRules: string[];
  tokensBefore: number;
  tokensAfter: number;
}

interface DescribedChain {
  key: string;
  servers: string[];
}

export interface GroupDescription {
  groups: string[];
  description: string | undefined;
  exposure: Exposure;
  instructions: string | undefined;
  /** What `tools/list` holds in this mode. */
  tools: DescribedTool[];
  /** In `search` mode, the tools that are reached through the helpers. */
  searchable: string[];
  /** The rules on calls of those of them that have any, by name. */
  searchableRules: Record<string, string[]>;
  unavailable: Omit<UnavailableTool, "group">[];
  leftOut: Omit<LeftOutTool, "group">[];
  resources: DescribedChain[];
  prompts: DescribedChain[];
  costs: Record<Exposure, number>;
  /** What the groups' backends would cost a client that ran them directly. */
  backendTools: number;
  backendTokens: number;
}

/** Compiled groups as an agent meets them in one mode, beside what their backends would cost uncurated. */
export function describeGroup(
  compiled: CompiledGroup,
  catalogOf: (server: string) => Catalog | undefined,
  mode?: Exposure,
): GroupDescription {
  const { groups, lists } = compiled;
  const exposure = mode ?? groups[0]?.exposure ?? "full";
  const { tools, instructions } = describeExposure(compiled, exposure, locateSummaries().read());
  const listed = new Set(tools.map((tool) => tool.name));
  const catalogs = compiled.servers.flatMap((server) => catalogOf(server) ?? []);
  const describe = (tool: Tool): DescribedTool => {
    const { name, description, inputSchema, annotations } = tool;
    const route = compiled.tools.get(name);
    const origin = {
      server: route?.server,
      originalName: route?.original.name,
      rules: route ? describeReshaping(route) : [],
      callRules: route ? describeCallRules(route) : [],
    };
    const cost = { tokensBefore: route ? countToolTokens(route.original) : 0, tokensAfter: countToolTokens(tool) };
    return { name, signature: formatSignature(tool), description, ...origin, ...cost, inputSchema, annotations };
  };
  const searchable = [...compiled.tools.values()].filter(({ name }) => !listed.has(name));
  const searchableRules = searchable.map((route) => [route.name, describeCallRules(route)] as const);
  return {
    groups: groups.map((group) => group.name),
    description: groups[0]?.description,
    exposure,
    instructions,
    tools: tools.map(describe),
    searchable: searchable.map(({ name }) => name),
    searchableRules: Object.fromEntries(searchableRules.filter(([, rules]) => rules.length > 0)),
    leftOut: compiled.leftOut.map(({ group: _, ...tool }) => tool),
    unavailable: Array.from(compiled.unavailable.values(), ({ group: _, ...tool }) => tool),
    resources: [
      ...lists.resources.map(({ uri }) => ({ key: uri, servers: listResourceChain(compiled, uri) })),
      ...lists.resourceTemplates.map(({ uriTemplate }) => ({
        key: uriTemplate,
        servers: listTemplateChain(compiled, uriTemplate),
      })),
    ],
    prompts: [...compiled.prompts].map(([key, offers]) => ({ key, servers: chainOf(offers) })),
    costs: measureCostByMode(compiled),
    backendTools: catalogs.reduce((sum, catalog) => sum + catalog.tools.length, 0),
    backendTokens: catalogs.reduce((sum, catalog) => sum + listTokens(catalog.tools, catalog.instructions), 0),
  };
}
