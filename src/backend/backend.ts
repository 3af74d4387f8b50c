import type { BackendConfig } from "../config/model.ts";
import type { Call, ClientChannel, RequestContext, Settle } from "../protocol/call.ts";
import type { Catalog } from "../protocol/catalog.ts";
import type { Era } from "../protocol/eras.ts";
import { createLocalCall, createLocalContext, isLocal } from "../protocol/local-call.ts";
import { type Failure, faultOutcome, type InputRequired, type Outcome } from "../protocol/outcome.ts";
import { elapsedMs } from "../system/clock.ts";
import { ProxyError } from "../system/error.ts";
import { CatalogCache } from "./catalog-cache.ts";
import { type ClientProfile, canBeAsked, findNeededEra, hashProfile } from "./client-profile.ts";
import type { CommandSecrets } from "./command-secrets.ts";
import type { BackendInstance, InstanceHost } from "./instance.ts";
import type { LiveLists } from "./live-lists.ts";
import { OutputLog } from "./output-log.ts";
import { continueCall, restoreBackendState } from "./rounds.ts";
import { StartQueue } from "./start-queue.ts";
import type { BackendState } from "./state.ts";
import { type Subscriber, Subscribers } from "./subscribers.ts";
import { Supervisor } from "./supervisor.ts";
import type { OpenTransport } from "./transport.ts";

/** The longest back-off that a call waits for. During a longer one the call fails, and says when to retry. */
const LONGEST_WAITED_BACK_OFF_MS = 1000;
/** Restarts this close together are one, as from a double click. */
const SAME_RESTART_MS = 1000;

/** The clients that a backend serves. */
export interface PoolContext {
  readonly profile: ClientProfile;
  /** The channel of the pool's only client, if that client takes questions and notifications outside a call. */
  readonly channel: ClientChannel | undefined;
  readonly isShared: boolean;
  /** Identifies the roots that all its clients have, where that is known. */
  readonly roots?: string;
  readonly openTransport?: OpenTransport;
}

/** One configured server. It starts when a call needs it, and its cached lists are served until then. */
export class Backend implements InstanceHost {
  /** Called when the state or the catalog changes. */
  readonly watchers = new Set<() => void>();
  readonly subscribers = new Subscribers();
  readonly output: OutputLog;
  /** When a client last had a request in flight, by `elapsedMs`. */
  lastActive = 0;
  secrets: CommandSecrets | undefined;
  private readonly supervisor: Supervisor;
  private readonly waiting = new StartQueue();
  /** The calls whose last round asked for input, and which are sent again with the client's answers. */
  private readonly betweenRounds = new Set<Call>();
  private ownCache: CatalogCache | undefined;
  /** True from a restart for a caller's era or capabilities until the next call or subscription is sent. */
  private wasReopened = false;
  /** The era of the latest instance that opened. */
  private lastEra: Era | undefined;
  /** Why it was stopped for good, if it was. */
  private endReason: string | undefined;
  private hasRestoredFailure = false;
  private lastRestart: { at: number; state: BackendState } | undefined;

  /** With `parent`, this is a further process of that backend: one client's own, or one in the other era. */
  constructor(
    public config: BackendConfig,
    readonly configDir: string,
    private readonly poolContext: PoolContext,
    private readonly parent?: Backend,
  ) {
    this.output = new OutputLog(configDir, config.name);
    this.supervisor = new Supervisor(this, {
      starting: () => this.announce(),
      opened: (instance) => this.opened(instance),
      ended: (error) => this.ended(error),
    });
  }

  get state(): BackendState {
    this.restoreFailure();
    return this.supervisor.state;
  }

  get lastError(): Supervisor["lastError"] {
    this.restoreFailure();
    return this.supervisor.lastError;
  }

  get backOffLeftMs(): number {
    return this.supervisor.backOffLeftMs;
  }

  get lists(): LiveLists | undefined {
    return this.supervisor.instance?.lists;
  }

  /** The era in which it is running, if it is. */
  get era(): Era | undefined {
    const connection = this.supervisor.instance?.connection;
    return connection?.isOpen ? connection.era : undefined;
  }

  /**
   * The era that a waiting client needs, or else the one in which its subscriptions were made. Failing both it is the
   * pool's, except that a remote backend skips the probe when the client cannot be asked questions.
   */
  get wantedEra(): Era {
    const [needed] = this.waiting.contexts().flatMap((context) => findNeededEra(context) ?? []);
    if (needed) return needed;
    if (this.lastEra && this.subscribers.uris().length > 0) return this.lastEra;
    const { era, capabilities } = this.profile;
    return this.config.launch.type === "stdio" || canBeAsked(capabilities) ? era : "legacy";
  }

  get isShared(): boolean {
    return this.poolContext.isShared;
  }

  get dedicatedChannel(): ClientChannel | undefined {
    return this.poolContext.channel;
  }

  get isDown(): boolean {
    return this.supervisor.isDown;
  }

  get isUsed(): boolean {
    return this.supervisor.instance?.isUsed === true;
  }

