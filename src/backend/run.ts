import type { BackendConfig } from "../config/model.ts";
import type { Call, Caller, Settle } from "../protocol/call.ts";
import { LIST_NAMES, LISTS, type ListName, TOPICS, type Topic } from "../protocol/catalog.ts";
import { type Era, RPC, SEVERITIES } from "../protocol/eras.ts";
import { isLocal } from "../protocol/local-call.ts";
import { failure } from "../protocol/outcome.ts";
import { atMost, delay, elapsedMs } from "../system/clock.ts";
import { explain, ProxyError } from "../system/error.ts";
import { log } from "../system/log.ts";
import { Changes } from "./changes.ts";
import { Connection } from "./connection.ts";
import { type Fetched, fetchList } from "./fetch-list.ts";
import { shakeHands } from "./handshake.ts";
import { type Introduction, relayedCapabilities } from "./introduction.ts";
import type { Link } from "./link.ts";
import type { Listing, Occasion } from "./listing.ts";
import type { OutputLog } from "./output-log.ts";
import { type Bystanders, Questions } from "./questions.ts";
import { openStdio } from "./stdio-link.ts";
import type { Subscribers } from "./subscribers.ts";

/** Changes announced within this time are fetched together. */
const BURST_MS = 30;
/** While changes keep coming the pause between fetches doubles up to this, or a backend could keep us listing for ever. */
const LONGEST_PAUSE_MS = 1000;
const OTHER_LISTS = LIST_NAMES.filter((name) => name !== "tools");
const ROOTS_ANSWER_MS = 2000;
/** Servers apply roots some file-system calls after they get them, and say nothing when they are done. */
const ROOTS_APPLY_MS = 50;

/** What a run needs of the backend that it belongs to. */
export interface RunHost extends Bystanders {
  readonly config: BackendConfig;
  readonly listing: Listing;
  readonly output: OutputLog;
  readonly subscribers: Subscribers;
  readonly introduction: Introduction;
  /** A fingerprint of the introduction. */
  readonly told: string;
  /** True for one client's own process, whose resources and prompts may be that client's, and so are never listed. */
  readonly isIsolated: boolean;
}

/** One process of a backend, or one connection to a remote one, from its handshake to its end. */
export class Run {
  readonly connection: Connection;
  readonly questions: Questions;
  changes: Changes | undefined;
  /** Settles when the lists last asked for have all come or failed. */
  listed: Promise<void> = Promise.resolve();
  /** True once a client has needed this run, which may then hold that client's state. */
  isUsed = false;
  private readonly introduction: Introduction;
  private readonly told: string;
  private hasTriedLegacy = false;
  private occasion: Occasion | undefined;
  private logLevel = SEVERITIES.length;
  private readonly changed = new Set<Topic>();
  private pauseMs = BURST_MS;
  private relistedAt = Number.NEGATIVE_INFINITY;
  private isClosed = false;

  constructor(
    private readonly host: RunHost,
    lost: (error: ProxyError) => void,
  ) {
    this.introduction = host.introduction;
    this.told = host.told;
    const capabilities = relayedCapabilities(host.introduction.capabilities, host.config.forwardRoots);
    this.connection = new Connection(() => host.config, capabilities, {
      request: (request, during) => this.questions.request(request, during),
      notification: (notification, during) => {
        if (!this.changes?.hear(notification)) this.questions.notification(notification, during);
      },
      gaveUp: (caller) => this.questions.gaveUp(caller),
      renewed: () => {
        this.logLevel = SEVERITIES.length;
        this.changes?.renew();
        for (const topic of TOPICS) this.listChanged(topic);
      },
      closed: lost,
    });
    this.questions = new Questions(this.connection, host);
  }

  /** Some legacy servers exit on a request that they do not know. */
  get mayHaveDiedOfProbe(): boolean {
    const { era, isOpen } = this.connection;
    return !isOpen && era === "modern" && this.host.config.launch.type === "stdio" && !this.hasTriedLegacy;
  }

  /** True when it asked for roots before any client was there, or a modern client has declared more since the handshake. */
  knowsTooLittleOf(caller: Caller): boolean {
    if (this.questions.missedRoots && caller.capabilities.roots) return true;
    return !isLocal(caller) && this.connection.era === "legacy" && this.told !== this.host.told;
  }

