import { createHmac, hash, randomBytes, timingSafeEqual } from "node:crypto";
import { join } from "node:path";
import { parseEnvFile } from "../../config/environment.ts";
import type { ConfigLocation } from "../../config/model.ts";
import { readEnvFile } from "../../config/source-file.ts";
import { createVariables } from "../../config/variables.ts";
import { ProxyError } from "../../system/error.ts";
import { locateDataFolder } from "../../system/folders.ts";
import { registerSecret } from "../../system/secrets.ts";
import { formatServiceFile, readServiceFile } from "./record.ts";

const FITS_A_HEADER = /^[ -~]+$/;

export function createToken(): string {
  return randomBytes(32).toString("base64url");
}

/** A token as users.json records it. Tokens are long and random, so a fast hash is enough. */
export function hashToken(token: string): string {
  return `sha256:${hash("sha256", token)}`;
}

/** Takes the same time whatever `given` has in common with `secret`, its length included. */
export function isSameSecret(given: Buffer, secret: Buffer): boolean {
  const isSameLength = given.length === secret.length;
  return timingSafeEqual(isSameLength ? given : secret, secret) && isSameLength;
}

/** A value that only a holder of `key` can make, and that tells nothing of the key. */
export function sign(key: string, text: string): string {
  return createHmac("sha256", key).update(text).digest("base64url");
}

/** Derived rather than stored, so that replicas with one token agree on every group's. */
export function deriveGroupToken(token: string, group: string): string {
  return sign(token, `group ${group}`);
}

function readStored(path: string): string | undefined {
  const record = readServiceFile(path);
  if (!record) return undefined;
  const { token } = record;
  if (typeof token === "string" && FITS_A_HEADER.test(token)) return token;
  const hint = "Delete it to have a new token made, which every client then needs.";
  throw new ProxyError("config", `${path} is damaged.`, { hint });
}

async function store(path: string): Promise<string> {
  const { withLock, writeAtomically } = await import("../../system/write-file.ts");
  return withLock(path, async () => {
    // Another process may have stored one while we waited for the lock.
    const stored = readStored(path);
    if (stored) return stored;
    const token = createToken();
    await writeAtomically(path, formatServiceFile({ token }));
    return token;
  });
}

/** The token that opens the whole service, or with `group` the one that opens only that group's path. */
export async function loadServiceToken(location: ConfigLocation, group?: string): Promise<string> {
  const dotEnv = readEnvFile(join(location.dir, ".env"));
  if (dotEnv.fault) throw new ProxyError("config", `${dotEnv.path}: ${dotEnv.fault}`);
  const given = createVariables(location, parseEnvFile(dotEnv.text)).get("MCP_PROXY_TOKEN")?.trim();
  if (given && !FITS_A_HEADER.test(given))
    throw new ProxyError("config", "MCP_PROXY_TOKEN can hold only printable ASCII, since it travels in a header.");
  const path = join(locateDataFolder(location.dir), "token.json");
  const main = given || readStored(path) || (await store(path));
  const token = group === undefined ? main : deriveGroupToken(main, group);
  registerSecret(main);
  registerSecret(token);
  return token;
}
