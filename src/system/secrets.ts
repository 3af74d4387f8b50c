/** Shorter values ("true", "debug", a port) would blank out ordinary words. */
const MIN_SECRET_LENGTH = 8;

export const MASK = "[redacted]";

const known = new Set<string>();
let pattern: RegExp | undefined;

/** The ways in which programs print a value: plain, in JSON, in a URL, and a line at a time. */
export function spellings(secret: string): string[] {
  if (secret.length < MIN_SECRET_LENGTH) return [];
  const inUrl = encodeURIComponent(Buffer.from(secret).toString());
  const forms = [secret, JSON.stringify(secret).slice(1, -1), inUrl, ...secret.split(/\r?\n/)];
  return [...new Set(forms)].filter((form) => form.length >= MIN_SECRET_LENGTH);
}

/** Matches any of the texts, the longest first so that none leaves a part of another showing. */
export function anyOf(texts: Iterable<string>): RegExp {
  const escaped = [...texts].sort((a, b) => b.length - a.length).map((t) => t.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(escaped.join("|") || "(?!)", "g");
}

/** From now on `redact` hides this value, everywhere in the process. */
export function registerSecret(secret: string): void {
  const before = known.size;
  for (const form of spellings(secret)) known.add(form);
  if (known.size > before) pattern = undefined;
}

export function redact(text: string): string {
  pattern ??= anyOf(known);
  return text.replace(pattern, MASK);
}

export function knownSecrets(): ReadonlySet<string> {
  return known;
}
