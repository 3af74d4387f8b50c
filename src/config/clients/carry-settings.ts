import { asObject, isEmpty, type Json, type JsonObject, toCanonicalJson } from "../../system/json.ts";
import type { Config } from "../model.ts";
import type { DirectEntry } from "./direct.ts";
import { listEntryRuleKeys } from "./permissions.ts";
import type { ClientApp } from "./table.ts";
import { LABELS, LAUNCH_KEYS, translateEntry } from "./translate.ts";

export interface CarriedSettings {
  settings: JsonObject;
  /** What could not be carried over, a sentence each. */
  problems: string[];
  notes: string[];
}

/** An entry without the keys that say what it launches. */
export function pickSettings(written: Json | undefined): JsonObject {
  return Object.fromEntries(Object.entries(asObject(written)).filter(([key]) => !LAUNCH_KEYS.includes(key)));
}

/**
 * The settings for one entry that stands in for several. A timeout becomes the longest, and any other setting is kept
 * if all agree on it. `hasNewBackends` says that the entry also serves backends that had the client's defaults.
 */
export function mergeSettings(client: ClientApp, former: DirectEntry[], hasNewBackends: boolean): CarriedSettings {
  const entries = former.map(({ written }) => pickSettings(written));
  const skipped = [...LABELS, ...listEntryRuleKeys(client)];
  const keys = new Set(entries.flatMap((entry) => Object.keys(entry).filter((key) => !isEmpty(entry[key]))));
  const carried: CarriedSettings = { settings: {}, problems: [], notes: [] };
  for (const key of [...keys].filter((each) => !skipped.includes(each))) {
    const values = [...entries.map((entry) => entry[key]), ...(hasNewBackends ? [undefined] : [])];
    const usual = client.timeouts?.[key];
    if (usual !== undefined) {
      const longest = Math.max(...values.map((value) => Number(value) || usual));
      if (values.some((value) => Number(value) === longest)) carried.settings[key] = longest;
      if (values.some((value) => (Number(value) || usual) !== longest))
        carried.notes.push(
          `One entry has one "${key}", so every backend gets the longest: ${carried.settings[key] ?? "the default"}.`,
        );
    } else if (new Set(values.map((value) => toCanonicalJson(value))).size === 1) carried.settings[key] = values[0];
    else {
      const names = former.filter((_, i) => !isEmpty(values[i])).map(({ name }) => `"${name}"`);
      carried.problems.push(
        `"${key}" is set for ${names.join(", ")}, and one entry cannot set it for some backends only.`,
      );
    }
  }
  return carried;
}

/** Lists what would be lost by replacing a direct entry with its backend: launch keys, or a longer timeout. */
export function compareLaunch({ name, written, root, backend, section }: DirectEntry, config: Config): string[] {
  const { entry, unread } = translateEntry(written, section.target.client, root);
  const [wanted, limit] = [Number(entry?.callTimeout), config.backends.get(backend)?.callTimeout ?? 0];
  return [
    ...unread
      .filter((key) => LAUNCH_KEYS.includes(key))
      .map((key) => `"${name}" connects with "${key}", which a backend cannot do.`),
    ...(wanted > limit
      ? [`"${name}" lets a call take ${wanted} s, and the backend "${backend}" only ${limit}. Raise its "callTimeout".`]
      : []),
  ];
}
