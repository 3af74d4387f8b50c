import { elapsedMs } from "../../system/clock.ts";
import { log } from "../../system/log.ts";
import { ACCESS_ENDED, isStillAllowed, MAX_REQUESTS_PER_PERSON, type TokenHolder } from "./credential.ts";
import { HttpSession, type SessionRequest } from "./http-session.ts";
import { refuse, refuseTooManyRequests, refuseWhileDraining } from "./refuse.ts";
import type { ServiceSettings } from "./settings.ts";
import { createToken } from "./tokens.ts";

/** When there is no room, a session that has been silent this long counts as abandoned. */
const SILENT_MS = 60_000;
const SWEEP_MS = 10_000;
const MAX_PER_PERSON = 100;
const PATH_CLOSED = "The request was cancelled, because its path is no longer served. It may have run.";

/** The legacy sessions of a service. Their number is bounded, and idle ones expire. */
export class Sessions {
  private readonly byId = new Map<string, { session: HttpSession; end(): void }>();
  private readonly byHolder = new WeakMap<TokenHolder, Set<HttpSession>>();

  constructor(private readonly settings: ServiceSettings) {
    setInterval(() => this.expire(settings.sessionMs), Math.min(SWEEP_MS, settings.sessionMs / 2)).unref();
  }

  get size(): number {
    return this.byId.size;
  }

  *[Symbol.iterator](): Iterator<HttpSession> {
    for (const { session } of this.byId.values()) yield session;
  }

  /** Starts a session, or refuses the request and gives undefined. */
  open(context: SessionRequest, isSse: boolean): HttpSession | undefined {
    const { replica } = this.settings;
    const { res, mcpPath, service } = context;
    const { holder } = context.credential;
    if (service.isDraining) return void refuseWhileDraining(res);
    const own = this.byHolder.get(holder) ?? new Set();
    const refusal = this.makeRoom(holder, own);
    if (refusal) {
      log.debug(refusal);
      return void refuse(res.setHeader("Retry-After", "30"), 429, refusal);
    }
    const id = replica ? `${replica}.${createToken()}` : createToken();
    const session = new HttpSession(id, context, isSse);
    const loseMcpPath = (): void => this.end(session, PATH_CLOSED);
    const end = (): void => {
      this.byId.delete(id);
      own.delete(session);
      mcpPath.onClose.delete(loseMcpPath);
      session.close();
    };
    this.byId.set(id, { session, end });
    this.byHolder.set(holder, own.add(session));
    mcpPath.onClose.add(loseMcpPath);
    return session;
  }

  /** Finds a session, or refuses the request and gives undefined. Another holder's or path's session is not found. */
  resume(id: string, { res, credential, mcpPath }: SessionRequest, isSse: boolean): HttpSession | undefined {
    const session = this.byId.get(id)?.session;
    const isOwn = session?.credential.holder === credential.holder;
    if (isOwn && session.mcpPath.name === mcpPath.name && session.isSse === isSse) {
      if (session.mcpPath.runtime !== mcpPath.runtime)
        return void refuse(res, 404, "Session not found: it was opened with other upstream keys. Initialize again.");
      if (isStillAllowed({ credential, mcpPath: session.mcpPath })) return session.touch(credential);
      this.end(session, ACCESS_ENDED);
    }
    return void refuse(res, 404, "Session not found: it has ended or expired. Initialize again.");
  }

  /** Refuses a new request in a session and returns false, if the service is stopping or the person has too many open. */
  admitRequest({ res, credential: { holder }, service }: SessionRequest): boolean {
    let open = 0;
    if (holder.kind === "person")
      for (const { connection } of this.byHolder.get(holder) ?? []) open += connection.inFlight.size;
    if (service.isDraining) refuseWhileDraining(res);
    else if (open >= MAX_REQUESTS_PER_PERSON) refuseTooManyRequests(res);
    else return true;
    return false;
  }

  /** Unless the client has gone, its calls need a `reason`: it would wait for their answers even after their streams end. */
  end({ id, connection }: HttpSession, reason?: string): void {
    if (reason) connection.abort(reason);
    this.byId.get(id)?.end();
  }

  /** Returns the reason if there is no room for another session of this holder's. */
  private makeRoom(holder: TokenHolder, own: Set<HttpSession>): string | undefined {
    const { maxSessions } = this.settings;
    const maxOwn = holder.kind === "person" ? Math.min(MAX_PER_PERSON, Math.ceil(maxSessions / 4)) : undefined;
    if (maxOwn !== undefined && own.size >= maxOwn && !this.endLongestSilent(own, 0))
      return `One person can have ${maxOwn} sessions open. Close a client, then try again.`;
    if (this.size >= maxSessions && !this.endLongestSilent(this, SILENT_MS))
      return `The service has its limit of ${maxSessions} sessions open (MCP_PROXY_MAX_SESSIONS).`;
    return undefined;
  }

  private expire(afterMs: number): void {
    const limit = elapsedMs() - afterMs;
    for (const session of this) if (!session.isConnected && session.lastSeen < limit) this.end(session);
  }

  private endLongestSilent(sessions: Iterable<HttpSession>, silentMs: number): boolean {
    let oldest: HttpSession | undefined;
    const limit = elapsedMs() - silentMs;
    for (const session of sessions)
      if (!session.isConnected && session.lastSeen < (oldest?.lastSeen ?? limit)) oldest = session;
    if (oldest) this.end(oldest);
    return oldest !== undefined;
  }
}
