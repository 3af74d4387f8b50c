// What an editor shows for each key. It stays out of src/, since the program itself never needs it.

import type * as shapes from "../src/config/shapes.ts";

type For<Shape> = Record<keyof Shape, string>;

const forGroups = {
  excludeTools: "Tools to hide, as case-insensitive patterns tried on <server>__<tool> and on the exposed name.",
  noCompressTools: "Tools whose descriptions are never shortened, as patterns like those of excludeTools.",
  compressionFallbackBehavior: "What a shortened tool shows while it has no stored summary. Default: auto.",
};

const forBackends = {
  inheritEnv:
    "The proxy's variables that a command gets: false for the basics (default), a list of names to add, or true for all.",
  start: "lazy (default) starts a backend when it is first needed; eager starts it with the proxy.",
  idleTimeout: "Seconds without a call before a backend is stopped. Default: never.",
  cacheTtl: "Seconds before the stored copy of a backend's lists is checked again. Default: 300.",
  maxTools: "A backend that lists more tools than this is refused. Default: 10000.",
};

const $schema = "Where an editor finds this schema.";
const serverName = "A backend's name in backend-servers.json. * matches any text.";

export const BACKENDS_ROOT: For<typeof shapes.BACKENDS_ROOT> = {
  $schema,
  mcpServers: "The backends, by name. Their strings expand ${VAR}, ${VAR:-fallback}, ${workspaceFolder} and ~/.",
  defaultTimeout: "Seconds that a backend may take to start, unless it sets timeout. Default: 30.",
  cli: "Settings for mcp-cli and the daemon.",
  ...forBackends,
  ...forGroups,
};

export const BACKEND: For<typeof shapes.BACKEND> = {
  type: "The transport. By default stdio for a command, and http for a url.",
  transport: "Another name for type.",
  command: "The program to run.",
  args: "The command's arguments.",
  env: "Variables for the command.",
  envFile: "A file of KEY=value lines for the command. env wins over it.",
  cwd: "The folder to run the command in. Default: the proxy's working folder.",
  url: "The address of a remote server.",
  headers: "HTTP headers for every request.",
  oauth: "OAuth settings, for a server that does not register clients by itself.",
  enabled: "false switches the backend off.",
  disabled: "true switches the backend off.",
  timeout: "Seconds that it may take to start. Default: 30.",
  callTimeout: "Seconds that a call may go without progress. Default: 1800.",
  forwardRoots: "Whether it is told the client's roots. Default: true.",
  isolate: "Over HTTP, give each client a process of its own.",
  ...forBackends,
};

export const OAUTH: For<typeof shapes.OAUTH> = {
  clientId: "The id of a client that is registered with the server.",
  clientSecret: "That client's secret. Prefer a ${VARIABLE}.",
  clientMetadataUrl: "The URL of a client metadata document, used as the client's id.",
  scopes: "The scopes to ask for.",
};

export const CLI: For<typeof shapes.CLI> = {
  payloadThreshold: "Output longer than this many characters is saved to a file. Default: 4000.",
  autoStartDaemon: "Whether mcp-cli starts the daemon when it is not running. Default: true.",
  daemonLogLevel: "How much the daemon logs. Default: info.",
};

export const GROUPS_ROOT: For<typeof shapes.GROUPS_ROOT> = {
  $schema,
  groups: "The groups, by name.",
  recordUsage: "false stops the local record of which tools are called.",
  ...forGroups,
};

export const GROUP: For<typeof shapes.GROUP> = {
  name: "Optional: the group's key is its name.",
  description: "What the group is for.",
  exposure: "How much of each tool is listed. Default: full.",
  instructions: "Sent to the client in place of the backends' instructions.",
  readOnly: "Keep only the tools that are annotated readOnlyHint.",
  managementTools: "Add the tools with which an agent summarises, expands and collapses tools.",
  maxResultChars: "Longer text results are cut, and the rest is read with read_result.",
  tools: "The tools, in the order in which they are listed.",
  resources: "The resources. Entries for one URI are tried in order.",
  prompts: "The prompts. Entries for one name are tried in order.",
  ...forGroups,
};

export const TOOL: For<typeof shapes.TOOL> = {
  serverName,
  originalName: "The backend's name for the tool. * matches any text.",
  name: "The name that the agent sees. Not for a pattern.",
  prefix: 'For a pattern: what goes before each tool\'s name, in place of <server>__. "" gives bare names.',
  description: "The description that the agent sees.",
  inputSchema: "The JSON Schema that the agent sees and must follow.",
  annotations: "Merged over the backend's annotations.",
  argumentMapping: "How the agent's arguments become the backend's.",
  resultMapping: "How the backend's result becomes the agent's.",
  pinned: "List this tool in search exposure too.",
};

export const ANNOTATIONS: For<typeof shapes.ANNOTATIONS> = {
  title: "A name for people.",
  readOnlyHint: "The tool changes nothing.",
  destructiveHint: "The tool may delete or overwrite.",
  idempotentHint: "A repeated call has no further effect.",
  openWorldHint: "The tool reaches outside systems.",
};

export const RESOURCE: For<typeof shapes.RESOURCE> = {
  serverName,
  uri: "A URI, an RFC 6570 template, or * for all of the backend's.",
  originalUri: "Another name for uri.",
  name: "The name that is listed.",
  description: "The description that is listed.",
  mimeType: "The MIME type that is listed.",
};

export const PROMPT: For<typeof shapes.PROMPT> = {
  serverName,
  name: "The prompt's name, or * for all of the backend's.",
  description: "The description that is listed.",
};

/** The keys of mappings and their rules. */
export const MAPPING = {
  mappings: "A rule for each backend parameter. Parameters with no rule pass through.",
  expression: "A JSONata expression.",
  source: "The parameter's name for the agent. Default: the backend's.",
  name: "The parameter's name for the agent. It wins over source.",
  description: "The parameter's description for the agent.",
  default: "What the backend gets when the agent leaves the parameter out. Strings expand variables.",
  value: "What the backend always gets. Strings expand variables.",
  undeclared: "Send the constant even though the backend does not declare the parameter.",
};

/** What each `type` of mapping and rule does. */
export const TYPES = {
  template: "Map parameter by parameter.",
  jsonata: "Map the whole object with one expression.",
  passthrough: "Pass the agent's value on.",
  rename: "Pass the agent's value on, from a parameter of another name.",
  default: "Make the parameter optional, and fill it in when it is left out.",
  constant: "Hide the parameter, and always send one value.",
  omit: "Hide the parameter, and never send it.",
};
