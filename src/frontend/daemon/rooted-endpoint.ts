import { randomUUID } from "node:crypto";
import type { Subscriber } from "../../backend/subscribers.ts";
import type { CompiledGroup } from "../../groups/group.ts";
import { createGroupRedactor } from "../../middleware/redact.ts";
import type { Call, ClientChannel, ClientSession, RequestContext, Settle } from "../../protocol/call.ts";
import { LIST_NAMES, LISTS, type ListName, type Lists, TOPICS, type Tool, type Topic } from "../../protocol/catalog.ts";
import type { Message } from "../../protocol/message.ts";
import { internalFailure, type Outcome } from "../../protocol/outcome.ts";
import { decode } from "../../protocol/raw.ts";
import type { ClientDeclaration, ServerEndpoint } from "../../server/group-server.ts";
import type { Subscription } from "../../server/subscription.ts";
import { waitAtMost } from "../../system/clock.ts";
import { asObject, toCanonicalJson } from "../../system/json.ts";
import type { Roots, RuntimeLease } from "./runtime-cache.ts";

/** A client that takes longer to name its roots gets backends of its own meanwhile. */
const ANSWER_MS = 3000;
/** How long a list request waits for the roots. It is then answered from lists that were taken without any. */
const LIST_WAIT_MS = 1000;
/** How long calls wait for the client's subscriptions to move, which may take the start of a backend. */
const RESUBSCRIBE_MS = 8000;

/** One client's endpoint, which moves to the runtime for that client's roots whenever they change. */
export class RootedEndpoint implements ServerEndpoint {
  readonly watchers = new Set<() => void>();
  private roots: Roots = [];
  private readonly unknownRoots = randomUUID();
  /** Set while a legacy client's roots are not known. */
  private pendingRoots: Promise<void> | undefined;
  private startAsking: ((client: ClientChannel) => void) | undefined;
  /** Roots whose runtime could not be opened. Calls try again, and meanwhile fail: the old runtime has the wrong ones. */
  private failedRoots: Roots | undefined;
  private moving: Promise<void> = Promise.resolve();
  /** Each function subscribes again, on the current runtime. */
  private readonly subscriptions = new Set<() => Promise<Outcome>>();
  /** For each topic that the current runtime has not listed yet, the endpoint whose lists stand in. */
  private readonly formerLists = new Map<Topic, { endpoint: ServerEndpoint; replaced: Promise<void> }>();
  private isClosed = false;

  constructor(
    private lease: RuntimeLease,
    private readonly leaseFor: (roots: Roots) => Promise<RuntimeLease>,
  ) {
    lease.endpoint.watchers.add(this.announce);
  }

  get compiled(): CompiledGroup {
    return this.lease.endpoint.compiled;
  }

  get name(): string {
    return this.inner.name;
  }

  get exactNumbers(): Record<string, string> {
    return this.inner.exactNumbers;
  }

  /** Follows a legacy client, which can be asked once the handshake is over and says when its roots change. */
  readonly observe = (message: Message, session: ClientSession): void => {
    const { channel } = session;
    if (message.kind === "batch") for (const each of message.messages) this.observe(each, session);
    if (!("method" in message)) return;
    if (message.method === "initialize") {
      if (!asObject(decode(message.params.get("capabilities"))).roots) return;
      const client = new Promise<ClientChannel>((resolve) => {
        this.startAsking = resolve;
      });
      this.holdFor(client.then((ready) => this.askWithTimeout(ready)));
    } else if (channel?.capabilities.roots && message.method !== "ping") {
      if (this.startAsking) this.startAsking(channel);
      else if (message.method === "notifications/roots/list_changed") this.holdFor(this.askWithTimeout(channel));
      this.startAsking = undefined;
    }
  };

  whenListed(topic: Topic): Promise<void> | undefined {
    const listed = (): Promise<void> | undefined =>
      this.formerLists.get(topic)?.replaced ?? this.inner.whenListed(topic);
    return this.pendingRoots ? waitAtMost(LIST_WAIT_MS, this.pendingRoots).then(listed) : listed();
  }

  /** A client names its roots only after the handshake, and no backend is started before that. */
  whenInstructed(): Promise<void> | undefined {
    return this.pendingRoots ? undefined : this.inner.whenInstructed?.();
  }

  instructions(client: ClientDeclaration): string | undefined {
    return this.inner.instructions(client);
  }

  lists(session: ClientSession, client?: ClientDeclaration): Lists {
    const lists = { ...this.inner.lists(session, client) };
    for (const name of LIST_NAMES) {
      const former = this.formerLists.get(LISTS[name].topic)?.endpoint;
      if (former) Object.assign(lists, { [name]: former.lists(session, client)[name] });
    }
    return lists;
  }

  ttlMs(name: ListName): number {
    return this.inner.ttlMs(name);
  }

  tool(name: string, session: ClientSession): Tool | undefined {
    return this.inner.tool(name, session);
  }

