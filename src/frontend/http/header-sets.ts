// `${header:…}` gives each caller a backend of their own. All callers who send the same values share a runtime, and no
// one else reaches it, so its lists, instructions and subscriptions are theirs alone.

import type { ServerResponse } from "node:http";
import { fillHeaders, type HeaderValues, isValidValue } from "../../config/caller-headers.ts";
import { hasKeyShape } from "../../config/credentials.ts";
import type { Config } from "../../config/model.ts";
import type { Caller } from "../../protocol/call.ts";
import { Runtime } from "../../server/runtime.ts";
import { elapsedMs } from "../../system/clock.ts";
import { explain } from "../../system/error.ts";
import { log } from "../../system/log.ts";
import { type CallerSecret, registerCallerSecret } from "../../system/secrets.ts";
import type { TokenHolder } from "./credential.ts";
import type { McpPaths } from "./mcp-paths.ts";
import { refuse } from "./refuse.ts";

/** Longer than a call is held for a client's answer. */
const UNUSED_MS = 15 * 60_000;
const SWEEP_MS = 30_000;
/** How long a closed set's values are still masked, because a process that is stopping may print its key. */
const FORGET_MS = 30_000;
/** With a low limit on sets, one person may still have this many busy. */
const MIN_SETS_PER_PERSON = 10;

/** The service as it is for callers who send one set of header values. */
class HeaderSet {
  readonly runtime: Runtime;
  lastUsed = elapsedMs();
  private openResponses = 0;
  /** The copy of each set of paths that has been used with these values. */
  private readonly copies = new Map<McpPaths, McpPaths>();
  private readonly secrets: CallerSecret[];
  private readonly senders = new Set<Caller>();

  constructor(
    parent: Runtime,
    readonly values: HeaderValues,
    names: ReadonlyMap<string, string>,
    readonly openedBy: TokenHolder,
  ) {
    this.secrets = Array.from(values, ([marker, value]) =>
      registerCallerSecret(value, `\${header:${names.get(marker)}}`, hasKeyShape),
    );
    this.runtime = new Runtime(
      fillHeaders(parent.config, () => values),
      parent.pool,
      parent,
    );
  }

  get isBusy(): boolean {
    const { backends, pool } = this.runtime;
    const own = [...backends.values()].filter(({ config, lacksHeaders }) => config.perCaller && !lacksHeaders);
    return this.openResponses > 0 || own.flatMap((backend) => pool.processesOf(backend)).some(({ isBusy }) => isBusy);
  }

  get hasSessions(): boolean {
    return [...this.copies.values()].some(({ all }) => all.some(({ onClose }) => onClose.size > 0));
  }

  /** The set counts as busy until the response has ended. */
  enter(res: ServerResponse, { caller }: TokenHolder, paths: McpPaths): McpPaths {
    this.senders.add(caller);
    caller.secrets ??= new Set();
    for (const secret of this.secrets) caller.secrets.add(secret);
    const copy = this.copies.get(paths) ?? paths.copyTo(this.runtime);
    this.copies.set(paths, copy);
    this.openResponses++;
    res.on("close", () => {
      this.openResponses--;
      this.lastUsed = elapsedMs();
    });
    return copy;
  }

  close(): void {
    for (const paths of this.copies.values()) paths.close();
    void this.runtime.close();
    setTimeout(() => this.forgetSecrets(), FORGET_MS).unref();
  }

  private forgetSecrets(): void {
    for (const secret of this.secrets) {
      secret.forget();
      for (const sender of this.senders) sender.secrets?.delete(secret);
    }
  }
}

/** The sets of header values in use. They are bounded in number, and follow the service's config and locks. */
export class HeaderSets {
  private readonly byValues = new Map<string, HeaderSet>();
  private config: Config | undefined;
  /**
   * The name of each header that a backend takes or has taken, by its marker. A session is tied to the values of these,
   * so it would be lost if disabling or removing a backend changed which headers are read.
   */
  private readonly wanted = new Map<string, string>();

