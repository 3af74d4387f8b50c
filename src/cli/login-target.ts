import { loadConfig } from "../config/load.ts";
import type { BackendConfig } from "../config/model.ts";
import { createUnknownNameError } from "../config/select-groups.ts";
import { buildWrappedConfig, checkRemote } from "../config/wrapped.ts";
import { requireReadable } from "./contact.ts";
import { type GlobalOptions, resolveLocation } from "./location.ts";

export interface LoginTarget {
  /** The backend of that name. For a URL it is one that no config names, with the `oauth` of a backend at that URL. */
  backend: BackendConfig;
  /** For a URL, the configured backends at it. */
  atUrl: BackendConfig[];
}

export function findLoginTarget(target: string, options: GlobalOptions): LoginTarget {
  const location = resolveLocation(options);
  const config = loadConfig(location);
  const { backends } = config;
  const named = backends.get(target);
  if (named) return { backend: named, atUrl: [] };
  if (!target.includes("://")) {
    requireReadable(config);
    throw createUnknownNameError("backend", target, backends.keys(), location);
  }
  checkRemote({ url: target, headers: {} });
  const { href } = new URL(target);
  const atUrl = [...backends.values()].filter(({ launch }) => "url" in launch && URL.parse(launch.url)?.href === href);
  const wrapped = [...buildWrappedConfig({ url: target, headers: {} }, location).backends.values()][0] as BackendConfig;
  return { backend: { ...wrapped, name: wrapped.display, launch: (atUrl[0] ?? wrapped).launch }, atUrl };
}