  /** The clients' requests that are waiting, in flight or between two rounds. */
  get contexts(): RequestContext[] {
    const inFlight = this.supervisor.instance?.connection.contexts() ?? [];
    const betweenRounds = Array.from(this.betweenRounds, (call) => call.context);
    return [...this.waiting.contexts(), ...inFlight, ...betweenRounds].filter((context) => !isLocal(context));
  }

  get isBusy(): boolean {
    return this.contexts.length > 0;
  }

  /** True for a backend that uses `${header:…}`, as it is for callers who sent no such header. It cannot start. */
  get lacksHeaders(): boolean {
    return this.config.perCaller !== undefined && this.config.launch.type === "broken";
  }

  /** True for a process that runs for one client, or with one caller's headers. */
  get isCallersOwn(): boolean {
    return this.isIsolated || (this.config.perCaller !== undefined && !this.lacksHeaders);
  }

  get isIsolated(): boolean {
    return this.parent !== undefined && this.config.isolate;
  }

  get isSecondProcess(): boolean {
    return this.parent !== undefined && !this.config.isolate;
  }

  /** Read from disk on first use, so that a backend outside the served groups costs nothing. */
  get cache(): CatalogCache {
    const { parent, config } = this;
    if (parent && !config.isolate) return parent.cache;
    // Group servers watch only the parent.
    this.ownCache ??= new CatalogCache(
      config,
      () => (parent ?? this).announce(),
      this.poolContext.roots,
      parent?.cache,
    );
    return this.ownCache;
  }

  get catalog(): Catalog | undefined {
    return this.cache.catalog;
  }

  get profile(): ClientProfile {
    return this.poolContext.profile;
  }

  get openTransport(): OpenTransport | undefined {
    return this.poolContext.openTransport;
  }

  get profileHash(): string {
    return hashProfile(this.profile, this.config);
  }

  /** True when `send` can be called for this caller now, and for this tool of the backend's if one is named. */
  isReadyFor(context: RequestContext, tool?: string): boolean {
    const { instance, state } = this.supervisor;
    if (!instance || state.kind !== "ready") return false;
    // An unused process is restarted for its caller only once, since the next one may miss the roots too.
    if (!instance.isUsed && !this.wasReopened) {
      const isOutdated = !this.poolContext.isShared && instance.hasOutdatedProfile(context);
      if (isOutdated || instance.isWrongEraFor(context)) {
        this.wasReopened = true;
        this.supervisor.stop("it is started again with the client's protocol era, roots and capabilities");
        return false;
      }
    }
    return tool === undefined || !instance.lists?.isLate(tool);
  }

  /** True when this client needs the other era, and the process is in use and so cannot be restarted. */
  needsSecondProcessFor(context: RequestContext): boolean {
    const { instance } = this.supervisor;
    return instance?.isUsed === true && instance.isWrongEraFor(context);
  }

  /** Starts the backend if need be, then calls `proceed` or `fail`, unless the call is cancelled first. */
  whenReady(call: Call, proceed: () => void, fail: (outcome: Failure) => void, tool?: string): void {
    if (this.isReadyFor(call.context, tool)) return proceed();
    const { state, config } = this;
    const refuse = (message: string): void => fail(faultOutcome(new ProxyError("unavailable", message)));
    // A client's call skips a remote server's back-off, because a try costs only one request.
    if ("url" in config.launch && !isLocal(call.context)) this.supervisor.skipBackOff();
    const wait = this.supervisor.backOffLeftMs;
    if (this.endReason) return refuse(`Backend "${config.name}" was stopped: ${this.endReason}.`);
    if (state.kind === "disabled") return refuse(`Backend "${config.name}" is disabled.`);
    if (this.lacksHeaders && state.kind === "failed") return refuse(state.error);
    if (state.kind === "failed" && wait > LONGEST_WAITED_BACK_OFF_MS) {
      return refuse(`${state.error}\nIt keeps failing, and can be tried again in ${Math.ceil(wait / 1000)} s.`);
    }
    if (this.waiting.isFull) return refuse(`Too many requests are waiting for backend "${config.name}".`);
    this.waiting.add({ call, tool, proceed, fail });
    this.start();
  }

  /** Sends a call to the running backend. Any rounds of questions happen before `settle`. */
  send(call: Call, settle: Settle): void {
    this.sendRound(restoreBackendState(call, this.config.name), settle);
  }

  readonly handle = (call: Call, settle: Settle): void => this.whenReady(call, () => this.send(call, settle), settle);

  /** Resolves with the backend's answer. Whatever it is, `unsubscribe` must follow in the end. */
  subscribe(uri: string, onBehalfOf: RequestContext, subscriber: Subscriber): Promise<Outcome> {
    const ask = (): Promise<Outcome> =>
      new Promise((answer) => {
        const subscribe = (instance: BackendInstance): void => {
          instance.isUsed = true;
          this.wasReopened = false;
          instance.changes?.set(uri, this.subscribers.activate(uri)).then(answer);
        };
        const call = createLocalCall("resources/subscribe", {}, { ...createLocalContext(), onBehalfOf });
        this.whenReady(call, () => this.whileReady(subscribe), answer);
      });
    return this.subscribers.add(uri, subscriber, ask);
  }

