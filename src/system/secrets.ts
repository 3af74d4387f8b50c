import { isObject } from "./json.ts";
import { addTo } from "./multimap.ts";
import { MIN_INDEXED_LENGTH, type Span, SubstringIndex } from "./substring-index.ts";

// Which outputs are masked of what. config/credentials.ts decides which configured values are which.
//
//   A secret is a credential. `redact` masks it in all that we write ourselves: errors, refusals, reports, locks, logs.
//   A caller's secret is one that a caller of the HTTP service sent, and so can be any text that they want hidden. `redact`
//   masks it too, but the record of a call masks only its own caller's (`findSecretsOf`).
//   A setting is any other configured value. Only logs mask it (`redactSettings`), in case it is a secret after all.
//
// Values of fewer than 8 characters ("true", a port) are never masked, because they would blank out ordinary words.

/** More than Linux lets a variable or an argument hold. */
const MAX_SECRET_LENGTH = 128 << 10;
/** A long secret is indexed in pieces, so that an excerpt from its middle is masked too. */
const PIECES = new RegExp(`.{1,512}(?:.{1,${MIN_INDEXED_LENGTH - 1}}$)?`, "gs");

export const MASK = "[redacted]";

const secrets = new SubstringIndex();
const callerSecrets = new SubstringIndex();
const settings = new SubstringIndex();
const publicWords = new Set<string>();

export function escapeUnicode(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** The ways in which programs print a value: plain, in a URL, line by line, in JSON, and in JSON within JSON. */
function listSpellings(value: string): string[] {
  if (/^[\w.-]+$/.test(value)) return [value];
  const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
  const json = inJson(value);
  // Python escapes what is not ASCII, Go what HTML reads, and PHP the slash too.
  const ascii = json.replace(/[\u0080-\uffff]/g, escapeUnicode);
  const unslashed = [json, ascii, json.replace(/[<>&]/g, escapeUnicode), inJson(json)];
  const dialects = [...unslashed, ...[json, ascii].map((text) => text.replaceAll("/", "\\/"))];
  return [...new Set([value, encodeURIComponent(Buffer.from(value).toString()), ...dialects, ...value.split(/\r?\n/)])];
}

/** Returns a function that undoes this. A value that was added several times stays until each addition is undone. */
function addSpellings(index: SubstringIndex, value: string): () => void {
  const pieces = (value.length < MIN_INDEXED_LENGTH ? [] : listSpellings(value.slice(0, MAX_SECRET_LENGTH)))
    .filter((spelling) => spelling.length >= MIN_INDEXED_LENGTH)
    .flatMap((spelling) => spelling.match(PIECES) ?? []);
  for (const piece of pieces) index.add(piece);
  return () => {
    for (const piece of pieces.splice(0)) index.remove(piece);
  };
}

/** Makes `redact` mask this value everywhere in the process, until the returned function is called. */
export function registerSecret(secret: string): () => void {
  return addSpellings(secrets, secret);
}

export interface CallerSecret {
  find(text: string): Span[];
  forget(): void;
}

/**
 * Registers the value of a caller's header, which their own calls show as `mask`. A token that `isKey` recognises can hide
 * nothing but itself, so it is masked in everyone's calls.
 */
export function registerCallerSecret(value: string, mask = MASK, isKey?: (token: string) => boolean): CallerSecret {
  // In "Bearer abc", the token may be printed without its scheme.
  const token = value.replace(/^\S+ +(?=\S+$)/, "");
  const own = new SubstringIndex();
  const undo = [...new Set([value, token])].flatMap((text) => [
    addSpellings(own, text),
    addSpellings(callerSecrets, text),
  ]);
  if (isKey?.(token)) undo.push(registerSecret(token));
  return {
    find: (text) => own.find(text).map(([start, end]) => [start, end, mask]),
    forget(): void {
      for (const step of undo) step();
    },
  };
}

export function registerSetting(value: string): void {
  addSpellings(settings, value);
}

/**
 * Declares the names of backends and groups. A value that is one of them, such as the password "clickhouse", is not
 * masked: that would destroy the name and give the value away all the same.
 */
export function registerPublicNames(names: string[]): void {
  for (const name of names) for (const word of [name, ...name.split(/[^a-z\d]/i)]) publicWords.add(word);
}

function findPrivate(index: SubstringIndex, text: string): Span[] {
  const spans = index.find(text);
  return spans.length === 0 ? spans : spans.filter(([start, end]) => !publicWords.has(text.slice(start, end)));
}

/** Where the known credentials are in the text, in each of their spellings. */
export function findSecrets(text: string): Span[] {
  const sent = findPrivate(callerSecrets, text);
  return sent.length === 0 ? findPrivate(secrets, text) : [...sent, ...findPrivate(secrets, text)];
}

/** Where the service's secrets are in the text, and those of one caller. Nobody else can have anything masked there. */
export function findSecretsOf(own: Iterable<CallerSecret> | undefined, text: string): Span[] {
  const spans = findPrivate(secrets, text);
  return own ? [...[...own].flatMap((secret) => secret.find(text)), ...spans] : spans;
}

/** `redact` for what is shown of everyone's calls together, in which no caller may blank anything out. */
export function redactServiceSecrets(text: string): string {
  return maskSpans(text, findPrivate(secrets, text));
}

/** Overlapping spans become one mask, so that none leaves a part of another showing. An earlier mask is left whole. */
export function maskSpans(text: string, spans: Span[]): string {
  let masked = "";
  let done = 0;
  for (const [start, end, mask = MASK] of spans.sort((a, b) => a[0] - b[0])) {
    if (start === end || text.slice(Math.max(0, end - MASK.length), start + MASK.length).includes(MASK)) continue;
    if (start >= done) masked += text.slice(done, start) + mask;
    done = Math.max(done, end);
  }
  return masked + text.slice(done);
}

/** Masks every known credential, in each of its spellings. Quick enough to run on every result. */
export function redact(text: string): string {
  return maskSpans(text, findSecrets(text));
}

/**
 * Masks settings, for logs only. A path stays visible, since it is often the cause of a failure, and so does a value
 * that is part of a `snake_case` name.
 */
export function redactSettings(text: string): string {
  const isKept = ([start, end]: Span): boolean =>
    /^(?:~?\/|[a-z]:\\)/i.test(text.slice(start, end)) ||
    /[a-z]_$/.test(text.slice(Math.max(0, start - 2), start)) ||
    /^_[a-z]/.test(text.slice(end, end + 2));
  const spans = findPrivate(settings, text).filter((span) => !isKept(span));
  return maskSpans(text, spans);
}

/** A replacer for `JSON.stringify` that masks secrets in strings and in keys. */
export function redactMember(_key: string, value: unknown): unknown {
  if (typeof value === "string") return redact(value);
  if (!isObject(value) || Object.keys(value).every((key) => redact(key) === key)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [redact(key), member]));
}

