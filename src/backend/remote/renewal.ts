import type { BackendConfig } from "../../config/model.ts";
import { formatNotification } from "../../protocol/message.ts";
import { readError } from "../../protocol/outcome.ts";
import { explain, ProxyError } from "../../system/error.ts";
import { log } from "../../system/log.ts";
import type { Exchanges } from "./exchanges.ts";
import { backOff, type RemoteExchange, type RemoteSession, STEADY_MS, TOLERATED_FAILURES } from "./session.ts";

const INITIALIZED = "notifications/initialized";

/** No new session could be opened, and a login alone would not help. */
export class RenewalError extends ProxyError {
  constructor(cause: unknown) {
    const { message, hint } = cause as ProxyError;
    super("unavailable", `The session was lost and no new one opened. ${message}`, { cause, hint });
  }
}

interface RenewalHost {
  /** A fresh session on the transport in use. */
  create(): RemoteSession;
  adopt(session: RemoteSession): void;
  /** Renewing in the background keeps failing, so the transport must close. */
  giveUp(error: ProxyError): void;
}

/** Replaces a lost session by replaying the handshake. All who wait share one attempt. */
export class SessionRenewal {
  private readonly lostSessions = new WeakSet<RemoteSession>();
  private readonly stopping = new AbortController();
  private handshake: Pick<RemoteExchange, "message" | "envelope"> | undefined;
  private attempt: Promise<void> | undefined;
  private candidate: RemoteSession | undefined;
  /** The lost session that nothing has replaced yet. */
  private outdated: RemoteSession | undefined;
  private renewedAt = 0;
  private failures = 0;

  constructor(
    private readonly config: BackendConfig,
    private readonly exchanges: Exchanges,
    private readonly host: RenewalHost,
  ) {}

  remember({ message, envelope }: RemoteExchange): void {
    this.handshake = { message, envelope };
  }

  markLost(session: RemoteSession): void {
    this.lostSessions.add(session);
    session.closeStream();
  }

  isLost(session: RemoteSession | undefined): boolean {
    return session !== undefined && this.lostSessions.has(session);
  }

  replace(): Promise<void> {
    this.attempt ??= this.repeatHandshake().finally(() => {
      this.attempt = undefined;
    });
    return this.attempt;
  }

  /** Renews in the background, so that notifications resume without waiting for the next request. */
  async keepTrying(session: RemoteSession): Promise<void> {
    if (this.outdated === session) return;
    this.outdated = session;
    if (Date.now() - this.renewedAt > STEADY_MS) this.failures = 0;
    while (await backOff(this.failures++, this.stopping.signal)) {
      if (this.outdated !== session) return;
      await this.replace().catch((error) => {
        log.debug(`${this.config.name}: ${explain(error)}`);
        if (error instanceof RenewalError && this.failures > TOLERATED_FAILURES) this.host.giveUp(error);
      });
    }
  }

  stop(): void {
    this.stopping.abort();
    this.candidate?.closeStream();
  }

  private async repeatHandshake(): Promise<void> {
    const { config, exchanges, handshake, stopping } = this;
    const session = this.host.create();
    this.candidate = session;
    try {
      stopping.signal.throwIfAborted();
      const answer = handshake && (await exchanges.ask(session, handshake, config.timeout));
      if (answer?.kind !== "result") {
        throw new ProxyError("rejected", answer?.kind === "error" ? readError(answer.error).message : "No answer.");
      }
      await exchanges.ask(
        session,
        { message: formatNotification(INITIALIZED), envelope: { era: "legacy", method: INITIALIZED } },
        config.timeout,
      );
      stopping.signal.throwIfAborted();
      if (this.isLost(session)) throw new Error("It ended at once.");
    } catch (cause) {
      session.closeStream();
      // A login can be awaited on this transport. A key from a secret command is read again only by a new start.
      const awaitsLogin = cause instanceof ProxyError && cause.code === "login" && !config.secretCommands;
      throw awaitsLogin ? cause : new RenewalError(cause);
    }
    log.info(`${config.name}: opened a new session in place of a lost one`);
    this.outdated = undefined;
    this.renewedAt = Date.now();
    this.host.adopt(session);
  }
}
