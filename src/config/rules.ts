import { asObject, isEmpty } from "../system/json.ts";
import type { Scope } from "./document.ts";
import type { GroupRules } from "./model.ts";
import { findMisspelt } from "./parse.ts";
import { entryRuleKeys, groupRuleKeys } from "./schema.ts";

const RULE_KEYS = Object.keys({ ...groupRuleKeys, ...entryRuleKeys });

/** Whether a loaded entry, or a group's `rules`, has a rule on calls. */
export function hasRuleKey(settings: object): boolean {
  return RULE_KEYS.some((key) => !isEmpty((settings as Record<string, unknown>)[key]));
}

/** Whether a group as it is written has rules on calls. Faulty and misspelt ones count, since they were meant to restrict. */
export function writesRules(written: unknown): boolean {
  const group = asObject(written);
  const levels = [group, ...[group.tools].flat()].map(asObject);
  if (levels.some(hasRuleKey)) return true;
  const keys = new Set<string>();
  for (const level of levels) for (const [key, value] of Object.entries(level)) if (!isEmpty(value)) keys.add(key);
  return [...keys].some((key) => findMisspelt(key, RULE_KEYS));
}

/** Why an item of `redact` cannot be used. The item is not quoted, since it may spell the very text that it hides. */
function findRedactionFault(item: string): string | undefined {
  if (item === "secrets") return undefined;
  const [, source, flags] = /^\/(.+)\/([a-z]*)$/s.exec(item) ?? [];
  if (source === undefined) return 'Each item of "redact" must be "secrets" or a "/regular expression/flags".';
  if (flags?.includes("y")) return 'The flag "y" would make "redact" miss most matches. Remove it.';
  try {
    new RegExp(source, flags);
    return undefined;
  } catch (error) {
    return `This expression of "redact" is not valid: ${(error as Error).message.split(": ").at(-1)}.`;
  }
}

/** Reports the faults in a group's or a root's rules that their schema cannot see. */
export function checkGroupRules(scope: Scope, written: GroupRules): void {
  for (const [i, item] of written.redact?.entries() ?? []) {
    const fault = findRedactionFault(item);
    if (fault) scope.fail(["redact", i], fault);
  }
}
