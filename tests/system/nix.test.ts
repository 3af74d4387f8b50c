import { expect, test } from "bun:test";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { afterTest } from "../support/clean-up.ts";
import { HttpClient } from "../support/http-client.ts";
import { CLI, NODE, ROOT, Running } from "../support/processes.ts";
import { freePort, TOKEN } from "../support/service.ts";
import { until } from "../support/until.ts";
import { Workspace } from "../support/workspace.ts";

async function evaluate(space: Workspace, ...args: string[]) {
  const flags = ["--eval", "--strict", "--json", "--store", "dummy://"];
  const { stdout, stderr, status } = await new Running("nix-instantiate", [...flags, ...args], {
    env: space.env,
    cwd: ROOT,
  }).finished;
  if (status !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

/** Set NIXPKGS_LIB to the `lib` folder of a nixpkgs checkout to use the real module system. */
function evaluateModule(space: Workspace, settings: object, isDarwin = false) {
  const { NIXPKGS_LIB } = process.env;
  return evaluate(
    space,
    join(import.meta.dirname, "home-manager.nix"),
    ...["--argstr", "settings", JSON.stringify(settings), "--argstr", "home", space.home],
    ...["--arg", "isDarwin", String(isDarwin)],
    ...(NIXPKGS_LIB ? ["--argstr", "nixpkgsLib", NIXPKGS_LIB] : []),
  );
}

test("the module's files and start script give a service that its generated config reaches", async () => {
  const space = new Workspace();
  const { files, unit, agent, generatedConfig } = await evaluateModule(space, {
    enable: true,
    port: await freePort(),
    tokenFile: space.write("the token", `${TOKEN}\n`),
    servers: { a: space.backend("a") },
    groups: { "it's mine": { tools: [{ serverName: "a", originalName: "echo" }] } },
  });
  expect(agent).toBeNull();
  for (const [path, { text }] of Object.entries<{ text: string }>(files)) space.write(path, text);
  chmodSync(space.write("home/package/bin/mcp-proxy", `#!/bin/sh\nexec "${NODE}" "${CLI}" "$@"\n`), 0o755);
  const service = new Running("bash", ["-c", unit.Service.ExecStart], { env: space.env });
  afterTest(() => service.stop());
  await until(() => service.stderr.includes("Serving"));

  const { url, headers } = generatedConfig.mcpServers["it's mine"];
  const authorization = headers.Authorization.replace("${MCP_PROXY_TOKEN}", TOKEN);
  expect(await new HttpClient(url, { era: "modern", headers: { authorization } }).toolNames()).toEqual(["echo"]);
});

test("the module starts nothing until it is enabled, and uses launchd on macOS", async () => {
  const space = new Workspace();
  const off = await evaluateModule(space, {});
  expect(off).toMatchObject({ unit: null, agent: null });
  expect(off.generatedConfig.mcpServers.all.url).toBe("http://127.0.0.1:8000/mcp");

  const mac = await evaluateModule(space, { enable: true }, true);
  expect(mac.unit).toBeNull();
  expect(mac.agent.config.ProgramArguments[0]).toContain("Library/Preferences/mcp-proxy");
  expect(Object.values(mac.files).filter(Boolean)).toEqual([]);
});

test("the flake offers the module and a package whose every dependency has an address", async () => {
  const expression = `
    let
      lib = {
        genAttrs = names: make: builtins.listToAttrs (map (name: { inherit name; value = make name; }) names);
        splitString = separator: text: builtins.filter builtins.isString (builtins.split separator text);
        last = list: builtins.elemAt list (builtins.length list - 1);
      };
      callPackage = file: _: import file {
        inherit lib;
        buildNpmPackage = recipe: recipe;
        importNpmLock = sources: sources;
        bun = "/bun"; nodejs = "/node"; makeWrapper = null;
      };
      nixpkgs = { inherit lib; legacyPackages.x86_64-linux = { inherit callPackage; }; };
      flake = (import ./deploy/flake.nix).outputs { self = flake; inherit nixpkgs; };
      recipe = flake.packages.x86_64-linux.default;
    in {
      module = toString flake.homeManagerModules.default;
      inherit (recipe) installPhase;
      inherit (recipe.npmDeps.packageLock) packages;
    }`;
  const { module, installPhase, packages } = await evaluate(new Workspace(), "--expr", expression);
  expect(module).toBe(join(ROOT, "deploy/home-manager.nix"));
  expect(installPhase).toContain("/dist/cli.js");
  const { version, resolved } = packages["node_modules/@types/node"];
  expect(resolved).toEndWith(`/@types/node/-/node-${version}.tgz`);
  expect(Object.keys(packages).filter((path) => !packages[path].resolved)).toEqual([""]);
});
