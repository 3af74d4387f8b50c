import { existsSync } from "node:fs";
import { isExact } from "../config/entries.ts";
import type { Diagnostic, GroupConfig, Place, ToolEntry } from "../config/model.ts";
import { toStrictSchema } from "../groups/allow/check.ts";
import { findSchemaRisks, isPlainName } from "../groups/client-limits.ts";
import type { CompiledGroup, ToolRoute } from "../groups/group.ts";
import { listInputNames } from "../groups/mapping/expressions.ts";
import { findShownName, listParameters } from "../groups/mapping/parameters.ts";
import { createValidator } from "../groups/mapping/validate.ts";
import { listAllowRules } from "../groups/rules.ts";
import { isResolvable } from "../protocol/schema-refs.ts";
import { forEachSchema } from "../protocol/subschemas.ts";
import { asObject, type JsonObject } from "../system/json.ts";
import { didYouMean } from "../system/nearest.ts";
import { listSome } from "../system/printable.ts";
import { runWithTimeout } from "../system/time-limit.ts";
import { findPromptOverlaps, findResourceOverlaps, type Overlap } from "./overlaps.ts";

const MAX_NAME_LENGTH = 64;
/** The lowest limit on tools that a popular client has. */
const MAX_TOOLS = 100;
/** A backend's pattern or references can take unbounded time to evaluate. */
const CHECK_MS = 500;

function createDiagnostic(
  severity: Diagnostic["severity"],
  group: GroupConfig,
  at: string | undefined,
  message: string,
): Diagnostic {
  return { severity, at, message: `Group "${group.name}": ${message}` };
}

/** A `fallback` is left out, since the same thing from a second backend is how one is written. */
function* warnOfOverlaps<Entry extends { serverName: string; place: Place }>(
  group: GroupConfig,
  overlaps: Overlap<Entry>[],
  label: (entry: Entry) => string,
): Generator<Diagnostic> {
  const describe = (entry: Entry): string => `${label(entry)} from "${entry.serverName}"`;
  for (const { kind, earlier, later } of overlaps) {
    if (kind === "fallback") continue;
    const message =
      kind === "duplicate"
        ? `duplicate entry: ${describe(later)} is listed already.`
        : `${describe(later)} overlaps ${describe(earlier)}, which is tried first.`;
    yield createDiagnostic("warning", group, later.place.locate(), message);
  }
}

function checkToolName(name: string): string | undefined {
  return isPlainName(name) && name.length <= MAX_NAME_LENGTH
    ? undefined
    : `clients may refuse the tool name "${name}". Keep to ${MAX_NAME_LENGTH} letters, digits, _ and -.`;
}

function checkSchemaRisks(name: string, schema: ToolEntry["inputSchema"]): string | undefined {
  const risks = findSchemaRisks(schema);
  if (risks.length === 0) return undefined;
  return `some model APIs refuse ${listSome(risks)}, as in "${name}". An "inputSchema" can replace it.`;
}

/** A JSONata mapping gets the agent's arguments, so a name that the agent is not shown is always undefined. */
function* findUnknownInputs(group: GroupConfig, entry: ToolEntry, shown: JsonObject): Generator<Diagnostic> {
  const { argumentMapping: mapping, fault, place, serverName, originalName } = entry;
  if (mapping?.type !== "jsonata" || fault || !shown.properties || shown.patternProperties) return;
  if (shown.additionalProperties) return;
  const declared = listParameters(shown);
  for (const name of listInputNames(mapping.expression)) {
    if (declared.has(name)) continue;
    const advice = didYouMean(name, declared.keys()) || ' Declare it in the entry\'s "inputSchema".';
    const message = `${serverName}/${originalName}: the mapping reads "${name}", which is not one of the agent's parameters.`;
    yield createDiagnostic("error", group, place.locate("argumentMapping", "expression"), message + advice);
  }
}

/** A misspelt folder in `under` refuses every call that the user meant to allow. */
function* findMissingFolders(group: GroupConfig, entry: ToolEntry): Generator<Diagnostic> {
  const { allow = [], place, serverName, originalName } = entry;
  for (const { parameter, schema } of allow) {
    const folders: string[] = [];
    forEachSchema(schema, ({ under = [] }) => void folders.push(...(under as string[])));
    for (const folder of folders.filter((each) => !existsSync(each))) {
      const message = `${serverName}/${originalName}: the folder ${folder} in "under" does not exist.`;
      yield createDiagnostic("warning", group, place.locate("allow", parameter), message);
    }
  }
}

