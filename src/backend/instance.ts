import type { Call, RequestContext } from "../protocol/call.ts";
import { TOPICS } from "../protocol/catalog.ts";
import { type Era, SEVERITIES, TASKS_EXTENSION } from "../protocol/eras.ts";
import { isLocal } from "../protocol/local-call.ts";
import type { RoundOutcome } from "../protocol/outcome.ts";
import { delay, waitAtMost } from "../system/clock.ts";
import { ProxyError } from "../system/error.ts";
import { asObject } from "../system/json.ts";
import type { ListingSource } from "./catalog-cache.ts";
import { ChangeListener } from "./changes.ts";
import { type ClientProfile, filterCapabilities, findNeededEra } from "./client-profile.ts";
import type { CommandSecrets } from "./command-secrets.ts";
import { Connection } from "./connection.ts";
import { type EraSupport, type HandshakeAttempt, performHandshake, planHandshake, updateSupport } from "./handshake.ts";
import { type ListsHost, LiveLists } from "./live-lists.ts";
import type { OutputLog } from "./output-log.ts";
import { Questions, type QuestionTargets } from "./questions.ts";
import { refuseRequestState } from "./rounds.ts";
import { openStdio } from "./stdio-transport.ts";
import type { Subscribers } from "./subscribers.ts";
import type { OpenTransport, Transport } from "./transport.ts";

const ROOTS_ANSWER_MS = 2000;
/** Servers take a moment to apply roots, and send no notification when they have. */
const ROOTS_APPLY_MS = 50;

/** What an instance needs of the backend that it belongs to. */
export interface InstanceHost extends QuestionTargets, ListsHost {
  readonly output: OutputLog;
  readonly subscribers: Subscribers;
  readonly profile: ClientProfile;
  readonly profileHash: string;
  /** The era to open a new instance in, if the backend supports it. */
  readonly wantedEra: Era;
  /** True for the process in the other era, whose failure to start is not the backend's. */
  readonly isSecondProcess: boolean;
  readonly openTransport?: OpenTransport;
  /** The output of its secret commands. Only a restart for the client's era keeps it. */
  secrets: CommandSecrets | undefined;
}

/** One process of a backend, or one connection to a remote one, from its handshake to its end. */
export class BackendInstance {
  readonly connection: Connection;
  readonly questions: Questions;
  changes: ChangeListener | undefined;
  lists: LiveLists | undefined;
  /** True once a client has needed this instance, which may then hold that client's state. */
  isUsed = false;
  private readonly profile: ClientProfile;
  private readonly profileHash: string;
  private attempts: HandshakeAttempt[] = [];
  private source: ListingSource | undefined;
  private logLevel = SEVERITIES.length;
  /** Set when the backend offers tasks. */
  private sendToolCall: BackendInstance["send"] | undefined;

  constructor(
    private readonly host: InstanceHost,
    lost: (error: ProxyError) => void,
  ) {
    this.profile = host.profile;
    this.profileHash = host.profileHash;
    const capabilities = filterCapabilities(host.profile.capabilities, host.config.forwardRoots);
    this.connection = new Connection(() => host.config, capabilities, {
      request: (request, during) => this.questions.request(request, during),
      notification: (notification, during) => {
        if (!this.changes?.handle(notification)) this.questions.notification(notification, during);
      },
      answeredLate: (id) => this.changes?.noteLateAnswer(id),
      gaveUp: (context) => this.questions.attribution.noteCancellation(context),
      mayBeAsking: (context) => this.questions.mayBeAsking(context),
      note: (event) => host.output.note(event),
      renewed: () => {
        this.logLevel = SEVERITIES.length;
        this.changes?.renew();
        for (const topic of TOPICS) this.lists?.onListChanged(topic);
      },
      closed: lost,
    });
    this.questions = new Questions(this.connection, host);
  }

  /** Some legacy servers exit on a request that they do not know, at once or when they read the next. */
  get mayHaveDiedOfProbe(): boolean {
    const { launch, protocol } = this.host.config;
    return (
      !this.connection.isOpen && launch.type === "stdio" && !protocol && (this.attempts[0] ?? "legacy") !== "legacy"
    );
  }

  /** True when it asked for roots before any client was there, or a modern client has declared more since the handshake. */
  hasOutdatedProfile(context: RequestContext): boolean {
    if (this.questions.missedRoots && context.capabilities.roots) return true;
    return !isLocal(context) && this.connection.era === "legacy" && this.profileHash !== this.host.profileHash;
  }

