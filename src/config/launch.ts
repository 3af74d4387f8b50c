import { dirname, resolve } from "node:path";
import { registerSecret } from "../system/secrets.ts";
import { splitShellWords } from "../system/shell-words.ts";
import { registerArguments, registerValues } from "./credentials.ts";
import type { Scope } from "./document.ts";
import { type Inheritance, parseEnvFile, withoutOverridden } from "./environment.ts";
import type { JsonPath } from "./jsonc.ts";
import { holdsMarker, MARKER, markCommand, markHeader } from "./late-values.ts";
import type { OAuthSettings, RemoteLaunch, StdioLaunch } from "./model.ts";
import type { WrittenKeys } from "./parse.ts";
import type { backendSchema, Scalar } from "./schema.ts";
import type { SourceFile } from "./source-file.ts";
import { describeUnset, escapeVariables, expand, type Variables } from "./variables.ts";

export type BackendEntry = WrittenKeys<typeof backendSchema>;

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
/** These carry the caller's token and session for this service, which no backend may get. */
const OWN_HEADER = /^(?:(?:proxy-)?authorization|cookie|mcp-.*)$/i;
/** The fields that take each kind of late value. The others are needed before a start, or are stored with a login. */
const LATE_FIELDS = {
  cmd: /^(?:command$|args\[|env\.|url$|headers\.|oauth\.clientSecret$)/,
  header: /^(?:env|headers)\./,
};

/** Where an `envFile` is looked for: a relative one beside the config file, then in the working folder. */
export function listEnvFiles(envFile: string, configFile: string, cwd: string): string[] {
  return [...new Set([resolve(dirname(configFile), envFile), resolve(cwd, envFile)])];
}

export function isWebUrl(url: string): boolean {
  return /^https?:\/\//i.test(url) && URL.canParse(url);
}

export function findHeaderFault(name: string, value: string): string | undefined {
  if (!HEADER_NAME.test(name)) return "A header's name may hold only letters, digits and marks such as - and _.";
  return /[^\t\x20-\x7e\x80-\xff]/.test(value)
    ? `The header "${name}" holds a line break or a character that HTTP cannot carry.`
    : undefined;
}

export function registerRemote({ url, headers, oauth }: RemoteLaunch): void {
  registerArguments([url]);
  registerValues(headers);
  registerSecret(oauth.clientSecret ?? "");
}

/** Reads a backend's launch from its entry. It also records the variables that are used, and registers the secrets. */
export class LaunchReader {
  readonly names: string[] = [];
  /** The words of each `${cmd:…}`, by its marker. */
  readonly commands = new Map<string, string[]>();
  /** The name in each `${header:…}`, by its marker. */
  readonly callerHeaders = new Map<string, string>();
  readonly #scope: Scope;
  readonly #variables: Variables;

  constructor(scope: Scope, variables: Variables) {
    this.#scope = scope;
    this.#variables = variables;
  }

  stdio(entry: BackendEntry, inheritance: Inheritance, readFile: (path: string) => SourceFile): StdioLaunch {
    const { cwd } = this.#variables;
    const command = this.#text(["command"], entry.command ?? "");
    const ownEnv = this.#record("env", entry.env);
    const args = (entry.args ?? []).map((argument, i) =>
      this.#text(["args", i], this.#escapeOwnVariables(argument, ownEnv)),
    );
    const env = { ...(entry.envFile ? this.#envFile(entry.envFile, readFile) : {}), ...ownEnv };
    for (const name of Object.keys(entry.env ?? {}))
      if (!/^[^=\0]+$/.test(name)) this.#scope.fail(["env", name], 'A name in "env" is empty or holds "=".', "key");
    if (!command && !this.#scope.summary) this.#scope.fail(["command"], '"command" is empty.');

    registerArguments([command, ...args]);
    registerValues(env);
    return {
      type: "stdio",
      command,
      args,
      env,
      inherited: withoutOverridden(inheritance, env),
      cwd: entry.cwd ? resolve(cwd, this.#text(["cwd"], entry.cwd)) : cwd,
      hasOwnCwd: Boolean(entry.cwd),
    };
  }

  remote(entry: BackendEntry, type: RemoteLaunch["type"], network: RemoteLaunch["network"]): RemoteLaunch {
    const faults = this.#scope.faults.length;
    const url = this.#text(["url"], entry.url ?? "").trim();
    if (this.#scope.faults.length === faults && !holdsMarker(url) && !isWebUrl(url))
      this.#scope.fail(["url"], '"url" must be a URL that starts with http:// or https://.');
    const headers = this.#record("headers", entry.headers);
    for (const [name, value] of Object.entries(headers)) {
      // A token read from a file often ends in a line break.
      headers[name] = value.trim();
      const fault = findHeaderFault(name, value.trim().replace(MARKER, ""));
      if (fault) this.#scope.fail(["headers", name], fault);
    }
    const launch = { type, url, headers, oauth: entry.oauth ? this.#oauth(entry.oauth) : {}, network };
    registerRemote(launch);
    return launch;
  }

  #text(at: JsonPath, value: Scalar): string {
    if (typeof value === "number") return this.#scope.numberText(at, value);
    return this.#expand(at, String(value));
  }

  #expand(at: JsonPath, written: string, isInCommand = false): string {
    const field = at.join(".").replace(/^args\.(\d+)$/, "args[$1]");
    const fail = (message: string): string => {
      this.#scope.fail(at, message);
      return "";
    };
    let markers = 0;
    const { text, names, unset } = expand(written, this.#variables, (kind, body) => {
      if (isInCommand || !LATE_FIELDS[kind].test(field))
        return fail(describeUnset(`${kind}:…`, field, this.#variables));
      if (body === undefined) return fail(`In "${field}", a brace or a quote after \${${kind}: is not closed.`);
      const marker = kind === "cmd" ? this.#command(at, body, fail) : this.#callerHeader(body, fail);
      if (marker) markers++;
      return marker;
    });
    for (const name of names) this.names.push(name);
    for (const name of new Set(unset)) fail(describeUnset(name, field, this.#variables));
    if (text.split("\0").length > 2 * markers + 1) fail(`"${at[0]}" holds a NUL character.`);
    return text;
  }

  /** The command is split before its variables are filled in, so a value never becomes two words or a quote. */
  #command(at: JsonPath, line: string, fail: (message: string) => string): string {
    const written = splitShellWords(line);
    if (!written[0]) return fail("${cmd:} names no command.");
    const words = written.map((word) => this.#expand(at, word, true));
    const marker = markCommand(words);
    registerArguments(words);
    this.commands.set(marker, words);
    return marker;
  }

  #callerHeader(name: string, fail: (message: string) => string): string {
    if (name.includes(":-"))
      return fail("${header:…} takes no fallback, or a caller without it would act as someone else.");
    if (!HEADER_NAME.test(name)) return fail(`\${header:${name}} does not name a header.`);
    if (OWN_HEADER.test(name))
      return fail(
        `\${header:${name}} is the caller's own header for this service. Use another, such as X-Upstream-Token.`,
      );
    this.callerHeaders.set(markHeader(name), name);
    return markHeader(name);
  }

  /**
   * Escapes each `${NAME}` to which the entry's `env` gives a value of its own. Claude Desktop expands nothing, and
   * servers such as mcp-remote fill these in from their environment, which keeps a token off the command line.
   */
  #escapeOwnVariables(argument: Scalar, env: Record<string, string>): Scalar {
    if (typeof argument !== "string") return argument;
    return argument.replace(/(?<!\$)\$\{([A-Za-z_]\w*)\}/g, (reference, name: string) =>
      Object.hasOwn(env, name) && env[name] !== this.#variables.get(name) ? escapeVariables(reference) : reference,
    );
  }

  #record(key: string, record: Record<string, Scalar> = {}): Record<string, string> {
    return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, this.#text([key, name], value)]));
  }

  #envFile(written: string, readFile: (path: string) => SourceFile): Record<string, string> {
    const faults = this.#scope.faults.length;
    const path = this.#text(["envFile"], written);
    if (this.#scope.faults.length > faults) return {};
    const paths = listEnvFiles(path, this.#scope.document.file, this.#variables.cwd);
    const file = paths.map(readFile).find(({ text, fault }) => text !== undefined || fault);
    if (!file) this.#scope.fail(["envFile"], `The "envFile" ${paths.join(" or ")} does not exist.`);
    else if (file.fault && file.text !== undefined)
      this.#scope.warn(["envFile"], `The "envFile" ${file.path} keeps its last values. ${file.fault}`);
    else if (file.fault) this.#scope.fail(["envFile"], `The "envFile" ${file.path} cannot be used. ${file.fault}`);
    return parseEnvFile(file?.text);
  }

  #oauth({ scopes, ...texts }: NonNullable<BackendEntry["oauth"]>): OAuthSettings {
    const faults = this.#scope.faults.length;
    const oauth: OAuthSettings = Object.fromEntries(
      Object.entries(texts).map(([key, text]) => [
        key,
        typeof text === "string" ? this.#text(["oauth", key], text) : text,
      ]),
    );
    for (const key of this.#scope.faults.length === faults ? (["redirectUri", "issuer"] as const) : [])
      if (oauth[key] !== undefined && !URL.canParse(oauth[key]))
        this.#scope.fail(["oauth", key], `"oauth.${key}" must be a whole URL.`);
    if (scopes)
      oauth.scopes = [scopes].flat().flatMap((scope) => this.#text(["oauth", "scopes"], scope).match(/\S+/g) ?? []);
    return oauth;
  }
}
