import { describeDiagnostic } from "../../config/document.ts";
import { loadUsers, locateUsersFile, type OidcConfig, type UsersConfig } from "../../config/users.ts";
import type { Caller, ClientSession } from "../../protocol/call.ts";
import { elapsedMs } from "../../system/clock.ts";
import { asObject, type JsonObject } from "../../system/json.ts";
import { log } from "../../system/log.ts";
import { listSome, toOneLine } from "../../system/printable.ts";
import { readFileSignature, watchFiles } from "../../system/watch-files.ts";
import { heldCalls } from "../session/modern-exchange.ts";
import { type Credential, logRefusal, TokenHolder } from "./credential.ts";
import type { IdentityProvider, VerifiedToken } from "./identity-provider.ts";
import { isOwnResource } from "./protected-resource.ts";

/** Beyond this, the provider's people who signed in longest ago are forgotten, and their rate limits start afresh. */
const MAX_PEOPLE = 50_000;
const MAX_CACHED_TOKENS = 10_000;
const MAX_WARNINGS = 1000;
const JWT = /^[\w-]+\.[\w-]+\.[\w-]+$/;
const SWEEP_MS = 10_000;

function runClosingSteps({ onClose }: ClientSession): void {
  for (const step of [...onClose]) step();
  onClose.clear();
}

type PersonCaller = Caller & { personSession: ClientSession };

/** The caller and the session that spans the person's clients refer to each other. */
function createCaller(name: string): PersonCaller {
  const caller: Caller = { name, door: "http" };
  return Object.assign(caller, { personSession: { caller, channel: undefined, onClose: new Set<() => void>() } });
}

function isMeantFor({ claims, audiences }: VerifiedToken, oidc: OidcConfig): boolean {
  return claims.iss === oidc.issuer && audiences.some((audience) => isOwnResource(oidc, audience));
}

/** The provider's groups in a token. The claim's name is tried whole first, since some are URLs, which have dots. */
function readGroups(claims: JsonObject, { groupsClaim }: OidcConfig): string[] {
  const claimed = claims[groupsClaim] ?? groupsClaim.split(".").reduce<unknown>((at, key) => asObject(at)[key], claims);
  return [claimed].flat().filter((name) => typeof name === "string");
}

function mapGroups(claims: JsonObject, oidc: OidcConfig): string[] {
  return readGroups(claims, oidc).flatMap((name) => (Object.hasOwn(oidc.groups, name) && oidc.groups[name]) || []);
}

function explainAudience({ audiences }: VerifiedToken, { issuer, audience }: OidcConfig): string {
  return `A token of ${issuer} was refused: its "aud" has ${listSome(audiences) || "nothing"}, and not ${audience}.`;
}

function explainNoGroup({ claims }: VerifiedToken, oidc: OidcConfig): string {
  const claimed = readGroups(claims, oidc);
  if (claimed.length > 0) return `"oidc.groups" gives no served group to ${listSome(claimed, 20)}.`;
  const names = listSome(Object.keys(claims), 30);
  return `their token lists none in "${oidc.groupsClaim}". Its claims are ${names}. Check "groupsClaim" and "scopes".`;
}

/** One person, across their sessions and tokens. */
class Person extends TokenHolder {
  declare readonly caller: PersonCaller;
  private groups: readonly string[] = [];
  private lastActive = 0;

  constructor(name: string) {
    super("person", createCaller(name));
  }

  /** Held calls and kept results may have come from a group that the person has lost, so they go with it. */
  reviewGroups(): void {
    const groups = this.credential?.currentGroups();
    if (!groups) return;
    if (this.groups.some((name) => !groups.includes(name))) this.dropRequestState();
    this.groups = groups;
  }

  stopIdleProcesses(now: number, idleMs: number): void {
    if (this.wasActive || this.openResponses > 0) this.lastActive = now;
    else if (now - this.lastActive > idleMs) runClosingSteps(this.caller.personSession);
    this.wasActive = false;
  }

