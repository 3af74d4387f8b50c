import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { type Era, MODERN_VERSION, RPC } from "../src/protocol/eras.ts";
import { afterTest } from "../tests/support/clean-up.ts";

const REFUSALS = {
  legacy: { code: RPC.invalidRequest, message: "Send initialize first." },
  modern: {
    code: RPC.unsupportedVersion,
    message: "Unsupported protocol version",
    data: { supported: [MODERN_VERSION], requested: "2025-11-25" },
  },
};

/** The reference server speaks both eras. This lets one through, and turns the other away as a server of one would. */
export async function oneEraFront(socketPath: string, era: Era): Promise<string> {
  const server = createServer(async (req, res) => {
    const { method, url: path, headers } = req;
    const body = await buffer(req);
    if ((headers["mcp-protocol-version"] === MODERN_VERSION) !== (era === "modern")) {
      res.writeHead(400, { "Content-Type": "application/json" });
      return res.end(JSON.stringify({ jsonrpc: "2.0", id: null, error: REFUSALS[era] }));
    }
    const onward = request({ socketPath, method, path, headers }, (reply) => {
      res.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
      reply.on("error", () => res.destroy()).pipe(res);
    });
    res.on("close", () => onward.destroy());
    onward.on("error", () => res.destroy()).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
}
