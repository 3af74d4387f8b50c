// backend-servers.json ignores keys that it does not know, because clients add their own. A key that was meant to
// restrict is the exception: ignoring it would serve the very tools that the user tried to hide.

import type * as z from "zod/mini";
import { isEmpty, type Json, type JsonObject } from "../system/json.ts";
import type { Scope } from "./document.ts";
import { findMisspelt, withDefaults } from "./parse.ts";
import { groupSchema, groupsFileSchema, toolSchema } from "./schema.ts";

/** The keys of groups.json that restrict nothing. All its other keys do, so a new rule is covered without being listed. */
const HARMLESS_KEYS = new Set([
  ...["$schema", "groups", "name", "description", "instructions", "exposure", "managementTools", "noCompressTools"],
  ...["compressionFallbackBehavior", "resources", "prompts", "serverName", "originalName", "prefix", "pinned"],
  ...["runScript", "scripts"],
]);
const CLIENT_FILTERS = ["includeTools", "enabledTools", "allowedTools", "disabledTools", "blockedTools", "deniedTools"];
const RESTRICTING_KEYS = [groupsFileSchema, groupSchema, toolSchema]
  .flatMap(({ shape }) => Object.keys(shape))
  .filter((key) => !HARMLESS_KEYS.has(key))
  .concat(CLIENT_FILTERS);
/** Keys of other programs that look like a misspelt restriction. */
const LOOKALIKES = new Set(["config"]);

/** Whether a value asks for nothing beyond the default. Clients write such values without being asked. */
function isDefaultValue(key: string, value: Json | undefined): boolean {
  // Some clients keep a list of allowed tools under `tools`, and others an object of unrelated settings.
  if (key === "tools") return !Array.isArray(value) || value.length === 0 || value.includes("*");
  if (typeof value === "object") return isEmpty(value);
  const defaults: Record<string, unknown> = { ...withDefaults(groupsFileSchema), ...withDefaults(groupSchema) };
  return value === (defaults[key] ?? false);
}

/** Fails `scope` for each key of `written` that `schema` lacks and that is, or is a misspelling of, a restricting key. */
export function refuseMisplacedRestrictions(scope: Scope, schema: z.ZodMiniObject, written: JsonObject): void {
  for (const [key, value] of Object.entries(written)) {
    if (Object.hasOwn(schema.shape, key) || LOOKALIKES.has(key)) continue;
    const meant = findMisspelt(key, RESTRICTING_KEYS);
    if (!meant || isDefaultValue(meant, value)) continue;
    const help = Object.hasOwn(schema.shape, meant)
      ? `Did you mean "${meant}"?`
      : meant === "tools" || CLIENT_FILTERS.includes(meant)
        ? "Remove it, and choose the tools in a group."
        : `Set "${meant}" in groups.json instead.`;
    scope.fail([key], `"${key}" would restrict nothing here. ${help}`, "key");
  }
}
