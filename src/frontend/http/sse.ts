import type { Raw } from "../../protocol/raw.ts";
import { readMessage, refuseInvalid } from "./body.ts";
import type { HttpContext } from "./context.ts";
import { toPublicPath } from "./prefix.ts";
import { refuse, refuseMethod } from "./refuse.ts";
import { accept, holdsRequest } from "./streamable.ts";

// https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse

export const MESSAGES_PATH = "/messages";

/** Starts a session of HTTP+SSE, which lasts as long as its stream. */
export function openSse(context: HttpContext): void {
  const { req, res, service } = context;
  // A client that tries Streamable HTTP first takes this status as its cue to fall back.
  if (req.method !== "GET") return refuseMethod(res, "GET", " Streamable HTTP clients connect at /mcp.");
  const session = service.sessions.open(context, true);
  if (!session) return;
  const stream = session.openStream(context);
  stream.onDrop = () => service.sessions.end(session);
  stream.event(`${toPublicPath(req, MESSAGES_PATH)}?sessionId=${session.id}`, "event: endpoint");
}

export function postSse(context: HttpContext, query: URLSearchParams): void {
  const { req, res, service } = context;
  const id = query.get("sessionId");
  if (req.method !== "POST") return refuseMethod(res, "POST");
  if (!id) return refuse(res, 400, "The sessionId is missing. Post to the address that /sse gives.");
  readMessage(context, (message) => {
    const session = service.sessions.resume(id, context, true);
    if (!session) return;
    if (holdsRequest(message) && !service.sessions.admitRequest(context)) return;
    const { send, connection } = session;
    const isInvalid = message.kind === "invalid";
    if (isInvalid) refuseInvalid(res, message);
    else accept(res);
    // An invalid message has had its error in this response, so it gets none on the stream.
    const finish = (answer?: Raw): void => {
      if (answer !== undefined && !isInvalid) send(answer);
    };
    connection.receive(message, { send, finish });
  });
}
