import { createToken, isSameSecret, sign } from "../http/tokens.ts";

export const LINK_MINUTES = 15;
const COOKIE_SECONDS = 7 * 24 * 3600;

/** The data from which links to one running service are made. `key` is absent when it asks for no token. */
export interface LinkSource {
  origin: string;
  key?: string;
  /** Named in the link, so that a load balancer can send it to the one process that takes it. */
  replica?: string;
}

function issueTicket(key: string, lifetimeMs: number): string {
  const claim = `${(Date.now() + lifetimeMs).toString(36)}.${createToken().slice(0, 8)}`;
  return `${claim}.${sign(key, claim)}`;
}

function readExpiry(text: string): number {
  return Number.parseInt(text, 36);
}

function isValid(key: string, text: string): boolean {
  const claim = text.slice(0, text.lastIndexOf("."));
  return isSameSecret(Buffer.from(text), Buffer.from(`${claim}.${sign(key, claim)}`)) && readExpiry(text) > Date.now();
}

export function makeLink({ origin, key, replica }: LinkSource): string {
  if (!key) return `${origin}/status`;
  return `${origin}/status?${replica ? `replica=${replica}&` : ""}key=${issueTicket(key, LINK_MINUTES * 60_000)}`;
}

/** Signs a browser in: a one-time link is exchanged for a cookie that opens only the status page. */
export class SignIn {
  /** Signs links. It is new in each process, so no restart and no other replica can honour a link a second time. */
  readonly key = createToken();
  private readonly used = new Set<string>();
  private readonly cookieKey: string;
  private readonly cookieName: string;

  /** Cookies are signed with the token, so they stay valid across restarts and replicas until it changes. */
  constructor(token: string) {
    this.cookieKey = sign(token, "cookie");
    // Browsers share cookies among a host's ports, where services with other tokens may run.
    this.cookieName = `mcp-proxy-${sign(token, "cookie name").slice(0, 4)}`;
  }

  /** The `Set-Cookie` value for a link's key, unless the key is invalid, used or expired. */
  redeem(text: string, isSecure: boolean, pagePath: string): string | undefined {
    for (const old of this.used) if (readExpiry(old) <= Date.now()) this.used.delete(old);
    if (this.used.has(text) || !isValid(this.key, text)) return undefined;
    this.used.add(text);
    // With `Strict`, a browser leaves the cookie out when it comes by a link on another site, such as a chat.
    const attributes = `Path=${pagePath}; Max-Age=${COOKIE_SECONDS}; HttpOnly; SameSite=Lax${isSecure ? "; Secure" : ""}`;
    return `${this.cookieName}=${issueTicket(this.cookieKey, COOKIE_SECONDS * 1000)}; ${attributes}`;
  }

  accepts(cookies = ""): boolean {
    const prefix = `${this.cookieName}=`;
    return cookies
      .split(/; */)
      .some((each) => each.startsWith(prefix) && isValid(this.cookieKey, each.slice(prefix.length)));
  }
}
