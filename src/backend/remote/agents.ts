import type { Agent } from "node:http";
import { getProxyForUrl } from "proxy-from-env";
import { ProxyError } from "../../system/error.ts";
import { registerSecret } from "../../system/secrets.ts";

/**
 * A request that crosses the server's closing of an idle connection may have run, so it cannot be sent again. Closing
 * first avoids that: Node, Uvicorn and Apache wait five seconds. `timeout` leaves a connection in use alone.
 */
const POOLING = { keepAlive: true, keepAliveMsecs: 30_000, timeout: 4000 };

export function isLoopback({ hostname }: URL): boolean {
  return /^((.+\.)?localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]|\[::ffff:7f\w\w:\w+\])$/.test(hostname);
}

/** An ESM import of these modules costs five times as much on Node 24. */
export function moduleFor(url: URL): Pick<typeof import("node:http"), "Agent" | "request"> {
  return url.protocol === "https:" ? process.getBuiltinModule("node:https") : process.getBuiltinModule("node:http");
}

/** The Basic credentials in a URL, as a header's value. They are secrets from here on. */
export function basicCredentials({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  // Unlike decodeURIComponent, this accepts a password with a bare percent sign.
  const plain = process.getBuiltinModule("node:querystring").unescape;
  const encoded = Buffer.from(`${plain(username)}:${plain(password)}`).toString("base64");
  for (const secret of [encoded, plain(password || username), password || username]) registerSecret(secret);
  return `Basic ${encoded}`;
}

/** To curl and most other tools a domain in NO_PROXY covers its subdomains, but not to the library. */
function isInExemptDomain({ protocol, host }: URL): boolean {
  const parents = [...host.matchAll(/\.(?=[a-z])/g)].map(({ index }) => host.slice(index + 1));
  return parents.some((parent) => getProxyForUrl(`${protocol}//${parent}`) === "");
}

/** The forward proxy that the environment names for this URL. It could not reach our loopback, so it is never asked. */
function proxyFor(url: URL): URL | undefined {
  const named = isLoopback(url) || isInExemptDomain(url) ? "" : getProxyForUrl(url.href);
  if (named === "") return undefined;
  // The library gives a bare `host:port` the target's scheme, while curl and the people who write one mean plain HTTP.
  const isBare = !Object.values(process.env).includes(named);
  const proxy = URL.parse(isBare ? named.replace(/^https:/, "http:") : named);
  if (proxy && /^https?:$/.test(proxy.protocol)) return proxy;
  const hint = "Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY, or list this host in NO_PROXY.";
  throw new ProxyError("unavailable", "The proxy that the environment names is no http:// or https:// URL.", { hint });
}

export async function createAgent(url: URL): Promise<Agent> {
  const proxy = proxyFor(url);
  if (!proxy) return new (moduleFor(url).Agent)(POOLING);
  const credentials = basicCredentials(proxy);
  const options = { ...POOLING, headers: credentials ? { "Proxy-Authorization": credentials } : {} };
  if (url.protocol === "http:") return new (await import("http-proxy-agent")).HttpProxyAgent(proxy.origin, options);
  const agent = new (await import("https-proxy-agent")).HttpsProxyAgent(proxy.origin, options);
  // Its constructor clears the options from which Node takes the idle timeout.
  Object.assign(agent.options, POOLING);
  return agent;
}
