import type { Json, JsonObject } from "../system/json.ts";
import type {
  auditSchema,
  backendSchema,
  cliSchema,
  EXPOSURES,
  groupRuleKeys,
  groupSchema,
  launchKeys,
  oauthSchema,
  rateLimitSchema,
  Settings,
  scriptLimitsSchema,
  toolSchema,
} from "./schema.ts";

/** Where a config is read from: the user's folder, and a project's folder that overrides it. */
export interface ConfigLocation {
  dir: string;
  projectDir?: string;
  /** True when the user named `projectDir`. It is then a fault for it to hold no config, or its rules would lapse. */
  needsProject?: boolean;
  /** What variables expand from and backends inherit. The daemon passes its caller's. */
  env: NodeJS.ProcessEnv;
  /** `${workspaceFolder}`, and where backends run unless they set `cwd`. */
  cwd: string;
  /**
   * Set by a process that can serve only these groups. The tool entries of the others are then read only for their names,
   * so their faults are not reported, and those groups cannot be served.
   */
  servedGroups?: string[];
}

/** A position in a config file. Lines are counted only when a message needs them. */
export interface Place {
  file: string;
  path: (string | number)[];
  /** `file:line:column` of the value at `path` followed by `more`, or of the nearest parent that exists. */
  locate(...more: (string | number)[]): string;
}

export interface Diagnostic {
  severity: "error" | "warning";
  /** `file:line:column`, where there is one. */
  at?: string;
  message: string;
}

export interface StdioLaunch {
  type: "stdio";
  command: string;
  args: string[];
  /** `envFile` and `env` together. */
  env: Record<string, string>;
  /** The part of the proxy's own environment that `inheritEnv` lets through. */
  inherited: Record<string, string>;
  /** Absolute. */
  cwd: string;
  /** False when `cwd` is only the proxy's working folder. */
  hasOwnCwd: boolean;
}

export interface OAuthSettings extends Omit<Settings<typeof oauthSchema>, "scopes"> {
  scopes?: string[];
}

export interface RemoteLaunch {
  /** `http` falls back to HTTP+SSE when the server asks for it. */
  type: "http" | "sse";
  url: string;
  headers: Record<string, string>;
  oauth: OAuthSettings;
  /** The proxy and CA variables that it is reached with. In the daemon they are the caller's. */
  network: Record<string, string>;
}

/** A backend's `${cmd:…}` commands, and where and with which variables they run. */
export interface SecretCommands {
  /** Each one's words, by the marker that stands for its output in the launch. */
  commands: Map<string, string[]>;
  cwd: string;
  env: Record<string, string>;
}

/** How a backend that uses `${header:…}` is started for each caller. */
export interface CallerLaunch {
  launch: StdioLaunch | RemoteLaunch;
  /** Each header's name, by the marker that stands for its value in the launch. */
  headers: Map<string, string>;
}

/** An entry that cannot be started, such as one with an unset variable. */
export interface BrokenLaunch {
  type: "broken";
  reason: string;
}

/** A backend's keys, other than those that say how it is reached. */
export type BackendSettings = Omit<Settings<typeof backendSchema>, keyof typeof launchKeys | "disabled" | "inheritEnv">;

/** A backend's entry with defaults filled in and variables expanded. Times are in seconds. */
export interface BackendConfig extends BackendSettings {
  name: string;
  launch: StdioLaunch | RemoteLaunch | BrokenLaunch;
  secretCommands?: SecretCommands;
  /** When set, `launch` is broken until a caller's headers have filled it in, and says which ones are missing. */
  perCaller?: CallerLaunch;
  /** The command line or URL as written, variables unexpanded and credentials masked. */
  display: string;
  /** The names of the variables that the entry reads. */
  variables: string[];
  /** True when the user set `callTimeout`: calls then ask for progress, which restarts the clock. */
  asksProgress: boolean;
  /** Absent under `wrap`, where the name is made up and no other command knows it. */
  source?: BackendSource;
}

/** Where a backend is defined, which decides whose login it uses. */
export interface BackendSource {
  dir: string;
  isProject: boolean;
  /** Every backend of the config by name, with its URL if it has one. */
  urls: ReadonlyMap<string, string | undefined>;
}

/** `json` is the value's JSON text with variables expanded and numbers exactly as written. */
export type MappingRule =
  | { type: "passthrough"; source: string; name?: string; description?: string }
  /** `shown` is absent when the default holds a variable. */
  | { type: "default"; source: string; name?: string; description?: string; json: string; shown?: Json }
  /** `written` is the value with its variables unexpanded. */
  | { type: "constant"; json: string; written: Json; undeclared: boolean }
  | { type: "omit" };

export interface JsonataMapping {
  type: "jsonata";
  expression: string;
}

