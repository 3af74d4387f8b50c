// jose is imported by subpath because, with the package's index, Bun splits its helpers out of the start-up bundle.

import type { JSONWebKeySet, JWK, JWTVerifyResult } from "jose";
import {
  JWKSMultipleMatchingKeys,
  JWKSNoMatchingKey,
  JWSSignatureVerificationFailed,
  type JWTClaimValidationFailed,
  JWTExpired,
} from "jose/errors";
import { createLocalJWKSet } from "jose/jwks/local";
import { jwtVerify } from "jose/jwt/verify";
import { isSuccess, readStart } from "../../backend/http/body.ts";
import { HttpClient } from "../../backend/http/http-client.ts";
import { delay, elapsedMs } from "../../system/clock.ts";
import { explain, ProxyError } from "../../system/error.ts";
import { asObject, type JsonObject } from "../../system/json.ts";
import { log } from "../../system/log.ts";
import { isSecureUrl } from "../../system/loopback.ts";
import { logRefusal } from "./credential.ts";

/** Only public-key algorithms: with a shared secret, anyone who can verify a token can make one. */
const ALGORITHMS = "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519".split(" ");
const FETCH_SECONDS = 5;
const MAX_DOCUMENT_BYTES = 1 << 20;
/** Anyone can send a token with an unknown key, so fetches are spaced out. */
const FETCH_INTERVAL_MS = 1000;
/** How soon a key that the provider has withdrawn stops being trusted. */
const REFRESH_MS = 5 * 60_000;
/** The provider's clock may be ahead of ours, which would make a new token not yet valid. Expiry gets no such leeway. */
const CLOCK_SKEW_SECONDS = 60;

/** A JWT that the provider has signed. Its audience is still to be checked. */
export interface VerifiedToken {
  subject: string;
  audiences: string[];
  claims: JsonObject;
  expiresAt: number;
  /** False once it has expired, or its key has been withdrawn. */
  isValid(): boolean;
}

interface KeySet {
  find: ReturnType<typeof createLocalJWKSet>;
  /** Each key's id, by the numbers that make up the key. */
  ids: Map<string, string | undefined>;
}

function describeKey({ n, x, y }: JWK): string {
  return [n, x, y].join();
}

/** Where OpenID Connect and RFC 8414 publish an issuer's metadata. */
function listMetadataUrls(issuer: string): string[] {
  const { origin, pathname } = new URL(issuer);
  const path = pathname.replace(/\/$/, "");
  return [
    `${origin}${path}/.well-known/openid-configuration`,
    `${origin}/.well-known/oauth-authorization-server${path}`,
    ...(path ? [`${origin}/.well-known/openid-configuration${path}`] : []),
  ];
}

function isKeyUnknown(error: unknown): boolean {
  return error instanceof JWKSNoMatchingKey || error instanceof JWSSignatureVerificationFailed;
}

async function checkSignature(token: string, { find }: KeySet, issuer: string): Promise<JWTVerifyResult> {
  const options = { issuer, algorithms: ALGORITHMS, requiredClaims: ["exp"], clockTolerance: CLOCK_SKEW_SECONDS };
  try {
    return await jwtVerify(token, find, options);
  } catch (error) {
    if (!(error instanceof JWKSMultipleMatchingKeys)) throw error;
    // The token names no key, so each is tried.
    for await (const key of error) {
      const result = await jwtVerify(token, key, options).catch(() => {});
      if (result) return result;
    }
    throw new JWSSignatureVerificationFailed();
  }
}

/** Verifies one issuer's tokens with the keys that it publishes. The last keys stay in use while it is down. */
export class IdentityProvider {
  private readonly client = new HttpClient(FETCH_SECONDS);
  private readonly timer = setInterval(() => this.refreshKeys().catch(() => {}), REFRESH_MS).unref();
  private keys: KeySet | undefined;
  private refreshing: Promise<KeySet> | undefined;
  private nextFetchAt = 0;
  private lastFailure: string | undefined;

  constructor(private readonly issuer: string) {}

