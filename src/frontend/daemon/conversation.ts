import { TOPICS } from "../../protocol/catalog.ts";
import { META, RPC } from "../../protocol/eras.ts";
import {
  errorText,
  type Id,
  type Message,
  notificationText,
  type Request,
  requestText,
  resultText,
} from "../../protocol/message.ts";
import { setMeta } from "../../protocol/meta.ts";
import { encode, type Raw } from "../../protocol/raw.ts";
import { membersOf } from "../../protocol/split.ts";

const LISTEN = "subscriptions/listen";
const REPLAYED = '"mcp-proxy-replay-';

/** What becomes of a message: its bytes go on, or these go in its place. */
export type Verdict = "pass" | Raw[];

/** What a client and a daemon have said that a later daemon must be told, or that the client is still owed. */
export class Conversation {
  /** Of a call only the id is kept, since it is never replayed. */
  private readonly inFlight = new Map<Id, Request | undefined>();
  /** The accepted requests that set up the session, by what each sets. */
  private readonly standing = new Map<string, Request>();
  private readonly listens = new Map<Id, { request: Request; isAcknowledged: boolean }>();
  /** The daemon's open questions, by the ids that the client knows. */
  private readonly questions = new Set<Id>();
  /** Every daemon numbers its questions from 1, and a late answer to an earlier one must not match. */
  private questionOffset = 0;
  private lastQuestion = 0;

  get isWaiting(): boolean {
    return this.inFlight.size > 0;
  }

  /** True when the client expects to hear things without asking. */
  get isSubscribed(): boolean {
    return this.listens.size > 0 || [...this.standing.values()].some(({ method }) => method === "resources/subscribe");
  }

  fromClient(message: Message): Verdict {
    if (message.kind === "batch") for (const each of message.messages) this.fromClient(each);
    else if (message.kind === "request") this.asked(message);
    else if (message.kind === "notification" && message.method === "notifications/cancelled") {
      const id = String(message.params.get("requestId"));
      this.inFlight.delete(id);
      this.listens.delete(id);
    } else if ((message.kind === "result" || message.kind === "error") && message.id !== undefined) {
      const wasOpen = this.questions.delete(message.id);
      if (this.questionOffset === 0) return "pass";
      const id = String(Number(message.id) - this.questionOffset);
      if (!wasOpen) return [];
      return [message.kind === "result" ? resultText(id, message.result) : errorText(id, message.error)];
    }
    return "pass";
  }

  fromDaemon(message: Message): Verdict {
    if (message.kind === "batch") for (const each of message.messages) this.fromDaemon(each);
    else if (message.kind === "request") {
      this.lastQuestion = Number(message.id) + this.questionOffset;
      this.questions.add(String(this.lastQuestion));
      if (this.questionOffset > 0) return [requestText(String(this.lastQuestion), message.method, message.params)];
    } else if (message.kind === "notification") {
      const { method, params } = message;
      if (method === "notifications/cancelled") {
        const id = String(Number(params.get("requestId")) + this.questionOffset);
        this.questions.delete(id);
        return [notificationText(method, params.set("requestId", id))];
      }
      if (method === "notifications/subscriptions/acknowledged")
        return this.acknowledged(String(membersOf(params.get("_meta"))?.get(META.subscriptionId)));
    } else if (message.id?.startsWith(REPLAYED)) {
      // Lists may have changed while no daemon was there to say so.
      const isHandshake = message.id === `${REPLAYED}0"` && this.standing.has("initialize");
      return isHandshake ? TOPICS.map((topic) => notificationText(`notifications/${topic}/list_changed`)) : [];
    } else if (message.id !== undefined) this.answered(message.id, message.kind === "result");
    return "pass";
  }

  /** Forgets a request that never reached the daemon. False if it was not in flight. */
  withdraw(id: Id): boolean {
    return this.inFlight.delete(id);
  }

  /** What the client is told when its daemon is gone, or none could be reached. */
  abandon(why: string): Raw[] {
    const error = encode({ code: RPC.internal, message: why });
    const told = [
      ...[...this.inFlight.keys()].map((id) => errorText(id, error)),
      ...[...this.questions].map((id) => notificationText("notifications/cancelled", new Map([["requestId", id]]))),
    ];
    this.inFlight.clear();
    this.questions.clear();
    this.questionOffset = this.lastQuestion;
    return told;
  }

  /** What brings a new daemon to where the last one was. */
  replay(): Raw[] {
    const standing = [...this.standing.values()].flatMap(({ method, params }, i) => [
      requestText(`${REPLAYED}${i}"`, method, params),
      ...(method === "initialize" ? [notificationText("notifications/initialized")] : []),
    ]);
    const listens = [...this.listens].map(([id, { request }]) => requestText(id, LISTEN, request.params));
    return [...standing, ...listens];
  }

  private asked(request: Request): void {
    const { id, method } = request;
    if (method === LISTEN) this.listens.set(id, { request, isAcknowledged: false });
    else this.inFlight.set(id, settingOf(request) === undefined ? undefined : request);
  }

  private answered(id: Id, isAccepted: boolean): void {
    const request = this.inFlight.get(id);
    this.inFlight.delete(id);
    this.listens.delete(id);
    if (!request || !isAccepted) return;
    if (request.method === "resources/unsubscribe") this.standing.delete(settingOf(request) as string);
    else this.standing.set(settingOf(request) as string, request);
  }

  private acknowledged(id: Id): Verdict {
    const listen = this.listens.get(id);
    if (!listen?.isAcknowledged) {
      if (listen) listen.isAcknowledged = true;
      return "pass";
    }
    const filter = membersOf(listen.request.params.get("notifications"));
    return TOPICS.filter((topic) => filter?.get(`${topic}ListChanged`) === "true").map((topic) =>
      notificationText(`notifications/${topic}/list_changed`, setMeta(new Map(), META.subscriptionId, id)),
    );
  }
}

function settingOf({ method, params }: Request): string | undefined {
  if (method === "initialize" || method === "logging/setLevel") return method;
  return method === "resources/subscribe" || method === "resources/unsubscribe" ? `${params.get("uri")}` : undefined;
}