  /** True when this client needs an era that this instance is not in, and that the backend may support. */
  isWrongEraFor(context: RequestContext): boolean {
    const { era, isOpen } = this.connection;
    const needed = findNeededEra(context);
    if (!isOpen || !needed || needed === era) return false;
    const { config, cache } = this.host;
    if (config.protocol || cache.eras[needed] === false) return false;
    if (needed === "legacy" || cache.eras.modern) return true;
    // Most programs support only the legacy era, so a second process is not started just to find out.
    return cache.eras.legacy === true && (!this.isUsed || config.launch.type !== "stdio");
  }

  /**
   * Resolves once the tools are listed, so that a lock is checked before any call. `assumed` overrides what is known of
   * the eras. The result is false when the handshake has only shown that a new instance can safely try the modern era.
   */
  async open(assumed: EraSupport): Promise<boolean> {
    const { connection, host, profileHash } = this;
    const { cache, config } = host;
    const { legacyVersion } = this.profile;
    const stamp = cache.file.stamp();
    connection.attach(await this.connect());
    const { wantedEra } = host;
    const known = { ...cache.eras, ...assumed };
    this.attempts = planHandshake(config, wantedEra, known);
    const handshake = await performHandshake(connection, this.attempts, legacyVersion);
    if (!config.protocol) cache.eras = updateSupport(known, this.attempts, legacyVersion, handshake);
    if (connection.era === "legacy" && planHandshake(config, wantedEra, cache.eras)[0] === "modern") return false;
    this.source = { capabilities: handshake.capabilities, instructions: handshake.instructions, profileHash, stamp };
    const lists = new LiveLists(connection, host, this.source);
    this.lists = lists;
    this.changes = new ChangeListener(connection, handshake.capabilities, config.launch.type === "stdio", {
      uris: () => host.subscribers.uris(),
      listChanged: (topic) => lists.onListChanged(topic),
      updated: (params) => host.subscribers.notify(params),
    });
    this.changes.renew();
    await Promise.all([lists.open(), this.loadTasks(this.source)]);
    if (this.questions.rootsAnswered) {
      await waitAtMost(ROOTS_ANSWER_MS, this.questions.rootsAnswered);
      await delay(ROOTS_APPLY_MS);
    }
    return true;
  }

  send(call: Call, settle: (outcome: RoundOutcome) => void): void {
    const { context, params } = call;
    this.isUsed = true;
    if (this.connection.era === "legacy" && params.has("requestState")) {
      // A legacy backend issues no state, so this is the retry of a call that may have run already.
      return settle(refuseRequestState());
    }
    if (context.logLevel !== undefined) this.wantLogs(context.logLevel);
    // A legacy client that set no level expects every log, even if another client has set a level on this backend.
    else if (this.logLevel < SEVERITIES.length && context.session.channel) this.wantLogs("debug");
    if (this.sendToolCall && call.tool) this.sendToolCall(call, settle);
    else this.connection.send(call, settle);
  }

  /** Lowers a legacy backend's log level, which its clients share. Logs are filtered for each as they are relayed. */
  wantLogs(level: string): void {
    const severity = SEVERITIES.indexOf(level);
    if (severity >= this.logLevel || this.connection.era === "modern" || !this.source?.capabilities.logging) return;
    this.logLevel = severity;
    void this.connection.ask("logging/setLevel", { level });
  }

  close(why: ProxyError): Promise<void> {
    this.lists?.close();
    this.changes?.stop();
    this.questions.withdrawAll();
    return this.connection.close(why);
  }

  private async connect(): Promise<Transport> {
    const { config, output, openTransport, secrets } = this.host;
    const { launch } = config;
    if (launch.type === "broken") throw new ProxyError("config", launch.reason);
    if (openTransport) return openTransport(config, this.connection);
    if (launch.type === "stdio") return openStdio(config, secrets?.fill(launch) ?? launch, output, this.connection);
    const { RemoteTransport } = await import("./remote/remote-transport.ts");
    return new RemoteTransport(config, launch, this.connection, secrets);
  }

  private async loadTasks({ capabilities }: ListingSource): Promise<void> {
    if (!capabilities.tasks && !asObject(capabilities.extensions)[TASKS_EXTENSION]) return;
    const { sendToolCall } = await import("./tasks.ts");
    const { connection, host } = this;
    const { attribution } = this.questions;
    this.sendToolCall = (call, settle) =>
      sendToolCall({ connection, attribution, config: host.config, capabilities }, call, settle);
  }
}
