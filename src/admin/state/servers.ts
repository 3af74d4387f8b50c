import { dirname } from "node:path";
import { findCause } from "../../backend/advice.ts";
import type { Backend } from "../../backend/backend.ts";
import { planBackendRemoval } from "../../config/group-edits.ts";
import { locateBackendsFile, locateGroupsFile } from "../../config/sources.ts";
import { asObject } from "../../system/json.ts";
import type { Admin } from "./admin.ts";
import type { FoundClient } from "./clients.ts";
import { findMissingVariables } from "./dot-env.ts";
import type { DraftStage } from "./draft/draft.ts";
import { assign } from "./draft/entries.ts";
import { type AdminSession, isListing } from "./session.ts";

export interface ServerSummary {
  /** At most four characters. */
  word: string;
  phrase: string;
  tone: "dim" | "good" | "warn" | "bad";
}

/** The backends that a client still starts by itself after a group of `servers` has taken the place of its entries. */
export function listStaying({ direct, namesakes }: FoundClient, servers: string[]): string[] {
  return direct.filter((server) => !servers.includes(server) || namesakes.includes(server));
}

export function needsSignIn({ state }: Backend): boolean {
  return state.kind === "failed" && state.code === "login";
}

function nameHeaders({ config }: Backend): string {
  return [...(config.perCaller?.headers.values() ?? [])].join(" and ");
}

export function summarizeServer(backend: Backend): ServerSummary {
  const { state, catalog } = backend;
  if (state.kind === "disabled") return { word: "off", tone: "dim", phrase: "disabled" };
  if (backend.lacksHeaders)
    return { word: "KEY", tone: "warn", phrase: `takes ${nameHeaders(backend)} from each caller` };
  if (needsSignIn(backend)) return { word: "AUTH", tone: "warn", phrase: "needs you to sign in" };
  if (state.kind === "failed") return { word: "FAIL", tone: "bad", phrase: findCause(state.reason, state.error) };
  if (state.kind === "stopped")
    return catalog
      ? { word: "ok", tone: "good", phrase: "idle; a call starts it" }
      : { word: "-", tone: "dim", phrase: "not started" };
  if (state.kind === "ready" && !isListing(backend)) return { word: "ok", tone: "good", phrase: "running" };
  return { word: "..", tone: "warn", phrase: `connecting (${Math.floor((Date.now() - state.since) / 1000)} s)` };
}

/** A server's state, with the keys that help if it waits for the user. */
export function explainServer(session: AdminSession, backend: Backend): string {
  const { config } = backend;
  const missing = findMissingVariables(session, config.name);
  if (!config.enabled) return "It is disabled. In the servers pane, space enables it.";
  if (backend.lacksHeaders)
    return `It takes ${nameHeaders(backend)} from each caller, so its tools cannot be listed without one. In the servers pane, v asks for your own, which is never saved.`;
  if (needsSignIn(backend)) return "It needs you to sign in: R does that, in the servers pane.";
  if (missing.length > 0)
    return `${missing.join(" and ")} ${missing.length > 1 ? "are" : "is"} not set. In the servers pane, v asks for a value, and c for a command that prints it.`;
  return summarizeServer(backend).phrase;
}

/** Uses whichever of `enabled` and `disabled` the entry has, since a client may read the same file. */
export function toggleServer(admin: Admin, { config: { name, enabled } }: Backend): Promise<boolean> {
  const { file, entry } = admin.session.findServerEntry(name);
  const path = ["mcpServers", name];
  const edits = [
    ...(entry.disabled === undefined ? [] : [assign([...path, "disabled"], enabled)]),
    assign([...path, "enabled"], enabled && entry.disabled === undefined ? false : undefined),
  ];
  return admin.change(`${enabled ? "Disabled" : "Enabled"} ${name}`, [{ file, plan: () => edits }]);
}

export function removeServer(admin: Admin, name: string): Promise<boolean> {
  const { session } = admin;
  const { file } = session.findServerEntry(name);
  const own = locateBackendsFile(session.location.dir);
  // The user's backend of that name takes the place of the project's, so the groups keep their entries.
  const isReplaced = file !== own && Object.hasOwn(asObject(session.root(own).mcpServers), name);
  // The user's groups outlive a project's backend, since another project may have one of that name.
  const folders = new Set([dirname(file), session.folder]);
  const files = isReplaced ? [] : [...folders].map(locateGroupsFile);
  const groups = files.flatMap((each) => [...planBackendRemoval(session.root(each), name).keys()]);
  const stages: DraftStage[] = [
    { file, plan: () => [assign(["mcpServers", name], undefined)] },
    ...files.map(
      (each): DraftStage => ({ file: each, plan: (root) => [...planBackendRemoval(root, name).values()].flat() }),
    ),
  ];
  const also = groups.length > 0 ? `, and its entries in ${groups.join(", ")}` : "";
  return admin.change(`Removed ${name}${also}`, stages);
}
