import type { Caller, ClientSession } from "../../protocol/call.ts";
import { log } from "../../system/log.ts";

/** The holder of a token. Modern clients have no sessions, so this is the session of all their requests. */
export class TokenHolder implements ClientSession {
  readonly channel = undefined;
  readonly onClose = new Set<() => void>();
  openResponses = 0;
  /** Set when a response closes, and cleared by the idle sweep. It spares each call a read of the clock. */
  wasActive = true;
  /** True once a person has been taken out of users.json. */
  isRemoved = false;
  /** A person's newest token. */
  credential: Credential | undefined;

  /** `main` holds the service's own token, and `group` a token that is derived from it. */
  constructor(
    readonly kind: "main" | "group" | "person",
    readonly caller: Caller,
  ) {}
}

/** A token that has been verified. A person can have several at once, as when one has been renewed. */
export interface Credential {
  readonly holder: TokenHolder;
  /** In milliseconds since 1970, or infinite. */
  readonly expiresAt: number;
  /** For an identity provider's token: the resources that it was issued for. */
  readonly audiences?: readonly string[];
  /** The served groups that the token opens now, in the served order. Undefined while it is not valid. */
  currentGroups(): readonly string[] | undefined;
}

/** A token, and the path at which it was accepted. */
export interface Admission {
  readonly credential: Credential;
  readonly mcpPath: { readonly groupNames: readonly string[] };
}

/** True while the token is valid and has every group that is served at the path. */
export function isStillAllowed({ credential, mcpPath: { groupNames } }: Admission): boolean {
  const groups = credential.currentGroups();
  return groups === groupNames || (groups !== undefined && groupNames.every((name) => groups.includes(name)));
}

/** Says why a token gives no credential. Anyone can send one, so this shows only in the debug log. */
export function logRefusal(reason: string): undefined {
  log.debug(`A token was refused: ${reason}.`);
}

/** Bounds one person's open responses, and also the calls in their sessions, which can outlive a response. */
export const MAX_REQUESTS_PER_PERSON = 1000;

export const ACCESS_ENDED =
  "The request was cancelled, because its token has expired or no longer gives this access. It may have run.";
