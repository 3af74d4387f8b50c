import type { BackendOptions } from "./scripted-backend.ts";
import { startService } from "./service.ts";
import { Workspace } from "./workspace.ts";

interface Setup {
  /** For the backend `a`, and more keys for its entry. */
  backend?: BackendOptions;
  entry?: object;
  flags?: string[];
  env?: NodeJS.ProcessEnv;
}

export function everythingOf(serverName: string) {
  return { tools: [{ serverName, originalName: "*", prefix: "" }], resources: [{ serverName, uri: "*" }] };
}

/** A service for the groups `one` (all of backend `a`) and `two` (`b`'s `echo`, renamed). `unserved` is left out. */
export async function servedGroups({ backend, entry, flags = [], env }: Setup = {}) {
  const space = new Workspace();
  // A lazy backend that was started only to be listed stops again, and tests count starts.
  const start = "eager";
  const mcpServers = {
    a: { ...space.backend("a", backend), start, ...entry },
    b: { ...space.backend("b", { tools: ["echo", "log"] }), start },
  };
  const groups = {
    one: everythingOf("a"),
    two: { tools: [{ serverName: "b", originalName: "echo", name: "say" }] },
    unserved: everythingOf("b"),
  };
  space.configure({ mcpServers, groups });
  return { space, mcpServers, groups, ...(await startService(space, ["serve", "one", "two", ...flags], { env })) };
}
