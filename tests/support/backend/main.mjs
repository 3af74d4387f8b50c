// The scripted backend: `node main.mjs '<options as JSON>'`. The options are described in ../scripted-backend.ts.
import { appendFileSync, readFileSync } from "node:fs";
import { addLists } from "./lists.mjs";
import { createServer } from "./server.mjs";
import { addTools } from "./tools.mjs";

const given = JSON.parse(process.argv[2] ?? "{}");
const catalog = given.catalog ? JSON.parse(readFileSync(given.catalog, "utf8")) : {};
const options = { name: "scripted", era: "legacy", ...catalog, ...given };

function record(line) {
  if (options.journal) appendFileSync(options.journal, `${JSON.stringify({ pid: process.pid, line })}\n`);
}

record();
if (options.stderr) process.stderr.write(`${options.stderr}\n`);
if (options.exit !== undefined) process.exit(options.exit);
if (options.stubborn) {
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 60_000);
}
process.stdout.on("error", () => {});

const server = createServer(options);
addLists(server);
addTools(server);
if (options.extend) await (await import(options.extend)).default(server);
if (options.startDelayMs) await new Promise((resolve) => setTimeout(resolve, options.startDelayMs));

let partial = "";
process.stdin.setEncoding("utf8").on("data", (text) => {
  const lines = text.split("\n");
  lines[0] = partial + lines[0];
  partial = lines.pop();
  for (const line of lines) {
    record(line);
    server.receive(line);
  }
});
process.stdin.on("end", () => {
  if (!options.stubborn) setImmediate(() => process.stdout.write("", () => process.exit(0)));
});
