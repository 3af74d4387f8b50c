import { existsSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { isLoopbackHost } from "../../system/loopback.ts";
import type { InstallPlan } from "./install.ts";
import { findOwnScript, parseOwnCommand, TOKEN_VARIABLE } from "./own-entry.ts";

function isInProject({ entries }: InstallPlan): boolean {
  return entries.some(({ section }) => section.target.scope === "project");
}

function* listLaunchCautions(plan: InstallPlan): Generator<string> {
  const { config, client, variables, backends } = plan.request;
  const { needed } = variables;
  if (client.desktop && needed.length > 0) {
    const dotEnv = resolve(config.location.dir, ".env");
    yield `${client.title} may not have your shell's variables. Put ${needed.join(", ")} in ${dotEnv}.`;
  }
  for (const name of plan.target.scope === "user" ? backends : []) {
    const launch = config.backends.get(name)?.launch;
    if (launch?.type !== "stdio" || launch.hasOwnCwd) continue;
    const isRelative = (word: string): boolean =>
      /^\.\.?$|^[^-].*[\\/.]/.test(word) && !isAbsolute(word) && existsSync(resolve(launch.cwd, word));
    if ([launch.command, ...launch.args].some(isRelative))
      yield `Backend "${name}" has a relative path, and ${client.title} may start it in any folder. Give it a "cwd".`;
  }
  if (isInProject(plan))
    yield "The entry holds this machine's paths, so each person who shares the file installs again.";
}

function* listServiceCautions(url: URL, plan: InstallPlan): Generator<string> {
  const { client } = plan.request;
  if (isInProject(plan)) yield `The token is not in the file. Set ${TOKEN_VARIABLE} where ${client.title} starts.`;
  if (url.protocol === "http:" && !isLoopbackHost(url.hostname)) yield "Over http:// the token travels unencrypted.";
}

function listOtherScopeCautions({ placement, request }: InstallPlan): string[] {
  return placement.untouched.map(
    ({ section: { target } }) =>
      `${request.groups.join("-")} is also installed in the ${target.scope} scope, which only --scope ${target.scope} changes.`,
  );
}

/** An entry is matched by what it launches, so one that only shares a backend's name would stay without a word. */
function* listUnmatchedCautions({ request, placement, names }: InstallPlan): Generator<string> {
  const { sections, direct, earlier } = placement;
  const known = new Set([...names, ...[...direct, ...earlier].map(({ name }) => name)]);
  for (const { file, servers } of request.replace ? sections : [])
    for (const { name, written } of servers) {
      if (known.has(name) || !request.backends.includes(name) || parseOwnCommand(written)) continue;
      const isBroken = request.config.backends.get(name)?.launch.type === "broken";
      const why = isBroken ? "cannot start, so the two cannot be compared" : "has another command, URL or environment";
      yield `"${name}" stays in ${file.path}, because the backend of that name ${why}. The agent may see its tools twice.`;
    }
}

/** What may keep the planned entries from working as they do from this shell. */
export function listCautions(plan: InstallPlan): string[] {
  const { service, client } = plan.request;
  const runsFromNpx = (!service || client.urlKey === false) && /[\\/]_npx[\\/]/.test(findOwnScript());
  return [
    ...(runsFromNpx
      ? ["This copy is in npx's cache, which npm may clear. Run npm install -g mcp-group-proxy, then install again."]
      : []),
    ...(service ? listServiceCautions(new URL(service.url), plan) : listLaunchCautions(plan)),
    ...listOtherScopeCautions(plan),
    ...listUnmatchedCautions(plan),
  ];
}