  remove(): void {
    this.isRemoved = true;
    this.dropRequestState();
    runClosingSteps(this.caller.personSession);
  }

  private dropRequestState(): void {
    heldCalls.dropAll(this);
    runClosingSteps(this);
  }
}

/**
 * The people of users.json and of its identity provider. It follows the file, and keeps no last good copy of it: an edit
 * that cannot be read may be the one that removes somebody.
 */
export class People {
  /** What is wrong in the file, while something is. */
  fault: string | undefined;
  oidc: OidcConfig | undefined;
  private readonly users = new Map<string, Person>();
  /** By issuer and subject. The one whose newest token came longest ago is first. */
  private readonly signedIn = new Map<string, Person>();
  private usersByHash = new Map<string, { person: Person; groups: string[]; credential: Credential }>();
  private readonly verifiedByHash = new Map<string, Credential>();
  private readonly warnings = new Set<string>();
  private provider: Promise<IdentityProvider> | undefined;
  private providerIssuer: string | undefined;
  /** The state of the file when it was last searched for an unknown token. */
  private searchedSignature = "";

  /** A person's own processes stop once they have been away for `idleMs`. */
  constructor(
    private readonly dir: string,
    private readonly served: readonly string[],
    idleMs: number,
  ) {
    const reload = (): void => this.apply(loadUsers(dir));
    watchFiles(() => [locateUsersFile(dir)], reload, { isUnread: true });
    reload();
    setInterval(() => this.sweep(idleMs), Math.min(SWEEP_MS, idleMs / 2)).unref();
  }

  authenticate(token: string, hash: string): Credential | undefined | Promise<Credential | undefined> {
    if (!this.usersByHash.has(hash) && !this.verifiedByHash.has(hash)) this.loadNewToken(hash);
    const known = this.usersByHash.get(hash)?.credential ?? this.verifiedByHash.get(hash);
    if (known?.currentGroups()) return known;
    if (!this.oidc) return logRefusal("it is nobody's");
    return JWT.test(token)
      ? this.verify(token, hash, this.oidc)
      : logRefusal("it is nobody's, and is not a signed JWT");
  }

  /** A token is often used straight after `user add`, before the edit has been noticed. */
  private loadNewToken(hash: string): void {
    const signature = readFileSignature(locateUsersFile(this.dir));
    if (signature === this.searchedSignature) return;
    this.searchedSignature = signature;
    const config = loadUsers(this.dir);
    // A file without the token may be half written, and must not remove anybody.
    if ([...config.users.values()].some(({ tokenHash }) => tokenHash === hash)) this.apply(config);
  }

  private apply({ users, oidc, written, diagnostics }: UsersConfig): void {
    this.fault = diagnostics.map(describeDiagnostic).join("\n") || undefined;
    if (this.fault) log.error(`${this.fault}\nThe people whom that part of users.json names cannot get in.`);
    this.oidc = oidc;
    this.warnings.clear();
    this.usersByHash = new Map();
    for (const [name, { tokenHash, groups }] of users) this.addUser(name, tokenHash, groups);

    // A fault shuts people out but keeps their sessions, which they can go on with once it is mended.
    if (written) {
      for (const name of this.users.keys()) if (!written.names.has(name)) this.forget(this.users, name);
      if (oidc ? oidc.issuer !== this.providerIssuer : !written.hasOidc) this.forgetProvider();
    }
    for (const person of [...this.users.values(), ...this.signedIn.values()]) person.reviewGroups();

    const granted = [...[...users.values()].map(({ groups }) => groups), ...Object.values(oidc?.groups ?? {})].flat();
    const unserved = [...new Set(granted)].filter((name) => !this.served.includes(name));
    if (unserved.length > 0) log.warn(`users.json names groups that are not served here: ${listSome(unserved)}.`);
  }