  unsubscribe(uri: string, subscriber: Subscriber): void {
    if (this.subscribers.remove(uri, subscriber)) this.whileReady((instance) => instance.changes?.set(uri, false));
  }

  /** Asks the backend itself for its lists, starting it if need be. Rejects with why that failed. */
  async refresh(): Promise<void> {
    if (this.state.kind === "ready") await this.lists?.refresh();
    else {
      await new Promise<void>((proceed, reject) => {
        this.whenReady(createLocalCall("tools/list"), proceed, ({ fault }) => reject(fault));
      });
    }
    await this.lists?.whenSettled();
  }

  /** Starts now, or when the back-off is over. */
  start(): void {
    this.supervisor.start();
  }

  /** Requests in flight fail; those not yet sent go to the new process. */
  restart(): void {
    const { lastRestart, state, supervisor } = this;
    const isJustRestarted = lastRestart && elapsedMs() - lastRestart.at < SAME_RESTART_MS && state.kind === "ready";
    if ((isJustRestarted && !this.isUsed) || (state.kind === "starting" && state === lastRestart?.state)) return;
    supervisor.stop("it was restarted");
    this.secrets = undefined;
    supervisor.resetFailures();
    this.start();
    this.lastRestart = { at: elapsedMs(), state: supervisor.state };
    // Each client of an isolated backend gets its own process, so the common one stops again once it has listed.
    if (!this.config.isolate || !this.poolContext.isShared) return;
    const { instance } = supervisor;
    const stopUnused = (): unknown => supervisor.instance === instance && this.stop("it was started only to be listed");
    this.refresh().then(stopUnused, () => {});
  }

  /** Resolves when no process of it is left and its snapshot is on disk. */
  async stop(why: string, forGood = false): Promise<void> {
    if (forGood) this.endReason = why;
    this.ended(this.supervisor.stop(why, forGood));
    await Promise.all([this.supervisor.whenClosed(), this.ownCache?.file.settled()]);
  }

  /** Takes settings that can change under a running process. */
  reconfigure(config: BackendConfig): void {
    this.config = config;
    this.announce();
  }

  /** Calls `act` only if the backend is running. */
  whileReady(act: (instance: BackendInstance) => void): void {
    const { instance, state } = this.supervisor;
    if (instance && state.kind === "ready") act(instance);
  }

  admitWaitingCalls(): void {
    if (this.supervisor.state.kind !== "ready") return;
    this.waiting.drain(({ call, proceed, fail, tool }) => this.whenReady(call, proceed, fail, tool));
  }

  waitingContexts(): RequestContext[] {
    return this.waiting.contexts();
  }

  /** Later rounds skip `restoreBackendState`, because a backend that is itself a proxy issues states like ours. */
  private sendRound(call: Call, settle: Settle): void {
    const instance = this.supervisor.instance as BackendInstance;
    this.wasReopened = false;
    instance.send(call, (outcome) => {
      this.lastActive = elapsedMs();
      if (outcome.kind !== "error" || !outcome.fault) this.supervisor.resetFailures();
      if (outcome.kind === "result") return settle(outcome);
      if (outcome.kind === "error") instance.questions.noteError(outcome.error, call.context);
      this.awaitInput(call, outcome, settle);
    });
  }

  /** Keeps the backend busy while the client answers, so that it is not stopped as idle or replaced before the next round. */
  private awaitInput(call: Call, answer: InputRequired | Failure, settle: Settle): void {
    const leave = (): void => void this.betweenRounds.delete(call);
    const resend = (next: Call): void => {
      leave();
      this.whenReady(next, () => this.sendRound(next, settle), settle);
    };
    this.betweenRounds.add(call);
    call.cancel.onCancel(leave);
    continueCall(call, this.config.name, answer, resend, (outcome) => {
      leave();
      settle(outcome);
    });
  }

  private opened(instance: BackendInstance): void {
    this.lastActive = elapsedMs();
    this.lastEra = instance.connection.era;
    const level = this.poolContext.channel?.logLevel;
    if (level) instance.wantLogs(level);
    this.announce();
    this.admitWaitingCalls();
  }

  private restoreFailure(): void {
    if (this.hasRestoredFailure || this.parent) return;
    this.hasRestoredFailure = true;
    const failure = this.supervisor.state.kind === "stopped" && this.cache.file.readFailedStart();
    if (failure) this.supervisor.restoreFailure(failure);
  }

  private ended(error: ProxyError): void {
    this.secrets = undefined;
    const outcome = faultOutcome(error);
    // When the second process fails, its waiting tool calls are routed again, and so reach the first process.
    const mayReroute = this.isSecondProcess && this.isDown;
    this.waiting.drain(({ tool, proceed, fail }) => (mayReroute && tool ? proceed() : fail(outcome)));
    this.announce();
  }

  private announce(): void {
    for (const watcher of [...this.watchers]) watcher();
  }
}
