import { parseEnvFile } from "../environment.ts";
import type { Config, GroupConfig } from "../model.ts";
import { readDotEnv } from "../sources.ts";
import { PLAIN_VARIABLES } from "./own-entry.ts";

/** Variables that every client passes on, or that our entry sets. */
const ALWAYS_THERE = ["HOME", "USER", "USERPROFILE", ...PLAIN_VARIABLES];
/** Proxy and CA settings. Backends need them, and a client that filters the environment does not pass them on. */
const NETWORK = /^(?:(?:HTTPS?|ALL|NO)_PROXY|NODE_EXTRA_CA_CERTS|SSL_CERT_(?:FILE|DIR)|\w+_CA_BUNDLE)$/i;

export interface VariablesUsed {
  /** What the groups and their backends read, and `.env` does not hold. */
  needed: string[];
  /** Proxy and CA settings that are in force now. */
  network: string[];
}

/** `groups` and `backends` include those that only saved scripts call. */
export function listUsedVariables(config: Config, groups: GroupConfig[], backends: string[]): VariablesUsed {
  const { location } = config;
  const dotEnv = parseEnvFile(readDotEnv(location).text);
  const names = [...backends.map((name) => config.backends.get(name)), ...groups].flatMap(
    (each) => each?.variables ?? [],
  );
  return {
    needed: [...new Set(names)].filter((name) => !ALWAYS_THERE.includes(name) && !Object.hasOwn(dotEnv, name)),
    network: Object.keys(location.env).filter((name) => NETWORK.test(name)),
  };
}
