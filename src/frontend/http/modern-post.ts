import { META, RPC } from "../../protocol/eras.ts";
import { findHeaderMismatch } from "../../protocol/http-headers.ts";
import type { Request } from "../../protocol/message.ts";
import { decodeString, encode, type Members } from "../../protocol/raw.ts";
import { ClientConnection } from "../session/connection.ts";
import { isLegacyLeftover, takeClientMeta } from "../session/modern-meta.ts";
import { confirmAccess } from "./body.ts";
import type { HttpContext } from "./context.ts";
import { refuseWhileDraining, refuseWith } from "./refuse.ts";
import { ModernReply } from "./reply.ts";

// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http

function refuseHeaders({ res }: HttpContext, { id }: Request, reason: string): void {
  refuseWith(res, 400, encode({ code: RPC.headerMismatch, message: `Header mismatch: ${reason}.` }), id);
}

function run(context: HttpContext, request: Request): void {
  const { res, endpoint, mcpPath, service } = context;
  const { holder } = context.credential;
  const connection = new ClientConnection(endpoint, service.pool, {
    caller: holder.caller,
    session: holder,
    era: "modern",
  });
  const reply = new ModernReply(context, connection);
  if (request.method === "subscriptions/listen") {
    const end = (): void => connection.endListens();
    reply.isAwaited = false;
    service.listens.add(connection);
    mcpPath.onClose.add(end);
    res.on("close", () => {
      service.listens.delete(connection);
      mcpPath.onClose.delete(end);
    });
  }
  connection.receive(request, reply);
}

/** Serves one request of 2026-07-28, which stands alone. `meta` is a copy of its `_meta`. */
export function postModern(context: HttpContext, request: Request, meta: Members | undefined): void {
  const { req, res, endpoint, service } = context;
  const { holder } = context.credential;
  const { id, method, params } = request;
  if (isLegacyLeftover(method, meta)) return run(context, request);
  const header = req.headers["mcp-protocol-version"];
  const claimed = decodeString(meta?.get(META.version));
  if (claimed !== undefined && header !== claimed) {
    const fault = header === undefined ? "is missing" : "does not match the body";
    return refuseHeaders(context, request, `the MCP-Protocol-Version header ${fault}`);
  }
  // `serveModern` checks this too, but its error code does not show that the status must be 400.
  const client = takeClientMeta(meta);
  if ("error" in client) return refuseWith(res, 400, client.error, id);
  // A follow-up round belongs to a call that is already running.
  if (service.isDraining && !params.has("requestState")) return refuseWhileDraining(res);

  const name = method === "tools/call" ? decodeString(params.get("name")) : undefined;
  const check = (): void => {
    const tool = name === undefined ? undefined : endpoint.tool(name, holder);
    const mismatch = findHeaderMismatch(req.headers, method, params, tool);
    if (mismatch) refuseHeaders(context, request, mismatch);
    else if (!res.destroyed) run(context, request);
  };
  const listed = name === undefined || endpoint.tool(name, holder) ? undefined : endpoint.whenListed("tools");
  if (listed) void listed.then(() => confirmAccess(context) && check());
  else check();
}
