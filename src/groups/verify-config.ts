import { basename, resolve } from "node:path";
import type { Config, GroupConfig, StdioLaunch } from "../config/model.ts";
import { usesBackend } from "../config/patterns.ts";
import { locateConfigFolder, resolveFolder } from "../system/folders.ts";
import { hasUnder } from "./allow/shown.ts";
import { UNDER_ON_URL } from "./rules.ts";
import { createTemplateMatcher, isTemplate } from "./uri-template.ts";

const OUR_NAMES = /^(?:mcp-proxy(?:\.cmd)?|mcp-group-proxy(?:@.*)?)$/;
/** The variables that the default config folder depends on. */
const HOME_VARIABLES = ["HOME", "XDG_CONFIG_HOME", "APPDATA"];

/** The groups that a backend's command line would serve, if it starts this proxy with this same config. */
function listGroupsServedBy({ command, args, env, inherited, cwd }: StdioLaunch, config: Config): GroupConfig[] {
  const serve = args.indexOf("serve");
  const isUs = (word: string): boolean => OUR_NAMES.test(basename(word)) || resolve(cwd, word) === process.argv[1];
  if (serve < 0 || ![command, ...args.slice(0, serve)].some(isUs)) return [];
  const flag = args.flatMap((word) => word.split(/(?<=^--config-dir)=/));
  const named = flag.includes("--config-dir")
    ? resolveFolder(flag[flag.indexOf("--config-dir") + 1] ?? "", cwd)
    : undefined;
  const variables = { ...inherited, ...env };
  const hasOtherHome = HOME_VARIABLES.some((name) => name in env && env[name] !== process.env[name]);
  if (hasOtherHome && !named && !variables.MCP_PROXY_CONFIG_DIR) return [];
  if (locateConfigFolder(named, variables) !== config.location.dir) return [];
  return args.slice(serve + 1).flatMap((name) => config.groups.get(name) ?? []);
}

/** Loops that are not plain from the command line are caught once started; see backend/ancestry.ts. */
function refuseSelfBackends(config: Config): void {
  for (const backend of config.backends.values()) {
    if (backend.launch.type !== "stdio" || !backend.enabled) continue;
    const group = listGroupsServedBy(backend.launch, config).find((served) => usesBackend(served, backend.name));
    if (!group) continue;
    const reason = `it is this proxy itself, serving "${group.name}", and a proxy cannot be its own backend`;
    backend.launch = { type: "broken", reason };
    config.diagnostics.push({ severity: "error", message: `Backend "${backend.name}": ${reason}.` });
  }
}

function dropBadTemplates(config: Config): void {
  for (const group of config.groups.values()) {
    group.resources = group.resources.filter(({ uri, place }) => {
      if (!isTemplate(uri) || createTemplateMatcher(uri)) return true;
      const message = `Group "${group.name}": ${uri} is not a valid URI template (RFC 6570) of at most 256 parts.`;
      config.diagnostics.push({ severity: "error", at: place.locate("uri"), message });
      return false;
    });
  }
}

/** Refuses `under` for an entry that names a remote backend. A pattern of backends is checked when it is compiled. */
function refuseRemotePaths({ groups, backends, diagnostics }: Config): void {
  for (const { name, tools } of groups.values()) {
    for (const entry of tools.filter(({ allow }) => allow?.some((rule) => hasUnder(rule.schema)))) {
      if (!("url" in (backends.get(entry.serverName)?.launch ?? {}))) continue;
      entry.fault ??= UNDER_ON_URL;
      diagnostics.push({
        severity: "error",
        at: entry.place.locate("allow"),
        message: `Group "${name}": ${entry.serverName}/${entry.originalName}: ${UNDER_ON_URL}`,
      });
    }
  }
}

/** Marks, in place, the faults that the config's schema cannot see. Do this once to each config. */
export async function verifyConfig(config: Config): Promise<Config> {
  refuseSelfBackends(config);
  dropBadTemplates(config);
  refuseRemotePaths(config);
  const hasExpressions = [...config.groups.values()].some(({ tools }) =>
    tools.some((entry) => entry.argumentMapping?.type === "jsonata" || entry.resultMapping),
  );
  if (hasExpressions) (await import("./mapping/expressions.ts")).markBadExpressions(config);
  return config;
}
