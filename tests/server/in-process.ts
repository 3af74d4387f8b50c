// A group server whose backends are functions in the test's own process.
//
//   const { call, received } = serveInProcess({ groups }, { echo: (args) => "hi" });
//   await call("echo", { text: "hi" }).outcome;

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Pool } from "../../src/backend/pool.ts";
import { createLocalCall, createLocalContext, createLocalSession } from "../../src/protocol/local-call.ts";
import { parseMessage } from "../../src/protocol/message.ts";
import { toText } from "../../src/protocol/raw.ts";
import { GroupServer } from "../../src/server/group-server.ts";
import { Runtime } from "../../src/server/runtime.ts";
import { resolved } from "../config/resolved.ts";
import { afterTest } from "../support/clean-up.ts";

/** A modern backend. Each tool takes the request's params, and gives text, a whole result, or a promise of either. */
function createTransport(tools, received) {
  const methods = {
    "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities: { tools: {} } }),
    "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
    "tools/call": (params) => tools[params.name](params),
  };
  return (_config, events) => ({
    backlog: 0,
    abandon: () => false,
    close: async () => {},
    async send(raw) {
      const { id, method, params } = JSON.parse(toText(raw));
      received.push({ method, params });
      if (id === undefined) return;
      const value = await methods[method](params);
      const result = typeof value === "string" ? { content: [{ type: "text", text: value }] } : value;
      events.message(parseMessage(Buffer.from(JSON.stringify({ jsonrpc: "2.0", id, result }))));
    },
  });
}

/** Serves the group `g` of this groups.json over the backend `a`. */
export function serveInProcess(groupsFile, tools) {
  const before = process.env.XDG_CACHE_HOME;
  const cache = mkdtempSync(join(tmpdir(), "mcp-test-"));
  process.env.XDG_CACHE_HOME = cache;
  const messages = [];
  const counted = [];
  const configOf = (file) =>
    resolved({
      backends: { mcpServers: { a: { command: "x", protocol: "modern" } } },
      groups: { recordUsage: false, ...file },
    });
  const runtime = new Runtime(configOf(groupsFile), new Pool(true, createTransport(tools, messages)));
  const server = new GroupServer(runtime, ["g"]);
  const session = createLocalSession({ name: "test", door: "stdio" });
  runtime.observers.add(({ name }, _args, outcome) => counted.push([name, outcome?.kind ?? "cancelled"]));
  afterTest(async () => {
    await runtime.pool.close();
    rmSync(cache, { recursive: true, force: true });
    if (before === undefined) delete process.env.XDG_CACHE_HOME;
    else process.env.XDG_CACHE_HOME = before;
  });
  return {
    server,
    counted,
    received: (method = "tools/call") => messages.filter((each) => each.method === method).map(({ params }) => params),
    reload: (file) => runtime.apply(configOf(file)),
    /** `client` overrides members of the request's context, and `cancel` replaces the call's cancellation. */
    call(name, args = {}, { client = {}, cancel = undefined } = {}) {
      const request = createLocalCall(
        "tools/call",
        { name, arguments: args },
        { ...createLocalContext({}, session), ...client },
      );
      if (cancel) request.cancel = cancel;
      return { cancel: request.cancel, outcome: new Promise((settle) => server.handle(request, settle)) };
    },
  };
}
