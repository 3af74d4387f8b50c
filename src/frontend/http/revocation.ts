import type { ServiceState } from "./context.ts";
import { ACCESS_ENDED, type Credential, isStillAllowed } from "./credential.ts";
import { HttpSession } from "./http-session.ts";
import { ModernReply } from "./reply.ts";
import type { ResponseStream } from "./response-stream.ts";
import type { Sessions } from "./sessions.ts";

const CHECK_MS = 200;
/**
 * Many clients renew a token only when they reopen the GET stream or subscription that ended with it. Their calls go on
 * if the new token comes within this time of the old one's expiry.
 */
const RENEWAL_MS = 1500;

function isAwaitingRenewal({ expiresAt }: Credential, now: number): boolean {
  return now > expiresAt - CHECK_MS && now < expiresAt + RENEWAL_MS;
}

function reviewSession(session: HttpSession, sessions: Sessions, now: number): void {
  if (isStillAllowed(session)) return;
  const { credential, isSse } = session;
  const hasLostAccess = credential.holder.isRemoved || credential.currentGroups() !== undefined;
  // An HTTP+SSE session cannot outlive its stream.
  if (hasLostAccess || isSse) sessions.end(session, ACCESS_ENDED);
  // A call that waits for an answer cannot go on without a valid token, and people can take minutes to answer.
  else if (!isAwaitingRenewal(credential, now)) session.connection.abort(ACCESS_ENDED, (call) => !call.isAsked);
}

/** A modern call has no session to bring it a renewed token, so once its own has expired it rests on the person's newest. */
function followRenewal(own: Credential, now: number): Credential {
  const newest = own.holder.credential ?? own;
  return now >= own.expiresAt && newest.expiresAt > own.expiresAt ? newest : own;
}

function reviewStream(stream: ResponseStream, now: number): void {
  const { admission } = stream;
  if (stream.isOver || isStillAllowed(admission)) return;
  const isModernCall = stream instanceof ModernReply && stream.isAwaited;
  const credential = isModernCall ? followRenewal(admission.credential, now) : admission.credential;
  if (isStillAllowed({ credential, mcpPath: admission.mcpPath })) return;
  const mayBeRenewed = isModernCall || admission instanceof HttpSession;
  if (!(mayBeRenewed && isAwaitingRenewal(credential, now))) stream.revoke();
}

/** Applies removals, lost groups and expiry to the sessions and responses that are open. */
export function watchRevocations({ sessions, responses }: ServiceState): void {
  setInterval(() => {
    const now = Date.now();
    // Sessions come first, so that their calls' errors are written before the streams end.
    for (const session of sessions) reviewSession(session, sessions, now);
    for (const stream of responses.streams) reviewStream(stream, now);
  }, CHECK_MS).unref();
}