/**
 * Whether `masked` is `text` with some configured values masked. Settings count too, because locks of the first release
 * masked them. A mask never stands for any other text.
 */
export function isMaskedFormOf(masked: string, text: string): boolean {
  if (masked === text) return true;
  if (!masked.includes(MASK)) return false;
  if (masked === redact(text)) return true;
  const ends = new Map<number, number[]>();
  for (const [start, end] of [secrets, callerSecrets, settings].flatMap((index) => index.find(text)))
    addTo(ends, start, end);
  const [first = "", ...rest] = masked.split(MASK);
  let positions = text.startsWith(first) ? [first.length] : [];
  for (const part of rest) {
    const afterValue = new Set(positions.flatMap((position) => ends.get(position) ?? []));
    positions = [...afterValue].filter((end) => text.startsWith(part, end)).map((end) => end + part.length);
  }
  return positions.includes(text.length);
}

/** Every credential, in each of its spellings. To mask them, `redact` is faster than a search for these. */
export function listKnownSecrets(): string[] {
  return [...secrets.values(), ...callerSecrets.values()];
}

/** Every other configured value, in each of its spellings. */
export function listKnownSettings(): string[] {
  return [...settings.values()];
}

/** Matches any of the texts, the longest first so that none leaves a part of another showing. */
export function compileAnyOf(texts: Iterable<string>): RegExp {
  const escaped = [...texts].sort((a, b) => b.length - a.length).map((t) => t.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(escaped.join("|") || "(?!)", "g");
}
