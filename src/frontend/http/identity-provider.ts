// jose is imported by subpath because, with the package's index, Bun splits its helpers out of the start-up bundle.

import type { JSONWebKeySet, JWK, JWTVerifyResult } from "jose";
import {
  JOSEError,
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
      const result = await jwtVerify(token, key, options).catch((refusal) => {
        // Claims are checked only once the signature has matched.
        if (refusal.claim) throw refusal;
      });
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
      if (!(error instanceof JOSEError)) return logRefusal(`the provider's key cannot be used (${explain(error)})`);
      // Only the code and the claim's name are logged, because a message can quote the token.
      const { code, claim } = error as JWTClaimValidationFailed;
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
    const set = (await this.fetchJson(url)) as unknown as JSONWebKeySet | string;
    if (typeof set === "string") throw new Error(set);
    if (!Array.isArray(set.keys)) throw new Error(`${url} holds no key set.`);
    return { find: createLocalJWKSet(set), ids: new Map(set.keys.map((key) => [describeKey(key), key.kid])) };
  }

  private async discoverKeysUrl(): Promise<string> {
    const misses: string[] = [];
    for (const url of listMetadataUrls(this.issuer)) {
      const metadata = await this.fetchJson(url);
      if (typeof metadata === "string" || typeof metadata.issuer !== "string") {
        misses.push(typeof metadata === "string" ? metadata : `${url} names no issuer.`);
        continue;
      }
      const { issuer, jwks_uri: keysUrl } = metadata;
      if (issuer !== this.issuer) throw new Error(`It calls itself ${issuer}, and "issuer" must be spelt the same.`);
      if (typeof keysUrl === "string" && isSecureUrl(keysUrl)) return keysUrl;
      throw new Error("Its metadata has no jwks_uri with HTTPS.");
    }
    throw new Error(["No OpenID Connect or OAuth metadata was found.", ...misses].join("\n"));
  }

  /** The document at `url`, or why there is none. Rejects if the provider is down, since no other URL will do better. */
  private async fetchJson(url: string): Promise<JsonObject | string> {
    const signal = AbortSignal.timeout(FETCH_SECONDS * 1000);
    const reply = await this.client.request({
      method: "GET",
      url: new URL(url),
      headersFor: () => ({ accept: "application/json" }),
      signal,
      isRepeatable: true,
    });
    const body = await readStart(reply, MAX_DOCUMENT_BYTES);
    const refusal = `${url} answers with status ${reply.status}.`;
    if (reply.status >= 500) throw new Error(refusal);
    if (signal.aborted) throw new Error(`${url} did not finish its answer within ${FETCH_SECONDS} s.`);
    if (!isSuccess(reply)) return refusal;
    if (!isSecureUrl(reply.url.href)) return `${url} redirects to an address without HTTPS.`;
    try {
      return asObject(JSON.parse(body.toString()));
    } catch {
      return `${url} answers with no JSON.`;
    }
  }
}
