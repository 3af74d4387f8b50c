import { toCanonicalJson } from "../../system/json.ts";
import { addTo } from "../../system/multimap.ts";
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

export function findDirectEntries(
  sections: ServerSection[],
  config: Config,
  backends: string[],
  installations: Installation[],
): DirectEntry[] {
  const wanted = new Map<string | undefined, string[]>();
  for (const backend of backends.flatMap((name) => config.backends.get(name) ?? []))
    addTo(wanted, identifyServer(backend), backend.name);
  wanted.delete(undefined);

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
  return servers.flatMap((server, i) => {
    const resolved = theirs.get(String(i));
    const names = resolved ? (wanted.get(identifyServer(resolved)) ?? []) : [];
    const backend = names.includes(server.name) ? server.name : names[0];
    return backend === undefined ? [] : { ...server, backend };
  });
}
