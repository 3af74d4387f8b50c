import { readFileSync, rmSync, statSync } from "node:fs";
import type {
  AuthorizationServerMetadata,
  OAuthClientInformationMixed,
  OAuthTokens,
} from "@modelcontextprotocol/client";
import { errnoOf, explain, ProxyError } from "../../system/error.ts";
import { log } from "../../system/log.ts";
import { registerSecret } from "../../system/secrets.ts";
import { formatVersioned, parseVersioned } from "../../system/versioned-file.ts";
import type { Challenge } from "./challenge.ts";

const FORMAT_VERSION = 1;
/** Long enough for another process to finish a refresh that times out. */
const LOCK_WAIT_MS = 45_000;
const REFRESH_AHEAD_MS = 30_000;

export interface LoginTokens {
  access: string;
  refresh?: string;
  /** Shortly before the access token expires, in milliseconds since 1970. */
  refreshAt?: number;
}

/** What one authorization server issued for one backend. It is never sent to another server. */
export interface Grant {
  issuer: string;
  metadata?: AuthorizationServerMetadata;
  resource: string;
  /** A secret from the config is not copied here. */
  client: OAuthClientInformationMixed;
  clientSource: "config" | "metadataUrl" | "registration";
  scope?: string;
  tokens?: LoginTokens;
  /** Set when offline access brought no refresh token, so that the next login asks for the user's consent to it. */
  needsConsent?: boolean;
  /** Tells a new login from a refresh. */
  loggedInAt?: number;
}

export interface LoginRecord {
  grant?: Grant;
  /** Keeps a backend that was logged out from using the login of its URL. */
  isLoggedOut?: boolean;
  /** The other backends at this URL when the record was written. None of them can be this one renamed. */
  peers?: string[];
  /** From the backend's last 401, since a server may challenge only some calls. */
  challenge?: Challenge;
  /** The scopes that calls were refused for. */
  stepUp?: string;
  /** Set from the start of a login until it succeeds. The next one registers anew, in case the server forgot our client. */
  isUnfinished?: boolean;
}

export function toTokens({ access_token, refresh_token, expires_in }: OAuthTokens): LoginTokens {
  const lifetime = (expires_in ?? 0) * 1000;
  const refreshAt = lifetime > 0 ? Date.now() + lifetime - Math.min(REFRESH_AHEAD_MS, lifetime / 10) : undefined;
  return { access: access_token, refresh: refresh_token, refreshAt };
}

function registerSecrets({ grant }: LoginRecord): void {
  for (const secret of [grant?.tokens?.access, grant?.tokens?.refresh, grant?.client.client_secret]) {
    if (secret) registerSecret(secret);
  }
}

const SAVE_AGAIN_MS = 2000;
/** Records that could not be written, by path. Each is used in place of its file until another process changes the file. */
const unsaved = new Map<string, { stamp: string | undefined; record: LoginRecord }>();

/** The private file that holds one login. */
export class LoginFile {
  private stamp: string | undefined;
  private record: LoginRecord = {};

  constructor(readonly path: string) {}

  /** Costs one `stat` while the file is unchanged. */
  read(): LoginRecord {
    const stamp = this.readStamp();
    if (stamp !== this.stamp) this.record = stamp === undefined ? {} : this.load();
    this.stamp = stamp;
    return this.findUnsaved() ?? this.record;
  }

  /**
   * Reads the file afresh and replaces it, while no other process can. An undefined record removes it. With `mustKeep`, as
   * when the old refresh token is spent, a record that cannot be written is used from memory until it can.
   */
  async update(
    change: (record: LoginRecord) => Promise<LoginRecord | undefined> | LoginRecord,
    mustKeep = false,
  ): Promise<LoginRecord> {
    const { withLock, writeAtomically } = await import("../../system/write-file.ts");
    const work = async (): Promise<LoginRecord> => {
      const held = this.findUnsaved();
      const before = held ?? this.load();
      const after = await change(before);
      if (after === undefined) rmSync(this.path, { force: true });
      else if (after !== before || held) {
        registerSecrets(after);
        const text = formatVersioned(FORMAT_VERSION, after);
        await writeAtomically(this.path, text).catch((error) =>
          mustKeep ? this.keepUnsaved(after, error) : Promise.reject(error),
        );
      }
      return after ?? {};
    };
    return withLock(this.path, work, LOCK_WAIT_MS);
  }

  private findUnsaved(): LoginRecord | undefined {
    const entry = unsaved.get(this.path);
    return entry && entry.stamp === this.readStamp() ? entry.record : undefined;
  }

  private keepUnsaved(record: LoginRecord, error: unknown): void {
    const isFirst = !unsaved.has(this.path);
    unsaved.set(this.path, { stamp: this.readStamp(), record });
    if (!isFirst) return;
    log.warn(`The renewed login is kept in memory until it can be saved. ${explain(error)}`);
    const timer = setInterval(() => {
      if (this.findUnsaved()) return void this.update((same) => same).catch(() => {});
      unsaved.delete(this.path);
      clearInterval(timer);
    }, SAVE_AGAIN_MS).unref();
  }

  private readStamp(): string | undefined {
    try {
      const stats = statSync(this.path, { throwIfNoEntry: false });
      return stats && `${stats.ino} ${stats.ctimeMs} ${stats.size}`;
    } catch {
      // A backend that needs no login must work even where the data folder is out of reach.
      return undefined;
    }
  }

  private load(): LoginRecord {
    let text: string;
    try {
      text = readFileSync(this.path, "utf8");
    } catch (cause) {
      if (errnoOf(cause) === "ENOENT") return {};
      throw new ProxyError("config", `Cannot read ${this.path}: ${explain(cause)}`, { cause });
    }
    const record: LoginRecord | undefined = parseVersioned(this.path, text, FORMAT_VERSION);
    if (!record) {
      log.warn(`${this.path} is damaged and is ignored until the next login replaces it.`);
      return { isLoggedOut: true };
    }
    registerSecrets(record);
    return record;
  }
}
