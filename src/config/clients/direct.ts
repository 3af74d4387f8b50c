import { toCanonicalJson } from "../../system/json.ts";
import { addTo } from "../../system/multimap.ts";
import { isSecretName } from "../credentials.ts";
import { resolveConfig } from "../load.ts";
import type { BackendConfig, Config } from "../model.ts";
import { locateBackendsFile, locateGroupsFile, readDotEnv } from "../sources.ts";
import type { ListedServer, ServerSection } from "./listing.ts";
import { isThisProxy } from "./recognise.ts";
import type { Installation } from "./record.ts";
import { translateEntry } from "./translate.ts";

/** A client's entry that starts the same server as one of our backends. */
export interface DirectEntry extends ListedServer {
  backend: string;
  section: ServerSection;
}

/**
 * Equal for two backends that start the same server. Variables are expanded, so a token that moved to `.env` still
 * matches, and another account's token does not.
 */
function identifyServer({ launch }: BackendConfig): string | undefined {
  if (launch.type === "broken") return undefined;
  if (launch.type === "stdio") return toCanonicalJson([launch.command, launch.args, launch.env, launch.cwd]);
  const headers = Object.entries(launch.headers).map(([name, value]) => [name.toLowerCase(), value]);
  return toCanonicalJson([launch.url, Object.fromEntries(headers)]);
}

/** A server at a URL with no key gets a login for each name, so two names for it can be two accounts. */
function logsInByName({ launch }: BackendConfig): boolean {
  return "headers" in launch && !Object.keys(launch.headers).some(isSecretName);
}

export function findDirectEntries(
  sections: ServerSection[],
  config: Config,
  backends: string[],
  installations: Installation[],
): DirectEntry[] {
  const ours = new Map<string | undefined, string[]>();
  for (const backend of config.backends.values()) addTo(ours, identifyServer(backend), backend.name);
  ours.delete(undefined);

  // Our own entries are left out first, because loading an entry registers the values in its `env` as secrets.
  const servers = sections.flatMap((section) =>
    section.servers
      .filter((server) => !isThisProxy(server, section.file.path, installations))
      .map((server) => ({ ...server, section })),
  );
  const entries = servers.map(
    ({ written, section, root }) => translateEntry(written, section.target.client, root).entry ?? {},
  );
  const { location } = config;
  const theirs = resolveConfig(location, {
    dotEnv: readDotEnv(location),
    user: {
      backends: { path: locateBackendsFile(location.dir), text: JSON.stringify({ mcpServers: { ...entries } }) },
      groups: { path: locateGroupsFile(location.dir) },
      envFiles: [],
    },
  }).backends;
  const matched = servers.flatMap((server, i) => {
    const resolved = theirs.get(String(i));
    const names = resolved && ours.get(identifyServer(resolved));
    return names ? { server, names, isAccount: logsInByName(resolved) } : [];
  });
  return matched.flatMap(({ server, names, isAccount }) => {
    // An account is the backend of its name, and is never taken for one that another entry is named after.
    const isClaimed = (name: string): boolean =>
      names.includes(server.name) ||
      matched.some(
        (other) => other.names === names && other.server.section === server.section && other.server.name === name,
      );
    const others = names.filter((name) => !isAccount || !isClaimed(name));
    const backend = [server.name, ...others].find((name) => names.includes(name) && backends.includes(name));
    return backend === undefined ? [] : { ...server, backend };
  });
}
