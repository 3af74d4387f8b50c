import type { RemoteLaunch } from "../../config/model.ts";
import { ProxyError } from "../../system/error.ts";
import { basicCredentials } from "./agents.ts";
import type { HeaderMap } from "./http-client.ts";

/** A backend's URL, and the headers that only it may be sent. */
export class Address {
  /** Without credentials or fragment. */
  readonly url: URL;
  /** By lower-case name. */
  readonly headers: HeaderMap;

  constructor(launch: Pick<RemoteLaunch, "url" | "headers">) {
    const url = URL.parse(launch.url);
    if (!url || !/^https?:$/.test(url.protocol)) throw new ProxyError("config", "The url is no http(s):// address.");
    // A value that was read from a file often ends in a newline.
    const entries = Object.entries(launch.headers).map(([name, value]) => [name.toLowerCase(), value.trim()]);
    const basic = basicCredentials(url);
    this.headers = { ...(basic && { authorization: basic }), ...Object.fromEntries(entries) };
    url.username = url.password = url.hash = "";
    this.url = url;
  }

  get hasAuthorization(): boolean {
    return Boolean(this.headers.authorization);
  }

  /** The same origin, or the same host after an upgrade to TLS. */
  isOwn(target: URL): boolean {
    return target.host === this.url.host && (target.protocol === "https:" || target.protocol === this.url.protocol);
  }
}