  /** Resolves once the tools are listed, so that a lock is checked before any call. The other lists follow. */
  async open(known: Era | undefined): Promise<void> {
    const { connection, host, told } = this;
    const { listing } = host;
    const stamp = listing.file.stamp();
    connection.attach(await this.openLink());
    const first = known ?? this.introduction.era;
    this.hasTriedLegacy = first === "legacy";
    const isPatient = known === "modern" || host.config.launch.type !== "stdio";
    const greeting = await shakeHands(connection, { first, isPatient, legacyVersion: this.introduction.legacyVersion });
    const occasion = { ...greeting, told, stamp, speaks: connection.era === first ? known : connection.era };
    this.occasion = occasion;
    this.changes = new Changes(connection, greeting.capabilities, {
      uris: () => host.subscribers.uris(),
      listChanged: (topic) => this.listChanged(topic),
      updated: (params) => host.subscribers.notify(params),
    });
    this.changes.renew();
    const tools = this.fetch("tools").then((list) => listing.update(occasion, [list]));
    this.listed = tools.then(
      () => this.relist(OTHER_LISTS),
      () => {},
    );
    await tools;
    if (!this.questions.rootsAnswered) return;
    await atMost(ROOTS_ANSWER_MS, this.questions.rootsAnswered);
    await delay(ROOTS_APPLY_MS);
  }

  send(call: Call, settle: Settle): void {
    const { caller, params } = call;
    this.isUsed = true;
    if (this.connection.era === "legacy" && params.has("requestState")) {
      // It can only be a handle of ours that has lapsed, and its call has been sent once already.
      return settle(
        failure(RPC.invalidParams, "This requestState is unknown, used or expired. Start the request again."),
      );
    }
    if (caller.logLevel !== undefined) this.wantLogs(caller.logLevel);
    // A legacy client that named no level must not lose logs to the level of another that shares the backend.
    else if (this.logLevel < SEVERITIES.length && caller.owner.audience) this.wantLogs("debug");
    this.connection.send(call, settle);
  }

  /** A legacy backend has one level for all, so it is only ever lowered; each client's own is applied on the way out. */
  wantLogs(level: string): void {
    const severity = SEVERITIES.indexOf(level);
    if (severity >= this.logLevel || this.connection.era === "modern" || !this.occasion?.capabilities.logging) return;
    this.logLevel = severity;
    void this.connection.ask("logging/setLevel", { level });
  }

  /** Fetches every list again. Rejects if the tools cannot be listed. */
  refresh(): Promise<void> {
    return this.inTurn(async () => {
      const tools = await this.fetch("tools");
      if (this.occasion) this.host.listing.update(this.occasion, [tools]);
      await this.relist(OTHER_LISTS);
    });
  }

  close(why: ProxyError): Promise<void> {
    this.isClosed = true;
    this.changes?.stop();
    this.questions.withdrawAll();
    return this.connection.close(why);
  }

  private async openLink(): Promise<Link> {
    const { config, output } = this.host;
    const { launch } = config;
    if (launch.type === "broken") throw new ProxyError("config", launch.reason);
    if (launch.type === "stdio") return openStdio(config, launch, output, this.connection);
    const { openRemote } = await import("./remote/open-remote.ts");
    return openRemote(config, launch, this.connection);
  }

  private fetch(name: ListName): Promise<Fetched> {
    return fetchList(this.connection, this.host.config, this.occasion?.capabilities ?? {}, name);
  }

  /** A list that fails keeps its last known content. */
  private async relist(names: ListName[]): Promise<void> {
    const { config, listing, isIsolated } = this.host;
    const shared = names.filter((name) => name === "tools" || !isIsolated);
    const lists: Fetched[] = [];
    for (const attempt of await Promise.allSettled(shared.map((name) => this.fetch(name)))) {
      if (attempt.status === "fulfilled") lists.push(attempt.value);
      else if (!this.isClosed) log.warn(`Backend "${config.name}" was not listed whole: ${explain(attempt.reason)}`);
    }
    if (this.isClosed || !this.occasion) return;
    listing.update(this.occasion, lists);
    if (!isIsolated) listing.confirm(this.occasion);
  }

  private listChanged(topic: Topic): void {
    const isQueued = this.changed.size > 0;
    this.changed.add(topic);
    if (isQueued) return;
    void this.inTurn(async () => {
      const isStreak = elapsedMs() - this.relistedAt < BURST_MS;
      this.pauseMs = isStreak ? Math.min(2 * this.pauseMs, LONGEST_PAUSE_MS) : BURST_MS;
      await delay(this.pauseMs);
      const names = LIST_NAMES.filter((name) => this.changed.has(LISTS[name].topic));
      this.changed.clear();
      await this.relist(names);
      this.relistedAt = elapsedMs();
    });
  }

  /** Lists are fetched one lot at a time, so that an older answer never replaces a newer one. */
  private inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.listed.then(work);
    this.listed = done.catch(() => {});
    return done;
  }
}
