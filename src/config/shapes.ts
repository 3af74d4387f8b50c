import { isObject } from "../system/json.ts";
import { LOG_LEVELS } from "../system/log.ts";
import { EXPOSURES } from "./model.ts";

/** What one key may hold. */
export interface Field<T = unknown> {
  accepts(value: unknown): value is T;
  /** Ends the sentence `"key" must be …`. */
  expected: string;
  choices?: readonly string[];
  /** What each item or member must be, so that a fault can point at the one that is not. */
  each?: Field;
}

/** The keys of one kind of object. Objects inside it are checked by shapes of their own, so each fails alone. */
export type Shape = Record<string, Field>;

export type Checked<S extends Shape> = { [Key in keyof S]?: S[Key] extends Field<infer T> ? T : never };

export type Scalar = string | number | boolean;

function field<T>(expected: string, accepts: (value: unknown) => boolean, each?: Field): Field<T> {
  return { expected, accepts: accepts as Field<T>["accepts"], each };
}

export function choice<const T extends string>(choices: readonly T[]): Field<T> {
  return { ...field(`one of "${choices.join('", "')}"`, (value) => choices.includes(value as T)), choices };
}

function listOfStrings<T>(each: Field<T>): Field<T[]> {
  return field("a list of strings", (value) => Array.isArray(value) && value.every(each.accepts), each);
}

function number(expected: string, accepts: (value: number) => boolean): Field<number> {
  return field(expected, (value) => typeof value === "number" && accepts(value));
}

const anything = field<unknown>("a value", () => true);
const text = field<string>("a string", (value) => typeof value === "string");
const name = field<string>("a string that is not empty", (value) => typeof value === "string" && value !== "");
const flag = field<boolean>("true or false", (value) => typeof value === "boolean");
const list = field<unknown[]>("a list", Array.isArray);
const object = field<Record<string, unknown>>("an object", isObject);
const seconds = number("a number of seconds above 0", (value) => value > 0);
const secondsOrZero = number("a number of seconds, 0 or more", (value) => value >= 0);
const count = number("a whole number above 0", (value) => Number.isSafeInteger(value) && value > 0);
const countOrZero = number("a whole number, 0 or more", (value) => Number.isSafeInteger(value) && value >= 0);
/** People leave the quotes off ports and switches. */
const scalar = field<Scalar>("a string", (value) => typeof value !== "object");
const texts = listOfStrings(text);
const scalars = listOfStrings(scalar);
const scalarsByName = field<Record<string, Scalar>>(
  "an object of strings",
  (value) => isObject(value) && Object.values(value).every(scalar.accepts),
  scalar,
);
const flagOrTexts = field<boolean | string[]>(
  "true, false or a list of names",
  (value) => flag.accepts(value) || texts.accepts(value),
);
const textOrTexts = field<string | string[]>(texts.expected, (value) => text.accepts(value) || texts.accepts(value));
const transport = choice(["stdio", "http", "streamable-http", "streamableHttp", "sse"]);

/** Every kind of value but the choices. scripts/config-schemas.ts has a zod schema for each, and a test holds them alike. */
export const KINDS = {
  anything,
  text,
  name,
  flag,
  list,
  object,
  seconds,
  secondsOrZero,
  count,
  countOrZero,
  texts,
  scalars,
  scalarsByName,
  flagOrTexts,
  textOrTexts,
};

export const SHARED_GROUP_SETTINGS = {
  excludeTools: texts,
  noCompressTools: texts,
  compressionFallbackBehavior: choice(["auto", "original", "blank"]),
};

const SHARED_BACKEND_SETTINGS = {
  inheritEnv: flagOrTexts,
  start: choice(["lazy", "eager"]),
  idleTimeout: seconds,
  cacheTtl: secondsOrZero,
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
  args: scalars,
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
  scopes: textOrTexts,
};

export const CLI = {
  payloadThreshold: countOrZero,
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
