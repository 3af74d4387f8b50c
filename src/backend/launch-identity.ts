import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, delimiter, isAbsolute, join, resolve } from "node:path";
import type { BackendConfig, StdioLaunch } from "../config/model.ts";
import { digest } from "../system/digest.ts";
import { ANCESTRY_VARIABLE } from "./ancestry.ts";
import { identifyAccount } from "./oauth/account.ts";

// This file alone decides when two launches of a backend are the same. It compares entries with their variables filled
// in, so each distinct value gets its own process and lists.

/** Variables that only name a terminal, window or shell. They never tell two launches apart. */
const PER_TERMINAL = new Set(
  `_ PWD OLDPWD SHLVL COLUMNS LINES TERM COLORTERM COLORFGBG TERM_PROGRAM TERM_PROGRAM_VERSION TERM_SESSION_ID TTY GPG_TTY
SSH_TTY SSH_CLIENT SSH_CONNECTION WINDOWID WINDOW STY TMUX TMUX_PANE ZELLIJ ZELLIJ_PANE_ID ZELLIJ_SESSION_NAME
ITERM_SESSION_ID SHELL_SESSION_ID SECURITYSESSIONID XDG_SESSION_ID WT_SESSION KITTY_PID KITTY_WINDOW_ID WEZTERM_PANE
ALACRITTY_WINDOW_ID GNOME_TERMINAL_SCREEN GNOME_TERMINAL_SERVICE KONSOLE_DBUS_SERVICE KONSOLE_DBUS_SESSION
KONSOLE_DBUS_WINDOW VSCODE_PID STARSHIP_SESSION_KEY ATUIN_SESSION ATUIN_HISTORY_ID FNM_MULTISHELL_PATH INVOCATION_ID
JOURNAL_STREAM SYSTEMD_EXEC_PID ${ANCESTRY_VARIABLE}`.split(/\s/),
);

/** Variables in which one user's terminal and desktop apps differ. They name no account and no settings of the user. */
const PER_SESSION = new Set(
  `PATH SHELL USER LOGNAME LANG LANGUAGE LC_ALL LC_CTYPE LC_COLLATE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME TMPDIR TMP
TEMP DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR XDG_DATA_DIRS XDG_CONFIG_DIRS
XDG_SESSION_TYPE XDG_CURRENT_DESKTOP NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE
REQUESTS_CA_BUNDLE CURL_CA_BUNDLE`.split(/\s/),
);

/** Data files are left out, because a database that a backend is pointed at changes with every call. */
const SCRIPT = /\.(?:[cm]?[jt]s|py|rb|php|pl|sh|ps1|jar|dll|exe|cmd|bat|go)$|[\\/][\w-]+$/i;

/** A launch, as texts that are equal when the launches are. They hold secrets, so only their digests may be stored. */
export interface LaunchIdentity {
  /** What runs, and for whom: the entry, the inherited variables and the account. No list is shared across these. */
  owner: string;
  /** The working folder. Lists that were the same in two folders may serve a third. */
  folder: string;
  /** The variables in `PER_SESSION`, or a remote backend's proxy and CA variables. They count as the folder does. */
  session: string;
}

interface SortedVariables {
  owner: string;
  session: string;
}

/** The backends of one config mostly inherit the same object. */
const sortedVariables = new WeakMap<object, SortedVariables>();

/** Follows links, because version managers such as fnm give each terminal its own link to the same folder. */
function splitPath(path: string): string[] {
  const resolveLinks = (folder: string): string => {
    try {
      return isAbsolute(folder) && existsSync(folder) ? realpathSync.native(folder) : folder;
    } catch {
      return folder;
    }
  };
  return [...new Set(path.split(delimiter).map(resolveLinks))];
}

