{ config, lib, pkgs, ... }:

let
  inherit (lib) mkIf mkOption types;
  cfg = config.services.mcp-proxy;

  # The platform's own folder, so that commands in a shell see the service's config and token with no flag.
  configDir =
    if pkgs.stdenv.hostPlatform.isDarwin then
      "${config.home.homeDirectory}/Library/Preferences/mcp-proxy"
    else
      "${config.xdg.configHome}/mcp-proxy";

  # With no entries the file is left alone, for the admin to edit.
  managedFile = key: entries: mkIf (entries != { }) { text = builtins.toJSON { ${key} = entries; }; };

  start = pkgs.writeShellScript "mcp-proxy-start" ''
    export PATH=${lib.escapeShellArg (lib.makeBinPath (cfg.path ++ [ config.home.profileDirectory ]))}:"$PATH"
    ${lib.optionalString (cfg.tokenFile != null) ''
      MCP_PROXY_TOKEN=$(< ${lib.escapeShellArg cfg.tokenFile}) || exit 1
      export MCP_PROXY_TOKEN
    ''}
    exec ${cfg.package}/bin/mcp-proxy ${lib.escapeShellArgs (
      [ "--config-dir" configDir "serve" "--transport" "http" "--port" (toString cfg.port) "--" ] ++ cfg.serve
    )}
  '';

  entriesOption = description: example: mkOption {
    type = types.attrsOf (pkgs.formats.json { }).type;
    default = { };
    inherit description example;
  };
in
{
  options.services.mcp-proxy = {
    enable = lib.mkEnableOption "mcp-proxy as an HTTP service on this machine";

    package = mkOption {
      type = types.package;
      default = pkgs.callPackage ./package.nix { };
      defaultText = "the package built from this source";
      description = "The mcp-proxy package.";
    };

    port = mkOption {
      type = types.port;
      default = 8000;
      description = "The port on 127.0.0.1.";
    };

    servers = entriesOption
      "The `mcpServers` of backend-servers.json. Anyone can read the Nix store, so name secrets as variables."
      { time = { command = "uvx"; args = [ "mcp-server-time" ]; }; };

    groups = entriesOption
      "The `groups` of groups.json."
      { clock.tools = [ { serverName = "time"; originalName = "get_current_time"; } ]; };

    serve = mkOption {
      type = types.nonEmptyListOf types.str;
      default = if cfg.groups == { } then [ "all" ] else builtins.attrNames cfg.groups;
      defaultText = "every group in `groups`, or else `all`";
      description = "The groups to serve. Where two use one tool name, the first wins.";
    };

    path = mkOption {
      type = types.listOf types.package;
      default = [ ];
      description = "Packages that backends need, on the PATH before those of your profile.";
    };

    tokenFile = mkOption {
      type = types.nullOr types.str;
      default = null;
      description = "A file outside the Nix store that holds the token. Without it, one is made and stored.";
    };

    generatedConfig = mkOption {
      type = types.attrs;
      readOnly = true;
      description = "An `mcpServers` entry for a client that expands MCP_PROXY_TOKEN from its own environment.";
    };
  };

  config = lib.mkMerge [
    {
      services.mcp-proxy.generatedConfig.mcpServers.${builtins.concatStringsSep "-" cfg.serve} = {
        type = "http";
        url = "http://127.0.0.1:${toString cfg.port}/mcp";
        headers.Authorization = "Bearer \${MCP_PROXY_TOKEN}";
      };
    }

    (mkIf cfg.enable {
      home.packages = [ cfg.package ];
      home.file."${configDir}/backend-servers.json" = managedFile "mcpServers" cfg.servers;
      home.file."${configDir}/groups.json" = managedFile "groups" cfg.groups;

      systemd.user.services.mcp-proxy = mkIf pkgs.stdenv.hostPlatform.isLinux {
        Unit.Description = "mcp-proxy, serving MCP groups over HTTP";
        Service = {
          ExecStart = "${start}";
          Restart = "on-failure";
          RestartSec = 2;
          # Only the proxy is signalled, so that backends can finish the calls in flight.
          KillMode = "mixed";
          TimeoutStopSec = 30;
        };
        Install.WantedBy = [ "default.target" ];
      };

      launchd.agents.mcp-proxy = mkIf pkgs.stdenv.hostPlatform.isDarwin {
        enable = true;
        config = {
          ProgramArguments = [ "${start}" ];
          RunAtLoad = true;
          KeepAlive.SuccessfulExit = false;
        };
      };
    })
  ];
}
