import type { ClientOptions, Json } from "./client.ts";
import type { BackendOptions } from "./scripted-backend.ts";
import { Workspace } from "./workspace.ts";

export const BARE = { serverName: "a", originalName: "*", prefix: "" };

export const FIND = {
  name: "find",
  description: "Find documents by their text. The matches come in order of relevance, and long ones are abridged.",
  inputSchema: {
    type: "object",
    properties: {
      q: { type: "string", title: "Q", description: "The words to look for. They are matched whatever their case." },
      limit: { type: "integer", minimum: 1 },
    },
    required: ["q"],
  },
  annotations: { readOnlyHint: true },
};

/** Serves a group `g` of backend `a`, by default all its tools under their own names. */
export async function serveGroup(group: object, backend: BackendOptions = { tools: [FIND] }, options?: ClientOptions) {
  const space = new Workspace();
  const configure = (settings: object, changes: BackendOptions = {}) =>
    space.configure({
      mcpServers: { a: space.backend("a", { ...backend, ...changes }) },
      groups: { g: { tools: [BARE], ...settings } },
    });
  configure(group);
  return { space, configure, client: await space.serve(["g"], options) };
}

export async function listed(client: { tools(): Promise<Json[]> }, name: string) {
  return (await client.tools()).find((tool) => tool.name === name);
}