/** What is allowed but probably not meant, as far as the group's entries alone show. */
export function* reviewEntries(group: GroupConfig): Generator<Diagnostic> {
  yield* warnOfOverlaps(group, findResourceOverlaps(group), ({ uri }) => `resource ${uri}`);
  yield* warnOfOverlaps(group, findPromptOverlaps(group), ({ name }) => `prompt "${name}"`);
  const holders = new Map<string, ToolEntry>();
  for (const entry of group.tools.filter((each) => isExact(each) && !each.fault)) {
    const name = entry.name ?? entry.originalName;
    const holder = holders.get(name);
    const shadowed =
      holder &&
      `${entry.serverName}/${entry.originalName} is shadowed: ${holder.serverName}/${holder.originalName} has the name "${name}" already.`;
    holders.set(name, holder ?? entry);
    for (const message of [shadowed, checkToolName(name), checkSchemaRisks(name, entry.inputSchema)])
      if (message) yield createDiagnostic("warning", group, entry.place.locate(), message);
  }
  for (const entry of group.tools) if (entry.inputSchema) yield* findUnknownInputs(group, entry, entry.inputSchema);
  for (const entry of group.tools) if (!entry.fault) yield* findMissingFolders(group, entry);
  for (const { inputSchema, place, serverName, originalName } of group.tools) {
    if (!inputSchema || isResolvable(inputSchema)) continue;
    const message = 'the "inputSchema" has a "$ref" that leads nowhere or a "pattern" that is no regular expression.';
    yield createDiagnostic("error", group, place.locate("inputSchema"), `${serverName}/${originalName}: ${message}`);
  }
  for (const pattern of group.excludeTools.filter((text) => /[?{[|]/.test(text))) {
    yield {
      severity: "warning",
      message: `In the exclusion "${pattern}" only * is special; every other character stands for itself.`,
    };
  }
}

/** Finds none if the schema cannot be evaluated in time, since only a call can then judge the value. */
function findProblems(validate: () => string[]): string[] {
  try {
    return runWithTimeout(CHECK_MS, validate);
  } catch {
    return [];
  }
}

/** Values that the user gave and the backend's schema rejects, and required parameters that nothing can supply. */
function* findMappingErrors({ entry, original, definition, group, server }: ToolRoute): Generator<Diagnostic> {
  const { argumentMapping: mapping, place } = entry;
  const error = (message: string, ...path: string[]): Diagnostic =>
    createDiagnostic("error", group, place.locate(...path), `${server}/${original.name}: ${message}`);
  if (mapping?.type === "jsonata") return;
  const { $schema, $defs, definitions, required = [] } = original.inputSchema;
  const properties = asObject(original.inputSchema.properties);
  const validate = createValidator({ $schema, $defs, definitions, properties }, false);
  for (const [parameter, rule] of mapping?.rules ?? []) {
    if (!("json" in rule)) continue;
    const [problem] = findProblems(() => validate({ [parameter]: JSON.parse(rule.json) }));
    const message = `the ${rule.type} does not fit the backend's schema. ${problem}`;
    if (problem !== undefined) yield error(message, "argumentMapping", "mappings", parameter);
  }
  if (!entry.inputSchema || entry.inputSchema.additionalProperties) return;
  const shown = listParameters(definition.inputSchema);
  for (const parameter of [required].flat().map(String)) {
    const rule = mapping?.rules.get(parameter);
    const name = rule && "json" in rule ? undefined : rule ? findShownName(rule) : parameter;
    if (name !== undefined && !shown.has(name))
      yield error(`the backend requires "${parameter}", which the inputSchema does not show.`, "inputSchema");
  }
}

/** Rules of `allow` that the entry's own constant, default or `inputSchema` keeps calls from passing. */
function* findAllowErrors(route: ToolRoute): Generator<Diagnostic> {
  const { entry, definition, group, server, originalName } = route;
  if (entry.argumentMapping?.type === "jsonata") return;
  for (const rule of listAllowRules(route)) {
    const { parameter } = rule;
    const error = (message: string): Diagnostic =>
      createDiagnostic("error", group, entry.place.locate("allow", parameter), `${server}/${originalName}: ${message}`);
    const mapped = entry.argumentMapping?.rules.get(parameter);
    if (mapped && "json" in mapped) {
      if (findProblems(() => createValidator(toStrictSchema(rule), true)(JSON.parse(mapped.json))).length > 0)
        yield error(`"allow" refuses the ${mapped.type} of "${parameter}".`);
    } else if (entry.inputSchema && !entry.inputSchema.additionalProperties) {
      if (!listParameters(definition.inputSchema).has((mapped && findShownName(mapped)) ?? parameter))
        yield error(`"allow" needs "${parameter}", which the inputSchema does not show.`);
    }
  }
}

/** The faults that can be found only with the backends' lists, apart from those that the compiler reports. */
export function* reviewCompiled({
  groups: [group],
  tools,
  shadowed,
  unavailable,
}: CompiledGroup): Generator<Diagnostic> {
  if (!group) return;
  const warn = (entry: ToolEntry | undefined, message: string): Diagnostic =>
    createDiagnostic("warning", group, group.builtIn ? undefined : entry?.place.locate(), message);
  for (const route of tools.values()) {
    const { entry, name, definition } = route;
    yield* findMappingErrors(route);
    if (!entry.inputSchema) yield* findUnknownInputs(group, entry, definition.inputSchema);
    yield* findAllowErrors(route);
    const messages = [
      !isExact(entry) && checkToolName(name),
      !entry.inputSchema && checkSchemaRisks(name, definition.inputSchema),
    ];
    for (const message of messages) if (message) yield warn(entry, message);
  }
  for (const { entry, name, server, original, script } of shadowed) {
    const holder = tools.get(name);
    if (!holder || (!script && isExact(entry) && isExact(holder.entry))) continue;
    yield warn(
      entry,
      `${server}/${original.name} is shadowed: ${holder.server}/${holder.original.name} has the name "${name}" already.`,
    );
  }
  for (const { cause, server, originalName } of unavailable.values()) {
    if (cause === "withheld")
      yield warn(undefined, `${server}/${originalName} is withheld by the lock. "mcp-proxy diff" shows why.`);
  }
  if (tools.size > MAX_TOOLS && group.exposure !== "search" && !group.builtIn) {
    yield warn(undefined, `it lists ${tools.size} tools, and some clients take only ${MAX_TOOLS}.`);
  }
}
