// The floor: node:http answering each call by itself, with no backend and no checks. Its argument is the port.
import { createServer } from "node:http";

const JSON_HEADERS = { "Content-Type": "application/json", "Mcp-Session-Id": "bare" };
let stream;

function answer(req, res, body) {
  const { id, params } = JSON.parse(body);
  if (id === undefined) return res.writeHead(202).end();
  const result = { content: [{ type: "text", text: params.arguments?.text }] };
  const text = JSON.stringify({ jsonrpc: "2.0", id, result });
  if (req.url === "/mcp") return res.writeHead(200, { ...JSON_HEADERS, "Content-Length": text.length }).end(text);
  res.writeHead(202, { "Content-Length": 0 }).end();
  stream.write(`event: message\ndata: ${text}\n\n`);
}

createServer((req, res) => {
  if (req.method === "GET") {
    stream = res.writeHead(200, { "Content-Type": "text/event-stream" });
    return stream.write(req.url === "/sse" ? "event: endpoint\ndata: /messages\n\n" : ":\n\n");
  }
  let body = "";
  req.on("data", (chunk) => {
    body += chunk;
  });
  req.on("end", () => answer(req, res, body));
}).listen(Number(process.argv[2]), "127.0.0.1");
