import { homedir } from "node:os";
import { registerValues } from "./credentials.ts";
import type { ConfigLocation } from "./model.ts";

const OPENING = /(\$?)\$\{(?:(env:[^{}:]+|[A-Za-z_]\w*)(\}|:-)|((?:input|command|config):[\w.-]+)\}|(cmd|header):)?/g;
const BRACE = /(?<!\$)\$\{cmd:|[{}]/g;
/** In a command, a brace that is quoted or follows a backslash is text. A quote that is not closed matches alone. */
const COMMAND_TOKEN = /\\.|'[^']*'|"(?:[^"\\]|\\.)*"|[{}'"]/gs;
const WINDOWS_COMMAND_TOKEN = /'[^']*'|"[^"]*"|[{}'"]/g;

/** What `${…}` is filled from. */
export interface Variables {
  get(name: string): string | undefined;
  /** The environment laid over `.env`. */
  all(): NodeJS.ProcessEnv;
  home(): string;
  cwd: string;
  /** Why `.env` could not be read. */
  dotEnvFault?: string;
}

export interface Expansion {
  text: string;
  /** True when anything but an escape was replaced. */
  isExpanded: boolean;
  /** The variables that were looked up. */
  names: string[];
  /** Names with no value and no fallback. The text is of no use when there are any. */
  unset: string[];
}

/** Gives the text that stands for a `${cmd:…}` or `${header:…}`. `body` is undefined when its brace is never closed. */
export type LateReader = (kind: "cmd" | "header", body: string | undefined) => string;

function lookUp(env: NodeJS.ProcessEnv, name: string, isWindows: boolean): string | undefined {
  // Windows ignores case, but only `process.env` itself knows that, not a copy of it.
  const key = isWindows ? Object.keys(env).find((k) => k.toUpperCase() === name.toUpperCase()) : name;
  return key !== undefined && Object.hasOwn(env, key) ? env[key] : undefined;
}

export function createVariables(
  { env, cwd }: ConfigLocation,
  dotEnv: Record<string, string> = {},
  dotEnvFault?: string,
  isWindows = process.platform === "win32",
): Variables {
  let home: string | undefined;
  return {
    get(name) {
      const given = lookUp(env, name, isWindows);
      // Gemini CLI passes a variable that is unset as an empty one.
      return given || (lookUp(dotEnv, name, isWindows) ?? given);
    },
    all: () => ({
      ...dotEnv,
      ...Object.fromEntries(Object.entries(env).filter(([name, value]) => value || !dotEnv[name])),
    }),
    home: () => (home ??= lookUp(env, isWindows ? "USERPROFILE" : "HOME", isWindows) || homedir()),
    cwd,
    dotEnvFault,
  };
}

/** The same variables, with each name that is looked up added to `names`. */
export function recordNames(variables: Variables, names: Set<string>): Variables {
  return {
    ...variables,
    get(name) {
      names.add(name);
      return variables.get(name);
    },
  };
}

function findCommandEnd(text: string, start: number): number | undefined {
  const tokens = process.platform === "win32" ? WINDOWS_COMMAND_TOKEN : COMMAND_TOKEN;
  let depth = 1;
  for (const { 0: token, index } of text.slice(start).matchAll(tokens)) {
    if (token === "'" || token === '"') return undefined;
    if (token === "{") depth++;
    else if (token === "}" && --depth === 0) return start + index;
  }
  return undefined;
}

/** Where each `{` is closed. */
function findClosingBraces(text: string): Map<number, number> {
  const closings = new Map<number, number>();
  const open: number[] = [];
  let commandEnd: number | undefined = -1;
  for (const { 0: brace, index } of text.matchAll(BRACE)) {
    if (index <= commandEnd) continue;
    if (brace === "{") open.push(index);
    else if (brace === "}") closings.set(open.pop() ?? -1, index);
    else {
      commandEnd = findCommandEnd(text, index + brace.length);
      if (commandEnd === undefined) break;
      closings.set(index + 1, commandEnd);
    }
  }
  return closings;
}

