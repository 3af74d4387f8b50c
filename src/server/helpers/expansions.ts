import { join } from "node:path";
import type { ClientSession } from "../../protocol/call.ts";
import { ProxyError } from "../../system/error.ts";
import { locateDataFolder } from "../../system/folders.ts";
import { didYouMean } from "../../system/nearest.ts";
import { redact } from "../../system/secrets.ts";
import { StoredFile } from "../../system/stored-file.ts";

const MAX_SESSIONS = 1000;

function isNames(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((name) => typeof name === "string");
}

/** The tools that each client has expanded: a set of its own, or a named session that is kept on disk. */
export class Expansions {
  /** Each client's named session, or its expanded tools if it is in none. */
  private readonly byClient = new WeakMap<ClientSession, string | string[]>();
  private readonly file: StoredFile<string[]>;
  /** The prefix of each key. A session holds tool names, which mean something only in the groups that it was made in. */
  private readonly scope: string;
  private stopWatching: (() => void) | undefined;

  constructor(
    configDir: string,
    groupNames: string[],
    private readonly changed: () => void,
  ) {
    this.file = new StoredFile(join(locateDataFolder(configDir), "sessions.json"), isNames);
    this.scope = JSON.stringify(groupNames);
  }

  /** The same array for as long as it is unchanged. */
  of(client: ClientSession): readonly string[] | undefined {
    const held = this.byClient.get(client);
    return typeof held === "string" ? this.file.read().get(this.scope + held) : held;
  }

  sessionOf(client: ClientSession): string | undefined {
    const held = this.byClient.get(client);
    return typeof held === "string" && this.of(client) ? held : undefined;
  }

  sessions(): string[] {
    const keys = [...this.file.read().keys()].filter((key) => key.startsWith(this.scope));
    return keys.map((key) => key.slice(this.scope.length));
  }

  async set(client: ClientSession, tool: string, isExpanded: boolean): Promise<void> {
    const change = (names: readonly string[] = []): string[] => [
      ...names.filter((name) => name !== tool),
      ...(isExpanded ? [tool] : []),
    ];
    const session = this.sessionOf(client);
    if (session === undefined) this.byClient.set(client, change(this.of(client)));
    else await this.file.update((all) => all.set(this.scope + session, change(all.get(this.scope + session))));
    this.changed();
  }

  /** The new session takes over expansions that belong to no session yet. */
  async create(client: ClientSession, name: string): Promise<void> {
    if (redact(name) !== name) throw new ProxyError("refused", "That name holds a secret, so it is not stored.");
    const held = this.byClient.get(client);
    await this.file.update((all) => {
      if (all.has(this.scope + name))
        throw new ProxyError("refused", `The session "${name}" exists already; set_session switches to it.`);
      if (all.size >= MAX_SESSIONS) throw new ProxyError("limit", `There are ${MAX_SESSIONS} sessions; delete some.`);
      all.set(this.scope + name, Array.isArray(held) ? held : []);
    });
    this.enter(client, name);
  }

  enter(client: ClientSession, name: string): void {
    this.require(name);
    this.byClient.set(client, name);
    this.stopWatching ??= this.file.watch(this.changed);
    this.changed();
  }

  async delete(name: string): Promise<void> {
    this.require(name);
    await this.file.update((all) => all.delete(this.scope + name));
    this.changed();
  }

  close(): void {
    this.stopWatching?.();
  }

  private require(name: string): void {
    const known = this.sessions();
    if (known.includes(name)) return;
    const hint = didYouMean(name, known) || ` The sessions are: ${known.slice(0, 50).join(", ") || "none"}.`;
    throw new ProxyError("refused", `Unknown session: ${name.slice(0, 200)}.${hint}`);
  }
}
