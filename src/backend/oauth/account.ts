import { existsSync, readdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import type { BackendConfig, RemoteLaunch } from "../../config/model.ts";
import { digest } from "../../system/digest.ts";
import { explain } from "../../system/error.ts";
import { listPlatformFolders } from "../../system/folders.ts";
import { log } from "../../system/log.ts";
import { LoginFile, type LoginRecord } from "./login-file.ts";

function hashUrl(address: string): string {
  const url = URL.parse(address);
  // A secret command may stand for the whole URL.
  if (!url) return digest(address);
  url.username = url.password = url.hash = "";
  return digest(url.href);
}

/** A record that holds only notes for the next login does not count. */
function decidesAccount({ grant, isLoggedOut }: LoginRecord): boolean {
  return grant !== undefined || isLoggedOut === true;
}

/**
 * Finds the login that a remote backend uses. A backend has its own, keyed on its URL, config folder and name. Until
 * the user logs it in or out, it uses the login of its URL, which is also what `wrap` uses. That one is shared in
 * place and never copied, because a refresh token may work only once.
 */
export class BackendLogins {
  readonly ofUrl: LoginFile;
  /** The same as `ofUrl` for a backend that no config names. */
  readonly own: LoginFile;
  private readonly urlHash: string;
  /** How the paths of the logins of this URL and config folder start. */
  private readonly prefix: string;

  constructor(
    private readonly config: BackendConfig,
    { url }: RemoteLaunch,
  ) {
    this.urlHash = hashUrl(url);
    const stem = join(listPlatformFolders().data, "logins", this.urlHash);
    this.prefix = `${stem}-${digest(config.source?.dir ?? "", 16)}-`;
    this.ofUrl = new LoginFile(`${stem}.json`);
    this.own = config.source ? this.fileFor(config.name) : this.ofUrl;
  }

  /** Chosen anew for each request, so that a login or logout in another process takes effect at once. */
  get inUse(): LoginFile {
    return decidesAccount(this.own.read()) || !this.ofUrl.read().grant ? this.own : this.ofUrl;
  }

  /** The names of the config's other backends at this URL. */
  listPeers(): string[] {
    const { name, source } = this.config;
    const isPeer = ([other, url]: [string, string | undefined]): boolean =>
      other !== name && url !== undefined && hashUrl(url) === this.urlHash;
    return [...(source?.urls ?? [])].filter(isPeer).map(([other]) => other);
  }

  get isUrlLoginUsedByPeer(): boolean {
    return this.listPeers().some((name) => !decidesAccount(this.fileFor(name).read()));
  }

  /** Moves a renamed backend's login to its new name. */
  followRename(): void {
    try {
      const former = this.findFormerLogin();
      // A process that holds the lock is about to save a new refresh token under the old name.
      if (former && !existsSync(`${former.path}.lock`)) renameSync(former.path, this.own.path);
    } catch (error) {
      log.debug(`The login of a renamed backend was not moved: ${explain(error)}`);
    }
  }

  /** The login that this backend had under another name: when just one name at its URL has gone, and just this one is new. */
  findFormerLogin(): LoginFile | undefined {
    const { name, source } = this.config;
    const folder = dirname(this.prefix);
    if (!source || existsSync(this.own.path) || !existsSync(folder)) return undefined;
    const paths = readdirSync(folder).map((file) => join(folder, file));
    const related = paths.filter((path) => path.startsWith(this.prefix) && path.endsWith(".json"));
    if (related.length === 0) return undefined;
    const owned = new Set([...source.urls.keys()].map((each) => this.fileFor(each).path));
    const [orphan, ...others] = related
      .filter((path) => !owned.has(path))
      .map((path) => new LoginFile(path))
      .filter((file) => decidesAccount(file.read()));
    if (!orphan || others.length > 0) return undefined;
    const { peers = [] } = orphan.read();
    const isNew = (each: string): boolean => !peers.includes(each) && !related.includes(this.fileFor(each).path);
    return isNew(name) && !this.listPeers().some(isNew) ? orphan : undefined;
  }

  private fileFor(name: string): LoginFile {
    return new LoginFile(`${this.prefix}${digest(name, 16)}.json`);
  }
}

/** Stays the same across refreshes, and holds no secret. */
export function identifyLogin({ grant }: LoginRecord): string | undefined {
  return grant && `${grant.loggedInAt} ${grant.issuer}`;
}

/**
 * Names the account that a backend is logged in as, for keys of caches. A token refresh keeps the name, and a new login
 * or a logout changes it. Undefined for a backend that has no login or is not remote. It only reads, and never throws.
 */
export function identifyAccount(config: BackendConfig): string | undefined {
  const { launch } = config;
  if (!("url" in launch)) return undefined;
  try {
    const logins = new BackendLogins(config, launch);
    return identifyLogin((logins.findFormerLogin() ?? logins.inUse).read());
  } catch {
    // The backend's first request reports the unreadable file.
    return "unreadable";
  }
}
