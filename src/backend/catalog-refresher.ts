import { elapsedMs, waitAtMost } from "../system/clock.ts";
import type { Backend } from "./backend.ts";

/** Checks wait until the client has had its first list and first result, which they would otherwise slow. */
const CHECK_DELAY_MS = 1000;
const CHECKS_AT_ONCE = 2;
/** After this long the next check starts without waiting, so that a hung backend does not block the queue. */
const CHECK_TURN_MS = 3000;
/** How long a backend keeps running after its first lists, so that a call which follows need not start it again. */
const LINGER_MS = 3000;
/** A backend that cannot start is not tried again for every list that a client asks for. */
const RETRY_MS = 30_000;
const FIRST_RETRY_MS = 2000;
/** Trying a remote server costs one request, and trying a program can cost seconds of CPU. */
const LONGEST_RETRY_MS = { remote: 30_000, stdio: 300_000 };

/** Fetches first lists, checks stale snapshots and retries failed starts, in the background. */
export class CatalogRefresher {
  private readonly due = new Set<Backend>();
  private readonly triedAt = new WeakMap<Backend, number>();
  private readonly startedEagerly = new WeakSet<Backend>();
  private readonly listing = new Set<Backend>();
  private readonly retries = new WeakMap<Backend, NodeJS.Timeout>();
  private checkers = 0;

  constructor(private readonly isInUse: (backend: Backend) => boolean) {}

  /**
   * Starts fetching the backend's lists if they are missing, and otherwise queues a check. Only the check finds out
   * whether they are stale, because that reads the disk.
   */
  ensureListed(backend: Backend): void {
    const { state, config, cache } = backend;
    if (state.kind === "disabled" || config.launch.type === "broken" || this.listing.has(backend)) return;
    const isBackingOff = state.kind === "failed" && state.code !== "login";
    if (isBackingOff && elapsedMs() - (this.triedAt.get(backend) ?? -RETRY_MS) < RETRY_MS) return;
    const isEager = config.start === "eager" && !this.startedEagerly.has(backend);
    if (isEager) this.startedEagerly.add(backend);
    if (isEager || !cache.isComplete) void this.list(backend, LINGER_MS);
    else if (!this.due.has(backend)) {
      this.due.add(backend);
      if (this.checkers < CHECKS_AT_ONCE) void this.check();
    }
  }

  private isStale(backend: Backend): boolean {
    // A running process keeps the capabilities of its handshake, so listing it again for other ones gains nothing.
    return backend.cache.isStale(
      backend.config.cacheTtl,
      backend.state.kind === "ready" ? undefined : backend.profileHash,
    );
  }

  private async check(): Promise<void> {
    this.checkers++;
    await new Promise((done) => setTimeout(done, CHECK_DELAY_MS).unref());
    for (const backend of this.due) {
      this.due.delete(backend);
      if (this.isInUse(backend) && this.isStale(backend)) await waitAtMost(CHECK_TURN_MS, this.list(backend, 0));
    }
    this.checkers--;
  }

  private async list(backend: Backend, lingerMs: number, retryMs = FIRST_RETRY_MS): Promise<void> {
    if (this.listing.has(backend)) return;
    clearTimeout(this.retries.get(backend));
    this.listing.add(backend);
    this.triedAt.set(backend, elapsedMs());
    const wasRunning = backend.state.kind === "ready" || backend.state.kind === "starting";
    // The backend has logged its own failure, and what was known of it stays served.
    await backend.refresh().catch(() => {});
    this.listing.delete(backend);
    void this.listAfterLogin(backend, lingerMs).catch(() => {});
    this.retryLater(backend, retryMs);
    if (wasRunning) return;
    const { state } = backend;
    setTimeout(() => {
      const { start, isolate } = backend.config;
      const isWanted = backend.isUsed || backend.isBusy || (start === "eager" && !isolate);
      if (backend.state === state && !isWanted) void backend.stop("it was started only to be listed");
    }, lingerMs).unref();
  }

  /** Retries a failed start. A client that got none of the backend's tools would never make a call that starts it. */
  private retryLater(backend: Backend, waitMs: number): void {
    const isNeeded = (): boolean => !backend.cache.isComplete || backend.config.start === "eager";
    const { state, config } = backend;
    if (state.kind !== "failed" || state.code === "login" || config.secretCommands || !isNeeded()) return;
    const nextWaitMs = Math.min(2 * waitMs, LONGEST_RETRY_MS[config.launch.type === "stdio" ? "stdio" : "remote"]);
    const retry = (): void => {
      if (this.isInUse(backend) && isNeeded()) void this.list(backend, LINGER_MS, nextWaitMs);
    };
    this.retries.set(backend, setTimeout(retry, Math.max(waitMs, backend.backOffLeftMs)).unref());
  }

  /** Lists the backend once the user has logged in. It has no tools until then, so no call would start it. */
  private async listAfterLogin(backend: Backend, lingerMs: number): Promise<void> {
    const { state } = backend;
    if (state.kind !== "failed" || state.code !== "login") return;
    const { waitForLogin } = await import("./oauth/access-token.ts");
    if (await waitForLogin(backend.config, () => backend.state === state)) await this.list(backend, lingerMs);
  }
}
