import { asObject, type JsonObject } from "../system/json.ts";
import { MASK, registerSecret, registerSetting } from "../system/secrets.ts";

// Decides which configured values are credentials. Only a value's text and its name count, so the answer is the same in
// every folder and on every machine. system/secrets.ts says what is then masked where.

/** A flag or variable that is named for a secret, rather than for where one is kept. */
const SECRET_NAME =
  /(?:key|token|secret|passw(?:or)?d|passphrase|(?:^|[-_])(?:pass|pwd?|pat|auth|sig)|signature|credentials?|authorization|bearer|cookie|session(?:[-_]?id)?)$/i;
const HARMLESS_KEY_NAME =
  /(?:project|space|issue|sort|partition|primary|cache)[-_]?key$|^(?:OLD)?PWD$|^DESKTOP_SESSION$/i;
/** A weaker sign than `SECRET_NAME`: it matches `API_KEY_PROD`, but also `SECRET_BACKEND`. */
const MENTIONS_SECRET = /secret|passw|token|api[-_]?key|credential|private/i;
/** A name for something that is no secret, however random it looks. */
const SETTING_NAME =
  /(?:^|[-_])(?:id|repo|repository|owner|org|project|workspace|team|branch|bucket|region|model|host|hostname|domain|dir|directory|folder|root|path|file|name|user|username|database|db|schema|table|namespace|tool|toolset|scope|version|method|mode|type|header|url|uri|endpoint)s?$/i;

/** The prefixes that vendors give their keys, a JSON Web Token, and a PEM key. */
const KEY_SHAPE =
  /^(?:(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|[sr]k_(?:live|test)_|sk-|npm_|hf_|ntn_|sbp_|lin_api_|AIza|ya29\.)(?=[a-z_-]*[A-Z\d]|[a-z]{16})[\w.-]{16,}|A[KS]IA[A-Z\d]{16}|eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)$|PRIVATE KEY-----/;
/** Default passwords and switches. Masking them would protect nothing, and would blank out words in names and prose. */
const COMMON_WORD = /^(?:password|postgres|changeme|disabled|required|optional|anonymous|undefined|true|false|none)$/i;
const PLAIN_WORDS = /^[a-z]{1,13}(?:[-_][a-z]{1,13})?$/i;
const PATH = /^(?:(?:~|\.\.?)?\/[\w.@ -]+\/|(?:~|\.\.?)\/|[a-z]:[\\/]|\\\\\w)/i;
/** Tells a Base64 key that starts with a slash from a path. */
const BASE64 = /^(?=.*[A-Z].*[A-Z].*[A-Z].*[A-Z].*[A-Z])[A-Za-z\d+/]{20,}=*$/;
const HOST_OR_EMAIL = /^(?:[\w.+-]+@)?(?:[a-z\d-]+\.)+[a-z]{2,12}(?::\d+)?$/;
const URL_START = /^[a-z][\w+.:-]*:\/\//i;
/** Go's MySQL driver takes an address with no scheme. */
const GO_DSN = /^[\w.-]+:\S+@(?:tcp|unix)\(/;
/** From this length, a random run is a key even where an id or a name is expected. */
const LONG_RUN = 20;
/** The patterns here see no more of a value than this, which bounds their time. */
const MAX_JUDGED_LENGTH = 256;

/** A `${…}` that has no text of its own to fall back on. */
const REFERENCE = /(?<!\$)\$\{(?!\w+:-[^$}])/;
const HEADER_FLAG = /^(?:-H|--headers?)$/;
const ENV_FLAG = /^(?:-e|--env)$/;

/** A configured value, or a part of one. */
interface JudgedValue {
  text: string;
  isCredential: boolean;
}

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name) && !HARMLESS_KEY_NAME.test(name);
}

/** Whether a run of letters and digits reads as generated, unlike `widgets`, `python312`, `k8s` or `listPullRequests`. */
function looksRandom(run: string): boolean {
  const count = (pattern: RegExp): number => run.match(pattern)?.length ?? 0;
  return (
    (run.length >= 6 && count(/\d(?=[a-z])|[a-z](?=\d)/gi) >= 2) ||
    (run.length >= 10 && count(/[a-z][A-Z]/g) >= run.length / 4) ||
    (run.length >= 12 && /[b-df-hj-np-tv-xz]{7}|[B-DF-HJ-NP-TV-XZ]{7}/.test(run)) ||
    /[a-z]{32}|[A-Z]{32}/.test(run)
  );
}

function hasRandomRun(text: string, minLength = 0): boolean {
  return text.split(/[^a-z\d]+/i).some((run) => run.length >= minLength && looksRandom(run));
}

