// The official SDKs' servers on each HTTP transport, all with the tools `ask` and `wait`.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { McpServer as LegacyServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { acceptedContent, createMcpHandler, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { listen } from "./mock-http.ts";

const QUESTION = {
  message: "Who?",
  requestedSchema: { type: "object", properties: { name: { type: "string" } } },
} as const;
const text = (value: string) => ({ content: [{ type: "text" as const, text: value }] });
const progress = (progressToken: unknown) =>
  ({ method: "notifications/progress", params: { progressToken, progress: 1 } }) as never;

function legacy(cancelled: string[]) {
  const server = new LegacyServer({ name: "legacy", version: "1" });
  server.registerTool("ask", { inputSchema: { zone: z.string() } }, async ({ zone }, { requestId }) => {
    const { content } = await server.server.elicitInput(QUESTION, { relatedRequestId: requestId });
    return text(`${content?.name} in ${zone}`);
  });
  server.registerTool("wait", {}, async ({ signal, sendNotification, _meta }) => {
    await Promise.all([once(signal, "abort"), sendNotification(progress(_meta?.progressToken))]);
    cancelled.push("wait");
    return text("late");
  });
  return server;
}

function modern(cancelled: string[]) {
  const server = new McpServer({ name: "modern", version: "1" });
  const inputSchema = z.object({ zone: z.string().meta({ "x-mcp-header": "Zone" }) });
  server.registerTool("ask", { inputSchema }, ({ zone }, { mcpReq }) => {
    const answer = acceptedContent(mcpReq.inputResponses, "who");
    return answer
      ? text(`${answer.name} in ${zone}`)
      : inputRequired({ inputRequests: { who: inputRequired.elicit(QUESTION) } });
  });
  server.registerTool("wait", {}, async ({ mcpReq }) => {
    await Promise.all([once(mcpReq.signal, "abort"), mcpReq.notify(progress(mcpReq._meta?.progressToken))]);
    cancelled.push("wait");
    return text("late");
  });
  return server;
}

async function streamable() {
  const cancelled: string[] = [];
  const sessions = new Map<unknown, StreamableHTTPServerTransport>();
  const http = await listen(async ({ headers, body, response }) => {
    const id = headers["mcp-session-id"];
    let transport = sessions.get(id);
    if (id && !transport) return response.writeHead(404).end();
    if (!transport) {
      const onsessioninitialized = (issued: string) => void sessions.set(issued, transport as never);
      transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized });
      await legacy(cancelled).connect(transport);
    }
    return transport.handleRequest(response.req, response, body);
  });
  return { ...http, cancelled, forget: () => sessions.clear() };
}

async function sse() {
  const cancelled: string[] = [];
  const sessions = new Map<unknown, SSEServerTransport>();
  const http = await listen(({ method, url, body, response }) => {
    if (method === "GET") {
      const transport = new SSEServerTransport("/messages", response);
      sessions.set(transport.sessionId, transport);
      return legacy(cancelled).connect(transport);
    }
    const transport = sessions.get(url.searchParams.get("sessionId"));
    return transport ? transport.handlePostMessage(response.req, response, body) : response.writeHead(404).end();
  });
  return { ...http, cancelled, forget: () => sessions.clear() };
}

async function stateless() {
  const cancelled: string[] = [];
  const handler = createMcpHandler(() => modern(cancelled), { legacy: "reject" });
  const http = await listen(async ({ method, url, headers, text: body, response }) => {
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    const init = { method, headers: headers as never, body: body || undefined, signal: gone.signal };
    const reply = await handler.fetch(new Request(url, init));
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    for await (const chunk of reply.body ?? []) response.write(chunk);
    response.end();
  });
  return { ...http, cancelled, forget: () => {} };
}

export const SDK_SERVERS = {
  "legacy Streamable HTTP": streamable,
  "HTTP+SSE": sse,
  "modern Streamable HTTP": stateless,
};