  constructor(
    private readonly runtime: Runtime,
    private readonly maxSets: number,
  ) {
    this.follow();
    runtime.watchers.add(() => this.follow());
    setInterval(() => this.closeUnused(), SWEEP_MS).unref();
  }

  /** The paths that serve this request: `paths` itself if it has none of the headers. Undefined once it is refused. */
  choose(res: ServerResponse, holder: TokenHolder, paths: McpPaths): McpPaths | undefined {
    if (this.wanted.size === 0) return paths;
    const values: HeaderValues = new Map();
    for (const [marker, name] of this.wanted) {
      const [value, ...more] = res.req.headersDistinct[name.toLowerCase()] ?? [];
      if (more.length > 0 || (value && !isValidValue(value)))
        return void refuse(res, 400, `The header ${name} must come once, with at most 8 KiB of printable ASCII.`);
      if (value) values.set(marker, value);
    }
    if (values.size === 0) return paths;
    const key = JSON.stringify([...values]);
    let set = this.byValues.get(key);
    if (!set) {
      const refusal = this.makeRoom(holder);
      if (refusal) return void refuse(res.setHeader("Retry-After", "30"), 429, refusal);
      set = new HeaderSet(this.runtime, values, this.wanted, holder);
      this.byValues.set(key, set);
    }
    return set.enter(res, holder, paths);
  }

  /** Returns the reason if there is no room for another set of this holder's. */
  private makeRoom(holder: TokenHolder): string | undefined {
    const { byValues, maxSets } = this;
    // An open stream keeps a set busy, so one person could otherwise hold every set and shut the others out.
    const maxOwn = Math.max(MIN_SETS_PER_PERSON, Math.ceil(maxSets / 4));
    const own = [...byValues.values()].filter((set) => set.openedBy === holder && set.isBusy);
    if (holder.kind === "person" && own.length >= maxOwn)
      return `One person can be connected with ${maxOwn} upstream keys at once. Close a client, then try again.`;
    if (byValues.size >= maxSets && !this.closeLongestIdle(holder))
      return `${maxSets} callers with their own upstream keys are connected, which is the limit (MCP_PROXY_MAX_HEADER_SETS).`;
    return undefined;
  }

  /** The holder's own sets go first, so that new values push no one else out. */
  private closeLongestIdle(holder: TokenHolder): boolean {
    const idle = [...this.byValues].filter(([, set]) => !set.isBusy).sort(([, a], [, b]) => a.lastUsed - b.lastUsed);
    const [key] = idle.find(([, set]) => set.openedBy === holder) ?? idle[0] ?? [];
    if (key !== undefined) this.close(key);
    return key !== undefined;
  }

  private closeUnused(): void {
    for (const [key, set] of this.byValues)
      if (elapsedMs() - set.lastUsed > UNUSED_MS && !set.isBusy && !set.hasSessions) this.close(key);
  }

  private close(key: string): void {
    const set = this.byValues.get(key);
    this.byValues.delete(key);
    set?.close();
  }

  private follow(): void {
    const { config, lockPolicy } = this.runtime;
    const isEdited = config !== this.config;
    this.config = config;
    if (isEdited)
      for (const { perCaller } of config.backends.values())
        for (const [marker, name] of perCaller?.headers ?? []) this.wanted.set(marker, name);
    for (const [key, { runtime, values }] of this.byValues) {
      if (!isEdited && runtime.lockPolicy === lockPolicy) continue;
      runtime.lockPolicy = lockPolicy;
      try {
        if (isEdited) runtime.apply(fillHeaders(config, () => values));
        else runtime.announce();
      } catch (error) {
        // The set is closed, because it would otherwise keep the old config's rules.
        log.warn(`A caller's backends were closed, since the edited config does not fit them: ${explain(error)}`);
        this.close(key);
      }
    }
  }
}
