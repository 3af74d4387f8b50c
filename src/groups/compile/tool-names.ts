import { digest } from "../../system/digest.ts";

const MAX_LENGTH = 64;
const MAX_SERVER_LENGTH = 24;
const MIN_SERVER_LENGTH = 3;
const HASH_LENGTH = 6;

export function toSafeName(name: string): string {
  return name.replace(/[^\w-]+/g, "_");
}

/**
 * Maps each name to one of safe characters. A changed name that clashes, or has no letter or digit left, gets a hash.
 */
function mapToSafeNames(names: Iterable<string>): Map<string, string> {
  const safe = new Map(Array.from(names, (name) => [name, toSafeName(name)]));
  const uses = new Map<string, number>();
  for (const name of safe.values()) uses.set(name, (uses.get(name) ?? 0) + 1);
  for (const [name, simple] of safe) {
    const isUnclear = uses.get(simple) !== 1 || !/[a-z\d]/i.test(simple);
    if (simple !== name && isUnclear) safe.set(name, `${simple.replace(/_$/, "")}_${digest(name, HASH_LENGTH)}`);
  }
  return safe;
}

/** `name` cut to length, with a hash of the backend and the tool at its end. */
export function appendHash(name: string, server: string, tool: string, limit = MAX_LENGTH): string {
  return `${name.slice(0, limit - HASH_LENGTH - 1)}_${digest(JSON.stringify([server, tool]), HASH_LENGTH)}`;
}

/** Shortens a generated name to `limit`. The server's name is cut first, because the tool's is more informative. */
export function fitName(name: string, server: string, tool: string, limit = MAX_LENGTH): string {
  if (name.length <= limit) return name;
  const own = toSafeName(tool);
  const prefix = toSafeName(server).slice(0, Math.max(limit - own.length - HASH_LENGTH - 3, MIN_SERVER_LENGTH));
  return appendHash(`${prefix}__${own}`, server, tool, limit);
}

/**
 * Names the tools that patterns bring in `<server>__<tool>`. A name depends on the configured backends and on its own
 * backend's tools, never on list order or on which other backends are up, so clients' permission rules keep matching.
 */
export function createPatternNamer(
  servers: Iterable<string>,
): (server: string, tools: string[]) => (tool: string) => string {
  let safeServers: Map<string, string> | undefined;
  return (server, tools) => {
    safeServers ??= mapToSafeNames(servers);
    const prefix = safeServers.get(server) as string;
    const safeTools = mapToSafeNames(tools);
    return (tool) => {
      const own = safeTools.get(tool) as string;
      if (prefix.length + 2 + own.length <= MAX_LENGTH) return `${prefix}__${own}`;
      // The server's name is cut first, because the tool's is more informative.
      return appendHash(`${prefix.slice(0, MAX_SERVER_LENGTH)}__${own}`, server, tool);
    };
  };
}
