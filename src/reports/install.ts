import type { EntryListing, ServedTool } from "../config/clients/carry-rules.ts";
import { listCautions } from "../config/clients/cautions.ts";
import type { DirectEntry } from "../config/clients/direct.ts";
import { type InstallPlan, planInstall } from "../config/clients/install.ts";
import { isDenied } from "../config/clients/permissions.ts";
import type { InstallChoices, ListingOptions } from "../config/clients/request.ts";
import { measureNameRoom } from "../config/clients/table.ts";
import { listUsedVariables } from "../config/clients/variables-used.ts";
import { isExact } from "../config/entries.ts";
import { selectGroups } from "../config/select-groups.ts";
import { findSchemaRisks, isPlainName } from "../groups/client-limits.ts";
import { chainOf, listResourceChain, listTemplateChain } from "../groups/compile/chains.ts";
import { compileGroup } from "../groups/compile/compile.ts";
import type { CompileInput } from "../groups/compile/context.ts";
import { addScriptGroups } from "../groups/compile/scripts.ts";
import { compileShare } from "../groups/compile/share.ts";
import { planExposure } from "../groups/exposure/plan.ts";
import type { CompiledGroup, ToolRoute } from "../groups/group.ts";
import { ProxyError } from "../system/error.ts";
import { listSome, plural } from "../system/printable.ts";
import { listScriptCalls } from "./script-routes.ts";

/** From this many tools, a client that sends every definition to the model is better off searching. */
const MANY_TOOLS = 100;
/** Definitions of fewer characters than this, about 2,000 tokens, leave too little to save. */
const MIN_CHARS_TO_SHORTEN = 8000;

/** The backends' lists, and the locks that they are checked against. */
export type BackendLists = Pick<CompileInput, "catalogOf" | "lockPolicy">;

/** Some of what one backend offers. */
export interface BackendItems {
  tools: string[];
  /** URIs and URI templates. */
  resources: string[];
  prompts: string[];
}

/** What a direct entry gives the agent and the groups do not. The lists are absent if its backend has given none. */
export interface InstallLoss extends Partial<BackendItems> {
  entry: string;
  backend: string;
  /** The lost resources and prompts whose URI or name another backend has taken, so that picking them would not help. */
  shadowed: string[];
}

/** What the groups give the agent from a backend that the client did not have. */
export interface InstallGain extends BackendItems {
  backend: string;
}

export interface InstallReview {
  plan: InstallPlan;
  /** One for each of the plan's direct entries, whether or not it replaces them. */
  losses: InstallLoss[];
  gains: InstallGain[];
  /** False when some backend has given no lists, so that `losses` and `gains` may lack something. */
  isComplete: boolean;
  /** The groups' backends, and those that only their saved scripts call. */
  reachedBackends: string[];
  warnings: string[];
  /** What would suit this client better. */
  advice: string[];
}

type Compile = (options: ListingOptions) => CompiledGroup;

/** The groups that only the service has. `perBackend` and `replace` allow none, as they need a group's backends. */
function findForeignGroups({ config, groups, service, perBackend, replace }: InstallChoices): string[] {
  return service && !perBackend && !replace ? groups.filter((group) => !config.groups.has(group)) : [];
}

function makeCompiler(choices: InstallChoices, { catalogOf, lockPolicy }: BackendLists): Compile {
  const { config } = choices;
  const foreign = findForeignGroups(choices);
  const groups = selectGroups(
    config,
    choices.groups.filter((group) => !foreign.includes(group)),
  );
  const compiled = new Map<string, CompiledGroup>();
  return ({ backend, maxNameLength }) => {
    const key = JSON.stringify([backend, maxNameLength]);
    const input = { config, groups, catalogOf, lockPolicy, maxNameLength };
    const group = compiled.get(key) ?? (backend === undefined ? compileGroup(input) : compileShare(input, backend));
    compiled.set(key, group);
    return group;
  };
}

