// The "client" that the official conformance suite runs: a person who uses the built proxy on the suite's server.
// It talks to `wrap` or `serve` on stdio and runs `login` when told to, so all that the suite sees comes from the proxy.
//
//   conformance client --requirements 2025-11-25 --timeout 120000 --command 'node scripts/conformance-client.ts'

import { cleanUp } from "../tests/support/clean-up.ts";
import type { Client, Json } from "../tests/support/client.ts";
import { NODE } from "../tests/support/processes.ts";
import { until } from "../tests/support/until.ts";
import { Workspace } from "../tests/support/workspace.ts";

const MAX_LOGINS = 3;
/** The suite expects this very client id wherever a metadata URL is accepted. */
const CLIENT_METADATA_URL = "https://conformance-test.local/client-metadata.json";
const BROWSER = `"${NODE}" -e "fetch(process.argv[1])"`;

const url = process.argv.at(-1) as string;
const scenario = process.env.MCP_CONFORMANCE_SCENARIO ?? "";
const version = process.env.MCP_CONFORMANCE_PROTOCOL_VERSION;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");

/** A value for each parameter that has a default or is required, as someone filling in a form would give. */
function fillIn({ properties = {}, required = [] }: Json = {}) {
  const samples: Json = { string: "text", number: 2, integer: 2, boolean: true, array: [], object: {} };
  const fields = Object.entries<Json>(properties).filter(
    ([key, field]) => "default" in field || required.includes(key),
  );
  return Object.fromEntries(fields.map(([key, field]) => [key, field.default ?? samples[field.type]]));
}

/** Uses all that the proxy offers, and returns the replies as text. */
async function useEverything(client: Client) {
  const replies: string[] = [];
  const ask = async (method: string, params?: object) => {
    const { result, line } = await client.request(method, params);
    console.log(method, line);
    replies.push(line);
    return result ?? {};
  };
  const { tools = [] } = await ask("tools/list");
  const calls =
    context.toolCalls ?? tools.map((tool: Json) => ({ name: tool.name, arguments: fillIn(tool.inputSchema) }));
  // This tool wants another's schema back, as it looked after the trip.
  const echo = calls.find((call: Json) => call.name === "json_schema_echo");
  if (echo) echo.arguments.schema = tools.find((tool: Json) => tool.name !== echo.name).inputSchema;
  for (const call of calls) await ask("tools/call", call);
  for (const { uri } of (await ask("resources/list")).resources ?? []) await ask("resources/read", { uri });
  for (const { name } of (await ask("prompts/list")).prompts ?? []) await ask("prompts/get", { name });
  return replies.join("\n");
}

async function run(space: Workspace) {
  const oauth = {
    clientId: context.client_id,
    clientSecret: context.client_secret,
    clientMetadataUrl: CLIENT_METADATA_URL,
  };
  // Only a config can hold OAuth settings.
  const needsConfig = scenario === "auth/basic-cimd" || oauth.clientId !== undefined;
  if (needsConfig) {
    const groups = { suite: { tools: [{ serverName: "suite", originalName: "*", prefix: "" }] } };
    space.configure({ mcpServers: { suite: { url, oauth } }, groups });
  }
  const answers = {
    elicitation: (params: Json) => ({ action: "accept", content: fillIn(params.requestedSchema) }),
    sampling: () => ({ role: "assistant", model: "none", content: { type: "text", text: "text" } }),
    roots: () => ({ roots: [] }),
  };
  const era = version && version >= "2026" ? "modern" : "legacy";
  for (let logins = 0; ; logins++) {
    const command = needsConfig ? ["serve", "suite"] : ["wrap", url];
    const client = await space.connect(command, { era, version, answers, env: { LOG_LEVEL: "debug" } });
    // The suite runs all its scenarios at once, and can be slower to answer than a first list waits.
    await client.tools();
    await until(() => /is ready|failed to start/.test(client.process.stderr), "the backend to start", 60_000);
    const replies = await useEverything(client);
    const { stderr } = await client.close();
    console.error(stderr);
    if (!(replies + stderr).includes("mcp-proxy login") || logins === MAX_LOGINS) return 0;
    const login = await space.run(["login", needsConfig ? "suite" : url, "--port", "0"], { env: { BROWSER } });
    console.error(login.stdout + login.stderr);
    if (login.status !== 0) return 1;
  }
}

try {
  process.exitCode = await run(new Workspace());
} finally {
  await cleanUp();
}
