import { elapsedMs, toTimerMs } from "../system/clock.ts";
import { explain, ProxyError } from "../system/error.ts";
import { log } from "../system/log.ts";
import { toOneLine } from "../system/printable.ts";
import { dropOutput } from "./advice.ts";
import type { EraSupport } from "./handshake.ts";
import { BackendInstance, type InstanceHost } from "./instance.ts";
import { type BackendState, computeBackOffMs, createInitialState, type FailedStart } from "./state.ts";

/** An instance that ran this long resets the count of failures. */
const HEALTHY_MS = 10_000;

export interface SupervisorEvents {
  /** The instance can take requests. */
  opened(instance: BackendInstance): void;
  /** No instance is coming for the requests that wait. */
  ended(error: ProxyError): void;
  starting(): void;
}

/** Keeps at most one instance of a backend: starts it within its `timeout`, ends it, and backs off when it keeps failing. */
export class Supervisor {
  state: BackendState;
  instance: BackendInstance | undefined;
  /** The latest failure, kept after a recovery. */
  lastError: FailedStart | undefined;
  private readonly closing = new Set<Promise<void>>();
  private failures = 0;
  private failedStart = false;
  private retryAt = 0;
  /** Times the back-off while there is no instance, and the start timeout while there is one. */
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly host: InstanceHost,
    private readonly events: SupervisorEvents,
  ) {
    this.state = createInitialState(host.config);
  }

  get backOffLeftMs(): number {
    return this.retryAt - elapsedMs();
  }

  /** True when a request would only wait for a failure. */
  get isDown(): boolean {
    const { kind } = this.state;
    return kind === "disabled" || (kind !== "ready" && (this.failedStart || this.backOffLeftMs > 0));
  }

  /** Starts now, or when the back-off is over. */
  start(): void {
    if (this.instance || this.timer || this.state.kind === "disabled") return;
    if (this.backOffLeftMs > 0) this.timer = setTimeout(() => this.launch(), this.backOffLeftMs);
    else this.launch();
  }

  /** Shows the failure that an earlier proxy recorded, until the next start. It causes no back-off. */
  restoreFailure({ at, code, reason, error }: FailedStart): void {
    if (this.state.kind !== "stopped") return;
    this.state = { kind: "failed", code, reason, error };
    this.lastError = { at, code, reason, error };
  }

  /** Lets the next start happen at once. The failures still count towards later back-offs. */
  skipBackOff(): void {
    this.retryAt = 0;
    if (!this.instance) this.clearTimer();
  }

  /** The backend has shown that it works, or the user has asked for another try. */
  resetFailures(): void {
    this.failures = this.retryAt = 0;
  }

  /** Fails the requests in flight, and leaves those that wait alone. Returns their error. */
  stop(why: string, forGood = false): ProxyError {
    const error = new ProxyError("lost", `Backend "${this.host.config.name}" was stopped: ${why}.`);
    if (this.instance) this.host.output.note(`stopped: ${why}`);
    const state: BackendState = this.instance ? { kind: "stopped" } : this.state;
    // The state comes first, since the callbacks of the failed requests may ask for a start.
    this.state = forGood ? { kind: "disabled" } : state;
    this.endInstance(error);
    return error;
  }

  /** Resolves when the instances that have been ended so far have left no process. */
  async whenClosed(): Promise<void> {
    await Promise.all(this.closing);
  }

  private launch(assumed: EraSupport = {}): void {
    const { host } = this;
    const instance: BackendInstance = new BackendInstance(host, (error) => this.lost(instance, error));
    this.instance = instance;
    this.clearTimer();
    const open = (): void => {
      if (instance !== this.instance) return;
      this.timer = setTimeout(() => this.timedOut(instance), toTimerMs(host.config.timeout));
      instance.open(assumed).then(
        (isReady) => (isReady ? this.opened(instance) : this.relaunch(instance)),
        (error) => this.lost(instance, error),
      );
    };
    const prepare = (): void => {
      if (!host.config.secretCommands || host.secrets) return open();
      this.fetchSecrets(instance).then(open, (error) => this.lost(instance, error));
    };
    // The last process may still hold a port or a lock that this one needs.
    if (this.closing.size > 0 && host.config.launch.type === "stdio") void this.whenClosed().then(prepare);
    else prepare();
    this.state = { kind: "starting", since: Date.now() };
    this.events.starting();
  }

  /** Replaces an instance whose handshake showed that another era should be tried first. */
  private relaunch(instance: BackendInstance, assumed?: EraSupport): void {
    if (instance !== this.instance) return;
    this.endInstance(new ProxyError("lost", "It is opened again in another protocol era."));
    this.launch(assumed);
  }

  /** Runs before the start timeout begins, because a person may take long to unlock a vault. */
  private async fetchSecrets(instance: BackendInstance): Promise<void> {
    const { CommandSecrets } = await import("./command-secrets.ts");
    if (instance !== this.instance) return;
    const secrets = await CommandSecrets.open(this.host.config);
    if (instance === this.instance) this.host.secrets = secrets;
  }

  private opened(instance: BackendInstance): void {
    if (instance !== this.instance) return;
    const { cache, config } = this.host;
    this.clearTimer();
    this.failedStart = false;
    this.state = { kind: "ready", since: Date.now(), pid: instance.connection.pid };
    this.events.opened(instance);
    cache.file.recordStart();
    log.debug(`Backend "${config.name}" is ready, in the ${instance.connection.era} era.`);
  }

  private timedOut(instance: BackendInstance): void {
    const { output, config } = this.host;
    instance.connection.logUnfinishedLine();
    const hint = output.explain(true);
    this.lost(instance, new ProxyError("timeout", `it was not ready within ${config.timeout} s`, { hint }));
  }

  private lost(instance: BackendInstance, cause: unknown): void {
    if (instance !== this.instance) return;
    const { config, output, cache, subscribers } = this.host;
    const reason = cause instanceof ProxyError ? cause : new ProxyError("unavailable", explain(cause));
    const { code, message, hint } = reason;
    if (code === "lost" && instance.mayHaveDiedOfProbe)
      return this.relaunch(instance, { modern: false, legacy: undefined });
    const { state } = this;
    const isSubscribed = subscribers.uris().length > 0;
    this.failedStart = state.kind !== "ready";
    if (state.kind === "ready" && Date.now() - state.since > HEALTHY_MS) this.failures = 0;
    // The first call after a login must work at once.
    this.retryAt = elapsedMs() + computeBackOffMs(code === "login" && !isSubscribed ? 0 : ++this.failures);
    const what = this.failedStart ? `failed to start (${config.display})` : "stopped";
    const sentence = `Backend "${config.name}" ${what}: ${message.replace(/\.?$/, ".")}`;
    const error = new ProxyError(code, sentence, { hint, cause });
    const failure = { code, reason: toOneLine(message), error: explain(error) };
    // Retries of a start that never works would fill the client's log.
    const isRepeat = this.failures > 1 && this.failedStart && this.lastError?.error === failure.error;
    log[isRepeat ? "debug" : "warn"](failure.error);
    output.note(`${what}: ${message}\n${dropOutput(hint)}`.trim());
    if (this.failedStart && !this.host.isSecondProcess) cache.file.recordStart({ ...failure, at: Date.now() });
    this.lastError = { at: Date.now(), ...failure };
    this.state = { kind: "failed", ...failure };
    this.endInstance(error);
    this.events.ended(error);
    // A backend with subscribers is restarted now, since they make no call that would start it.
    if (isSubscribed) this.start();
  }

  private endInstance(why: ProxyError): void {
    const { instance } = this;
    this.instance = undefined;
    this.clearTimer();
    if (!instance) return;
    const closed: Promise<void> = instance.close(why).finally(() => this.closing.delete(closed));
    this.closing.add(closed);
  }

  private clearTimer(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }
}
