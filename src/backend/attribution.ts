import type { RequestContext } from "../protocol/call.ts";
import { META } from "../protocol/eras.ts";
import { isLocal } from "../protocol/local-call.ts";
import type { Id } from "../protocol/message.ts";
import { dropMeta, setMeta } from "../protocol/meta.ts";
import { decodeString, type Members } from "../protocol/raw.ts";
import { membersOf } from "../protocol/split.ts";
import { elapsedMs } from "../system/clock.ts";
import { PRODUCT } from "../system/product.ts";
import type { Connection } from "./connection.ts";

/** How long a cancelled call is still counted as one that the backend's messages may be about. */
const AFTER_CANCEL_MS = 10_000;
/**
 * Over HTTP a message travels on one call's stream. A client that is itself this proxy may carry several people's
 * calls, so this key of `_meta` tells it when that call was only a guess.
 */
const GUESSED_KEY = "mcp-proxy/guessed";

/** Distinguishes clients. Unlike a `RequestContext`, it does not keep a request in memory. */
type ClientIdentity = Pick<RequestContext, "connection" | "session" | "clientInfo">;

/** A call that waits for its client's answer seldom sends anything, so such calls count only when there is no other. */
export function preferWorking(contexts: RequestContext[]): RequestContext[] {
  const working = contexts.filter((context) => !context.isAsked);
  return working.length > 0 ? working : contexts;
}

/** Modern clients that share a token have one session, but may still give different names. */
function looksLikeSameClient(a: ClientIdentity, b: ClientIdentity): boolean {
  return a.connection === b.connection || (a.session === b.session && a.clientInfo?.name === b.clientInfo?.name);
}

/** Finds the calls that a backend's question or notification may belong to. A legacy stdio backend names none. */
export class Attribution {
  /** The clients that have cancelled a call lately, the oldest first. */
  private readonly cancelled = new Map<object, ClientIdentity & { at: number }>();

  /** `listWaiting` gives the calls that wait for the backend to start. */
  constructor(
    private readonly connection: Connection,
    private readonly listWaiting: () => RequestContext[],
  ) {}

  noteCancellation(context: RequestContext): void {
    if (isLocal(context)) return;
    this.forgetOldCancellations();
    const { connection, session, clientInfo } = context;
    this.cancelled.delete(connection);
    this.cancelled.set(connection, { connection, session, clientInfo, at: elapsedMs() });
  }

  /** The clients' calls that are in flight or wait for the start, the newest first. */
  listRunning(): RequestContext[] {
    return [...this.connection.contexts(), ...this.listWaiting()].filter((context) => !isLocal(context)).reverse();
  }

  /**
   * The calls that a message may belong to, the newest first. All are one client's, or there are none. It also rewrites
   * the message's `_meta` for that client, which knows no tasks.
   */
  findContexts(params: Members, during: Id | undefined): RequestContext[] {
    const isGuessed = dropMeta(params, GUESSED_KEY) !== undefined;
    const taskId = decodeString(membersOf(dropMeta(params, META.relatedTask))?.get("taskId"));
    if (taskId !== undefined) {
      const task = this.connection.tasks.get(taskId);
      return task ? [task.call.context] : [];
    }
    if (during !== undefined && !isGuessed) {
      const named = this.connection.contextOf(during);
      if (!named) return [];
      if (!isLocal(named)) return [named];
    }
    return this.guessContexts(params, isGuessed);
  }

  private guessContexts(params: Members, wasGuessed: boolean): RequestContext[] {
    const running = this.listRunning();
    const likely = preferWorking(running);
    const [newest] = likely;
    if (!newest) return [];
    this.forgetOldCancellations();
    const possible: ClientIdentity[] = [...running, ...this.cancelled.values()];
    const isSameConnection = ({ connection }: ClientIdentity): boolean => connection === newest.connection;
    if (!likely.every(isSameConnection) || !possible.every((each) => looksLikeSameClient(each, newest))) return [];
    const isForProxy = newest.era === "legacy" && newest.clientInfo?.name === PRODUCT.name;
    if (isForProxy && (wasGuessed || possible.length > 1)) setMeta(params, GUESSED_KEY, "true");
    return running.filter(isSameConnection);
  }

  private forgetOldCancellations(): void {
    for (const [key, { at }] of this.cancelled) {
      if (elapsedMs() - at < AFTER_CANCEL_MS) break;
      this.cancelled.delete(key);
    }
  }
}