export interface TemplateMapping {
  type: "template";
  /** By backend parameter. */
  rules: Map<string, MappingRule>;
}

/** What `allow` asks of one of the backend's parameters. */
export interface AllowRule {
  parameter: string;
  /** A JSON Schema in which each `under` is a list of absolute folders. */
  schema: JsonObject;
  /** The written text of each number in it that a double cannot hold, by the rounded value. */
  exactNumbers: Record<string, string>;
}

export type RateLimit = Settings<typeof rateLimitSchema>;
export type AuditSettings = Settings<typeof auditSchema>;

/** The rules on calls as one group, or the root of one groups.json, writes them. */
export type GroupRules = Pick<Settings<typeof groupSchema>, keyof typeof groupRuleKeys>;

export interface ToolEntry extends Omit<Settings<typeof toolSchema>, "argumentMapping" | "resultMapping" | "allow"> {
  allow?: AllowRule[];
  inputSchema?: JsonObject;
  annotations?: JsonObject;
  argumentMapping?: TemplateMapping | JsonataMapping;
  resultMapping?: JsonataMapping;
  /** The written text of each number in its schema and defaults that a double cannot hold, by the rounded value. */
  exactNumbers?: Record<string, string>;
  /**
   * Why the entry is faulty. It exposes nothing, but keeps patterns from exposing its tool without its rules. A name
   * that cannot be read is then `*`, or empty when the entry has no rules.
   */
  fault?: string;
  place: Place;
}

export interface ResourceEntry {
  serverName: string;
  /** A URI, an RFC 6570 template or `*`. */
  uri: string;
  /** Laid over the backend's listing: `name`, `description`, `mimeType`. */
  overrides: JsonObject;
  place: Place;
}

export interface PromptEntry {
  serverName: string;
  /** A prompt's name or `*`. */
  name: string;
  /** Laid over the backend's listing: `description`. */
  overrides: JsonObject;
  place: Place;
}

export type ScriptLimits = Settings<typeof scriptLimitsSchema>;

export interface SavedScript {
  name: string;
  description?: string;
  inputSchema: JsonObject;
  annotations?: JsonObject;
  /** The group whose tools it calls, if that is not its own. */
  group?: string;
  code: string;
  /** The file that `code` was read from. */
  path?: string;
  /** Why it is not served. */
  fault?: string;
  place: Place;
}

/** The resource or prompt that a faulty entry names. */
export interface Claim {
  topic: "resources" | "prompts";
  serverName: string;
  /** A URI, a template or a prompt's name. */
  key: string;
}

export type Exposure = (typeof EXPOSURES)[number];

/** A group with the root-level settings of both files folded in. */
export interface GroupConfig
  extends Omit<Settings<typeof groupSchema>, "tools" | "scripts" | "resources" | "prompts" | keyof GroupRules> {
  name: string;
  /** The group's own rules on calls. */
  rules: GroupRules;
  /** The rules at the root of each groups.json that has any, the user's first. They apply as well as the group's own. */
  rootRules: (GroupRules & { dir?: string })[];
  /** Every level's `redact` together: `secrets`, and valid `/expression/flags`. Empty when nothing is redacted. */
  redact: string[];
  excludeTools: string[];
  noCompressTools: string[];
  tools: ToolEntry[];
  scripts: SavedScript[];
  runScript: boolean | ScriptLimits;
  /** While a saved script calls this group: the groups that the call came through. Their rules apply as well. */
  outerGroups?: GroupConfig[];
  /** Faulty resource and prompt entries are left out. */
  resources: ResourceEntry[];
  prompts: PromptEntry[];
  /** What the faulty entries name. A `*` entry does not offer these. */
  claims: Claim[];
  /** The names of the variables that its tool entries read. */
  variables: string[];
  /** Faults at group or root level. A group with any is not served. */
  faults: Diagnostic[];
  /** True for `all` when the user has not defined it. */
  builtIn: boolean;
  /** True when the group or one of its entries has rules on calls, even faulty ones. */
  hasRules?: boolean;
  isFromProject?: boolean;
  /** The folder whose groups.json defines it, which is where its lock is kept. */
  dir: string;
}

export interface Config {
  location: ConfigLocation;
  recordUsage: boolean;
  /** Absent when there is no audit log. */
  auditLog?: AuditSettings;
  backends: Map<string, BackendConfig>;
  groups: Map<string, GroupConfig>;
  cli: Settings<typeof cliSchema>;
  /** Every fault and warning in the files, in file order; but see `servedGroups`. */
  diagnostics: Diagnostic[];
  /** The faults that stop every group, such as a file that does not parse. Each group's `faults` has them too. */
  faults: Diagnostic[];
  /** Every path that it was read from, whether or not a file is there: `.env`, each `envFile` and each script too. */
  files: string[];
}
