import * as z from "zod/mini";
import { LOG_LEVELS } from "../system/log.ts";
import { EXPOSURES } from "./model.ts";

/** What one key may hold. */
export interface Field<T = unknown> {
  /** Built on first use, since most configs use few kinds of value and this runs before `serve` can answer. */
  schema(): z.ZodMiniType<T>;
  /** Ends the sentence `"key" must be …`. */
  expected: string;
  choices?: readonly string[];
}

/** The keys of one kind of object. Objects inside it are checked by shapes of their own, so each fails alone. */
export type Shape = Record<string, Field>;

export type Checked<S extends Shape> = { [Key in keyof S]?: S[Key] extends Field<infer T> ? T : never };

function field<T>(expected: string, build: () => z.ZodMiniType<T>): Field<T> {
  let schema: z.ZodMiniType<T> | undefined;
  return { expected, schema: () => (schema ??= build()) };
}

function choice<const T extends string>(choices: readonly T[]): Field<T> {
  return { ...field(`one of ${choices.map((name) => `"${name}"`).join(", ")}`, () => z.enum(choices)), choices };
}

const anything = field("a value", () => z.unknown());
const text = field("a string", () => z.string());
const name = field("a string that is not empty", () => z.string().check(z.minLength(1)));
const flag = field("true or false", () => z.boolean());
const texts = field("a list of strings", () => z.array(text.schema()));
const list = field("a list", () => z.array(anything.schema()));
const object = field("an object", () => z.record(text.schema(), anything.schema()));
const seconds = field("a number of seconds above 0", () => z.number().check(z.positive()));
const count = field("a whole number above 0", () => z.int().check(z.positive()));
/** People leave the quotes off ports and switches. */
const scalar = field("a string", () => z.union([text.schema(), z.number(), flag.schema()]));
const scalarsByName = field("an object of strings", () => z.record(text.schema(), scalar.schema()));
const transport = choice(["stdio", "http", "streamable-http", "streamableHttp", "sse"]);

export const SHARED_GROUP_SETTINGS = {
  excludeTools: texts,
  noCompressTools: texts,
  compressionFallbackBehavior: choice(["auto", "original", "blank"]),
};

const SHARED_BACKEND_SETTINGS = {
  inheritEnv: field("true, false or a list of names", () => z.union([flag.schema(), texts.schema()])),
  start: choice(["lazy", "eager"]),
  idleTimeout: seconds,
  cacheTtl: field("a number of seconds", () => z.number().check(z.nonnegative())),
  maxTools: count,
};

export const BACKENDS_ROOT = {
  $schema: text,
  mcpServers: object,
  defaultTimeout: seconds,
  cli: object,
  ...SHARED_BACKEND_SETTINGS,
  ...SHARED_GROUP_SETTINGS,
};

export const BACKEND = {
  type: transport,
  transport,
  command: text,
  args: field("a list of strings", () => z.array(scalar.schema())),
  env: scalarsByName,
  envFile: text,
  cwd: text,
  url: text,
  headers: scalarsByName,
  oauth: object,
  enabled: flag,
  disabled: flag,
  timeout: seconds,
  callTimeout: seconds,
  forwardRoots: flag,
  isolate: flag,
  ...SHARED_BACKEND_SETTINGS,
};

export const OAUTH = {
  clientId: text,
  clientSecret: text,
  clientMetadataUrl: text,
  scopes: field("a list of strings", () => z.union([texts.schema(), text.schema()])),
};

export const CLI = {
  payloadThreshold: field("a whole number, 0 or more", () => z.int().check(z.nonnegative())),
  autoStartDaemon: flag,
  daemonLogLevel: choice(LOG_LEVELS),
};

export const GROUPS_ROOT = { $schema: text, groups: object, recordUsage: flag, ...SHARED_GROUP_SETTINGS };

export const GROUP = {
  name: text,
  description: text,
  exposure: choice(EXPOSURES),
  instructions: text,
  readOnly: flag,
  managementTools: flag,
  maxResultChars: count,
  tools: list,
  resources: list,
  prompts: list,
  ...SHARED_GROUP_SETTINGS,
};

export const TOOL = {
  serverName: name,
  originalName: name,
  name,
  prefix: text,
  description: text,
  inputSchema: object,
  annotations: object,
  argumentMapping: object,
  resultMapping: object,
  pinned: flag,
};

export const ANNOTATIONS = {
  title: text,
  readOnlyHint: flag,
  destructiveHint: flag,
  idempotentHint: flag,
  openWorldHint: flag,
};

/** Early releases of mcp-proxy-processor wrote `originalUri` for `uri`. */
export const RESOURCE = { serverName: name, uri: name, originalUri: name, name, description: text, mimeType: text };

export const PROMPT = { serverName: name, name, description: text };

/** One of the forms that an object takes, told apart by its `type`. */
export interface Variant {
  shape: Shape;
  required: string[];
}

const jsonata = { shape: { expression: name }, required: ["expression"] };
const shown = { source: name, name, description: text };

export const RESULT_MAPPINGS = { jsonata };

export const ARGUMENT_MAPPINGS = { template: { shape: { mappings: object }, required: ["mappings"] }, jsonata };

export const RULES = {
  passthrough: { shape: shown, required: [] },
  rename: { shape: shown, required: [] },
  default: { shape: { ...shown, default: anything }, required: ["default"] },
  constant: { shape: { value: anything, undeclared: flag }, required: ["value"] },
  omit: { shape: {}, required: [] },
};
