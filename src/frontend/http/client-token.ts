import { readStart } from "../../backend/http/body.ts";
import { HttpClient, POST_HEADERS } from "../../backend/http/http-client.ts";
import { findHeaderFault } from "../../config/launch.ts";
import type { ConfigLocation } from "../../config/model.ts";
import { explain, ProxyError } from "../../system/error.ts";
import { takeStart } from "../../system/excerpt.ts";
import { toOneLine } from "../../system/printable.ts";
import { registerSecret } from "../../system/secrets.ts";
import { loadServiceToken } from "./tokens.ts";

const TRY_SECONDS = 5;
const MAX_REASON_CHARS = 300;
const PING = '{"jsonrpc":"2.0","id":1,"method":"ping"}';

export interface TokenChoice {
  token: string;
  /** Why it could not be tried. */
  warning?: string;
}

/** A 403 says which groups the token does open, which tells a mistyped group from a bad token. */
function readReason(body: Buffer): string {
  try {
    return ` It says: ${toOneLine(takeStart(JSON.parse(body.toString()).error.message, MAX_REASON_CHARS))}`;
  } catch {
    return "";
  }
}

/** The status with which a service answers a token. A ping starts no backend and leaves no session behind. */
async function tryToken(url: string, token: string): Promise<{ status: number; reason: string }> {
  const client = new HttpClient(TRY_SECONDS);
  const headers = { ...POST_HEADERS, authorization: `Bearer ${token}` };
  const address = new URL(url);
  try {
    const reply = await client.request({
      method: "POST",
      url: address,
      headersFor: ({ origin }) => ({ ...headers, ...(origin !== address.origin && { authorization: "" }) }),
      body: PING,
      signal: AbortSignal.timeout(TRY_SECONDS * 1000),
    });
    const { status, response } = reply;
    const reason = status === 403 ? readReason(await readStart(reply, 2 ** 16)) : "";
    response.destroy();
    if (status < 500) return { status, reason };
    throw new ProxyError("unavailable", `${address.host} answers with status ${status}.`);
  } finally {
    client.close();
  }
}

async function listCandidates(
  location: ConfigLocation,
  group: string | undefined,
  given: string | undefined,
): Promise<string[]> {
  // MCP_PROXY_TOKEN may hold the whole service's token or already a group's, and nothing in a token says which.
  if (given === undefined)
    return [...new Set([await loadServiceToken(location, group), await loadServiceToken(location)])];
  if (!given.trim() || findHeaderFault("Authorization", given))
    throw new ProxyError("usage", "--token is empty, or holds a character that HTTP cannot carry.");
  registerSecret(given);
  return [given];
}

/**
 * The token to write into a client's entry for `url`, which leads to `group` if it has one: the `given` one, or else
 * the narrowest of our own that the service takes. Unless `force` is set, it throws if the service takes none, and if a
 * given token cannot be tried. Our own are written without a try when the service has not been started yet.
 */
export async function chooseClientToken(
  url: string,
  location: ConfigLocation,
  { group, given, force }: { group?: string; given?: string; force?: boolean },
): Promise<TokenChoice> {
  const candidates = await listCandidates(location, group, given);
  const first = candidates[0] as string;
  let problem = "";
  try {
    for (const token of candidates) {
      const { status, reason } = await tryToken(url, token);
      if (![401, 403, 404].includes(status)) return { token };
      const verdict = status === 404 ? "serves nothing at that path" : "refuses the token";
      problem = `The service at ${new URL(url).host} ${verdict} (status ${status}).${reason}`;
      if (status === 404) break;
    }
  } catch (error) {
    problem = `The token could not be tried. ${explain(error)}`;
    if (given === undefined) return { token: first, warning: problem };
  }
  if (force) return { token: first, warning: problem };
  const source = given === undefined ? "Give the service's token with --token. " : "";
  throw new ProxyError("config", problem, { hint: `Nothing was changed. ${source}--force installs all the same.` });
}