function sortVariables(inherited: Record<string, string>): SortedVariables {
  const known = sortedVariables.get(inherited);
  if (known) return known;
  const owner: unknown[] = [];
  const session: unknown[] = [];
  for (const [name, value] of Object.entries(inherited).sort()) {
    if (PER_TERMINAL.has(name)) continue;
    (PER_SESSION.has(name.toUpperCase()) ? session : owner).push(
      name,
      name.toUpperCase() === "PATH" ? splitPath(value) : value,
    );
  }
  const sorted = { owner: JSON.stringify(owner), session: JSON.stringify(session) };
  sortedVariables.set(inherited, sorted);
  return sorted;
}

export function identifyLaunch(config: BackendConfig): LaunchIdentity {
  const { launch, maxTools, forwardRoots } = config;
  if (launch.type !== "stdio")
    return {
      owner: JSON.stringify([{ ...launch, network: undefined }, identifyAccount(config), maxTools, forwardRoots]),
      folder: "",
      session: "network" in launch ? JSON.stringify(Object.entries(launch.network).sort()) : "",
    };
  const { command, args, env, cwd, hasOwnCwd, inherited } = launch;
  const { owner, session } = sortVariables(inherited);
  return {
    owner: JSON.stringify([command, args, env, hasOwnCwd && cwd, maxTools, forwardRoots]) + owner,
    folder: cwd,
    session,
  };
}

/** Equal for two entries that one process can serve. Timeouts and the like can change under a running one. */
export function identifyProcess(config: BackendConfig): string {
  const { name, enabled, isolate, protocol, launch, source, secretCommands } = config;
  const { owner, folder, session } = identifyLaunch(config);
  // Secret commands' variables count too: with another `AWS_PROFILE`, a command prints another account's secret.
  const vault = secretCommands && [secretCommands.cwd, sortVariables(secretCommands.env)];
  // A remote backend is not shared between config folders, because each folder has its own logins.
  return [
    JSON.stringify([name, enabled, isolate, protocol, "url" in launch && source?.dir, vault]),
    owner,
    folder,
    session,
  ].join("\0");
}

/** Names a client's roots without revealing them. Empty when there are none. */
export function identifyRoots(roots: unknown): string {
  return Array.isArray(roots) && roots.length > 0 ? digest(JSON.stringify(roots), 12) : "";
}

export function readModifiedTime(file: string): number | undefined {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    return stats?.isFile() ? stats.mtimeMs : undefined;
  } catch {
    return undefined;
  }
}

/** The paths that the command line may name as scripts, whether or not they exist. */
export function listScripts({ command, args, cwd }: StdioLaunch): string[] {
  return [command, ...args]
    .filter((word) => word.length < 1024 && SCRIPT.test(word))
    .map((word) => (isAbsolute(word) ? word : resolve(cwd, word)));
}

/** The folder in PATH that a bare command comes from. Two PATHs may find different programs under one name. */
export function findProgramFolder({ command, env, inherited, cwd }: StdioLaunch): string | undefined {
  if (basename(command) !== command) return undefined;
  const [, path = ""] = Object.entries({ ...inherited, ...env }).findLast(([name]) => /^PATH$/i.test(name)) ?? [];
  const names = process.platform === "win32" ? ["", ".exe", ".cmd", ".bat"].map((end) => command + end) : [command];
  const folders = path.split(delimiter).map((folder) => resolve(cwd, folder));
  const found = folders.find((folder) => names.some((name) => existsSync(join(folder, name))));
  return found && splitPath(found)[0];
}

/** The same launch as another client could make it: in `folder`, and with as few of this session's variables as can be. */
export function relocateLaunch(launch: StdioLaunch, folder: string): StdioLaunch {
  const inherited = Object.entries(launch.inherited).flatMap(([name, value]) => {
    if (/^PATH$/i.test(name)) return [[name, value + delimiter + folder]];
    // Without its certificates a package runner could not reach its registry.
    return PER_SESSION.has(name.toUpperCase()) && !/CERT|_CA/.test(name) ? [] : [[name, value]];
  });
  return { ...launch, cwd: launch.hasOwnCwd ? launch.cwd : folder, inherited: Object.fromEntries(inherited) };
}
