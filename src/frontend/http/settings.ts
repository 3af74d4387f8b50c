import { toTimerMs } from "../../system/clock.ts";
import { ProxyError } from "../../system/error.ts";

export interface ServiceSettings {
  maxSessions: number;
  /** How many sets of values for `${header:…}` may have backends at once. */
  maxHeaderSets: number;
  /** How long a session may go with no request and no open stream. */
  sessionMs: number;
  keepAliveMs: number;
  /** How long calls in flight may take once the service is told to stop. */
  drainMs: number;
  /** Starts every session id, so that a load balancer can tell whose session it is. */
  replica: string | undefined;
}

export function readSettings(env: NodeJS.ProcessEnv): ServiceSettings {
  const positive = (name: string, fallback: number): number => {
    const value = env[name] ? Number(env[name]) : fallback;
    if (value > 0) return value;
    throw new ProxyError("config", `${name} must be a number above zero.`);
  };
  const replica = env.MCP_PROXY_REPLICA || undefined;
  if (replica && !/^[\w-]{1,64}$/.test(replica))
    throw new ProxyError("config", "MCP_PROXY_REPLICA can hold up to 64 letters, digits, - and _.");
  return {
    maxSessions: positive("MCP_PROXY_MAX_SESSIONS", 10_000),
    maxHeaderSets: positive("MCP_PROXY_MAX_HEADER_SETS", 100),
    sessionMs: toTimerMs(positive("MCP_PROXY_SESSION_TIMEOUT", 1800)),
    keepAliveMs: toTimerMs(positive("MCP_PROXY_KEEP_ALIVE", 15)),
    drainMs: toTimerMs(positive("MCP_PROXY_DRAIN_TIMEOUT", 10)),
    replica,
  };
}