  /** Undefined for a token that is not valid. Rejects if that cannot be decided without keys that cannot be fetched. */
  async verify(token: string, mayRefresh = this.keys !== undefined): Promise<VerifiedToken | undefined> {
    const keys = this.keys ?? (await this.refreshKeys());
    try {
      return this.accept(await checkSignature(token, keys, this.issuer), keys);
    } catch (error) {
      if (mayRefresh && isKeyUnknown(error)) return this.refreshKeys().then(() => this.verify(token, false));
      // Only the code and the claim's name are logged, because a message can quote the token.
      const { code = "it is malformed", claim } = error as Partial<JWTClaimValidationFailed>;
      if (error instanceof JWTExpired) return logRefusal("it has expired");
      if (claim) return logRefusal(`its "${claim}" is missing or wrong`);
      return logRefusal(isKeyUnknown(error) ? `no key of ${this.issuer} has signed it` : code);
    }
  }

  close(): void {
    clearInterval(this.timer);
    this.client.close();
  }

  private accept({ payload, protectedHeader: { kid } }: JWTVerifyResult, { ids }: KeySet): VerifiedToken | undefined {
    const { sub, aud, exp = 0, cnf } = payload;
    const expiresAt = exp * 1000;
    if (typeof sub !== "string" || !sub) return logRefusal('it has no "sub"');
    if (cnf !== undefined) return logRefusal('"cnf" binds it to a proof of possession, which is not supported');
    if (expiresAt <= Date.now()) return logRefusal("it has expired");
    const signers = [...ids].flatMap(([key, id]) => (kid === undefined || id === kid ? [key] : []));
    return {
      subject: sub,
      audiences: [aud].flat().filter((each) => typeof each === "string"),
      claims: payload as JsonObject,
      expiresAt,
      isValid: () => Date.now() < expiresAt && signers.every((key) => this.keys?.ids.has(key)),
    };
  }

  /**
   * Fetches the keys, once for all who are waiting. A fetch that comes too soon is delayed, so that a token with a new
   * key is not refused.
   */
  private refreshKeys(): Promise<KeySet> {
    this.refreshing ??= delay(Math.max(0, this.nextFetchAt - elapsedMs()))
      .then(() => this.fetchKeys())
      .then(
        (keys) => {
          this.lastFailure = undefined;
          this.keys = keys;
          return keys;
        },
        (cause) => {
          const failure = `The keys of ${this.issuer} cannot be fetched. ${explain(cause)}`;
          if (failure !== this.lastFailure) log.warn(failure);
          this.lastFailure = failure;
          throw new ProxyError("unavailable", failure, { cause });
        },
      )
      .finally(() => {
        this.refreshing = undefined;
        this.nextFetchAt = elapsedMs() + FETCH_INTERVAL_MS;
      });
    return this.refreshing;
  }

  private async fetchKeys(): Promise<KeySet> {
    const url = await this.discoverKeysUrl();
    const set = (await this.fetchJson(url)) as JSONWebKeySet | undefined;
    if (!Array.isArray(set?.keys)) throw new Error(`${url} holds no key set.`);
    return { find: createLocalJWKSet(set), ids: new Map(set.keys.map((key) => [describeKey(key), key.kid])) };
  }

  private async discoverKeysUrl(): Promise<string> {
    for (const url of listMetadataUrls(this.issuer)) {
      const { issuer, jwks_uri: keysUrl } = (await this.fetchJson(url)) ?? {};
      if (typeof issuer !== "string") continue;
      if (issuer !== this.issuer) throw new Error(`It calls itself ${issuer}, and "issuer" must be spelt the same.`);
      if (typeof keysUrl === "string" && isSecureUrl(keysUrl)) return keysUrl;
      throw new Error("Its metadata has no jwks_uri with HTTPS.");
    }
    throw new Error("It publishes no OpenID Connect or OAuth metadata.");
  }

  /** Undefined unless the answer is a success with JSON in it. */
  private async fetchJson(url: string): Promise<JsonObject | undefined> {
    const reply = await this.client.request({
      method: "GET",
      url: new URL(url),
      headersFor: () => ({ accept: "application/json" }),
      signal: AbortSignal.timeout(FETCH_SECONDS * 1000),
      isRepeatable: true,
    });
    const body = await readStart(reply, MAX_DOCUMENT_BYTES);
    if (reply.status >= 500) throw new Error(`${url} answers with status ${reply.status}.`);
    try {
      return isSuccess(reply) && isSecureUrl(reply.url.href) ? asObject(JSON.parse(body.toString())) : undefined;
    } catch {
      return undefined;
    }
  }
}
