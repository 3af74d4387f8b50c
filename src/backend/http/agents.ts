import { readFileSync } from "node:fs";
import type { Agent } from "node:http";
import type { SecureContext } from "node:tls";
import { explain } from "../../system/error.ts";
import { log } from "../../system/log.ts";
import { registerSecret } from "../../system/secrets.ts";
import { findForwardProxy } from "./forward-proxy.ts";

/**
 * A request sent just as the server closes an idle connection may have run, so it cannot be retried. We close first:
 * Node, Uvicorn and Apache wait five seconds. `timeout` does not affect a connection in use.
 */
const POOLING = { keepAlive: true, keepAliveMsecs: 30_000, timeout: 4000 };

/** An ESM import of these modules costs five times as much on Node 24. */
export function loadHttpModule(url: URL): Pick<typeof import("node:http"), "Agent" | "request"> {
  return url.protocol === "https:" ? process.getBuiltinModule("node:https") : process.getBuiltinModule("node:http");
}

/** The Basic credentials in a URL, as a header's value. Registers them as secrets. */
export function encodeBasicCredentials({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  // Unlike decodeURIComponent, this accepts a password with a bare percent sign.
  const plain = process.getBuiltinModule("node:querystring").unescape;
  const encoded = Buffer.from(`${plain(username)}:${plain(password)}`).toString("base64");
  for (const secret of [encoded, plain(password || username), password || username]) registerSecret(secret);
  return `Basic ${encoded}`;
}

/**
 * The TLS context for the CA variables in `env`, or undefined when this process has the same. Node reads them only at
 * start, and a daemon's callers can each have their own.
 */
function createTrust(env: NodeJS.ProcessEnv): { secureContext: SecureContext } | undefined {
  const { NODE_EXTRA_CA_CERTS: file, NODE_USE_SYSTEM_CA: useSystem } = env;
  if (file === process.env.NODE_EXTRA_CA_CERTS && useSystem === process.env.NODE_USE_SYSTEM_CA) return undefined;
  // Node 20 has neither the variable nor this function.
  const tls: typeof import("node:tls") & { getCACertificates?(type: string): string[] } =
    process.getBuiltinModule("node:tls");
  const ca = [...tls.rootCertificates, ...((useSystem === "1" && tls.getCACertificates?.("system")) || [])];
  try {
    if (file) ca.push(readFileSync(file, "utf8"));
  } catch (error) {
    log.warn(`NODE_EXTRA_CA_CERTS is ignored: ${explain(error)}`);
  }
  return { secureContext: tls.createSecureContext({ ca }) };
}

/** `env` has the proxy and CA variables. */
export async function createAgent(url: URL, env: NodeJS.ProcessEnv): Promise<Agent> {
  const proxy = findForwardProxy(url, env);
  const trust = url.protocol === "https:" || proxy?.protocol === "https:" ? createTrust(env) : undefined;
  if (!proxy) return new (loadHttpModule(url).Agent)({ ...POOLING, ...trust });
  const credentials = encodeBasicCredentials(proxy);
  const options = { ...POOLING, ...trust, headers: credentials ? { "Proxy-Authorization": credentials } : {} };
  if (url.protocol === "http:") return new (await import("http-proxy-agent")).HttpProxyAgent(proxy.origin, options);
  const agent = new (await import("https-proxy-agent")).HttpsProxyAgent(proxy.origin, options);
  // Its constructor clears the options from which Node takes the idle timeout and the CAs for the tunnel.
  Object.assign(agent.options, POOLING, trust);
  return agent;
}
