import type { BackendConfig } from "../config/model.ts";
import type { Audience, Call, Caller, Settle } from "../protocol/call.ts";
import { type Catalog, TOPICS, type Topic } from "../protocol/catalog.ts";
import type { Era } from "../protocol/eras.ts";
import { isLocal, localCaller } from "../protocol/local-call.ts";
import { faultOutcome, type Outcome } from "../protocol/outcome.ts";
import { elapsedMs, timerMs } from "../system/clock.ts";
import { explain, ProxyError } from "../system/error.ts";
import { log } from "../system/log.ts";
import { oneLine } from "../system/printable.ts";
import { fingerprint, type Introduction } from "./introduction.ts";
import { Listing } from "./listing.ts";
import { OutputLog } from "./output-log.ts";
import { Run, type RunHost } from "./run.ts";
import { type BackendState, backOffMs } from "./state.ts";
import { type Subscriber, Subscribers } from "./subscribers.ts";

/** A call waits out a back-off this short; after a longer one it is told when to come back. */
const LONGEST_WAITED_BACK_OFF_MS = 1000;
/** A run that lasted this long was healthy, whatever ended it. */
const HEALTHY_MS = 10_000;
const MAX_WAITING = 10_000;

/** Whom a backend works for. */
export interface Clientele {
  readonly introduction: Introduction;
  /** The one client, when there is only one and it can hear things outside a call. */
  readonly audience: Audience | undefined;
  readonly isShared: boolean;
}

interface Waiter {
  proceed(): void;
  fail(outcome: Outcome): void;
}

/** One configured server: started when needed, restarted when it fails, and known by its lists meanwhile. */
export class Backend implements RunHost {
  state: BackendState;
  /** The latest failure, kept after a recovery. */
  lastError: { at: number; error: string } | undefined;
  /** Called when the state or the catalog changes. */
  readonly watchers = new Set<() => void>();
  readonly subscribers = new Subscribers();
  readonly output: OutputLog;
  readonly sharedTopics: Topic[];
  /** True once a client has needed this run, which may then hold that client's state. */
  isUsed = false;
  /** When a client last had a request in flight, by `elapsedMs`. */
  lastActive = 0;
  private run: Run | undefined;
  private ownListing: Listing | undefined;
  private readonly waiting = new Map<Caller, Waiter>();
  private readonly closing = new Set<Promise<void>>();
  private failures = 0;
  private failedStart = false;
  private retryAt = 0;
  private timer: NodeJS.Timeout | undefined;

  /** With `parent`, this is one client's own process of an isolated backend. */
  constructor(
    public config: BackendConfig,
    readonly configDir: string,
    private readonly clientele: Clientele,
    private readonly parent?: Backend,
  ) {
    this.output = new OutputLog(configDir, config.name);
    this.sharedTopics = parent ? ["tools"] : TOPICS;
    this.state = { kind: config.enabled ? "stopped" : "disabled" };
    if (config.enabled && config.launch.type === "broken") {
      const { reason } = config.launch;
      this.state = {
        kind: "failed",
        code: "config",
        reason,
        error: `Backend "${config.name}" cannot start: ${reason}`,
      };
    }
  }

  /** Read from disk on first use, so that a backend outside the served groups costs nothing. */
  get listing(): Listing {
    this.ownListing ??= this.parent?.listing ?? new Listing(this.config, () => this.announce());
    return this.ownListing;
  }

  get catalog(): Catalog | undefined {
    return this.listing.catalog;
  }

  /** True when a request would only wait for a failure. */
  get isDown(): boolean {
    const { kind } = this.state;
    return kind === "disabled" || (kind !== "ready" && (this.failedStart || this.retryAt > elapsedMs()));
  }

  get isBusy(): boolean {
    return [...this.waiting.keys(), ...(this.run?.connection.callers() ?? [])].some((caller) => !isLocal(caller));
  }

  get told(): string {
    return fingerprint(this.clientele.introduction, this.config);
  }

