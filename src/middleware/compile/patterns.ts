import { matchesPattern } from "../../config/patterns.ts";

/** How `excludeTools` and `noCompressTools` apply: in any case, to `<server>__<originalName>` and the exposed name. */
export function isNamedBy(patterns: string[], exposedName: string, server?: string, originalName?: string): boolean {
  if (patterns.length === 0) return false;
  const names = [exposedName.toLowerCase()];
  if (server !== undefined) names.push(`${server}__${originalName}`.toLowerCase());
  return patterns.some((pattern) => names.some((name) => matchesPattern(pattern.toLowerCase(), name)));
}
