// `npm start`: serves this folder's config to a real MCP client and prints what an agent would see.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";

const CALLS = [
  ["now", {}],
  ["now", { timezone: "Asia/Tokyo" }],
  ["add", { a: 19, b: 23 }],
  ["multiply", { a: 6, b: 7 }],
];

// A scratch home keeps the demo's snapshots, logs and usage record away from the user's own.
const home = mkdtempSync(join(tmpdir(), "mcp-proxy-demo-"));
const env = {
  PATH: `${dirname(process.execPath)}${delimiter}${process.env.PATH}`,
  LOG_LEVEL: "warn",
  ...Object.fromEntries(["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"].map((name) => [name, home])),
};
const clients = [];

async function connect(...args) {
  const client = new Client({ name: "demo", version: "1.0.0" });
  clients.push(client);
  const cwd = dirname(import.meta.dirname);
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd, env }));
  return client;
}

const toolsOf = async (client) => (await client.listTools()).tools;

function printTools(heading, tools) {
  console.log(`\n${heading}\n`);
  const signatures = tools.map(({ name, inputSchema: { properties = {}, required = [] } }) => {
    const parameters = Object.keys(properties).map((key) => (required.includes(key) ? key : `${key}?`));
    return `${name}(${parameters.join(", ")})`;
  });
  for (const [index, { description }] of tools.entries()) {
    const short = description.length > 46 ? `${description.slice(0, 45)}…` : description;
    console.log(`  ${signatures[index].padEnd(30)}${short}`);
  }
}

function printSaving(before, after) {
  const [whole, curated] = [before, after].map((tools) => countTokens(JSON.stringify(tools)));
  const bar = (tokens) => `${"█".repeat(Math.round((40 * tokens) / whole))} ~${tokens}`;
  console.log("\nTokens that the tool list adds to the agent's context:\n");
  console.log(`  both servers    ${bar(whole)}\n  standard_tools  ${bar(curated)}`);
  console.log(`\n  Saved: ~${whole - curated} tokens (${Math.round(100 * (1 - curated / whole))}%)`);
}

try {
  const servers = await Promise.all([connect("examples/time-server.mjs"), connect("examples/calculator-server.mjs")]);
  const before = (await Promise.all(servers.map(toolsOf))).flat();
  printTools(`Connected straight to the time and calculator servers, an agent sees ${before.length} tools:`, before);

  const proxy = await connect("dist/cli.js", "serve", "standard_tools", "--config-dir", "examples");
  const after = await toolsOf(proxy);
  printTools(`Through \`mcp-proxy serve standard_tools\` (examples/groups.json), it sees ${after.length}:`, after);

  console.log("\nCalls through the proxy:\n");
  for (const [name, args] of CALLS) {
    const { content, isError } = await proxy.callTool({ name, arguments: args });
    if (isError) throw new Error(`${name} failed: ${content[0].text}`);
    console.log(`  ${`${name} ${JSON.stringify(args)}`.padEnd(30)}→ ${content[0].text}`);
  }

  printSaving(before, after);
  console.log("\nTo change the group, run: node dist/cli.js admin --config-dir examples");
} finally {
  await Promise.all(clients.map((client) => client.close()));
  rmSync(home, { recursive: true, force: true, maxRetries: 3 });
}