  /** True when `send` can be called for this caller now. */
  isReadyFor(caller: Caller): boolean {
    if (this.state.kind !== "ready") return false;
    // A process that asked for roots before any client was there would serve this one without them.
    if (this.isUsed || !this.run?.questions.missedRoots || this.clientele.isShared || !caller.capabilities.roots)
      return true;
    void this.stop("it is started again to be told the client's roots");
    return false;
  }

  /** Starts the backend if need be, then calls one of the two, unless the caller aborts first. */
  whenReady(caller: Caller, proceed: () => void, fail: Settle): void {
    if (this.isReadyFor(caller)) return proceed();
    const { state, config } = this;
    const refuse = (message: string): void => fail(faultOutcome(new ProxyError("unavailable", message)));
    const wait = this.retryAt - elapsedMs();
    if (state.kind === "disabled") return refuse(`Backend "${config.name}" is disabled.`);
    if (state.kind === "failed" && wait > LONGEST_WAITED_BACK_OFF_MS) {
      return refuse(`${state.error}\nIt keeps failing, and can be tried again in ${Math.ceil(wait / 1000)} s.`);
    }
    if (this.waiting.size >= MAX_WAITING) return refuse(`Too many requests are waiting for backend "${config.name}".`);
    this.waiting.set(caller, { proceed, fail });
    caller.abort = () => this.waiting.delete(caller);
    this.start();
  }

  /** Only once ready. */
  send(call: Call, settle: Settle): void {
    this.isUsed = true;
    const run = this.run as Run;
    run.send(call, (outcome) => {
      if (outcome.kind === "error") run.questions.noteError(outcome.error, call.caller);
      this.lastActive = elapsedMs();
      if (outcome.kind !== "error" || !outcome.fault) this.failures = 0;
      settle(outcome);
    });
  }

  readonly handle = (call: Call, settle: Settle): void =>
    this.whenReady(call.caller, () => this.send(call, settle), settle);

  /** Resolves with the backend's answer. Whatever it is, `unsubscribe` must follow in the end. */
  subscribe(uri: string, subscriber: Subscriber): Promise<Outcome> {
    const ask = (): Promise<Outcome> =>
      new Promise((answer) => {
        const proceed = (): void => {
          this.isUsed = true;
          this.run?.changes?.set(uri, this.subscribers.activate(uri)).then(answer);
        };
        this.whenReady(localCaller(), proceed, answer);
      });
    return this.subscribers.add(uri, subscriber, ask);
  }

  unsubscribe(uri: string, subscriber: Subscriber): void {
    if (this.subscribers.remove(uri, subscriber) && this.state.kind === "ready")
      void this.run?.changes?.set(uri, false);
  }

  /** Asks the backend itself for its lists, starting it if need be. Rejects with why that failed. */
  async refresh(): Promise<void> {
    if (this.state.kind === "ready") return this.run?.refresh();
    await new Promise<void>((proceed, reject) => {
      this.whenReady(localCaller(), proceed, (outcome) => reject(outcome.kind === "error" && outcome.fault));
    });
    await this.run?.listed;
  }

  /** Starts now, or when the back-off is over. */
  start(): void {
    if (this.run || this.timer || this.state.kind === "disabled") return;
    const wait = this.retryAt - elapsedMs();
    if (wait <= 0) return this.launch(this.listing.speaks);
    this.timer = setTimeout(() => this.launch(this.listing.speaks), wait);
  }

  /** Requests in flight fail; those not yet sent go to the new process. */
  restart(): void {
    const waiting = [...this.waiting];
    this.waiting.clear();
    void this.stop("it was restarted");
    this.failures = this.retryAt = 0;
    for (const [caller, waiter] of waiting) this.waiting.set(caller, waiter);
    this.start();
  }

  /** Resolves when no process of it is left and its snapshot is on disk. */
  async stop(why: string): Promise<void> {
    const error = new ProxyError("lost", `Backend "${this.config.name}" was stopped: ${why}.`);
    if (this.run) this.output.note(`stopped: ${why}`);
    this.end(error, this.run ? { kind: "stopped" } : this.state);
    await Promise.all([...this.closing, this.ownListing?.file.settled()]);
  }

  /** Stops it for good. */
  close(why: string): Promise<void> {
    const stopped = this.stop(why);
    this.state = { kind: "disabled" };
    return stopped;
  }

