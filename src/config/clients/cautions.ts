import { existsSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { directEntries } from "./direct.ts";
import { existingFiles } from "./files.ts";
import type { InstallPlan } from "./install.ts";
import { listServers } from "./listing.ts";
import { ownScript, TOKEN_VARIABLE } from "./own-entry.ts";
import { isThisProxy } from "./recognise.ts";
import { readInstallations } from "./record.ts";
import { readServerFile } from "./server-file.ts";
import { variablesUsed } from "./variables-used.ts";

const LOOPBACK = /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/;

function* aboutLaunch({ request: { config, client, groups, backends, scope } }: InstallPlan): Generator<string> {
  const { needed } = variablesUsed(config, groups, backends);
  if (client.desktop && needed.length > 0) {
    const dotEnv = resolve(config.location.dir, ".env");
    yield `${client.title} may not have your shell's variables. Put ${needed.join(", ")} in ${dotEnv}.`;
  }
  for (const name of scope === "user" ? backends : []) {
    const launch = config.backends.get(name)?.launch;
    if (launch?.type !== "stdio" || launch.hasOwnCwd) continue;
    const isRelative = (word: string): boolean =>
      /^\.\.?$|^[^-].*[\\/.]/.test(word) && !isAbsolute(word) && existsSync(resolve(launch.cwd, word));
    if ([launch.command, ...launch.args].some(isRelative))
      yield `Backend "${name}" has a relative path, and ${client.title} may start it in any folder. Give it a "cwd".`;
  }
  if (scope === "project")
    yield "The entry holds this machine's paths, so each person who shares the file installs again.";
}

function* aboutService(url: URL, { request: { client, scope } }: InstallPlan): Generator<string> {
  if (scope === "project") yield `The token is not in the file. Set ${TOKEN_VARIABLE} where ${client.title} starts.`;
  if (url.protocol === "http:" && !LOOPBACK.test(url.hostname)) yield "Over http:// the token travels unencrypted.";
}

function* aboutOtherFiles({ target, request: { config, client, backends } }: InstallPlan): Generator<string> {
  const installations = readInstallations();
  for (const other of existingFiles(client, config.location).filter(({ path }) => path !== target.path)) {
    try {
      const listed = listServers(other, readServerFile(other.path), config.location.cwd);
      const servers = listed.filter((server) => !isThisProxy(server, other.path, installations));
      const names = directEntries(servers, client, config, backends).map((entry) => entry.name);
      if (names.length > 0)
        yield `${other.path} is not changed, and still gives the agent ${names.join(", ")} directly.`;
    } catch {
      // A file that does not parse gives the client nothing, and this install does not touch it.
    }
  }
}

/** What may keep the planned entries from working as they do from this shell. */
export function cautionsOf(plan: InstallPlan): string[] {
  const { service, client } = plan.request;
  const runsFromNpx = (!service || client.urlKey === false) && /[\\/]_npx[\\/]/.test(ownScript());
  return [
    ...(runsFromNpx
      ? ["This copy is in npx's cache, which npm may clear. Run npm install -g mcp-group-proxy, then install again."]
      : []),
    ...(service ? aboutService(new URL(service.url), plan) : aboutLaunch(plan)),
    ...aboutOtherFiles(plan),
  ];
}
