# Evaluates the Home Manager module with no download. Given `nixpkgsLib`, the real module system checks and merges the
# options; otherwise the few library functions that the module calls are stood in for. `pkgs` is always a stand-in, whose
# scripts evaluate to their own text.
{ settings, home, isDarwin ? false, nixpkgsLib ? null }:

let
  module = ../../deploy/home-manager.nix;
  given = builtins.fromJSON settings;
  environment = {
    home = { homeDirectory = home; profileDirectory = "${home}/.nix-profile"; };
    xdg.configHome = "${home}/.config";
  };
  pkgsWith = jsonType: {
    stdenv.hostPlatform = { inherit isDarwin; isLinux = !isDarwin; };
    formats.json = _: { type = jsonType; };
    writeShellScript = _name: text: text;
    callPackage = _: _: { type = "derivation"; outPath = "${home}/package"; };
  };

  real =
    let
      lib = import nixpkgsLib;
      anything = lib.mkOption { type = lib.types.anything; default = { }; };
      homeManager.options = {
        home = {
          homeDirectory = anything;
          profileDirectory = anything;
          packages = lib.mkOption { default = [ ]; };
          file = lib.mkOption { type = lib.types.attrsOf lib.types.attrs; default = { }; };
        };
        xdg.configHome = anything;
        systemd.user.services = anything;
        launchd.agents = anything;
      };
    in
    (lib.evalModules {
      modules = [ module homeManager environment { services.mcp-proxy = given; } ];
      specialArgs.pkgs = pkgsWith lib.types.anything;
    }).config;

  standIn =
    let
      quote = text: "'${builtins.replaceStrings [ "'" ] [ "'\\''" ] text}'";
      lib = {
        mkOption = option: option;
        mkEnableOption = _: { default = false; };
        mkIf = condition: value: if condition then value else null;
        mkMerge = builtins.foldl' (all: part: if part == null then all else all // part) { };
        optionalString = condition: text: if condition then text else "";
        escapeShellArg = quote;
        escapeShellArgs = words: toString (map quote words);
        makeBinPath = packages: builtins.concatStringsSep ":" (map (each: "${each}/bin") packages);
      };
      config = environment // {
        services.mcp-proxy = builtins.mapAttrs (name: option: given.${name} or option.default) result.options.services.mcp-proxy;
      };
      result = import module { inherit config lib; pkgs = pkgsWith null; };
    in
    result.config;

  config = if nixpkgsLib == null then standIn else real;
in
{
  inherit (config.services.mcp-proxy) generatedConfig;
  files = config.home.file or { };
  unit = config.systemd.user.services.mcp-proxy or null;
  agent = config.launchd.agents.mcp-proxy or null;
}
