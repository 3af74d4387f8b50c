import type { Backend } from "../backend/backend.ts";
import { Pool } from "../backend/pool.ts";
import { describeDiagnostic } from "../config/document.ts";
import type { Config, ConfigLocation } from "../config/model.ts";
import { createUnknownNameError } from "../config/select-groups.ts";
import type { CompiledGroup } from "../groups/group.ts";
import { GroupServer } from "../server/group-server.ts";
import { Runtime } from "../server/runtime.ts";
import { explain, ProxyError } from "../system/error.ts";
import { silenceLog } from "../system/log.ts";
import { printWarning, showProgress } from "./output.ts";

const AT_ONCE = 12;

/** Runs a command's work on the config's runtime, and then stops any backends that it started. */
export async function withRuntime<T>(location: ConfigLocation, work: (runtime: Runtime) => T | Promise<T>): Promise<T> {
  // The command reports failures itself, in its own order.
  silenceLog();
  const pool = new Pool(true);
  const runtime = await Runtime.open(location, pool);
  try {
    return await work(runtime);
  } finally {
    await Promise.all([pool.close(), runtime.close()]);
  }
}

/** The backends that a command is to start: those that it names, or else all that can start with no caller. */
export function selectBackends({ backends, location }: Config, named: string[]): string[] {
  for (const name of named) {
    const backend = backends.get(name);
    if (!backend) throw createUnknownNameError("backend", name, backends.keys(), location);
    if (!backend.enabled) throw new ProxyError("config", `Backend "${name}" is disabled.`);
    if (backend.perCaller)
      throw new ProxyError("config", `Backend "${name}" starts only with a caller's headers, and keeps no snapshot.`);
  }
  if (named.length > 0) return [...new Set(named)];
  return [...backends.values()].filter(({ enabled, perCaller }) => enabled && !perCaller).map(({ name }) => name);
}

interface ContactOptions {
  /** Prepares the snapshots for clients that start in other folders. */
  forAnyFolder?: boolean;
  /** Called as each backend answers or fails, with the progress line cleared. */
  onDone?(name: string, failure: string | undefined): void;
}

/**
 * Asks backends for their lists, with progress on a terminal: `always`, or only those with no snapshot or a `stale` one.
 * Returns why each that failed did; its snapshot, if any, stays in use.
 */
export async function contactBackends(
  runtime: Runtime,
  names: Iterable<string>,
  when: "always" | "stale",
  { forAnyFolder, onDone }: ContactOptions = {},
): Promise<Map<string, string>> {
  const queue = [...names]
    .flatMap((name) => runtime.backends.get(name) ?? [])
    .filter(({ config, cache }) => config.enabled && (when === "always" || cache.isStale(config.cacheTtl)));
  const total = queue.length;
  const active = new Set<string>();
  const failures = new Map<string, string>();
  const show = (): void =>
    showProgress(
      `Contacting backends, ${total - queue.length - active.size} of ${total} done: ${[...active].join(", ")}`,
    );
  const contact = async (backend: Backend): Promise<void> => {
    const { name } = backend.config;
    active.add(name);
    show();
    await backend.refresh().catch((error) => failures.set(name, explain(error)));
    if (forAnyFolder && !failures.has(name))
      await (await import("../backend/second-listing.ts")).listElsewhere(backend);
    active.delete(name);
    showProgress("");
    onDone?.(name, failures.get(name));
    show();
    void backend.stop("it was started only to be listed");
  };
  const emptyQueue = async (): Promise<void> => {
    for (let backend = queue.shift(); backend; backend = queue.shift()) await contact(backend);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, emptyQueue));
  if (total > 0) showProgress("");
  return failures;
}

/** Compiles groups against their backends' lists, renewing those that are missing or stale, and warns of what failed. */
export async function compileLive(runtime: Runtime, groups: string[]): Promise<CompiledGroup> {
  const groupServer = new GroupServer(runtime, groups);
  for (const failure of (await contactBackends(runtime, groupServer.compiled.servers, "stale")).values())
    printWarning(failure);
  return groupServer.compiled;
}

/** Throws for a fault that leaves nothing to report on, such as a file that does not parse. */
export function requireReadable({ faults }: Config): void {
  if (faults.length > 0) throw new ProxyError("config", faults.map(describeDiagnostic).join("\n"));
}
