{ lib, buildNpmPackage, importNpmLock, bun, nodejs, makeWrapper }:

let
  package = builtins.fromJSON (builtins.readFile ../package.json);
  lock = builtins.fromJSON (builtins.readFile ../package-lock.json);

  # The lock file pins each package by its hash and leaves the address to npm, but Nix needs both.
  withAddress = path: entry:
    let name = entry.name or (lib.last (lib.splitString "node_modules/" path));
    in
    if entry ? integrity then
      { resolved = "https://registry.npmjs.org/${name}/-/${baseNameOf name}-${entry.version}.tgz"; } // entry
    else
      entry;
in
buildNpmPackage {
  pname = package.name;
  inherit (package) version;
  src = ../.;

  npmDeps = importNpmLock {
    inherit package;
    packageLock = lock // { packages = builtins.mapAttrs withAddress lock.packages; };
  };
  inherit (importNpmLock) npmConfigHook;
  npmRebuildFlags = [ "--ignore-scripts" ];
  nativeBuildInputs = [ bun makeWrapper ];

  # The Bun in node_modules is a prebuilt binary, which does not run on NixOS.
  buildPhase = ''
    runHook preBuild
    ${bun}/bin/bun scripts/build.ts
    runHook postBuild
  '';

  # The bundle holds every dependency, so node_modules stays behind.
  installPhase = ''
    runHook preInstall
    mkdir -p $out/lib/${package.name}
    cp -r dist package.json $out/lib/${package.name}
    makeWrapper ${nodejs}/bin/node $out/bin/mcp-proxy --add-flags $out/lib/${package.name}/${package.bin.mcp-proxy}
    makeWrapper ${nodejs}/bin/node $out/bin/mcp-cli --add-flags $out/lib/${package.name}/${package.bin.mcp-cli}
    runHook postInstall
  '';

  meta = {
    inherit (package) description;
    license = lib.licenses.mit;
    mainProgram = "mcp-proxy";
  };
}