/** What an entry with these flags offers, as the client's rules see it. */
export function listEntry(
  compiled: CompiledGroup,
  { backend, exposure }: ListingOptions,
  input: Omit<CompileInput, "groups">,
): EntryListing {
  const isShare = backend !== undefined;
  const { helpers, isSearched } = planExposure(compiled, { exposure, hasNoHelpers: isShare });
  const served = new Map<ToolRoute, ServedTool>();
  for (const route of compiled.tools.values()) {
    const { server, name, entry, original } = route;
    const prefix = isShare ? "" : (entry.prefix ?? `${server.replace(/[^\w-]+/g, "_")}__`);
    served.set(route, {
      backend: server,
      tool: original.name,
      name,
      isListed: !isSearched || entry.pinned === true,
      prefix: isExact(entry) ? undefined : prefix,
    });
  }
  // The client's rules know a tool by its name in this entry, which may differ from its name in the script's group.
  const toCalled = ({ server, originalName, name }: ToolRoute): ServedTool[] => {
    const same = [...served.values()].filter((tool) => tool.backend === server && tool.tool === originalName);
    return same.length > 0 ? same : [{ backend: server, tool: originalName, name, isListed: false }];
  };
  for (const [route, tool] of served) if (route.script) tool.calls = listScriptCalls(route, input).flatMap(toCalled);
  const calls = (helper: string, { definition, group }: ToolRoute): boolean =>
    helper === "invoke_tool" ||
    (helper === "invoke_readonly_tool" && definition.annotations?.readOnlyHint === true) ||
    (helper === "run_script" && Boolean(group.runScript));
  return {
    tools: [...served.values()],
    helpers: Array.from(helpers, ([id, { name }]) => ({
      name,
      calls: [...served].flatMap(([route, tool]) => (calls(id, route) ? tool : [])),
    })),
  };
}

/** Splits what a backend lists into what compiled groups serve from it and what they leave out. */
function splitItems(
  compiled: CompiledGroup,
  backend: string,
  { catalogOf }: BackendLists,
): { served: BackendItems; left: BackendItems; shadowed: string[] } | undefined {
  const catalog = catalogOf(backend);
  if (!catalog) return undefined;
  const routes = [...compiled.tools.values()].filter(({ server }) => server === backend);
  const tools = new Set(routes.map(({ original }) => original.name));
  // The agent reaches only the backend that answers first for a key.
  const resources = [
    ...catalog.resources.map(({ uri }) => ({ key: uri, first: listResourceChain(compiled, uri)[0] })),
    ...catalog.resourceTemplates.map(({ uriTemplate: key }) => ({ key, first: listTemplateChain(compiled, key)[0] })),
  ];
  const prompts = catalog.prompts.map(({ name }) => ({ key: name, first: chainOf(compiled.prompts.get(name))[0] }));
  const pick = (isServed: boolean): BackendItems => ({
    tools: catalog.tools.map(({ name }) => name).filter((name) => tools.has(name) === isServed),
    resources: resources.filter(({ first }) => (first === backend) === isServed).map(({ key }) => key),
    prompts: prompts.filter(({ first }) => (first === backend) === isServed).map(({ key }) => key),
  });
  const shadowed = [...resources, ...prompts].filter(({ first }) => first && first !== backend).map(({ key }) => key);
  return { served: pick(true), left: pick(false), shadowed };
}

function findLoss(direct: DirectEntry, plan: InstallPlan, compile: Compile, lists: BackendLists): InstallLoss {
  const { name, backend, section } = direct;
  const options = plan.entries.find((entry) => (entry.backend ?? backend) === backend)?.options ?? {};
  const { left, shadowed = [] } = splitItems(compile(options), backend, lists) ?? {};
  const ruled = { ...direct, scope: section.target.scope };
  // A tool that the client blocked is no loss.
  const tools = left?.tools.filter((tool) => !isDenied(plan.permissions, ruled, tool));
  return { entry: name, backend, ...left, tools, shadowed };
}

