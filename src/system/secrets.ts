import { isObject } from "./json.ts";

/** Shorter values ("true", "debug", a port) would blank out ordinary words. */
const MIN_SECRET_LENGTH = 8;
/** More than Linux lets a variable or an argument hold. */
const MAX_SECRET_LENGTH = 128 << 10;
/** The engine refuses to match a very long text, so a long secret is known by its pieces, none of them too short. */
const PIECE_LENGTH = 512;
const PIECES = new RegExp(`.{1,${PIECE_LENGTH}}(?:.{1,${MIN_SECRET_LENGTH - 1}}$)?`, "gs");

export const MASK = "[redacted]";

const secrets = new Set<string>();
/** Configured values that are plain words, such as "production". Names and definitions are full of those. */
const settings = new Set<string>();
const openWords = new Set<string>();
const openFolders = new Set<string>();
let patterns: { secrets: RegExp; settings: RegExp } | undefined;

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** The ways in which programs print a value: plain, in a URL, a line at a time, and in JSON, which may be in JSON. */
function spellings(secret: string): string[] {
  if (secret.length < MIN_SECRET_LENGTH) return [];
  if (/^[\w.-]+$/.test(secret)) return [secret];
  const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
  const json = inJson(secret);
  // Python escapes what is not ASCII, Go what HTML reads, and PHP the slash too.
  const ascii = json.replace(/[\u0080-\uffff]/g, unicodeEscape);
  const unslashed = [json, ascii, json.replace(/[<>&]/g, unicodeEscape), inJson(json)];
  const dialects = [...unslashed, ...[json, ascii].map((text) => text.replaceAll("/", "\\/"))];
  const forms = [secret, encodeURIComponent(Buffer.from(secret).toString()), ...dialects, ...secret.split(/\r?\n/)];
  return forms.filter((form) => form.length >= MIN_SECRET_LENGTH);
}

/** Matches any of the texts, the longest first so that none leaves a part of another showing. */
export function anyOf(texts: Iterable<string>): RegExp {
  const escaped = [...texts].sort((a, b) => b.length - a.length).map((t) => t.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(escaped.join("|") || "(?!)", "g");
}

function addAll(set: Set<string>, texts: string[]): void {
  const before = set.size;
  for (const text of texts) set.add(text);
  if (set.size > before) patterns = undefined;
}

/** From now on `redact` hides this value, everywhere in the process. */
export function registerSecret(secret: string): void {
  for (const form of spellings(secret.slice(0, MAX_SECRET_LENGTH))) addAll(secrets, form.match(PIECES) ?? []);
}

/** From now on `redactSettings` hides this plain word. */
export function registerSetting(word: string): void {
  if (word.length >= MIN_SECRET_LENGTH) addAll(settings, [word]);
}

/**
 * Declares the names and folders that messages and reports are made of. A value that is one of these words or a part
 * of one of these paths is left showing: a mask there would lose the name, and give the value away all the same.
 */
export function showOpenly(names: string[], folders: string[]): void {
  const words = names.flatMap((name) => [name, ...name.split(/[^a-z\d]/i)]);
  addAll(openWords, words);
  addAll(openFolders, folders);
}

function currentPatterns(): NonNullable<typeof patterns> {
  if (patterns) return patterns;
  const folders = [...openFolders].join("\0");
  const hidden = (values: Set<string>): RegExp =>
    anyOf([...values].filter((value) => !openWords.has(value) && !folders.includes(value)));
  // Joined to another word, as in `deploy_production`, it is a part of a name.
  const alone = new RegExp(`(?<![a-z]_)(?:${hidden(settings).source})(?!_[a-z])`, "g");
  patterns = { secrets: hidden(secrets), settings: alone };
  return patterns;
}

/** Hides the start of a secret that the text was cut in. */
function redactCut(text: string): string {
  const last = text.slice(-PIECE_LENGTH);
  for (const secret of last.length < MIN_SECRET_LENGTH ? [] : secrets) {
    const start = last.lastIndexOf(secret.slice(0, MIN_SECRET_LENGTH));
    if (start >= 0 && secret.startsWith(last.slice(start))) return text.slice(0, start - last.length) + MASK;
  }
  return text;
}

export function redact(text: string): string {
  const masked = text.replace(currentPatterns().secrets, MASK);
  if (!masked.includes("…")) return masked;
  const parts = masked.split("…");
  return parts.map((part, i) => (i < parts.length - 1 ? redactCut(part) : part)).join("…");
}

/** For logs and errors, which may quote whatever a backend printed. */
export function redactSettings(text: string): string {
  return text.replace(currentPatterns().settings, MASK);
}

/** A replacer for `JSON.stringify` that hides secrets in strings and in keys. */
export function redactMember(_key: string, value: unknown): unknown {
  if (typeof value === "string") return redact(value);
  if (!isObject(value) || Object.keys(value).every((key) => redact(key) === key)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [redact(key), member]));
}

/** Every value that is kept out of the cache, in each of its spellings. */
export function knownSecrets(): ReadonlySet<string> {
  return new Set([...secrets, ...settings]);
}
