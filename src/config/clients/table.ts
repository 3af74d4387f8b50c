import { ProxyError } from "../../system/error.ts";
import type { JsonObject } from "../../system/json.ts";
import { didYouMean } from "../../system/nearest.ts";
import type { Exposure } from "../model.ts";

/** The syntax in which a file refers to variables. */
export type ReferenceSyntax = "none" | "ours" | "editor" | "gemini" | "opencode";

/** What is needed to read another program's server entries. */
export interface EntryDialect {
  title: string;
  syntax: ReferenceSyntax;
  /** How many of an entry's `timeout` make a second. The default is 1. */
  timeoutUnit?: number;
  /** True where a `url` with no type means HTTP+SSE. */
  bareUrlIsSse?: boolean;
}

export interface ClientApp extends EntryDialect {
  id: string;
  /** `<name>` is one of the folders in files.ts. `install` writes the first that exists. */
  userFiles: string[];
  /** From the project's folder. */
  projectFiles: string[];
  /** True when the user's file also holds each project's private servers, under `projects`. */
  hasLocalScope?: boolean;
  /** The key that holds the servers. */
  key: string;
  /** The members that mark an entry as a command, and as a URL. */
  stdio?: JsonObject;
  remote?: JsonObject;
  /** Settings that a new entry starts with. */
  settings?: JsonObject;
  /** An entry's timeout keys, each with the client's default. */
  timeouts?: Record<string, number>;
  /** Where a Streamable HTTP URL goes, if not in `url`. False when the file takes only commands. */
  urlKey?: string | false;
  /** True when the command and its arguments are one list, beside `environment`. */
  commandIsList?: boolean;
  headersKey?: string;
  /** For a client that filters the environment: the key with which an entry asks for a variable. */
  passesOn?: "env_vars" | "env";
  /** Started from a dock or a menu, so it has none of the shell's variables. */
  desktop?: boolean;
  /** Refuses entry names outside `[A-Za-z0-9_-]`. */
  strictNames?: boolean;
  refusesBom?: boolean;
  maxTools?: number;
  /** What it declares in its handshake, where that is known. Some servers list other tools for other capabilities. */
  capabilities?: JsonObject;
  /** What the model calls a tool, if not `mcp__<entry>__<tool>`. */
  toolName?: string;
  /** The longest such name that arrives unchanged, if not 64. */
  maxNameLength?: number;
  /**
   * What `install` recommends. A client that loads schemas on demand gains little from shortening, and its own search
   * works best with an entry for each backend.
   */
  suits: { exposure: Exposure; perBackend: boolean };
}

const ELICITATION = { form: {}, url: {} };
const LISTS_EVERY_TOOL = { exposure: "compact", perBackend: false } as const;
const DEFERS_TOOLS = { exposure: "full", perBackend: true } as const;

