import { expect, test } from "bun:test";
import { dirname, join } from "node:path";
import { textOf } from "../support/client.ts";
import { CLI, NODE, ROOT } from "../support/processes.ts";
import { connectSdk, SDK_CLIENTS } from "../support/sdk-clients.ts";
import { Workspace } from "../support/workspace.ts";

const FILESYSTEM = join(ROOT, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");

// The SDK's clients check every list, and each result against its tool's `outputSchema`.
test.each(SDK_CLIENTS.flatMap((kind) => ["compact", "stub", "search"].map((mode) => [kind, mode] as const)))(
  "the SDK's %s client reads a long file in %s mode",
  async (kind, exposure) => {
    const space = new Workspace();
    const path = space.write("notes/long.txt", `${"A line of filler ☘\n".repeat(500)}The end`);
    space.configure({
      mcpServers: { files: { command: NODE, args: [FILESYSTEM, dirname(path)] } },
      groups: { g: { exposure, maxResultChars: 1000, tools: [{ serverName: "files", originalName: "*" }] } },
    });
    const { client, call } = await connectSdk(kind, { command: NODE, args: [CLI, "serve", "g"], env: space.env });
    await client.listTools();
    const tool_name = "files__read_text_file";
    expect(JSON.parse(textOf(await call("get_tool_schema", { tool_name }))).inputSchema.required).toEqual(["path"]);
    const result = await (exposure === "search"
      ? call("invoke_readonly_tool", { tool_name, arguments: { path } })
      : call(tool_name, { path }));
    const id = /result id: (\S+)/.exec(textOf(result))?.[1];
    expect(textOf(await call("read_result", { id, query: "the end" }))).toBe("offset 9500: The end");
  },
);
