import jsonata from "jsonata";
import type { Config } from "../../config/model.ts";

/** Why a JSONata expression does not parse, if it does not. */
function findExpressionFault(expression: string): string | undefined {
  try {
    jsonata(expression);
    return undefined;
  } catch (error) {
    const { message, position } = error as jsonata.JsonataError;
    return `The JSONata expression does not parse${position === undefined ? "" : ` at character ${position}`}: ${message}`;
  }
}

/** The parts of JSONata's syntax tree that decide what a name refers to. */
interface SyntaxNode {
  type?: string;
  value?: unknown;
  steps?: SyntaxNode[];
}

/** These are evaluated on each item of an earlier result, and not on the input. */
const PER_ITEM_KEYS = new Set(["stages", "predicate", "group", "terms"]);

/** The input's members that an expression reads by name: `a`, `$.a` or `$$.a`, but not `b` in `a.b` or `a[b]`. */
export function listInputNames(expression: string): Set<string> {
  const names = new Set<string>();
  const visit = (node: unknown, isOnInput: boolean): void => {
    if (typeof node !== "object" || node === null) return;
    const { type, steps } = node as SyntaxNode;
    if (type === "path" && steps) {
      const variable = steps[0]?.type === "variable" ? steps[0].value : undefined;
      const isFromInput = variable === "$" || (variable === "" && isOnInput);
      const named = isFromInput ? steps[1] : isOnInput && steps[0];
      if (named && named.type === "name") names.add(String(named.value));
      for (const [index, step] of steps.entries()) visit(step, index === 0 && isOnInput);
    }
    for (const [key, child] of Object.entries(node)) {
      // The parent operator's slots refer back into the tree.
      if (["steps", "slot", "ancestor", "seekingParent"].includes(key)) continue;
      visit(child, isOnInput && type !== "transform" && !PER_ITEM_KEYS.has(key));
    }
  };
  visit(jsonata(expression).ast(), true);
  return names;
}

/** Makes each entry whose expression does not parse a faulty one, and adds it to the config's diagnostics. */
export function markBadExpressions({ groups, diagnostics }: Config): void {
  // A parse takes 40 µs, and many entries may share one expression.
  const faults = new Map<string, string | undefined>();
  for (const group of groups.values()) {
    for (const entry of group.tools) {
      for (const key of ["argumentMapping", "resultMapping"] as const) {
        const mapping = entry[key];
        if (mapping?.type !== "jsonata") continue;
        if (!faults.has(mapping.expression)) faults.set(mapping.expression, findExpressionFault(mapping.expression));
        const fault = faults.get(mapping.expression);
        if (!fault) continue;
        entry.fault ??= fault;
        const message = `Group "${group.name}": ${entry.serverName}/${entry.originalName}: ${key}: ${fault}`;
        diagnostics.push({ severity: "error", at: entry.place.locate(key, "expression"), message });
      }
    }
  }
}
