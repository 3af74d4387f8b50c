import { ProxyError } from "../system/error.ts";
import { resolveBackendSettings } from "./backends.ts";
import { formatMasked, registerArguments } from "./credentials.ts";
import { inheritEverything, pickNetwork } from "./environment.ts";
import { ALL, createBuiltInGroup, resolveRootSettings } from "./groups.ts";
import { findHeaderFault, isWebUrl, registerRemote } from "./launch.ts";
import type { BackendConfig, Config, ConfigLocation, RemoteLaunch } from "./model.ts";
import { withDefaults } from "./parse.ts";
import { cliSchema } from "./schema.ts";

interface WrappedCommand {
  command: string;
  args: string[];
}

interface WrappedRemote {
  url: string;
  headers: Record<string, string>;
}

type WrappedBackend = Pick<BackendConfig, "name" | "launch" | "display">;

/** Programs whose name says nothing about the server that they run. */
const RUNNER = /^(?:node|bun|deno|npx|bunx|pnpx|uvx|python[\d.]*)$/;

function toShortName(path: string): string {
  const file = path.split(/[\\/]/).at(-1) ?? path;
  return file.replace(/(?<=.)(?:@|==).*|\.(?:exe|cmd|bat|[cm]?[jt]s|py|sh)$/i, "");
}

function describeCommand({ command, args }: WrappedCommand, { env, cwd }: ConfigLocation): WrappedBackend {
  const inherited = inheritEverything(env);
  registerArguments(args);
  // Only these flags are skipped. The word after any other flag may be its value, which could be a secret.
  const script = args.find((argument) => !/^(?:-y|--yes|-m|-u|run)$/.test(argument));
  const namesServer = RUNNER.test(toShortName(command)) && script !== undefined && /^[^-][^?]*$/.test(script);
  return {
    name: (namesServer && toShortName(script)) || toShortName(command) || "backend",
    launch: { type: "stdio", command, args, env: {}, inherited, cwd, hasOwnCwd: false },
    display: formatMasked([command, ...args]),
  };
}

/** Throws a usage error for a URL or header from the command line that could never be sent. */
export function checkRemote({ url, headers }: WrappedRemote): void {
  if (!isWebUrl(url))
    throw new ProxyError("usage", "The URL must be a valid one that starts with http:// or https://.");
  for (const [name, value] of Object.entries(headers)) {
    const fault = findHeaderFault(name, value);
    if (fault) throw new ProxyError("usage", fault);
  }
}

function describeRemote({ url, headers }: WrappedRemote, { env }: ConfigLocation): WrappedBackend {
  checkRemote({ url, headers });
  const launch: RemoteLaunch = { type: "http", url, headers, oauth: {}, network: pickNetwork(env) };
  registerRemote(launch);
  const host = new URL(url).hostname.replace(/^(?:(?:www|mcp|api)\.)+(?=.*\.)/, "");
  return {
    name: /^[a-z][^.]*/.exec(host)?.[0] ?? host,
    launch,
    display: formatMasked([url]),
  };
}

/** The config for `wrap`: one backend, all of it under its own names. No file is read and nothing is expanded. */
export function buildWrappedConfig(launch: WrappedCommand | WrappedRemote, location: ConfigLocation): Config {
  const described = "url" in launch ? describeRemote(launch, location) : describeCommand(launch, location);
  return {
    ...resolveRootSettings([]),
    location,
    backends: new Map([
      [described.name, { ...described, ...resolveBackendSettings({ start: "eager" }), variables: [] }],
    ]),
    groups: new Map([[ALL, createBuiltInGroup(location.dir, [], [], "")]]),
    cli: withDefaults(cliSchema),
    diagnostics: [],
    faults: [],
    files: [],
  };
}