function findGains({ entries, request }: InstallPlan, compile: Compile, lists: BackendLists): InstallGain[] {
  return entries
    .filter(({ predecessor, isForSchemas }) => !predecessor && !isForSchemas)
    .flatMap(({ backend: only, former, options }) =>
      (only === undefined ? request.backends : [only])
        .filter((backend) => !former.some((entry) => entry.backend === backend))
        .flatMap((backend) => {
          const served = splitItems(compile(options), backend, lists)?.served;
          return served && describeItems(served) ? { backend, ...served } : [];
        }),
    );
}

/** A misspelt or faulty entry would otherwise show only as a tool that the client lacks. */
function listUnserved({ unavailable }: CompiledGroup): string[] {
  const names = [...unavailable.values()].flatMap(({ name, cause }) => (cause === "unlisted" ? [] : name));
  return names.length > 0 ? [`Picked, but not served: ${listSome(names)}. "mcp-proxy validate" says why.`] : [];
}

/** No rule is carried over for a backend that only a script calls, since the client's entry for it is not replaced. */
function* listScriptReach({ request }: InstallPlan): Generator<string> {
  for (const { name, calls = [] } of request.listEntry({}).tools) {
    const outside = calls.filter(({ backend }) => !request.backends.includes(backend));
    const names = listSome([...new Set(outside.map(({ backend, tool }) => `${backend}/${tool}`))]);
    if (outside.length > 0)
      yield `The script ${name} can call ${names}, whatever rules ${request.client.title} has for those tools.`;
  }
}

function* checkLimits({ request, entries }: InstallPlan, compile: Compile): Generator<string> {
  const { client } = request;
  const listed = entries
    .filter(({ isForSchemas }) => !isForSchemas)
    .flatMap(({ name: entry, options }) =>
      request.listEntry(options).tools.flatMap(({ name, isListed }) => (isListed ? { entry, name, options } : [])),
    );
  if (client.maxTools && listed.length > client.maxTools)
    yield `${client.title} takes ${client.maxTools} tools in all, and this lists ${listed.length}. Pick fewer, or use --exposure search.`;
  const namesOf = (tools: typeof listed): string => listSome(tools.map(({ name }) => name));
  const long = listed.filter(({ entry, name }) => name.length > measureNameRoom(client, entry));
  if (long.length > 0)
    yield `With the entry's name, ${plural(long.length, "tool name")} would be over ${client.maxNameLength ?? 64} characters, which ${client.title} or its model may cut or refuse: ${namesOf(long)}.`;
  const odd = listed.filter(({ name }) => !isPlainName(name));
  if (odd.length > 0) yield `Clients may refuse a tool name with more than letters, digits, _ and -: ${namesOf(odd)}.`;
  const risky = listed.filter(
    ({ name, options }) => findSchemaRisks(compile(options).tools.get(name)?.definition.inputSchema).length > 0,
  );
  if (risky.length > 0)
    yield `Some model APIs may refuse the schema of ${namesOf(risky)}. "mcp-proxy validate" says why.`;
}

/** These tools belong to no backend, so an entry for each backend has none of them. */
function listScriptTools({ groups, tools }: CompiledGroup): string[] {
  const saved = [...tools.values()].flatMap(({ name, script }) => (script ? name : []));
  return groups.some(({ runScript }) => runScript) ? ["run_script", ...saved] : saved;
}

