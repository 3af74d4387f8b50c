import { join } from "node:path";
import type { Json } from "./client.ts";
import { NODE } from "./processes.ts";

/** How the scripted backend behaves. Its built-in tools are in backend/tools.mjs, the rest in backend/lists.mjs. */
export interface BackendOptions {
  /** Appears in its resources, prompts and echoes, to tell backends apart. */
  name?: string;
  era?: "legacy" | "modern" | "both";
  /** The legacy revision that it answers with, if not the client's. */
  version?: string;
  instructions?: string;
  capabilities?: object;
  /** A file that gets a line for each start and each message received. */
  journal?: string;
  /** Names of built-in tools, or definitions. A tool with no handler answers with its arguments as JSON text. */
  tools?: (string | object)[];
  /** A resource may carry its `text`. */
  resources?: object[];
  resourceTemplates?: object[];
  prompts?: object[];
  /** A JSON file of further options, such as a recorded catalog. It is read at each start. */
  catalog?: string;
  pageSize?: number;
  /** Methods that are never answered; `true` for all. */
  hang?: true | string[];
  /** Methods that are answered with an error. */
  fail?: string[];
  /** Prints a line that is not JSON before each message. */
  junk?: boolean;
  /** Outlives SIGTERM and the end of its input. */
  stubborn?: boolean;
  startDelayMs?: number;
  /** Printed at start. */
  stderr?: string;
  /** Exits at start with this status. */
  exit?: number;
  /**
   * Runs inside the backend before it reads, so it can close over nothing. A function, its source, or the path of an
   * .mjs file that exports it as default. It is given `server` from backend/server.mjs:
   *
   *   extend: (server) => {
   *     server.tool({ name: "twice" }, (args, call) => String(args.n * 2));    // text, or a whole result
   *     server.methods["resources/read"] = (params, call) => ({ contents: [] });
   *   }
   */
  extend?: string | ((server: Json) => unknown);
}

/** An `mcpServers` entry that starts the scripted backend. */
export function scriptedBackend({ extend, ...options }: BackendOptions = {}) {
  const script = join(import.meta.dirname, "backend/main.mjs");
  return { command: NODE, args: [script, JSON.stringify({ ...options, extend: extend && moduleOf(String(extend)) })] };
}

/** Base64 keeps the proxy from expanding what looks like a variable in the source. */
function moduleOf(extend: string) {
  if (extend.endsWith(".mjs")) return extend;
  return `data:text/javascript;base64,${Buffer.from(`export default ${extend}`).toString("base64")}`;
}