  /** Takes settings that can change under a running process. */
  reconfigure(config: BackendConfig): void {
    this.config = config;
    this.announce();
  }

  /** For what a running backend is told outside any call. */
  whileReady(act: (run: Run) => void): void {
    if (this.run && this.state.kind === "ready") act(this.run);
  }

  sole(): Audience | undefined {
    return this.clientele.audience;
  }

  waitingCallers(): Iterable<Caller> {
    return this.waiting.keys();
  }

  lost(run: Run, cause: unknown): void {
    if (run !== this.run) return;
    const { config, state } = this;
    const { code, message, hint } = cause instanceof ProxyError ? cause : new ProxyError("unavailable", explain(cause));
    const { era, isOpen } = run.connection;
    if (code === "lost" && !isOpen && era === "modern" && config.launch.type === "stdio" && !run.hasTriedLegacy) {
      // Some legacy servers exit on a request that they do not know.
      this.dispose(run, cause as ProxyError);
      return this.launch("legacy");
    }
    this.failedStart = state.kind !== "ready";
    if (state.kind === "ready" && Date.now() - state.since > HEALTHY_MS) this.failures = 0;
    // The first call after a login must work at once.
    this.retryAt =
      elapsedMs() + backOffMs(code === "login" && this.subscribers.uris().length === 0 ? 0 : ++this.failures);
    const what = this.failedStart ? `failed to start (${config.display})` : "stopped";
    const error = new ProxyError(code, `Backend "${config.name}" ${what}: ${message.replace(/\.?$/, ".")}`, {
      hint,
      cause,
    });
    log.warn(explain(error));
    this.output.note(`${what}: ${message}`);
    if (this.failedStart) this.listing.file.recordStart(false);
    this.lastError = { at: Date.now(), error: explain(error) };
    this.end(error, { kind: "failed", code, reason: oneLine(message), error: explain(error) });
    // Subscribers make no call that would bring it back.
    if (this.subscribers.uris().length > 0) this.start();
  }

  private launch(known: Era | undefined): void {
    const { timeout } = this.config;
    const run = new Run(this, this.clientele.introduction);
    this.run = run;
    this.isUsed = false;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      const tail = this.output.tail();
      const hint = `Raise its "timeout" if it needs longer.${tail && ` It printed:\n${tail}`}`;
      this.lost(run, new ProxyError("timeout", `it was not ready within ${timeout} s`, { hint }));
    }, timerMs(timeout));
    run.open(this.told, known).then(
      () => this.opened(run),
      (error) => this.lost(run, error),
    );
    this.enter({ kind: "starting", since: Date.now() });
  }

  private opened(run: Run): void {
    if (run !== this.run) return;
    clearTimeout(this.timer);
    this.timer = undefined;
    this.failedStart = false;
    this.lastActive = elapsedMs();
    const level = this.clientele.audience?.logLevel;
    if (level) run.wantLogs(level);
    this.enter({ kind: "ready", since: Date.now(), pid: run.connection.pid });
    for (const [caller, { proceed, fail }] of this.takeWaiting()) this.whenReady(caller, proceed, fail);
    this.listing.file.recordStart(true);
    log.debug(`Backend "${this.config.name}" is ready, in the ${run.connection.era} era.`);
  }

  private end(error: ProxyError, state: BackendState): void {
    const { run } = this;
    const waiting = this.takeWaiting();
    clearTimeout(this.timer);
    this.timer = this.run = undefined;
    this.state = state;
    if (run) this.dispose(run, error);
    for (const [, { fail }] of waiting) fail(faultOutcome(error));
    this.announce();
  }

  private dispose(run: Run, why: ProxyError): void {
    const closed: Promise<void> = run.close(why).finally(() => this.closing.delete(closed));
    this.closing.add(closed);
  }

  private takeWaiting(): [Caller, Waiter][] {
    const waiting = [...this.waiting];
    this.waiting.clear();
    for (const [caller] of waiting) caller.abort = undefined;
    return waiting;
  }

  private enter(state: BackendState): void {
    this.state = state;
    this.announce();
  }

  private announce(): void {
    for (const watcher of [...this.watchers]) watcher();
  }
}
