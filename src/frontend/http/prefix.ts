import type { IncomingMessage } from "node:http";

/** Nothing that could name another host, or end a cookie's path or an HTML attribute. */
const PLAIN_PATH = /^(\/[\w.~%@+-]+)+$/;

/** One of our paths as the client must write it, which is below a prefix if a reverse proxy says that it took one off. */
export function toPublicPath({ headers }: IncomingMessage, path: string): string {
  const prefix = String(headers["x-forwarded-prefix"] ?? "").replace(/\/$/, "");
  return PLAIN_PATH.test(prefix) ? prefix + path : path;
}
