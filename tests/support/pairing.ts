// One scripted backend, "a", served whole under its own names: for tests of what crosses between the eras.

import { startService } from "./service.ts";
import { Workspace } from "./workspace.ts";

export const META = "io.modelcontextprotocol/";
export const ERAS = ["legacy", "modern"] as const;
/** Each is the client's era, then the backend's. */
export const PAIRINGS = ERAS.flatMap((front) => ERAS.map((back) => [front, back]));

export const answers = {
  elicitation: () => ({ action: "accept", content: { name: "N" } }),
  sampling: () => ({ role: "assistant", model: "m", content: { type: "text", text: "S" } }),
  roots: () => ({ roots: [{ uri: "file:///r" }] }),
};

/** A workspace whose group "g" is all of the backend. */
export function configured(backend = {}, entry = {}) {
  const space = new Workspace();
  const g = {
    tools: [{ serverName: "a", originalName: "*", prefix: "" }],
    resources: [{ serverName: "a", uri: "*" }],
    prompts: [{ serverName: "a", name: "*" }],
  };
  space.configure({ mcpServers: { a: { ...space.backend("a", backend), ...entry } }, groups: { g } });
  return space;
}

export async function serve(era, backend = {}, options = {}, entry = {}) {
  const space = configured(backend, entry);
  return { space, client: await space.serve(["g"], { era, answers, ...options }) };
}

export async function serveShared(backend = {}) {
  const space = configured(backend);
  return { space, service: await startService(space, ["serve", "g"]) };
}
