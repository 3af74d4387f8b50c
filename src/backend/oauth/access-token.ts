import { setTimeout as sleep } from "node:timers/promises";
import { quote } from "shlex";
import { isSecretName } from "../../config/credentials.ts";
import type { BackendConfig, RemoteLaunch } from "../../config/model.ts";
import { explain, ProxyError } from "../../system/error.ts";
import { locateConfigFolder } from "../../system/folders.ts";
import { toCanonicalJson } from "../../system/json.ts";
import { log } from "../../system/log.ts";
import { toOneLine } from "../../system/printable.ts";
import { requireRemoteLaunch } from "../http/address.ts";
import { BackendLogins, identifyLogin } from "./account.ts";
import { joinScopes, readChallenge, wantsMoreScope } from "./challenge.ts";
import type { LoginRecord } from "./login-file.ts";

/** After an early refresh fails, the current token is used for this long before the next try. */
const RETRY_MS = 10_000;
const SETTLE_MS = 3000;
/** The login file is polled, because its folder may not exist yet and a check costs only a `stat` or two. */
const POLL_MS = 500;

/** A login belongs to its config folder, so the command names any but the default one. */
function formatLoginCommand({ name, display, source }: BackendConfig): string {
  const isDefault = !source || source.dir === locateConfigFolder(undefined, {});
  const folder = isDefault ? "" : ` ${source.isProject ? "--project-dir" : "--config-dir"} ${quote(source.dir)}`;
  return `\`mcp-proxy login ${quote(source ? name : display)}${folder}\``;
}

/** The access token of a running backend. It refreshes, but never starts a login. */
export class AccessTokenSource {
  private readonly logins: BackendLogins;
  private refreshing: Promise<string | undefined> | undefined;
  private nextEarlyTry = 0;

  constructor(
    private readonly config: BackendConfig,
    private readonly launch: RemoteLaunch,
  ) {
    this.logins = new BackendLogins(config, launch);
    this.logins.followRename();
  }

  get account(): string | undefined {
    return identifyLogin(this.logins.inUse.read());
  }

  readStoredToken(): string | undefined {
    return this.logins.inUse.read().grant?.tokens?.access;
  }

  /** The stored token, refreshed first if it is about to expire. */
  async getToken(): Promise<string | undefined> {
    const tokens = this.logins.inUse.read().grant?.tokens;
    if (!tokens?.refresh || Date.now() < Math.max(tokens.refreshAt ?? Infinity, this.nextEarlyTry))
      return tokens?.access;
    try {
      return await this.refresh(tokens.access);
    } catch (error) {
      log.debug(`${this.config.name}: ${explain(error)}`);
      this.nextEarlyTry = Date.now() + RETRY_MS;
      return tokens.access;
    }
  }

  /** A token to try in place of one that the backend refused, if one can be had without the user. */
  async replace(refused: string | undefined, challenge: string): Promise<string | undefined> {
    const tokens = this.logins.inUse.read().grant?.tokens;
    if (tokens?.access !== refused) return tokens?.access;
    // A refresh cannot widen the scope.
    return tokens?.refresh && !wantsMoreScope(challenge) ? this.refresh(tokens.access) : undefined;
  }

  /** Stores what the challenge asks for, for the next login. Returns the error that names the command to run. */
  async askForLogin(header: string): Promise<ProxyError> {
    const { scope, resourceMetadataUrl } = readChallenge(header);
    const isStepUp = wantsMoreScope(header);
    const addChallenge = (record: LoginRecord): LoginRecord => ({
      ...record,
      stepUp: isStepUp ? joinScopes(record.stepUp, scope) : record.stepUp,
      challenge: {
        scope: isStepUp ? record.challenge?.scope : joinScopes(record.challenge?.scope, scope),
        resourceMetadataUrl: resourceMetadataUrl ?? record.challenge?.resourceMetadataUrl,
      },
    });
    const file = this.logins.inUse;
    const known = file.read();
    if (toCanonicalJson(addChallenge(known)) !== toCanonicalJson(known)) {
      await file.update(addChallenge).catch((error) => log.warn(explain(error)));
    }
    const command = formatLoginCommand(this.config);
    if (isStepUp) {
      const message = `The server wants more access than the login grants${scope ? ` (scope: ${toOneLine(scope)})` : ""}.`;
      return new ProxyError("login", message, { hint: `Run ${command}, which will now ask for it, and try again.` });
    }
    const mayTakeKey = !known.grant && !resourceMetadataUrl;
    if (mayTakeKey && Object.keys(this.launch.headers).some(isSecretName)) {
      const hint = `Check the key in this backend's "headers". If the server takes a login instead, run ${command}.`;
      return new ProxyError("login", "The server refused the key (HTTP 401).", { hint });
    }
    if (Date.now() < (known.grant?.tokens?.refreshAt ?? 0)) {
      const hint = `Run ${command} in case it was revoked. If a new login is refused too, the server does not take what its issuer gives, and its log may say why.`;
      return new ProxyError("login", "The server refuses the login's token, which has not expired.", { hint });
    }
    const message = known.grant ? "The login has expired or was revoked." : "The server wants a login (HTTP 401).";
    const orKey = mayTakeKey ? ' If it takes an API key instead, put that in "headers".' : "";
    return new ProxyError("login", message, { hint: `Run ${command} and try again.${orKey}` });
  }

  /** Waits a little for a refresh under way: the old token may be spent, and the new one not yet saved. */
  async awaitRefresh(): Promise<void> {
    if (!this.refreshing) return;
    await Promise.race([this.refreshing.catch(() => {}), sleep(SETTLE_MS, undefined, { ref: false })]);
  }

  private refresh(stale: string): Promise<string | undefined> {
    this.refreshing ??= import("./refresh.ts")
      .then(({ refreshLogin }) => refreshLogin(this.logins.inUse, this.launch, stale))
      .finally(() => {
        this.refreshing = undefined;
      });
    return this.refreshing;
  }
}

/** Resolves with true once the user has logged in to the backend, or with false when that is no longer wanted. */
export async function waitForLogin(config: BackendConfig, isWanted: () => boolean): Promise<boolean> {
  const logins = new BackendLogins(config, requireRemoteLaunch(config));
  const refused = logins.inUse.read().grant;
  while (await sleep(POLL_MS, true, { ref: false }).then(isWanted)) {
    const { grant } = logins.inUse.read();
    if (grant?.tokens && grant.loggedInAt !== refused?.loggedInAt) return true;
  }
  return false;
}
