import type { ServerResponse } from "node:http";
import { LEGACY_VERSIONS, META, MODERN_VERSION } from "../../protocol/eras.ts";
import type { Message } from "../../protocol/message.ts";
import { decodeString, type Members } from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";
import type { ResponseSink } from "../session/peer.ts";
import { readMessage, refuseInvalid } from "./body.ts";
import type { HttpContext } from "./context.ts";
import type { HttpSession } from "./http-session.ts";
import { postModern } from "./modern-post.ts";
import { refuse, refuseMethod } from "./refuse.ts";
import { acceptsEvents, acceptsJson, LegacyReply } from "./reply.ts";

// https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#streamable-http

const UNANSWERED: ResponseSink = { send: () => {}, finish: () => {} };

export function holdsRequest(message: Message): boolean {
  if (message.kind !== "batch") return message.kind === "request";
  return message.messages.some((each) => each.kind === "request" || each.kind === "invalid");
}

export function accept(res: ServerResponse): void {
  res.writeHead(202, ["Content-Length", "0"]).end();
}

function isLegacy(version: string | undefined): boolean {
  return version === undefined || LEGACY_VERSIONS.includes(version);
}

function isModern({ req: { headers } }: HttpContext, method: string, meta: Members | undefined): boolean {
  const header = headers["mcp-protocol-version"] as string | undefined;
  const claim = meta?.get(META.version);
  const hasSession = headers["mcp-session-id"] !== undefined;
  if (claim !== undefined) return !(hasSession && isLegacy(header) && isLegacy(decodeString(claim)));
  return method !== "initialize" && (hasSession ? header === MODERN_VERSION : !isLegacy(header));
}

/** The session that a request names, or undefined once the request has been refused. */
function resumeSession(context: HttpContext): HttpSession | undefined {
  const { req, res, service } = context;
  const id = req.headers["mcp-session-id"] as string | undefined;
  if (!id) return void refuse(res, 400, "The Mcp-Session-Id header is missing. Send initialize first.");
  if (!isLegacy(req.headers["mcp-protocol-version"] as string | undefined))
    return void refuse(res, 400, `A session's MCP-Protocol-Version must be one of ${LEGACY_VERSIONS.join(", ")}.`);
  return service.sessions.resume(id, context, false);
}

function post(context: HttpContext, message: Message): void {
  const { req, res, service } = context;
  if (message.kind === "invalid") {
    if (!req.headers["mcp-session-id"]) return refuseInvalid(res, message);
    // A broken answer to a question of ours must still end that question.
    const session = resumeSession(context);
    if (!session) return;
    session.connection.receive(message, UNANSWERED);
    return refuseInvalid(res, message);
  }
  if (message.kind === "request") {
    const meta = membersOf(message.params.get("_meta"));
    if (isModern(context, message.method, meta)) return postModern(context, message, meta);
  } else if (message.kind === "notification" && req.headers["mcp-protocol-version"] === MODERN_VERSION)
    return accept(res);

  const isOpening = message.kind === "request" && message.method === "initialize";
  const session = isOpening ? service.sessions.open(context, false) : resumeSession(context);
  if (!session) return;
  if (isOpening) res.setHeader("Mcp-Session-Id", session.id);
  if (!holdsRequest(message)) {
    session.connection.receive(message, UNANSWERED);
    accept(res);
  } else if (service.sessions.admitRequest(context))
    session.connection.receive(message, new LegacyReply(res, service.responses, session));
}

function listen(context: HttpContext, session: HttpSession): void {
  const { req, res } = context;
  const found = session.replays.find(String(req.headers["last-event-id"]));
  // Status 204 makes a client stop reconnecting to the stream.
  if (found === "spent") res.writeHead(204).end();
  else if (found) found.replay.moveTo(session.createStream(context), found.seen);
  else session.openStream(context);
}

/** Serves Streamable HTTP in both eras. Each POST is sorted into its era; GET and DELETE are for legacy sessions. */
export function serveStreamable(context: HttpContext): void {
  const { req, res, service } = context;
  if (req.method === "POST") {
    if (acceptsJson(req) || acceptsEvents(req)) readMessage(context, (message) => post(context, message));
    else refuse(res, 406, "The Accept header must list application/json and text/event-stream.");
  } else if (req.method !== "GET" && req.method !== "DELETE") refuseMethod(res, "POST, GET, DELETE");
  else if (!req.headers["mcp-session-id"] || req.headers["mcp-protocol-version"] === MODERN_VERSION)
    refuseMethod(res, "POST", " GET and DELETE need a session, and HTTP+SSE clients connect at /sse.");
  else {
    const session = resumeSession(context);
    if (!session) return;
    if (req.method === "DELETE") {
      service.sessions.end(session);
      res.writeHead(200, ["Content-Length", "0"]).end();
    } else if (acceptsEvents(req)) listen(context, session);
    else refuse(res, 406, "The Accept header must list text/event-stream.");
  }
}