function* advise({ request, entries, direct }: InstallPlan, compiled: CompiledGroup): Generator<string> {
  const { client, perBackend, service, backends } = request;
  const { suits } = client;
  const isLarge = compiled.tools.size > MANY_TOOLS && !perBackend;
  const best = suits.exposure !== "full" && isLarge ? "search" : suits.exposure;
  const mode = entries[0]?.options.exposure ?? compiled.groups[0]?.exposure ?? best;
  const definitions = Array.from(compiled.tools.values(), ({ definition }) => definition);
  const isWorthShortening = isLarge || JSON.stringify(definitions).length >= MIN_CHARS_TO_SHORTEN;
  const how = service ? `"exposure": "${best}" in the group` : `--exposure ${best}`;
  if (best === "full" && mode !== "full")
    yield `${client.title} loads schemas on demand itself, so ${how} suits it: ${mode === "search" ? "its own search and permissions then keep working" : "shorter definitions save little there"}.`;
  else if (best !== "full" && isWorthShortening && (mode === "full" || (mode === "compact" && best === "search")))
    yield `${client.title} sends every tool's definition to the model, so ${how} would save context.`;
  if (
    suits.perBackend &&
    !perBackend &&
    listScriptTools(compiled).length === 0 &&
    (backends.length > 1 || direct.length > 0)
  )
    yield `${client.title} does best with --per-backend and "${best}" exposure, because its own tool search, instructions and rules go by entry.`;
}

/** Such as `2 tools (a, b) and 1 prompt (c)`, or nothing when there are none. */
export function describeItems({ tools = [], resources = [], prompts = [] }: Partial<BackendItems>): string {
  const parts = Object.entries({ tool: tools, resource: resources, prompt: prompts }).flatMap(([noun, names]) =>
    names.length > 0 ? `${plural(names.length, noun)} (${listSome(names)})` : [],
  );
  return new Intl.ListFormat("en-GB").format(parts);
}

/** Plans an install, and works out what it changes for the agent. Nothing is written or started. */
export function reviewInstall(choices: InstallChoices, lists: BackendLists): InstallReview {
  const compile = makeCompiler(choices, lists);
  const backends = compile({}).servers;
  const input = { config: choices.config, catalogOf: lists.catalogOf, lockPolicy: lists.lockPolicy };
  if (choices.perBackend && backends.length === 0)
    throw new ProxyError("usage", `${choices.groups.join("-")} uses no backend itself. Leave out --per-backend.`);
  const lostScripts = choices.perBackend ? listScriptTools(compile({})) : [];
  const hasOwnGroups = [...choices.config.groups.values()].some(({ builtIn }) => !builtIn);
  const reachedGroups = addScriptGroups(input.config, compile({}).groups);
  const reachedBackends = compileGroup({ ...input, groups: reachedGroups }).servers;
  const plan = planInstall({
    ...choices,
    backends,
    unlisted: choices.dryRun ? [] : backends.filter((backend) => !lists.catalogOf(backend)),
    variables: listUsedVariables(input.config, reachedGroups, reachedBackends),
    listEntry: (options) => listEntry(compile(options), options, input),
  });
  const { client, replace } = choices;
  const beside = plan.direct
    .filter(({ section }) => !replace && section === plan.placement.home)
    .map(({ name }) => name);
  return {
    plan,
    losses: plan.direct.map((direct) => findLoss(direct, plan, compile, lists)),
    isComplete: backends.every((backend) => lists.catalogOf(backend)),
    gains: findGains(plan, compile, lists),
    reachedBackends,
    warnings: [
      ...(beside.length > 0
        ? [
            `${client.title} also starts ${beside.join(", ")} directly, so the agent sees their tools beside the group's.`,
          ]
        : []),
      ...(lostScripts.length > 0 ? [`With --per-backend the agent does not get ${listSome(lostScripts)}.`] : []),
      // Someone who only connects to a service is not expected to have its groups.
      ...(hasOwnGroups ? findForeignGroups(choices) : []).map(
        (name) => `There is no group "${name}" in this config. The service must have it.`,
      ),
      ...listUnserved(compile({})),
      ...(choices.perBackend ? [] : listScriptReach(plan)),
      ...plan.notes,
      ...checkLimits(plan, compile),
      ...listCautions(plan),
    ],
    advice: plan.isUnchanged ? [] : [...advise(plan, compile({}))],
  };
}