  private addUser(name: string, hash: string, granted: string[]): void {
    const person = this.users.get(name) ?? new Person(name);
    this.users.set(name, person);
    const currentGroups = (): string[] | undefined => {
      const entry = this.usersByHash.get(hash);
      return entry?.person === person ? entry.groups : undefined;
    };
    person.credential = { holder: person, expiresAt: Number.POSITIVE_INFINITY, currentGroups };
    const groups = this.served.filter((group) => granted.includes(group));
    this.usersByHash.set(hash, { person, groups, credential: person.credential });
  }

  private openProvider(issuer: string): Promise<IdentityProvider> {
    if (issuer !== this.providerIssuer) this.forgetProvider();
    this.providerIssuer = issuer;
    this.provider ??= import("./identity-provider.ts").then(({ IdentityProvider }) => new IdentityProvider(issuer));
    return this.provider;
  }

  private forgetProvider(): void {
    void this.provider?.then((provider) => provider.close());
    this.provider = this.providerIssuer = undefined;
    for (const name of this.signedIn.keys()) this.forget(this.signedIn, name);
  }

  private async verify(token: string, hash: string, { issuer }: OidcConfig): Promise<Credential | undefined> {
    const verified = await (await this.openProvider(issuer)).verify(token);
    if (!verified || this.oidc?.issuer !== issuer) return undefined;
    if (!isMeantFor(verified, this.oidc)) return this.warnOnce(explainAudience(verified, this.oidc));
    const person = this.signIn(`${issuer}#${verified.subject}`);
    const credential = this.createCredential(person, verified);
    person.credential = credential;
    person.reviewGroups();
    // A token that drops out of the cache is only verified again.
    if (this.verifiedByHash.size >= MAX_CACHED_TOKENS)
      this.verifiedByHash.delete(this.verifiedByHash.keys().next().value as string);
    this.verifiedByHash.set(hash, credential);
    const groups = credential.currentGroups();
    if (groups?.length === 0)
      this.warnOnce(`${person.caller.name} has no group: ${explainNoGroup(verified, this.oidc)}`);
    return groups && credential;
  }

  /**
   * For a token that the provider has signed and that opens nothing. Clients show only that signing in failed, so the log
   * must say why, but once: some renew a refused token and try again without end.
   */
  private warnOnce(text: string): undefined {
    if (this.warnings.has(text)) return;
    if (this.warnings.size >= MAX_WARNINGS) this.warnings.clear();
    this.warnings.add(text);
    log.warn(toOneLine(text));
  }

  private createCredential(holder: Person, token: VerifiedToken): Credential {
    let mappedWith: OidcConfig | undefined;
    let groups: string[] | undefined;
    const currentGroups = (): string[] | undefined => {
      if (mappedWith !== this.oidc) {
        mappedWith = this.oidc;
        const granted = mappedWith && isMeantFor(token, mappedWith) ? mapGroups(token.claims, mappedWith) : undefined;
        groups = granted && this.served.filter((group) => granted.includes(group));
      }
      return !holder.isRemoved && token.isValid() ? groups : undefined;
    };
    return { holder, expiresAt: token.expiresAt, currentGroups, audiences: token.audiences };
  }

  private signIn(name: string): Person {
    const person = this.signedIn.get(name) ?? new Person(name);
    this.signedIn.delete(name);
    for (const [oldest, { openResponses }] of this.signedIn) {
      if (this.signedIn.size < MAX_PEOPLE) break;
      if (openResponses === 0) this.forget(this.signedIn, oldest);
    }
    this.signedIn.set(name, person);
    return person;
  }

  private forget(people: Map<string, Person>, name: string): void {
    people.get(name)?.remove();
    people.delete(name);
  }

  private sweep(idleMs: number): void {
    const now = elapsedMs();
    for (const people of [this.users, this.signedIn])
      for (const person of people.values()) person.stopIdleProcesses(now, idleMs);
    for (const [hash, { expiresAt }] of this.verifiedByHash)
      if (expiresAt < Date.now()) this.verifiedByHash.delete(hash);
  }
}
