// users.json: who may use the HTTP service. A part of the file that has a fault grants no access.

import { join } from "node:path";
import * as z from "zod/mini";
import { isSecureUrl } from "../system/loopback.ts";
import { ConfigDocument, OversizedFileError, Scope } from "./document.ts";
import type { Diagnostic } from "./model.ts";
import { parseObject, parseValue } from "./parse.ts";
import { $schema, defaulted, name, note, objectApart, optional, required, type Settings, texts } from "./schema.ts";
import { readSourceFile, type SourceFile } from "./source-file.ts";

const MAX_NAME_LENGTH = 200;

const plainUrl = z.string().check(
  z.regex(/^https?:\/\/[^\s?#@]+$/),
  z.refine((text) => URL.canParse(text)),
);

export const userSchema = z.strictObject({
  groups: required(texts, "The groups that this person may use."),
  tokenHash: required(
    note(z.string().check(z.regex(/^sha256:[\da-fA-F]{64}$/)), { expected: "a string of sha256: and 64 hex digits" }),
    "The SHA-256 of the person's token, as `user add` writes it.",
  ),
});

const oidcSchema = z.strictObject({
  issuer: required(
    note(plainUrl.check(z.refine(isSecureUrl)), { expected: "a string with an HTTPS or loopback URL and no query" }),
    "The identity provider, exactly as the `iss` of its tokens spells it.",
  ),
  audience: required(
    note(plainUrl, { expected: "a string with a URL and no query" }),
    "The public URL of this service's `/mcp`, which tokens must have in `aud`.",
  ),
  groupsClaim: defaulted(name, "groups", "The claim that lists a person's groups. Dots lead into a nested one."),
  groups: required(
    note(z.record(z.string(), texts), { expected: "an object of lists of strings" }),
    "For each of the provider's groups, the groups that it opens here.",
  ),
  scopes: optional(
    note(z.array(z.string().check(z.regex(/^[!#-[\]-~]+$/))), {
      expected: "a list of strings without spaces or quotes",
    }),
    "The scopes that clients are told to ask for. Tokens are not checked for them.",
  ),
});

export const usersFileSchema = z.strictObject({
  $schema,
  users: optional(objectApart(z.record(z.string(), userSchema)), "The people who have a token of their own, by name."),
  oidc: optional(objectApart(oidcSchema), "Accepts the access tokens of an identity provider."),
});

export type UserConfig = Settings<typeof userSchema>;
export type OidcConfig = Settings<typeof oidcSchema>;

export interface UsersConfig {
  /** The entries that have no fault. Their hashes are in lower case. */
  users: Map<string, UserConfig>;
  oidc: OidcConfig | undefined;
  /** The parts that the file has, faulty or not. Absent after a fault in its root or syntax. */
  written?: { names: Set<string>; hasOidc: boolean };
  diagnostics: Diagnostic[];
}

export function locateUsersFile(dir: string): string {
  return join(dir, "users.json");
}

/** Why a name cannot be a user's. The audit log must not show two callers under one name. */
export function findNameFault(text: string): string | undefined {
  if (!text || text !== text.trim() || text.length > MAX_NAME_LENGTH || /\p{C}/u.test(text))
    return `A name has 1 to ${MAX_NAME_LENGTH} visible characters, with no space at either end.`;
  if (/^(main token$|token of |https?:\/\/)/.test(text))
    return "That is how the service names its own tokens and an identity provider's people.";
  return undefined;
}

function parsePart<S extends z.ZodMiniObject>(scope: Scope, schema: S, value: unknown): Settings<S> | undefined {
  // The root's schema marks `oidc` as parsed apart, so a copy without that mark is parsed here.
  const parsed = parseValue(scope, z.strictObject(schema.shape), value, []);
  for (const path of scope.document.duplicatesIn(scope.path)) scope.failDuplicate(path);
  return scope.faults.length === 0 ? (parsed as Settings<S>) : undefined;
}

function parseUsers(document: ConfigDocument, entries: Record<string, unknown>): Map<string, UserConfig> {
  const users = new Map<string, UserConfig>();
  const namesByHash = new Map<string, string>();
  for (const [userName, value] of Object.entries(entries)) {
    const scope = new Scope(document, ["users", userName], `User "${userName}": `);
    const nameFault = findNameFault(userName);
    if (nameFault) scope.fail([], nameFault, "key");
    const user = parsePart(scope, userSchema, value);
    if (!user) continue;
    const tokenHash = user.tokenHash.toLowerCase();
    const other = namesByHash.get(tokenHash);
    if (other === undefined) {
      namesByHash.set(tokenHash, userName);
      users.set(userName, { groups: user.groups, tokenHash });
    } else {
      scope.fail(["tokenHash"], `"${other}" has the same token, so it lets neither in.`);
      users.delete(other);
    }
  }
  return users;
}

function parseDocument(document: ConfigDocument): Omit<UsersConfig, "diagnostics"> | undefined {
  const root = new Scope(document, []);
  const { users = {}, oidc } = parseObject(root, usersFileSchema, document.root);
  for (const path of document.duplicates) if (path.length === 1) root.failDuplicate(path);
  if (document.fault || root.faults.length > 0) return undefined;
  return {
    users: parseUsers(document, users),
    oidc: oidc && parsePart(new Scope(document, ["oidc"], "oidc: "), oidcSchema, oidc),
    written: { names: new Set(Object.keys(users)), hasOidc: oidc !== undefined },
  };
}

/** A fault in an entry denies that person, one in `oidc` denies the provider's users, and any other denies everyone. */
function parseUsersFile(source: SourceFile): UsersConfig {
  const nobody = { users: new Map(), oidc: undefined };
  try {
    const document = new ConfigDocument(source);
    return { ...(parseDocument(document) ?? nobody), diagnostics: document.diagnostics };
  } catch (error) {
    if (!(error instanceof OversizedFileError)) throw error;
    return { ...nobody, diagnostics: [{ severity: "error", at: error.file, message: error.message }] };
  }
}

/** `dir` is the user's config folder. A project's folder is never read, so that a checkout cannot grant access. */
export function loadUsers(dir: string): UsersConfig {
  return parseUsersFile(readSourceFile(locateUsersFile(dir)));
}
