import { MASK, registerSetting } from "../system/secrets.ts";

/** A flag or variable that is named for a secret, rather than for where one is kept. */
const SECRET_NAME =
  /(?:key|token|secret|passw(?:or)?d|(?:^|[-_])(?:pass|pwd|pat|auth)|credentials?|authorization|bearer|cookie)$/i;
const HEADER_FLAG = /^(?:-H|--headers?)$/;
const ENV_FLAG = /^(?:-e|--env)$/;
/** Up to three words, as in `production`, `read-only` and `list_pull_requests`; a cloud region; this machine. */
const PLAIN_WORDS =
  /^(?:[A-Z]?[a-z]{1,13}(?:-[a-z]{1,13}|(?:_[a-z]{1,13}){0,2})|[A-Z]{1,13}|[a-z]{2}-[a-z]+-\d|127\.0\.0\.1)$/;
const HINTS_AT_SECRET = /secret|pass|token|key|auth|cred|priv/i;

export function isSecretName(name: string): boolean {
  return name !== "PWD" && SECRET_NAME.test(name);
}

function decoded(text: string): string {
  return new URLSearchParams(`v=${text.replace(/[+&]/g, encodeURIComponent)}`).get("v") ?? text;
}

/** The user, password and query values of a URL in `text`. It is not parsed, so that variables may stand in it. */
export function urlSecrets(text: string): string[] {
  const start = text.indexOf("://");
  if (start < 0) return [];
  const credentials = /^[^/?#\s]*(?=@)/.exec(text.slice(start + 3))?.[0] ?? "";
  const [user = "", ...password] = credentials.split(":");
  const query = /\?([^#\s]*)/.exec(text)?.[1] ?? "";
  const values = query.split("&").map((pair) => pair.slice(pair.indexOf("=") + 1));
  // Beside a password the user is only a name; alone, it is a token.
  const parts = [password.join(":") || user, ...values].filter(Boolean);
  const basic = credentials ? [credentials, Buffer.from(decoded(credentials)).toString("base64")] : [];
  return [...basic, ...parts, ...parts.map(decoded)];
}

/** A header's value, and the token in it when it follows a scheme such as `Bearer`. */
function headerSecrets(value: string): string[] {
  return [value, value.trim().replace(/^(?:bearer|basic|token|apikey)\s+/i, "")];
}

/** The secrets in the value of a variable or a header. A plain word under a harmless name is noted as a setting instead. */
export function valueSecrets(name: string, value: string): string[] {
  if (isSecretName(name) || HINTS_AT_SECRET.test(`${name} ${value}`) || !PLAIN_WORDS.test(value))
    return [...new Set([...headerSecrets(value), ...urlSecrets(value), ...secretsInJson(value)])];
  registerSetting(value);
  return [];
}

export function secretsOfValues(values: Record<string, string>): string[] {
  return Object.entries(values).flatMap(([name, value]) => valueSecrets(name, value));
}

function takesSecret(flag: string): boolean {
  return flag.startsWith("-") && !flag.startsWith("--no-") && !flag.includes("=") && isSecretName(flag);
}

function secretsOfArgument(argument: string, previous = ""): string[] {
  if (HEADER_FLAG.test(previous)) return headerSecrets(argument.replace(/^[\w-]+:\s*/, ""));
  if (takesSecret(previous) && !argument.startsWith("--")) return headerSecrets(argument);
  const [, name = "", value = ""] = /^([\w.-]+)=(.*)$/s.exec(argument) ?? [];
  if (HEADER_FLAG.test(name)) return secretsOfArgument(value, name);
  if (value && (isSecretName(name) || ENV_FLAG.test(previous))) return headerSecrets(value);
  if (argument.includes('"')) return secretsInJson(argument).concat(secretsInScript(argument));
  return secretsInScript(argument);
}

/** One argument may be a whole command line, as after `sh -c`. */
function secretsInScript(text: string): string[] {
  if (!text.includes(" ")) return urlSecrets(text);
  const words = text.split(/[\s"']+/);
  return words.flatMap((word, i) => (words[i - 1] === "Bearer" ? word : secretsOfArgument(word, words[i - 1])));
}

function secretsInJson(text: string): string[] {
  const members = [...text.matchAll(/"([\w-]+)"\s*:\s*"([^"]+)"/g)];
  return members.flatMap(([, name = "", value = ""]) => (isSecretName(name) ? headerSecrets(value) : []));
}

/** The values of arguments such as `--api-key X`, `--token=X`, `-e KEY=X` and `--header "Name: X"`, and URLs' secrets. */
export function argumentSecrets(args: string[]): string[] {
  return args.flatMap((argument, i) => secretsOfArgument(argument, args[i - 1]));
}

/** A command line or a URL, to be shown. A reference to a variable gives nothing away, so it stays. */
export function displayOf(words: string[]): string {
  const masked = words.map((word, i) => {
    const secrets = secretsOfArgument(word, words[i - 1]).filter(
      (secret) => secret && !/^(\w+ )?\$\{[\w:]+\}$/.test(secret),
    );
    // A short value is masked only where it stands whole, so that `?v=1` leaves `127.0.0.1` alone.
    return [...new Set(secrets)].reduce(maskWhole, word);
  });
  return masked.map((word) => (/^[^\s"']+$/.test(word) ? word : JSON.stringify(word))).join(" ");
}

function maskWhole(text: string, secret: string): string {
  return text.replaceAll(secret, (found, at: number) => {
    const isWhole = /^[=:?&/\s"']?$/.test(text[at - 1] ?? "") && /^[@&#\s"']?$/.test(text[at + found.length] ?? "");
    return isWhole ? MASK : found;
  });
}
