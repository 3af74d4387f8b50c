import { RPC } from "../../protocol/eras.ts";
import { type Id, MAX_MESSAGE_BYTES, parseMessage } from "../../protocol/message.ts";
import { readError } from "../../protocol/outcome.ts";
import { decode, type Raw } from "../../protocol/raw.ts";
import { ProxyError } from "../../system/error.ts";
import { asObject } from "../../system/json.ts";
import { toOneLine } from "../../system/printable.ts";
import { MASK } from "../../system/secrets.ts";
import { readMediaType, readStart } from "../http/body.ts";
import { ConnectError, type HttpResponse } from "../http/http-client.ts";
import { MODERN_ERRORS } from "../modern.ts";

const MAX_TEXT_BYTES = 64 << 10;
/** The status already says that the request failed, so a body that never ends is not waited for. */
const ERROR_BODY_MS = 2000;
const EXCERPT_LENGTH = 200;
const GATEWAY_STATUSES = [502, 503, 504];
const GATEWAY_HINT = "The server is down, overloaded or too slow for its gateway. Check it, or try again later.";
/** Advice for the statuses whose cause is seldom in the body. */
const STATUS_HINTS = new Map([
  [
    403,
    'Check what the key or login may do. A server or its firewall may also refuse this machine or the host in "url".',
  ],
  [
    421,
    'The server does not accept the host in "url". Use a name that it knows, or add this one to its allowed hosts.',
  ],
  [429, "The server limits how often it is called. Try again later."],
  ...GATEWAY_STATUSES.map((status) => [status, GATEWAY_HINT] as const),
]);

/** Gateways have `error` objects of their own, which a client could not read. */
function isRpcError(error: Raw): boolean {
  const { code, message } = asObject(decode(error));
  return Number.isInteger(code) && typeof message === "string";
}

/** The start of a body for a message, as `: text` or a full stop. Error pages may repeat the request's cookies. */
export function quoteBody(reply: HttpResponse, body: string): string {
  if (readMediaType(reply) === "text/html") return ".";
  const cookies = reply.sentCookies?.match(/(?<==)[^;]{8,}/g) ?? [];
  // Secrets are masked before the cut, which could otherwise leave half of one.
  const text = toOneLine(cookies.reduce((masked, value) => masked.replaceAll(value, MASK), body));
  return text ? `: ${text.slice(0, EXCERPT_LENGTH)}` : ".";
}

/** A reply whose status is not 2xx. */
export class HttpStatusError extends ProxyError {
  /** The JSON-RPC error in its body, if there is one. */
  readonly answer: { id: Id | undefined; error: Raw } | undefined;
  readonly status: number;

  constructor(reply: HttpResponse, body: Buffer, hint?: string) {
    const { status, url, response } = reply;
    const summary = toOneLine(`${url.host} answered HTTP ${status} ${response.statusMessage ?? ""}`);
    // A gateway answers 5xx whether or not the server behind it got the request.
    const code = status >= 400 && status < 500 ? "rejected" : "lost";
    super(code, summary + quoteBody(reply, body.toString("utf8", 0, MAX_TEXT_BYTES)), {
      hint: hint ?? STATUS_HINTS.get(status),
    });
    const message = parseMessage(body);
    this.answer = message.kind === "error" && isRpcError(message.error) && !hint ? message : undefined;
    this.status = status;
  }

  /** A `hint` means that the cause is known, so any JSON-RPC error in the body is not passed on in its place. */
  static async read(reply: HttpResponse, hint?: string): Promise<HttpStatusError> {
    const limit = readMediaType(reply) === "application/json" ? MAX_MESSAGE_BYTES : MAX_TEXT_BYTES;
    const timer = setTimeout(() => reply.response.destroy(), ERROR_BODY_MS);
    return new HttpStatusError(reply, await readStart(reply, limit).finally(() => clearTimeout(timer)), hint);
  }

  /** Whether this answer to `initialize` could come from a server that supports only HTTP+SSE. */
  suggestsSse(): boolean {
    const code = this.answer && readError(this.answer.error).code;
    const isModern = MODERN_ERRORS.includes(code as number) || (this.status === 404 && code === RPC.methodNotFound);
    return [400, 404, 405].includes(this.status) && !isModern;
  }
}

/** Whether no connection could be made, or a gateway answered in the server's place. */
export function isUnreachable(error: unknown): error is ProxyError {
  return error instanceof ConnectError || (error instanceof HttpStatusError && GATEWAY_STATUSES.includes(error.status));
}