  readonly handle = (call: Call, settle: Settle): void => {
    const { context, params, method } = call;
    // A modern client does not report changes to its roots, so it is asked at every request that is not a later round.
    const isFresh = method !== "completion/complete" && !params.has("requestState") && !params.has("inputResponses");
    const mustAsk = context.capabilities.roots && !context.session.channel && isFresh && this.forwardsRoots();
    const known = mustAsk
      ? this.ask(context)
      : (this.pendingRoots ?? (this.failedRoots && this.move(this.failedRoots)));
    if (!known) return this.inner.handle(call, settle);
    known
      .then(() => call.cancel.isCancelled || this.inner.handle(call, settle))
      .catch((error) => settle(internalFailure(error)));
  };

  subscribe(uri: string, context: RequestContext, subscriber: Subscriber): Subscription {
    let made: Subscription | undefined;
    // A subscription that has moved meanwhile may have failed only because it was ended.
    const awaitAnswer = async (awaited: Subscription): Promise<Outcome> => {
      const outcome = await awaited.answer;
      return made && made !== awaited ? awaitAnswer(made) : outcome;
    };
    const renew = (): Promise<Outcome> => {
      made?.end();
      made = this.inner.subscribe(uri, context, subscriber);
      return awaitAnswer(made);
    };
    let isEnded = false;
    const begin = (): Promise<Outcome> | Outcome => {
      if (isEnded) return { kind: "result", result: new Map() };
      this.subscriptions.add(renew);
      return renew();
    };
    const end = (): void => {
      isEnded = true;
      this.subscriptions.delete(renew);
      made?.end();
    };
    return { answer: Promise.resolve(this.pendingRoots).then(begin).catch(internalFailure), end };
  }

  guardChannel(channel: ClientChannel): ClientChannel {
    return createGroupRedactor(this).wrap(channel);
  }

  close(): void {
    this.isClosed = true;
    this.leave();
  }

  private get inner(): ServerEndpoint {
    return this.lease.endpoint;
  }

  /** False when no backend of the groups may have the roots, so that the client need not be asked. */
  private forwardsRoots(): boolean {
    const { runtime, endpoint } = this.lease;
    return endpoint.compiled.servers.some((name) => runtime.backends.get(name)?.config.forwardRoots);
  }

  private holdFor(work: Promise<void>): void {
    const done = (): void => {
      if (this.pendingRoots === work) this.pendingRoots = undefined;
    };
    this.pendingRoots = work;
    work.then(done, done);
  }

  private async askWithTimeout(client: ClientChannel): Promise<void> {
    let isAnswered = false;
    const asked = this.ask(client, () => {
      isAnswered = true;
    });
    await waitAtMost(ANSWER_MS, asked);
    await (isAnswered ? asked : this.move(this.unknownRoots));
  }

  private async ask(client: ClientChannel, answered?: () => void): Promise<void> {
    const outcome = await new Promise<Outcome>((done) => client.ask({ method: "roots/list", params: new Map() }, done));
    answered?.();
    const roots = outcome.kind === "result" ? decode(outcome.result.get("roots")) : undefined;
    await this.move(Array.isArray(roots) ? roots : this.unknownRoots);
  }

  private move(roots: Roots): Promise<void> {
    const go = async (): Promise<void> => {
      this.failedRoots = undefined;
      if (this.isClosed || toCanonicalJson(roots) === toCanonicalJson(this.roots)) return;
      this.failedRoots = roots;
      const next = await this.leaseFor(roots);
      this.failedRoots = undefined;
      if (this.isClosed) return next.release();
      const former = this.inner;
      this.leave();
      this.roots = roots;
      this.lease = next;
      next.endpoint.watchers.add(this.announce);
      for (const topic of TOPICS) this.keepFormerLists(topic, former);
      this.announce();
      // A call that went ahead of the subscriptions could cause an update that nobody hears.
      await waitAtMost(RESUBSCRIBE_MS, Promise.all(Array.from(this.subscriptions, (renew) => renew())));
    };
    this.moving = this.moving.then(go, go);
    return this.moving;
  }

  /** A new runtime's lists may be empty until its backends have listed, which the client must not take for a change. */
  private keepFormerLists(topic: Topic, former: ServerEndpoint): void {
    const { formerLists } = this;
    const listed = this.inner.whenListed(topic);
    if (!listed) return void formerLists.delete(topic);
    const replaced = listed.then(() => {
      if (formerLists.get(topic)?.replaced !== replaced) return;
      formerLists.delete(topic);
      this.announce();
    });
    formerLists.set(topic, { endpoint: formerLists.get(topic)?.endpoint ?? former, replaced });
  }

  private leave(): void {
    this.inner.watchers.delete(this.announce);
    this.lease.release();
  }

  private readonly announce = (): void => {
    for (const watcher of [...this.watchers]) watcher();
  };
}