function isCredential(name: string, value: string): boolean {
  const text = value.slice(0, MAX_JUDGED_LENGTH);
  if (KEY_SHAPE.test(text)) return true;
  if (COMMON_WORD.test(text) || (PATH.test(text) && !BASE64.test(text))) return false;
  if (isSecretName(name)) return true;
  if (URL_START.test(text) || HOST_OR_EMAIL.test(text)) return false;
  const isSetting = SETTING_NAME.test(name);
  if (MENTIONS_SECRET.test(name)) return isSetting || PLAIN_WORDS.test(text) ? hasRandomRun(text) : true;
  if (isSetting) return !/ids?$/i.test(name) && hasRandomRun(text, LONG_RUN);
  return hasRandomRun(text);
}

function judge(name: string, text: string): JudgedValue {
  return { text, isCredential: isCredential(name, text) };
}

function decodePercents(text: string): string {
  return new URLSearchParams(`v=${text.replace(/[+&]/g, encodeURIComponent)}`).get("v") ?? text;
}

/** The user, password, query values and keys in the path of a URL. It is not parsed, so variables may stand in it. */
function judgeUrl(text: string): JudgedValue[] {
  const start = text.indexOf("://");
  if (start < 0) return GO_DSN.test(text) ? judgeUrl(`mysql://${text}`) : [];
  const [, userinfo = "", path = "", query = ""] =
    /^(?:([^/?#\s]*)@)?[^/?#\s]*([^?#\s]*)(?:\?([^#\s]*))?/.exec(text.slice(start + 3)) ?? [];
  const [user = "", ...password] = userinfo.split(":");
  // With no password, the user of a web URL is a token.
  const login = password.join(":")
    ? judge("password", password.join(":"))
    : judge(/https?$/i.test(text.slice(0, start)) ? "token" : "user", user);
  const parameters = query.split("&").map((pair) => {
    const equals = pair.indexOf("=");
    return judge(pair.slice(0, Math.max(0, equals)), pair.slice(equals + 1));
  });
  // Webhooks and hosted servers put their key in the path.
  const keys = path.split("/").filter((segment) => segment.length >= LONG_RUN && isCredential("", segment));
  const basic = userinfo ? [userinfo, Buffer.from(decodePercents(userinfo)).toString("base64")] : [];
  return [
    ...basic.map((text) => ({ text, isCredential: login.isCredential || password.length > 0 })),
    ...keys.map((text) => ({ text, isCredential: true })),
    ...[login, ...parameters].flatMap((part) => [part, { ...part, text: decodePercents(part.text) }]),
  ].filter((part) => part.text);
}

/** The members of JSON, and the pairs of a connection string or a cookie, that are named for a secret. */
function judgeMembers(text: string): JudgedValue[] {
  const members = [
    ...text.matchAll(/"([\w-]+)"\s*:\s*"([^"]+)"/g),
    // JSON inside a JSON string, as Smithery's installer writes it, and a Python dict.
    ...text.matchAll(/(?:\\"|')([\w-]+)(?:\\+"|')\s*:\s*(?:\\+"|')([^"'\\]+)/g),
    ...text.matchAll(/(?:^|[;\s])([\w.-]+)=([^;\s]+)/g),
  ];
  return members.flatMap(([, name = "", value = ""]) => (isSecretName(name) ? judgeToken(name, value) : []));
}

/** A value, and the token in it when it follows a scheme such as `Bearer`. */
function judgeToken(name: string, value: string): JudgedValue[] {
  const token = /^\s*(?:bearer|basic|token|apikey)\s+(\S+)\s*$/i.exec(value)?.[1];
  if (token) return [value, token].map((text) => ({ text, isCredential: true }));
  return [...new Set([value, value.trim()])].map((text) => judge(name, text));
}

/** The value of a variable or a header, and its parts. A value that holds a credential is one. */
function judgeValue(name: string, value: string): JudgedValue[] {
  const parts = [...judgeUrl(value), ...judgeMembers(value)];
  const holdsOne = parts.some((part) => part.isCredential);
  return [...judgeToken(name, value), ...parts, ...(holdsOne ? [{ text: value, isCredential: true }] : [])];
}

function takesSecret(flag: string): boolean {
  return flag.startsWith("-") && !flag.startsWith("--no-") && !flag.includes("=") && isSecretName(flag);
}

function judgeArgument(argument: string, previous = ""): JudgedValue[] {
  if (HEADER_FLAG.test(previous)) {
    const [, name = "", value = ""] = /^(?:([\w-]+):\s*)?(.*)$/s.exec(argument) ?? [];
    return judgeValue(name, value);
  }
  if (takesSecret(previous) && !argument.startsWith("--")) return judgeToken(previous, argument);
  const [, name = "", value = ""] = /^([\w.-]+)=(.*)$/s.exec(argument) ?? [];
  if (HEADER_FLAG.test(name) || ENV_FLAG.test(name)) return judgeArgument(value, name);
  if (value && (isSecretName(name) || ENV_FLAG.test(previous))) return judgeValue(name, value);
  const bare = value || argument;
  if (KEY_SHAPE.test(bare)) return [{ text: bare, isCredential: true }];
  return [...judgeMembers(argument), ...judgeScript(argument)];
}

/** One argument may be a whole command line, as after `sh -c`. */
function judgeScript(text: string): JudgedValue[] {
  if (!text.includes(" ")) return judgeUrl(text);
  const words = text.split(/[\s"']+/);
  return words.flatMap((word, i) =>
    words[i - 1] === "Bearer" ? { text: word, isCredential: true } : judgeWord(words, i),
  );
}

/** A word of a command line. A header's name and its value can be two words after the flag. */
function judgeWord(words: string[], i: number): JudgedValue[] {
  const [flag = "", previous = "", word = ""] = [words[i - 2], words[i - 1], words[i]];
  const header = HEADER_FLAG.test(flag) ? previous.replace(/:$/, "") : "";
  const isValue = /^[\w-]+$/.test(header) && isSecretName(header) && !/^(?:bearer|basic|token)$/i.test(word);
  return isValue ? judgeValue(header, word) : judgeArgument(word, previous);
}

function judgeArguments(args: string[]): JudgedValue[] {
  return args.flatMap((_, i) => judgeWord(args, i));
}

function pickCredentials(values: JudgedValue[]): string[] {
  return [...new Set(values.filter((value) => value.isCredential && value.text).map((value) => value.text))];
}

function register(values: JudgedValue[]): void {
  for (const { text, isCredential } of values) (isCredential ? registerSecret : registerSetting)(text);
}

/** Whether a word is shaped like a vendor's key. */
export function hasKeyShape(word: string): boolean {
  return !word.includes(" ") && KEY_SHAPE.test(word);
}

/** Whether the value of a variable or a header is a credential, or has one in it. */
export function holdsCredential(name: string, value: string): boolean {
  return pickCredentials(judgeValue(name, value)).length > 0;
}

/** The credentials in arguments such as `--api-key X`, `--token=X`, `-e KEY=X` and `--header "Name: X"`, and in URLs. */
export function findArgumentSecrets(args: string[]): string[] {
  return pickCredentials(judgeArguments(args));
}

/** Registers variables or headers that the user configured, each as a secret or as a setting. */
export function registerValues(values: Record<string, string>): void {
  register(Object.entries(values).flatMap(([name, value]) => judgeValue(name, value)));
}

/** Registers what a command line or a URL holds. */
export function registerArguments(args: string[]): void {
  register(judgeArguments(args));
}

/** Registers a variable that is merely inherited. A shell has many that look random, so that alone does not count. */
export function registerInherited(name: string, value: string): void {
  register(isSecretName(name) || KEY_SHAPE.test(value) ? judgeToken(name, value) : judgeUrl(value));
}

/** A command line's words with their credentials masked. A reference to a variable reveals nothing, so it stays. */
export function maskWords(words: string[]): string[] {
  return words.map((word, i) =>
    pickCredentials(judgeWord(words, i))
      .filter((secret) => !/^(\w+ )?\$\{[\w:]+\}$/.test(secret))
      .reduce(maskWhole, word),
  );
}

/** A command line or a URL with its credentials masked. */
export function formatMasked(words: string[]): string {
  return maskWords(words)
    .map((word) => (/^[^\s"']+$/.test(word) ? word : JSON.stringify(word)))
    .join(" ");
}

/** Where a backend's entry has a secret written in it, rather than a variable. */
export function listWrittenSecrets({ url, command, args, env, headers, oauth }: JsonObject): string[] {
  const words = [url ?? command, args ?? []].flat().map(String);
  const isInWords = (secret: string): boolean => !REFERENCE.test(secret) && words.some((word) => word.includes(secret));
  const inWords = findArgumentSecrets(words).some(isInWords) ? [url ? "the URL" : "an argument"] : [];
  const named = [env, headers, { clientSecret: asObject(oauth).clientSecret }]
    .flatMap((members) => Object.entries(asObject(members)))
    .filter(([, value]) => value !== undefined && !REFERENCE.test(String(value)))
    .flatMap(([name, value]) => (isSecretName(name) || holdsCredential(name, String(value)) ? name : []));
  return [...inWords, ...named];
}

/** Masks a value only where it stands whole, so that `?key=1` leaves `127.0.0.1` alone. */
function maskWhole(text: string, secret: string): string {
  return text.replaceAll(secret, (found, at: number) => {
    const isWhole =
      /^[=:?&/\s"']?$/.test(text[at - 1] ?? "") && /^[@&#/?;\s"'\\]?$/.test(text[at + found.length] ?? "");
    return isWhole ? MASK : found;
  });
}
