import { holdsMarker } from "../../config/late-values.ts";
import type { BackendConfig, RemoteLaunch } from "../../config/model.ts";
import { ProxyError } from "../../system/error.ts";
import { encodeBasicCredentials } from "./agents.ts";
import type { HeaderMap } from "./http-client.ts";

export function requireRemoteLaunch({ name, launch }: BackendConfig): RemoteLaunch {
  if (launch.type === "broken") throw new ProxyError("config", `Backend "${name}" cannot be used: ${launch.reason}`);
  if (launch.type === "stdio")
    throw new ProxyError("config", `Backend "${name}" runs a command; only a URL has a login.`);
  if (holdsMarker(launch.url))
    throw new ProxyError("config", `Backend "${name}" gets its URL from a command, and a login would store it.`);
  return launch;
}

/** The same, after running the backend's secret commands. */
export async function fetchRemoteLaunch(config: BackendConfig): Promise<RemoteLaunch> {
  const launch = requireRemoteLaunch(config);
  if (!config.secretCommands) return launch;
  const { CommandSecrets } = await import("../command-secrets.ts");
  return (await CommandSecrets.open(config)).fill(launch);
}

/** A backend's URL, and the headers that only it may be sent. */
export class BackendAddress {
  /** Without credentials or fragment. */
  readonly url: URL;
  /** By lower-case name. */
  readonly headers: HeaderMap;
  readonly network: RemoteLaunch["network"];

  constructor(launch: Pick<RemoteLaunch, "url" | "headers" | "network">) {
    const url = new URL(launch.url);
    const entries = Object.entries(launch.headers).map(([name, value]) => [name.toLowerCase(), value]);
    const basic = encodeBasicCredentials(url);
    this.headers = { ...(basic && { authorization: basic }), ...Object.fromEntries(entries) };
    url.username = url.password = url.hash = "";
    this.url = url;
    this.network = launch.network;
  }

  get hasAuthorization(): boolean {
    return Boolean(this.headers.authorization);
  }

  /** Whether `target` may be sent the credentials: it has the same origin, or the same host after an upgrade to TLS. */
  isOwn(target: URL): boolean {
    return target.host === this.url.host && (target.protocol === "https:" || target.protocol === this.url.protocol);
  }
}