function readVariable(reference: string, variables: Variables, expansion: Expansion): string | undefined {
  if (reference === "workspaceFolder") return variables.cwd;
  if (reference === "userHome") return variables.home();
  const name = reference.replace(/^env:/, "");
  const value = variables.get(name);
  expansion.names.push(name);
  if (value) registerValues({ [name]: value });
  return value;
}

/**
 * Fills in a string's variables. Their values are never expanded again, and other uses of `$` stay as they are. Without
 * `readLate`, a command or a header counts as unset.
 */
export function expand(written: string, variables: Variables, readLate?: LateReader): Expansion {
  const expansion: Expansion = { text: written, isExpanded: false, names: [], unset: [] };
  if (!written.includes("${") && !written.startsWith("~")) return expansion;

  const closings = findClosingBraces(written);
  /** The closing braces of the fallbacks that are being read, the innermost last. */
  const fallbackEnds: number[] = [];
  let text = "";
  let done = 0;
  const copyUpTo = (end: number): void => {
    while ((fallbackEnds.at(-1) ?? end) < end) {
      const brace = fallbackEnds.pop() ?? end;
      text += written.slice(done, brace);
      done = brace + 1;
    }
    text += written.slice(done, end);
    done = end;
  };
  const expandTilde = (): void => {
    if (!written.startsWith("~/", done) && !written.startsWith("~\\", done)) return;
    text += variables.home();
    done += 1;
    expansion.isExpanded = true;
  };

  expandTilde();
  for (const match of written.matchAll(OPENING)) {
    const { 0: opening, 1: escaping, 2: reference, 3: ending, 4: foreign, 5: late, index } = match;
    if (index < done) continue;
    const closing = closings.get(index + 1);
    copyUpTo(index);
    if (escaping) done += 1;
    else if (foreign) expansion.unset.push(foreign);
    else if (late) {
      const body = closing === undefined ? undefined : written.slice(index + opening.length, closing);
      if (readLate) text += readLate(late as "cmd" | "header", body);
      else expansion.unset.push(`${late}:…`);
      expansion.isExpanded = true;
      done = closing === undefined ? written.length : closing + 1;
    } else if (reference && closing !== undefined) {
      const value = readVariable(reference, variables, expansion);
      expansion.isExpanded = true;
      if (ending === ":-" && !value) {
        fallbackEnds.push(closing);
        done = index + opening.length;
        if (text === "") expandTilde();
      } else {
        if (value === undefined) expansion.unset.push(reference.replace(/^env:/, ""));
        text += value ?? "";
        done = closing + 1;
      }
    }
  }
  copyUpTo(written.length);
  return { ...expansion, text };
}

/** Writes a text so that its `${…}` are not taken for variables. */
export function escapeVariables(text: string): string {
  return text.replaceAll("${", () => "$${");
}

/** Escapes only `${cmd:` and `${header:`, so that another program's file cannot run a command or read a header. */
export function escapeLateValues(text: string): string {
  return text.replace(/(?<!\$)\$\{(?=cmd:|header:)/g, () => "$${");
}

export function describeUnset(name: string, field: string, { dotEnvFault }: Variables): string {
  if (name === "cmd:…" || name === "header:…") {
    const keys =
      name === "cmd:…" ? '"command", "args", "env", "url", "headers" or "oauth.clientSecret"' : '"env" or "headers"';
    return `"${field}" cannot use \${${name}}, which stands only in a backend's ${keys}, and not inside a command. Write $\${ for the text itself.`;
  }
  if (name.includes(":")) return `"${field}" uses \${${name}}, which only an editor can fill in. Use a \${VARIABLE}.`;
  const help = dotEnvFault
    ? `.env cannot be used. ${dotEnvFault}`
    : "Set it in the environment or in .env in the config folder.";
  return `The variable ${name}, used in "${field}", is not set. ${help}`;
}

/** True when a fault's text has what `describeUnset` says of an unset variable. */
export function isUnsetFault(text: string): boolean {
  return /The variable \S+, used in ".*", is not set\./.test(text);
}
