import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { RPC } from "../../protocol/eras.ts";
import { formatErrorResponse, type Id } from "../../protocol/message.ts";
import { encode, type Raw, toBuffer } from "../../protocol/raw.ts";
import { explain } from "../../system/error.ts";
import { log } from "../../system/log.ts";
import { MAX_REQUESTS_PER_PERSON } from "./credential.ts";

/** How long a refused client may go on sending. Closing at once would reset the connection and lose the answer. */
const LINGER_MS = 2000;

export function sendResponse(
  res: ServerResponse,
  status: number,
  headers: OutgoingHttpHeaders,
  body: string | Buffer,
): void {
  const { req } = res;
  const isSending = !req.complete && (req.headers["transfer-encoding"] || Number(req.headers["content-length"]) > 0);
  if (isSending) res.setHeader("Connection", "close");
  res.writeHead(status, { ...headers, "Content-Length": Buffer.byteLength(body) });
  if (!isSending) return void res.end(body);
  res.write(body);
  const timer = setTimeout(() => res.end(), LINGER_MS).unref();
  req.resume().once("end", () => {
    clearTimeout(timer);
    res.end();
  });
}

export function refuseWith(res: ServerResponse, status: number, error: Raw, id?: Id): void {
  sendResponse(res, status, { "Content-Type": "application/json" }, toBuffer(formatErrorResponse(id, error)));
}

/** Refuses a request before it runs, with a reason that both MCP clients and people can read. */
export function refuse(res: ServerResponse, status: number, message: string): void {
  refuseWith(res, status, encode({ code: status < 500 ? RPC.invalidRequest : RPC.internal, message }));
}

export function isRead({ method }: IncomingMessage): boolean {
  return method === "GET" || method === "HEAD";
}

export function refuseMethod(res: ServerResponse, allowed: string, hint = ""): void {
  refuse(res.setHeader("Allow", allowed), 405, `This path takes only ${allowed}.${hint}`);
}

/** A 503 always tells a load balancer that the request did not run and may go elsewhere. */
export function refuseWhileDraining(res: ServerResponse): void {
  refuse(res.setHeader("Retry-After", "1"), 503, "The service is stopping. This request did not run.");
}

export function refuseTooManyRequests(res: ServerResponse): void {
  refuse(res.setHeader("Retry-After", "1"), 429, `One person can have ${MAX_REQUESTS_PER_PERSON} requests open.`);
}

/** Answers with an unexpected exception, which must fail only this request. */
export function failRequest(res: ServerResponse, error: unknown): void {
  log.error(`A request failed: ${error instanceof Error ? error.stack : explain(error)}`);
  if (res.headersSent) res.destroy();
  else refuse(res, 500, explain(error));
}