export const CLIENTS: ClientApp[] = [
  {
    id: "claude-desktop",
    title: "Claude Desktop",
    userFiles: ["<claude-store>/claude_desktop_config.json", "<apps>/Claude/claude_desktop_config.json"],
    projectFiles: [],
    key: "mcpServers",
    syntax: "none",
    urlKey: false,
    desktop: true,
    refusesBom: true,
    suits: LISTS_EVERY_TOOL,
  },
  {
    id: "claude-code",
    title: "Claude Code",
    userFiles: ["<claude>/.claude.json"],
    projectFiles: [".mcp.json"],
    hasLocalScope: true,
    key: "mcpServers",
    syntax: "ours",
    timeoutUnit: 1000,
    stdio: { type: "stdio" },
    remote: { type: "http" },
    timeouts: { timeout: 100_000_000 },
    capabilities: { roots: { listChanged: true }, elicitation: ELICITATION },
    strictNames: true,
    suits: DEFERS_TOOLS,
  },
  {
    id: "cursor",
    title: "Cursor",
    userFiles: ["<home>/.cursor/mcp.json"],
    projectFiles: [".cursor/mcp.json"],
    key: "mcpServers",
    syntax: "editor",
    desktop: true,
    suits: LISTS_EVERY_TOOL,
  },
  {
    id: "vscode",
    title: "VS Code",
    userFiles: ["<apps>/Code/User/mcp.json"],
    projectFiles: [".vscode/mcp.json"],
    key: "servers",
    syntax: "editor",
    stdio: { type: "stdio" },
    remote: { type: "http" },
    desktop: true,
    maxTools: 128,
    suits: LISTS_EVERY_TOOL,
  },
  {
    id: "windsurf",
    title: "Windsurf",
    userFiles: ["<home>/.codeium/windsurf/mcp_config.json", "<devin>/mcp_config.json"],
    projectFiles: [".devin/mcp_config.json"],
    key: "mcpServers",
    syntax: "editor",
    urlKey: "serverUrl",
    desktop: true,
    maxTools: 100,
    suits: LISTS_EVERY_TOOL,
  },
  {
    id: "cline",
    title: "Cline",
    userFiles: [
      "<cline>/data/settings/cline_mcp_settings.json",
      "<apps>/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
    ],
    projectFiles: [],
    key: "mcpServers",
    syntax: "editor",
    bareUrlIsSse: true,
    stdio: { type: "stdio" },
    remote: { type: "streamableHttp" },
    timeouts: { timeout: 60 },
    desktop: true,
    suits: LISTS_EVERY_TOOL,
  },
  {
    id: "zed",
    title: "Zed",
    userFiles: ["<zed>/settings.json"],
    projectFiles: [".zed/settings.json"],
    key: "context_servers",
    syntax: "none",
    timeouts: { timeout: 60 },
    desktop: true,
    suits: LISTS_EVERY_TOOL,
  },
  {
    id: "gemini",
    title: "Gemini CLI",
    userFiles: ["<gemini>/settings.json"],
    projectFiles: [".gemini/settings.json"],
    key: "mcpServers",
    syntax: "gemini",
    timeoutUnit: 1000,
    remote: { type: "http" },
    timeouts: { timeout: 600_000 },
    passesOn: "env",
    capabilities: { roots: { listChanged: true } },
    toolName: "mcp_<entry>_<tool>",
    maxNameLength: 63,
    suits: LISTS_EVERY_TOOL,
  },
  {
    id: "codex",
    title: "Codex",
    userFiles: ["<codex>/config.toml"],
    projectFiles: [".codex/config.toml"],
    key: "mcp_servers",
    syntax: "none",
    headersKey: "http_headers",
    passesOn: "env_vars",
    timeouts: { tool_timeout_sec: 60, startup_timeout_sec: 10, startup_timeout_ms: 10_000 },
    capabilities: { elicitation: ELICITATION },
    strictNames: true,
    suits: DEFERS_TOOLS,
  },
  {
    id: "opencode",
    title: "opencode",
    userFiles: ["<opencode-file>", "<xdg>/opencode/opencode.json", "<xdg>/opencode/opencode.jsonc"],
    projectFiles: ["opencode.json", "opencode.jsonc"],
    key: "mcp",
    syntax: "opencode",
    timeoutUnit: 1000,
    stdio: { type: "local" },
    remote: { type: "remote" },
    commandIsList: true,
    timeouts: { timeout: 60_000 },
    capabilities: { roots: {} },
    toolName: "<entry>_<tool>",
    suits: LISTS_EVERY_TOOL,
  },
  {
    id: "copilot",
    title: "Copilot CLI",
    userFiles: ["<copilot>/mcp-config.json"],
    // It reads .mcp.json too, which is left to Claude Code: a change there has to respect that client's rules.
    projectFiles: [".github/mcp.json"],
    key: "mcpServers",
    syntax: "gemini",
    timeoutUnit: 1000,
    stdio: { type: "local" },
    remote: { type: "http" },
    settings: { tools: ["*"] },
    timeouts: { timeout: 180_000 },
    maxTools: 128,
    capabilities: { sampling: {}, elicitation: ELICITATION },
    toolName: "<entry>-<tool>",
    suits: LISTS_EVERY_TOOL,
  },
  {
    id: "qwen",
    title: "Qwen Code",
    userFiles: ["<qwen>/settings.json"],
    projectFiles: [".qwen/settings.json"],
    key: "mcpServers",
    syntax: "gemini",
    timeoutUnit: 1000,
    bareUrlIsSse: true,
    urlKey: "httpUrl",
    timeouts: { timeout: 600_000, discoveryTimeoutMs: 30_000 },
    capabilities: {
      roots: {},
      extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } },
    },
    maxNameLength: 63,
    suits: DEFERS_TOOLS,
  },
];

export const CLIENT_IDS = CLIENTS.map((client) => client.id);

/** A generated tool name is never cut shorter than this. */
export const MIN_NAME_LENGTH = 16;

/** How many characters the client leaves for a tool's name in the entry `entry`. */
export function measureNameRoom(client: ClientApp, entry: string): number {
  const { toolName = "mcp__<entry>__<tool>", maxNameLength = 64 } = client;
  return maxNameLength - toolName.replace(/<\w+>/g, "").length - entry.length;
}

export function findClientById(id: string | undefined): ClientApp {
  const client = CLIENTS.find((candidate) => candidate.id === id);
  if (client) return client;
  const message = id ? `There is no client "${id}".${didYouMean(id, CLIENT_IDS)}` : "Name a client with --client.";
  throw new ProxyError("usage", message, {
    hint: `The clients are ${CLIENT_IDS.join(", ")}.`,
  });
}
