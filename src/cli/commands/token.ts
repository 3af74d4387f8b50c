import { loadConfig } from "../../config/load.ts";
import { selectGroups } from "../../config/select-groups.ts";
import { serviceToken } from "../../frontend/http/tokens.ts";
import { runningServices } from "../../frontend/status/running.ts";
import { makeLink } from "../../frontend/status/sign-in.ts";
import { ProxyError } from "../../system/error.ts";
import { type GlobalOptions, locationOf } from "../location.ts";
import { print } from "../output.ts";

async function linksFor(configDir: string): Promise<string[]> {
  const services = await runningServices(configDir);
  if (services.length > 0) return services.map(makeLink);
  const hint = 'Start one with "mcp-proxy serve <group> --transport http", or run this as the user that it runs as.';
  throw new ProxyError("unavailable", `No HTTP service is running for ${configDir}.`, { hint });
}

// `printJson` would mask the token, which is the one secret that is asked for here.
export async function run(
  group: string | undefined,
  options: GlobalOptions & { link?: boolean; json?: boolean },
): Promise<void> {
  const location = locationOf(options);
  if (options.link) {
    if (group !== undefined) throw new ProxyError("usage", "--link opens the status page, and takes no group.");
    const links = await linksFor(location.dir);
    return options.json ? print(JSON.stringify({ links })) : print(...links);
  }
  if (group !== undefined) selectGroups(loadConfig(location), [group]);
  const token = await serviceToken(location, group);
  print(options.json ? JSON.stringify({ token }) : token);
}
