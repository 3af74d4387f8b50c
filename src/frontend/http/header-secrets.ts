// A value for `${header:…}` is a secret, but its sender chooses it, and can choose any text that they want hidden. Logs
// and errors mask it like any other secret. The audit log and confirmations must show what was done, so there it is
// masked only in its sender's calls, by its variable's name.

import { findArgumentSecrets } from "../../config/credentials.ts";
import { findInJson, maskJson } from "../../groups/redact/mask-json.ts";
import { findSpellings } from "../../groups/redact/spellings.ts";
import { setCallMasking } from "../../middleware/show-arguments.ts";
import type { Caller } from "../../protocol/call.ts";
import { decodeString, encode, type Raw, toLatin1 } from "../../protocol/raw.ts";
import { findStringEnd } from "../../system/json.ts";
import { findSecrets, knownSecrets, MASK, maskSpans, registerSecret } from "../../system/secrets.ts";
import { MIN_INDEXED_LENGTH, type Span, SubstringIndex } from "../../system/substring-index.ts";
import { listSecretParts } from "./caller-headers.ts";

/** The spellings that are secrets only because a caller sent them. */
const sentSpellings = new SubstringIndex();
/** The sent values that are shaped like a vendor's key. They hide nothing else, so they are masked in anyone's calls. */
const sentKeys = new SubstringIndex();
const secretsBySender = new WeakMap<Caller, Set<HeaderSecret>>();

/** Like `registerSecret`, and notes which spellings were no secret before. */
function registerSent(value: string): () => void {
  const before = new Set(knownSecrets());
  const unregister = registerSecret(value);
  for (const spelling of knownSecrets()) if (!before.has(spelling)) sentSpellings.add(spelling);
  const isKey = !value.includes(" ") && findArgumentSecrets([value]).includes(value);
  if (isKey) sentKeys.add(value);
  return () => {
    unregister();
    if (isKey) sentKeys.remove(value);
    const after = new Set(knownSecrets());
    for (const spelling of [...sentSpellings.values()]) if (!after.has(spelling)) sentSpellings.remove(spelling);
  };
}

/** One value of a header, which is masked until `forget` is called. */
export class HeaderSecret {
  readonly variable: string;
  readonly spellings = new SubstringIndex();
  private readonly senders = new Set<Caller>();
  private readonly unregister: (() => void)[];

  constructor(name: string, value: string) {
    this.variable = `\${header:${name}}`;
    const texts = listSecretParts(value).filter((text) => text.length >= MIN_INDEXED_LENGTH);
    for (const text of texts) for (const spelling of [text, encodeURIComponent(text)]) this.spellings.add(spelling);
    this.unregister = texts.map(registerSent);
    setCallMasking({ maskText, maskArguments });
  }

  addSender(caller: Caller): void {
    if (this.senders.has(caller)) return;
    this.senders.add(caller);
    secretsBySender.set(caller, (secretsBySender.get(caller) ?? new Set<HeaderSecret>()).add(this));
  }

  forget(): void {
    for (const step of this.unregister) step();
    for (const caller of this.senders) secretsBySender.get(caller)?.delete(this);
  }
}

/** The secrets that are masked whoever is calling. */
function findCommonSecrets(text: string): Span[] {
  const spans = findSecrets(text);
  if (spans.length === 0) return spans;
  const sent = new Set(sentSpellings.find(text).map(String));
  // A sent value accounts for one span only. A second one in the same place is the start of another secret.
  return [...spans.filter((span) => !sent.delete(String(span))), ...sentKeys.find(text)];
}

/** `redact` for what the service shows of everyone's calls, in which no caller may blank anything out. */
export function redactCommonSecrets(text: string): string {
  return maskSpans(text, findCommonSecrets(text));
}

/** All secrets are found before any is replaced, because a value that overlaps another would leave the rest showing. */
function maskText(text: string, caller: Caller): string {
  const own = [...(secretsBySender.get(caller) ?? [])].flatMap(({ variable, spellings }) =>
    findSpellings(text, (layer) => spellings.find(layer)).map(([start, end]) => ({ start, end, mask: variable })),
  );
  const common = findSpellings(text, findCommonSecrets).map(([start, end]) => ({ start, end, mask: MASK }));
  let shown = "";
  let done = 0;
  let lastMask = "";
  for (const { start, end, mask } of [...own, ...common].sort((a, b) => a.start - b.start || b.end - a.end)) {
    if (end <= done) continue;
    if (start >= done || mask !== lastMask) shown += text.slice(done, start) + mask;
    done = end;
    lastMask = mask;
  }
  return shown + text.slice(done);
}

/** Rewrites each string that holds one of the caller's own values. */
function nameOwnValues(args: Raw, caller: Caller): Raw {
  const own = [...(secretsBySender.get(caller) ?? [])];
  if (own.length === 0) return args;
  const found = findInJson(args, "data", (text) => own.flatMap(({ spellings }) => spellings.find(text)));
  const json = toLatin1(args);
  let shown = "";
  let done = 0;
  for (const offset of Object.keys(found).map(Number)) {
    if (offset < done) continue;
    const start = json.lastIndexOf('"', offset);
    const end = findStringEnd(json, start);
    // An offset after the quote means that the value is in a file, which the string holds as base64.
    const encoding = offset > start ? "base64" : "utf8";
    const text = Buffer.from(decodeString(json.slice(start, end)) as string, encoding).toString();
    shown += json.slice(done, start) + encode(Buffer.from(maskText(text, caller)).toString(encoding));
    done = end;
  }
  return done === 0 ? args : shown + json.slice(done);
}

function maskArguments(args: Raw, caller: Caller): Raw {
  return maskJson(nameOwnValues(args, caller), "data", findCommonSecrets);
}
