import { existsSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { asObject, isEmpty, isObject, type Json, type JsonObject } from "../../system/json.ts";
import { splitShellWords } from "../../system/shell-words.ts";
import { withDefaults } from "../parse.ts";
import { backendSchema } from "../schema.ts";
import { escapeLateValues, escapeVariables } from "../variables.ts";
import { type TranslationContext, translateText } from "./references.ts";
import type { EntryDialect } from "./table.ts";

/** Another program's entry as one of ours. */
export interface Translation {
  /** Absent when there is nothing to start or to connect to. */
  entry?: JsonObject;
  /** Tools that the entry switched off. */
  hiddenTools: string[];
  /** The keys that have no counterpart. */
  unread: string[];
  /** Sentences about values that had to be rewritten. */
  notes: string[];
}

/** Settings that only our own kind of file has. They are copied as they are. */
const OWN_KEYS = ["inheritEnv", "start", "idleTimeout", "forwardRoots", "isolate"];
/** Keys that say nothing about how a server runs. */
export const LABELS = ["name", "description", "source", "version", "gallery"];
/** The keys, in any client, that say what an entry starts or connects to and with which credentials. */
export const LAUNCH_KEYS = [
  "type transport transportType command args env environment env_vars envFile cwd url httpUrl serverUrl",
  "headers http_headers env_http_headers headersHelper http_headers_helper http_headers_helper_env_vars",
  "bearer_token_env_var oauth auth scopes oauth_resource oauthClientId oauthPublicClient oauthGrantType",
  "authProviderType targetAudience targetServiceAccount",
].flatMap((line) => line.split(" "));
const OUR_CALL_TIMEOUT = withDefaults(backendSchema).callTimeout;

/** Reads an entry's members, and keeps track of those that have not been read. */
class EntryMembers {
  readonly #unread: Map<string, Json | undefined>;
  readonly #context: TranslationContext;

  constructor(members: JsonObject, context: TranslationContext) {
    this.#unread = new Map(Object.entries(members).filter(([key]) => !LABELS.includes(key)));
    this.#context = context;
  }

  get unread(): string[] {
    return [...this.#unread].flatMap(([key, value]) => (isEmpty(value) ? [] : key));
  }

  /** The value of the first of `keys` that is there and of the wanted kind. */
  take(keys: string[], isWanted: (value: Json) => boolean = () => true): Json | undefined {
    const key = keys.find((name) => this.#unread.get(name) != null && isWanted(this.#unread.get(name) ?? null));
    const value = key === undefined ? undefined : this.#unread.get(key);
    this.#unread.delete(key ?? "");
    return value;
  }

  text(...keys: string[]): string | undefined {
    const value = this.take(keys, (found) => typeof found === "string" && found !== "");
    return value === undefined ? undefined : this.#translate(value);
  }

  list(...keys: string[]): string[] {
    const items = this.take(keys, Array.isArray);
    return Array.isArray(items) ? items.map((item) => this.#translate(item)) : [];
  }

  record(...keys: string[]): Record<string, string> {
    const members = Object.entries(asObject(this.take(keys, isObject))).filter(([, value]) => value !== null);
    return Object.fromEntries(members.map(([name, value]) => [name, this.#translate(value)]));
  }

  positive(unit: number, ...keys: string[]): number | undefined {
    const value = this.take(keys, (found) => Number(found) > 0);
    return value === undefined ? undefined : Number(value) / unit;
  }

  /** YAML has several words for each value, and its files are read as text. */
  flag(key: string): boolean | undefined {
    const value = this.take([key], (found) => /^(?:true|yes|on|1|false|no|off|0)$/i.test(String(found)));
    return value === undefined ? undefined : /^(?:true|yes|on|1)$/i.test(String(value));
  }

  #translate(value: Json | undefined): string {
    return translateText(typeof value === "object" ? JSON.stringify(value) : String(value), this.#context);
  }
}

/** Cursor takes a whole command line as `command`, and its install links write one. A path may hold spaces too. */
function splitCommand(command: string, folder: string): string[] {
  const [, program] = /^(\S+)\s/.exec(command) ?? [];
  if (program === undefined || existsSync(resolve(folder, command))) return [command];
  if (!/^[\w.-]+$/.test(program) && !existsSync(resolve(folder, program))) return [command];
  try {
    return splitShellWords(command);
  } catch {
    return [command];
  }
}

/** An entry with `command` the program and `args` beside it, however the client nests or joins them. */
export function flattenEntry(written: Json | undefined, root = "."): JsonObject {
  const { transport, ...rest } = asObject(written);
  const entry: JsonObject = isObject(transport) ? { ...rest, ...transport } : { ...rest, transport };
  const { command, args, cwd } = entry;
  if (typeof command === "string" && (isEmpty(args) || Array.isArray(args))) {
    const [program, ...words] = splitCommand(command, resolve(root, typeof cwd === "string" ? cwd : ""));
    return words.length > 0
      ? { ...entry, command: program, args: [...words, ...(Array.isArray(args) ? args : [])] }
      : entry;
  }
  if (Array.isArray(command)) return { ...entry, command: command[0], args: command.slice(1) };
  if (!isObject(command)) return entry;
  const { path, ...inner } = command;
  return { ...entry, ...inner, command: path };
}

function readStdio(command: string, members: EntryMembers, root: string | undefined): JsonObject {
  const toAbsolute = (path: string | undefined, folder = root && escapeVariables(root)): string | undefined =>
    path === undefined || folder === undefined || /^[~$]/.test(path) || isAbsolute(path) ? path : resolve(folder, path);
  // A client starts a project's servers in the project's folder, and any argument may be a path from there.
  const cwd = toAbsolute(members.text("cwd") ?? (root && "."));
  const isPath = root !== undefined && /[\\/]/.test(command) && isAbsolute(cwd ?? "");
  // Codex's list also takes `{ name, source }`.
  const passed = [members.take(["env_vars"], Array.isArray) ?? []].flat().map((item) => asObject(item).name ?? item);
  return {
    command: isPath ? toAbsolute(command, cwd) : command,
    args: members.list("args"),
    env: members.record("env", "environment"),
    envFile: toAbsolute(members.text("envFile")),
    cwd,
    inheritEnv: passed,
  };
}

/** A client id works only with the redirect URI that it was registered with, and each program has its own default. */
function readRedirectUri(
  oauth: EntryMembers,
  hasClientId: boolean,
  { syntax }: TranslationContext,
): string | undefined {
  const port = oauth.positive(1, "callbackPort");
  const written = oauth.text("redirectUri", "redirect_uri");
  if (written) return written;
  if (!port && !hasClientId) return undefined;
  if (syntax === "opencode") return `http://127.0.0.1:${port ?? 19876}/mcp/oauth/callback`;
  if (syntax === "gemini") return `http://localhost:${port ?? 7777}/oauth/callback`;
  return port ? `http://localhost:${port}/callback` : undefined;
}

function readOAuth(members: EntryMembers, context: TranslationContext): JsonObject {
  const oauth = new EntryMembers(asObject(members.take(["oauth", "auth"], isObject)), context);
  oauth.take(["enabled"]);
  const clientId = oauth.text("clientId", "client_id", "CLIENT_ID");
  const settings = withoutEmpty({
    clientId,
    clientSecret: oauth.text("clientSecret", "client_secret", "CLIENT_SECRET"),
    clientMetadataUrl: oauth.text("clientMetadataUrl"),
    scopes: [...oauth.list("scopes"), ...members.list("scopes"), ...(oauth.text("scope", "scopes")?.split(" ") ?? [])],
    redirectUri: readRedirectUri(oauth, clientId !== undefined, context),
    issuer: oauth.text("issuer"),
  });
  if (oauth.unread.length > 0) context.note(`Not carried over from oauth: ${oauth.unread.join(", ")}.`);
  return settings;
}

function readRemote(url: string, isSse: boolean, members: EntryMembers, context: TranslationContext): JsonObject {
  const headers = Object.entries(members.record("headers", "http_headers"));
  for (const [name, variable] of Object.entries(members.record("env_http_headers")))
    headers.push([name, `\${${variable}}`]);
  const tokenVariable = members.text("bearer_token_env_var");
  if (tokenVariable) headers.push(["Authorization", `Bearer \${${tokenVariable}}`]);
  return {
    type: isSse ? "sse" : "http",
    url,
    headers: Object.fromEntries(headers),
    oauth: readOAuth(members, context),
  };
}

function readLaunch(members: EntryMembers, dialect: EntryDialect, context: TranslationContext): JsonObject | string {
  const type = String(members.take(["type", "transport", "transportType"]) ?? "").toLowerCase();
  if (!/^(|stdio|local|remote|sse|(streamable[-_]?)?http)$/.test(type)) return `Its type, "${type}", is not supported.`;
  const command = /^(|stdio|local)$/.test(type) ? members.text("command") : undefined;
  if (command) return readStdio(command, members, context.root);
  const httpUrl = members.text("httpUrl");
  const url = httpUrl ?? members.text("url", "serverUrl");
  if (!url) return "It names no command and no URL.";
  return readRemote(url, !httpUrl && (type ? type === "sse" : dialect.bareUrlIsSse === true), members, context);
}

function readLimits(members: EntryMembers, dialect: EntryDialect): JsonObject {
  // A client's `timeout` covers both starting and calls. Our limit for calls is raised only if theirs is longer.
  const timeout = members.positive(dialect.timeoutUnit ?? 1, "timeout");
  const forCalls = timeout && timeout > OUR_CALL_TIMEOUT ? timeout : undefined;
  const cacheTtl = members.take(["cacheTtl", "cache_ttl"], (value) => value !== "" && Number(value) >= 0);
  return {
    timeout: members.positive(1, "startup_timeout_sec") ?? members.positive(1000, "startup_timeout_ms") ?? timeout,
    callTimeout: members.positive(1, "callTimeout", "tool_timeout_sec") ?? forCalls,
    cacheTtl: cacheTtl === undefined ? undefined : Number(cacheTtl),
    maxTools: members.positive(1, "maxTools", "max_tools"),
  };
}

function withoutEmpty(members: JsonObject): JsonObject {
  const isKept = (value: Json | undefined): boolean => value === false || value === 0 || !isEmpty(value);
  return Object.fromEntries(Object.entries(members).filter(([, value]) => isKept(value)));
}

/** `root` is the project's folder, when the entry belongs to one. */
export function translateEntry(written: Json | undefined, dialect: EntryDialect, root?: string): Translation {
  const notes = new Set<string>();
  const context: TranslationContext = { syntax: dialect.syntax, root, note: (message) => notes.add(message) };
  const flat = flattenEntry(written, root);
  if (!isEmpty(flat.args) && !Array.isArray(flat.args))
    return { hiddenTools: [], unread: [], notes: ['Its "args" is not a list.'] };
  const members = new EntryMembers(flat, context);
  const launch = readLaunch(members, dialect, context);
  if (typeof launch === "string") return { hiddenTools: [], unread: [], notes: [launch] };

  const [enabled, disabled] = [members.flag("enabled"), members.flag("disabled")];
  const entry = withoutEmpty({
    ...launch,
    ...readLimits(members, dialect),
    ...withoutEmpty(Object.fromEntries(OWN_KEYS.map((key) => [key, members.take([key])]))),
    enabled: enabled === false || disabled ? false : undefined,
  });
  const hiddenTools = [
    ...new Set(["excludeTools", "disabledTools", "disabled_tools"].flatMap((key) => members.list(key))),
  ];
  // Escaping comes last, because the steps above build `${…}` references from names in the file.
  const text = JSON.stringify(entry);
  const escaped = escapeLateValues(text);
  if (escaped !== text) notes.add("${cmd:…} and ${header:…} are saved with a second $, as text. Drop it to use them.");
  return { entry: JSON.parse(escaped), hiddenTools, unread: members.unread, notes: [...notes] };
}
