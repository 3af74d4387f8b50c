import { rpcError } from "./server.mjs";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const EXACT_NUMBERS = '{"big":12345678901234567890,"fine":0.10000000000000000001,"huge":1e400,"whole":1.0}';
const FILLER = "The quick brown fox jumps over the lazy dog, and then does so again.\n";
const asText = (text) => ({ content: [{ type: "text", text }] });
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function rawResult(call, members) {
  return { rawJson: `{${call.modern ? '"resultType":"complete",' : ""}${members}}` };
}

const rowsByCount = new Map();

/** Made once for each count, so that a benchmark times the relay and not this. */
function rowsJson(count) {
  if (!rowsByCount.has(count)) {
    const row = (_, id) => ({ id, name: `row "${id}"`, score: id / 8, tags: ["a", "b"], done: id % 2 === 0 });
    rowsByCount.set(count, JSON.stringify(Array.from({ length: count }, row)));
  }
  return rowsByCount.get(count);
}

/** Each is [description, parameter types, handler]. */
function builtInTools(server) {
  const { name } = server.options;
  const readme = `test://${name}/readme`;
  const linked = `test://${name}/linked`;
  return {
    echo: ["Answers with the text", { text: "string" }, ({ text = "" }) => String(text)],
    inspect: [
      "Answers with the request and the process that got it, as JSON text",
      {},
      (_, { params, line, clientCapabilities }) => {
        const { pid, env } = process;
        return JSON.stringify({ name, params, line, clientCapabilities, pid, env, cwd: process.cwd() });
      },
    ],
    big_text: ["Answers with that many characters", { size: "integer" }, ({ size = 1e6 }) => "".padEnd(size, FILLER)],
    rows: [
      "Answers with that many structured rows",
      { count: "integer" },
      ({ count = 100 }, call) => rawResult(call, `"content":[],"structuredContent":{"rows":${rowsJson(count)}}`),
    ],
    numbers: [
      "Answers with numbers that a double cannot hold",
      {},
      (_, call) => rawResult(call, `"content":[],"structuredContent":${EXACT_NUMBERS}`),
    ],
    slow: [
      "Takes ms milliseconds, with a progress report at each step",
      { ms: "integer", steps: "integer" },
      async ({ ms = 100, steps = 1 }, call) => {
        for (let step = 1; step <= steps && !call.cancelled; step++) {
          call.progress(step, steps);
          await sleep(ms / steps);
        }
        return "done";
      },
    ],
    hang: ["Never answers", {}, () => new Promise(() => {})],
    tool_error: ["Answers with isError", {}, () => ({ ...asText("the tool failed"), isError: true })],
    rpc_error: [
      "Answers with a JSON-RPC error",
      { code: "integer", message: "string", data: "object" },
      ({ code = -32000, message = "the call failed", data }) => Promise.reject(rpcError(code, message, data)),
    ],
    crash: [
      "Prints the text to stderr and exits with status 3",
      { text: "string" },
      ({ text = "about to crash" }) => new Promise(() => process.stderr.write(`${text}\n`, () => process.exit(3))),
    ],
    elicit: [
      "Asks the user, and answers with the reply as JSON text",
      { message: "string" },
      async ({ message = "Your name?" }, call) => {
        const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
        return JSON.stringify(await call.ask("elicitation/create", { message, requestedSchema }));
      },
    ],
    sample: [
      "Asks the client's model, and answers with the reply as JSON text",
      { text: "string" },
      async ({ text = "Say hello" }, call) => {
        const messages = [{ role: "user", content: { type: "text", text } }];
        return JSON.stringify(await call.ask("sampling/createMessage", { messages, maxTokens: 20 }));
      },
    ],
    roots: ["Answers with the client's roots", {}, async (_, call) => JSON.stringify(await call.ask("roots/list", {}))],
    log: [
      "Sends a log message",
      { level: "string", text: "string" },
      ({ level = "info", text = "a log line" }, call) => {
        call.log(level, text);
        return "logged";
      },
    ],
    add_tool: [
      "Adds a tool and announces the change",
      { name: "string" },
      (args) => {
        server.tool({ name: args.name ?? "added" });
        server.announce("notifications/tools/list_changed");
        return "added";
      },
    ],
    touch: [
      "Announces that a resource was updated",
      { uri: "string" },
      ({ uri = readme }) => {
        server.announce("notifications/resources/updated", { uri });
        return "touched";
      },
    ],
    image: ["Answers with a PNG", {}, () => ({ content: [{ type: "image", mimeType: "image/png", data: PIXEL }] })],
    link: [
      "Answers with a link to a resource",
      { uri: "string" },
      ({ uri = linked }) => ({ content: [{ type: "resource_link", uri, name: "linked" }] }),
    ],
  };
}

/** Adds `server.tool(definition, handler?)` and the tools that the options ask for: by default, every built-in one. */
export function addTools(server) {
  const builtIn = new Map(Object.entries(builtInTools(server)));
  const handlers = new Map();
  const echoArguments = (args) => JSON.stringify(args);

  const list = (definition, handler = builtIn.get(definition.name)?.[2] ?? echoArguments) => {
    server.lists.tools.push(definition);
    handlers.set(definition.name, handler);
  };
  server.tool = (definition, handler) => list({ inputSchema: { type: "object" }, ...definition }, handler);

  for (const tool of server.options.tools ?? builtIn.keys()) {
    if (typeof tool !== "string") {
      // As given, so that a test can list a broken definition.
      list(tool);
      continue;
    }
    const [description = `The ${tool} tool`, types = {}] = builtIn.get(tool) ?? [];
    const properties = Object.fromEntries(Object.entries(types).map(([key, type]) => [key, { type }]));
    list({ name: tool, description, inputSchema: { type: "object", properties } });
  }

  const asResult = (value) => (typeof value === "string" ? asText(value) : value);
  server.methods["tools/call"] = (params, call) => {
    const handler = handlers.get(params.name);
    if (!handler) throw rpcError(-32602, `Unknown tool: ${params.name}`);
    const value = handler(params.arguments ?? {}, call);
    return value instanceof Promise ? value.then(asResult) : asResult(value);
  };
}
